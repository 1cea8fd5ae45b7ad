// Secrets: who reads and changes them, where they must never show, and the key that seals them.
import assert from "node:assert/strict";
import { readFile, readdir, rename, stat, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { after, before, describe, test } from "node:test";
import { textOf } from "./support/agent.mjs";
import { App } from "./support/app.mjs";
import { bearer, send } from "./support/protocol.mjs";
import { eventually, loopbackServer } from "./support/system.mjs";
import { atTerminal } from "./support/terminal.mjs";

const VALUE = `Zq9"x/+&é ?>>~Kw7vTn4`;
const HIDDEN = "[REDACTED:API_KEY]";
const READ = `const key = await secrets.get("API_KEY");`;
/** Each is an expression of `key`, which both a tool and this file can work out. */
const ENCODINGS = {
  "as it is": (key) => key,
  "JSON-escaped": (key) => JSON.stringify(key).slice(1, -1),
  "URL-encoded": (key) => encodeURIComponent(key),
  "form-encoded": (key) => new URLSearchParams({ k: key }).toString().slice(2),
  "in base64": (key) => Buffer.from(key).toString("base64"),
  "in base64url": (key) => Buffer.from(key).toString("base64url"),
  "in hex": (key) => Buffer.from(key).toString("hex"),
  "in upper-case hex": (key) => Buffer.from(key).toString("hex").toUpperCase(),
};
const TRACES = ["Kw7vTn4", ...Object.values(ENCODINGS).map((encode) => encode(VALUE))];

function assertNoTrace(text, where) {
  assert.deepEqual(
    TRACES.filter((trace) => text.includes(trace)),
    [],
    where,
  );
}

let app, agent;
before(async () => {
  ({ agent } = app = await App.start());
  await app.operate(["secret", "set", "API_KEY"], { input: `${VALUE}\n` });
});
after(() => app.stop());

const store = (action, args) => agent.act("store", action, args);
/** Reversed, so that the redactor lets a test see it. */
const readBack = async (owner, name) => {
  const tool = await owner.install({ code: `return [...(await secrets.get("${name}"))].reverse().join("")` });
  return [...(await owner.agent.call(tool))].toReversed().join("");
};

describe("reading", () => {
  test("naming a secret needs approval, after which the tool gets the exact value", async () => {
    assert.equal((await agent.create({ code: `${READ} return 1` })).status, "needs_approval");
    assert.equal(await readBack(app, "API_KEY"), VALUE);
  });

  test("a computed name reads only what was granted, and a script reads nothing", async () => {
    await store("set_secret", { name: "OTHER", value: "another value" });
    const code = "return (await secrets.get(params.name)).length";
    const [free, granted] = [await app.install({ code }), await app.install({ code, capabilities: ["secret:OTHER"] })];
    assert.equal(await agent.call(granted, { name: "OTHER" }), 13);
    for (const name of [free, granted]) assert.match(await agent.failure(name, { name: "API_KEY" }), /secret:API_KEY/);
    assert.match(await agent.refusal("run", "execute_code", { code: `${READ} return key.length` }), /secret:API_KEY/);
  });

  test("get_secret and list_secrets show who entered it and what uses it, and no character of it", async () => {
    await store("set_secret", { name: "SHOWN", value: "a-value-to-describe" });
    const { name } = await agent.create({ code: `return secrets.get("SHOWN")` });
    const summary = await store("get_secret", { name: "SHOWN" });
    const { updated_at } = summary;
    assert.deepEqual(summary, { name: "SHOWN", entered_by: "stdio:test-client", updated_at, used_by: [name] });
    assert.deepEqual(
      (await store("list_secrets")).secrets.find((each) => each.name === "SHOWN"),
      summary,
    );
  });

  test("a person answers an agent's request at a prompt that does not echo", async () => {
    assert.match((await store("request_secret", { name: "TYPED" })).message, /architect secret set 'TYPED'/);
    assert.deepEqual(
      (await store("list_secrets")).requested.map((request) => request.name),
      ["TYPED"],
    );
    const terminal = atTerminal(app, ["secret", "set", "TYPED"]);
    await terminal.stopsEchoing();
    await terminal.answer(/Value of TYPED: /, "typed-by-hand");
    const { code, screen } = await terminal.ended;
    assert.equal(code, 0);
    assert.doesNotMatch(screen, /typed-by-hand/);
    assert.deepEqual((await store("list_secrets")).requested, []);
    assert.equal(await readBack(app, "TYPED"), "typed-by-hand");
  });
});

describe("redaction", () => {
  for (const [form, encode] of Object.entries(ENCODINGS)) {
    test(`the value ${form} is hidden in results, keys, logs, errors and their records`, async () => {
      const name = await app.install({
        code: `${READ} const text = (${encode})(key); console.log("<" + text + ">");
          if (params.fail) throw new Error("<" + text + ">");
          return { [text]: ["<" + text + ">"] }`,
      });
      const [result, logs] = [{ [HIDDEN]: [`<${HIDDEN}>`] }, [`[LOG] <${HIDDEN}>`]];
      assert.equal(textOf(await agent.raw(name)), `${JSON.stringify(result)}\n\nLogs:\n${logs}`);
      const record = await app.human("get_run", { id: (await agent.lastRun(name)).id });
      assert.deepEqual([record.result, record.logs], [result, logs]);

      assert.equal((await agent.failure(name, { fail: true })).split("\n")[0], `Execution Error: <${HIDDEN}>`);
      assert.equal((await app.human("get_tool_stats", { name })).stats[0].last_failure, `<${HIDDEN}>`);
    });
  }

  test("the value is hidden inside Basic credentials, bytes and logged objects", async () => {
    const name = await app.install({
      code: `${READ} console.log({ key }); console.log([{ deep: key }]);
        const basic = ["u", "us", "use"].map((user) => Buffer.from(user + ":" + key).toString("base64"));
        return [...basic, new TextEncoder().encode(key)]`,
    });
    const text = textOf(await agent.raw(name));
    assert.equal(text.split(HIDDEN).length - 1, 6, text);
    assertNoTrace(text);
  });

  const AWKWARD = {
    "a JSON key file": `{\n  "private_key": "8c1f0a77"\n}`,
    "a value with every kind of quote": `first'line"\`\nsecond-8c1f`,
    "a value with a quote and a backslash": String.raw`pass"word\8c1f`,
  };
  for (const [what, value] of Object.entries(AWKWARD)) {
    test(`${what} is hidden when it is logged inside an object`, async () => {
      await app.human("set_secret", { name: "AWKWARD", value });
      const name = await app.install({ code: `console.log({ key: await secrets.get("AWKWARD") }); return 1` });
      assert.match(textOf(await agent.raw(name)), /key: .\[REDACTED:AWKWARD\].\s/);
    });
  }

  test("a long value is hidden when it is logged inside an object", async () => {
    await store("set_secret", { name: "LONG", value: `start-of-long-${"0123456789".repeat(1100)}` });
    const name = await app.install({ code: `console.log({ key: await secrets.get("LONG") }); return 1` });
    assert.doesNotMatch(textOf(await agent.raw(name)).slice(0, 200), /start-of-long/);
  });

  test("a callee's result reaches its caller already redacted", async () => {
    const name = await app.install({ code: `${READ} return key` });
    const code = `return [...(await callTool("${name}"))]`;
    assert.deepEqual(await agent.act("run", "execute_code", { code }), [...HIDDEN]);
  });

  test("the API, the original's route and the CLI are redacted for people too", async () => {
    const name = await app.install({ code: `${READ} return key` });
    assert.equal((await app.human("run_tool", { name })).result, HIDDEN);
    const headers = bearer(await app.adminToken);
    assert.equal((await send(app, "POST", `/api/tools/${name}/run`, { headers })).body.result, HIDDEN);
    assert.equal(JSON.parse(await app.operate(["action", "run_tool", "--name", name, "--json"])).result, HIDDEN);
  });

  test("a failing test does not show the value, even where its report cuts it short", async () => {
    const tests = [{ expect: "other" }, { expectError: "other" }];
    const { name } = await agent.create({ code: `${READ} console.log(key); return key`, tests });
    const { digest } = await app.human("review_tool", { name });
    const report = (await app.human("grant_approval", { name, digest })).tests;
    assert.deepEqual(
      report.results.map((result) => result.problem.includes(HIDDEN)),
      [true, true],
    );
    assertNoTrace(JSON.stringify(report));
  });

  test("params, scripts, request addresses and reasons are redacted before they are stored", async () => {
    const api = await loopbackServer(app, () => 1);
    const code = `await fetch("${api.url}/?key=" + encodeURIComponent(params.key)); return 1`;
    const { name } = await agent.create({ code, capabilities: [`net:${api.host}`] });
    await agent.act("tool", "approve_tool", { name, reason: VALUE });
    assert.equal((await app.human("review_tool", { name })).request.reason, HIDDEN);
    await app.approve(name);
    await agent.call(name, { key: VALUE });
    const record = await app.human("get_run", { id: (await agent.lastRun(name)).id });
    assert.deepEqual([record.params, api.requests[0].query.get("key")], [{ key: HIDDEN }, VALUE]);
    assertNoTrace(JSON.stringify(record));

    await agent.act("run", "execute_code", { code: `return '${VALUE}'.length` });
    const { id } = await agent.lastRun("execute_code");
    assert.equal((await app.human("get_run", { id })).code, `return '${HIDDEN}'.length`);
    assertNoTrace(await agent.refusal("find", "get_tool_source", { name: VALUE }));
  });

  test("the logs of a run that is still going are redacted", async () => {
    const code = `${READ} console.log(key); await new Promise((done) => setTimeout(done, 600000)); return 1`;
    const name = await app.install({ code, timeout_ms: 600_000 });
    const calling = agent.failure(name);
    const { id } = await eventually(() => agent.lastRun(name));
    await eventually(async () => assert.deepEqual((await app.human("get_run", { id })).logs, [`[LOG] ${HIDDEN}`]));
    await agent.act("run", "cancel_run", { id });
    assertNoTrace(await calling);
  });

  test("after all of that, no file in the data folder holds the value in any form", async () => {
    await agent.act("run", "list_runs");
    const files = await readdir(app.dataDir);
    assert.ok(files.includes("architect.db"));
    for (const file of files) assertNoTrace(await readFile(join(app.dataDir, file), "utf8"), file);
  });

  test("a value that was pasted into a tool's definition is not shown to agents", async () => {
    const value = "pasted-into-a-definition";
    const name = await app.install({ description: `Uses ${value}`, code: `return "${value}".length` });
    await store("set_secret", { name: "PASTED", value });
    assert.equal((await agent.act("find", "get_tool_source", { name })).code, `return "[REDACTED:PASTED]".length`);
    const { tools } = await agent.client.listTools();
    assert.equal(tools.find((tool) => tool.name === name).description, "Uses [REDACTED:PASTED]");
  });

  test("a value too short to redact is refused", async () => {
    assert.match(await agent.refusal("store", "set_secret", { name: "SHORT", value: "abc" }), /at least 4 characters/);
  });
});

describe("replacing and deleting", () => {
  async function assertGuarded(caller, name, reason) {
    assert.match(await caller.refusal("store", "set_secret", { name, value: "the agent's own" }), reason);
    assert.match(await caller.refusal("store", "delete_secret", { name }), reason);
  }

  test("an agent may change its own secret until an approved tool uses it", async () => {
    const name = "AGENTS";
    await store("set_secret", { name, value: "first value" });
    await store("delete_secret", { name });
    assert.match(await agent.refusal("store", "get_secret", { name }), /not set/);
    await store("set_secret", { name, value: "second value" });
    await store("set_secret", { name, value: "third value" });
    assert.equal(await readBack(app, name), "third value");
    await assertGuarded(agent, name, /the approved tool 'tool_\d+' uses it/);
  });

  test("a secret stays guarded while the approved version that uses it could be rolled back to", async () => {
    await store("set_secret", { name: "EARLIER", value: "used by v1" });
    const name = await app.install({ code: `return secrets.get("EARLIER")` });
    await agent.act("tool", "update_tool", { name, code: "return 1" });
    await assertGuarded(agent, "EARLIER", /the approved tool/);
  });

  test("a person's secret is changed only by a person, and the next run sees that", async () => {
    const name = "PERSONS";
    await app.human("set_secret", { name, value: "entered by hand" });
    await assertGuarded(agent, name, /a person entered it/);
    await assertGuarded(await app.connectHttp({ token: await app.adminToken }), name, /a person entered it/);

    const tool = await app.install({ code: `return (await secrets.get("PERSONS"))?.length ?? "not set"` });
    assert.equal(await agent.call(tool), 15);
    await app.operate(["secret", "set", name], { input: "replaced\r\n" });
    assert.equal(await agent.call(tool), 8);
    await app.human("delete_secret", { name });
    assert.equal(await agent.call(tool), "not set");
  });
});

describe("the key", () => {
  async function withSecret(t, settings) {
    const own = await App.create(settings);
    t.after(() => own.stop());
    await own.operate(["secret", "set", "API_KEY"], { input: VALUE });
    return own;
  }
  const modeOf = async (...parts) => ((await stat(join(...parts))).mode & 0o777).toString(8);

  test("it is private, in the XDG data folder by default", async (t) => {
    const own = await withSecret(t, { ARCHITECT_DATA_DIR: undefined });
    await own.operate(["action", "list_secrets"], { settings: { XDG_DATA_HOME: join(own.folder, "xdg") } });
    for (const folder of [".local/share/architect", "xdg/architect"]) {
      assert.deepEqual(
        [await modeOf(own.folder, folder), await modeOf(own.folder, folder, "master.key")],
        ["700", "600"],
      );
    }
  });

  test("without the right key nothing starts and nothing is overwritten, and restoring it restores all", async (t) => {
    const own = await withSecret(t);
    const [key, backup] = [join(own.dataDir, "master.key"), join(own.folder, "backup.key")];
    const assertRefused = async (cause) => {
      const { code, stderr } = await own.cli(["stdio"]);
      assert.equal(code, 1);
      assert.match(stderr, cause);
      assert.match((await own.cli(["doctor"])).stdout, cause);
    };
    await rename(key, backup);
    await assertRefused(/their key is missing\. Restore .*master\.key/);
    await assert.rejects(stat(key), { code: "ENOENT" });
    await writeFile(key, "ab".repeat(32));
    await assertRefused(/not the key with which the stored secrets were encrypted/);
    await writeFile(key, "cut short");
    await assertRefused(/64 hex characters/);

    own.env.ARCHITECT_MASTER_KEY = await readFile(backup, "utf8");
    own.agent = await own.connectStdio();
    assert.equal(await readBack(own, "API_KEY"), VALUE);
  });
});
