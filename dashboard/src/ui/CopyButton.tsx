import { Copy } from "lucide-react";
import type { ReactNode } from "react";
import { Button } from "./Button";
import { toast } from "./Toast";

export function CopyButton({ text, what }: { text: string; what: string }): ReactNode {
  async function copy(): Promise<void> {
    try {
      await navigator.clipboard.writeText(text);
      toast(`Copied the ${what}.`);
    } catch {
      toast("The browser allows copying only over HTTPS or from localhost. Select the text instead.", "warn");
    }
  }
  return <Button look="quiet" Icon={Copy} aria-label={`Copy the ${what}`} onClick={copy} />;
}
