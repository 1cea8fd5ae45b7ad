import Stream = require("../stream.ts");
import { toBuffer } from "./bytes.ts";

/** What a response tells the request that it answers. */
export interface Exchange {
  noteActivity(): void;
  setTimeout(delayMs: number, listener?: () => void): void;
}

export class IncomingMessage extends Stream.Readable {
  readonly httpVersion = "1.1";
  readonly statusCode: number;
  readonly statusMessage: string;
  readonly headers: Record<string, string | string[]>;
  readonly rawHeaders: string[];
  readonly trailers = {};
  readonly url = "";
  complete = false;
  readonly #reader?: ReadableStreamDefaultReader<Uint8Array>;

  constructor(
    { status, statusText, headers, body }: Response,
    readonly req: Exchange,
  ) {
    super({ read: () => void this.#pull().catch((error) => this.destroy(error)) });
    this.statusCode = status;
    this.statusMessage = statusText;
    this.headers = Object.fromEntries(headers);
    if (headers.has("set-cookie")) this.headers["set-cookie"] = headers.getSetCookie();
    this.rawHeaders = [...headers].flat();
    this.#reader = body?.getReader();
  }

  setTimeout(delayMs: number, listener?: () => void): this {
    if (listener) this.on("timeout", listener);
    this.req.setTimeout(delayMs);
    return this;
  }

  /** As in Node, a response that is cut short throws only at those who listen. */
  override destroy(error?: unknown): this {
    if (!this.destroyed && !this.complete) this.emit("aborted");
    this.#reader?.cancel().catch(() => {});
    return super.destroy(this.listeners("error").length > 0 ? error : undefined);
  }

  async #pull(): Promise<void> {
    const chunk = (await this.#reader?.read())?.value;
    if (this.destroyed) return;
    this.req.noteActivity();
    this.complete = !chunk;
    this.push(chunk ? toBuffer(chunk) : null);
  }
}
