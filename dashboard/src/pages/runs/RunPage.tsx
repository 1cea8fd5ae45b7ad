import { CircleStop, RotateCw } from "lucide-react";
import type { ReactNode } from "react";
import { Link, useLocation, useParams } from "wouter";
import { isUnfinished } from "../../api/runs";
import type { Api } from "../../api/types";
import { Json, Listing } from "../../code/Listing";
import { ActionButton } from "../../ui/actions";
import { StatusBadge } from "../../ui/Badge";
import { Card, Facts } from "../../ui/Card";
import { CopyButton } from "../../ui/CopyButton";
import { formatJson, inWords } from "../../ui/format";
import { NameLink, pipelineOf, pipelinePath, runPath, sourcePath } from "../../ui/links";
import { Notice } from "../../ui/Notice";
import { Loaded, Page } from "../../ui/Page";
import { type Column, Table } from "../../ui/Table";
import { Mono, Prose, Text } from "../../ui/Text";
import { ExactTime } from "../../ui/Time";
import { CallTree } from "./CallTree";
import { FailureNotice } from "./FailureNotice";
import { Logs } from "./Logs";
import { Duration } from "./RunTable";
import { StepGraph } from "./StepGraph";
import { MAX_PART_BYTES, useRun } from "./useRun";

const REQUEST_COLUMNS: Column<Api["BrokeredRequest"]>[] = [
  { header: "Verdict", cell: ({ verdict }) => <StatusBadge status={verdict} /> },
  { header: "Kind", cell: ({ kind }) => <Text>{kind}</Text> },
  { header: "Target", kind: "wide", cell: ({ target }) => <Mono>{target}</Mono> },
];

const canRepeat = (run: Api["RunDetail"]): boolean =>
  run.status !== "skipped" && !/^(batch|browser):/.test(run.tool_name);

export function RunPage(): ReactNode {
  const { id } = useParams<{ id: string }>();
  const [, navigate] = useLocation();
  const query = useRun(id);
  const run = query.data;
  const action =
    run && isUnfinished(run) ? (
      <ActionButton key="cancel" action="cancel_run" args={{ id }} look="danger" Icon={CircleStop}>
        Cancel the run
      </ActionButton>
    ) : (
      run &&
      canRepeat(run) && (
        <ActionButton
          key="repeat"
          action="repeat_run"
          args={{ id }}
          Icon={RotateCw}
          onDone={(outcome) => navigate(runPath(outcome.run_id))}
        >
          Run again
        </ActionButton>
      )
    );
  return (
    <Page
      title={run?.tool_name ?? "Run"}
      parent={{ label: "Runs", href: "/runs" }}
      badges={run && <StatusBadge status={run.status} />}
      summary={<Mono>{id}</Mono>}
      actions={action}
    >
      <Loaded query={query}>{(loaded) => <RunBody run={loaded} />}</Loaded>
    </Page>
  );
}

function RunBody({ run }: { run: Api["RunDetail"] }): ReactNode {
  const isRunning = isUnfinished(run);
  const pipeline = pipelineOf(run.tool_name);
  return (
    <>
      <div className="card">
        <Facts
          look="strip"
          facts={{
            // A one-off script has version 0, and no page of its own.
            Tool: run.version > 0 && (
              <>
                <NameLink name={run.tool_name} /> v{run.version}
              </>
            ),
            Pipeline: pipeline && <NameLink name={pipeline} href={pipelinePath(pipeline)} />,
            Trigger: inWords(run.trigger),
            Source: run.source && <NameLink name={run.source} href={sourcePath(run.source)} />,
            Due: run.due_at && <ExactTime at={run.due_at} />,
            By: <Text>{run.actor}</Text>,
            Started: <ExactTime at={run.started_at} />,
            Duration: <Duration run={run} />,
            "Called from": run.parent_id && <Link href={runPath(run.parent_id)}>The parent run</Link>,
          }}
        />
      </div>
      {run.failure && <FailureNotice failure={run.failure} />}
      {run.status === "skipped" && (
        <Notice tone="neutral" title="It did not run">
          <Prose>{run.preview}</Prose>
        </Notice>
      )}
      {run.steps?.length ? (
        <Card title="Steps" isFlush>
          <StepGraph steps={run.steps} />
        </Card>
      ) : null}
      {run.cut && (
        <Notice tone="info">
          Over {MAX_PART_BYTES >> 20} MiB, and shown only in part: {run.cut.join(", ")}.
        </Notice>
      )}
      {!isRunning && run.status !== "skipped" && (
        <div className="halves">
          <Value title="Params" value={run.params} />
          {!run.failure && <Value title="Result" value={run.result} />}
        </div>
      )}
      {run.code && (
        <Card title="Script" isFlush>
          <Listing code={run.code} />
        </Card>
      )}
      {run.calls?.length ? <CallTree run={run} /> : null}
      <Logs lines={run.logs ?? []} isRunning={isRunning} />
      <Card title="Requests to the outside" isFlush>
        <Table
          rows={run.requests ?? []}
          columns={REQUEST_COLUMNS}
          empty={<p className="padded muted">It has asked for nothing outside its jail.</p>}
        />
      </Card>
    </>
  );
}

function Value({ title, value }: { title: string; value: unknown }): ReactNode {
  return (
    <Card title={title} aside={<CopyButton text={formatJson(value)} what={title.toLowerCase()} />} isFlush>
      <div className="scrolls" role="group" aria-label={`${title} as JSON`} tabIndex={0}>
        <Json value={value} />
      </div>
    </Card>
  );
}
