// The calls below a run, each with a bar that places it in that run's time.
import { ChevronDown, ChevronRight } from "lucide-react";
import { type ReactNode, useState } from "react";
import type { Api } from "../../api/types";
import { StatusBadge } from "../../ui/Badge";
import { Button } from "../../ui/Button";
import { Card } from "../../ui/Card";
import { plural } from "../../ui/format";
import { NameLink, runPath } from "../../ui/links";
import { Loaded } from "../../ui/Page";
import { useNow } from "../../ui/Time";
import { Duration } from "./RunTable";
import { useRun } from "./useRun";

type Run = Api["RunSummary"];

interface Place {
  /** Of the top run, in milliseconds. */
  start: number;
  length: number;
  depth: number;
}

export function CallTree({ run }: { run: Api["RunDetail"] }): ReactNode {
  const isRunning = run.status === "running";
  const now = useNow(isRunning ? 500 : 3_600_000);
  const start = Date.parse(run.started_at);
  const calls = run.calls ?? [];
  const place = { start, length: Math.max(1, isRunning ? now - start : run.duration_ms), depth: 0 };
  return (
    <Card title="Nested calls" aside={plural(calls.length, "direct call")} isFlush>
      <Calls calls={calls} place={place} />
    </Card>
  );
}

function Calls({ calls, place }: { calls: Run[]; place: Place }): ReactNode {
  if (calls.length === 0)
    return (
      <p className="call muted" style={{ paddingLeft: indent(place) + 38 }}>
        It called no other tool.
      </p>
    );
  return (
    <ul>
      {calls.map((call) => (
        <Call key={call.id} call={call} place={place} />
      ))}
    </ul>
  );
}

const indent = ({ depth }: Place): number => 8 + depth * 20;

function Call({ call, place }: { call: Run; place: Place }): ReactNode {
  const [isOpen, setOpen] = useState(false);
  const left = Math.min(0.99, Math.max(0, (Date.parse(call.started_at) - place.start) / place.length));
  const width = Math.min(1 - left, call.status === "running" ? 1 : call.duration_ms / place.length);
  return (
    <li>
      <div className="call" style={{ paddingLeft: indent(place) }}>
        <Button
          look="quiet"
          Icon={isOpen ? ChevronDown : ChevronRight}
          aria-label={`Calls made by ${call.tool_name}`}
          aria-expanded={isOpen}
          onClick={() => setOpen(!isOpen)}
        />
        <NameLink name={call.tool_name} href={runPath(call.id)} />
        <StatusBadge status={call.status} />
        <span className="span-track">
          <span data-status={call.status} style={{ left: `${left * 100}%`, width: `${width * 100}%` }} />
        </span>
        <span className="call-duration">
          <Duration run={call} />
        </span>
      </div>
      {isOpen && <CallsOf id={call.id} place={{ ...place, depth: place.depth + 1 }} />}
    </li>
  );
}

function CallsOf({ id, place }: { id: string; place: Place }): ReactNode {
  return <Loaded query={useRun(id)}>{({ calls }) => <Calls calls={calls ?? []} place={place} />}</Loaded>;
}
