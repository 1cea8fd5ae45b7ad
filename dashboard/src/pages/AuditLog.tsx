import { keepPreviousData } from "@tanstack/react-query";
import type { ReactNode } from "react";
import { Link } from "wouter";
import { useRead } from "../api/queries";
import type { Api } from "../api/types";
import { Empty } from "../ui/Card";
import { Checkbox, Input } from "../ui/Field";
import { OffsetPager, PAGE_SIZE, ToolFilter, useFilter, useOffset } from "../ui/filters";
import { NameLink, runPath } from "../ui/links";
import { Loaded, Page } from "../ui/Page";
import { type Column, Table } from "../ui/Table";
import { Mono, Text } from "../ui/Text";
import { ExactTime } from "../ui/Time";

const COLUMNS: Column<Api["AuditEntry"]>[] = [
  { header: "When", cell: ({ timestamp }) => <ExactTime at={timestamp} /> },
  { header: "Who", cell: ({ actor }) => <Text>{actor}</Text> },
  { header: "Action", cell: ({ action }) => <Mono>{action}</Mono> },
  { header: "Tool", cell: ({ tool_name: name }) => name && <NameLink name={name} /> },
  { header: "Details", kind: "wide", cell: ({ details }) => <Details details={details} /> },
];

export function AuditLog(): ReactNode {
  const [toolName] = useFilter("tool");
  const [action, setAction] = useFilter("action");
  const [withRuns, setWithRuns] = useFilter("runs");
  const log = useRead(
    "get_audit_logs",
    { tool_name: toolName, action, changes_only: !withRuns, offset: useOffset(), limit: PAGE_SIZE + 1 },
    { placeholderData: keepPreviousData },
  );
  const empty = (
    <Empty title="No entry matches">
      <Link href="/audit">Clear the filters</Link> to see them all.
    </Empty>
  );
  return (
    <Page title="Audit log" summary="Who did what, newest first.">
      <search className="filters">
        <ToolFilter />
        <Input
          label="Action"
          type="search"
          placeholder="permissions_approved"
          value={action ?? ""}
          onChange={(event) => setAction(event.target.value.trim())}
        />
        <Checkbox
          label="Include runs"
          checked={Boolean(withRuns)}
          onChange={(event) => setWithRuns(event.target.checked ? "yes" : "")}
        />
      </search>
      <Loaded query={log}>
        {({ entries }) => (
          <>
            <div className="card">
              <Table rows={entries.slice(0, PAGE_SIZE)} columns={COLUMNS} empty={empty} />
            </div>
            <OffsetPager hasMore={entries.length > PAGE_SIZE} />
          </>
        )}
      </Loaded>
    </Page>
  );
}

function Details({ details }: { details: unknown }): ReactNode {
  const given = Object.entries(details ?? {}).filter(([, value]) => value !== null);
  return (
    <dl className="pairs">
      {given.map(([key, value]) => {
        const text = typeof value === "string" ? value : JSON.stringify(value);
        return (
          <div key={key}>
            <dt>
              <Text>{key}</Text>
            </dt>
            <dd>
              {key === "run_id" ? (
                <NameLink name={text} href={runPath(text)} />
              ) : (
                <Text>{key === "digest" ? `${text.slice(0, 12)}…` : text}</Text>
              )}
            </dd>
          </div>
        );
      })}
    </dl>
  );
}
