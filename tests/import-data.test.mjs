// Moving in from a data folder of Architect MCP 1.0.0.
import assert from "node:assert/strict";
import { randomBytes } from "node:crypto";
import { chmod, readFile, readdir, rm, stat } from "node:fs/promises";
import { join } from "node:path";
import { after, before, describe, test } from "node:test";
import { App } from "./support/app.mjs";
import { makeEntry, makeOriginalExport, newSigner, originalTool } from "./support/exports.mjs";
import { fill } from "./support/files.mjs";
import { grantRow, memoryRow, secretRow, writeOriginalData } from "./support/original-data.mjs";
import { STORES, startOn, untilTakingWebhooks } from "./support/stores.mjs";
import { loopbackServer } from "./support/system.mjs";
import { tablesOf } from "./support/tables.mjs";

const TOKEN = "moved-in-token-0001";
const key = randomBytes(32);
const signer = newSigner();
const KEYS = { ".secrets.key": key.toString("hex"), ".signing.key": signer.privateKey };

const api = await loopbackServer({ onStop: after }, (request, response) => {
  if (request.headers.authorization !== `Bearer ${TOKEN}`) response.statusCode = 401;
  return { items: [1, 2, 3, 4, 5, 6] };
});

const add = originalTool({
  name: "add",
  description: "Adds – café ☕",
  code: "return { sum: params.a + params.b };",
  tags: ["maths"],
  author: "tester",
  rate_limit: { maxCallsPerMinute: 300, maxCallsPerHour: 1000 },
  timeout_ms: 15_000,
  tests: [{ name: "adds", input: { a: 1, b: 2 }, expect: { sum: 3 } }],
});
const countItems = originalTool({
  name: "count_items",
  capabilities: [{ type: "net", domains: ["127.0.0.1"], allowedMethods: ["GET"] }],
  code: `const headers = { Authorization: "Bearer " + await secrets.get("API_TOKEN") };
    const { ok, body } = await fetch("${api.url}/items", { headers });
    return ok ? body.items.length : -1;`,
  tests: [{ name: "six", input: {}, expect: 6 }],
});
const revised = (version) => originalTool({ name: "revised", code: `return ${version};`, version });
const snapshot = (id, tool) => ({ id, tool_name: tool.name, version: tool.version, tool_snapshot: tool });
const webhook = (id, more) => ({ id, tool_name: "add", path: `/${id}`, method: "POST", enabled: 1, ...more });
const offered = makeEntry(makeOriginalExport({ name: "offered", code: "return 'offered';" }), { id: "offered_17408" });

const ROWS = {
  tools: [
    // It is listed, and sorts, before the tool that it calls.
    originalTool({ name: "a_doubler", code: 'return 2 * (await callTool("add", params)).sum;', dependencies: ["add"] }),
    add,
    countItems,
    revised(3),
    originalTool({ name: "never_approved", capabilities: [{ type: "env" }] }),
    originalTool({ name: "retired", code: "return 'retired';", deprecated: 1 }),
  ],
  // The original repeats a number when a tool is deprecated.
  tool_versions: [snapshot(1, revised(1)), snapshot(2, revised(2)), snapshot(3, revised(2))],
  permissions: [grantRow(countItems)],
  secrets: [secretRow(key, "API_TOKEN", TOKEN)],
  memory: [
    memoryRow("default", "greeting", "héllo"),
    memoryRow("sync", "cursor", '{"page":3}', { expires_at: "2099-06-01T00:00:00.000Z" }),
    memoryRow("sync", "stale", "gone", { expires_at: "2020-01-01T00:00:00.000Z" }),
    memoryRow('{"timestamp":"2025-03-01T09:30:00.000Z","created":[]}', "sessions", "last_session"),
  ],
  schedules: [
    { id: "schedule_1_a", tool_name: "count_items", cron: "0 6 29 2 *", params: { pages: 2 }, enabled: 1 },
    { id: "schedule_2_b", tool_name: "add", cron: "@daily", params: { a: 1, b: 1 }, enabled: 0 },
  ],
  webhooks: [
    webhook("guarded", { secret: "the-hooks-secret" }),
    webhook("open"),
    webhook("off", { enabled: 0, secret: "switched-off" }),
  ],
  pipelines: [
    {
      name: "count_plus",
      description: "Counts, adds, and doubles what is large",
      steps: [
        { tool: "count_items", params: {}, outputAs: "items" },
        { tool: "add", params: { a: "$items.result", b: "$input.offset" } },
        { tool: "a_doubler", params: { a: "$prev.result.sum", b: 0 }, condition: "ctx.prev.result.sum > 10" },
      ],
    },
  ],
  aliases: [{ alias: "add_ten", target_tool: "add", preset_params: { b: 10 } }],
  personas: [{ name: "analyst", description: "Counts", tools: ["add"], system_prompt: "Be brief." }],
  resources: [
    { uri: "notes://readme", name: "readme", description: "Notes", mime_type: "text/markdown", content: "# Hi" },
  ],
  prompts: [
    {
      name: "greet",
      description: "Greets",
      arguments: [{ name: "who", description: "", required: true }],
      template: "Hello {{who}}",
    },
  ],
  marketplace_local: [{ id: offered.id, tool_name: "offered", exported_tool: offered }],
  marketplace_peers: [{ url: api.url }],
  execution_stats: [{ tool_name: "add", total_calls: 9 }],
  audit_log: [{ id: 1, action: "tool_created", tool_name: "add" }],
};

async function contentsOf(folder) {
  const describeFile = async (name) => [
    name,
    (await stat(join(folder, name))).mtimeMs,
    await readFile(join(folder, name)),
  ];
  return await Promise.all((await readdir(folder)).map(describeFile));
}

const sourceOf = (app, name, version) => app.human("get_tool_source", { name, version });
const lineAbout = (report, name) =>
  report
    .split("\n")
    .filter((line) => line.includes(name))
    .join("\n");

for (const store of STORES) {
  describe(`a whole folder, into a running server on ${store}`, () => {
    let app, folder, original, report;
    before(async () => {
      app = await startOn(store);
      folder = await writeOriginalData(await app.makeFolder("old data é"), ROWS, { files: KEYS });
      await rm(join(folder, "architect.db-shm"));
      original = await contentsOf(folder);
      report = await app.operate(["import-data", folder]);
    });
    after(() => app.stop());

    test("the folder is unchanged, though every row was in its log", async () => {
      assert.ok(!(await readFile(join(folder, "architect.db"))).includes("count_items"));
      assert.deepEqual(await contentsOf(folder), original);
    });

    test("the report names what came and what did not, and no secret", () => {
      const came = [
        "a_doubler",
        "API_TOKEN",
        "count_plus",
        "add_ten",
        "analyst",
        "notes://readme",
        "greet",
        "/guarded",
      ];
      for (const name of [...came, "signing key"]) assert.ok(report.includes(name), name);
      for (const name of ["peer", "statistics", "audit"]) assert.match(lineAbout(report, name), /skip/i, name);
      assert.doesNotMatch(report, /moved-in-token|the-hooks-secret|PRIVATE/);
    });

    test("tools keep their fields and their earlier versions", async () => {
      const { description, tags, author, rate_limit, timeout_ms, tests } = await sourceOf(app, "add");
      assert.deepEqual([description, tags, author, timeout_ms], [add.description, add.tags, "tester", 15_000]);
      assert.deepEqual([rate_limit, tests], [{ per_minute: 300, per_hour: 1000 }, add.tests]);
      assert.equal(await app.agent.call("a_doubler", { a: 1, b: 2 }), 6);
      assert.ok((await sourceOf(app, "retired")).deprecated !== undefined);

      assert.equal(await app.agent.call("revised"), 3);
      for (const version of [1, 2, 3])
        assert.equal((await sourceOf(app, "revised", version)).code, `return ${version};`);
    });

    test("a grant arrives as a request, and after approval the pipeline runs with the secret", async () => {
      const { requests } = await app.human("list_approval_requests");
      assert.deepEqual(
        requests.map(({ tool_name }) => tool_name),
        ["count_items"],
      );
      assert.deepEqual((await app.human("list_permissions")).permissions, []);
      assert.equal((await sourceOf(app, "never_approved")).status, "needs_approval");
      const run = { name: "count_plus", input: { offset: 5 } };
      assert.match(await app.agent.refusal("run", "execute_pipeline", run), /approv/);

      await app.approve("count_items");
      assert.equal(await app.agent.act("run", "execute_pipeline", run), 22);
    });

    test("schedules come with their params, and one that was off stays off", async () => {
      const { schedules } = await app.human("list_schedules");
      assert.deepEqual(schedules.map(({ cron, params, enabled }) => [cron, params, enabled]).toSorted(), [
        ["0 6 29 2 *", { pages: 2 }, true],
        ["@daily", { a: 1, b: 1 }, false],
      ]);
    });

    test("a webhook keeps its address and secret, and one without a secret is given one", async () => {
      await untilTakingWebhooks(app);
      const deliver = async (path, secret) => {
        const headers = { "content-type": "application/json", ...(secret && { "x-webhook-secret": secret }) };
        const response = await fetch(`${app.webhookUrl}/webhook/${path}`, {
          method: "POST",
          headers,
          body: '{"a":1,"b":2}',
        });
        return [response.status, (await response.json()).result];
      };
      assert.deepEqual(await deliver("guarded", "the-hooks-secret"), [200, { sum: 3 }]);
      assert.deepEqual(await deliver("open"), [401, undefined]);
      assert.deepEqual(await deliver("open", lineAbout(report, "/open").match(/[\w-]{32,}/)[0]), [200, { sum: 3 }]);
      assert.notEqual((await deliver("off", "switched-off"))[0], 200);
    });

    test("aliases, memory, resources, prompts, personas and the local marketplace come too", async () => {
      assert.deepEqual(await app.agent.act("run", "execute_alias", { alias: "add_ten", params: { a: 1 } }), {
        sum: 11,
      });
      const { entries } = await app.human("list_memory");
      assert.deepEqual(entries.map((each) => [each.key, each.value, each.expires_at?.slice(0, 4)]).toSorted(), [
        ["cursor", '{"page":3}', "2099"],
        ["greeting", "héllo", undefined],
      ]);
      const { content, mime_type } = await app.human("get_resource", { uri: "notes://readme" });
      assert.deepEqual([content, mime_type], ["# Hi", "text/markdown"]);
      assert.equal(await app.human("render_prompt", { name: "greet", args: { who: "you" } }), "Hello you");
      const [persona] = (await app.human("list_personas")).personas;
      assert.deepEqual([persona.tools, persona.system_prompt], [["add"], "Be brief."]);
      await app.human("marketplace_import", { id: (await app.human("marketplace_list")).entries[0].id });
      assert.equal(await app.agent.call("offered"), "offered");
      assert.deepEqual((await app.human("list_marketplace_peers")).peers, []);
    });

    test("exports are signed with the original's key", async () => {
      assert.equal((await app.human("export_tool", { name: "add" })).signature.publicKey, signer.publicKey);
    });

    test("a second import changes nothing, not even what was changed here since", async () => {
      await app.human("update_tool", { name: "revised", code: "return 'newer';" });
      await app.human("set_secret", { name: "API_TOKEN", value: "rotated-since" });
      await app.human("set_memory", { key: "greeting", value: "changed" });
      const saved = async () => {
        const { tools, tool_versions, approvals, approval_requests, secrets, entries, settings } = await tablesOf(app);
        const things = entries.filter(({ kind }) => kind !== "chore");
        return { tools, tool_versions, approvals, approval_requests, secrets, things, settings };
      };
      const earlier = await saved();
      assert.match(lineAbout(await app.operate(["import-data", folder]), "count_plus"), /skip/i);
      assert.deepEqual(await saved(), earlier);
    });
  });
}

describe("other folders", () => {
  async function setUp(t, rows, options) {
    const app = await App.start();
    t.after(() => app.stop());
    return { app, folder: await writeOriginalData(await app.makeFolder("package/data"), rows, options) };
  }

  test("an older schema, with the key in dist and no signing key, in a read-only folder", async (t) => {
    const columns = ["deprecated", "failing_since", "imports", "returns_schema", "timeout_ms", "code_hash"];
    const without = [...columns, "personas", "marketplace_peers", "marketplace_local"];
    const { app, folder } = await setUp(t, ROWS, {
      without,
      files: { "../dist/.secrets.key": `${key.toString("hex")}\n` },
    });
    for (const name of await readdir(folder)) await chmod(join(folder, name), 0o444);
    const original = await contentsOf(folder);
    await app.operate(["import-data", folder]);
    assert.deepEqual(await contentsOf(folder), original);
    await app.approve("count_items");
    assert.equal(await app.agent.act("run", "execute_pipeline", { name: "count_plus", input: { offset: 5 } }), 22);
  });

  test("a row that cannot come is named, and stops no other", async (t) => {
    const { app, folder } = await setUp(
      t,
      {
        tools: [
          originalTool({ name: "Bad-Name" }),
          originalTool({ name: "bad_schema", schema: "{not JSON" }),
          originalTool({ name: "bad_syntax", code: "return (;" }),
          originalTool({ name: "sound" }),
        ],
        tool_versions: [{ id: 1, tool_name: "sound", version: 0, tool_snapshot: "{" }],
        secrets: [
          secretRow(randomBytes(32), "OTHER_KEY", "value"),
          { name: "MANGLED", encrypted_value: "zz", iv: "00" },
        ],
        schedules: [{ id: "orphan", tool_name: "deleted_tool", cron: "@daily", params: {}, enabled: 1 }],
        pipelines: [{ name: "bad_steps", description: "", steps: "[" }],
        aliases: [{ alias: "sound_alias", target_tool: "sound" }],
      },
      { files: KEYS },
    );
    const report = await app.operate(["import-data", folder]);
    for (const name of ["Bad-Name", "bad_schema", "bad_syntax", "OTHER_KEY", "MANGLED", "deleted_tool", "bad_steps"]) {
      assert.match(lineAbout(report, name), /skip/i, `${name} in\n${report}`);
    }
    assert.equal(await app.agent.act("run", "execute_alias", { alias: "sound_alias" }), 1);
  });

  test("secrets whose key is missing are skipped, and come once it is back", async (t) => {
    const { app, folder } = await setUp(t, { secrets: ROWS.secrets });
    assert.match(lineAbout(await app.operate(["import-data", folder]), "API_TOKEN"), /skip.*\.secrets\.key/i);
    await app.operate(["import-data", await fill(folder, KEYS)]);
    assert.equal((await app.human("get_secret", { name: "API_TOKEN" })).name, "API_TOKEN");
  });

  test("schedules keep the zone that TZ gave them in the original", async (t) => {
    const { app, folder } = await setUp(t, { tools: [add], schedules: ROWS.schedules.slice(1) });
    await app.operate(["import-data", folder], { settings: { TZ: "Pacific/Chatham" } });
    assert.equal((await app.human("list_schedules")).schedules[0].timezone, "Pacific/Chatham");
  });

  test("a schema with `required: true` on a property, which the original ignored, does not cost the tool", async (t) => {
    const schema = {
      type: "object",
      properties: { a: { type: "string", required: true }, required: { type: "boolean" } },
    };
    const { app, folder } = await setUp(t, { tools: [originalTool({ name: "loose", schema })] });
    await app.operate(["import-data", folder]);
    assert.deepEqual((await sourceOf(app, "loose")).schema.properties, {
      a: { type: "string" },
      required: { type: "boolean" },
    });
    assert.equal(await app.agent.call("loose"), 1);
  });

  test("a tool and a signing key that are here already are kept", async (t) => {
    const { app, folder } = await setUp(t, { tools: [add] }, { files: KEYS });
    await app.agent.create({ name: "add", code: "return 'mine';" });
    const ownKey = async () => (await app.human("export_tool", { name: "add" })).signature.publicKey;
    const earlier = await ownKey();
    assert.match(lineAbout(await app.operate(["import-data", folder]), "signing key"), /skip/i);
    assert.deepEqual([await app.agent.call("add"), await ownKey()], ["mine", earlier]);
  });

  test("what is not the original's data folder is refused by name", async (t) => {
    const { app } = await setUp(t, {});
    const damaged = await fill(await app.makeFolder("damaged"), { "architect.db": "not a database ".repeat(100) });
    const withoutLog = await writeOriginalData(await app.makeFolder("without-log"), ROWS);
    await rm(join(withoutLog, "architect.db-wal"));
    for (const folder of [
      join(app.folder, "absent"),
      await app.makeFolder("empty"),
      damaged,
      withoutLog,
      app.dataDir,
    ]) {
      const { code, stdout, stderr } = await app.cli(["import-data", folder]);
      assert.equal(code, 1, `${folder}: ${stdout}`);
      assert.ok(stderr.includes(folder), stderr);
    }
  });
});
