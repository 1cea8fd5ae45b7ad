import { FlaskConical } from "lucide-react";
import type { ReactNode } from "react";
import { useRead } from "../api/queries";
import type { Api } from "../api/types";
import { ActionButton } from "../ui/actions";
import { Badge, type Tone } from "../ui/Badge";
import { Card, Empty, Facts } from "../ui/Card";
import { formatDuration, formatShare, inWords, plural } from "../ui/format";
import { NameLink, ToolLinks, toolPath } from "../ui/links";
import { Loaded, Page } from "../ui/Page";
import { Prose } from "../ui/Text";
import { toast } from "../ui/Toast";

/** Looking reads the history of every tool, which is too much to do after each run. */
const POLL_MS = 15_000;
const TONES: Record<Api["Priority"], Tone> = { high: "bad", medium: "warn", low: "neutral" };

const describe = (window: Api["Window"] | null | undefined): string | undefined =>
  window
    ? `${plural(window.runs, "run")}, ${formatShare(window.failure_rate, 1)} failed, median ${formatDuration(window.median_ms)}`
    : undefined;

export function Anomalies(): ReactNode {
  const list = useRead("get_mutation_proposals", {}, { refetchInterval: POLL_MS });
  function onChecked(): void {
    toast("The mocked tests have run again.");
    void list.refetch();
  }
  const check = (
    <ActionButton action="run_anomaly_check" args={{}} Icon={FlaskConical} onDone={onChecked}>
      Check now
    </ActionButton>
  );
  return (
    <Page
      title="Anomalies"
      summary="Tools that have become slower or fail more than they did, worst first."
      actions={check}
    >
      <Loaded query={list}>
        {({ anomalies }) =>
          anomalies.length > 0 ? (
            anomalies.map((anomaly) => <Anomaly key={anomaly.tool_name} anomaly={anomaly} />)
          ) : (
            <div className="card">
              <Empty title="No anomalies">Each tool's recent runs are compared with those before them.</Empty>
            </div>
          )
        }
      </Loaded>
    </Page>
  );
}

function Anomaly({ anomaly }: { anomaly: Api["Anomaly"] }): ReactNode {
  const { tool_name: name, priority, reasons, dependents } = anomaly;
  return (
    <Card
      title={<NameLink name={name} href={toolPath(name, "activity")} />}
      aside={<Badge tone={TONES[priority]}>{inWords(priority)} priority</Badge>}
    >
      {reasons.map((reason) => (
        <Prose key={reason}>{reason}</Prose>
      ))}
      <Facts
        facts={{
          Recently: describe(anomaly.recent),
          Before: describe(anomaly.baseline),
          "Called by": dependents.length > 0 && <ToolLinks names={dependents} />,
        }}
      />
      <div className="row">
        <ActionButton action="clear_anomaly" args={{ tool_name: name }}>
          Clear
        </ActionButton>
        <ActionButton action="reset_anomaly_baseline" args={{ tool_name: name }}>
          Accept as normal
        </ActionButton>
      </div>
    </Card>
  );
}
