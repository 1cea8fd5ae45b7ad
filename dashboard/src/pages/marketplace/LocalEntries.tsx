import type { ReactNode } from "react";
import { Link } from "wouter";
import { useRead } from "../../api/queries";
import type { Api } from "../../api/types";
import { ActionDialog, RemoveDialog } from "../../ui/actions";
import { Card, Empty } from "../../ui/Card";
import { Loaded } from "../../ui/Page";
import { type Column, Table } from "../../ui/Table";
import { Excerpt, Text } from "../../ui/Text";
import { CapabilityKinds } from "../approvals/Capabilities";
import { continueFromImport, IMPORT_TERMS, Overwrite } from "./importing";

const COLUMNS: Column<Api["Listing"]>[] = [
  {
    header: "Tool",
    kind: "wide",
    cell: ({ name, version, description }) => (
      <>
        <strong>
          <Text>{name}</Text>
        </strong>{" "}
        <small>v{version}</small>
        <Excerpt>{description}</Excerpt>
      </>
    ),
  },
  { header: "Capabilities", cell: ({ capabilities = [] }) => <CapabilityKinds capabilities={capabilities} /> },
  { header: "Author", cell: ({ author }) => <Text>{author}</Text> },
  { header: "Actions", kind: "actions", cell: (entry) => <Controls entry={entry} /> },
];

export function LocalEntries(): ReactNode {
  const list = useRead("marketplace_list", {});
  const empty = (
    <Empty title="Nothing is shared from here">
      Open one of the <Link href="/tools">tools</Link>, and add it to the local marketplace.
    </Empty>
  );
  return (
    <Card title="Local marketplace" aside="Peers of this installation can install these" isFlush>
      <Loaded query={list}>
        {({ entries }) => <Table rows={entries} columns={COLUMNS} rowKey={({ id }) => id} empty={empty} />}
      </Loaded>
    </Card>
  );
}

function Controls({ entry: { id, name, version } }: { entry: Api["Listing"] }): ReactNode {
  const what = `v${version} of ${name}`;
  return (
    <>
      <ActionDialog
        action="marketplace_import"
        args={(field) => ({ id, overwrite: field("overwrite") !== "" })}
        trigger={{ children: "Import", "aria-label": `Import ${what}` }}
        title={`Import ${what}`}
        description={IMPORT_TERMS}
        submit={{ children: "Import" }}
        onDone={continueFromImport}
      >
        <Overwrite />
      </ActionDialog>
      <RemoveDialog
        action="marketplace_delete"
        args={{ id }}
        what={`the entry for ${what}`}
        consequence="Peers can no longer install it. The tool itself stays."
      />
    </>
  );
}
