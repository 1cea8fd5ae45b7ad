import { keepPreviousData } from "@tanstack/react-query";
import type { ReactNode } from "react";
import { Link } from "wouter";
import { useRead } from "../../api/queries";
import { categoryValues } from "../../../generated/schema";
import type { Api } from "../../api/types";
import { Badge, StatusBadge } from "../../ui/Badge";
import { Empty } from "../../ui/Card";
import { OffsetPager, PAGE_SIZE, SearchFilter, SelectFilter, useFilter, useOffset, useSearch } from "../../ui/filters";
import { formatCount, inWords } from "../../ui/format";
import { NameLink } from "../../ui/links";
import { Loaded, Page } from "../../ui/Page";
import { type Column, Table } from "../../ui/Table";
import { Excerpt } from "../../ui/Text";
import { CapabilityKinds } from "../approvals/Capabilities";

const COLUMNS: Column<Api["ToolSummary"]>[] = [
  {
    header: "Tool",
    kind: "wide",
    cell: (tool) => (
      <>
        <NameLink name={tool.name} /> {typeof tool.deprecated === "string" && <Badge>Deprecated</Badge>}
        <Excerpt>{tool.quarantine ?? tool.description}</Excerpt>
      </>
    ),
  },
  { header: "Capabilities", cell: ({ capabilities }) => <CapabilityKinds capabilities={capabilities} /> },
  { header: "Category", cell: ({ category }) => inWords(category) },
  {
    header: "Version",
    cell: ({ version, live_version: live }) => (
      <>
        v{version} {live && live !== version ? <span className="muted">(v{live} live)</span> : null}
      </>
    ),
  },
  { header: "Status", cell: ({ status }) => <StatusBadge status={status} /> },
];

export function ToolList(): ReactNode {
  const [query] = useSearch();
  const isSearching = query.trim() !== "";
  return (
    <Page title="Tools" summary="All that agents have built here.">
      <search className="filters">
        <SearchFilter />
        {!isSearching && <SelectFilter name="category" values={categoryValues} />}
      </search>
      {isSearching ? <Matches query={query} /> : <AllTools />}
    </Page>
  );
}

function Tools({ tools, empty }: { tools: Api["ToolSummary"][]; empty: ReactNode }): ReactNode {
  return (
    <div className="card">
      <Table rows={tools} columns={COLUMNS} rowKey={({ name }) => name} empty={empty} />
    </div>
  );
}

function Matches({ query }: { query: string }): ReactNode {
  const search = useRead("search_tools", { query, limit: PAGE_SIZE }, { placeholderData: keepPreviousData });
  const empty = <Empty title="No tool matches">Try other words, or ask an agent to build it.</Empty>;
  return (
    <Loaded query={search}>{({ matches }) => <Tools tools={matches.map(({ tool }) => tool)} empty={empty} />}</Loaded>
  );
}

function AllTools(): ReactNode {
  const [category] = useFilter<Api["Category"]>("category");
  const offset = useOffset();
  const list = useRead("list_tools", { category, offset, limit: PAGE_SIZE }, { placeholderData: keepPreviousData });
  const empty = (
    <Empty title={category ? "No tools in this category" : "No tools yet"}>
      <Link href="/connect">Connect an agent</Link>, and ask it to build one.
    </Empty>
  );
  return (
    <Loaded query={list}>
      {({ tools, total }) => (
        <>
          <Tools tools={tools} empty={empty} />
          <OffsetPager hasMore={offset + PAGE_SIZE < total}>
            {formatCount(offset + 1)}–{formatCount(offset + tools.length)} of {formatCount(total)}
          </OffsetPager>
        </>
      )}
    </Loaded>
  );
}
