import { Download, Store } from "lucide-react";
import type { ReactNode } from "react";
import { useCan } from "../../api/roles";
import { ActionDialog } from "../../ui/actions";
import { Card } from "../../ui/Card";
import { Checkbox, Input } from "../../ui/Field";
import { formatJson } from "../../ui/format";
import { toast } from "../../ui/Toast";
import type { ToolProps } from "./tool";

/** Some browsers fetch a download's URL only after the click has returned. */
const DOWNLOAD_KEPT_MS = 60_000;

function download(fileName: string, value: unknown): void {
  const href = URL.createObjectURL(new Blob([`${formatJson(value)}\n`], { type: "application/json" }));
  Object.assign(document.createElement("a"), { href, download: fileName }).click();
  setTimeout(() => URL.revokeObjectURL(href), DOWNLOAD_KEPT_MS);
}

export function Share({ tool: { name, author } }: ToolProps): ReactNode {
  if (!useCan()("export_tool")) return null;
  return (
    <Card title="Share">
      <div className="row fill">
        <ActionDialog
          action="export_tool"
          args={(field) => ({ name, include_dependencies: field("bundle") !== "" })}
          trigger={{ Icon: Download, children: "Export" }}
          title={`Export ${name}`}
          description="Its latest version, as a signed file. It holds no secret and no approval."
          submit={{ children: "Download" }}
          onDone={(file) => download(`${name}.json`, file)}
        >
          <Checkbox name="bundle" label="Bundle the tools that it calls" defaultChecked />
        </ActionDialog>
        <ActionDialog
          action="marketplace_export"
          args={(field) => ({ name, author: field("author").trim() })}
          trigger={{ Icon: Store, children: "Add to the local marketplace" }}
          title={`Add ${name} to the local marketplace`}
          description="Peers can then read and install its latest version, with the tools that it calls."
          submit={{ children: "Add" }}
          onDone={({ version }) => toast(`v${version} of ${name} is in the local marketplace.`)}
        >
          <Input label="Author" name="author" defaultValue={author ?? ""} required />
        </ActionDialog>
      </div>
    </Card>
  );
}
