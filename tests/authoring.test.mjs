// What the tool and find gateways accept, refuse and show.
import assert from "node:assert/strict";
import { after, before, describe, test } from "node:test";
import { textOf } from "./support/agent.mjs";
import { App } from "./support/app.mjs";

describe("the tool gateway", () => {
  let app, agent;
  before(async () => ({ agent } = app = await App.start()));
  after(() => app.stop());

  const refusedCreation = (fields) =>
    agent.refusal("tool", "create_tool", { name: "refused", description: "Refused", code: "return 1", ...fields });

  test("get_tool_source gives back all that create_tool was given", async () => {
    const given = {
      name: "doubler",
      description: "Doubles a number: ×2",
      code: "return params.n * 2",
      schema: { type: "object", properties: { n: { type: "number" } } },
      returns_schema: { type: "number" },
      category: "data",
      tags: ["maths"],
      author: "Ada",
      timeout_ms: 5000,
      tests: [{ name: "two", input: { n: 2 }, expect: 4 }],
    };
    const created = await agent.create({ ...given, rate_limit_per_minute: 9 });
    assert.deepEqual([created.status, created.version, created.tests.passed], ["active", 1, 1]);
    const source = await agent.act("find", "get_tool_source", { name: "doubler" });
    for (const [field, value] of Object.entries(given)) assert.deepEqual(source[field], value, field);
    assert.equal(source.rate_limit.per_minute, 9);
    assert.match(source.created_at, /^\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{3}Z$/);
  });

  const REFUSED = {
    "a name with capitals": [{ name: "BadName" }, /not a valid tool name/],
    "a name of 65 characters": [{ name: "a".repeat(65) }, /at most 64 characters/],
    "a gateway's name": [{ name: "browser" }, /name of a gateway or an action/],
    "an action's name": [{ name: "run_tests" }, /name of a gateway or an action/],
    "a syntax error": [{ code: "const a = 1;\nconst = 2;" }, /line 2/],
    "a schema that is no schema": [{ schema: { type: "object", required: 7 } }, /not valid JSON Schema/],
    "a schema for something else than an object": [{ schema: { type: "string" } }, /Params are always an object/],
    "an unknown capability": [{ capabilities: ["teleport:home"] }, /teleport/],
    "a missing dependency": [{ dependencies: ["absent"] }, /'absent' not found/],
    "an unknown category": [{ category: "magic" }, /magic/],
    "a timeout of zero": [{ timeout_ms: 0 }, /A timeout is between 1 and/],
    "too much code": [{ code: `return "${"x".repeat(600_000)}"` }, /size limit of 512 KB/],
  };
  for (const [what, [fields, reason]] of Object.entries(REFUSED)) {
    test(`create_tool refuses ${what}, and saves nothing`, async () => {
      assert.match(await refusedCreation(fields), reason);
      assert.match(await agent.refusal("tool", "list_versions", { name: fields.name ?? "refused" }), /not found/);
    });
  }

  test("a near-identical tool is refused unless forced, but its opposite is not", async () => {
    const code = "return 1";
    await agent.create({ name: "count_words", description: "Count the words in a text", code });
    const twin = { name: "word_count", description: "Counts words in a text", code };
    assert.match(await refusedCreation(twin), /'count_words' seems to do this already/);
    assert.equal((await agent.create({ ...twin, force: true })).status, "active");
    await agent.create({ name: "csv_to_json", description: "Convert CSV to JSON", code });
    assert.equal((await agent.create({ name: "json_to_csv", description: "Convert JSON to CSV", code })).version, 1);
  });

  test("validate_tool names the line of an error and the capabilities needed, and runs nothing", async () => {
    const validate = (code) => agent.act("tool", "validate_tool", { code });
    assert.equal((await validate("while (true) {}\nreturn 1")).message, "The code is valid.");
    assert.match((await validate(`return secrets.get("KEY")`)).message, /capabilities: secret:KEY/);
    assert.match(await agent.refusal("tool", "validate_tool", { code: "\n\nreturn )" }), /line 3/);
  });

  test("an update that is refused makes no version", async () => {
    const name = await app.install({ code: "return 1" });
    assert.match(await agent.refusal("tool", "update_tool", { name, code: "return )" }), /line 1/);
    assert.equal((await agent.act("tool", "list_versions", { name })).versions.length, 1);
  });

  test("run_tests reports each test, with the problem and the logs of those that fail", async () => {
    const code = `console.log("got", params.n); if (params.n < 0) throw new Error("negative"); return { a: 1, n: params.n }`;
    const tests = [
      { name: "any key order", input: { n: 1 }, expect: { n: 1, a: 1 } },
      { name: "a part", input: { n: 2 }, expectPartial: { n: 2 } },
      { name: "an error", input: { n: -1 }, expectError: "negative" },
      { name: "wrong value", input: { n: 3 }, expect: { a: 1, n: 4 } },
      { name: "no error", input: { n: 5 }, expectError: "negative" },
    ];
    await refusedCreation({ name: "half_right", code, tests });
    const report = JSON.parse(await agent.refusal("tool", "run_tests", { name: "half_right" }));
    assert.deepEqual(
      report.results.map((result) => result.status),
      ["passed", "passed", "passed", "failed", "failed"],
    );
    assert.equal(report.results[3].problem, "result.n is 3; expected 4");
    assert.deepEqual(report.results[3].logs, ["[LOG] got 3"]);
  });

  test("a failure gives the message, the author's own line and the logs", async () => {
    const name = await app.install({ code: `console.log("before");\n\nthrow new Error("it broke");` });
    assert.match(
      await agent.failure(name),
      /^Execution Error: it broke\n {2}at line 3, column \d+: throw new Error\("it broke"\);\n\nLogs:\n\[LOG\] before$/,
    );
  });

  test("returns_schema is enforced, until an update removes it", async () => {
    const name = await app.install({ code: `return "text"`, returns_schema: { type: "number" } });
    assert.match(await agent.failure(name), /does not match returns_schema/);
    await agent.act("tool", "update_tool", { name, returns_schema: {} });
    assert.equal(await agent.call(name), "text");
  });

  test("diff_versions shows only the fields that differ", async () => {
    const name = await app.install({ code: "const a = 1;\nreturn a;" });
    await agent.act("tool", "update_tool", { name, code: "const a = 2;\nreturn a;", category: "data" });
    assert.deepEqual((await agent.act("tool", "diff_versions", { name, v1: 1, v2: 2 })).changes, [
      { field: "category", diff: "@@ -1 +1 @@\n-other\n+data\n" },
      { field: "code", diff: "@@ -1,2 +1,2 @@\n-const a = 1;\n+const a = 2;\n return a;\n" },
    ]);
    assert.deepEqual((await agent.act("tool", "diff_versions", { name, v1: 2, v2: 2 })).changes, []);
  });

  test("a deprecated tool still runs, and says why it should not", async () => {
    const name = await app.install({ code: "return 1" });
    await agent.act("tool", "mark_tool_deprecated", { name, deprecated: true, reason: "Use the new one." });
    assert.equal(textOf(await agent.raw(name)), "1\n\nThis tool is deprecated. Use the new one.");
    await agent.act("tool", "mark_tool_deprecated", { name, deprecated: false });
    assert.equal(textOf(await agent.raw(name)), "1");
  });

  test("deleting a tool that others call, or that has only failed, takes force", async () => {
    const callee = await app.install({ code: "return 1" });
    const caller = await app.install({ code: `await callTool("${callee}"); throw new Error("no")` });
    await agent.failure(caller);
    for (const [name, reason] of [
      [callee, `is called by ${caller}`],
      [caller, "has only ever failed"],
    ]) {
      assert.match(await agent.refusal("tool", "delete_tool", { name }), new RegExp(reason));
      assert.equal((await agent.act("tool", "delete_tool", { name, force: true })).message, `'${name}' is deleted.`);
    }
  });

  test("every action on a misspelt tool suggests the right one", async () => {
    await agent.create({ name: "resize_image", code: "return 1" });
    const actions = "update_tool run_tests save_tool delete_tool list_versions approve_tool revoke_permissions";
    const more = { rollback_tool: { version: 1 }, diff_versions: { v1: 1, v2: 1 } };
    for (const action of [...actions.split(" "), ...Object.keys(more)]) {
      const refusal = await agent.refusal("tool", action, { name: "resize_imgae", ...more[action] });
      assert.equal(refusal, "Tool 'resize_imgae' not found. Did you mean 'resize_image'?", action);
    }
  });
});

describe("the find gateway", () => {
  const schema = { type: "object", properties: { text: { type: "string" } } };
  const LIBRARY = {
    parse_csv: { description: "Turn comma-separated text into records", category: "data", tags: ["Tables"], schema },
    parse_json: { description: "Parse a JSON document", category: "data" },
    read_file: { description: "Read a file", category: "file", capabilities: ["env:FOLDER"] },
    count_rows: { description: "Count the rows of a table", code: `return callTool("parse_csv")` },
    send_email: { description: "Send an email to someone", tags: ["notification"] },
    weekly_report: { description: "Mail the weekly numbers", dependencies: ["count_rows", "send_email"] },
    get_weather: { description: "Forecast for a city" },
  };
  let app;
  before(async () => {
    app = await App.start();
    for (const [name, fields] of Object.entries(LIBRARY)) await app.agent.create({ name, code: "return 1", ...fields });
  });
  after(() => app.stop());

  const find = (action, args) => app.agent.act("find", action, args);
  const listed = async (args) => (await find("list_tools", args)).tools.map((tool) => tool.name);

  test("list_tools filters by activity, category and tag", async () => {
    const all = Object.keys(LIBRARY).toSorted();
    assert.deepEqual(await listed(), all);
    assert.deepEqual(
      await listed({ active_only: true }),
      all.filter((name) => name !== "read_file"),
    );
    assert.deepEqual(await listed({ category: "data" }), ["parse_csv", "parse_json"]);
    assert.deepEqual(await listed({ tag: "tables" }), ["parse_csv"]);
  });

  test("list_tools pages to the end", async () => {
    const first = await find("list_tools", { limit: 4 });
    const second = await find("list_tools", { limit: 4, offset: first.next_offset });
    assert.deepEqual([first.total, first.next_offset, second.next_offset], [7, 4, undefined]);
    assert.deepEqual(
      [...first.tools, ...second.tools].map((tool) => tool.name),
      await listed(),
    );
  });

  const QUERIES = {
    "parse a csv file into rows": "parse_csv",
    "sending emails": "send_email",
    notification: "send_email",
    "What is the WEATHER in Oslo?": "get_weather",
    parse_json: "parse_json",
  };
  for (const [query, best] of Object.entries(QUERIES)) {
    test(`"${query}" finds ${best} first`, async () => {
      assert.equal((await find("search_tools", { query })).matches[0]?.tool.name, best);
    });
  }

  test("matches come best first, within the limit, with the schema to call them by", async () => {
    const { matches } = await find("search_tools", { query: "parse csv file", limit: 2 });
    assert.equal(matches.length, 2);
    assert.ok(matches[0].score > matches[1].score);
    assert.deepEqual([matches[0].schema, matches[0].matchedTerms.toSorted()], [schema, ["csv", "parse"]]);
    for (const query of ["", "flamingo", "?!"]) assert.deepEqual((await find("search_tools", { query })).matches, []);
  });

  test("match_intent advises only when nothing fits", async () => {
    assert.equal((await find("match_intent", { query: "send email" })).suggestions, undefined);
    const { matches, suggestions } = await find("match_intent", { query: "juggle flamingos" });
    assert.deepEqual([matches, suggestions], [[], ["No tool fits well. Build one with create_tool."]]);
  });

  test("the graph holds declared and literal calls, whole or around one tool", async () => {
    assert.deepEqual(await find("get_tool_graph"), {
      nodes: [
        { name: "count_rows", depends_on: ["parse_csv"], used_by: ["weekly_report"] },
        { name: "parse_csv", depends_on: [], used_by: ["count_rows"] },
        { name: "send_email", depends_on: [], used_by: ["weekly_report"] },
        { name: "weekly_report", depends_on: ["count_rows", "send_email"], used_by: [] },
      ],
      orphans: ["get_weather", "parse_json", "read_file"],
    });
    const { nodes } = await find("get_tool_graph", { tool_name: "parse_csv" });
    assert.deepEqual(
      nodes.map((node) => node.name),
      ["count_rows", "parse_csv", "weekly_report"],
    );
  });

  test("reload_tools counts what is active and what waits", async () => {
    assert.deepEqual(await app.agent.act("tool", "reload_tools"), { loaded: 6, skipped: 1, failed: [] });
  });

  test("search follows an update at once", async () => {
    await app.agent.act("tool", "update_tool", { name: "get_weather", description: "Rainfall for a town" });
    assert.equal((await find("search_tools", { query: "rainfall" })).matches[0].tool.name, "get_weather");
    assert.deepEqual((await find("search_tools", { query: "forecast" })).matches, []);
  });
});
