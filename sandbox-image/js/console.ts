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
const MAX_LINE_CHARS = 32 * 1024;
const MAX_LINES = 1001;

let linesSent = 0;

export function log(text: string, level: number): void {
  if (linesSent++ >= MAX_LINES) return;
  send(Kind.Log, `${LEVELS[level] ?? LEVELS[1]} ${text.slice(0, MAX_LINE_CHARS).replace(/\n$/, "")}`);
}

export function forgetLogs(): void {
  linesSent = 0;
}

export const toolConsole: Console = new deno.Console(log);
export const inspect = (value: unknown, options: object = {}): string => deno.inspect(value, options);
export const format = (args: unknown[]): string => deno.inspectArgs(args);
