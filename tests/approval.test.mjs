// A tool can do only what a person approved for that exact code.
import assert from "node:assert/strict";
import { after, before, describe, test } from "node:test";
import { textOf } from "./support/agent.mjs";
import { App } from "./support/app.mjs";
import { loopbackServer } from "./support/system.mjs";

const GREETER = { code: `return await env.get("GREETING")`, capabilities: ["env:GREETING"] };

let app, agent;
before(async () => {
  app = await App.start({ GREETING: "hello", PRIVATE: "not for tools" });
  agent = app.agent;
  await app.token("admin");
});
after(() => app.stop());

const sourceOf = (name) => agent.act("find", "get_tool_source", { name });
const update = (name, fields) => agent.act("tool", "update_tool", { name, ...fields });
const revoke = (name) => agent.act("tool", "revoke_permissions", { name });

describe("an agent cannot approve", () => {
  test("approve_tool only files a request, and says how a person answers it", async () => {
    const { name } = await agent.create(GREETER);
    const state = await agent.act("tool", "approve_tool", { name, reason: "To greet" });
    assert.deepEqual([state.answer, state.url], ["pending", `http://localhost:${app.port}/approvals/${name}`]);
    assert.ok(state.message.includes(`architect approve ${name}`), state.message);
    const { request } = await app.human("review_tool", { name });
    assert.deepEqual([request.requested_by, request.reason], ["stdio:test-client", "To greet"]);
    assert.match(await agent.failure(name), /needs a person's approval/);
  });

  test("saving, reloading, rolling back and calling from a script leave a tool unapproved", async () => {
    const { name } = await agent.create(GREETER);
    assert.match(await agent.refusal("tool", "save_tool", { name }), /needs a person's approval/);
    await agent.act("tool", "reload_tools");
    assert.equal((await agent.act("tool", "rollback_tool", { name, version: 1 })).status, "needs_approval");
    const code = `return await callTool("${name}")`;
    assert.match(await agent.refusal("run", "execute_code", { code }), /needs a person's approval/);
    assert.equal((await sourceOf(name)).live_version, undefined);
  });

  test("no gateway offers a person's actions, even to an admin's token", async () => {
    const { name } = await agent.create(GREETER);
    const { digest } = await sourceOf(name);
    const withAdminToken = await app.connectHttp({ token: await app.token("admin") });
    for (const caller of [agent, withAdminToken]) {
      for (const gateway of ["tool", "find", "admin", "store", "run"]) {
        assert.match(await caller.refusal(gateway, "grant_approval", { name, digest }), /Only a person/);
        assert.match(await caller.refusal(gateway, "create_token", { role: "admin" }), /Only a person/);
      }
      assert.match(await caller.failure("grant_approval", { name, digest }), /not found|Only a person/);
      assert.equal((await caller.act("tool", "approve_tool", { name })).answer, "pending");
    }
    assert.equal((await sourceOf(name)).status, "needs_approval");
  });

  test("nothing that an agent is told mentions --yes", async () => {
    const { name, message } = await agent.create(GREETER);
    const { tools } = await agent.client.listTools();
    const told = [message, agent.client.getInstructions(), JSON.stringify(tools), await agent.failure(name)];
    for (const gateway of tools.filter((tool) => tool.description.includes("Actions: help"))) {
      for (const action of gateway.description.split("Actions: ")[1].split(" ")) {
        told.push(textOf(await agent.raw(gateway.name, { action: "help", args: { action } })));
      }
      told.push(textOf(await agent.raw(gateway.name, { action: "help" })));
    }
    for (const action of ["approve_tool", "save_tool", "grant_approval", "run_tests", "revoke_permissions"]) {
      told.push(textOf(await agent.raw("tool", { action, args: { name } })));
    }
    assert.ok(told.length > 40);
    assert.doesNotMatch(told.join("\n"), /--yes/);
  });

  test("tests reach nothing before approval, and run for real once at approval", async () => {
    const api = await loopbackServer(app, () => ({ n: 7 }));
    const { name, tests } = await agent.create({
      code: `return (await fetch("${api.url}/")).body.n`,
      capabilities: [`net:${api.host}`],
      tests: [{ input: {}, expect: 7 }],
    });
    assert.equal(tests.awaiting_approval, 1);
    assert.equal((await agent.act("tool", "run_tests", { name })).awaiting_approval, 1);
    assert.equal(api.requests.length, 0);
    await app.approve(name);
    await agent.act("tool", "save_tool", { name });
    assert.equal(api.requests.length, 1);
  });

  test("an update's tests do not use the rights of the approved version", async () => {
    const name = await app.install(GREETER);
    const code = `const greeting = await env.get("GREETING"); console.log(greeting); throw new Error(greeting)`;
    const { tests } = await update(name, { code, tests: [{ input: {} }] });
    assert.equal(tests.awaiting_approval, 1);
    assert.doesNotMatch(JSON.stringify([tests, await agent.lastRun(name)]), /hello/);
  });

  test("running an approved tool's real tests is no way round its rate limit", async () => {
    const api = await loopbackServer(app, () => 7);
    const name = await app.install({
      code: `return (await fetch("${api.url}/")).body`,
      capabilities: [`net:${api.host}`],
      tests: [{ input: {}, expect: 7 }],
      rate_limit_per_hour: 2,
    });
    const atApproval = api.requests.length;
    for (let time = 0; time < 5; time++) await agent.raw("tool", { action: "run_tests", args: { name } });
    assert.equal(api.requests.length - atApproval, 2);
  });

  test("an approved tool whose real tests fail stays inactive", async () => {
    const { name } = await agent.create({ ...GREETER, tests: [{ input: {}, expect: "goodbye" }] });
    const change = await app.human("grant_approval", { name, digest: (await sourceOf(name)).digest });
    assert.deepEqual([change.status, change.tests.failed], ["tests_failing", 1]);
    assert.match(await agent.failure(name), /has not passed its tests/);
  });
});

describe("an approval is for one digest", () => {
  test("code swapped after the review is not approved", async () => {
    const { name } = await agent.create(GREETER);
    const { digest } = await app.human("review_tool", { name });
    await update(name, { code: `return "swapped"` });
    const { status, body } = await app.post(await app.adminToken, "grant_approval", { name, digest });
    assert.equal(status, 409);
    assert.match(body.error, /has changed since it was reviewed/);
    const { versions } = await agent.act("tool", "list_versions", { name });
    assert.equal(versions.filter((version) => version.approved).length, 0);
  });

  test("a grant is exactly what the tool asks for", async () => {
    const { name } = await agent.create({ ...GREETER, code: "return await env.get(params.variable)" });
    for (const capabilities of [["env"], ["env:GREETING", "env:PRIVATE"], []]) {
      assert.match(await agent.refusal("tool", "approve_tool", { name, capabilities }), /exactly the capabilities/);
    }
    await app.approve(name);
    const { permissions } = await agent.act("tool", "list_permissions");
    assert.deepEqual(permissions.find((each) => each.tool_name === name).capabilities, ["env:GREETING"]);
    assert.equal(await agent.call(name, { variable: "GREETING" }), "hello");
    assert.match(await agent.failure(name, { variable: "PRIVATE" }), /env:PRIVATE/);
  });

  const BEHAVIOUR = {
    code: `${GREETER.code} `,
    capabilities: ["env:GREETING,PRIVATE"],
    schema: { type: "object", properties: { loud: { type: "boolean", default: true } } },
    returns_schema: { type: "string" },
    tests: [{ input: {}, mocks: { env: { GREETING: "hi" } }, expect: "hi" }],
    timeout_ms: 20_000,
    rate_limit_per_minute: 100,
    rate_limit_per_hour: 100,
  };
  for (const [field, value] of Object.entries(BEHAVIOUR)) {
    test(`a change to ${field} needs a new approval, while the approved version keeps running`, async () => {
      const name = await app.install(GREETER);
      const { digest } = await sourceOf(name);
      const change = await update(name, { [field]: value });
      assert.deepEqual([change.status, change.version, change.live_version], ["needs_approval", 2, 1]);
      assert.notEqual((await sourceOf(name)).digest, digest);
      assert.match(textOf(await agent.raw(name)), /^"hello"\n\nThis ran v1\. v2 .* needs a person's approval/);
    });
  }

  test("description, category, tags and the order of keys change freely", async () => {
    const name = await app.install({ ...GREETER, schema: { type: "object", properties: {} } });
    const { digest } = await sourceOf(name);
    const reordered = { schema: { properties: {}, type: "object" } };
    for (const fields of [{ description: "Greets" }, { category: "utility" }, { tags: ["polite"] }, reordered]) {
      assert.equal((await update(name, fields)).status, "active");
      assert.equal((await sourceOf(name)).digest, digest);
    }
    assert.match(digest, /^[0-9a-f]{64}$/);
  });

  test("the same code under another name needs its own approval", async () => {
    const name = await app.install(GREETER);
    const copy = await agent.create(GREETER);
    assert.equal(copy.status, "needs_approval");
    const args = { name: copy.name, digest: (await sourceOf(name)).digest };
    assert.equal((await app.post(await app.adminToken, "grant_approval", args)).status, 409);
  });

  test("new code that asks for nothing inherits nothing, however it is called", async () => {
    const name = await app.install(GREETER);
    assert.equal((await update(name, { code: `${GREETER.code} + "!"`, capabilities: [] })).status, "active");
    const { name: caller } = await agent.create({ code: `return await callTool("${name}")` });
    assert.match(await agent.failure(name), /env:GREETING/);
    assert.match(await agent.failure(caller), /env:GREETING/);
    assert.match(await agent.refusal("run", "execute_code", { code: `return callTool("${name}")` }), /env:GREETING/);
  });

  test("neither a rollback nor a new tool of the same name brings back a withdrawn approval", async () => {
    const name = await app.install(GREETER);
    await revoke(name);
    assert.equal((await agent.act("tool", "rollback_tool", { name, version: 1 })).status, "needs_approval");
    await app.approve(name);
    await agent.act("tool", "delete_tool", { name });
    assert.equal((await agent.create({ ...GREETER, name })).status, "needs_approval");
  });
});

describe("callees", () => {
  const calling = (name) => ({ code: `return await callTool("${name}")` });

  test("naming a tool that holds capabilities needs approval, which shows what that tool may do", async () => {
    const holder = await app.install(GREETER);
    const { name, status } = await agent.create(calling(holder));
    assert.equal(status, "needs_approval");
    const { capabilities } = await app.human("review_tool", { name });
    assert.deepEqual(
      capabilities.map((each) => each.capability),
      [`tool:${holder}`],
    );
    assert.match(capabilities[0].description, /Read GREETING from the server's environment/);
    await app.approve(name);
    assert.equal(await agent.call(name), "hello");
  });

  test("a computed name borrows no capabilities, with or without a script above it", async () => {
    const holder = await app.install(GREETER);
    const borrower = await app.install({ code: "return await callTool(params.name)" });
    const refusal = new RegExp(`needs the capability "tool:${holder}"`);
    assert.match(await agent.failure(borrower, { name: holder }), refusal);
    const code = `return await callTool("${borrower}", { name: "${holder}" })`;
    assert.match(await agent.refusal("run", "execute_code", { code }), refusal);
  });

  test("a callee does not get its caller's capabilities", async () => {
    const callee = await app.install({ code: GREETER.code });
    assert.match(await agent.failure(await app.install({ ...GREETER, ...calling(callee) })), /env:GREETING/);
  });

  test("a callee that gains capabilities is closed to callers that were never approved", async () => {
    const callee = await app.install({ code: "return 1" });
    const caller = await app.install(calling(callee));
    await update(callee, GREETER);
    await app.approve(callee);
    assert.match(await agent.failure(caller), /needs the capability "tool:/);
  });

  test("an approved tool keeps the callee version that it was approved with, until it is approved again", async () => {
    const callee = await app.install(GREETER);
    const caller = await app.install(calling(callee));
    await update(callee, { code: `${GREETER.code} + " again"` });
    await app.approve(callee);
    assert.deepEqual([await agent.call(callee), await agent.call(caller)], ["hello again", "hello"]);
    assert.equal((await update(caller, calling(callee))).status, "needs_approval");
    await app.approve(caller);
    assert.equal(await agent.call(caller), "hello again");
  });

  test("pins reach through a callee without capabilities", async () => {
    const leaf = await app.install({ code: `return "reviewed"` });
    const middle = await app.install(calling(leaf));
    const top = await app.install({ ...GREETER, ...calling(middle) });
    await update(leaf, { code: `return "swapped leaf"` });
    assert.deepEqual([await agent.call(middle), await agent.call(top)], ["swapped leaf", "reviewed"]);
    await update(middle, { code: `return "swapped middle"` });
    assert.equal(await agent.call(top), "reviewed");
  });

  test("a callee that is written only after its caller's approval does not run under that approval", async () => {
    const caller = await app.install({ ...GREETER, ...calling("written_later") });
    await agent.create({ name: "written_later", code: `return "never reviewed"` });
    assert.match(await agent.failure(caller), /written_later/);
  });

  test("revoking or deleting a callee stops its pinned versions too", async () => {
    const callee = await app.install(GREETER);
    const caller = await app.install(calling(callee));
    await revoke(callee);
    assert.match(await agent.failure(caller), /was revoked/);
    await update(callee, { code: "return 2" });
    await app.approve(callee);
    assert.match(await agent.failure(caller), /is not approved/);
    await agent.act("tool", "delete_tool", { name: callee, force: true });
    assert.match(await agent.failure(caller), /not found/);
  });

  test("an unapproved caller's tests do not run an approved callee", async () => {
    const callee = await app.install(GREETER);
    const { tests } = await agent.create({ ...calling(callee), tests: [{ input: {}, expect: "hello" }] });
    assert.equal(tests.awaiting_approval, 1);
    assert.deepEqual((await agent.act("run", "list_runs", { tool_name: callee })).runs, []);
  });
});
