import { Play } from "lucide-react";
import { type ReactNode, useState } from "react";
import { Link } from "wouter";
import { useRead } from "../../api/queries";
import type { Api } from "../../api/types";
import { Json } from "../../code/Listing";
import { Card, Empty } from "../../ui/Card";
import { Choice, TextArea } from "../../ui/Field";
import { ActionForm } from "../../ui/Form";
import { formatDuration, parseJson } from "../../ui/format";
import { runPath } from "../../ui/links";
import { Loaded } from "../../ui/Page";
import { FailureNotice } from "../runs/FailureNotice";
import { Logs } from "../runs/Logs";
import { RecentRuns } from "./Activity";
import { ParamField, paramsOf, readParams } from "./ParamFields";
import type { ToolProps } from "./tool";

export function RunTool({ tool: { name, live_version: live } }: ToolProps): ReactNode {
  // The form is for the version that will run, which may not be the latest.
  const source = useRead("get_tool_source", { name, version: live }, { enabled: Boolean(live) });
  const [outcome, setOutcome] = useState<Api["RunOutcome"]>();
  if (!live)
    return <Empty title="No version is live">It can run once a version has its approval and passes its tests.</Empty>;
  return (
    <>
      <div className="halves">
        <Loaded query={source}>{(tool) => <ParamsForm tool={tool} onDone={setOutcome} />}</Loaded>
        {outcome ? (
          <Outcome outcome={outcome} />
        ) : (
          <Card title="Result" isFlush>
            <Empty title="Nothing yet">Run it, and its result shows here.</Empty>
          </Card>
        )}
      </div>
      <RecentRuns name={name} limit={5} />
    </>
  );
}

function ParamsForm({ tool, onDone }: ToolProps & { onDone: (outcome: Api["RunOutcome"]) => void }): ReactNode {
  const params = paramsOf(tool.schema);
  const [mode, setMode] = useState<"form" | "json">(params.length > 0 ? "form" : "json");
  const modes = (
    <Choice
      label="Enter params as"
      value={mode}
      onChange={setMode}
      options={[
        ["form", "Form"],
        ["json", "JSON"],
      ]}
    />
  );
  return (
    <Card title="Params" aside={params.length > 0 && modes}>
      <ActionForm
        action="run_tool"
        args={(field) => ({
          name: tool.name,
          params:
            mode === "form" ? readParams(params, field) : parseJson<Record<string, unknown>>("This", field("json")),
        })}
        submit={{ Icon: Play, children: `Run v${tool.version}` }}
        onDone={onDone}
      >
        {mode === "form" ? (
          params.map((param) => <ParamField key={param.name} param={param} />)
        ) : (
          <TextArea label="Params as JSON" name="json" className="mono" rows={6} defaultValue="{}" />
        )}
      </ActionForm>
    </Card>
  );
}

function Outcome({ outcome }: { outcome: Api["RunOutcome"] }): ReactNode {
  const aside = (
    <>
      {formatDuration(outcome.duration_ms)}
      <Link href={runPath(outcome.run_id)}>Open the run</Link>
    </>
  );
  return (
    <div className="stack" aria-live="polite">
      <Card title="Result" aside={aside} isFlush={!outcome.failure}>
        {outcome.failure ? <FailureNotice failure={outcome.failure} /> : <Json value={outcome.result} />}
      </Card>
      {outcome.logs.length > 0 && <Logs lines={outcome.logs} isRunning={false} />}
    </div>
  );
}
