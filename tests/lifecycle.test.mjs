// Tools from creation to deletion, on each database.
import assert from "node:assert/strict";
import { after, before, describe, test } from "node:test";
import { textOf } from "./support/agent.mjs";
import { STORES, restart, startOn } from "./support/stores.mjs";
import { eventually } from "./support/system.mjs";

const upTo = (count) => Array.from({ length: count }, (_, index) => index + 1);

for (const store of STORES) {
  describe(`on ${store}`, () => {
    let app;
    before(async () => (app = await startOn(store, { GREETING: "hello" })));
    after(() => app.stop());

    const tool = (action, name, args) => app.agent.act("tool", action, { name, ...args });
    const refusal = (action, name, args) => app.agent.refusal("tool", action, { name, ...args });
    const sourceOf = (name, version) => app.agent.act("find", "get_tool_source", { name, version });
    const isListed = async (name) => (await app.agent.client.listTools()).tools.some((each) => each.name === name);
    const quarantined = async () => (await app.agent.act("admin", "get_system_status")).quarantined;

    test("an update and a rollback take effect on the next call", async () => {
      const name = await app.install({ code: "return 1" });
      assert.equal(await app.agent.call(name), 1);
      await tool("update_tool", name, { code: "return 2" });
      assert.equal(await app.agent.call(name), 2);
      assert.equal((await tool("rollback_tool", name, { version: 1 })).version, 3);
      assert.equal(await app.agent.call(name), 1);
      const { versions } = await tool("list_versions", name);
      assert.deepEqual(
        versions.map(({ version, live }) => `${version} ${live}`),
        ["3 true", "2 false", "1 false"],
      );
      assert.equal(versions[0].digest, versions[2].digest);
      assert.equal((await sourceOf(name, 2)).code, "return 2");
      assert.match(await refusal("rollback_tool", name, { version: 9 }), /has no version 9/);
    });

    test("a revoked tool stops at once, and stays stopped through a reload and a restart", async () => {
      const holder = await app.install({ code: `return env.get("GREETING")`, capabilities: ["env:GREETING"] });
      const free = await app.install({ code: "return 1" });
      const assertStopped = async () => {
        for (const name of [holder, free]) {
          assert.match(await app.agent.failure(name), /was revoked/);
          assert.equal(await isListed(name), false);
        }
      };
      for (const name of [holder, free]) await tool("revoke_permissions", name);
      await assertStopped();
      await app.agent.act("tool", "reload_tools");
      await restart(app);
      await assertStopped();
      assert.deepEqual((await app.agent.act("tool", "list_permissions")).permissions, []);
      assert.match(await refusal("save_tool", holder), /new approval/);
      assert.equal((await tool("save_tool", free)).status, "active");
    });

    test("a revocation holds against an update whose tests were still running", async () => {
      const signal = await app.install({ code: "return false" });
      const name = await app.install({ code: "return 1" });
      const code = `while (!(await callTool("${signal}"))) await new Promise((done) => setTimeout(done, 20)); return 2`;
      const updating = app.agent.raw("tool", { action: "update_tool", args: { name, code, tests: [{ expect: 2 }] } });
      await eventually(async () => assert.equal((await sourceOf(name)).version, 2));
      await tool("revoke_permissions", name);
      await tool("update_tool", signal, { code: "return true" });
      await updating;
      assert.match(await app.agent.failure(name), /was revoked/);
    });

    test("a deleted tool is gone at once, and its name goes on with new version numbers", async () => {
      const name = await app.install({ code: "return 1" });
      await tool("delete_tool", name);
      assert.match(await app.agent.failure(name), /not found/);
      assert.match(await app.agent.refusal("run", "run_tool", { name }), /not found/);
      assert.equal(await isListed(name), false);
      assert.equal((await app.agent.create({ name, code: "return 2" })).version, 2);
      assert.equal(await app.agent.call(name), 2);
    });

    test("failing tests keep a version inactive through save, reload and restart", async () => {
      const args = { description: "Wrong", code: "return 1", tests: [{ name: "is two", expect: 2 }] };
      assert.equal(JSON.parse(await refusal("create_tool", "never_right", args)).status, "tests_failing");
      const name = await app.install({ code: "return 2", tests: args.tests });
      const change = JSON.parse(await refusal("update_tool", name, { code: "return 3" }));
      assert.deepEqual([change.status, change.live_version], ["tests_failing", 1]);

      assert.equal(JSON.parse(await refusal("save_tool", "never_right")).status, "tests_failing");
      assert.equal((await app.agent.act("tool", "reload_tools")).failed.length, 2);
      await restart(app);
      assert.match(await app.agent.failure("never_right"), /has not passed its tests/);
      assert.equal(await app.agent.call(name), 2);
      assert.equal((await tool("update_tool", "never_right", { code: "return 2" })).status, "active");
    });

    test("twenty updates at once, from two processes, get a number each and the last goes live", async () => {
      const name = await app.install({ code: "return 0" });
      const other = await app.connectStdio();
      const update = (n) => (n % 2 ? app.agent : other).act("tool", "update_tool", { name, code: `return ${n}` });
      const numbers = (await Promise.all(upTo(20).map(update))).map((change) => change.version);
      assert.deepEqual(
        numbers.toSorted((a, b) => a - b),
        upTo(21).slice(1),
      );
      for (const n of upTo(20)) assert.equal((await sourceOf(name, numbers[n - 1])).code, `return ${n}`);
      assert.equal(await other.call(name), numbers.indexOf(21) + 1);
      await other.client.close();
    });

    test("updates of different fields at once all take effect", async () => {
      const name = await app.install({ code: "return 0" });
      const changes = [{ code: "return 1" }, { description: "New" }, { tags: ["new"] }, { timeout_ms: 5000 }];
      await Promise.all(changes.map((fields) => tool("update_tool", name, fields)));
      const { code, description, tags, timeout_ms } = await sourceOf(name);
      assert.deepEqual({ code, description, tags, timeout_ms }, Object.assign({}, ...changes));
    });

    test("of ten creations of one name at once, one succeeds", async () => {
      const args = { name: "contested", description: "Wanted by all", code: "return 1" };
      const replies = await Promise.all(upTo(10).map(() => app.agent.raw("tool", { action: "create_tool", args })));
      const refusals = replies.filter((reply) => reply.isError).map(textOf);
      assert.deepEqual(refusals, Array(9).fill("Tool 'contested' already exists. Change it with update_tool."));
    });

    test("five of twenty calls at once pass a limit of five a minute, across processes", async () => {
      const name = await app.install({ code: "return 1", rate_limit_per_minute: 5 });
      const other = await app.connectStdio();
      const replies = await Promise.all(upTo(20).map((n) => (n % 2 ? app.agent : other).raw(name)));
      const refused = replies.filter((reply) => reply.isError);
      assert.equal(refused.length, 15);
      for (const reply of refused) assert.match(textOf(reply), /^Rate limit: .* 5 calls a minute\. Try again in \d+ s/);
      await other.client.close();
    });

    test("a rate limit holds for callTool and after a restart, until it is removed", async () => {
      const name = await app.install({ code: "return 1", rate_limit_per_hour: 1 });
      const caller = await app.install({ code: `return callTool("${name}")` });
      assert.equal(await app.agent.call(caller), 1);
      await restart(app);
      assert.match(await app.agent.failure(caller), /Rate limit: .* an hour/);
      await tool("update_tool", name, { rate_limit_per_hour: 0 });
      assert.equal(await app.agent.call(caller), 1);
    });

    test("a corrupt version is quarantined with its reason, harms no other tool, and can be rolled back", async () => {
      const name = await app.install({ code: "return 1" });
      await tool("update_tool", name, { code: "return 2" });
      const healthy = await app.install({ code: "return 3", description: "Counts the penguins" });
      await app.runSql(`UPDATE tool_versions SET definition = '{"cut' WHERE tool_name = '${name}' AND version = 2`);
      await restart(app);

      const [found, ...others] = await quarantined();
      assert.deepEqual([found.name, others], [name, []]);
      assert.match(found.reason, /^v2: .+/);
      assert.match(await app.agent.failure(name), /is quarantined/);
      assert.deepEqual([await isListed(name), await isListed(healthy)], [false, true]);
      assert.equal((await app.agent.act("find", "search_tools", { query: "penguins" })).matches[0].tool.name, healthy);
      assert.equal(await app.agent.evaluate("return 4"), 4);
      await tool("rollback_tool", name, { version: 1 });
      assert.equal(await app.agent.call(name), 1);
      assert.deepEqual(await quarantined(), []);
    });

    test("approved code that was edited in the database is quarantined, and can be deleted", async () => {
      const name = await app.install({ code: "return 'original'", capabilities: ["env:GREETING"] });
      await app.runSql(
        `UPDATE tool_versions SET definition = REPLACE(definition, 'original', 'edited') WHERE tool_name = '${name}'`,
      );
      assert.match((await app.agent.act("tool", "reload_tools")).failed.join(), /does not match its digest/);
      assert.match(await app.agent.failure(name), /is quarantined/);
      await tool("delete_tool", name);
      assert.deepEqual(await quarantined(), []);
    });

    test("a tool whose own row is corrupt is quarantined, and can be deleted", async () => {
      const name = await app.install({ code: "return 1" });
      const nonsense = store === "SQLite" ? "'nonsense'" : "-1";
      await app.runSql(`UPDATE tools SET latest_version = ${nonsense} WHERE name = '${name}'`);
      await restart(app);
      assert.equal(await app.agent.evaluate("return 4"), 4);
      assert.deepEqual(
        (await quarantined()).map((each) => each.name),
        [name],
      );
      await tool("delete_tool", name);
      assert.deepEqual(await quarantined(), []);
    });

    test("a second stdio server sees each change at once, and takes the port when the first ends", async () => {
      const portHolder = async () => (await (await fetch(`${app.url}/health`)).json()).pid;
      await eventually(async () => assert.equal(await portHolder(), app.agent.pid));
      const second = await app.connectStdio();
      const name = await app.install({ code: "return 1" });
      assert.equal(await second.call(name), 1);
      await tool("update_tool", name, { code: "return 2" });
      assert.equal(await second.call(name), 2);
      await tool("revoke_permissions", name);
      assert.match(await second.failure(name), /was revoked/);
      await tool("delete_tool", name);
      assert.match(await second.failure(name), /not found/);

      await app.agent.client.close();
      app.agent = second;
      await eventually(async () => assert.equal(await portHolder(), second.pid));
    });
  });
}
