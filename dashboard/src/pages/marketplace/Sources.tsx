import { Plus } from "lucide-react";
import type { ReactNode } from "react";
import { useRead } from "../../api/queries";
import type { Api } from "../../api/types";
import { ActionDialog, RemoveDialog } from "../../ui/actions";
import { Card, Empty } from "../../ui/Card";
import { Input } from "../../ui/Field";
import { NameLink } from "../../ui/links";
import { Loaded } from "../../ui/Page";
import { type Column, Table } from "../../ui/Table";
import { Text } from "../../ui/Text";
import { TimeAgo } from "../../ui/Time";
import { toast } from "../../ui/Toast";

function SourceLink({ name }: { name: string }): ReactNode {
  return <NameLink name={name} href={`/marketplace?${new URLSearchParams({ from: name })}`} />;
}

const COLUMNS: Column<Api["Peer"]>[] = [
  { header: "Address", kind: "wide", cell: ({ url }) => <SourceLink name={url} /> },
  { header: "Label", cell: ({ label }) => <Text>{label}</Text> },
  { header: "Added by", cell: (peer) => <Text>{peer.added_by}</Text> },
  { header: "Added", cell: (peer) => <TimeAgo at={peer.added_at} /> },
  {
    header: "Actions",
    kind: "actions",
    cell: ({ url }) => (
      <RemoveDialog
        action="remove_marketplace_peer"
        args={{ url }}
        verb="Remove"
        what={url}
        consequence="Its token is forgotten. The tools installed from it stay, and get no more updates."
      />
    ),
  },
];

export function Sources(): ReactNode {
  const list = useRead("list_marketplace_peers", {});
  const empty = (
    <Empty title="No peers yet">An admin adds another Architect, to install from its local marketplace.</Empty>
  );
  return (
    <Loaded query={list}>
      {({ repositories, peers }) => (
        <>
          <Card title="GitHub repositories" aside="Set by ARCHITECT_MARKETPLACES" isFlush>
            <ul className="items">
              {repositories.map((name) => (
                <li key={name}>
                  <SourceLink name={name} />
                </li>
              ))}
              {repositories.length === 0 && <li className="muted">None.</li>}
            </ul>
          </Card>
          <Card title="Peers" aside={<AddPeer />} isFlush>
            <Table rows={peers} columns={COLUMNS} rowKey={({ url }) => url} empty={empty} />
          </Card>
        </>
      )}
    </Loaded>
  );
}

function AddPeer(): ReactNode {
  return (
    <ActionDialog
      action="add_marketplace_peer"
      args={(field) => ({ url: field("url"), label: field("label"), token: field("token") })}
      trigger={{ Icon: Plus, children: "Add a peer" }}
      title="Add a peer"
      description="Using the address of a known peer replaces its label and its token."
      submit={{ children: "Add" }}
      onDone={() => toast("The peer is added, and its tools are under Browse.")}
    >
      <Input label="Address" name="url" type="url" placeholder="https://architect.example.com" required />
      <Input label="Label" name="label" hint="Optional." />
      <Input label="Token" name="token" type="password" hint="One with the peer role, made there. Stored encrypted." />
    </ActionDialog>
  );
}
