// Architect on each of its databases, with a way to change rows behind its back.
import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { join } from "node:path";
import { App, ARCHITECT } from "./app.mjs";
import { startPostgres } from "./servers.mjs";
import { eventually, outputOf } from "./system.mjs";

export const STORES = ["SQLite", "PostgreSQL"];

const RUN_SQL = "import sqlite3, sys; sqlite3.connect(sys.argv[1], timeout=30).executescript(sys.stdin.read())";

/** Like `App.create`. `app.runSql` goes straight to the database. */
export async function createOn(store, settings) {
  const app = await App.create(settings);
  app.webhookUrl = `http://127.0.0.1:${app.env.ARCHITECT_WEBHOOK_PORT}`;
  if (store === "PostgreSQL") {
    const { url, query } = await startPostgres(app);
    app.env.ARCHITECT_DATABASE_URL = url;
    return Object.assign(app, { runSql: query });
  }
  const runSql = async (input) => {
    await outputOf("python3", ["-c", RUN_SQL, join(app.dataDir, "architect.db")], { input });
  };
  return Object.assign(app, { runSql });
}

export async function startOn(store, settings) {
  const app = await createOn(store, settings);
  return Object.assign(app, { agent: await app.connectStdio() });
}

/** Ends the stdio server, and starts another on the same data. */
export async function restart(app) {
  await app.agent.client.close();
  app.agent = await app.connectStdio();
  await app.untilListening();
}

/** Starts `architect serve role` without waiting for it, so that it can be killed at any stage. */
export function spawnRole(app, role) {
  const env = { ARCHITECT_LOG: "error", ...app.env };
  const child = spawn(ARCHITECT, ["serve", role], { env, cwd: app.folder, stdio: ["ignore", "ignore", "inherit"] });
  const exited = once(child, "exit");
  child.stop = (signal = "SIGTERM") => (child.kill(signal), exited);
  app.onStop(child.stop);
  return child;
}

export function untilTakingWebhooks(app) {
  return eventually(() => fetch(`${app.webhookUrl}/health`).then((response) => response.arrayBuffer()));
}

/** create_webhook, and waits for the port. `deliver` sends a request with the secret, or with `headers` instead. */
export async function createWebhook(app, args) {
  const webhook = await app.agent.act("automate", "create_webhook", { path: args.tool_name ?? args.pipeline, ...args });
  await untilTakingWebhooks(app);
  const withSecret = { "x-webhook-secret": args.secret ?? webhook.secret };
  const deliver = async (body, { headers = withSecret, moreHeaders, query = "", ...options } = {}) => {
    const request = { method: webhook.method, headers: { ...headers, ...moreHeaders }, ...options };
    const sent = body?.constructor === Object ? JSON.stringify(body) : body;
    const response = await fetch(`${app.webhookUrl}/webhook${webhook.path}${query}`, { ...request, body: sent });
    const bytes = Buffer.from(await response.arrayBuffer());
    const isJson = response.headers.get("content-type")?.startsWith("application/json");
    return { status: response.status, headers: response.headers, body: isJson ? JSON.parse(bytes) : bytes };
  };
  return { ...webhook, deliver };
}

/** Every run that matches `filter`, oldest first. */
export async function listRuns(app, filter) {
  const all = [];
  for (;;) {
    const { runs } = await app.human("list_runs", { ...filter, before: all.at(-1)?.id, limit: 1000 });
    all.push(...runs);
    if (runs.length < 1000) return all.toReversed();
  }
}

export const hasEnded = (run) => !["queued", "running"].includes(run.status);

/** Every run that matches `filter`, once nothing is queued or running. */
export function settledRuns(app, filter, patienceMs) {
  return eventually(async () => {
    for (const status of ["queued", "running"]) {
      assert.deepEqual((await app.human("list_runs", { status, limit: 1 })).runs, []);
    }
    // A run that goes back in the queue between those two looks is in neither.
    const runs = await listRuns(app, filter);
    assert.ok(runs.every(hasEnded));
    return runs;
  }, patienceMs);
}

/** The whole record of a run, once it has ended. */
export function endedRun(app, id, patienceMs) {
  return eventually(async () => {
    const run = await app.human("get_run", { id });
    assert.ok(hasEnded(run), `The run is still ${run.status}.`);
    return run;
  }, patienceMs);
}
