import type Stream from "readable-stream/lib/stream.js";
import { Buffer } from "../buffer.ts";
import EventEmitter = require("../events.ts");
import { toBuffer } from "./bytes.ts";
import { abortError, codedError } from "./errors.ts";
import { timers } from "./globals.ts";
import { runAsync } from "./host-task.ts";
import { loadStream } from "./lazy.ts";
import { execute, failedOutcome, type Outcome, type Program, stdioMode } from "./program.ts";

type OutputName = "stdout" | "stderr";

const LATE_INPUT = "The program has started. In this sandbox, write to stdin right after spawning, then end it.";

/**
 * The broker runs a program in one request. So it starts once stdin has ended, or at once if nothing feeds stdin,
 * and its output arrives when it exits.
 */
export class ChildProcess extends EventEmitter {
  exitCode: number | null = null;
  signalCode: string | null = null;
  readonly killed = false;
  readonly #program: Program;
  readonly #onOutcome?: (outcome: Outcome) => void;
  readonly #input: Uint8Array[] = [];
  readonly #outputs: Partial<Record<OutputName, Stream.Readable>> = {};
  #stdin?: Stream.Writable;
  #outcome?: Outcome;
  #expectsInput = false;
  #hasStarted = false;

  constructor(program: Program, onOutcome?: (outcome: Outcome) => void) {
    super();
    this.#program = program;
    this.#onOutcome = onOutcome;
    timers.setImmediate(() => {
      this.emit("spawn");
      if (!this.#expectsInput) this.#start();
    });
  }

  get stdin(): Stream.Writable | null {
    return stdioMode(this.#program.options, 0) === "pipe" ? (this.#stdin ??= this.#openStdin()) : null;
  }

  get stdout(): Stream.Readable | null {
    return this.#output("stdout", 1);
  }

  get stderr(): Stream.Readable | null {
    return this.#output("stderr", 2);
  }

  /** A running program cannot be signalled; the `timeout` option bounds it. */
  kill(): boolean {
    return false;
  }

  ref(): void {}

  unref(): void {}

  #openStdin(): Stream.Writable {
    const { Writable } = loadStream();
    const stdin = new Writable({
      write: (chunk, _encoding, done) => {
        if (this.#hasStarted) return done(codedError("EPIPE", LATE_INPUT));
        this.#expectsInput = true;
        this.#input.push(chunk);
        done();
      },
    });
    // `pipeline` from an iterable emits no "pipe", but it does listen for "drain".
    stdin.on("pipe", () => (this.#expectsInput = true));
    stdin.on("newListener", (name: string) => (this.#expectsInput ||= name === "drain"));
    return stdin.on("close", () => this.#start());
  }

  #output(name: OutputName, descriptor: number): Stream.Readable | null {
    if (stdioMode(this.#program.options, descriptor) !== "pipe") return null;
    if (!this.#outputs[name]) {
      const { Readable } = loadStream();
      this.#outputs[name] = new Readable({ read: () => {} });
      this.#deliver(name);
    }
    return this.#outputs[name];
  }

  #deliver(name: OutputName): void {
    const stream = this.#outputs[name];
    if (!stream || !this.#outcome) return;
    stream.push(toBuffer(this.#outcome[name]));
    stream.push(null);
  }

  #start(): void {
    if (this.#hasStarted) return;
    this.#hasStarted = true;
    const { signal } = this.#program.options;
    if (signal?.aborted) return this.#finish(failedOutcome(abortError(signal)));
    signal?.addEventListener("abort", () => this.#finish(failedOutcome(abortError(signal))), { once: true });
    void runAsync(execute(this.#program, Buffer.concat(this.#input)))
      .catch(failedOutcome)
      .then((outcome) => this.#finish(outcome));
  }

  #finish(outcome: Outcome): void {
    if (this.#outcome) return;
    this.#outcome = outcome;
    this.#deliver("stdout");
    this.#deliver("stderr");
    const reading = Object.values(this.#outputs).filter((stream) => stream.readableFlowing !== null);
    const drained = reading.map((stream) => new Promise((resolve) => loadStream().finished(stream, {}, resolve)));
    // The extra turn lets code that has just read the output to its end still listen for "close".
    void Promise.all(drained).then(() => timers.setImmediate(() => this.#announce(outcome)));
  }

  #announce(outcome: Outcome): void {
    this.exitCode = outcome.status;
    this.signalCode = outcome.signal;
    this.#onOutcome?.(outcome);
    if (!outcome.error) this.emit("exit", outcome.status, outcome.signal);
    else if (!this.#onOutcome || this.listeners("error").length > 0) this.emit("error", outcome.error);
    this.emit("close", outcome.status, outcome.signal);
  }
}
