import { callSync, exit } from "architect:native";
import { ConsoleStream } from "./internal/console-stream.ts";
import { env } from "./internal/environment.ts";
import { invalidType } from "./internal/errors.ts";
import { arch } from "./internal/processor.ts";

const NANOS_PER_SECOND = 1e9;

const nowNanos = (): number => Math.round(performance.now() * 1e6);

function hrtime([seconds, nanos]: [number, number] = [0, 0]): [number, number] {
  const elapsed = nowNanos() - seconds * NANOS_PER_SECOND - nanos;
  return [Math.floor(elapsed / NANOS_PER_SECOND), elapsed % NANOS_PER_SECOND];
}
hrtime.bigint = (): bigint => BigInt(nowNanos());

function nextTick(callback: (...args: unknown[]) => void, ...args: unknown[]): void {
  if (typeof callback !== "function") throw invalidType("callback", "of type function", callback);
  queueMicrotask(() => callback(...args));
}

const ignoreListener = (): object => process;

const process = {
  env,
  nextTick,
  hrtime,
  platform: "linux",
  arch,
  pid: 1,
  argv: ["node", "tool"],
  execArgv: [],
  version: "v22.0.0",
  // Without a `node` key, packages take their browser paths, which need no sockets or native add-ons.
  versions: {},
  exitCode: undefined as number | undefined,
  stdout: new ConsoleStream(1),
  stderr: new ConsoleStream(2),
  cwd: (): string => callSync("cwd", {}).value,
  exit: (code?: number): never => exit(Number(code ?? process.exitCode ?? 0)),
  uptime: (): number => performance.now() / 1000,
  on: ignoreListener,
  once: ignoreListener,
  off: ignoreListener,
  addListener: ignoreListener,
  removeListener: ignoreListener,
  removeAllListeners: ignoreListener,
  emit: (): boolean => false,
  emitWarning: (): void => {},
};

export = process;
