import { Plus, ShieldCheck } from "lucide-react";
import type { ReactNode } from "react";
import { useRead } from "../../api/queries";
import type { Api } from "../../api/types";
import { ActionDialog } from "../../ui/actions";
import { Card, Empty, Facts } from "../../ui/Card";
import { CopyButton } from "../../ui/CopyButton";
import { Input } from "../../ui/Field";
import { Loaded } from "../../ui/Page";
import { type Column, Table } from "../../ui/Table";
import { Mono, revealAsString, Text } from "../../ui/Text";
import { TimeAgo } from "../../ui/Time";
import { toast } from "../../ui/Toast";
import { Mark } from "./marks";

const COLUMNS: Column<Api["TrustedSigner"]>[] = [
  { header: "Name", cell: ({ name }) => <Text>{name}</Text> },
  { header: "Fingerprint", kind: "wide", cell: ({ fingerprint }) => <Mono>{fingerprint}</Mono> },
  { header: "Trusted by", cell: (signer) => <Text>{signer.trusted_by}</Text> },
  { header: "Since", cell: (signer) => <TimeAgo at={signer.trusted_at} /> },
  {
    header: "Actions",
    kind: "actions",
    cell: ({ name, fingerprint }) => (
      <ActionDialog
        action="distrust_signer"
        args={() => ({ fingerprint })}
        trigger={{ children: "Remove", "aria-label": `Remove ${revealAsString(name)}` }}
        title={`Stop trusting ${name}?`}
        description="Its tools are marked as from an unknown signer. Those installed keep their approvals."
        submit={{ look: "danger", children: "Remove" }}
        onDone={() => toast(`${name} is no longer trusted.`)}
      />
    ),
  },
];

export function Signers(): ReactNode {
  const list = useRead("list_signers", {});
  const empty = (
    <Empty title="No signer is trusted yet">Trust one on the page of an entry, or here by its fingerprint.</Empty>
  );
  return (
    <Loaded query={list}>
      {({ own_fingerprint: own, trusted }) => (
        <>
          <Card title="This installation" aside={own && <CopyButton text={own} what="fingerprint" />}>
            {own && <Mono>{own}</Mono>}
            <p className="muted">
              {own
                ? "Give this fingerprint to those who install your tools, so that they can trust it."
                : "It gets a signing key and a fingerprint when it first exports a tool."}
            </p>
          </Card>
          <Card title="Trusted signers" aside={<TrustSigner />} isFlush>
            <Table rows={trusted} columns={COLUMNS} rowKey={({ fingerprint }) => fingerprint} empty={empty} />
          </Card>
        </>
      )}
    </Loaded>
  );
}

/** Without a `fingerprint`, it asks for one. */
function TrustSigner({ fingerprint }: { fingerprint?: string }): ReactNode {
  return (
    <ActionDialog
      action="trust_signer"
      args={(field) => ({ fingerprint: fingerprint ?? field("fingerprint"), name: field("name").trim() })}
      trigger={
        fingerprint ? { Icon: ShieldCheck, children: "Trust this signer" } : { Icon: Plus, children: "Trust a signer" }
      }
      title="Trust a signer"
      description="First check the fingerprint with its owner. Their tools are then marked as trusted, and still need approval."
      submit={{ children: "Trust" }}
      onDone={() => toast("The signer is trusted.")}
    >
      {fingerprint ? (
        <Facts facts={{ Fingerprint: <Mono>{fingerprint}</Mono> }} />
      ) : (
        <Input label="Fingerprint" name="fingerprint" className="mono" placeholder="SHA256:…" required />
      )}
      <Input label="Name" name="name" hint="Whose key it is." required />
    </ActionDialog>
  );
}

/** Who signed a tool. It follows the list of trusted signers, even where the tool is held still. */
export function SignerDetails({ fingerprint }: { fingerprint: string | null | undefined }): ReactNode {
  const list = useRead("list_signers", {});
  if (!fingerprint)
    return (
      <div className="row">
        <Mark of="unsigned" />
        <span className="muted">Nothing shows who wrote it, or that it is unchanged.</span>
      </div>
    );
  return (
    <Loaded query={list}>
      {({ own_fingerprint: own, trusted }) => {
        const name =
          fingerprint === own ? "This installation" : trusted.find((each) => each.fingerprint === fingerprint)?.name;
        return (
          <>
            <div className="row">
              <Mark of={name ? "trusted" : "unknown_signer"} />
              <Text>{name}</Text>
            </div>
            <Facts facts={{ Fingerprint: <Mono>{fingerprint}</Mono> }} />
            {!name && <TrustSigner fingerprint={fingerprint} />}
          </>
        );
      }}
    </Loaded>
  );
}
