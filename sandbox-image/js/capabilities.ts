// The globals through which a tool asks the broker for things. Nothing here checks a right: the broker does.
import type { HostCalls } from "architect:native";
import { call, callSync } from "./channel.ts";
import { defineGlobal, defineLazyGlobal } from "./core.ts";
import { requireBuiltin } from "./modules.ts";
import { toPlain } from "./result.ts";

type Data = string | Uint8Array;
type Encoding = string | null | { encoding?: string | null };

interface NodeFiles {
  readFile(path: string, encoding?: Encoding): Promise<Data>;
  rm(path: string, options?: { recursive?: boolean }): Promise<void>;
  access(path: string): Promise<void>;
}

interface NodeBuffer {
  Buffer: { from(text: string, encoding: string): Uint8Array };
}

interface ExecOptions {
  stdin?: Data;
  cwd?: string;
  timeoutMs?: number;
  env?: Record<string, string>;
  /** "buffer" leaves stdout as bytes. */
  encoding?: "utf8" | "buffer";
}

interface SignOptions {
  data?: Data;
  jwt?: object;
  header?: object;
  algorithm?: string;
  encoding?: string;
  keyEncoding?: string;
}

const toBytes = (data: Data = ""): Uint8Array => (typeof data === "string" ? new TextEncoder().encode(data) : data);

async function ask<Value>(op: string, args: object, bytes?: Uint8Array): Promise<Value> {
  return (await call<Value>(op, args, bytes)).value;
}

/** For arguments that hold the tool's own values, which are mapped to JSON as a result is. */
function askWith<Value>(op: string, args: object, name: string, value: unknown): Promise<Value> {
  const plain = toPlain(value, name);
  const send = (ready: unknown): Promise<Value> => ask(op, { ...args, [name]: ready ?? null });
  return plain instanceof Promise ? plain.then(send) : send(plain);
}

/** Node's `fs` and `fs/promises` in one, except that `readFile` gives text, as the original's does. */
function files(): object {
  const promises = requireBuiltin("fs/promises") as NodeFiles;
  async function readFile(path: string, options?: Encoding): Promise<Data> {
    const encoding = typeof options === "object" && options !== null ? options.encoding : options;
    if (encoding !== undefined && !/^utf-?8$/i.test(`${encoding}`)) return await promises.readFile(path, options);
    const { bytes } = await call("fs_read", { path: `${path}` });
    try {
      return new TextDecoder("utf-8", { fatal: true }).decode(bytes);
    } catch {
      throw new TypeError(
        `${path} is not UTF-8 text. Use fs.readBytes(path), or name its encoding: readFile(path, "latin1").`,
      );
    }
  }
  const node = requireBuiltin("fs") as { existsSync(path: string): boolean };
  return {
    ...node,
    ...promises,
    readFile,
    readBytes: (path: string): Promise<Data> => promises.readFile(path),
    remove: promises.rm,
    exists: async (path: string): Promise<boolean> => node.existsSync(path),
  };
}

async function exec(command: string, args: unknown[] = [], options: ExecOptions = {}): Promise<object> {
  if (!Array.isArray(args)) throw new TypeError('Give exec its arguments as a list: exec("git", ["log"], options).');
  const request = { command, args: args.map(String), cwd: options.cwd, timeoutMs: options.timeoutMs, env: options.env };
  const { value, bytes } = await call<HostCalls["exec"]["value"]>("exec", request, toBytes(options.stdin));
  const decoder = new TextDecoder();
  const stdout = bytes.subarray(0, value.stdoutLength);
  return {
    stdout: options.encoding === "buffer" ? stdout : decoder.decode(stdout),
    stderr: decoder.decode(bytes.subarray(value.stdoutLength)),
    code: value.code,
  };
}

/** The rows, which also have `rows` and `rowCount`, since both ways of reading a result are common. */
async function sql(connection: string, text: string, params: unknown[] = []): Promise<unknown[]> {
  const dates = Array.from(params).flatMap((param, index) => (param instanceof Date ? [index] : []));
  const { rows, rowCount } = await askWith<{ rows: unknown[]; rowCount: number }>(
    "sql",
    { connection, text, dates },
    "params",
    params,
  );
  return Object.defineProperties(rows, { rows: { value: rows }, rowCount: { value: rowCount } });
}

type Delivery = { method: string; path: string; headers: object; query: object; body_base64: string };

function webhook(): object | undefined {
  const delivery = callSync<Delivery | null>("web_request", {}).value;
  if (!delivery) return undefined;
  const { method, path, headers, query } = delivery;
  const bytes = (requireBuiltin("buffer") as NodeBuffer).Buffer.from(delivery.body_base64, "base64");
  const request = { method, path, headers, query, body: new TextDecoder().decode(bytes) };
  return Object.defineProperty(request, "bytes", { value: bytes });
}

/** Any name is an action, which the gateway looks up. `getText` and `get_text` are the same. */
function browser(): object {
  const action = (name: string): string => name.replace(/[A-Z]/g, (letter) => `_${letter.toLowerCase()}`);
  const method =
    (name: string) =>
    async (args: object | string = {}) =>
      await askWith("browser", { action: action(name) }, "args", args);
  const isAction = (name: string | symbol): name is string =>
    typeof name === "string" && name !== "then" && name !== "toJSON";
  return new Proxy({}, { get: (_, name) => (isAction(name) ? method(name) : undefined) });
}

export function installCapabilities(): void {
  defineLazyGlobal("browser", browser);
  defineLazyGlobal("fs", files);
  defineLazyGlobal("webhook", webhook);
  defineGlobal("exec", exec);
  defineGlobal("sql", sql);
  defineGlobal(
    "callTool",
    async (name: string, params: object = {}) => await askWith("call_tool", { name }, "params", params),
  );
  defineGlobal("env", { get: async (name: string) => (await ask("env_get", { name })) ?? undefined });
  defineGlobal("secrets", {
    get: (name: string) => ask("secret_get", { name }),
    handle: (name: string) => ask("secret_handle", { name }),
    sign: (name: string, { data, ...options }: SignOptions) => ask("secret_sign", { ...options, name }, toBytes(data)),
  });
  defineGlobal("state", {
    get: (key: string) => ask("state_get", { key: `${key}` }),
    set: async (key: string, value: unknown) => void (await askWith("state_set", { key: `${key}` }, "value", value)),
    delete: (key: string) => ask("state_delete", { key: `${key}` }),
    list: (prefix = "") => ask("state_list", { prefix }),
  });
  defineGlobal("mcp", {
    call: async (server: string, tool: string, args: object = {}) =>
      await askWith("mcp_call", { server, tool }, "args", args),
    list: (server: string) => ask("mcp_list", { server }),
  });
}
