import type { ReactNode } from "react";
import type { Api } from "../../api/types";
import { Badge, type Tone } from "../../ui/Badge";

const MARKS: Record<Api["Trust" | "Installed"], [Tone, string]> = {
  trusted: ["good", "Trusted signer"],
  unknown_signer: ["neutral", "Unknown signer"],
  unsigned: ["warn", "Unsigned"],
  current: ["good", "Installed"],
  update_available: ["info", "Update available"],
  older: ["warn", "Older than installed"],
  signer_changed: ["bad", "Signer changed"],
};

export function Mark({ of }: { of: keyof typeof MARKS | null | undefined }): ReactNode {
  if (!of) return null;
  const [tone, text] = MARKS[of];
  return <Badge tone={tone}>{text}</Badge>;
}
