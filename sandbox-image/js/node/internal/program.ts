import { type BytesLike, toBuffer } from "./bytes.ts";
import { splitCommandLine } from "./command-line.ts";
import { type CodedError, invalidType } from "./errors.ts";
import { ask, type Task } from "./host-task.ts";
import { loadProcess } from "./lazy.ts";
import { hostPath, type PathLike } from "./paths.ts";

export interface Options {
  cwd?: PathLike;
  encoding?: string | null;
  env?: Record<string, unknown>;
  input?: BytesLike;
  shell?: boolean | string;
  signal?: AbortSignal;
  stdio?: string | unknown[];
  timeout?: number;
}

export interface Program {
  command: string;
  args: string[];
  options: Options;
}

export interface Outcome {
  status: number | null;
  signal: string | null;
  stdout: Uint8Array;
  stderr: Uint8Array;
  /** Why the program did not run to its end. */
  error?: CodedError;
}

/** By exit code. Only the signals that programs die of, because some exit with other codes above 128. */
const SIGNALS: Record<number, string> = {
  130: "SIGINT",
  134: "SIGABRT",
  137: "SIGKILL",
  139: "SIGSEGV",
  141: "SIGPIPE",
  143: "SIGTERM",
};

/** Reads Node's `(file, args?, options?)`. */
export function programOf(file: string, rest: unknown[], overrides?: Options): Program {
  if (typeof file !== "string") throw invalidType("file", "of type string", file);
  const given: string[] = rest.find(Array.isArray)?.map(String) ?? [];
  const options: Options = {
    ...(rest.find((item) => item && typeof item === "object" && !Array.isArray(item)) as Options),
    ...overrides,
  };
  const [command = "", ...args] = options.shell ? splitCommandLine([file, ...given].join(" ")) : [file, ...given];
  return { command, args, options };
}

export function commandText({ command, args }: Program): string {
  return [command, ...args].join(" ");
}

export function stdioMode({ stdio }: Options, descriptor: number): unknown {
  return (Array.isArray(stdio) ? stdio[descriptor] : stdio) ?? "pipe";
}

export function failedOutcome(error: CodedError): Outcome {
  return { status: null, signal: null, stdout: new Uint8Array(), stderr: new Uint8Array(), error };
}

/** As a shell reports it: 128 plus the signal, for a program that one killed. */
export function exitCodeOf({ status, signal }: Outcome): number {
  return status ?? Number(Object.entries(SIGNALS).find(([, name]) => name === signal)?.[0]);
}

function variablesOf(env: Record<string, unknown>): Record<string, string> {
  const defined = Object.entries(env).filter(([, value]) => value !== undefined);
  return Object.fromEntries(defined.map(([name, value]) => [name, String(value)]));
}

export function* execute({ command, args, options }: Program, input?: BytesLike): Task<Outcome> {
  const cwd = options.cwd ? hostPath(options.cwd) : undefined;
  const env = options.env ? variablesOf(options.env) : undefined;
  const timeoutMs = options.timeout ? Math.ceil(options.timeout) : undefined;
  const stdin = input == null ? undefined : toBuffer(input);
  try {
    const { value, bytes } = yield* ask("exec", { command, args, cwd, env, timeoutMs }, stdin);
    const stdout = bytes.subarray(0, value.stdoutLength);
    const stderr = bytes.subarray(value.stdoutLength);
    if (stdioMode(options, 1) === "inherit") loadProcess().stdout.write(stdout);
    if (stdioMode(options, 2) === "inherit") loadProcess().stderr.write(stderr);
    const signal = SIGNALS[value.code] ?? null;
    return { status: signal ? null : value.code, signal, stdout, stderr };
  } catch (error) {
    return failedOutcome(
      Object.assign(error as Error, { syscall: `spawn ${command}`, path: command, spawnargs: args }),
    );
  }
}
