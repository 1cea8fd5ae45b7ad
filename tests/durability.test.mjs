// Nothing that was acknowledged is lost, and nothing whose outcome is unknown is repeated.
import assert from "node:assert/strict";
import { randomInt } from "node:crypto";
import { after, before, describe, test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { App } from "./support/app.mjs";
import { serveRunner, useNatsAndPostgres } from "./support/servers.mjs";
import { eventually, loopbackServer } from "./support/system.mjs";

const KILLS = 50;

/** Each kind of write. It goes through `act`, and gives the check that it is still there. */
const WRITES = {
  async tool(act, n) {
    await act("create_tool", { name: `made_${n}`, description: "Made", code: `return ${n}`, force: true });
    return async () => assert.equal((await act("run_tool", { name: `made_${n}` })).result, n);
  },
  async update(act, n) {
    const { version } = await act("update_tool", { name: "updated", code: `return ${n}` });
    return async () => {
      const { code, live_version } = await act("get_tool_source", { name: "updated", version });
      assert.deepEqual([code, live_version >= version], [`return ${n}`, true]);
    };
  },
  async approval(act, n) {
    const name = `approved_${n}`;
    await act("create_tool", { name, description: "Made", code: "return 1", capabilities: ["env:X"], force: true });
    await act("grant_approval", { name, digest: (await act("review_tool", { name })).digest });
    return async () => assert.equal((await act("run_tool", { name })).result, 1);
  },
  async secret(act, n) {
    const value = `value-${n}-of-a-secret`;
    await act("set_secret", { name: `S${n}`, value });
    // Only a value that decrypts is redacted.
    return async () =>
      assert.equal((await act("run_tool", { name: "echo", params: { value } })).result, `[REDACTED:S${n}]`);
  },
  async state(act, n) {
    assert.equal((await act("run_tool", { name: "keeper", params: { key: `k${n}`, value: n } })).result, n);
    return async () => assert.equal((await act("run_tool", { name: "keeper", params: { key: `k${n}` } })).result, n);
  },
};

test(`kill -9 at ${KILLS} random moments during writes loses nothing that was acknowledged`, async (t) => {
  const app = await App.create();
  t.after(() => app.stop());
  let server = await app.serve();
  const act = (action, args) => app.human(action, args);
  const keeper = `if ("value" in params) await state.set(params.key, params.value); return state.get(params.key)`;
  for (const [name, code] of Object.entries({ updated: "return 0", echo: "return params.value", keeper })) {
    await act("create_tool", { name, description: name, code });
  }

  const checks = [];
  let count = 0;
  for (let kill = 0; kill < KILLS; kill++) {
    const acknowledged = new Set();
    const writers = Object.values(WRITES).map(async (write) => {
      try {
        for (;;) {
          checks.push(await write(act, ++count));
          acknowledged.add(write);
          // Leaves the other kinds room, and keeps the number of checks down.
          await sleep(randomInt(30));
        }
      } catch (error) {
        // This is how fetch fails when the server has gone.
        if (!(error instanceof TypeError && error.cause)) throw error;
      }
    });
    const writing = Promise.all(writers);
    await Promise.race([writing, eventually(() => assert.ok(acknowledged.size >= (kill % writers.length) + 1))]);
    await sleep(randomInt(40));
    await server.stop("SIGKILL");
    await writing;
    server = await app.serve();
  }

  t.diagnostic(`${checks.length} writes were acknowledged`);
  assert.ok(checks.length >= 3 * KILLS);
  for (const check of checks) await check();
  assert.deepEqual((await act("get_system_status")).quarantined, []);
  const { versions } = await act("list_versions", { name: "updated" });
  assert.deepEqual(
    versions.map(({ version }) => version),
    versions.map((_, index) => versions.length - index),
  );
});

describe("runs that lose a process", { concurrency: true }, () => {
  /** A tool that tells a server it has started, and then waits for an answer that never comes. */
  async function startEndlessRun(app) {
    const api = await loopbackServer(app, () => {});
    const name = await app.install({
      code: `await fetch("${api.url}/", { method: "POST" }); return 1`,
      capabilities: [`net:${api.host}`],
      timeout_ms: 600_000,
    });
    const calling = app.agent.failure(name);
    calling.catch(() => {});
    await eventually(() => assert.equal(api.requests.length, 1));
    await eventually(async () => assert.equal((await app.agent.lastRun(name)).status, "running"));
    return { api, name, calling };
  }

  test("a run whose runner is killed has an unknown outcome, and another runner does not repeat it", async (t) => {
    const app = await App.create();
    t.after(() => app.stop());
    await useNatsAndPostgres(app);
    const runner = await serveRunner(app);
    app.agent = await app.connectStdio();
    const { api, name, calling } = await startEndlessRun(app);
    await serveRunner(app);
    await runner.stop("SIGKILL");

    assert.match(await calling, /Outcome unknown: .* it was not run again/);
    assert.equal(await app.agent.evaluate("return 1"), 1);
    const { runs } = await app.agent.act("run", "list_runs", { tool_name: name });
    assert.deepEqual([runs.map((run) => run.status), api.requests.length], [["outcome_unknown"], 1]);
  });

  test("a run whose whole server is killed is recorded as unknown by the next, and not repeated", async (t) => {
    const app = await App.start();
    t.after(() => app.stop());
    const { api, name, calling } = await startEndlessRun(app);
    process.kill(app.agent.pid, "SIGKILL");
    await assert.rejects(calling);
    const next = await app.connectStdio();
    await eventually(async () => assert.equal((await next.lastRun(name)).status, "outcome_unknown"), 60_000);
    assert.equal(api.requests.length, 1);
  });
});

describe("messages over NATS's 1 MB default", () => {
  const text = "é0123456".repeat(250_000);
  let app;
  before(async () => {
    app = await App.create();
    await useNatsAndPostgres(app);
    await serveRunner(app);
    app.agent = await app.connectStdio();
  });
  after(() => app.stop());

  test("a 2 MB argument and result pass whole, through callTool too", async () => {
    const echo = await app.install({ code: "return params.text" });
    const outer = await app.install({ code: `return callTool("${echo}", params)` });
    for (const name of [echo, outer]) {
      assert.ok((await app.human("run_tool", { name, params: { text } })).result === text);
      const { run_id: id } = await app.agent.call(name, { text });
      const { page } = await app.agent.act("run", "get_run", { id, offset: 0, max_bytes: 3e6 });
      assert.ok(JSON.parse(page.text) === text);
    }
  });

  test("a 2 MB log is cut at the log limit", async () => {
    const name = await app.install({ code: `for (let n = 0; n < 200; n++) console.log("x".repeat(10000)); return 1` });
    const { result, logs } = await app.human("run_tool", { name });
    assert.equal(result, 1);
    assert.match(logs.at(-1), /log limit/);
  });

  test("params past their own limit are refused by its name", async () => {
    const name = await app.install({ code: "return 1" });
    assert.match(await app.agent.failure(name, { text: text.repeat(6) }), /over the size limit of 12 MB/);
  });
});
