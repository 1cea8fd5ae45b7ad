import { keepPreviousData } from "@tanstack/react-query";
import { RefreshCw } from "lucide-react";
import type { ReactNode } from "react";
import { Link } from "wouter";
import { categoryValues } from "../../../generated/schema";
import { queryClient, useRead } from "../../api/queries";
import type { Api } from "../../api/types";
import { ActionButton } from "../../ui/actions";
import { Empty } from "../../ui/Card";
import { Input, type Option, Select } from "../../ui/Field";
import { OffsetPager, PAGE_SIZE, SelectFilter, useFilter, useOffset } from "../../ui/filters";
import { formatCount } from "../../ui/format";
import { entryPath, NameLink } from "../../ui/links";
import { Warnings } from "../../ui/Notice";
import { Loaded } from "../../ui/Page";
import { type Column, Table } from "../../ui/Table";
import { Excerpt, revealAsString, Text } from "../../ui/Text";
import { CapabilityKinds } from "../approvals/Capabilities";
import { Mark } from "./marks";

const COLUMNS: Column<Api["Offer"]>[] = [
  {
    header: "Tool",
    kind: "wide",
    cell: (offer) => (
      <>
        <NameLink name={offer.name} href={entryPath(offer)} /> <small>v{offer.version}</small>{" "}
        <Mark of={offer.installed} />
        <Excerpt>{offer.description}</Excerpt>
      </>
    ),
  },
  { header: "Capabilities", cell: ({ capabilities = [] }) => <CapabilityKinds capabilities={capabilities} /> },
  { header: "From", cell: ({ marketplace }) => <Text>{marketplace}</Text> },
  { header: "Signer", cell: ({ trust }) => <Mark of={trust} /> },
];

export function Browse(): ReactNode {
  const [query = "", setQuery] = useFilter("q");
  const [category] = useFilter<Api["Category"]>("category");
  const [marketplace] = useFilter("from");
  const offset = useOffset();
  const args = { query: query.trim() || undefined, category, marketplace, offset, limit: PAGE_SIZE };
  const offers = useRead("marketplace_browse", args, { placeholderData: keepPreviousData });
  const empty =
    args.query || category ? (
      <Empty title="No entry matches">Try other words, or ask an agent to build it.</Empty>
    ) : (
      <Empty title="Nothing is on offer">
        Entries come from the GitHub repositories and peers under <Link href="/marketplace/sources">Sources</Link>.
      </Empty>
    );
  return (
    <>
      <search className="filters">
        <Input
          label="Search"
          type="search"
          placeholder="A name, or what it does"
          value={query}
          onChange={(event) => setQuery(event.target.value)}
        />
        <SelectFilter name="category" values={categoryValues} />
        <SourceFilter />
        <ActionButton
          action="marketplace_browse"
          args={{ ...args, refresh: true }}
          Icon={RefreshCw}
          onDone={(reply) => void queryClient.setQueryData(["marketplace_browse", args], reply)}
        >
          Refresh
        </ActionButton>
      </search>
      <Loaded query={offers}>
        {({ entries, total, warnings }) => (
          <>
            <Warnings title="This list may be incomplete" warnings={warnings} />
            <div className="card">
              <Table rows={entries} columns={COLUMNS} rowKey={entryPath} empty={empty} />
            </div>
            <OffsetPager hasMore={offset + PAGE_SIZE < total}>
              {formatCount(offset + 1)}–{formatCount(offset + entries.length)} of {formatCount(total)}
            </OffsetPager>
          </>
        )}
      </Loaded>
    </>
  );
}

function SourceFilter(): ReactNode {
  const [value = "", set] = useFilter("from");
  const { repositories = [], peers = [] } = useRead("list_marketplace_peers", {}).data ?? {};
  const options: Option[] = [
    ["", "Any"],
    ...repositories.map((name): Option => [name, name]),
    ...peers.map(({ url, label }): Option => [url, revealAsString(label ?? url)]),
  ];
  return <Select label="From" value={value} options={options} onChange={(event) => set(event.target.value)} />;
}
