// Architect with every way in: stdio, MCP over HTTP, REST, the command line and webhooks.
import assert from "node:assert/strict";
import { setTimeout as sleep } from "node:timers/promises";
import { startNats } from "../../support/servers.mjs";
import { otherPorts, startService } from "../../support/services.mjs";
import { hasEnded, untilTakingWebhooks } from "../../support/stores.mjs";
import { poster, textOf } from "./clients.mjs";
import { Installation } from "./installation.mjs";
import { footprintOf } from "./measures.mjs";

const POLL_MS = 10;

export class Architect extends Installation {
  #services = [];

  /** Over NATS, each role is a process of its own. The store is SQLite either way. */
  static async open(owner, { overNats, settings }) {
    const bus = overNats && { ARCHITECT_NATS_URL: (await startNats(owner)).url };
    const architect = await this.architect(owner, { ...settings, ...bus });
    await architect.#connect(overNats);
    return architect;
  }

  async #connect(overNats) {
    const { app } = this;
    // A gateway on stdio takes no queued runs once it is on NATS, so one more is needed.
    for (const role of overNats ? ["sandbox-runner", "scheduler", "webhook", "marketplace", "gateway"] : []) {
      this.#services.push(await startService(app, role, role === "gateway" ? await otherPorts() : {}));
    }
    await app.untilListening();
    app.webhookUrl = `http://127.0.0.1:${app.env.ARCHITECT_WEBHOOK_PORT}`;
    this.post = poster(app, app.url, {
      authorization: `Bearer ${await app.token("admin")}`,
      accept: "application/json, text/event-stream",
      "mcp-protocol-version": "2025-11-25",
    });
  }

  async rest(action, args = {}) {
    return JSON.parse(await this.post(`/api/actions/${action}`, args));
  }

  /** The result of an action that starts a run, which must succeed. One in the background is waited for. */
  async resultOf(action, args) {
    let run = await this.rest(action, args);
    const id = run.run_id;
    while (!hasEnded(run)) run = await sleep(POLL_MS).then(() => this.rest("get_run", { id }));
    assert.equal(run.status, "succeeded", JSON.stringify(run.failure));
    return run.result;
  }

  callOverRest(name, params) {
    return this.resultOf("run_tool", { name, params });
  }

  async callOverHttp(name, args) {
    const message = { jsonrpc: "2.0", id: 1, method: "tools/call", params: { name, arguments: args } };
    return JSON.parse(textOf(JSON.parse(await this.post("/mcp", message)).result));
  }

  async callByCommand(name, params) {
    const args = ["action", "run_tool", "--name", name, "--params", JSON.stringify(params), "--json"];
    return JSON.parse(await this.app.operate(args)).result;
  }

  /** Gives a function that delivers params to a new webhook, and gives the tool's result. */
  async webhookFor(name) {
    const args = { tool_name: name, path: `/${name}`, rate_limit_per_minute: 1e7 };
    const { path, secret } = await this.rest("create_webhook", args);
    await untilTakingWebhooks(this.app);
    const post = poster(this.app, this.app.webhookUrl, { "x-webhook-secret": secret });
    return async (params) => JSON.parse(await post(`/webhook${path}`, params)).result;
  }

  /** Of all its processes, but not NATS's. */
  footprint() {
    return footprintOf(this.server.pid, ...this.#services.map(({ child }) => child.pid));
  }
}
