import { Buffer } from "../buffer.ts";
import Stream = require("../stream.ts");
import { abortError, codedError } from "./errors.ts";
import { type Timer, timers } from "./globals.ts";
import { basicAuthorization, type HeaderValue, requestOptionsOf, urlOf } from "./http-options.ts";
import { IncomingMessage } from "./http-response.ts";

/** The broker frames the request, and owns the connection. */
const FRAMING_HEADERS = ["connection", "content-length", "keep-alive", "transfer-encoding"];

/** Collects the body, and sends it through `fetch` when it ends. */
export class ClientRequest extends Stream.Writable {
  readonly method: string;
  readonly protocol: string;
  readonly host: string;
  readonly path: string;
  res: IncomingMessage | null = null;
  readonly #url: URL;
  readonly #headers = new Map<string, HeaderValue>();
  readonly #body: Uint8Array[] = [];
  readonly #cancellation = new AbortController();
  #timeoutMs = 0;
  #timer?: Timer;

  constructor(protocol: string, args: unknown[]) {
    super({
      // The request outlives its body: it closes with the response.
      autoDestroy: false,
      write: (chunk, _encoding, done) => {
        this.#body.push(Buffer.from(chunk));
        done();
      },
      final: (done) => {
        this.#send().catch((error) => this.destroy(error));
        done();
      },
      destroy: (error, done) => done(this.#hangUp(error)),
    });
    const options = requestOptionsOf(protocol, args);
    const { auth, headers, method, signal, timeout } = options;
    this.#url = urlOf(options);
    this.method = (method || "GET").toUpperCase();
    this.protocol = protocol;
    this.host = this.#url.hostname;
    this.path = this.#url.pathname + this.#url.search;
    if (auth) this.setHeader("authorization", basicAuthorization(auth));
    for (const [name, value] of Object.entries(headers ?? {})) this.setHeader(name, value);
    if (timeout) this.setTimeout(timeout);
    const onResponse = args.at(-1);
    if (typeof onResponse === "function") this.once("response", onResponse as () => void);
    if (signal?.aborted) this.destroy(abortError(signal));
    signal?.addEventListener("abort", () => this.destroy(abortError(signal)), { once: true });
  }

  get headersSent(): boolean {
    return this.writableEnded;
  }

  setHeader(name: string, value: HeaderValue): this {
    if (this.headersSent) throw codedError("ERR_HTTP_HEADERS_SENT", "Cannot set headers after they are sent");
    if (value === undefined) {
      throw codedError("ERR_HTTP_INVALID_HEADER_VALUE", `Invalid value "undefined" for header "${name}"`, TypeError);
    }
    this.#headers.set(name.toLowerCase(), value);
    return this;
  }

  getHeader(name: string): HeaderValue | undefined {
    return this.#headers.get(name.toLowerCase());
  }

  getHeaders(): Record<string, HeaderValue> {
    return Object.fromEntries(this.#headers);
  }

  getHeaderNames(): string[] {
    return [...this.#headers.keys()];
  }

  hasHeader(name: string): boolean {
    return this.#headers.has(name.toLowerCase());
  }

  removeHeader(name: string): void {
    this.#headers.delete(name.toLowerCase());
  }

  /** Emits "timeout" after that long a silence. As in Node, ending the request is left to the listener. */
  setTimeout(delayMs: number, listener?: () => void): this {
    if (listener) this.once("timeout", listener);
    this.#timeoutMs = delayMs;
    this.noteActivity();
    return this;
  }

  noteActivity(): void {
    if (this.#timer) timers.clearTimeout(this.#timer);
    if (!this.#timeoutMs || this.destroyed) return;
    this.#timer = timers.setTimeout(() => {
      this.emit("timeout");
      this.res?.emit("timeout");
    }, this.#timeoutMs);
  }

  abort(): void {
    this.destroy();
  }

  flushHeaders(): void {}

  setNoDelay(): void {}

  setSocketKeepAlive(): void {}

  async #send(): Promise<void> {
    const headers = [...this.#headers]
      .filter(([name]) => !FRAMING_HEADERS.includes(name))
      .map(([name, value]): [string, string] => [name, [value].flat().join(name === "cookie" ? "; " : ", ")]);
    const body = Buffer.concat(this.#body.splice(0));
    const response = await fetch(this.#url, {
      method: this.method,
      headers,
      body: body.length > 0 ? body : undefined,
      redirect: "manual",
      signal: this.#cancellation.signal,
    });
    // Outside the promise chain, so that a throwing listener is an uncaught exception, as in Node.
    queueMicrotask(() => this.#receive(response));
  }

  #receive(response: Response): void {
    if (this.destroyed) return;
    this.noteActivity();
    this.res = new IncomingMessage(response, this).on("close", () => this.destroy());
    if (!this.emit("response", this.res)) this.res.resume();
  }

  /** Gives the error that the request reports, if any. */
  #hangUp(error: unknown): unknown {
    if (this.#timer) timers.clearTimeout(this.#timer);
    if (this.res?.complete) return error;
    this.res?.destroy(codedError("ECONNRESET", "aborted"));
    this.#cancellation.abort();
    return error ?? (this.res ? undefined : codedError("ECONNRESET", "socket hang up"));
  }
}
