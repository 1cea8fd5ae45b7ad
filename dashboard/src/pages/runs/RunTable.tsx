import type { ReactNode } from "react";
import type { Api } from "../../api/types";
import { StatusBadge } from "../../ui/Badge";
import { formatDuration, inWords } from "../../ui/format";
import { NameLink, runPath } from "../../ui/links";
import { type Column, Table } from "../../ui/Table";
import { Excerpt, Text } from "../../ui/Text";
import { TimeAgo, useNow } from "../../ui/Time";

type Run = Api["RunSummary"];

function Elapsed({ since }: { since: string }): ReactNode {
  return formatDuration(Math.max(0, useNow(500) - Date.parse(since)));
}

export function Duration({ run }: { run: Run }): ReactNode {
  if (run.status === "queued" || run.status === "skipped") return "–";
  return run.status === "running" ? <Elapsed since={run.started_at} /> : formatDuration(run.duration_ms);
}

const COLUMNS: Column<Run>[] = [
  { header: "Status", cell: ({ status }) => <StatusBadge status={status} /> },
  { header: "Run of", cell: (run) => <NameLink name={run.tool_name} href={runPath(run.id)} /> },
  { header: "Outcome", kind: "wide", cell: ({ preview }) => <Excerpt>{preview}</Excerpt> },
  { header: "Trigger", cell: ({ trigger }) => inWords(trigger) },
  { header: "By", cell: ({ actor }) => <Text>{actor}</Text> },
  { header: "Duration", kind: "number", cell: (run) => <Duration run={run} /> },
  { header: "Started", kind: "number", cell: (run) => <TimeAgo at={run.started_at} /> },
];

export function RunTable({ runs, empty }: { runs: Run[]; empty: ReactNode }): ReactNode {
  return <Table rows={runs} columns={COLUMNS} rowKey={({ id }) => id} empty={empty} />;
}
