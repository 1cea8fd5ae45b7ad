// Runs that go on while their caller does something else, or has gone.
import assert from "node:assert/strict";
import { after, before, describe, test } from "node:test";
import { bearer, send } from "./support/protocol.mjs";
import { serveRunner, startNats } from "./support/servers.mjs";
import { createOn, endedRun, listRuns, spawnRole, startOn } from "./support/stores.mjs";
import { eventually, loopbackServer } from "./support/system.mjs";

/** A tool that logs, calls a server, and gives its answer, which comes once `release` is called. */
async function blockedTool(app, more) {
  const { promise, resolve } = Promise.withResolvers();
  const api = await loopbackServer(app, () => promise);
  const name = await app.install({
    code: `console.log("waiting"); return (await fetch("${api.url}/", { method: "POST" })).body.answer`,
    capabilities: [`net:${api.host}`],
    timeout_ms: 600_000,
    ...more,
  });
  const untilStarted = () => eventually(() => assert.equal(api.requests.length, 1));
  return { name, api, untilStarted, release: () => resolve({ answer: 42 }) };
}

async function enqueue(app, name, params) {
  const { run_id, status } = await app.agent.act("run", "run_tool", { name, params, background: true });
  assert.equal(status, "queued");
  return run_id;
}

describe("runs in the background", { concurrency: true }, () => {
  describe("on a server that stays up", { concurrency: true }, () => {
    let app;
    before(async () => (app = await startOn("SQLite")));
    after(() => app.stop());

    test("a run can be watched while it goes, and its result read afterwards", async () => {
      const { name, release } = await blockedTool(app);
      const id = await enqueue(app, name, { a: 1 });
      await eventually(async () => {
        const { status, logs } = await app.agent.act("run", "get_run", { id });
        assert.deepEqual([status, logs], ["running", ["[LOG] waiting"]]);
      });
      release();
      const { result, params } = await endedRun(app, id);
      assert.deepEqual([result, params], [42, { a: 1 }]);
      const { runs } = await app.agent.act("run", "list_runs", { tool_name: name });
      assert.deepEqual(
        runs.map((run) => [run.id, run.trigger, run.status, run.preview, run.duration_ms > 0]),
        [[id, "background", "succeeded", "42", true]],
      );
    });

    test("cancel_run stops a run and its request, once", async () => {
      const { name, api, untilStarted } = await blockedTool(app);
      const id = await enqueue(app, name);
      await untilStarted();
      await app.agent.act("run", "cancel_run", { id });
      assert.equal((await endedRun(app, id)).status, "cancelled");
      await eventually(() => assert.ok(api.requests[0].socket.destroyed));
      assert.match(await app.agent.refusal("run", "cancel_run", { id }), /ended already/);
    });

    test("a tool that cannot run is refused at once, not queued", async () => {
      const { name } = await app.agent.create({ code: "return 1", capabilities: ["env:X"] });
      const refusal = (args) => app.agent.refusal("run", "run_tool", { ...args, background: true });
      assert.match(await refusal({ name }), /needs a person's approval/);
      assert.match(await refusal({ name: "no_such_tool" }), /no_such_tool/);
      assert.deepEqual(await listRuns(app, { tool_name: name }), []);
    });

    test("a client hears of a call's progress, and cancels its run by giving up", async () => {
      const { name, untilStarted } = await blockedTool(app);
      const [messages, giveUp] = [[], new AbortController()];
      const options = { signal: giveUp.signal, onprogress: ({ message }) => messages.push(message) };
      const rejected = assert.rejects(app.agent.client.callTool({ name, arguments: {} }, options));
      await untilStarted();
      await eventually(() => assert.ok(messages.includes("[LOG] waiting")));
      giveUp.abort();
      await rejected;
      await eventually(async () => assert.equal((await app.agent.lastRun(name)).status, "cancelled"));
    });
  });

  test("a slow call turns into a run id, and its run goes on", async (t) => {
    const app = await startOn("SQLite", { ARCHITECT_REPLY_WITHIN_SECONDS: "1" });
    t.after(() => app.stop());
    const { name, api, release } = await blockedTool(app);
    await app.human("create_pipeline", { name: "slow", description: "Waits", steps: [{ tool: name, params: {} }] });
    const handles = await Promise.all([
      app.agent.call(name),
      app.agent.act("run", "run_tool", { name }),
      app.agent.act("run", "execute_pipeline", { name: "slow" }),
      app.connectHttp().then((agent) => agent.call(name)),
    ]);
    release();
    for (const { run_id, status } of handles) {
      assert.deepEqual([status, (await endedRun(app, run_id)).result], ["running", 42]);
    }
    assert.equal(api.requests.length, handles.length);
  });

  test("a slow call turns into a task for a client that has them, which can be polled and cancelled", async (t) => {
    const app = await startOn("SQLite", { ARCHITECT_REPLY_WITHIN_SECONDS: "1" });
    t.after(() => app.stop());
    const { token } = await app.human("create_token", { role: "agent" });
    const _meta = {
      "io.modelcontextprotocol/protocolVersion": "2026-07-28",
      "io.modelcontextprotocol/clientInfo": { name: "poller", version: "1" },
      "io.modelcontextprotocol/clientCapabilities": { extensions: { "io.modelcontextprotocol/tasks": {} } },
    };
    async function ask(method, params) {
      const headers = {
        ...bearer(token),
        accept: "application/json, text/event-stream",
        "mcp-protocol-version": "2026-07-28",
        "mcp-method": method,
        "mcp-name": params.name ?? params.taskId,
      };
      const body = { jsonrpc: "2.0", id: 1, method, params: { ...params, _meta } };
      const { text } = await send(app, "POST", "/mcp", { headers, body });
      const { result } = JSON.parse(/\{.*\}/.exec(text)[0]);
      assert.ok(result, text);
      return result;
    }
    const [finishing, endless] = [await blockedTool(app), await blockedTool(app)];
    const [kept, dropped] = await Promise.all([finishing, endless].map(({ name }) => ask("tools/call", { name })));
    assert.equal((await ask("tasks/get", { taskId: kept.taskId })).status, "working");
    await ask("tasks/update", { taskId: kept.taskId, inputResponses: {} });

    finishing.release();
    await ask("tasks/cancel", { taskId: dropped.taskId });
    await eventually(async () => {
      const { status, result } = await ask("tasks/get", { taskId: kept.taskId });
      assert.deepEqual([status, result?.content[0].text], ["completed", "42"]);
      assert.equal((await ask("tasks/get", { taskId: dropped.taskId })).status, "cancelled");
    });
  });

  test("the status names a scheduler or webhook service that is needed and missing", async (t) => {
    const app = await createOn("SQLite");
    t.after(() => app.stop());
    app.env.ARCHITECT_NATS_URL = (await startNats(app)).url;
    await Promise.all([app.serve("gateway"), serveRunner(app)]);
    app.agent = await app.connectHttp();
    const down = async () =>
      (await app.human("get_system_status")).services.filter((each) => !each.healthy).map((each) => each.name);
    const tool_name = await app.install({ code: "return 1" });
    assert.deepEqual(await down(), []);
    await app.human("create_schedule", { tool_name, cron: "@yearly" });
    await app.human("create_webhook", { tool_name, path: "/hook" });
    assert.deepEqual(await down(), ["scheduler", "webhook"]);
    ["scheduler", "webhook"].forEach((role) => spawnRole(app, role));
    await eventually(async () => assert.deepEqual(await down(), []));
  });

  test("queued runs wait for a runner and survive kill -9, unless they were cancelled", async (t) => {
    const app = await createOn("PostgreSQL");
    t.after(() => app.stop());
    app.env.ARCHITECT_NATS_URL = (await startNats(app)).url;
    const gateway = await app.serve("gateway");
    app.agent = await app.connectHttp();
    const name = await app.install({ code: `await state.set(params.key, true); return params.key` });
    const [kept, dropped] = [await enqueue(app, name, { key: "kept" }), await enqueue(app, name, { key: "dropped" })];
    const failures = (await app.human("get_audit_logs", { tool_name: name })).entries.filter(
      (entry) => entry.action === "tool_execution_failed",
    );
    assert.deepEqual(failures, []);
    await app.agent.act("run", "cancel_run", { id: dropped });
    assert.equal((await endedRun(app, dropped)).status, "cancelled");
    const { entries } = await app.human("get_audit_logs", { tool_name: name, action: "tool_execution_failed" });
    assert.deepEqual(
      entries.map((entry) => entry.details.run_id),
      [dropped],
    );
    await gateway.stop("SIGKILL");

    await Promise.all([app.serve("gateway"), serveRunner(app)]);
    const { status, result } = await endedRun(app, kept, 60_000);
    assert.deepEqual([status, result], ["succeeded", "kept"]);
    assert.equal((await endedRun(app, dropped)).status, "cancelled");
  });

  test("after kill -9, a pipeline goes on from its last step, and a started tool is not repeated", async (t) => {
    const app = await startOn("SQLite");
    t.after(() => app.stop());
    const [alone, step] = [await blockedTool(app), await blockedTool(app)];
    const first = await app.install({ code: `return "first"` });
    const last = await app.install({ code: "return params" });
    const steps = [
      { tool: first, params: {}, outputAs: "early" },
      { tool: step.name, params: {} },
      { tool: last, params: { early: "$early.result", late: "$prev.result" } },
    ];
    await app.human("create_pipeline", { name: "three", description: "Three steps", steps });
    const { run_id } = await app.agent.act("run", "execute_pipeline", { name: "three", background: true });
    const aloneId = await enqueue(app, alone.name);
    await Promise.all([alone.untilStarted(), step.untilStarted()]);
    await eventually(async () => assert.equal((await app.agent.lastRun(first)).status, "succeeded"));
    process.kill(app.agent.pid, "SIGKILL");
    await eventually(() => assert.rejects(fetch(`${app.url}/health`)));
    [alone, step].forEach((tool) => tool.release());

    app.agent = await app.connectStdio();
    await app.untilListening();
    assert.deepEqual((await endedRun(app, run_id, 60_000)).result, { early: "first", late: 42 });
    assert.equal((await listRuns(app, { tool_name: first })).length, 1);
    assert.equal((await endedRun(app, aloneId, 60_000)).status, "outcome_unknown");
    assert.equal(alone.api.requests.length, 1);
  });
});
