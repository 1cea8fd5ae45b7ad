// A tool's private store, and the env capability.
import assert from "node:assert/strict";
import { after, before, describe, test } from "node:test";
import { App } from "./support/app.mjs";
import { functionTool, setSecret } from "./support/function-tools.mjs";

const SETTINGS = {
  REGION: "eu-west",
  STAGE: "test",
  EMPTY: "",
  ARCHITECT_AUDIT_MAX_ROWS: "5000",
  DASHBOARD_SECRET: "dashboard-secret-long-enough-4be1a7",
};
let app;

before(async () => (app = await App.start(SETTINGS)));
after(() => app.stop());

describe("state", () => {
  const STORE = "return await state[params.args[0]](...params.args.slice(1));";
  const store = (capabilities = [], definition = {}) =>
    functionTool(app, capabilities, (method, ...args) => state[method](...args), definition);
  const update = (tool, fields) => app.agent.act("tool", "update_tool", { name: tool.toolName, ...fields });

  test("needs no approval, and keeps JSON values between runs", async () => {
    const { name, status } = await app.agent.create({ code: STORE });
    assert.equal(status, "active");
    const call = (...args) => app.agent.call(name, { args });
    assert.equal(await call("get", "key"), null);
    for (const value of [{ list: [1, "é\0", null], at: 0.1 }, "text", 0, false]) {
      await call("set", "key", value);
      assert.deepEqual(await call("get", "key"), value);
    }
    assert.deepEqual([await call("delete", "key"), await call("delete", "key")], [true, false]);
    assert.equal(await call("get", "key"), null);
  });

  test("lists keys in order, by a prefix that is no pattern", async () => {
    const call = await store();
    for (const key of ["b", "a_2", "a_1", "ax", "A_3", "a%"]) await call("set", key, 1);
    assert.deepEqual(await call("list"), ["A_3", "a%", "a_1", "a_2", "ax", "b"]);
    assert.deepEqual(await call("list", "a_"), ["a_1", "a_2"]);
  });

  test("is private to each tool, even between a caller and its callee", async () => {
    const [first, second] = [await store(), await store()];
    await first("set", "owner", "first");
    assert.deepEqual([await second("get", "owner"), await second("list")], [null, []]);
    assert.equal(await second("delete", "owner"), false);
    const caller = await functionTool(app, [], async (callee) => {
      await state.set("owner", "caller");
      return [await callTool(callee, { args: ["get", "owner"] }), await state.get("owner")];
    });
    assert.deepEqual(await caller(first.toolName), ["first", "caller"]);
    assert.match(await app.agent.refusal("run", "execute_code", { code: "return state.list()" }), /has no state/);
  });

  test("survives updates and rollbacks, and goes with its tool", async () => {
    const call = await store();
    await call("set", "cursor", 7);
    assert.equal((await update(call, { code: STORE })).live_version, 2);
    assert.equal(await call("get", "cursor"), 7);
    await app.agent.act("tool", "rollback_tool", { name: call.toolName, version: 1 });
    assert.equal(await call("get", "cursor"), 7);
    await app.agent.act("tool", "delete_tool", { name: call.toolName });
    assert.deepEqual(await (await store([], { name: call.toolName }))("list"), []);
  });

  test("survives the server being killed", async (t) => {
    const own = await App.start();
    t.after(() => own.stop());
    const name = await own.install({ code: STORE });
    await own.agent.call(name, { args: ["set", "cursor", 7] });
    process.kill(own.agent.pid, "SIGKILL");
    assert.equal(await (await own.connectStdio()).call(name, { args: ["get", "cursor"] }), 7);
  });

  test("names its limits on a key and a value", async () => {
    const call = await store();
    await call("set", "k".repeat(512), "v".repeat((1 << 20) - 2));
    assert.match(await call.fails("set", "k".repeat(513), 1), /state key is 513 bytes, over the size limit of 512/);
    assert.match(await call.fails("set", "key", "v".repeat(1 << 20)), /state value is .* size limit of 1 MB/);
    assert.deepEqual(await call("list"), ["k".repeat(512)]);
  });

  test("refuses a write past its total, keeps the rest, and has room again after a delete", async () => {
    const work = async () => {
      const value = "v".repeat(1_000_000);
      for (let key = 0; key < 16; key++) await state.set(key, value);
      const refusal = await state.set("more", value).catch((error) => error.message);
      const kept = (await state.list()).length;
      await state.delete(0);
      await state.set("more", value);
      return [refusal, kept];
    };
    const [refusal, kept] = await (await functionTool(app, [], work, { timeout_ms: 60_000 }))();
    assert.match(refusal, /over the size limit of 16 MB/);
    assert.equal(kept, 16);
  });

  test("does not keep a secret's value", async () => {
    await setSecret(app, "SESSION", "session-value-77aa01");
    const tool = await functionTool(app, [], async () => await state.set("a", { b: await secrets.get("SESSION") }));
    assert.match(await tool.fails(), /holds the value of a stored secret/);
  });

  test("is empty in each test and thrown away after it, also when the test has real rights", async () => {
    const tests = [
      { input: { args: ["set", "cursor", "from a test"] } },
      { input: { args: ["get", "cursor"] }, expect: null },
    ];
    for (const capabilities of [[], ["env:STAGE"]]) {
      const call = await store(capabilities, { tests });
      assert.deepEqual(await call("list"), []);
      await call("set", "cursor", "real");
      assert.equal((await app.agent.act("tool", "run_tests", { name: call.toolName })).passed, 2);
      assert.equal(await call("get", "cursor"), "real");
    }
  });

  test("of an approved version cannot be read or changed by a version that nobody approved", async () => {
    const call = await store(["env:STAGE"]);
    await call("set", "customers", "private");
    assert.equal((await update(call, { capabilities: [] })).status, "active");
    assert.deepEqual([await call("get", "customers"), await call("list")], [null, []]);
    assert.equal(await call("delete", "customers"), false);
    await call("set", "customers", "forged");
    await call("set", "next_url", "planted");
    await app.agent.act("tool", "rollback_tool", { name: call.toolName, version: 1 });
    assert.deepEqual([await call("get", "customers"), await call("list")], ["private", ["customers"]]);
  });

  test("is carried over when a tool is first approved", async () => {
    const call = await store();
    await call("set", "cursor", 7);
    await update(call, { capabilities: ["env:STAGE"] });
    await app.approve(call.toolName);
    assert.equal(await call("get", "cursor"), 7);
  });
});

describe("env", () => {
  const getter = (...capabilities) => functionTool(app, capabilities, async (name) => ({ value: await env.get(name) }));
  const everything = (...capabilities) => functionTool(app, capabilities, () => ({ ...process.env }));

  test("gives the variables that are listed, and undefined for one that is not set", async () => {
    const get = await getter("env:REGION,EMPTY", "env:UNSET");
    assert.deepEqual(
      [await get("REGION"), await get("EMPTY"), await get("UNSET")],
      [{ value: "eu-west" }, { value: "" }, {}],
    );
  });

  test("refuses any other name, set or not", async () => {
    const get = await getter("env:REGION");
    for (const name of ["STAGE", "region", "REGION_2"]) {
      assert.match(await get.fails(name), new RegExp(`needs the capability "env:${name}"`));
    }
    assert.match(await (await getter()).fails("REGION"), /needs the capability "env:REGION"/);
  });

  test("process.env holds exactly what is granted", async () => {
    assert.deepEqual(await (await everything())(), {});
    assert.deepEqual(await (await everything("env:REGION,STAGE,UNSET"))(), { REGION: "eu-west", STAGE: "test" });
  });

  test("a change to process.env ends with the run", async () => {
    const change = await functionTool(app, ["env:STAGE"], () => (process.env.STAGE += "!"));
    assert.deepEqual([await change(), await change()], ["test!", "test!"]);
  });

  test("never gives Architect's own settings, even with no list", async () => {
    const names = Object.keys(await (await everything("env"))());
    assert.deepEqual(
      names.filter((name) => /^(ARCHITECT_|DASHBOARD_|REGION$)/.test(name)),
      ["REGION"],
    );
    const get = await getter("env");
    for (const name of ["ARCHITECT_DATA_DIR", "DASHBOARD_SECRET"]) {
      assert.match(await get.fails(name), /Architect's own settings/);
      const definition = { name: "asks_outright", description: "d", code: "return 1", capabilities: [`env:${name}`] };
      assert.match(await app.agent.refusal("tool", "create_tool", definition), /Invalid capability/);
    }
  });
});
