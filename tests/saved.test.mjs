// Memory, resources, prompts and personas, and the original's routes to what is saved.
import assert from "node:assert/strict";
import { after, before, describe, test } from "node:test";
import { textOf } from "./support/agent.mjs";
import { App } from "./support/app.mjs";
import { setSecret } from "./support/function-tools.mjs";
import { REVISIONS, bearer, send } from "./support/protocol.mjs";
import { STORES, restart, startOn } from "./support/stores.mjs";
import { eventually } from "./support/system.mjs";

/** Gives the enclosing suite an installation of its own. */
let app;
function useApp(start) {
  before(async () => (app = await start()));
  after(() => app.stop());
}

const store = (action, args) => app.agent.act("store", action, args);
const refusal = (action, args) => app.agent.refusal("store", action, args);

/** For the actions that answer with bare text, as the original's did. */
async function read(action, args) {
  const reply = await app.agent.raw("store", { action, args });
  assert.ok(!reply.isError, textOf(reply));
  return textOf(reply);
}

for (const database of STORES) {
  describe(`memory on ${database}`, () => {
    useApp(() => startOn(database));
    const entries = async (args) => (await store("list_memory", args)).entries;
    const keys = async (args) => (await entries(args)).map(({ namespace, key }) => `${namespace}/${key}`).toSorted();

    test("namespaces are apart, outlive a restart, and are cleared one by one or together", async () => {
      await store("set_memory", { key: "plan", value: "first" });
      await store("set_memory", { key: "plan", value: "second" });
      for (const key of ["plan", "goal"]) await store("set_memory", { key, value: "at work", namespace: "work" });
      await store("set_memory", { key: "plan", value: "at home", namespace: "home" });
      await restart(app);
      assert.equal(await read("get_memory", { key: "plan", namespace: "default" }), "second");
      assert.equal(await read("get_memory", { key: "plan", namespace: "work" }), "at work");
      assert.match(await refusal("get_memory", { key: "goal" }), /not found/);
      assert.deepEqual(await keys({ namespace: "work" }), ["work/goal", "work/plan"]);

      await store("delete_memory", { key: "plan" });
      assert.match(await refusal("delete_memory", { key: "plan" }), /Nothing is remembered/);
      assert.deepEqual(await keys(), ["home/plan", "work/goal", "work/plan"]);
      assert.deepEqual(await store("clear_memory", { namespace: "work" }), { cleared: 2 });
      assert.deepEqual(await store("clear_memory"), { cleared: 1 });
      assert.deepEqual(await keys(), []);
    });

    test("a key expires, unless it was set again without a time", async () => {
      const namespace = "brief";
      await store("set_memory", { namespace, key: "long", value: "x", ttl_seconds: 3600 });
      await store("set_memory", { namespace, key: "kept", value: "x", ttl_seconds: 1 });
      await store("set_memory", { namespace, key: "kept", value: "x" });
      await store("set_memory", { namespace, key: "gone", value: "x", ttl_seconds: 1 });
      await eventually(async () => assert.match(await refusal("get_memory", { namespace, key: "gone" }), /not found/));
      assert.deepEqual(await keys({ namespace }), ["brief/kept", "brief/long"]);
      assert.match(await refusal("delete_memory", { namespace, key: "gone" }), /Nothing is remembered/);
      assert.deepEqual(await store("clear_memory", { namespace }), { cleared: 2 });
    });

    test("any text comes back as it was, and a list shows only the start of a long one", async () => {
      const [namespace, long] = ["texts", "é😀".repeat(500)];
      for (const value of ["", `{"a":1}`, "007", "nul \0 and\nlines", long]) {
        await store("set_memory", { namespace, key: "it's 100%", value });
        assert.equal(await read("get_memory", { namespace, key: "it's 100%" }), value);
      }
      const [[cut], [whole]] = [await entries({ namespace }), await entries({ namespace, whole: true })];
      assert.ok(cut.value.startsWith("é😀é😀") && cut.value.length <= 120, cut.value);
      assert.equal(whole.value, long);
    });

    test("a key that is empty or not one line is refused, and never found", async () => {
      for (const key of [" ", "two\nlines", "nul\0"]) {
        assert.match(await refusal("set_memory", { key, value: "x" }), /one line/);
        assert.match(await refusal("get_memory", { key }), /not found/);
      }
    });

    test("a secret's value is not taken, and one that becomes a secret is not given back", async () => {
      const [namespace, value] = ["private", `${"x".repeat(105)} key-52be07aa91c4d6e8`];
      await store("set_memory", { namespace, key: "early", value });
      await setSecret(app, "KEY", "key-52be07aa91c4d6e8");
      assert.match(await refusal("set_memory", { namespace, key: "late", value }), /value of a stored secret/);
      assert.match(await read("get_memory", { namespace, key: "early" }), / \[REDACTED:KEY\]$/);
      assert.doesNotMatch(JSON.stringify([await entries(), await entries({ whole: true })]), /key-52be/);
    });
  });
}

const PLAN = { uri: "notes://plan", name: "Plan", description: "What comes next", content: "# Plan\n".repeat(50) };
const GREETING = {
  name: "greeting",
  description: "Greets someone",
  template: "Hello {{who}}{{mark}} Bye {{who}}. {{undeclared}}",
  arguments: [
    { name: "who", description: "A name", required: true },
    { name: "mark", description: "An ending", required: false },
  ],
};

describe("resources and prompts", () => {
  useApp(App.start);

  test("a resource is saved, replaced, listed by its start and deleted", async () => {
    const { uri } = PLAN;
    await store("create_resource", { ...PLAN, content: "Old", mime_type: "text/html" });
    await store("create_resource", PLAN);
    assert.deepEqual(await store("get_resource", { uri }), { ...PLAN, mime_type: "text/plain" });
    const { resources } = await store("list_resources");
    assert.deepEqual(
      resources.map((each) => [each.uri, each.content]),
      [[uri, `${PLAN.content.slice(0, 120)}…`]],
    );
    assert.match(await refusal("get_resource", { uri: "notes://plna" }), /Did you mean 'notes:\/\/plan'/);
    assert.match(await refusal("create_resource", { ...PLAN, uri: "plan" }), /has a scheme/);
    await store("delete_resource", { uri });
    assert.match(await refusal("get_resource", { uri }), /not found/);
  });

  test("a prompt is filled in once, with its declared arguments", async () => {
    const { name } = GREETING;
    await store("create_prompt", { ...GREETING, arguments: JSON.stringify(GREETING.arguments) });
    assert.deepEqual(await store("list_prompts"), { prompts: [GREETING] });
    for (const [args, text] of [
      [`{"who":"Ada"}`, "Hello Ada Bye Ada. {{undeclared}}"],
      [{ who: "{{mark}} $1", mark: 7 }, "Hello {{mark}} $17 Bye {{mark}} $1. {{undeclared}}"],
    ]) {
      assert.equal(await read("render_prompt", { name, args }), text);
    }
    assert.match(await refusal("render_prompt", { name }), /needs the argument 'who'/);
    assert.match(await refusal("render_prompt", { name, args: { who: "A", mrak: "!" } }), /Did you mean 'mark'/);
    await store("delete_prompt", { name });
    assert.match(await refusal("render_prompt", { name }), /not found/);
  });

  for (const connection of ["connectStdio", "connectHttp"]) {
    for (const [revision, clientOptions] of Object.entries(REVISIONS)) {
      test(`both are served over MCP itself (${connection.slice("connect".length)}, ${revision})`, async () => {
        const { uri, name, description, content } = PLAN;
        await store("create_resource", { ...PLAN, mime_type: "text/markdown" });
        await store("create_prompt", GREETING);
        const { client } = await app[connection]({ clientOptions });
        const mimeType = "text/markdown";
        assert.deepEqual((await client.listResources()).resources, [{ uri, name, description, mimeType }]);
        assert.deepEqual((await client.listResourceTemplates()).resourceTemplates, []);
        assert.deepEqual((await client.readResource({ uri })).contents, [{ uri, mimeType, text: content }]);
        await assert.rejects(client.readResource({ uri: "notes://absent" }), /not found/);

        const { template: _, ...listing } = GREETING;
        assert.deepEqual((await client.listPrompts()).prompts, [listing]);
        const { messages } = await client.getPrompt({ name: "greeting", arguments: { who: "Ada", mark: "!" } });
        const text = "Hello Ada! Bye Ada. {{undeclared}}";
        assert.deepEqual(messages, [{ role: "user", content: { type: "text", text } }]);
        await assert.rejects(client.getPrompt({ name: "greeting" }), /needs the argument 'who'/);
        await client.close();
      });
    }
  }

  test("text that has become a secret is redacted over MCP", async () => {
    const [text, { client }] = ["key-c40a77e1", app.agent];
    await store("create_resource", { uri: "notes://key", name: "Key", description: text, content: text });
    await store("create_prompt", { name: "key", description: text, template: text });
    await setSecret(app, "KEY", text);
    for (const reply of [
      await client.listResources(),
      await client.readResource({ uri: "notes://key" }),
      await client.listPrompts(),
      await client.getPrompt({ name: "key" }),
    ]) {
      assert.match(JSON.stringify(reply), /\[REDACTED:KEY\]/);
      assert.doesNotMatch(JSON.stringify(reply), /c40a77e1/);
    }
  });
});

describe("personas", () => {
  const TOOLS = ["read_notes", "send_mail", "wipe_disk"];
  useApp(App.start);
  before(async () => {
    for (const name of TOOLS) await app.install({ name, description: name, code: `return "${name}"`, force: true });
    await app.agent.act("run", "create_alias", { alias: "wipe", target_tool: "wipe_disk" });
    await app.agent.act("run", "create_pipeline", { name: "wipe", description: "", steps: [{ tool: "wipe_disk" }] });
  });

  const admin = (action, args) => app.agent.act("admin", action, args);
  const create = (name, tools, more) => admin("create_persona", { name, description: "For a test", tools, ...more });
  const ours = (tools) => TOOLS.filter((name) => tools.some((tool) => tool.name === name));
  const seenBy = async ({ client }) => ours((await client.listTools()).tools);
  const CONNECTIONS = {
    token: async (persona, clientOptions) => {
      const { token } = await app.human("create_token", { role: "agent", persona });
      return await app.connectHttp({ token, clientOptions });
    },
    "stdio client": (persona, clientOptions) =>
      app.connectStdio({ settings: { ARCHITECT_PERSONA: persona ?? "" }, clientOptions }),
  };

  test("a persona is saved, changed field by field, and deleted", async () => {
    assert.match((await create("draft", ["read_notes", "absent"], { system_prompt: "Be brief" })).message, /absent/);
    await admin("update_persona", { name: "draft", tools: ["send_mail"] });
    const expected = { name: "draft", description: "For a test", tools: ["send_mail"], system_prompt: "Be brief" };
    assert.deepEqual(await admin("list_personas"), { personas: [{ ...expected, bound: false }] });
    assert.match(await app.agent.refusal("admin", "activate_persona", { name: "darft" }), /Did you mean 'draft'/);
    await admin("delete_persona", { name: "draft" });
    assert.deepEqual(await admin("list_personas"), { personas: [] });
  });

  for (const [caller, connect] of Object.entries(CONNECTIONS)) {
    test(`a ${caller} that is tied to one sees and runs only its tools, by any way`, async () => {
      const name = `reader ${caller}`;
      await create(name, ["read_notes"]);
      const agent = await connect(name);
      assert.deepEqual([await seenBy(agent), await agent.call("read_notes")], [["read_notes"], "read_notes"]);
      assert.deepEqual(ours((await agent.act("find", "list_tools")).tools), ["read_notes"]);
      assert.deepEqual((await agent.act("find", "search_tools", { query: "wipe_disk" })).matches, []);
      assert.match(await agent.failure("wipe_disk"), /persona/);
      for (const [gateway, action, args] of [
        ["run", "run_tool", { name: "wipe_disk" }],
        ["run", "run_tool", { name: "wipe_disk", background: true }],
        ["run", "execute_code", { code: `return callTool("wipe_disk")` }],
        ["run", "batch_execute", { tool_name: "wipe_disk", inputs: [{}] }],
        ["run", "execute_alias", { alias: "wipe" }],
        ["run", "execute_pipeline", { name: "wipe" }],
        ["run", "create_pipeline", { name: "other", description: "", steps: [{ tool: "wipe_disk" }] }],
        ["run", "create_pipeline", { name: "wipe", description: "", steps: [{ tool: "read_notes" }] }],
        ["run", "create_alias", { alias: "other", target_tool: "wipe_disk" }],
        ["automate", "start_pipeline", { name: "wipe" }],
        ["automate", "create_schedule", { tool_name: "wipe_disk", cron: "@yearly" }],
      ]) {
        assert.match(await agent.refusal(gateway, action, args), /persona/, action);
      }
      assert.deepEqual((await app.agent.act("run", "list_runs", { tool_name: "wipe_disk" })).runs, []);
      assert.deepEqual(await seenBy(app.agent), TOOLS);
      await agent.client.close();
    });

    test(`only a person can widen the one that a ${caller} is tied to`, async () => {
      const name = `tied ${caller}`;
      await create(name, ["read_notes"]);
      await create("everything", TOOLS);
      const agent = await connect(name);
      await agent.act("admin", "activate_persona", { name: "everything" });
      assert.deepEqual(await seenBy(agent), ["read_notes"]);
      await agent.act("admin", "activate_persona");
      for (const asker of [agent, app.agent]) {
        for (const [action, args] of [
          ["update_persona", { tools: TOOLS }],
          ["create_persona", { description: "", tools: TOOLS }],
          ["delete_persona", {}],
        ]) {
          assert.match(await asker.refusal("admin", action, { name, ...args }), /Only a person/, action);
        }
      }
      assert.deepEqual(await seenBy(agent), ["read_notes"]);

      await app.human("update_persona", { name, tools: ["read_notes", "send_mail"] });
      assert.equal(await agent.call("send_mail"), "send_mail");
      await app.human("delete_persona", { name });
      assert.deepEqual(await seenBy(agent), []);
      await agent.client.close();
    });

    test(`a ${caller} that activates one is narrowed and told so, alone, until it undoes that`, async () => {
      await create("mailer", ["send_mail"], { system_prompt: "Be polite" });
      let told;
      const onChanged = (error, tools) => (told = ours(tools ?? []));
      const agent = await connect(undefined, { listChanged: { tools: { debounceMs: 0, onChanged } } });
      const { persona } = await agent.act("admin", "activate_persona", { name: "mailer" });
      assert.equal(persona.system_prompt, "Be polite");
      await eventually(() => assert.deepEqual(told, ["send_mail"]));
      assert.match(await agent.failure("read_notes"), /persona/);
      assert.deepEqual(await seenBy(app.agent), TOOLS);
      await agent.act("admin", "activate_persona");
      assert.deepEqual([await seenBy(agent), await agent.call("read_notes")], [TOOLS, "read_notes"]);
      await agent.client.close();
    });
  }

  test("what a person approved may call tools outside the persona, and the caller's own code may not", async () => {
    const code = `return callTool("send_mail")`;
    const approved = await app.install({ code, capabilities: ["env:UNUSED"] });
    const free = await app.install({ code });
    await create("delegate", [approved, free]);
    const agent = await CONNECTIONS.token("delegate");
    assert.equal(await agent.call(approved), "send_mail");
    assert.match(await agent.failure(free), /persona/);
  });

  test("a token is held to its persona over REST, and in a session made from it", async () => {
    await create("rest", ["read_notes"]);
    const { token } = await app.human("create_token", { role: "agent", persona: "rest" });
    const signedIn = await send(app, "POST", "/sign-in", { body: { token } });
    const cookie = signedIn.headers["set-cookie"][0].split(";")[0];
    for (const headers of [bearer(token), { cookie, "x-csrf-token": signedIn.body.csrf_token }]) {
      const statusOf = async (name) => (await send(app, "POST", `/api/tools/${name}/run`, { headers })).status;
      assert.deepEqual([await statusOf("read_notes"), await statusOf("wipe_disk")], [200, 403]);
    }
  });

  test("a persona that does not exist makes no token and starts no stdio server", async () => {
    const made = await app.post(await app.token("admin"), "create_token", { role: "agent", persona: "absent" });
    assert.deepEqual([made.status, made.body.error], [404, "Persona 'absent' not found."]);
    const { code, stderr } = await app.cli(["stdio"], { settings: { ARCHITECT_PERSONA: "absent" } });
    assert.equal(code, 1);
    assert.match(stderr, /ARCHITECT_PERSONA/);
  });
});

describe("the original's routes", () => {
  const tokens = {};
  useApp(App.start);
  before(async () => {
    await app.untilListening();
    for (const role of ["viewer", "agent"]) tokens[role] = await app.token(role);
  });

  const as = (role, method, path, body) => send(app, method, `/api/${path}`, { headers: bearer(tokens[role]), body });
  const get = async (path) => (await as("viewer", "GET", path)).body;
  const change = async (method, path, body) => (await as("agent", method, path, body)).body;

  test("memory is set, listed whole, deleted and cleared", async () => {
    const value = "long ".repeat(100);
    assert.deepEqual(await change("POST", "memory/set", { key: "a", value }), { key: "a", namespace: "default" });
    const other = { key: "b", namespace: "my notes" };
    assert.deepEqual(await change("POST", "memory/set", { ...other, value, ttl_seconds: 600 }), other);
    const [{ updatedAt, expiresAt, ...entry }, ...rest] = await get("memory?namespace=my%20notes");
    assert.deepEqual([entry, rest, new Date(expiresAt) - new Date(updatedAt)], [{ ...other, value }, [], 600_000]);
    assert.equal((await as("agent", "POST", "memory/set", { key: "c" })).status, 400);

    assert.deepEqual(await change("DELETE", "memory?namespace=my%20notes"), { cleared: 1 });
    for (const deleted of [true, false]) {
      assert.deepEqual(await change("POST", "memory/delete", { key: "a" }), { deleted });
    }
    assert.deepEqual(await get("memory"), []);
  });

  test("the cache is counted, and cleared by DELETE or POST", async () => {
    const names = [];
    for (const n of [1, 2, 3]) names.push(await app.install({ code: `return ${n}`, cache: { ttlSeconds: 600 } }));
    for (const name of [...names, names[0]]) await app.agent.call(name);
    const entriesByTool = Object.fromEntries(names.map((name) => [name, 1]));
    assert.deepEqual(await get("cache"), { totalEntries: 3, hits: 1, misses: 3, hitRate: 25, entriesByTool });
    assert.equal((await get("overview")).cacheHitRate, 25);
    assert.deepEqual((await get("tools")).find(({ name }) => name === names[0]).cache.ttlSeconds, 600);
    assert.deepEqual(await change("DELETE", `cache?tool=${names[0]}`), { cleared: 1 });
    assert.deepEqual(await change("POST", "cache", { tool: names[1] }), { cleared: 1 });
    assert.deepEqual(await change("POST", "cache"), { cleared: 1 });
  });

  test("lists are arrays in camelCase, and the overview counts them", async () => {
    const tool = await app.install({ code: "return 1" });
    const params = { snake_case: 1 };
    await app.agent.act("run", "create_alias", { alias: "short", target_tool: tool, preset_params: params });
    await app.agent.act("run", "create_pipeline", { name: "line", description: "One", steps: [{ tool, params }] });
    await app.agent.act("automate", "create_schedule", { tool_name: tool, cron: "@yearly", params });
    await store("create_resource", PLAN);
    await store("create_prompt", GREETING);
    for (const [path, expected] of Object.entries({
      aliases: { alias: "short", targetTool: tool, presetParams: params },
      pipelines: { name: "line", description: "One", steps: [{ tool, params }] },
      schedules: { toolName: tool, cron: "@yearly", params, enabled: true },
      resources: { uri: PLAN.uri, mimeType: "text/plain" },
      prompts: GREETING,
    })) {
      const list = await get(path);
      assert.deepEqual(list, [{ ...list[0], ...expected }], path);
    }
    for (const path of ["webhooks", "anomalies", "mutations"]) assert.deepEqual(await get(path), [], path);
    const overview = await get("overview");
    const counts = { schedulesCount: 1, webhooksCount: 0, pipelinesCount: 1, aliasesCount: 1, anomaliesCount: 0 };
    assert.deepEqual(overview, { ...overview, ...counts });
  });

  test("a viewer can use none that changes anything", async () => {
    for (const [method, path, body] of [
      ["POST", "memory/set", { key: "a", value: "b" }],
      ["POST", "memory/delete", { key: "a" }],
      ["DELETE", "memory"],
      ["POST", "cache", {}],
      ["DELETE", "cache"],
    ]) {
      assert.equal((await as("viewer", method, path, body)).status, 403, `${method} ${path}`);
    }
  });
});
