import type { ReactNode } from "react";
import type { Api } from "../../api/types";
import { Listing } from "../../code/Listing";
import { StatusBadge } from "../../ui/Badge";
import { Card, Disclosure } from "../../ui/Card";
import { Prose, Text } from "../../ui/Text";

export function TestResults({ report }: { report: Api["TestReport"] | null | undefined }): ReactNode {
  const results = report?.results ?? [];
  return (
    <Card title="Tests" aside={results.length > 0 && `${report?.passed} of ${results.length} passed`} isFlush>
      <ul className="items">
        {results.map(({ name, status, problem, logs }, index) => (
          <li key={index} className="stack tight">
            <div className="row spread">
              <span>
                <Text>{name}</Text>
              </span>
              <StatusBadge status={status} />
            </div>
            {problem && (
              <small>
                <Prose>{problem}</Prose>
              </small>
            )}
            {logs?.length ? (
              <Disclosure summary="Logs">
                <Listing code={logs.join("\n")} language="text" />
              </Disclosure>
            ) : null}
          </li>
        ))}
        {results.length === 0 && <li className="muted">No test has run for this version.</li>}
      </ul>
    </Card>
  );
}
