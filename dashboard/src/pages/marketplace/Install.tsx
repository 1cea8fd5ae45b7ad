import { Download } from "lucide-react";
import type { ReactNode } from "react";
import { Link } from "wouter";
import { hasCode } from "../../api/client";
import { useRead } from "../../api/queries";
import { useCan } from "../../api/roles";
import type { Api } from "../../api/types";
import { RoleNeeded } from "../../ui/actions";
import { Button } from "../../ui/Button";
import { Card, Facts } from "../../ui/Card";
import { Checkbox } from "../../ui/Field";
import { ActionForm } from "../../ui/Form";
import { toolPath } from "../../ui/links";
import { Notice } from "../../ui/Notice";
import { Mono, Text } from "../../ui/Text";
import { continueFromImport, IMPORT_TERMS, Overwrite } from "./importing";

/** Names the sha256 of `entry`, which is the one on screen. */
export function Install({ entry, onReadAgain }: { entry: Api["Offer"]; onReadAgain: () => void }): ReactNode {
  const { id, name, version, marketplace, sha256, installed } = entry;
  const isUpdate = installed === "update_available" || installed === "signer_changed";
  const hasNewSigner = installed === "signer_changed";
  // Accepting another key takes the same role as trusting one.
  const needed = hasNewSigner ? "trust_signer" : "marketplace_install";
  const mayInstall = useCan()(needed);

  const form = (
    <ActionForm
      action="marketplace_install"
      args={(field) => ({
        id,
        marketplace,
        sha256,
        overwrite: Boolean(installed) || field("overwrite") !== "",
        accept_new_signer: field("accept") !== "",
      })}
      submit={{
        look: hasNewSigner ? "danger" : "primary",
        Icon: Download,
        children: `${isUpdate ? "Update to" : "Install"} v${version}`,
      }}
      remedy={(error) => hasCode(error, "conflict") && <Button onClick={onReadAgain}>Read it again</Button>}
      onDone={continueFromImport}
    >
      <p className="muted">
        {installed && "It becomes the next version of the tool here. "}
        {IMPORT_TERMS}
      </p>
      {!installed && <Overwrite />}
      {hasNewSigner && <Checkbox name="accept" label="I accept the change of signer" required />}
    </ActionForm>
  );
  return (
    <div className="decision">
      <Card title={isUpdate ? "Update" : "Installation"}>
        {hasNewSigner && <SignerChange name={name} />}
        {installed === "current" && <Notice tone="good">This is the version that was installed.</Notice>}
        {installed === "older" && (
          <Notice tone="warn" title="Older than the installed version">
            Installing it would undo what its author has changed since.
          </Notice>
        )}
        <Facts facts={{ "SHA-256 of the entry": <Mono>{sha256}</Mono> }} />
        {installed !== "current" && (mayInstall ? form : <RoleNeeded doing="This" action={needed} />)}
        {installed && <Link href={toolPath(name)}>Open the installed tool</Link>}
      </Card>
    </div>
  );
}

function SignerChange({ name }: { name: string }): ReactNode {
  // A tool that has been edited here has no origin.
  const earlier = useRead("review_tool", { name }).data?.origin?.signer;
  const signer = earlier?.name ?? earlier?.fingerprint;
  return (
    <Notice tone="bad" title="The signer has changed">
      {earlier && <Text>{`The installed tool is ${signer ? `signed by ${signer}` : "unsigned"}. `}</Text>}
      Someone else may have taken over the entry.
    </Notice>
  );
}
