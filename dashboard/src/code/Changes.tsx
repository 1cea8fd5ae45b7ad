import { UnfoldVertical } from "lucide-react";
import { type ReactNode, useMemo, useState } from "react";
import type { Api } from "../api/types";
import { Card } from "../ui/Card";
import { Choice } from "../ui/Field";
import { inWords, plural } from "../ui/format";
import { diffRows, stretchesOf } from "./diffRows";
import { Line, Listing, useTokens, withPlainLineEnds } from "./Listing";

const splitLines = (code: string): string[] => withPlainLineEnds(code).split("\n");

/** `since` names the older version, as in "v2". */
export function CodeChanges({ before, after, since }: { before: string; after: string; since: string }): ReactNode {
  const [view, setView] = useState<"changes" | "whole">("changes");
  const [oldTokens, newTokens] = [useTokens(before, "javascript"), useTokens(after, "javascript")];
  const rows = useMemo(() => diffRows(splitLines(before), splitLines(after)), [before, after]);
  const count = (kind: string): number => rows.filter(({ change }) => change === kind).length;

  if (before === after)
    return (
      <Card title="Code" aside={`Unchanged since ${since}`} isFlush>
        <Listing code={after} />
      </Card>
    );
  const aside = (
    <>
      <span className="added-count">+{count("added")}</span>
      <span className="removed-count">−{count("removed")}</span>
      <Choice
        label="Code view"
        value={view}
        onChange={setView}
        options={[
          ["changes", `Changes since ${since}`],
          ["whole", "Whole file"],
        ]}
      />
    </>
  );
  return (
    <Card title="Code" aside={aside} isFlush>
      {view === "whole" ? (
        <Listing code={after} />
      ) : (
        <div className="listing">
          {stretchesOf(rows).map((stretch, index) => {
            const lines = stretch.rows.map((row, line) => (
              <Line
                key={line}
                tokens={row.after ? newTokens[row.after - 1] : oldTokens[row.before! - 1]}
                numbers={[row.before, row.after]}
                change={row.change}
              />
            ));
            return stretch.canFold ? <Fold key={index}>{lines}</Fold> : lines;
          })}
        </div>
      )}
    </Card>
  );
}

function Fold({ children }: { children: ReactNode[] }): ReactNode {
  const [isOpen, setOpen] = useState(false);
  if (isOpen) return children;
  return (
    <button type="button" className="fold" onClick={() => setOpen(true)}>
      <UnfoldVertical /> Show {plural(children.length, "unchanged line")}
    </button>
  );
}

const FIELD_TITLES: Record<string, string> = {
  inferred: "Capabilities inferred from the code",
  bundle: "npm packages",
  callees: "Digests of the tools that it calls",
  mentioned_callees: "Tools that the code calls",
};

const SIGNS: Record<string, "added" | "removed"> = { "+": "added", "-": "removed" };

/** All but the code, from the server's unified diffs. */
export function FieldChanges({ changes, since }: { changes: Api["FieldChange"][]; since: string }): ReactNode {
  const others = changes.filter(({ field }) => field !== "code");
  if (others.length === 0) return null;
  return (
    <Card title={`Other changes since ${since}`} isFlush>
      {others.map(({ field, diff }) => (
        <div key={field} className="field-change">
          <h3>{FIELD_TITLES[field] ?? inWords(field)}</h3>
          <div className="listing">
            {splitLines(diff)
              .slice(1)
              .map((line, index) => (
                <Line
                  key={index}
                  tokens={[{ text: line.startsWith("@@") ? "⋯" : line.slice(1) }]}
                  numbers={[]}
                  change={SIGNS[line.charAt(0)]}
                />
              ))}
          </div>
        </div>
      ))}
    </Card>
  );
}
