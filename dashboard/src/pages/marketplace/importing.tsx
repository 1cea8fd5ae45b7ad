// What installing an entry and importing a file have in common.
import { Upload } from "lucide-react";
import { type ReactNode, useRef } from "react";
import { navigate } from "wouter/use-browser-location";
import type { Api } from "../../api/types";
import { ActionDialog } from "../../ui/actions";
import { Checkbox, Input } from "../../ui/Field";
import { plural } from "../../ui/format";
import { reviewPath, toolPath } from "../../ui/links";
import { toast } from "../../ui/Toast";

export const IMPORT_TERMS =
  "A tool that needs capabilities then awaits approval. Any other goes live if its tests pass.";

function describeSigner({ name, fingerprint }: Api["Signer"]): string {
  if (name) return `It is signed by ${name}.`;
  return fingerprint ? `Its signer is unknown: ${fingerprint}.` : "It is unsigned.";
}

/** Leads through the approvals that are needed, callees first, or else to the tool. */
export function continueFromImport(imported: Api["Imported"]): void {
  const { name, version, signer, unsigned_fields: unsigned } = imported;
  const bundled = imported.dependencies ?? [];
  const saved = [...bundled, imported];
  const failing = saved.filter(({ status }) => status === "tests_failing").map((tool) => tool.name);
  const sentences = [
    `${name} is saved as v${version}${bundled.length > 0 ? `, with ${plural(bundled.length, "bundled tool")}` : ""}.`,
    describeSigner(signer),
    unsigned && `The signature does not cover these fields: ${unsigned.join(", ")}.`,
    failing.length > 0 && `Not active, for want of passing tests: ${failing.join(", ")}.`,
  ];
  toast(sentences.filter(Boolean).join(" "), unsigned || failing.length > 0 ? "warn" : "good");
  const [first, ...rest] = saved.filter(({ status }) => status === "needs_approval").map((tool) => tool.name);
  navigate(first ? reviewPath(first, rest) : toolPath(name));
}

export function Overwrite(): ReactNode {
  return <Checkbox name="overwrite" label="Overwrite a tool of the same name" />;
}

export function ImportFile(): ReactNode {
  const picker = useRef<HTMLInputElement>(null);
  return (
    <ActionDialog
      action="import_tool"
      args={async (field) => ({ json: await picker.current?.files?.[0]?.text(), overwrite: field("overwrite") !== "" })}
      trigger={{ Icon: Upload, children: "Import a file" }}
      title="Import a tool from a file"
      description={IMPORT_TERMS}
      submit={{ children: "Import" }}
      onDone={continueFromImport}
    >
      <Input label="Export file" type="file" accept=".json,application/json" ref={picker} required />
      <Overwrite />
    </ActionDialog>
  );
}
