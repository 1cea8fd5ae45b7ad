// Ports, programs and waiting.
import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { createServer } from "node:http";
import { setTimeout as sleep } from "node:timers/promises";

/** Below the range from which the kernel hands out ports, so that nothing else takes one before it is used. */
let nextPort = 10_000 + (process.pid % 110) * 200;

export async function freePort() {
  for (;;) {
    const port = nextPort++;
    const server = createServer().listen(port, "127.0.0.1");
    const isFree = await once(server, "listening").then(Boolean, () => false);
    await new Promise((resolve) => server.close(resolve));
    if (isFree) return port;
  }
}

/** Repeats `attempt` until it stops throwing, and gives its result. */
export async function eventually(attempt, patienceMs = 30_000) {
  const deadline = Date.now() + patienceMs;
  for (;;) {
    try {
      return await attempt();
    } catch (error) {
      if (Date.now() > deadline) throw error;
      await sleep(20);
    }
  }
}

/** Calls `work` with each number below `count`, with `inFlight` calls going at a time. */
export async function inLanes(count, inFlight, work) {
  let next = 0;
  const lane = async () => {
    while (next < count) await work(next++);
  };
  await Promise.all(Array.from({ length: inFlight }, lane));
}

export async function runProgram(command, args, { input, ...options } = {}) {
  const child = spawn(command, args, options);
  child.stdin.on("error", () => {}).end(input);
  const read = async (stream) => Buffer.concat(await stream.toArray()).toString();
  const [stdout, stderr, [code]] = await Promise.all([read(child.stdout), read(child.stderr), once(child, "close")]);
  return { code, stdout, stderr };
}

/** The same, for a program that must succeed. Gives what it printed, trimmed. */
export async function outputOf(command, args, options) {
  const { code, stdout, stderr } = await runProgram(command, args, options);
  assert.equal(code, 0, `${command} ${args.join(" ")}\n${stdout}${stderr}`);
  return stdout.trim();
}

export const shellQuoted = (word) => `'${word.replaceAll("'", String.raw`'\''`)}'`;

/**
 * An HTTP server on loopback that stops with `owner`. `answer(request, response)` sees `request.body` and
 * `request.query`; what it returns, if anything, is sent as JSON. `requests` holds all that came.
 */
export async function loopbackServer(owner, answer) {
  const requests = [];
  const server = createServer(async (request, response) => {
    request.body = Buffer.concat(await request.toArray().catch(() => []));
    request.query = new URL(request.url, "http://host").searchParams;
    requests.push(request);
    const json = await answer(request, response);
    if (json !== undefined) response.setHeader("content-type", "application/json").end(JSON.stringify(json));
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  owner.onStop(() => server.close().closeAllConnections());
  const { port } = server.address();
  return { port, host: `127.0.0.1:${port}`, url: `http://127.0.0.1:${port}`, requests };
}
