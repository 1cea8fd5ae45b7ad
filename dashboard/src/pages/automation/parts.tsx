// What the pages of schedules, webhooks and pipelines have in common.
import type { UseQueryResult } from "@tanstack/react-query";
import type { ReactNode } from "react";
import { Link } from "wouter";
import { useRead } from "../../api/queries";
import type { Api } from "../../api/types";
import { Badge, StatusBadge } from "../../ui/Badge";
import { Card, Empty } from "../../ui/Card";
import { NameLink, pipelinePath } from "../../ui/links";
import { Notice } from "../../ui/Notice";
import { Loaded } from "../../ui/Page";
import { Prose } from "../../ui/Text";
import { TimeAgo } from "../../ui/Time";
import { RunTable } from "../runs/RunTable";

type Trigger = Api["ScheduleInfo" | "WebhookInfo"];

const HISTORY_LENGTH = 20;

export const targetName = (trigger: Trigger): string => ("pipeline" in trigger ? trigger.pipeline : trigger.tool_name);

export function Target({ of: trigger }: { of: Trigger }): ReactNode {
  if (!("pipeline" in trigger)) return <NameLink name={trigger.tool_name} />;
  return (
    <>
      <NameLink name={trigger.pipeline} href={pipelinePath(trigger.pipeline)} /> <Badge>Pipeline</Badge>
    </>
  );
}

export function Standing({ of: { enabled, warning }, off }: { of: Trigger; off: string }): ReactNode {
  if (!enabled) return <Badge>{off}</Badge>;
  return warning ? <Badge tone="warn">Blocked</Badge> : <Badge tone="good">Active</Badge>;
}

export function Warning({ of: { warning } }: { of: Trigger }): ReactNode {
  return (
    warning && (
      <Notice tone="warn" title="Its runs would fail for now">
        <Prose>{warning}</Prose>
      </Notice>
    )
  );
}

export function LastRun({ run }: { run: Api["RunSummary"] | null | undefined }): ReactNode {
  if (!run) return <span className="muted">Never</span>;
  return (
    <>
      <StatusBadge status={run.status} /> <TimeAgo at={run.started_at} />
    </>
  );
}

/** As the page of runs has it in its address. */
type Filter = { source: string } | { tool: string };

export const useHistory = (filter: Filter): UseQueryResult<Api["RunList"]> =>
  useRead("list_runs", { ...("tool" in filter ? { tool_name: filter.tool } : filter), limit: HISTORY_LENGTH });

export function History({ filter }: { filter: Filter }): ReactNode {
  const list = useHistory(filter);
  const empty = <Empty title="It has not run yet">Each run shows here as it happens.</Empty>;
  return (
    <Card title="History" aside={<Link href={`/runs?${new URLSearchParams(filter)}`}>All its runs</Link>} isFlush>
      <Loaded query={list}>{({ runs }) => <RunTable runs={runs} empty={empty} />}</Loaded>
    </Card>
  );
}

export function Gone({ noun }: { noun: string }): ReactNode {
  return <Empty title={`There is no such ${noun}`}>If it was deleted, its runs are still on record below.</Empty>;
}
