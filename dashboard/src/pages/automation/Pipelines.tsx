import { CircleStop, Play, Repeat } from "lucide-react";
import type { ReactNode } from "react";
import { Link, useLocation, useParams } from "wouter";
import { useRead } from "../../api/queries";
import type { Api } from "../../api/types";
import { Json } from "../../code/Listing";
import { ActionButton, ActionDialog, RemoveDialog } from "../../ui/actions";
import { Badge } from "../../ui/Badge";
import { Card, Disclosure, Empty, Facts } from "../../ui/Card";
import { Input, TextArea } from "../../ui/Field";
import type { ReadField } from "../../ui/Form";
import { formatCount, parseJson } from "../../ui/format";
import { NameLink, pipelinePath, runPath } from "../../ui/links";
import { Loaded, Page } from "../../ui/Page";
import { type Column, Table } from "../../ui/Table";
import { Excerpt, Prose, Text } from "../../ui/Text";
import { TimeUntil } from "../../ui/Time";
import { toast } from "../../ui/Toast";
import { type ShownStep, StepGraph } from "../runs/StepGraph";
import { Gone, History, LastRun, useHistory } from "./parts";

type Pipeline = Api["PipelineInfo"];

const CONTINUOUS = <Badge tone="info">Continuous</Badge>;

const COLUMNS: Column<Pipeline>[] = [
  {
    header: "Name",
    cell: ({ name, continuous }) => (
      <>
        <NameLink name={name} href={pipelinePath(name)} /> {continuous && CONTINUOUS}
      </>
    ),
  },
  { header: "Description", kind: "wide", cell: ({ description }) => <Excerpt>{description}</Excerpt> },
  { header: "Steps", kind: "number", cell: ({ steps }) => steps.length },
  { header: "Last run", cell: ({ last_run: run }) => <LastRun run={run} /> },
];

export function Pipelines(): ReactNode {
  const list = useRead("list_pipelines", {});
  const empty = <Empty title="No pipelines yet">Ask an agent to join several tools into one.</Empty>;
  return (
    <Page title="Pipelines" summary="Steps that call tools in turn, each using the results of those before it.">
      <Loaded query={list}>
        {({ pipelines }) => (
          <div className="card">
            <Table rows={pipelines} columns={COLUMNS} rowKey={({ name }) => name} empty={empty} />
          </div>
        )}
      </Loaded>
    </Page>
  );
}

export function PipelinePage(): ReactNode {
  const { name } = useParams<{ name: string }>();
  const list = useRead("list_pipelines", {});
  const pipeline = list.data?.pipelines.find((each) => each.name === name);
  return (
    <Page
      title={name}
      parent={{ label: "Pipelines", href: "/pipelines" }}
      badges={pipeline?.continuous && CONTINUOUS}
      summary={pipeline && <Prose>{pipeline.description}</Prose>}
      actions={pipeline && <Controls pipeline={pipeline} />}
    >
      <Loaded query={list}>{() => (pipeline ? <Details pipeline={pipeline} /> : <Gone noun="pipeline" />)}</Loaded>
      <History filter={{ tool: `pipeline:${name}` }} />
    </Page>
  );
}

function Controls({ pipeline: { name, continuous } }: { pipeline: Pipeline }): ReactNode {
  const [, navigate] = useLocation();
  const input = <TextArea label="Input as JSON" name="input" className="mono" defaultValue="{}" />;
  const readInput = (field: ReadField): Record<string, unknown> => parseJson("The input", field("input"));
  return (
    <>
      <ActionDialog
        action="execute_pipeline"
        args={(field) => ({ name, input: readInput(field), background: true })}
        trigger={{ Icon: Play, children: "Run" }}
        title={`Run ${name}`}
        description="It is queued, and this page follows its steps."
        submit={{ children: "Run" }}
        onDone={() => toast(`A run of ${name} is queued.`)}
      >
        {input}
      </ActionDialog>
      {continuous ? (
        <ActionButton action="stop_pipeline" args={{ name }} Icon={CircleStop}>
          Stop
        </ActionButton>
      ) : (
        <ActionDialog
          action="start_pipeline"
          args={(field) => ({ name, input: readInput(field), pause_seconds: Number(field("pause")) })}
          trigger={{ Icon: Repeat, children: "Run continuously" }}
          title={`Run ${name} continuously`}
          description="It runs again whenever it ends, and waits longer after each failure."
          submit={{ children: "Start" }}
        >
          {input}
          <Input label="Seconds between runs" name="pause" type="number" min={0} defaultValue={5} required />
        </ActionDialog>
      )}
      <RemoveDialog
        action="delete_pipeline"
        args={{ name }}
        what={name}
        consequence="Its state goes with it, and schedules and webhooks that run it will fail. Its runs stay on record."
        onRemoved={() => navigate("/pipelines")}
      />
    </>
  );
}

function Details({ pipeline }: { pipeline: Pipeline }): ReactNode {
  const { continuous, next_run: next, state } = pipeline;
  return (
    <>
      {continuous && (
        <div className="card">
          <Facts
            look="strip"
            facts={{
              "Between runs": `${formatCount(continuous.pause_seconds)} s`,
              "Next run": next && <TimeUntil at={next} />,
              "Failures in a row": formatCount(continuous.failures),
              "Runs as": <Text>{continuous.owner.name}</Text>,
            }}
          />
        </div>
      )}
      <Steps pipeline={pipeline} />
      {Object.keys(state).length > 0 && (
        <Card title="State" aside="Kept between runs" isFlush>
          <div className="scrolls" role="group" aria-label="State as JSON" tabIndex={0}>
            <Json value={state} />
          </div>
        </Card>
      )}
    </>
  );
}

/** Numbered as the server numbers them. */
const numbered = (steps: Api["Step"][], prefix = ""): ShownStep[] =>
  steps.flatMap(({ tool, parallel = [] }, index) => {
    const step = `${prefix}${index + 1}`;
    return [{ step, tool }, ...numbered(parallel, `${step}.`)];
  });

const shapeOf = (steps: ShownStep[]): string => steps.map(({ step, tool }) => `${step} ${tool ?? ""}`).join();

function Steps({ pipeline }: { pipeline: Pipeline }): ReactNode {
  const history = useHistory({ tool: pipeline.run_name }).data?.runs;
  const id = history?.find(({ status }) => status !== "queued" && status !== "skipped")?.id;
  const run = useRead("get_run", { id: id ?? "" }, { enabled: id !== undefined, placeholderData: (last) => last }).data;
  const defined = numbered(pipeline.steps);
  // A run from before an edit may have had other steps.
  const states = run?.steps && shapeOf(run.steps) === shapeOf(defined) ? run.steps : undefined;
  const aside = run && states && (
    <>
      <Link href={runPath(run.id)}>Latest run</Link>
      <LastRun run={run} />
    </>
  );
  return (
    <Card title="Steps" aside={aside} isFlush>
      <StepGraph steps={states ?? defined} />
      <Disclosure summary="Definition">
        <Json value={pipeline.steps} />
      </Disclosure>
    </Card>
  );
}
