// Bare clients. An SDK's own checks, or fetch, would take a good part of the cores that are being measured.
import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { Agent, request } from "node:http";
import { text } from "node:stream/consumers";

const NEWLINE = 10;
const STDERR_KEPT = 4000;

const INITIALIZE = {
  protocolVersion: "2025-11-25",
  capabilities: {},
  clientInfo: { name: "bench", version: "1" },
};

function eachLine(stream, take) {
  let pieces = [];
  stream.on("data", (chunk) => {
    for (let end; (end = chunk.indexOf(NEWLINE)) >= 0; chunk = chunk.subarray(end + 1)) {
      take(Buffer.concat([...pieces, chunk.subarray(0, end)]).toString());
      pieces = [];
    }
    if (chunk.length > 0) pieces.push(chunk);
  });
}

/** The text of a tool's reply, which must be a success. */
export function textOf({ isError, content }) {
  assert.ok(!isError, content[0].text);
  return content[0].text;
}

/** An MCP server on standard input and output. */
export class StdioServer {
  #waiting = new Map();
  #lastId = 0;
  #child;
  #exited;
  #failure;

  /** `command` is a line for the shell. */
  static async start(command, options) {
    const server = new StdioServer(command, options);
    server.name = (await server.request("initialize", INITIALIZE)).serverInfo.name;
    server.#send({ method: "notifications/initialized" });
    return server;
  }

  constructor(command, options) {
    this.#child = spawn("sh", ["-c", `exec ${command}`], options);
    this.pid = this.#child.pid;
    let stderr = "";
    this.#child.stderr.on("data", (chunk) => (stderr = (stderr + chunk).slice(-STDERR_KEPT)));
    // The exit says more than a broken pipe does.
    this.#child.stdin.on("error", () => {});
    this.#exited = once(this.#child, "exit").then(([code, signal]) => {
      this.#failure = new Error(`${command} ended with ${signal ?? code}:\n${stderr}`);
      for (const { reject } of this.#waiting.values()) reject(this.#failure);
    });
    eachLine(this.#child.stdout, (line) => {
      const { id, method, result, error } = JSON.parse(line);
      if (method) return;
      const { resolve, reject } = this.#waiting.get(id);
      this.#waiting.delete(id);
      if (error) reject(new Error(error.message));
      else resolve(result);
    });
  }

  #send(message) {
    this.#child.stdin.write(`${JSON.stringify({ jsonrpc: "2.0", ...message })}\n`);
  }

  request(method, params) {
    if (this.#failure) return Promise.reject(this.#failure);
    return new Promise((resolve, reject) => {
      this.#waiting.set(++this.#lastId, { resolve, reject });
      this.#send({ id: this.#lastId, method, params });
    });
  }

  async callForText(name, args) {
    return textOf(await this.request("tools/call", { name, arguments: args }));
  }

  async call(name, args) {
    const reply = await this.callForText(name, args);
    try {
      return JSON.parse(reply);
    } catch {
      assert.fail(`${name} answered: ${reply.slice(0, 500)}`);
    }
  }

  act(gateway, action, args = {}) {
    return this.call(gateway, { action, args });
  }

  stop() {
    this.#child.stdin.end();
    this.#child.kill();
    return this.#exited;
  }
}

/** Gives a function that posts JSON over kept connections, and gives the text of a successful reply. */
export function poster(owner, origin, headers) {
  const agent = new Agent({ keepAlive: true });
  owner.onStop(() => agent.destroy());
  const options = { agent, method: "POST", headers: { "content-type": "application/json", ...headers } };
  return async (path, body) => {
    const [response] = await once(request(origin + path, options).end(JSON.stringify(body)), "response");
    const reply = await text(response);
    assert.ok(response.statusCode < 300, `${path} answered ${response.statusCode}: ${reply.slice(0, 500)}`);
    return reply;
  };
}
