// `fetch`, with Deno's Request and Response and the runner's broker as its network.
import { call } from "./channel.ts";
import { core } from "./core.ts";

interface InnerResponse {
  headerList: [string, string][];
  urlList: string[];
  body: unknown;
}

const { newInnerResponse, fromInnerResponse, nullBodyStatus } = core.loadExtScript<{
  newInnerResponse(status: number, statusText: string): InnerResponse;
  fromInnerResponse(inner: InnerResponse, guard: string): Response;
  nullBodyStatus(status: number): boolean;
}>("ext:deno_fetch/23_response.js");

const { InnerBody } = core.loadExtScript<{
  InnerBody: new (source: ReadableStream | { body: Uint8Array; consumed: boolean }) => unknown;
}>("ext:deno_fetch/22_body.js");

/** `aws` has the broker sign the request with SigV4. */
type Options = RequestInit & { aws?: object };

interface Head {
  status: number;
  statusText: string;
  headers: [string, string][];
  /** The request's URL, then that of each redirect. */
  urls: string[];
  /** Null when the whole body came with the head. */
  stream: number | null;
}

function bodyStream(stream: number, signal?: AbortSignal): ReadableStream<Uint8Array> {
  return new ReadableStream({
    async pull(controller): Promise<void> {
      const { bytes } = await call("fetch_read", { stream }, undefined, signal);
      if (bytes.length > 0) controller.enqueue(bytes);
      else controller.close();
    },
    cancel(): void {
      void call("fetch_close", { stream });
    },
  });
}

function toResponse(head: Head, bytes: Uint8Array, signal?: AbortSignal): Response {
  const inner = newInnerResponse(head.status, head.statusText);
  inner.headerList = head.headers;
  inner.urlList = head.urls;
  if (!nullBodyStatus(head.status)) {
    inner.body = new InnerBody(
      head.stream === null ? { body: bytes, consumed: false } : bodyStream(head.stream, signal),
    );
  }
  return fromInnerResponse(inner, "immutable");
}

async function send(
  input: RequestInfo | URL,
  options: Options | undefined,
  whole: boolean,
): Promise<[Response, Uint8Array]> {
  if (options?.body && Object.getPrototypeOf(options.body) === Object.prototype) {
    throw new TypeError('A plain object would be sent as "[object Object]". Pass JSON.stringify(body).');
  }
  // Request would copy bytes twice, which an upload has no room for.
  const given = options?.body instanceof ArrayBuffer ? new Uint8Array(options.body) : options?.body;
  const upload = given instanceof Uint8Array ? given : undefined;
  const request = new Request(input, upload ? { ...options, body: new Uint8Array(0) } : options);
  const { url, redirect } = request;
  const signal = options?.signal || input instanceof Request ? request.signal : undefined;
  if (url.startsWith("data:")) return [dataResponse(url), new Uint8Array(0)];
  const method = request.method.toUpperCase();
  const body = method === "GET" || method === "HEAD" ? undefined : (upload ?? (await request.bytes()));
  const args = { url, method, headers: [...request.headers], redirect, whole, aws: options?.aws };
  const { value: head, bytes } = await call<Head>("fetch", args, body, signal);
  return [toResponse(head, bytes, signal), bytes];
}

function dataResponse(url: string): Response {
  const [, type, base64, data] = /^data:([^,]*?)(;base64)?,(.*)$/s.exec(url) ?? [];
  if (data === undefined) throw new TypeError("This data: URL has no comma.");
  const text = decodeURIComponent(data);
  const body = base64 ? Uint8Array.from(atob(text), (character) => character.charCodeAt(0)) : text;
  return new Response(body, { headers: { "content-type": type || "text/plain" } });
}

export async function standardFetch(input: RequestInfo | URL, options?: Options): Promise<Response> {
  return (await send(input, options, false))[0];
}

const CHARSET = /charset="?([\w-]+)/i;

/** The original's `body`: parsed if the reply says it is JSON, and otherwise text. */
function decodeBody(bytes: Uint8Array, contentType: string): unknown {
  const charset = CHARSET.exec(contentType)?.[1] ?? "utf-8";
  let text: string;
  try {
    text = new TextDecoder(charset, { fatal: !contentType.startsWith("text/") }).decode(bytes);
  } catch {
    throw new TypeError(`This response is not ${charset} text. Read it with await response.arrayBuffer().`);
  }
  return contentType.includes("application/json") && text !== "" ? JSON.parse(text) : text;
}

/** A standard Response that also has the original's `body` and `headers[name]`. */
function withOriginalFields(response: Response, bytes: Uint8Array): Response {
  const { ok, status, statusText, headers } = response;
  for (const [name, value] of headers) {
    if (!(name in headers)) Object.defineProperty(headers, name, { value, enumerable: true });
  }
  let decoded: { body: unknown } | undefined;
  const body = (): unknown => (decoded ??= { body: decodeBody(bytes, headers.get("content-type") ?? "") }).body;
  return Object.defineProperties(response, {
    ok: { value: ok, enumerable: true },
    status: { value: status, enumerable: true },
    statusText: { value: statusText, enumerable: true },
    headers: { value: headers, enumerable: true },
    body: { get: body, enumerable: true },
  });
}

/** For function-body tools. */
export async function bufferedFetch(input: RequestInfo | URL, options?: Options): Promise<Response> {
  return withOriginalFields(...(await send(input, options, true)));
}
