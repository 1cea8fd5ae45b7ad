import type { ReactNode } from "react";
import type { Api } from "../../api/types";
import type { Tone } from "../../ui/Badge";
import { inWords } from "../../ui/format";
import { Notice } from "../../ui/Notice";
import { Mono, Prose } from "../../ui/Text";

const TONES: Partial<Record<Api["FailureKind"], Tone>> = { cancelled: "neutral", busy: "warn" };
const TITLES: Partial<Record<Api["FailureKind"], string>> = {
  thrown: "The tool threw an error",
  busy: "Too many runs at once",
};

export function FailureNotice({ failure: { kind, message, location } }: { failure: Api["Failure"] }): ReactNode {
  return (
    <Notice tone={TONES[kind] ?? "bad"} title={TITLES[kind] ?? inWords(kind)}>
      <Prose>{message}</Prose>
      {location && (
        <p>
          Line {location.line}, column {location.column}: <Mono>{location.source_line}</Mono>
        </p>
      )}
    </Notice>
  );
}
