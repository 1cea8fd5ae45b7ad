import type Stream from "readable-stream/lib/stream.js";
import { lazyStreamClass } from "./lazy-stream.ts";

/** Standard output or error: each write is one console entry. */
export class ConsoleStream extends lazyStreamClass("Writable", { autoDestroy: false }) {
  declare emit: Stream["emit"];
  readonly isTTY = false;
  readonly columns = undefined;
  #decoder: TextDecoder | undefined;

  constructor(readonly fd: 1 | 2) {
    super();
  }

  write(chunk: string | Uint8Array, ...rest: unknown[]): boolean {
    const text =
      typeof chunk === "string" ? chunk : (this.#decoder ??= new TextDecoder()).decode(chunk, { stream: true });
    if (text !== "") console[this.fd === 1 ? "log" : "error"](text.replace(/\n$/, ""));
    const callback = rest.at(-1);
    if (typeof callback === "function") queueMicrotask(() => callback());
    return true;
  }

  /** Reports the end, for `pipeline`, but stays open for later writes. */
  end(...args: unknown[]): this {
    const [chunk] = args;
    this.write(typeof chunk === "string" || chunk instanceof Uint8Array ? chunk : "", args.at(-1));
    queueMicrotask(() => this.emit("finish"));
    return this;
  }
}
