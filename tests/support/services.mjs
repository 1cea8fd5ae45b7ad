// Architect's services as a supervisor runs them: each on ports of its own, and watched through its probes.
import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { ARCHITECT } from "./app.mjs";
import { eventually, freePort } from "./system.mjs";

const NO_STORE = { ARCHITECT_DATABASE_URL: "", ARCHITECT_DATA_DIR: "/nonexistent", ARCHITECT_MASTER_KEY: "" };

/** Each role is given only what it needs. */
const WITHHELD = { "sandbox-runner": NO_STORE, marketplace: NO_STORE, scheduler: { ARCHITECT_MASTER_KEY: "" } };

class Service {
  stdout = "";
  stderr = "";

  constructor(app, role, env) {
    Object.assign(this, { role, env });
    this.url = `http://127.0.0.1:${env.ARCHITECT_PORT}`;
    this.webhookUrl = `http://127.0.0.1:${env.ARCHITECT_WEBHOOK_PORT}`;
    this.opsUrl = `http://127.0.0.1:${env.ARCHITECT_OPS_PORT}`;
    this.child = spawn(ARCHITECT, role ? ["serve", role] : ["serve"], { env, cwd: app.folder });
    for (const name of ["stdout", "stderr"]) this.child[name].on("data", (chunk) => (this[name] += chunk));
    this.exitCode = once(this.child, "exit").then(([code]) => code);
    app.onStop(() => this.stop());
  }

  /** Gives the exit code. */
  stop(signal = "SIGTERM") {
    this.child.kill(signal);
    return this.exitCode;
  }

  async probe(path) {
    const response = await fetch(this.opsUrl + path);
    return { status: response.status, headers: response.headers, text: await response.text() };
  }

  async readiness() {
    const { status, text } = await this.probe("/ready");
    return { status, ...JSON.parse(text) };
  }

  untilReady() {
    return eventually(async () => {
      const readiness = await this.readiness().catch((error) => ({ error: error.message }));
      assert.equal(readiness.status, 200, `${this.role}: ${JSON.stringify(readiness)}\n${this.stderr}`);
      return this;
    }, 60_000);
  }

  untilTakingWebhooks() {
    return eventually(() => fetch(`${this.webhookUrl}/health`).then((response) => response.arrayBuffer()));
  }

  /** The sum of a metric's series that have these labels. */
  async metric(name, labels = {}) {
    const wanted = Object.entries(labels).map(([label, value]) => `${label}="${value}"`);
    const series = [...(await this.probe("/metrics")).text.matchAll(/^(\w+)(?:\{(.*)\})? (\S+)$/gm)];
    return series
      .filter(([, each, has = ""]) => each === name && wanted.every((label) => has.split(",").includes(label)))
      .reduce((sum, match) => sum + Number(match[3]), 0);
  }

  /** A gateway's action over REST. */
  async post(token, action, args = {}, headers = {}) {
    const request = { method: "POST", headers: { authorization: `Bearer ${token}`, ...headers } };
    const response = await fetch(`${this.url}/api/actions/${action}`, { ...request, body: JSON.stringify(args) });
    return { status: response.status, headers: response.headers, body: await response.json() };
  }

  async deliver({ path, secret }, params = {}, headers = {}) {
    const request = { method: "POST", headers: { "x-webhook-secret": secret, ...headers } };
    const response = await fetch(`${this.webhookUrl}/webhook${path}`, { ...request, body: JSON.stringify(params) });
    return { status: response.status, headers: response.headers, body: await response.json() };
  }
}

/** Starts `architect serve [role]` on the app's ports, and does not wait for it. */
export async function spawnService(app, role, settings) {
  const ops = { ARCHITECT_OPS_PORT: `${await freePort()}` };
  return new Service(app, role, { ...app.env, ...ops, ...WITHHELD[role], ...settings });
}

export async function startService(app, role, settings) {
  return (await spawnService(app, role, settings)).untilReady();
}

/** The settings of one more replica on this machine. */
export async function otherPorts() {
  return { ARCHITECT_PORT: `${await freePort()}`, ARCHITECT_WEBHOOK_PORT: `${await freePort()}` };
}
