import { keepPreviousData } from "@tanstack/react-query";
import { RefreshCw } from "lucide-react";
import type { ReactNode } from "react";
import { Link } from "wouter";
import { categoryValues } from "../../../generated/schema";
import { queryClient, useAction, useRead } from "../../api/queries";
import type { Api } from "../../api/types";
import { Button } from "../../ui/Button";
import { Empty } from "../../ui/Card";
import { type Option, Select } from "../../ui/Field";
import { OffsetPager, PAGE_SIZE, SearchFilter, SelectFilter, useFilter, useOffset, useSearch } from "../../ui/filters";
import { formatCount } from "../../ui/format";
import { entryPath, NameLink } from "../../ui/links";
import { Warnings } from "../../ui/Notice";
import { Loaded } from "../../ui/Page";
import { type Column, Table } from "../../ui/Table";
import { Excerpt, revealAsString, Text } from "../../ui/Text";
import { toastError } from "../../ui/Toast";
import { useSettled } from "../../ui/useSettled";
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

/** A marketplace that is down is asked again by each search, so not every keystroke makes one. */
const TYPING_PAUSE_MS = 250;

async function reloadOffers(): Promise<void> {
  const queryKey = ["marketplace_browse"];
  // A request under way may bring the old copy.
  await queryClient.cancelQueries({ queryKey });
  await queryClient.invalidateQueries({ queryKey });
}

export function Browse(): ReactNode {
  const [query] = useSearch();
  const [category] = useFilter<Api["Category"]>("category");
  const [marketplace] = useFilter("from");
  const offset = useOffset();
  const refresh = useAction("marketplace_browse", reloadOffers);
  const args = {
    query: useSettled(query.trim(), TYPING_PAUSE_MS) || undefined,
    category,
    marketplace,
    offset,
    limit: PAGE_SIZE,
  };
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
        <SearchFilter />
        <SelectFilter name="category" values={categoryValues} />
        <SourceFilter />
        <Button
          Icon={RefreshCw}
          isBusy={refresh.isPending}
          onClick={() => refresh.mutate({ marketplace, limit: 1, refresh: true }, { onError: toastError })}
        >
          Refresh
        </Button>
      </search>
      <Loaded query={offers}>
        {({ entries, total, warnings }) => (
          <>
            <Warnings
              title="This list may be incomplete"
              warnings={[...new Set([...(warnings ?? []), ...(refresh.data?.warnings ?? [])])]}
            />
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
