// Noticing tools that have started to misbehave, and clearing out stored packages.
import assert from "node:assert/strict";
import { after, before, describe, test } from "node:test";
import { App } from "./support/app.mjs";
import { setSecret } from "./support/function-tools.mjs";
import { bearer, send } from "./support/protocol.mjs";
import { startWithRegistry } from "./support/registry.mjs";
import { loopbackServer } from "./support/system.mjs";

const MOODY = `if (params.wait) await new Promise((done) => setTimeout(done, params.wait));
console.log("got", params.id);
if (params.fail) throw new Error("cannot handle " + params.id);
return 1`;

describe("anomalies", () => {
  let app;
  before(async () => (app = await App.start()));
  after(() => app.stop());

  const admin = (action, args) => app.agent.act("admin", action, args);
  const anomalyOf = async (name, action = "get_anomalies") =>
    (await admin(action)).anomalies.find((anomaly) => anomaly.tool_name === name);

  /** Each stretch is a number of calls and their params. */
  async function use(tool_name, ...stretches) {
    for (const [length, params] of stretches) {
      const inputs = Array.from({ length }, (_, id) => ({ id, ...params }));
      await app.agent.act("run", "batch_execute", { tool_name, inputs, concurrency: params?.wait ? 5 : 1 });
    }
    return tool_name;
  }

  /** On a busy machine any tool can also be found slow. */
  const isFailingMore = async (name) => (await anomalyOf(name))?.reasons.some((text) => /failed/.test(text)) ?? false;
  const withHistory = async (...stretches) => use(await app.install({ code: MOODY }), ...stretches);
  const FAIL = { fail: true };

  test("recent failures show, though they would vanish in a lifetime mean, and so do the tool's callers", async () => {
    const name = await withHistory([80], [10, FAIL]);
    const caller = await app.install({ code: `return callTool("${name}")`, dependencies: [name] });
    const { priority, reasons, recent, baseline, dependents } = await anomalyOf(name);
    assert.deepEqual([priority, dependents], ["high", [caller]]);
    assert.deepEqual([recent.runs, recent.failure_rate, baseline.runs, baseline.failure_rate], [20, 0.5, 70, 0]);
    assert.equal(reasons[0], "50% of its last 20 runs failed, against 0% before.");
    await use(name, [20]);
    assert.equal(await isFailingMore(name), false);
  });

  test("a tool that has become slow shows", async () => {
    const { reasons, recent } = await anomalyOf(await withHistory([5], [5, { wait: 1000 }]));
    assert.match(reasons.join(), /^Its last 5 runs took \d+ ms/);
    assert.equal(recent.failure_rate, 0);
  });

  test("too few runs, a steady rate of failure, and one failure in many do not show", async () => {
    assert.equal(await isFailingMore(await withHistory([4], [4, FAIL])), false);
    assert.equal(await isFailingMore(await withHistory([3], [3, FAIL], [3], [3, FAIL])), false);
    assert.equal(await isFailingMore(await withHistory([19], [1, FAIL])), false);
  });

  test("a cleared anomaly comes back with new failures, unless they were made the baseline", async () => {
    for (const [action, comesBack] of [
      ["clear_anomaly", true],
      ["reset_anomaly_baseline", false],
    ]) {
      const tool_name = await withHistory([5], [5, FAIL]);
      assert.equal(await isFailingMore(tool_name), true);
      await admin(action, { tool_name });
      assert.equal(await anomalyOf(tool_name), undefined);
      assert.equal(await isFailingMore(await use(tool_name, [5, FAIL])), comesBack, action);
      assert.match(await app.agent.refusal("admin", action, { tool_name: "absent" }), /not found/);
    }
  });

  test("proposals come worst first, also by the original's routes", async () => {
    const names = [await withHistory([17], [3, FAIL]), await withHistory([5], [5, FAIL])];
    const { anomalies } = await admin("get_mutation_proposals");
    const order = anomalies.map((each) => each.tool_name);
    assert.deepEqual(
      anomalies.filter((each) => names.includes(each.tool_name)).map((each) => [each.tool_name, each.priority]),
      [
        [names[1], "high"],
        [names[0], "medium"],
      ],
    );
    await app.untilListening();
    const headers = bearer(await app.token("viewer"));
    const get = async (path) => (await send(app, "GET", `/api/${path}`, { headers })).body;
    const namesAt = async (path) => (await get(path)).map((each) => each.toolName);
    assert.deepEqual(await namesAt("mutations"), order);
    assert.deepEqual((await namesAt("anomalies")).toSorted(), order.toSorted());
    assert.equal((await get("overview")).anomaliesCount, order.length);
  });

  test("the mutation context has the last failing inputs, their errors and logs, and the source", async () => {
    await setSecret(app, "KEY", "key-90d1b6f3");
    const tool_name = await withHistory([7], [7, { ...FAIL, key: "key-90d1b6f3" }]);
    const { anomaly, failures, source } = await admin("get_mutation_context", { tool_name });
    assert.deepEqual([anomaly.priority, source.code], ["high", MOODY]);
    assert.deepEqual(
      failures.map(({ params }) => params),
      [6, 5, 4, 3, 2].map((id) => ({ id, fail: true, key: "[REDACTED:KEY]" })),
    );
    const { failure, logs, version } = failures[0];
    assert.deepEqual([failure.message, failure.location.line, version], ["cannot handle 6", 3, 1]);
    assert.match(logs.join(), /got.* 6/);
  });

  test("a check runs the mocked tests again and no others, and notices when they fail or recover", async () => {
    const api = await loopbackServer(app, () => "real");
    const fetching = await app.install({
      code: `return (await fetch("${api.url}/")).body`,
      capabilities: [`net:${api.host}`],
      tests: [{ expect: "real" }, { mocks: { fetch: [{ url: "*", body: "mocked" }] }, expect: "mocked" }],
    });
    const callee = await app.install({ code: "return 1" });
    const name = await app.install({ code: `return callTool("${callee}")`, tests: [{ mocks: {}, expect: 1 }] });
    const testRuns = async () => (await app.agent.act("run", "list_runs", { tool_name: fetching })).runs.length;
    const [requests, runs] = [api.requests.length, await testRuns()];

    await app.agent.act("tool", "update_tool", { name: callee, code: "return 2" });
    assert.match((await anomalyOf(name, "run_anomaly_check")).reasons.join(), /mocked tests have failed/);
    assert.deepEqual([api.requests.length, await testRuns()], [requests, runs + 1]);
    assert.equal(await anomalyOf(fetching), undefined);
    assert.equal(await app.agent.call(name), 2);

    await app.agent.act("tool", "update_tool", { name: callee, code: "return 1" });
    assert.equal(await anomalyOf(name, "run_anomaly_check"), undefined);
  });
});

test("clearing the knowledge cache drops only the bundles that no tool version uses", async (t) => {
  const app = await startWithRegistry();
  t.after(() => app.stop());
  const admin = (action) => app.agent.act("admin", action);
  const importing = (name) => `import value from "${name}"; export default () => value`;
  await app.registry.publish(
    ...["older", "newer", "passing"].map((name) => ({ name, contents: { "index.js": `module.exports = "${name}"` } })),
  );
  assert.deepEqual(await admin("knowledge_cache_stats"), {
    bundles: 0,
    bytes: 0,
    unused_bundles: 0,
    marketplace_entries: 0,
  });
  const name = await app.install({ code: importing("older") });
  await app.agent.act("tool", "update_tool", { name, code: importing("newer") });
  const script = () => app.agent.act("run", "execute_code", { code: importing("passing") });
  assert.equal(await script(), "passing");

  const full = await admin("knowledge_cache_stats");
  assert.deepEqual([full.bundles, full.unused_bundles], [3, 1]);
  assert.deepEqual(await admin("clear_knowledge_cache"), { cleared: 1 });
  const left = await admin("knowledge_cache_stats");
  assert.deepEqual([left.bundles, left.unused_bundles, left.bytes < full.bytes], [2, 0, true]);
  assert.equal(await script(), "passing");

  await app.agent.client.close();
  await app.registry.stop();
  app.agent = await app.connectStdio();
  assert.equal(await app.agent.call(name), "newer");
  await app.agent.act("tool", "rollback_tool", { name, version: 1 });
  assert.equal(await app.agent.call(name), "older");
});
