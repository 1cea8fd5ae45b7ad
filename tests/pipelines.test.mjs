// Pipelines: what their steps can say, what is refused when they are saved, and how they outlive a crash.
import assert from "node:assert/strict";
import { after, before, describe, test } from "node:test";
import { setSecret } from "./support/function-tools.mjs";
import { STORES, startOn } from "./support/stores.mjs";
import { eventually, loopbackServer } from "./support/system.mjs";

const TOOLS = {
  echo: "return params",
  add: "return params.a + params.b",
  invert: `if (params.n === 0) throw new Error("zero has no inverse"); return 1 / params.n`,
  flaky: `const tries = ((await state.get(params.key)) ?? 0) + 1;
    await state.set(params.key, tries);
    if (tries <= params.failures) throw new Error("try " + tries);
    return tries`,
};
const echo = (params, more) => ({ tool: "echo", params, ...more });
const add = (a, b, more) => ({ tool: "add", params: { a, b }, ...more });
const invert = (n, more) => ({ tool: "invert", params: { n }, ...more });
const visit = (path, more) => ({ tool: "visit", params: { path }, ...more });
const statusesOf = (run) => run.steps.map(({ step, status }) => `${step} ${status}`);

let pipelinesSaved = 0;

/** The tool `visit` asks a server for a path, and gets what `app.answer(path)` gives. `app.visited` lists the paths. */
async function start(store) {
  const app = Object.assign(await startOn(store), { visited: [], answer: (path) => path });
  const api = await loopbackServer(app, ({ url }) => {
    app.visited.push(url.slice(1));
    return app.answer(url.slice(1));
  });
  for (const [name, code] of Object.entries(TOOLS)) await app.install({ name, code, force: true });
  const code = `return (await fetch("${api.url}/" + params.path)).body`;
  await app.install({ name: "visit", code, capabilities: [`net:${api.host}`], timeout_ms: 120_000, force: true });
  return app;
}

async function save(app, steps, name = `line_${++pipelinesSaved}`) {
  await app.agent.act("run", "create_pipeline", { name, description: "For a test", steps });
  return name;
}

/** Runs the steps, and gives the record of the run. */
async function execute(app, steps, input) {
  const { run_id } = await app.human("execute_pipeline", { name: await save(app, steps), input });
  return await app.agent.act("run", "get_run", { id: run_id });
}

async function listed(app, name) {
  return (await app.agent.act("run", "list_pipelines")).pipelines.find((each) => each.name === name);
}

function untilRun(app, id, check) {
  return eventually(async () => {
    const run = await app.agent.act("run", "get_run", { id });
    check(run);
    return run;
  }, 60_000);
}

const untilStatus = (app, id, status) => untilRun(app, id, (run) => assert.equal(run.status, status, run.preview));

async function goesOnAfterCrash(t, store) {
  const app = await start(store);
  t.after(() => app.stop());
  app.answer = (path) => (path === "second" ? new Promise(() => {}) : path);
  const last = echo({ input: "$input.n", first: "$first.result", second: "$prev.result" });
  const name = await save(app, [visit("first", { outputAs: "first" }), visit("second"), last]);
  const { run_id } = await app.agent.act("run", "execute_pipeline", { name, input: { n: 7 }, background: true });
  await eventually(() => assert.deepEqual(app.visited, ["first", "second"]));
  await save(app, [visit("edited")], name);
  process.kill(app.agent.pid, "SIGKILL");
  await assert.rejects(app.agent.raw("find", { action: "list_tools" }));
  // Saves waiting until the run has been silent for long enough to count as abandoned.
  await app.runSql("UPDATE runs SET updated_at = updated_at - 60000");

  app.answer = (path) => path;
  app.agent = await app.connectStdio();
  const run = await untilStatus(app, run_id, "succeeded");
  assert.deepEqual(run.result, { input: 7, first: "first", second: "second" });
  assert.deepEqual(app.visited, ["first", "second", "second"]);
  assert.deepEqual(statusesOf(run), ["1 succeeded", "2 succeeded", "3 succeeded"]);
  assert.equal((await app.agent.act("run", "list_runs", { tool_name: `pipeline:${name}` })).runs.length, 1);
}

describe("pipelines", { concurrency: true }, () => {
  for (const store of STORES) {
    test(`after kill -9 a queued run goes on from its last finished step, as it was saved then, on ${store}`, (t) =>
      goesOnAfterCrash(t, store));

    describe(`on ${store}`, { concurrency: 1 }, () => {
      let app;
      before(async () => (app = await start(store)));
      after(() => app.stop());

      test("the original's steps, references and conditions work, given as JSON text", async () => {
        const steps = [
          echo({ items: "$input.items", before: "$prev.result" }, { outputAs: "fetched" }),
          add("$prev.result.items.0", "$input.more"),
          echo({ never: true }, { condition: "ctx.prev.result > 100" }),
          echo(
            { sum: "$prev.result", fetched: "$fetched.result", absent: "$input.no.such.thing" },
            { condition: "ctx.prev.result > 10 && ctx.fetched.result.items[1] === 'b'" },
          ),
        ];
        const name = await save(app, JSON.stringify(steps));
        const input = JSON.stringify({ items: [5, "b"], more: 6 });
        assert.deepEqual(await app.agent.act("run", "execute_pipeline", { name, input }), {
          sum: 11,
          fetched: { items: [5, "b"], before: null },
        });
        const run = await app.agent.lastRun(`pipeline:${name}`);
        assert.deepEqual(statusesOf(run), ["1 succeeded", "2 succeeded", "3 skipped", "4 succeeded"]);
        const step = await app.agent.act("run", "get_run", { id: run.steps[1].run_id });
        assert.deepEqual([step.trigger, step.parent_id, step.params], ["pipeline", run.id, { a: 5, b: 6 }]);
      });

      test("saving replaces a pipeline and keeps its state, and deleting drops both", async () => {
        const name = await save(app, [add(1, 2, { saveToState: "sum" })]);
        assert.equal(await app.agent.act("run", "execute_pipeline", { name }), 3);
        const steps = [add("$state.sum", 10)];
        await save(app, steps, name);
        assert.equal(await app.agent.act("run", "execute_pipeline", { name }), 13);
        const shown = await listed(app, name);
        assert.deepEqual([shown.steps, shown.state, shown.last_run.preview], [steps, { sum: 3 }, "13"]);

        await app.agent.act("run", "delete_pipeline", { name });
        assert.match(await app.agent.refusal("run", "execute_pipeline", { name }), /not found/);
        assert.match(await app.agent.refusal("run", "delete_pipeline", { name }), /no pipeline/);
        await save(app, steps, name);
        assert.deepEqual((await listed(app, name)).state, {});
      });

      test("a continuous pipeline runs again from its cursor, until it is stopped", async () => {
        const name = await save(app, [add(0, 0, { saveToState: "cursor" })]);
        await app.agent.act("run", "execute_pipeline", { name });
        await save(app, [add("$state.cursor", "$input.stride", { saveToState: "cursor" })], name);
        await app.agent.act("automate", "start_pipeline", { name, input: { stride: 10 }, pause_seconds: 0 });
        const filter = { tool_name: `pipeline:${name}`, trigger: "continuous", status: "succeeded", limit: 1000 };
        const cursors = await eventually(async () => {
          const { runs } = await app.agent.act("run", "list_runs", filter);
          assert.ok(runs.length >= 3);
          return runs.map((run) => Number(run.preview)).toReversed();
        });
        assert.deepEqual(cursors.slice(0, 3), [10, 20, 30]);

        await app.agent.act("automate", "stop_pipeline", { name });
        const { continuous, next_run, state } = await listed(app, name);
        assert.deepEqual([continuous, next_run, state.cursor >= 30], [undefined, undefined, true]);
        assert.match(await app.agent.refusal("automate", "stop_pipeline", { name }), /No pipeline of that name/);
      });
    });
  }

  describe("steps", { concurrency: 1 }, () => {
    let app;
    before(async () => (app = await start("SQLite")));
    after(() => app.stop());

    /** Answers no visit until `count` have come, so that they pass only side by side. */
    function holdUntil(count) {
      const releases = [];
      app.visited = [];
      app.answer = (path) =>
        new Promise((resolve) => {
          if (releases.push(() => resolve(path)) >= count) for (const release of releases) release();
        });
    }

    const LIST = { list: [1, 2, 4] };
    const RESULTS = {
      "references are filled in at any depth, and keep their types": [
        [echo({ deep: [{ all: "$input.list", one: "$input.list[1]" }, "$input.list.length", "$input.absent"] })],
        { deep: [{ all: [1, 2, 4], one: 2 }, 3, null] },
      ],
      "a price, an escaped dollar and a dollar inside text are only text": [
        [echo({ price: "$5", escaped: "$$input", inside: "see $input" })],
        { price: "$5", escaped: "$input", inside: "see $input" },
      ],
      "a result that looks like a reference is not followed": [
        [echo({ text: "$$input.list" }), echo("$prev.result")],
        { text: "$input.list" },
      ],
      "params may be one reference": [[echo("$input")], LIST],
      "params may be left out": [[{ tool: "echo" }], {}],
      "a condition is any JavaScript expression": [
        [add(1, 1, { condition: "ctx.input.list.some((n) => { return /^4$/.test(`${n}`); }) // a remark" })],
        2,
      ],
      "a pipeline whose steps are all skipped gives null": [[add(1, 1, { condition: "ctx.input.absent" })], null],
      "forEach gives each item with its index, and keeps their order": [
        [add("$item", "$index", { forEach: "$input.list" })],
        [1, 3, 6],
      ],
      "forEach over nothing gives an empty list": [[invert(0, { forEach: [] })], []],
      "parallel steps give a list, and their names reach later steps": [
        [
          { parallel: [add(1, 2, { outputAs: "left" }), add(0, 0, { condition: "false" }), add(3, 4)] },
          echo({ all: "$prev.result", left: "$left.result" }),
        ],
        { all: [3, null, 7], left: 3 },
      ],
      "onError continue hands the error to the next step": [
        [invert(0, { onError: "continue" }), echo("$prev", { condition: "ctx.prev.error" })],
        { result: null, error: "zero has no inverse" },
      ],
      "a step is tried again": [
        [{ tool: "flaky", params: { key: "a", failures: 2 }, retry: { maxAttempts: 3, initialDelayMs: 1 } }],
        3,
      ],
    };
    for (const [title, [steps, expected]] of Object.entries(RESULTS)) {
      test(title, async () => {
        const name = await save(app, steps);
        assert.deepEqual(await app.agent.act("run", "execute_pipeline", { name, input: LIST }), expected);
      });
    }

    const FAILURES = {
      "a step that throws": [invert(0), /^Step 2 \(invert\) failed: zero has no inverse/],
      "a condition that throws": [add(1, 1, { condition: "ctx.input.no.such" }), /^Step 2 .*condition failed: .*such/],
      "a condition that reaches for a capability": [
        add(1, 1, { condition: "await fs.readFile('/absent')" }),
        /^Step 2 .*condition failed: .*fs/,
      ],
      "a condition that calls a tool": [
        add(1, 1, { condition: "await callTool('echo', {})" }),
        /^Step 2 .*A condition cannot call tools/,
      ],
      "an item that throws": [invert("$item", { forEach: [1, 0] }), /^Step 2 .*Item 1: zero has no inverse/],
      "forEach over what is not a list": [invert(1, { forEach: "$prev.result" }), /^Step 2 .*forEach needs a list/],
      "a reference to params that are not an object": [echo("$prev.result"), /^Step 2 .*as an object/],
      "a step that runs out of tries": [
        { tool: "flaky", params: { key: "b", failures: 9 }, retry: { maxAttempts: 2, initialDelayMs: 1 } },
        /^Step 2 \(flaky\) failed: try 2/,
      ],
    };
    for (const [title, [step, message]] of Object.entries(FAILURES)) {
      test(`${title} fails the pipeline there`, async () => {
        const run = await execute(app, [add(1, 1), step, add(2, 2)]);
        assert.match(run.failure.message, message);
        assert.deepEqual([run.status, ...statusesOf(run)], ["failed", "1 succeeded", "2 failed", "3 pending"]);
      });
    }

    test("a failing branch is named to the agent, and the other is seen through", async () => {
      const name = await save(app, [{ parallel: [add(1, 1), invert(0)] }, add(2, 2)]);
      assert.match(await app.agent.refusal("run", "execute_pipeline", { name }), /Step 1\.2 \(invert\) failed: zero/);
      const run = await app.agent.lastRun(`pipeline:${name}`);
      assert.deepEqual(statusesOf(run), ["1 failed", "1.1 succeeded", "1.2 failed", "2 pending"]);
    });

    test("branches and items run side by side", async () => {
      holdUntil(4);
      const run = await execute(app, [{ parallel: [visit("a"), visit("$item", { forEach: ["b", "c", "d"] })] }]);
      assert.deepEqual(run.result, ["a", ["b", "c", "d"]]);
    });

    test("no item starts after one has failed", async () => {
      const run = await execute(app, [invert("$item", { forEach: [1, 0, 2, 4], concurrency: 1 })]);
      assert.deepEqual(
        run.calls.map((call) => call.status),
        ["succeeded", "failed"],
      );
    });

    test("a run shows the step that it is at, and cancelling it stops that step even with onError", async () => {
      holdUntil(Infinity);
      const name = await save(app, [add(1, 1), visit("held", { onError: "continue" }), visit("never")]);
      const { run_id: id } = await app.agent.act("run", "execute_pipeline", { name, background: true });
      await eventually(() => assert.deepEqual(app.visited, ["held"]));
      await untilRun(app, id, (run) => assert.deepEqual(statusesOf(run), ["1 succeeded", "2 running", "3 pending"]));
      await app.agent.act("run", "cancel_run", { id });
      const { calls } = await untilStatus(app, id, "cancelled");
      assert.deepEqual([calls.map((call) => call.status), app.visited], [["succeeded", "cancelled"], ["held"]]);
    });

    test("a step is held to its tool's approval and schema", async () => {
      const { name: tool } = await app.agent.create({
        code: "return params.n",
        schema: { type: "object", properties: { n: { type: "number" } } },
        capabilities: ["env:UNUSED"],
      });
      const failureWith = async (n) => (await execute(app, [{ tool, params: { n } }])).failure?.message;
      assert.match(await failureWith(1), /is not active/);
      await app.approve(tool);
      assert.equal(await failureWith(1), undefined);
      assert.match(await failureWith("one"), /Invalid params/);
    });

    test("a secret reaches neither the next step, the state nor the record", async () => {
      await setSecret(app, "KEY", "key-7f31c9d2");
      const tool = await app.install({ code: `return await secrets.get("KEY")`, capabilities: ["secret:KEY"] });
      const run = await execute(app, [{ tool, saveToState: "key" }, echo({ got: "$prev.result" })]);
      assert.deepEqual(run.result, { got: "[REDACTED:KEY]" });
      assert.doesNotMatch(JSON.stringify([run, await app.agent.act("run", "list_pipelines")]), /7f31c9d2/);
    });

    test("a continuous pipeline backs off while it fails, and recovers", async () => {
      const name = await save(app, [invert(0)]);
      await app.agent.act("automate", "start_pipeline", { name, pause_seconds: 0 });
      const { next_run, last_run } = await eventually(async () => {
        const shown = await listed(app, name);
        assert.ok(shown.continuous.failures > 0 && shown.next_run && shown.last_run.status === "failed");
        return shown;
      });
      assert.ok(new Date(next_run) - new Date(last_run.started_at) >= 2000, "the next run is planned for later");
      await save(app, [invert(1)], name);
      await eventually(async () => assert.equal((await listed(app, name)).continuous.failures, 0));
      await app.agent.act("run", "delete_pipeline", { name });
      assert.match(await app.agent.refusal("automate", "stop_pipeline", { name }), /No pipeline of that name/);
    });

    const MISTAKES = {
      "no steps": [[], /between 1 and 200 steps/],
      "too many steps": [Array.from({ length: 201 }, () => echo({})), /between 1 and 200 steps/],
      "a misspelt tool": [[echo({}), { tool: "invret" }], /Step 2: .*Did you mean 'invert'/],
      "an unknown tool in a branch": [[{ parallel: [echo({}), { tool: "absent" }] }], /Step 1\.2: .*not found/],
      "a misspelt field": [[echo({}, { conditon: "true" })], /conditon/],
      "a misspelt reference": [[echo({ a: ["$inptu.x"] })], /Step 1: \$inptu .*Did you mean 'input'/],
      "a reference to a later step": [[echo({ a: "$late" }), echo({}, { outputAs: "late" })], /Step 1: \$late names/],
      "a reference between branches": [
        [{ parallel: [echo({}, { outputAs: "twin" }), echo("$twin.result")] }],
        /\$twin names nothing/,
      ],
      "a reference that leaves out result": [[echo({}), echo({ a: "$prev.id" })], /Write \$prev\.result\.id/],
      "a reference with quotes": [[echo({ a: '$input["id"]' })], /no quotes\. Write \$input\.id\./],
      "$item outside forEach": [[echo({ a: "$item" })], /\$item names nothing/],
      "a reserved output name": [[echo({}, { outputAs: "input" })], /outputAs is not input/],
      "a condition that does not parse": [[echo({}, { condition: "ctx.prev >" })], /Step 1: its condition is not/],
      "both a tool and branches": [[echo({}, { parallel: [echo({})] })], /either a tool/],
      "nested branches": [[{ parallel: [{ parallel: [echo({})] }] }], /do not nest/],
      "forEach over a number": [[echo({}, { forEach: 3 })], /forEach is a list/],
      "a retry without end": [[echo({}, { retry: { maxAttempts: 1000 } })], /Step 1: .*at most 20 attempts/],
    };
    for (const [mistake, [steps, advice]] of Object.entries(MISTAKES)) {
      test(`a pipeline with ${mistake} is not saved`, async () => {
        const args = { name: "mistaken", description: "Wrong", steps };
        assert.match(await app.agent.refusal("run", "create_pipeline", args), advice);
        assert.equal(await listed(app, "mistaken"), undefined);
      });
    }
  });
});
