// One installation of Architect in a temporary folder, and the ways in which users reach it.
import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdir, mkdtemp, realpath, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";
import { Agent } from "./agent.mjs";
import { eventually, freePort, runProgram } from "./system.mjs";

export const ROOT = join(import.meta.dirname, "../..");
/** The folder that holds architect and architect-worker. */
export const BIN_DIR = process.env.TEST_BIN_DIR ?? join(process.env.CARGO_TARGET_DIR ?? join(ROOT, "target"), "debug");
/** Whether the worker is that build. */
export const IS_QUICKJS = process.env.TEST_ENGINE === "quickjs";
/** Options for a test that needs locale data. */
export const NEEDS_INTL = { skip: IS_QUICKJS && "the QuickJS build has no Intl" };
export const ARCHITECT = join(BIN_DIR, "architect");

export class App {
  #cleanups = [];

  /** Nothing is started yet. `settings` are added to the environment of every process. */
  static async create(settings = {}) {
    const app = new App();
    app.folder = await realpath(await mkdtemp(join(tmpdir(), "architect-")));
    app.dataDir = join(app.folder, "data");
    app.port = await freePort();
    app.url = `http://127.0.0.1:${app.port}`;
    app.env = {
      PATH: process.env.PATH,
      HOME: app.folder,
      USER: "operator",
      ARCHITECT_DATA_DIR: app.dataDir,
      ARCHITECT_PORT: `${app.port}`,
      ARCHITECT_MARKETPLACES: "none",
      ARCHITECT_WEBHOOK_PORT: `${await freePort()}`,
      // Nothing listens here, so no test reaches a real registry by accident.
      npm_config_registry: `http://127.0.0.1:${await freePort()}`,
      ...settings,
    };
    app.onStop(() => rm(app.folder, { recursive: true, force: true }));
    return app;
  }

  /** All in one over stdio, with `app.agent` connected. */
  static async start(settings) {
    const app = await App.create(settings);
    app.agent = await app.connectStdio();
    return app;
  }

  /** Cleanups run newest first. */
  onStop(cleanup) {
    this.#cleanups.push(cleanup);
  }

  async stop() {
    while (this.#cleanups.length > 0) await this.#cleanups.pop()();
  }

  /** A new folder for a tool's files. */
  async makeFolder(name) {
    await mkdir(join(this.folder, name), { recursive: true });
    return join(this.folder, name);
  }

  async #connect(transport, clientOptions) {
    const client = new Client({ name: "test-client", version: "1.0.0" }, clientOptions);
    await client.connect(transport);
    this.onStop(() => client.close());
    return Object.assign(new Agent(client), { pid: transport.pid });
  }

  /** Starts `architect stdio`. `agent.pid` is that process. */
  connectStdio({ settings, clientOptions } = {}) {
    const env = { ARCHITECT_LOG: "error", ...this.env, ...settings };
    const options = { command: ARCHITECT, args: ["stdio"], env, cwd: this.folder, maxBufferSize: 64 << 20 };
    return this.#connect(new StdioClientTransport(options), clientOptions);
  }

  async connectHttp({ token, clientOptions } = {}) {
    await this.untilListening();
    const headers = { authorization: `Bearer ${token ?? (await this.token("agent"))}` };
    const transport = new StreamableHTTPClientTransport(new URL("/mcp", this.url), { requestInit: { headers } });
    return await this.#connect(transport, clientOptions);
  }

  /** Starts `architect serve [role]` and waits until it says that it is up. `child.output` is all that it prints. */
  async serve(role, settings) {
    const env = { ...this.env, ...settings };
    const child = spawn(ARCHITECT, role ? ["serve", role] : ["serve"], { env, cwd: this.folder });
    const exited = once(child, "exit");
    child.output = "";
    for (const stream of [child.stdout, child.stderr]) stream.on("data", (chunk) => (child.output += chunk));
    child.stop = async (signal = "SIGTERM") => {
      child.kill(signal);
      await exited;
    };
    this.onStop(child.stop);
    await eventually(() => assert.match(child.output, /Sign in to|taking runs/));
    return child;
  }

  untilListening() {
    return eventually(() => fetch(`${this.url}/health`).then((response) => response.arrayBuffer()));
  }

  /** Runs the CLI as the operator, and gives `{code, stdout, stderr}`. */
  cli(args, { input, settings } = {}) {
    return runProgram(ARCHITECT, args, { env: { ...this.env, ...settings }, cwd: this.folder, input });
  }

  /** The same, for a command that must succeed. Gives what it printed. */
  async operate(args, options) {
    const { code, stdout, stderr } = await this.cli(args, options);
    assert.equal(code, 0, `architect ${args.join(" ")}: ${stdout}${stderr}`);
    return stdout.trim();
  }

  token(role, name) {
    return this.operate(["token", "create", "--role", role, ...(name ? ["--name", name] : [])]);
  }

  /** An action over REST. Gives `{status, body}`. */
  async post(token, action, args = {}) {
    const request = { method: "POST", headers: { authorization: `Bearer ${token}` }, body: JSON.stringify(args) };
    const response = await fetch(`${this.url}/api/actions/${action}`, request);
    return { status: response.status, body: await response.json() };
  }

  /** An action by a person with an admin's token, which must succeed. */
  async human(action, args) {
    this.adminToken ??= this.untilListening().then(() => this.token("admin", "human"));
    const { status, body } = await this.post(await this.adminToken, action, args);
    assert.equal(status, 200, `${action}: ${body.error}`);
    return body;
  }

  /** A person approves the latest version, which must then go live. */
  async approve(name) {
    const { digest } = await this.human("review_tool", { name });
    const change = await this.human("grant_approval", { name, digest });
    assert.equal(change.status, "active", JSON.stringify(change));
  }

  /** Creates a tool, approves it if it needs that, and gives its name. */
  async install(definition) {
    const { name, status } = await this.agent.create(definition);
    if (status !== "active") await this.approve(name);
    return name;
  }
}
