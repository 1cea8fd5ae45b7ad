// What tool code sees as `Deno`.
import { inspect } from "architect:native";
import { ChildProcess, Command } from "./internal/deno-command.ts";
import { errors } from "./internal/deno-errors.ts";
import { files } from "./internal/deno-files.ts";
import { unavailable } from "./internal/errors.ts";
import { processor } from "./internal/processor.ts";
import process = require("./process.ts");

const NOT_BROKERED = `chmod chown create link makeTempDir makeTempFile open readLink realPath symlink truncate
  utime`.split(/\s+/);

const REFUSALS: [string[], string][] = [
  [
    [...NOT_BROKERED.flatMap((name) => [name, `${name}Sync`]), "watchFs"],
    "Use readFile, writeFile, readDir, stat, mkdir, remove, rename or copyFile, in a granted folder.",
  ],
  [
    ["serve", "serveHttp", "listen", "listenTls", "listenDatagram", "upgradeWebSocket"],
    "A tool cannot listen. It takes its input from params, and returns its result.",
  ],
  [
    ["connect", "connectTls", "startTls", "resolveDns", "createHttpClient"],
    "Tools have no sockets. Use fetch for HTTP, or sql() for databases.",
  ],
  [["openKv"], "Use the global state, or sql() with an sql capability."],
  [["run", "dlopen", "kill", "execPath"], "Use Deno.Command to run a program."],
  [["chdir"], "Use full paths, or the cwd option of Deno.Command."],
  [["test", "bench"], "Give the tool's definition its tests."],
  [["cron", "addSignalListener", "removeSignalListener"], "A tool runs when it is called, and ends when it returns."],
  [["hostname", "osRelease", "loadavg", "memoryUsage", "systemMemoryInfo"], "A tool cannot see its machine."],
];

function outputTo(stream: typeof process.stdout): object {
  const writeSync = (bytes: Uint8Array): number => {
    stream.write(bytes);
    return bytes.length;
  };
  return { writeSync, write: async (bytes: Uint8Array) => writeSync(bytes), isTerminal: () => false };
}

const has = (name: string): boolean => Object.hasOwn(process.env, name);

const env = {
  has,
  get: (name: string): string | undefined => (has(name) ? process.env[name] : undefined),
  set: (name: string, value: string): void => void (process.env[name] = value),
  delete: (name: string): void => void delete process.env[name],
  toObject: (): object => ({ ...process.env }),
};

const Deno = {
  ...files,
  Command,
  ChildProcess,
  errors,
  env,
  inspect,
  args: [],
  pid: process.pid,
  noColor: true,
  cwd: process.cwd,
  exit: process.exit,
  stdout: outputTo(process.stdout),
  stderr: outputTo(process.stderr),
  build: { target: `${processor}-unknown-linux-gnu`, arch: processor, os: "linux", vendor: "unknown", env: "gnu" },
  version: { deno: "2.0.0", v8: "", typescript: "" },
};
for (const [names, advice] of REFUSALS) Object.assign(Deno, unavailable("Deno", names, advice));

export = Deno;
