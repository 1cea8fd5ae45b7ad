// The official clients beside the one that `App` connects: TypeScript's version 1, and Python's.
import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync } from "node:fs";
import { homedir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";
import { Agent } from "./agent.mjs";
import { ARCHITECT, ROOT } from "./app.mjs";
import { bearer } from "./protocol.mjs";

const PYTHON = join(process.env.XDG_CACHE_HOME || join(homedir(), ".cache"), "architect/python-client/bin/python");

/** What a user would put in a client's configuration. `transport` is "stdio" or "HTTP". */
export async function serverEntry(app, transport) {
  if (transport === "HTTP") return { url: `${app.url}/mcp`, headers: bearer(await app.token("agent")) };
  return { command: ARCHITECT, args: ["stdio"], env: { ...app.env, ARCHITECT_LOG: "error" } };
}

export function firstSdkTransport({ url, headers, ...program }) {
  return url
    ? new StreamableHTTPClientTransport(new URL(url), { requestInit: { headers } })
    : new StdioClientTransport(program);
}

export async function connectFirstSdk(app, transport) {
  const client = new Client({ name: "first", version: "1.0.0" });
  await client.connect(firstSdkTransport(await serverEntry(app, transport)));
  app.onStop(() => client.close());
  return new Agent(client);
}

/** `mode` is "auto" or "legacy". The agent makes one call at a time, and `agent.revision` is the one agreed. */
export async function connectPython(app, transport, mode) {
  assert.ok(existsSync(PYTHON), `${PYTHON} is missing. scripts/test installs it.`);
  const args = [join(ROOT, "tests/python-client/relay.py"), JSON.stringify([mode, await serverEntry(app, transport)])];
  const relay = spawn(PYTHON, args, { env: { PYTHONUTF8: "1" }, stdio: ["pipe", "pipe", "inherit"] });
  const exited = once(relay, "exit");
  app.onStop(() => (relay.stdin.end(), exited));
  const lines = createInterface(relay.stdout)[Symbol.asyncIterator]();
  const read = async () => JSON.parse((await lines.next()).value ?? assert.fail("The Python client has stopped."));
  const ask = (...request) => (relay.stdin.write(`${JSON.stringify(request)}\n`), read());
  const client = { listTools: () => ask("list_tools", {}), callTool: (call) => ask("call_tool", call) };
  return Object.assign(new Agent(client), { revision: await read() });
}
