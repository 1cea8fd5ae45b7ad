import type { ReactNode } from "react";
import type { Api } from "../../api/types";
import { inWords } from "../../ui/format";
import { Notice } from "../../ui/Notice";
import { Mono, Prose } from "../../ui/Text";

export function FailureNotice({ failure: { kind, message, location } }: { failure: Api["Failure"] }): ReactNode {
  return (
    <Notice
      tone={kind === "cancelled" ? "neutral" : "bad"}
      title={kind === "thrown" ? "The tool threw an error" : inWords(kind)}
    >
      <Prose>{message}</Prose>
      {location && (
        <p>
          Line {location.line}, column {location.column}: <Mono>{location.source_line}</Mono>
        </p>
      )}
    </Notice>
  );
}
