// Architect on each of its databases, with a way to change rows behind its back.
import assert from "node:assert/strict";
import { join } from "node:path";
import { App } from "./app.mjs";
import { startPostgres } from "./servers.mjs";
import { runProgram } from "./system.mjs";

export const STORES = ["SQLite", "PostgreSQL"];

const RUN_SQL = "import sqlite3, sys; sqlite3.connect(sys.argv[1], timeout=30).executescript(sys.stdin.read())";

/** Like `App.create`. `app.runSql` goes straight to the database. */
export async function createOn(store, settings) {
  const app = await App.create(settings);
  if (store === "PostgreSQL") {
    const { url, query } = await startPostgres(app);
    app.env.ARCHITECT_DATABASE_URL = url;
    return Object.assign(app, { runSql: query });
  }
  const runSql = async (input) => {
    const { code, stderr } = await runProgram("python3", ["-c", RUN_SQL, join(app.dataDir, "architect.db")], { input });
    assert.equal(code, 0, stderr);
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
