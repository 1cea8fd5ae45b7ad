// A tool's cache, retry and rate limit, and the batches and aliases that run it.
import assert from "node:assert/strict";
import { after, before, describe, test } from "node:test";
import { textOf } from "./support/agent.mjs";
import { App } from "./support/app.mjs";
import { STORES, startOn } from "./support/stores.mjs";
import { eventually, loopbackServer } from "./support/system.mjs";

/** Gives how often its code has run. It throws until that is more than `params.failures`. */
const COUNTER = `const runs = ((await state.get("runs")) ?? 0) + 1;
  await state.set("runs", runs);
  if (runs <= params.failures) throw new Error("try " + runs);
  return runs`;
const cache = { ttlSeconds: 600 };
const retry = { maxAttempts: 3, backoff: "exponential", initialDelayMs: 1, maxDelayMs: 5 };

let app;
before(async () => (app = await App.start()));
after(() => app.stop());

const counter = (policies) => app.install({ code: COUNTER, ...policies });
const update = (name, fields) => app.agent.act("tool", "update_tool", { name, ...fields });
const run = (action, args) => app.agent.act("run", action, args);

async function callInTurn(name, inputs) {
  const results = [];
  for (const input of inputs) results.push(await app.agent.call(name, input));
  return results;
}

describe("the cache", () => {
  for (const store of STORES) {
    test(`is shared between processes, counted and cleared, on ${store}`, async (t) => {
      const own = await startOn(store);
      t.after(() => own.stop());
      const admin = (action, args) => own.agent.act("admin", action, args);
      const [first, second] = [
        await own.install({ code: COUNTER, cache }),
        await own.install({ code: COUNTER, cache }),
      ];
      assert.equal(textOf(await own.agent.raw(first)), "1");
      const other = await own.connectStdio();
      assert.equal(textOf(await other.raw(first)), "1\n\n(cached)");
      for (const n of [1, 2]) await own.agent.call(second, { n });
      const stats = { totalEntries: 3, hits: 1, misses: 3, hitRate: 25, entriesByTool: { [first]: 1, [second]: 2 } };
      await eventually(async () => assert.deepEqual(await admin("cache_stats"), stats));

      assert.deepEqual(await admin("clear_cache", { tool_name: first }), { cleared: 1 });
      assert.deepEqual([await other.call(first), await other.call(second, { n: 1 })], [2, 1]);
      assert.deepEqual(await admin("clear_cache"), { cleared: 3 });
    });
  }

  test("is keyed by the whole input, in whatever order its keys come", async () => {
    const inputs = [
      { a: 1, deep: { x: [1], y: 2 } },
      { deep: { y: 2, x: [1] }, a: 1 },
      { a: 1, deep: { x: [2], y: 2 } },
      { a: "1", deep: { x: [1], y: 2 } },
    ];
    assert.deepEqual(await callInTurn(await counter({ cache }), inputs), [1, 1, 2, 3]);
  });

  test("is keyed by keyFields alone if there are any, and still checks the rest", async () => {
    const schema = { type: "object", properties: { id: {}, trace: { type: "string" } } };
    const name = await counter({ schema, cache: { ...cache, keyFields: ["id"] } });
    const inputs = [{ id: { n: 1 }, trace: "a" }, { id: { n: 1 }, trace: "b" }, { id: { n: 2 } }];
    assert.deepEqual(await callInTurn(name, inputs), [1, 1, 2]);
    assert.match(await app.agent.failure(name, { id: { n: 1 }, trace: 5 }), /^Invalid params/);
  });

  test("with a misspelt key field, which all calls would share, is refused", async () => {
    const schema = { type: "object", properties: { id: {} } };
    const args = { name: await counter({ schema }), cache: { ...cache, keyFields: ["di"] } };
    assert.match(await app.agent.refusal("tool", "update_tool", args), /keyFields names 'di'/);
  });

  test("can be set by an update, and never answers for another version", async () => {
    const name = await counter();
    assert.deepEqual(await callInTurn(name, [{}, {}]), [1, 2]);
    await update(name, { cache });
    assert.deepEqual(await callInTurn(name, [{}, {}]), [3, 3]);
    await update(name, { code: `${COUNTER} * 10` });
    assert.deepEqual(await callInTurn(name, [{}, {}]), [40, 40]);
  });

  test("does not answer for a new tool with a deleted one's name", async () => {
    const name = await app.install({ code: `return "old"`, cache });
    await app.agent.call(name);
    await app.agent.act("tool", "delete_tool", { name });
    await app.install({ name, code: `return "new"`, cache });
    assert.equal(await app.agent.call(name), "new");
  });

  test("is removed by a ttlSeconds of 0", async () => {
    const name = await counter({ cache });
    await update(name, { description: "Still cached" });
    assert.deepEqual(await callInTurn(name, [{}, {}]), [1, 1]);
    await update(name, { cache: { ttlSeconds: 0 } });
    assert.deepEqual(await callInTurn(name, [{}, {}]), [2, 3]);
  });

  test("keeps no failure", async () => {
    const name = await counter({ cache });
    assert.match(await app.agent.failure(name, { failures: 1 }), /try 1/);
    assert.deepEqual(await callInTurn(name, [{ failures: 1 }, { failures: 1 }]), [2, 2]);
  });

  test("forgets a result when its time is up", async () => {
    const name = await counter({ cache: { ttlSeconds: 1 } });
    assert.equal(await app.agent.call(name), 1);
    await eventually(async () => assert.equal(await app.agent.call(name), 2));
  });

  test("answers callTool too, but not once the tool is revoked", async () => {
    const name = await counter({ cache });
    assert.equal(await app.agent.call(name), 1);
    assert.equal(await app.agent.evaluate(`return callTool("${name}", {})`), 1);
    await app.agent.act("tool", "revoke_permissions", { name });
    assert.match(await app.agent.failure(name), /was revoked/);
  });

  test("is not filled by a test", async () => {
    const name = await counter({ cache, tests: [{ mocks: { state: { runs: 41 } }, expect: 42 }] });
    assert.equal(await app.agent.call(name), 1);
  });
});

describe("retry", () => {
  test("tries again within one run, and says what failed", async () => {
    const name = await counter({ retry });
    const text = textOf(await app.agent.raw(name, { failures: 2 }));
    assert.match(text, /^3\s+Attempt 1 failed: try 1\s+Attempt 2 failed: try 2$/);
    const { runs } = await run("list_runs", { tool_name: name });
    assert.deepEqual(
      runs.map((each) => each.status),
      ["succeeded"],
    );
  });

  test("can be set by an update, and stops after maxAttempts in all", async () => {
    const name = await counter();
    assert.match(await app.agent.failure(name, { failures: 99 }), /^Execution Error: try 1\b/);
    await update(name, { retry: { ...retry, backoff: "linear" } });
    assert.match(await app.agent.failure(name, { failures: 99 }), /^Execution Error: try 4\b/);
    assert.equal(await app.agent.call(name), 5);
  });

  test("ends when the run is cancelled between tries", async () => {
    const name = await counter({ retry: { ...retry, initialDelayMs: 30_000, maxDelayMs: 30_000 } });
    const failing = app.agent.failure(name, { failures: 1 });
    const { id } = await eventually(() => app.agent.lastRun(name));
    await run("cancel_run", { id });
    await failing;
    assert.equal((await run("get_run", { id })).status, "cancelled");
  });

  test("ends when the tool is revoked during a try", async () => {
    const api = await loopbackServer(app, () => app.agent.act("tool", "revoke_permissions", { name }));
    const code = `await fetch("${api.url}/"); throw new Error("no")`;
    const name = await app.install({ code, capabilities: [`net:${api.host}`], retry });
    await app.agent.failure(name);
    assert.equal(api.requests.length, 1);
  });

  test("repeats an approved tool's effects only after a new approval", async () => {
    const name = await counter({ capabilities: ["env:UNUSED"] });
    assert.equal((await update(name, { retry })).status, "needs_approval");
    assert.match(await app.agent.failure(name, { failures: 99 }), /^Execution Error: try 1\b/);
  });

  test("that makes no sense is refused", async () => {
    for (const [wrong, advice] of [
      [{ maxAttempts: 1_000_000 }, /at most 20 attempts/],
      [{ backoff: "sideways" }, /linear/],
    ]) {
      const args = { name: "senseless", description: "Wrong", code: "return 1", retry: { ...retry, ...wrong } };
      assert.match(await app.agent.refusal("tool", "create_tool", args), advice);
    }
  });
});

describe("a rate limit", () => {
  test("is checked before the cache", async () => {
    const name = await counter({ cache, rate_limit_per_minute: 2 });
    assert.deepEqual(await callInTurn(name, [{}, {}]), [1, 1]);
    assert.match(await app.agent.failure(name), /^Rate limit: /);
  });

  test("is shared by aliases, pipelines and batches", async () => {
    const name = await app.install({ code: "return 1", rate_limit_per_hour: 4 });
    await run("create_alias", { alias: "limited", target_tool: name });
    await run("create_pipeline", { name: "limited", description: "One step", steps: [{ tool: name }] });
    await run("execute_alias", { alias: "limited" });
    await run("execute_pipeline", { name: "limited" });
    const { succeeded, results } = await run("batch_execute", { tool_name: name, inputs: [{}, {}, {}, {}, {}] });
    assert.deepEqual([succeeded, results.filter(({ error }) => error?.startsWith("Rate limit: ")).length], [2, 3]);
    assert.match(await app.agent.refusal("run", "execute_alias", { alias: "limited" }), /^Rate limit: /);
    assert.match(await app.agent.refusal("run", "execute_pipeline", { name: "limited" }), /Rate limit: /);
  });
});

describe("a batch", () => {
  test("goes on past failures, keeps the order of its inputs, and records each run", async () => {
    const name = await app.install({
      code: `if (params.n === 0) throw new Error("zero"); return 12 / params.n`,
      schema: { type: "object", properties: { n: { type: "number" } } },
    });
    const inputs = JSON.stringify([1, 0, "two", 3].map((n) => ({ n })));
    const { results, ...totals } = await run("batch_execute", { tool_name: name, inputs });
    assert.deepEqual(totals, { total: 4, succeeded: 2, failed: 2 });
    assert.deepEqual([results[0], results[3]], [{ result: 12 }, { result: 4 }]);
    assert.match(results[1].error, /^zero/);
    assert.match(results[2].error, /^Invalid params/);
    const batch = await app.agent.lastRun(`batch:${name}`);
    const { trigger, parent_id, params } = await run("get_run", { id: results[1].run_id });
    assert.deepEqual([trigger, parent_id, params, batch.calls.length], ["batch", batch.id, { n: 0 }, 4]);
    await assert.rejects(app.human("repeat_run", { id: batch.id }), /A batch is not repeated whole/);
  });

  test("runs as many at once as it is told, and a slow input holds no other back", async () => {
    const held = new Map();
    let mostAtOnce = 0;
    const hold = ({ url }) =>
      new Promise((resolve) => (mostAtOnce = Math.max(mostAtOnce, held.set(url, resolve).size)));
    const api = await loopbackServer(app, hold);
    const code = `return (await fetch("${api.url}/" + params.n)).body`;
    const tool_name = await app.install({ code, capabilities: [`net:${api.host}`] });
    const inputs = [0, 1, 2, 3].map((n) => ({ n }));
    const running = run("batch_execute", { tool_name, inputs, concurrency: 2 });
    for (const n of [1, 2, 3, 0]) {
      await eventually(() => assert.ok(held.has("/0") && held.has(`/${n}`)));
      held.get(`/${n}`)(n);
      held.delete(`/${n}`);
    }
    assert.deepEqual([(await running).results, mostAtOnce], [inputs.map(({ n }) => ({ result: n })), 2]);
  });

  test("for a tool that is absent or not approved is refused as a whole", async () => {
    const refusal = (tool_name) => app.agent.refusal("run", "batch_execute", { tool_name, inputs: [{}] });
    const { name } = await app.agent.create({ code: "return 1", capabilities: ["env:UNUSED"] });
    assert.match(await refusal(name), /is not active/);
    assert.match(await refusal("absent"), /not found/);
  });
});

describe("an alias", () => {
  const listed = async (alias) => (await run("list_aliases")).aliases.filter((each) => each.alias === alias);

  test("merges its presets under the call's params, and can be replaced and deleted", async () => {
    const target_tool = await app.install({ code: "return params" });
    const alias = "weather_oslo";
    await run("create_alias", { alias, target_tool, preset_params: `{"city":"Oslo","units":{"wind":"m/s"}}` });
    const merged = await run("execute_alias", { alias, params: `{"units":{"heat":"C"}}` });
    assert.deepEqual(merged, { city: "Oslo", units: { heat: "C" } });
    assert.equal((await app.agent.lastRun(target_tool)).trigger, "alias");

    const replacement = { alias, target_tool, preset_params: { city: "Bergen" }, description: "Moved" };
    await run("create_alias", replacement);
    assert.deepEqual([await run("execute_alias", { alias }), await listed(alias)], [{ city: "Bergen" }, [replacement]]);
    assert.match(await app.agent.refusal("run", "execute_alias", { alias: "weather_olso" }), /mean 'weather_oslo'/);
    await run("delete_alias", { alias });
    assert.deepEqual(await listed(alias), []);
  });

  test("needs a tool that exists, and does not get round its approval or its schema", async () => {
    const alias = "shortcut";
    assert.match(await app.agent.refusal("run", "create_alias", { alias, target_tool: "absent" }), /not found/);
    const schema = { type: "object", properties: { n: { type: "number" } } };
    const { name } = await app.agent.create({ code: "return 1", schema, capabilities: ["env:UNUSED"] });
    await run("create_alias", { alias, target_tool: name, preset_params: { n: "one" } });
    assert.match(await app.agent.refusal("run", "execute_alias", { alias }), /is not active/);
    await app.approve(name);
    assert.match(await app.agent.refusal("run", "execute_alias", { alias }), /^Invalid params/);
  });
});
