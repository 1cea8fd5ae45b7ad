import { keepPreviousData } from "@tanstack/react-query";
import type { ReactNode } from "react";
import { Link } from "wouter";
import { useRead } from "../../api/queries";
import type { Api } from "../../api/types";
import { Badge } from "../../ui/Badge";
import { Card, Empty, Facts } from "../../ui/Card";
import { Choice } from "../../ui/Field";
import { useFilter } from "../../ui/filters";
import { formatCount, formatDuration, formatShare, inWords, plural } from "../../ui/format";
import { NameLink } from "../../ui/links";
import { Notice } from "../../ui/Notice";
import { Loaded, Page } from "../../ui/Page";
import { type Column, Table } from "../../ui/Table";
import { Excerpt, Prose } from "../../ui/Text";
import { TimeAgo } from "../../ui/Time";
import { usePendingCount } from "../approvals/Inbox";
import { Chart, type ChartKind } from "./Chart";

/** No event says that a service has stopped, or that time has passed. */
const POLL_MS = 15_000;
const SPANS = [
  ["1", "1 hour"],
  ["24", "24 hours"],
  ["168", "7 days"],
  ["720", "30 days"],
] as const;

const CALLS: ChartKind = {
  shape: "bars",
  format: formatCount,
  series: [
    { label: "Calls", colour: "#5c7cfa", valueOf: ({ calls }) => calls },
    { label: "Failures", colour: "#f03e3e", valueOf: ({ failures }) => failures },
  ],
};

const LATENCY: ChartKind = {
  shape: "lines",
  format: formatDuration,
  series: [
    { label: "Average", colour: "#5c7cfa", valueOf: (period) => (period.calls ? period.average_ms : null) },
    { label: "Slowest", colour: "#e8890c", valueOf: (period) => (period.calls ? period.slowest_ms : null) },
  ],
};

const FAILING_COLUMNS: Column<Api["ToolStats"]>[] = [
  {
    header: "Tool",
    kind: "wide",
    cell: ({ name, last_failure: failure }) => (
      <>
        <NameLink name={name} href={`/runs?${new URLSearchParams({ tool: name, status: "failed" })}`} />
        <Excerpt>{failure}</Excerpt>
      </>
    ),
  },
  {
    header: "Failed in all",
    kind: "number",
    cell: (row) => `${formatCount(row.failed_calls)} of ${formatCount(row.total_calls)}`,
  },
  { header: "Last", kind: "number", cell: ({ last_failure_at: at }) => at && <TimeAgo at={at} /> },
];

export function Overview(): ReactNode {
  const [hours = "24", setHours] = useFilter("hours");
  const overview = useRead(
    "get_overview",
    { hours: Number(hours) },
    { placeholderData: keepPreviousData, refetchInterval: POLL_MS },
  );
  const system = useRead("get_system_status", {}, { refetchInterval: POLL_MS });
  return (
    <Page title="Overview" actions={<Choice label="Time span" value={hours} options={SPANS} onChange={setHours} />}>
      {system.data && <Attention system={system.data} />}
      <Loaded query={overview}>{({ periods }) => <Traffic periods={periods} system={system.data} />}</Loaded>
      <div className="halves">
        <Card title="Failing tools" isFlush>
          {overview.data && (
            <Table
              rows={overview.data.failing_tools}
              columns={FAILING_COLUMNS}
              empty={<Empty title="No tool has failed">Choose a longer span to look further back.</Empty>}
            />
          )}
        </Card>
        <Card title="Health" aside={system.data && `Architect ${system.data.version}`} isFlush>
          <Loaded query={system}>{({ services }) => <Services services={services} />}</Loaded>
        </Card>
      </div>
    </Page>
  );
}

function Attention({ system }: { system: Api["SystemStatus"] }): ReactNode {
  const { services, quarantined } = system;
  const pending = usePendingCount();
  return (
    <>
      {services
        .filter(({ healthy }) => !healthy)
        .map(({ name, detail }) => (
          <Notice key={name} tone="bad" title={`The ${name} is down`}>
            <Prose>{detail}</Prose>
          </Notice>
        ))}
      {quarantined.map(({ name, reason }) => (
        <Notice
          key={name}
          tone="bad"
          title={
            <>
              <NameLink name={name} /> is quarantined
            </>
          }
        >
          <Prose>{reason}</Prose>
        </Notice>
      ))}
      {pending > 0 && (
        <Notice
          tone="info"
          title={`${plural(pending, "request")} for approval`}
          action={
            <Link className="button plain" href="/approvals">
              Review
            </Link>
          }
        />
      )}
      {system.tools === 0 && (
        <Notice
          tone="info"
          title="No tools yet"
          action={
            <Link className="button primary" href="/connect">
              Connect an agent
            </Link>
          }
        >
          Connect an agent, and ask it to build one.
        </Notice>
      )}
    </>
  );
}

function Traffic({
  periods,
  system,
}: {
  periods: Api["Period"][];
  system: Api["SystemStatus"] | undefined;
}): ReactNode {
  const sum = (valueOf: (period: Api["Period"]) => number): number =>
    periods.reduce((total, period) => total + valueOf(period), 0);
  const [calls, failures] = [sum((period) => period.calls), sum((period) => period.failures)];
  const average = calls ? formatDuration(sum((period) => period.average_ms * period.calls) / calls) : "–";
  const quiet = <Empty title="No calls in this span">Run a tool, or choose a longer span.</Empty>;
  return (
    <>
      <Facts
        look="tiles"
        facts={{
          Calls: formatCount(calls),
          Failures: (
            <>
              {formatCount(failures)} {calls > 0 && <small>{formatShare(failures, calls)}</small>}
            </>
          ),
          "Average duration": average,
          "Active tools": system ? (
            <>
              {formatCount(system.active_tools)} <small>of {formatCount(system.tools)}</small>
            </>
          ) : (
            "–"
          ),
        }}
      />
      <div className="halves">
        <Card title="Calls and failures">
          {calls ? (
            <Chart
              kind={CALLS}
              periods={periods}
              summary={`${plural(calls, "call")} over time, of which ${failures} failed`}
            />
          ) : (
            quiet
          )}
        </Card>
        <Card title="Latency">
          {calls ? (
            <Chart kind={LATENCY} periods={periods} summary={`Latency over time, ${average} on average`} />
          ) : (
            quiet
          )}
        </Card>
      </div>
    </>
  );
}

function Services({ services }: { services: Api["ServiceHealth"][] }): ReactNode {
  return (
    <ul className="items">
      {services.map(({ name, healthy, detail }) => (
        <li key={name} className="service">
          <strong>{inWords(name.replaceAll("-", " "))}</strong>
          <div className="muted">
            <Prose>{detail}</Prose>
          </div>
          <Badge tone={healthy ? "good" : "bad"}>{healthy ? "Healthy" : "Down"}</Badge>
        </li>
      ))}
    </ul>
  );
}
