// An MCP client for benchmarks. An SDK's own checks would take a good part of the two cores that are being measured.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { createInterface } from "node:readline";
import { ARCHITECT } from "./app.mjs";

/** Starts `architect stdio`, and gives a function that calls a tool and gives the reply as it came. */
export async function connectBare(app) {
  const env = { ...app.env, ARCHITECT_LOG: "error" };
  const server = spawn(ARCHITECT, ["stdio"], { env, stdio: ["pipe", "pipe", "inherit"] });
  const exited = once(server, "exit");
  app.onStop(() => (server.stdin.end(), exited));
  const waiting = new Map();
  createInterface(server.stdout).on("line", (line) => {
    const { id, result } = JSON.parse(line);
    waiting.get(id)?.(result);
    waiting.delete(id);
  });
  let lastId = 0;
  const send = (message) => server.stdin.write(`${JSON.stringify({ jsonrpc: "2.0", ...message })}\n`);
  const request = (method, params) =>
    new Promise((resolve) => {
      waiting.set(++lastId, resolve);
      send({ id: lastId, method, params });
    });
  const clientInfo = { name: "bench", version: "1" };
  await request("initialize", { protocolVersion: "2025-11-25", capabilities: {}, clientInfo });
  send({ method: "notifications/initialized" });
  return (name, args) => request("tools/call", { name, arguments: args });
}
