// What a tool's code can use, beside ECMAScript, the Web APIs (URL, TextEncoder, streams, compression, timers,
// structuredClone, crypto, Blob, FormData, AbortController, console) and Buffer.
// It may import npm packages, as in `import { z } from "npm:zod@4"`, and these node: modules: assert, buffer,
// child_process, crypto, events, fs, http(s), os, path, perf_hooks, process, querystring, readline, sqlite, stream,
// string_decoder, timers, url, util, zlib. Deno's file, env and Command APIs work too.
// A result is JSON. BigInt, NaN and Infinity become strings, a Map an object, a Set a list, and bytes {base64}.
// A Blob or File in it reaches the client as an image or a file.

/** In a function body: the arguments, validated against the schema, with its defaults. */
declare const params: Record<string, any>;

/** Capability `net:host[:port][#GET,POST/path/**]`. `*.example.com` works. End in `+private` for private addresses. */
declare function fetch(input: string | URL | Request, init?: RequestInit & { aws?: AwsSigning }): Promise<Response>;

/** Signs the request with SigV4. Each credential may be a `secrets.handle`. */
interface AwsSigning {
  accessKeyId: string;
  secretAccessKey: string;
  sessionToken?: string;
  region: string;
  service: string;
}

declare const secrets: {
  /** Capability `secret:NAME@host`. A stand-in for a URL, header or body, swapped for the value towards that host. */
  handle(name: string): Promise<string>;
  /** The value itself. Capability `secret:NAME`, which is inferred from a literal name. */
  get(name: string): Promise<string | null>;
  /** An HMAC of `data` (default: sha256, hex), or a JWT of the claims in `jwt` (default: HS256). Either capability. */
  sign(
    name: string,
    options: {
      data?: string | Uint8Array;
      jwt?: object;
      header?: object;
      algorithm?: "sha1" | "sha256" | "sha384" | "sha512" | `${"HS" | "RS" | "PS" | "ES"}${number}` | "EdDSA";
      encoding?: "hex" | "base64" | "base64url";
      keyEncoding?: "hex" | "base64" | "base64url";
    },
  ): Promise<string>;
};

/** Capability `fs:read:/dir`, `fs:write:/dir` or `fs:read_write:/dir`. It also has the rest of node:fs. */
declare const fs: {
  readFile(path: string, encoding?: string): Promise<string>;
  readBytes(path: string): Promise<Uint8Array>;
  writeFile(path: string, content: string | Uint8Array): Promise<void>;
  appendFile(path: string, content: string | Uint8Array): Promise<void>;
  readdir(path: string, options?: { recursive?: boolean }): Promise<string[]>;
  stat(path: string): Promise<{ size: number; mtimeMs: number; isFile(): boolean; isDirectory(): boolean }>;
  exists(path: string): Promise<boolean>;
  mkdir(path: string, options?: { recursive?: boolean }): Promise<void>;
  rename(from: string, to: string): Promise<void>;
  remove(path: string, options?: { recursive?: boolean }): Promise<void>;
};

/**
 * Capability `child_process:git,jq`. No shell. The program sees only the tool's readable folders and `env` variables.
 * It has no network, unless the capability ends in `+net`: then it has the tool's `net` hosts.
 */
declare function exec(
  command: string,
  args?: string[],
  options?: {
    stdin?: string | Uint8Array;
    cwd?: string;
    env?: object;
    timeoutMs?: number;
    encoding?: "utf8" | "buffer";
  },
): Promise<{ stdout: string; stderr: string; code: number }>;

/** Capability `env:A,B`. `process.env` has them too. */
declare const env: { get(name: string): Promise<string | undefined> };

/**
 * Capability `sql:read:NAME` or `sql:write:NAME`. NAME is a secret that holds a postgres://, mysql:// or sqlite:/// URL.
 * Parameters are $1, $2 on PostgreSQL, and ? on the others.
 */
declare function sql(
  name: string,
  text: string,
  params?: unknown[],
): Promise<Record<string, any>[] & { rowCount: number }>;

/**
 * Capability `browser:HOST`. Each action of the browser gateway, without its prefix: `await browser.open({ url })`,
 * `(await browser.get_text({ selector })).text`. A string stands for the first argument. The session ends with the run.
 */
declare const browser: Record<string, (args?: object | string) => Promise<Record<string, unknown>>>;

/** Capability `mcp:SERVER` or `mcp:SERVER#tool,tool`, for a server that an admin registered. */
declare const mcp: {
  call(server: string, tool: string, args?: object): Promise<any>;
  list(server: string): Promise<{ name: string; description?: string; inputSchema: object }[]>;
};

/** Calling a tool that holds capabilities needs `tool:NAME`, which is inferred from a literal name. */
declare function callTool(name: string, params?: object): Promise<any>;

/** The tool's own JSON store, kept between runs. It needs no capability. A missing key gives null. */
declare const state: {
  get(key: string): Promise<any>;
  set(key: string, value: unknown): Promise<void>;
  delete(key: string): Promise<boolean>;
  list(prefix?: string): Promise<string[]>;
};

/** The request, in a run that a webhook started. Return `new Response(...)` to set the reply. */
declare const webhook:
  | {
      method: string;
      path: string;
      headers: Record<string, string>;
      query: Record<string, any>;
      body: string;
      bytes: Uint8Array;
    }
  | undefined;

/** One of create_tool's `tests`. With `mocks`, even `{}`, it has no real rights and runs before approval. */
interface ToolTest {
  name?: string;
  input?: object;
  /** The whole result, in any key order. With `expectPartial`, objects may have more keys. */
  expect?: unknown;
  expectPartial?: unknown;
  /** Text that the error contains. */
  expectError?: string;
  timeout?: number;
  /** Mocks that fit the same call answer in turn. A body or a file is text, JSON or {base64}. */
  mocks?: {
    fetch?: { url: string; method?: string; status?: number; headers?: object; body?: unknown }[];
    exec?: { command: string; args?: string[]; stdout?: string; stderr?: string; code?: number }[];
    files?: Record<string, unknown>;
    sql?: { query?: string; rows?: object[]; error?: string }[];
    tools?: { name: string; params?: object; result?: unknown; error?: string }[];
    mcp?: { name: `${string}/${string}`; params?: object; result?: unknown; error?: string }[];
    browser?: { name: string; params?: object; result?: unknown; error?: string }[];
    secrets?: Record<string, string>;
    env?: Record<string, string>;
    state?: Record<string, unknown>;
  };
}
