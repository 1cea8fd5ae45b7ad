// `console`, which is Deno's, writing to the run's log.
import { Kind, send } from "./channel.ts";
import { core } from "./core.ts";

interface DenoConsole {
  Console: new (print: (text: string, level: number) => void) => Console;
  inspect(value: unknown, options?: object): string;
  inspectArgs(args: unknown[], options?: object): string;
  setNoColorFns(stdout: () => boolean, stderr: () => boolean): void;
}

const deno = core.loadExtScript<DenoConsole>("ext:deno_web/01_console.js");
deno.setNoColorFns(
  () => true,
  () => true,
);

const LEVELS = ["[DEBUG]", "[LOG]", "[WARN]", "[ERROR]"];
/** The runner applies the real limits. These only keep a flood from costing the run its time. */
const MAX_LINE_CHARS = 96 * 1024;
const MAX_LINES = 1001;

let linesSent = 0;

export function log(text: string, level: number): void {
  if (linesSent++ >= MAX_LINES) return;
  send(Kind.Log, `${LEVELS[level] ?? LEVELS[1]} ${text.slice(0, MAX_LINE_CHARS).replace(/\n$/, "")}`);
}

export function forgetLogs(): void {
  linesSent = 0;
}

/** Deno would cut long strings, and the redactor could not recognise the rest of a secret. Its quotes are JSON's. */
const WHOLE_STRINGS = { strAbbreviateSize: MAX_LINE_CHARS, quotes: ['"'] };

export const inspect = (value: unknown, options: object = {}): string =>
  deno.inspect(value, { ...WHOLE_STRINGS, ...options });
export const format = (args: unknown[]): string => deno.inspectArgs(args, WHOLE_STRINGS);

export const toolConsole: Console = new deno.Console(log);
for (const method of ["debug", "log", "info", "warn", "error"] as const) {
  const print = toolConsole[method];
  toolConsole[method] = (...args: unknown[]): void => print(format(args));
}
