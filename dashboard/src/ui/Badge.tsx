import type { ReactNode } from "react";
import type { Api } from "../api/types";
import { inWords } from "./format";

export type Tone = "good" | "bad" | "warn" | "info" | "neutral";
type Status = Api["ToolStatus" | "RunStatus" | "StepStatus" | "TestStatus" | "Verdict"];

export const TONES: Record<Status, Tone> = {
  active: "good",
  needs_approval: "warn",
  tests_failing: "bad",
  revoked: "neutral",
  quarantined: "bad",
  queued: "neutral",
  pending: "neutral",
  running: "info",
  succeeded: "good",
  failed: "bad",
  cancelled: "neutral",
  skipped: "neutral",
  outcome_unknown: "warn",
  passed: "good",
  awaits_approval: "neutral",
  allowed: "good",
  refused: "bad",
  mocked: "info",
  unmocked: "warn",
};

export function Badge({ tone = "neutral", children }: { tone?: Tone; children: ReactNode }): ReactNode {
  return <span className={`badge ${tone}`}>{children}</span>;
}

export function StatusBadge({ status }: { status: Status }): ReactNode {
  return (
    <span className={`badge status ${TONES[status]}`} data-status={status}>
      {inWords(status)}
    </span>
  );
}

/** For the navigation: how many things await a person. */
export function WaitingCount({ count }: { count: number | undefined }): ReactNode {
  return count ? (
    <span className="count">
      {count}
      <span className="visually-hidden"> waiting</span>
    </span>
  ) : null;
}
