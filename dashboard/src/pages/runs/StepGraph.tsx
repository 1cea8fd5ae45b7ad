import type { ReactNode } from "react";
import type { Api } from "../../api/types";
import { lazyModule } from "../../app/lazyModule";
import { StatusBadge, TONES } from "../../ui/Badge";
import { NameLink, runPath } from "../../ui/links";
import { Loading } from "../../ui/Page";
import { Prose } from "../../ui/Text";

/** A step of a pipeline that has not run has no status. */
export type ShownStep = Omit<Api["StepState"], "status"> & { status?: Api["StepStatus"] };

const CHARACTER_WIDTH = 8;
const useDiagram = lazyModule(() => import("../../ui/Diagram"));

/** Step "3" leads to its branches "3.1" and "3.2", and they lead to step "4". */
function arrowsOf(numbers: string[]): [string, string][] {
  return numbers.flatMap((number) => {
    const branches = numbers.filter((other) => other.startsWith(`${number}.`));
    const next = branches.length > 0 ? branches : [`${Number.parseInt(number) + 1}`];
    return next.map((to): [string, string] => [number, to]);
  });
}

export function StepGraph({ steps }: { steps: ShownStep[] }): ReactNode {
  const drawing = useDiagram();
  if (!drawing) return <Loading />;
  const boxes = steps.map((step) => ({
    id: step.step,
    width: Math.max(116, (step.tool?.length ?? 0) * CHARACTER_WIDTH + 24),
    height: step.status ? 82 : 58,
    content: <StepBox {...step} />,
  }));
  const failed = steps.filter(({ error }) => error);
  return (
    <>
      <drawing.Diagram
        label="Graph of steps"
        boxes={boxes}
        arrows={arrowsOf(steps.map(({ step }) => step))}
        gap={36}
        isOrdered
      />
      {failed.length > 0 && (
        <ul className="items">
          {failed.map(({ step, error }) => (
            <li key={step}>
              <strong>Step {step} failed</strong>
              <Prose>{error}</Prose>
            </li>
          ))}
        </ul>
      )}
    </>
  );
}

function StepBox({ step, tool, status, run_id: runId }: ShownStep): ReactNode {
  return (
    <div className={`step ${status ? TONES[status] : ""}`} data-status={status}>
      <small>Step {step}</small>
      {tool ? <NameLink name={tool} href={runId ? runPath(runId) : undefined} /> : "In parallel"}
      {status && <StatusBadge status={status} />}
    </div>
  );
}
