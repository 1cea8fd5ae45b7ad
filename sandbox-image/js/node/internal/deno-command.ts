import { Buffer } from "../buffer.ts";
import { withDenoErrors } from "./deno-errors.ts";
import { runAsync, runSync, type Task } from "./host-task.ts";
import { hostPath, type PathLike } from "./paths.ts";
import { execute, exitCodeOf } from "./program.ts";

type Stdio = "piped" | "inherit" | "null";
type OutputName = "stdout" | "stderr";

interface Options {
  args?: string[];
  cwd?: PathLike;
  env?: Record<string, string>;
  signal?: AbortSignal;
  stdin?: Stdio;
  stdout?: Stdio;
  stderr?: Stdio;
}

interface Status {
  success: boolean;
  code: number;
  signal: string | null;
}
type Output = Status & Record<OutputName, Uint8Array>;

function* run(command: string, options: Options, defaultMode: Stdio, input?: Uint8Array): Task<Output> {
  const { args = [], cwd, env, stdout = defaultMode, stderr = defaultMode } = options;
  options.signal?.throwIfAborted();
  const program = { command, args: args.map(String), options: { cwd, env, stdio: ["pipe", stdout, stderr] } };
  const outcome = yield* execute(program, input);
  if (outcome.error) throw outcome.error;
  const code = exitCodeOf(outcome);
  return {
    success: code === 0,
    code,
    signal: outcome.signal,
    stdout: stdout === "piped" ? outcome.stdout.slice() : new Uint8Array(),
    stderr: stderr === "piped" ? outcome.stderr.slice() : new Uint8Array(),
  };
}

/** A running program cannot be signalled, so an abort only ends the wait for it. */
function start(task: Task<Output>, signal?: AbortSignal): Promise<Output> {
  return new Promise((resolve, reject) => {
    signal?.addEventListener("abort", () => reject(signal.reason), { once: true });
    runAsync(withDenoErrors(task)).then(resolve, reject);
  });
}

/** The broker runs a program in one request: it starts once a piped stdin is closed, and its output comes at exit. */
export class ChildProcess {
  readonly #options: Options;
  readonly #output: Promise<Output>;
  readonly #streams: Partial<Record<OutputName, ReadableStream<Uint8Array>>> = {};
  #stdin?: WritableStream<Uint8Array>;

  constructor(command: string, options: Options) {
    this.#options = options;
    const launch = (input?: Uint8Array): Promise<Output> =>
      start(run(command, options, "inherit", input), options.signal);
    this.#output = options.stdin === "piped" ? this.#collectInput().then(launch) : launch();
  }

  get stdin(): WritableStream<Uint8Array> {
    if (!this.#stdin) throw new TypeError("Cannot get 'stdin': 'stdin' is not piped");
    return this.#stdin;
  }

  get stdout(): ReadableStream<Uint8Array> {
    return this.#stream("stdout");
  }

  get stderr(): ReadableStream<Uint8Array> {
    return this.#stream("stderr");
  }

  get status(): Promise<Status> {
    return this.#output.then(({ success, code, signal }) => ({ success, code, signal }));
  }

  output(): Promise<Output> {
    return this.#output;
  }

  kill(): never {
    throw new TypeError("A running program cannot be signalled here. Use node:child_process with a timeout.");
  }

  ref(): void {}

  unref(): void {}

  #collectInput(): Promise<Uint8Array> {
    const chunks: Uint8Array[] = [];
    return new Promise((resolve) => {
      const finish = (): void => resolve(Buffer.concat(chunks));
      const write = (chunk: Uint8Array): void => void chunks.push(Buffer.from(chunk));
      this.#stdin = new WritableStream({ write, close: finish, abort: finish });
    });
  }

  #stream(name: OutputName): ReadableStream<Uint8Array> {
    if (this.#options[name] !== "piped") throw new TypeError(`Cannot get '${name}': '${name}' is not piped`);
    return (this.#streams[name] ??= new ReadableStream({
      pull: async (controller) => {
        const { [name]: bytes } = await this.#output;
        if (bytes.length > 0) controller.enqueue(bytes);
        controller.close();
      },
    }));
  }
}

export class Command {
  readonly #command: string;
  readonly #options: Options;

  constructor(command: PathLike, options: Options = {}) {
    this.#command = hostPath(command);
    this.#options = options;
  }

  output(): Promise<Output> {
    return start(this.#withoutInput(), this.#options.signal);
  }

  outputSync(): Output {
    return runSync(withDenoErrors(this.#withoutInput()));
  }

  spawn(): ChildProcess {
    return new ChildProcess(this.#command, this.#options);
  }

  #withoutInput(): Task<Output> {
    if (this.#options.stdin === "piped") throw new TypeError("Piped stdin is not supported here. Use spawn() instead.");
    return run(this.#command, this.#options, "piped");
  }
}
