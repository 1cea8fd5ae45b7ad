import type Stream from "readable-stream/lib/stream.js";
import EventEmitter = require("./events.ts");
import { type BytesLike, toBuffer } from "./internal/bytes.ts";
import { codedError } from "./internal/errors.ts";
import { defineLazy, loadReadlinePromises } from "./internal/lazy.ts";

interface Options {
  input: Stream.Readable;
  signal?: AbortSignal;
}

/** How far reading may run ahead of a `for await` loop. */
const MAX_WAITING_LINES = 1024;
const NO_INPUT = "readline needs a readable stream as its input. Tools have no stdin: take input from params.";

class Interface extends EventEmitter {
  readonly input: Stream.Readable;
  readonly terminal = false;
  closed = false;
  readonly #decoder = new TextDecoder("utf-8", { ignoreBOM: true });
  readonly #listeners = Object.entries({
    data: (chunk: BytesLike): void => this.write(chunk),
    end: (): void => this.#end(),
    error: (error: unknown): boolean => this.emit("error", error),
  });
  #partialLine = "";
  #endedInReturn = false;
  #onAnswer?: (line: string) => void;
  #lines?: AsyncGenerator<string>;

  constructor(given: Options | Stream.Readable) {
    super();
    const { input, signal }: Options = given && "on" in given ? { input: given } : { ...given };
    if (typeof input?.on !== "function") throw codedError("ERR_INVALID_ARG_TYPE", NO_INPUT, TypeError);
    this.input = input;
    for (const [name, listener] of this.#listeners) input.on(name, listener);
    if (signal?.aborted) queueMicrotask(() => this.close());
    signal?.addEventListener("abort", () => this.close(), { once: true });
    input.resume();
  }

  write(chunk: BytesLike): void {
    const text = typeof chunk === "string" ? chunk : this.#decoder.decode(toBuffer(chunk), { stream: true });
    if (text === "") return;
    const lines = text.slice(this.#endedInReturn && text.startsWith("\n") ? 1 : 0).split(/\r\n|\n|\r/);
    this.#endedInReturn = text.endsWith("\r");
    lines[0] = this.#partialLine + lines[0];
    this.#partialLine = lines.pop()!;
    for (const line of lines) this.#deliver(line);
  }

  question(_query: string, ...rest: unknown[]): void {
    if (this.closed) throw codedError("ERR_USE_AFTER_CLOSE", "readline was closed");
    this.#onAnswer = rest.at(-1) as (line: string) => void;
  }

  prompt(): void {}

  setPrompt(): void {}

  pause(): this {
    this.input.pause();
    this.emit("pause");
    return this;
  }

  resume(): this {
    this.input.resume();
    this.emit("resume");
    return this;
  }

  close(): void {
    if (this.closed) return;
    this.closed = true;
    this.pause();
    for (const [name, listener] of this.#listeners) this.input.removeListener(name, listener);
    this.emit("close");
  }

  [Symbol.asyncIterator](): AsyncGenerator<string> {
    return (this.#lines ??= this.#iterate());
  }

  #deliver(line: string): void {
    const onAnswer = this.#onAnswer;
    this.#onAnswer = undefined;
    if (onAnswer) onAnswer(line);
    else this.emit("line", line);
  }

  #end(): void {
    const lastLine = this.#partialLine + this.#decoder.decode();
    if (lastLine !== "") this.#deliver(lastLine);
    this.close();
  }

  /** Listens at once, not at the first `next`, so that no line is missed. */
  #iterate(): AsyncGenerator<string> {
    const waiting: string[] = [];
    const failures: unknown[] = [];
    let wake: (() => void) | undefined;
    const onLine = (line: string): void => {
      if (waiting.push(line) === MAX_WAITING_LINES) this.input.pause();
      wake?.();
    };
    this.on("line", onLine).on("close", () => wake?.());
    this.on("error", (error: unknown) => {
      failures.push(error);
      wake?.();
    });

    async function* drain(source: Interface): AsyncGenerator<string> {
      try {
        for (;;) {
          while (waiting.length > 0) yield* waiting.splice(0);
          if (failures.length > 0) throw failures[0];
          if (source.closed) return;
          await new Promise<void>((resolve) => {
            wake = resolve;
            source.input.resume();
          });
        }
      } finally {
        source.removeListener("line", onLine);
      }
    }
    return drain(this);
  }
}

const ignoreCursor = (): boolean => true;

const readline = {
  Interface,
  createInterface: (options: Options): Interface => new Interface(options),
  clearLine: ignoreCursor,
  clearScreenDown: ignoreCursor,
  cursorTo: ignoreCursor,
  moveCursor: ignoreCursor,
};
defineLazy(readline, "promises", loadReadlinePromises);

export = readline;
