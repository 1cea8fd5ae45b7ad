import { type ReactNode, useState } from "react";
import { useLocation } from "wouter";
import { categoryValues } from "../../../generated/schema";
import type { Api } from "../../api/types";
import { lazyModule } from "../../app/lazyModule";
import { announce } from "../../ui/actions";
import { Button } from "../../ui/Button";
import { Card } from "../../ui/Card";
import { Input, Select, TextArea } from "../../ui/Field";
import { wordOptions } from "../../ui/filters";
import { ActionForm, type ReadField } from "../../ui/Form";
import { formatJson, linesOf, parseJson } from "../../ui/format";
import { reviewPath, toolPath } from "../../ui/links";
import { Notice } from "../../ui/Notice";
import { Loading } from "../../ui/Page";
import { TestResults } from "./TestResults";
import type { ToolProps } from "./tool";

const useEditor = lazyModule(() => import("../../code/Editor"));

type Texts = Record<"code" | "description" | "category" | "capabilities" | "timeout_ms" | "schema" | "tests", string>;

function textsOf(tool: Api["ToolSource"]): Texts {
  return {
    code: tool.code,
    description: tool.description,
    category: tool.category,
    capabilities: tool.capabilities?.join("\n") ?? "",
    timeout_ms: `${tool.timeout_ms ?? ""}`,
    schema: formatJson(tool.schema),
    tests: formatJson(tool.tests ?? []),
  };
}

/** Only what was edited is sent, so that the rest keeps whatever it holds by now. */
function editsOf(original: Texts, field: ReadField): Omit<Api["UpdateTool"], "name"> {
  const edited = <Value,>(name: keyof Texts, parse: (text: string) => Value): Value | undefined =>
    field(name) === original[name] ? undefined : parse(field(name));
  return {
    code: edited("code", String),
    description: edited("description", String),
    category: edited("category", (text) => text as Api["Category"]),
    capabilities: edited("capabilities", linesOf),
    timeout_ms: edited("timeout_ms", Number),
    schema: edited("schema", (text) => parseJson<Record<string, unknown>>("The schema", text)),
    tests: edited("tests", (text) => parseJson<Api["TestCase"][]>("The list of tests", text)),
  };
}

export function EditTool({ tool }: ToolProps): ReactNode {
  // Held, so that another's save does not wipe out what is being typed.
  const [base, setBase] = useState(tool);
  const [failed, setFailed] = useState<Api["ToolChange"]>();
  const [, navigate] = useLocation();
  const editor = useEditor();
  const texts = textsOf(base);
  const bind = (name: keyof Texts) => ({ name, defaultValue: texts[name] });
  if (tool.version === failed?.version && base.version !== tool.version) setBase(tool);

  function onSaved(change: Api["ToolChange"]): void {
    announce(change);
    if (change.tests?.failed) setFailed(change);
    else navigate(change.status === "needs_approval" ? reviewPath(change.name) : toolPath(change.name));
  }

  if (!editor) return <Loading />;
  return (
    <>
      {tool.version > base.version && (
        <Notice
          tone="warn"
          title={`v${tool.version} was saved while you were editing`}
          action={<Button onClick={() => setBase(tool)}>Start again from it</Button>}
        >
          Saving replaces its fields with those that you changed.
        </Notice>
      )}
      <ActionForm
        key={base.version}
        action="update_tool"
        args={(field) => ({ name: tool.name, ...editsOf(texts, field) })}
        submit={{ children: "Save as a new version" }}
        onDone={onSaved}
      >
        <div className="with-aside">
          <div className="stack">
            <Card title="Code" isFlush>
              <editor.Editor label="Code" {...bind("code")} />
            </Card>
            <Card title="Schema and tests">
              <TextArea label="Schema of its params" className="mono" {...bind("schema")} />
              <TextArea label="Test cases" className="mono" {...bind("tests")} />
            </Card>
          </div>
          <div className="stack">
            <Card title="Settings">
              <TextArea label="Description" spellCheck {...bind("description")} />
              <Select label="Category" options={wordOptions(categoryValues)} {...bind("category")} />
              <TextArea
                label="Capabilities"
                className="mono"
                hint="One on each line, such as net:api.example.com"
                {...bind("capabilities")}
              />
              <Input
                label="Timeout in milliseconds"
                type="number"
                min={1}
                required={texts.timeout_ms !== ""}
                {...bind("timeout_ms")}
              />
            </Card>
            {failed && <TestResults report={failed.tests} />}
          </div>
        </div>
      </ActionForm>
    </>
  );
}
