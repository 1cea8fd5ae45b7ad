// Runs, statistics, the audit log and /health, on each database.
import assert from "node:assert/strict";
import { join } from "node:path";
import { after, before, describe, test } from "node:test";
import { App } from "./support/app.mjs";
import { send } from "./support/protocol.mjs";
import { serveRunner, startNats } from "./support/servers.mjs";
import { STORES, restart, startOn } from "./support/stores.mjs";
import { eventually } from "./support/system.mjs";

const FICKLE = {
  code: `console.log("n is", params.n);\nif (params.n < 0) throw new Error("negative");\nreturn params.n`,
};
const AUDIT_MAX_ROWS = 30;

for (const store of STORES) {
  describe(`on ${store}`, () => {
    let app;
    before(async () => (app = await startOn(store, { ARCHITECT_AUDIT_MAX_ROWS: `${AUDIT_MAX_ROWS}` })));
    after(() => app.stop());

    const runs = async (args) => (await app.agent.act("run", "list_runs", args)).runs;
    const audit = async (args) => (await app.agent.act("admin", "get_audit_logs", args)).entries;
    const statsOf = async (name) => (await app.agent.act("admin", "get_tool_stats", { name })).stats;

    test("a run's record says who ran which version with what, and how it ended", async () => {
      const name = await app.install(FICKLE);
      await app.agent.call(name, { n: 1 });
      const { id, started_at, duration_ms, ...record } = await app.agent.lastRun(name);
      assert.deepEqual(record, {
        tool_name: name,
        version: 1,
        trigger: "call",
        actor: "stdio:test-client",
        status: "succeeded",
        preview: "1",
        params: { n: 1 },
        result: 1,
        logs: ["[LOG] n is 1"],
        requests: [],
        calls: [],
      });
      assert.ok(id && Date.parse(started_at) > 0 && duration_ms > 0);

      await app.human("run_tool", { name, params: { n: -1 } });
      const { actor, status, failure } = await app.agent.lastRun(name);
      assert.deepEqual([actor, status], ["token:human", "failed"]);
      assert.deepEqual([failure.kind, failure.message, failure.location.line], ["thrown", "negative", 2]);
      assert.match(await app.agent.refusal("run", "get_run", { id: "none" }), /no run with that id/);
    });

    test("NUL characters in params, logs, results and errors are recorded, and lose no other record", async () => {
      const code = "console.log(params.text); if (params.fail) throw new Error(params.text); return params.text";
      const [name, text] = [await app.install({ code }), "a\0b"];
      await app.agent.failure(name, { text, fail: true });
      assert.equal(await app.agent.call(name, { text }), text);
      assert.deepEqual(
        (await runs({ tool_name: name })).map((run) => run.status),
        ["succeeded", "failed"],
      );
      assert.equal((await app.agent.lastRun(name)).result, text);
      assert.match(await app.agent.refusal("run", "run_tool", { name: text }), /not found/);
    });

    test("nested calls and scripts are recorded as what they are", async () => {
      const name = await app.install(FICKLE);
      const code = `return [await callTool("${name}", { n: 1 }), await callTool("${name}", { n: 2 })]`;
      await app.agent.act("run", "execute_code", { code });
      const script = await app.agent.lastRun("execute_code");
      assert.deepEqual([script.trigger, script.code], ["script", code]);
      assert.deepEqual(
        script.calls.map((call) => [call.tool_name, call.trigger, call.parent_id, call.preview]),
        ["1", "2"].map((preview) => [name, "call_tool", script.id, preview]),
      );
      assert.deepEqual((await app.human("repeat_run", { id: script.id })).result, [1, 2]);
    });

    test("runs are listed newest first, filtered and in pages", async () => {
      const name = await app.install({ ...FICKLE, tests: [{ input: { n: 0 } }] });
      for (const n of [1, -2, 3, 4]) await app.agent.raw(name, { n });
      const previews = async (args) => (await runs({ tool_name: name, ...args })).map((run) => run.preview);
      assert.deepEqual(await previews(), ["4", "3", "negative", "1", "0"]);
      assert.deepEqual(await previews({ status: "failed" }), ["negative"]);
      assert.deepEqual(await previews({ trigger: "test" }), ["0"]);
      const [, second] = await runs({ tool_name: name, limit: 2 });
      assert.deepEqual(await previews({ before: second.id, limit: 2 }), ["negative", "1"]);
    });

    test("statistics count every call of every replica and no test, and outlast a restart", async () => {
      const name = await app.install({ ...FICKLE, tests: [{ input: { n: 0 } }] });
      assert.deepEqual(await statsOf(name), []);
      const other = await app.connectStdio();
      await Promise.all(Array.from({ length: 60 }, (_, n) => (n % 2 ? other : app.agent).raw(name, { n: n - 10 })));
      await Promise.all([other.client.close(), restart(app)]);
      const [{ total_calls, successful_calls, failed_calls, last_failure }] = await statsOf(name);
      assert.deepEqual([total_calls, successful_calls, failed_calls, last_failure], [60, 50, 10, "negative"]);
      assert.equal((await runs({ tool_name: name, trigger: "call", limit: 100 })).length, 60);
    });

    test("the overview's periods add up to the statistics", async () => {
      const name = await app.install(FICKLE);
      await app.agent.failure(name, { n: -1 });
      const stats = await statsOf();
      const { periods, failing_tools } = await app.human("get_overview", { hours: 1 });
      const sum = (rows, field) => rows.reduce((total, row) => total + row[field], 0);
      assert.equal(sum(periods, "calls"), sum(stats, "total_calls"));
      assert.equal(sum(periods, "failures"), sum(stats, "failed_calls"));
      assert.deepEqual([periods.length, failing_tools[0].name], [60, name]);
    });

    test("the audit log says who did what, newest first, and outlives the tool", async () => {
      const name = await app.install({ ...FICKLE, capabilities: ["env:UNUSED"] });
      for (const n of [1, -1]) await app.agent.raw(name, { n });
      for (const action of ["run_tests", "revoke_permissions", "delete_tool"]) await app.human(action, { name });
      const [byAgent, byPerson] = ["stdio:test-client", "token:human"];
      const story = (await audit({ tool_name: name })).map((entry) => [entry.action, entry.actor]);
      assert.deepEqual(story, [
        ["tool_deleted", byPerson],
        ["permissions_revoked", byPerson],
        ["tests_run", byPerson],
        ["tool_execution_failed", byAgent],
        ["tool_executed", byAgent],
        ["tool_activated", byPerson],
        ["permissions_approved", byPerson],
        ["tool_created", byAgent],
      ]);
      const [{ details }] = await audit({ tool_name: name, action: "permissions_approved" });
      const [{ digest }] = (await app.agent.act("tool", "list_versions", { name })).versions;
      assert.deepEqual(details, { version: 1, digest, capabilities: ["env:UNUSED"] });
      const page = await audit({ tool_name: name, offset: 2, limit: 2, changes_only: true });
      assert.deepEqual(
        page.map((entry) => entry.action),
        ["tests_run", "tool_activated"],
      );
    });

    test("the audit log keeps its newest ARCHITECT_AUDIT_MAX_ROWS changes, and calls push none out", async () => {
      const name = await app.install({ code: "return 1" });
      const reasons = Array.from({ length: AUDIT_MAX_ROWS + 5 }, (_, n) => `reason ${n}`);
      for (const reason of reasons)
        await app.agent.act("tool", "mark_tool_deprecated", { name, deprecated: true, reason });
      await Promise.all(reasons.map(() => app.agent.call(name)));
      const kept = await audit({ changes_only: true, limit: 1000 });
      assert.deepEqual(
        kept.map((entry) => entry.details.reason),
        reasons.slice(5).toReversed(),
      );
    });
  });
}

describe("/health", () => {
  const HEALTHY = { gateway: true, database: true, bus: true, "sandbox-runner": true, jail: true };
  const healthOf = (app) => send(app, "GET", "/health");

  test("it answers anyone, under any Host, with the original's fields", async (t) => {
    const app = await App.start();
    t.after(() => app.stop());
    await app.install({ code: "return 1" });
    await app.agent.create({ code: "return 1", capabilities: ["env:UNUSED"] });
    await app.untilListening();
    const { status, body } = await send(app, "GET", "/health", { headers: { host: "probe.test" } });
    const { uptimeSeconds, ...rest } = body;
    assert.deepEqual([status, typeof uptimeSeconds], [200, "number"]);
    assert.deepEqual(rest, { status: "ok", activeTools: 1, pid: app.agent.pid, services: HEALTHY });
  });

  test("it is 503 without a jail, and keeps the cause from strangers", async (t) => {
    const app = await App.create();
    t.after(() => app.stop());
    await app.serve(undefined, { ARCHITECT_NSJAIL: join(app.folder, "absent") });
    const { status, body, text } = await healthOf(app);
    assert.deepEqual([status, body.status, body.services], [503, "degraded", { ...HEALTHY, jail: false }]);
    assert.doesNotMatch(text, /absent/);
  });

  test("it follows a runner that comes and goes", async (t) => {
    const app = await App.create();
    t.after(() => app.stop());
    app.env.ARCHITECT_NATS_URL = (await startNats(app)).url;
    await app.serve("gateway");
    const withoutRunner = { ...HEALTHY, "sandbox-runner": false, jail: false };
    assert.deepEqual((await healthOf(app)).body.services, withoutRunner);
    const runner = await serveRunner(app);
    await eventually(async () => assert.equal((await healthOf(app)).status, 200));
    await runner.stop();
    await eventually(async () => assert.deepEqual((await healthOf(app)).body.services, withoutRunner));
  });
});
