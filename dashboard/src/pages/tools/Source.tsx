import { FlaskConical } from "lucide-react";
import { type ReactNode, useState } from "react";
import { Link } from "wouter";
import type { Api } from "../../api/types";
import { Listing } from "../../code/Listing";
import { ActionButton } from "../../ui/actions";
import { Card, Facts } from "../../ui/Card";
import { CopyButton } from "../../ui/CopyButton";
import { inWords, plural } from "../../ui/format";
import { reviewPath } from "../../ui/links";
import { Mono, Text } from "../../ui/Text";
import { ExactTime } from "../../ui/Time";
import { Contract, Packages } from "./Contract";
import { Share } from "./Share";
import { TestResults } from "./TestResults";
import { grantsOf, type ToolProps } from "./tool";

export function Source({ tool }: ToolProps): ReactNode {
  const grants = grantsOf(tool);
  return (
    <div className="with-aside">
      <div className="stack">
        <Card title="Code" aside={<CopyButton text={tool.code} what="code" />} isFlush>
          <Listing code={tool.code} />
        </Card>
        <Packages packages={tool.pins.bundle?.packages} />
        <Contract definition={tool} pins={tool.pins} />
      </div>
      <div className="stack">
        <Card
          title="Capabilities"
          aside={grants.length > 0 && <Link href={reviewPath(tool.name)}>In plain words</Link>}
        >
          <div className="row chips">
            {grants.map((grant) => (
              <Mono key={grant}>{grant}</Mono>
            ))}
            {grants.length === 0 && <span className="muted">None. It can only compute.</span>}
          </div>
        </Card>
        <Card title="About">
          <Facts
            facts={{
              Category: inWords(tool.category),
              Tags: tool.tags?.length && <Text>{tool.tags.join(", ")}</Text>,
              Author: tool.author && <Text>{tool.author}</Text>,
              Created: <ExactTime at={tool.created_at} />,
              Updated: <ExactTime at={tool.updated_at} />,
              "SHA-256 digest": <Mono>{tool.digest}</Mono>,
            }}
          />
        </Card>
        <Tests key={tool.digest} tool={tool} />
        <Share tool={tool} />
      </div>
    </div>
  );
}

function Tests({ tool: { name, tests } }: ToolProps): ReactNode {
  const [report, setReport] = useState<Api["TestReport"]>();
  if (!tests?.length) return null;
  return (
    <>
      <ActionButton action="run_tests" args={{ name }} Icon={FlaskConical} onDone={setReport}>
        Run its {plural(tests.length, "test")}
      </ActionButton>
      {report && <TestResults report={report} />}
    </>
  );
}
