import { codedError } from "./errors.ts";

// Required on first use: the package draws random numbers as it loads.
declare const require: (specifier: string) => typeof import("shell-quote/parse.js");

const LITERAL_TEXT = /\\[^]|'[^']*'|"(?:\\[^]|[^"\\])*"/g;

/** Whether the line has shell syntax that the parser would pass on as ordinary words. */
function hasUnparsedSyntax(line: string): boolean {
  const bare = line.replace(LITERAL_TEXT, (text) =>
    text[0] === '"' && text.replace(/\\[^]/g, "").includes("`") ? "`" : "-",
  );
  return /[`\n'"]|(^|\s)~|^\w+=|\{[^\s}]*(,|\.\.)[^\s}]*\}/.test(bare);
}

/** The words of a command line that needs no shell. */
export function splitCommandLine(line: string): string[] {
  const refuse = (): never => {
    const message =
      `There is no shell in this sandbox, so pipes, redirects, variables, globs and command lists do not work: ${line}\n` +
      "Use execFile(program, [arguments]) and process its output in JavaScript.";
    throw codedError("ERR_FEATURE_UNAVAILABLE_ON_PLATFORM", message);
  };
  const trimmed = line.trim();
  if (hasUnparsedSyntax(trimmed)) refuse();
  const parse = require("shell-quote/parse.js");
  const words = parse(trimmed, (variable) => (variable === "" && !trimmed.includes("$(") ? undefined : refuse()));
  return words.map((word) => (typeof word === "string" ? word : refuse()));
}
