import { classHighlighter, highlightTree } from "@lezer/highlight";
import { parser } from "@lezer/javascript";

export interface Token {
  text: string;
  className?: string;
}

/** The tokens of each line. Joined, they give exactly the code. */
export function highlight(code: string, isJson: boolean): Token[][] {
  const lines: Token[][] = [[]];
  let position = 0;
  function takeUpTo(end: number, className?: string): void {
    code
      .slice(position, end)
      .split("\n")
      .forEach((text, index) => {
        if (index > 0) lines.push([]);
        if (text) lines.at(-1)!.push({ text, className });
      });
    position = end;
  }
  // These end a comment for the engine too, so what follows one must not be coloured as a comment.
  const asEngineReadsIt = code.replace(/[\r\u2028\u2029]/g, "\n");
  const tree = parser.configure({ top: isJson ? "SingleExpression" : "Script" }).parse(asEngineReadsIt);
  highlightTree(tree, classHighlighter, (from, to, className) => {
    takeUpTo(from);
    takeUpTo(to, className);
  });
  takeUpTo(code.length);
  return lines;
}
