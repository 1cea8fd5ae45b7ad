import type { ReactNode } from "react";
import { Link } from "wouter";
import { useRead } from "../../api/queries";
import { Card, Empty, Facts } from "../../ui/Card";
import { formatCount, formatDuration, formatShare } from "../../ui/format";
import { Notice } from "../../ui/Notice";
import { Loaded } from "../../ui/Page";
import { Prose } from "../../ui/Text";
import { TimeAgo } from "../../ui/Time";
import { RunTable } from "../runs/RunTable";
import type { ToolProps } from "./tool";

export function Activity({ tool: { name } }: ToolProps): ReactNode {
  const statistics = useRead("get_tool_stats", { name });
  return (
    <>
      <Loaded query={statistics}>
        {({ stats: [stats] }) =>
          stats && (
            <>
              <Facts
                look="tiles"
                facts={{
                  Calls: formatCount(stats.total_calls),
                  Succeeded: formatShare(stats.successful_calls, stats.total_calls),
                  "Average duration": formatDuration(stats.average_duration_ms),
                  "Last run": <TimeAgo at={stats.last_run_at} />,
                }}
              />
              {stats.last_failure_at && (
                <Notice
                  tone="neutral"
                  title={
                    <>
                      Last failed <TimeAgo at={stats.last_failure_at} />
                    </>
                  }
                >
                  <Prose>{stats.last_failure}</Prose>
                </Notice>
              )}
            </>
          )
        }
      </Loaded>
      <RecentRuns name={name} limit={20} />
    </>
  );
}

export function RecentRuns({ name, limit }: { name: string; limit: number }): ReactNode {
  const list = useRead("list_runs", { tool_name: name, limit });
  const empty = <Empty title="It has not run yet">Call it from an agent, or from the Run tab.</Empty>;
  return (
    <Card
      title="Recent runs"
      aside={<Link href={`/runs?${new URLSearchParams({ tool: name })}`}>All its runs</Link>}
      isFlush
    >
      <Loaded query={list}>{({ runs }) => <RunTable runs={runs} empty={empty} />}</Loaded>
    </Card>
  );
}
