// Times tool calls through stdio, checking every answer.
// Usage: TEST_BIN_DIR=target/release node tests/bench/calls.mjs
import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { cpus } from "node:os";
import { createInterface } from "node:readline";
import { setTimeout as sleep } from "node:timers/promises";
import { App, ARCHITECT } from "../support/app.mjs";

/** Bare JSON-RPC. An SDK's own checks would take a good part of the two cores that are being measured. */
async function connect(app) {
  const server = spawn(ARCHITECT, ["stdio"], {
    env: { ...app.env, ARCHITECT_LOG: "error" },
    stdio: ["pipe", "pipe", "inherit"],
  });
  app.onStop(() => (server.stdin.end(), once(server, "exit")));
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
  await request("initialize", {
    protocolVersion: "2025-11-25",
    capabilities: {},
    clientInfo: { name: "bench", version: "1" },
  });
  send({ method: "notifications/initialized" });
  return async (name, args) => {
    const result = await request("tools/call", { name, arguments: args });
    assert.ok(!result.isError, result.content[0].text);
    return JSON.parse(result.content[0].text);
  };
}

async function latencies(count, pauseMs, work) {
  const times = [];
  for (let number = 0; number < count; number++) {
    if (pauseMs > 0) await sleep(pauseMs);
    const start = performance.now();
    await work(number);
    times.push(performance.now() - start);
  }
  times.sort((a, b) => a - b);
  return { p50: times[count >> 1], p99: times[Math.floor(count * 0.99)] };
}

async function callsPerSecond(count, inFlight, work) {
  let next = 0;
  const start = performance.now();
  const lane = async () => {
    while (next < count) await work(next++);
  };
  await Promise.all(Array.from({ length: inFlight }, lane));
  return count / ((performance.now() - start) / 1000);
}

const report = (label, text) => console.log(`${label.padEnd(36)}${text}`);
const inMs = ({ p50, p99 }) => `p50 ${p50.toFixed(2)} ms, p99 ${p99.toFixed(2)} ms`;

const settings = Object.entries(process.env).filter(([name]) => name.startsWith("ARCHITECT_SANDBOX_"));
const app = await App.create(Object.fromEntries(settings));
try {
  const registry = await (await import("../support/registry.mjs")).startRegistry(app);
  app.env.npm_config_registry = registry.url;
  const call = await connect(app);
  const schema = { type: "object", properties: { a: { type: "number" }, b: { type: "number" } }, required: ["a", "b"] };
  const adder = async (name, code) => {
    await call("tool", { action: "create_tool", args: { name, description: name, schema, code } });
    return async (number) => assert.equal(await call(name, { a: number, b: 1 }), number + 1);
  };
  const add = await adder("add", "return params.a + params.b;");
  const addWithLodash = await adder(
    "add_with_lodash",
    'import _ from "npm:lodash@4"; return _.sum([params.a, params.b]);',
  );

  report("Machine", `${cpus().length} cores, ${cpus()[0].model}`);
  await latencies(500, 0, add);
  report("Trivial call", inMs(await latencies(3000, 0, add)));
  report("Trivial call after a 25 ms pause", inMs(await latencies(200, 25, add)));
  report("16 in flight", `${Math.round(await callsPerSecond(10_000, 16, add))} a second`);
  await latencies(20, 0, addWithLodash);
  report("The same call, importing lodash", inMs(await latencies(300, 0, addWithLodash)));
} finally {
  await app.stop();
}
