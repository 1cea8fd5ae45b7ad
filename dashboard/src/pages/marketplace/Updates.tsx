import type { ReactNode } from "react";
import { Link } from "wouter";
import { useRead } from "../../api/queries";
import type { Api } from "../../api/types";
import { Empty } from "../../ui/Card";
import { entryPath, NameLink } from "../../ui/links";
import { Warnings } from "../../ui/Notice";
import { Loaded } from "../../ui/Page";
import { type Column, Table } from "../../ui/Table";
import { Excerpt, Text } from "../../ui/Text";
import { Mark } from "./marks";

const COLUMNS: Column<Api["Update"]>[] = [
  {
    header: "Tool",
    kind: "wide",
    cell: ({ tool_name: name, available }) => (
      <>
        <NameLink name={name} /> <Mark of={available.installed} />
        <Excerpt>{available.description}</Excerpt>
      </>
    ),
  },
  { header: "Installed", cell: ({ installed }) => `v${installed.version}` },
  { header: "On offer", cell: ({ available }) => `v${available.version}` },
  { header: "From", cell: ({ available }) => <Text>{available.marketplace}</Text> },
  {
    header: "Actions",
    kind: "actions",
    cell: ({ tool_name: name, available }) => (
      <Link className="button plain" href={entryPath(available)} aria-label={`Read the update of ${name}`}>
        Read
      </Link>
    ),
  },
];

export function Updates(): ReactNode {
  const list = useRead("marketplace_updates", {}, { gcTime: 0 });
  const empty = <Empty title="No updates">An installed tool appears here when its entry changes.</Empty>;
  return (
    <Loaded query={list}>
      {({ updates, warnings }) => (
        <>
          <Warnings title="Look closely" warnings={warnings} />
          <div className="card">
            <Table rows={updates} columns={COLUMNS} rowKey={({ tool_name: name }) => name} empty={empty} />
          </div>
        </>
      )}
    </Loaded>
  );
}
