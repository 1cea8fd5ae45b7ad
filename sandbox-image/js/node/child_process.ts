import { type Bytes, encodeOutput, toBuffer } from "./internal/bytes.ts";
import { PROMISIFY_CUSTOM } from "./internal/callbacks.ts";
import { ChildProcess } from "./internal/child.ts";
import { unavailable } from "./internal/errors.ts";
import { runSync } from "./internal/host-task.ts";
import { commandText, execute, type Outcome, type Program, programOf, stdioMode } from "./internal/program.ts";

type Output = Bytes | string | null;
type ExecCallback = (error: Error | null, stdout: Output, stderr: Output) => void;
type Launcher = (file: string, ...rest: unknown[]) => ChildProcess;

interface SyncResult {
  status: number | null;
  signal: string | null;
  output: Output[];
  stdout: Output;
  stderr: Output;
  error?: Error;
}

function failureOf(program: Program, { error, status, stderr }: Outcome): Error | null {
  if (error) return error;
  return status === 0 ? null : new Error(`Command failed: ${commandText(program)}\n${toBuffer(stderr).toString()}`);
}

function resultOf({ options }: Program, outcome: Outcome): SyncResult {
  const { status, signal, error } = outcome;
  const [stdout, stderr] = [outcome.stdout, outcome.stderr].map((bytes, index) =>
    !error && stdioMode(options, index + 1) === "pipe" ? encodeOutput(bytes, options.encoding) : null,
  );
  return { status, signal, output: [null, stdout, stderr], stdout, stderr, ...(error && { error }) };
}

function spawnSync(file: string, ...rest: unknown[]): SyncResult {
  const program = programOf(file, rest);
  return resultOf(program, runSync(execute(program, program.options.input)));
}

function outputOf(program: Program): Output {
  const outcome = runSync(execute(program, program.options.input));
  const { error: _cause, ...result } = resultOf(program, outcome);
  const failure = failureOf(program, outcome);
  if (failure) throw Object.assign(failure, result);
  return result.stdout;
}

function launch(program: Program, rest: unknown[]): ChildProcess {
  const callback = rest.find((item) => typeof item === "function") as ExecCallback | undefined;
  const { encoding = "utf8" } = program.options;
  return new ChildProcess(program, (outcome) => {
    const failure = failureOf(program, outcome);
    if (failure) Object.assign(failure, { cmd: commandText(program) });
    if (failure && !outcome.error) {
      Object.assign(failure, { code: outcome.status, signal: outcome.signal, killed: outcome.signal !== null });
    }
    callback?.(failure, encodeOutput(outcome.stdout, encoding), encodeOutput(outcome.stderr, encoding));
  });
}

/** Makes `util.promisify` resolve with both outputs. */
function promisifiable(launcher: Launcher): Launcher {
  function promised(file: string, ...rest: unknown[]): Promise<object> {
    let child: ChildProcess | undefined;
    const promise = new Promise<object>((resolve, reject) => {
      const settle: ExecCallback = (error, stdout, stderr) =>
        error ? reject(Object.assign(error, { stdout, stderr })) : resolve({ stdout, stderr });
      child = launcher(file, ...rest, settle);
    });
    return Object.assign(promise, { child });
  }
  return Object.assign(launcher, { [PROMISIFY_CUSTOM]: promised });
}

export = {
  ...unavailable("child_process", ["fork"], "Use execFile to run a program."),
  ChildProcess,
  exec: promisifiable((line, ...rest) => launch(programOf(line, rest, { shell: true }), rest)),
  execFile: promisifiable((file, ...rest) => launch(programOf(file, rest), rest)),
  execSync: (line: string, ...rest: unknown[]): Output => outputOf(programOf(line, rest, { shell: true })),
  execFileSync: (file: string, ...rest: unknown[]): Output => outputOf(programOf(file, rest)),
  spawn: (file: string, ...rest: unknown[]): ChildProcess => new ChildProcess(programOf(file, rest)),
  spawnSync,
};
