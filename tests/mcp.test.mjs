// What a model sees: the tool list, help, arguments and results.
import assert from "node:assert/strict";
import { after, before, describe, test } from "node:test";
import { encode } from "gpt-tokenizer";
import { textOf } from "./support/agent.mjs";
import { App } from "./support/app.mjs";

const GATEWAYS = ["tool", "find", "admin", "store", "run", "automate", "share", "browser"];
const ECHO = "return params";

let app, agent, firstList;
before(async () => {
  ({ agent } = app = await App.start());
  firstList = (await agent.client.listTools()).tools;
});
after(() => app.stop());

const listing = async (name) => (await agent.client.listTools()).tools.find((tool) => tool.name === name);
const echoing = (properties, more) => app.install({ code: ECHO, schema: { type: "object", properties, ...more } });
const help = async (gateway, args) => {
  const reply = await agent.raw(gateway, { action: "help", args });
  assert.ok(!reply.isError, textOf(reply));
  return textOf(reply);
};

describe("gateways", () => {
  test("with no custom tools the list is the gateways, within 4,400 characters", () => {
    assert.deepEqual(
      firstList.map((tool) => tool.name),
      GATEWAYS,
    );
    const size = JSON.stringify({ tools: firstList }).length;
    assert.ok(size <= 4400, `${size} characters`);
  });

  test("each action is named in its gateway's description and help, and its own help names every argument", async () => {
    const { paths, components } = JSON.parse(await app.operate(["openapi"]));
    const actions = Object.values(paths)
      .map((path) => path.post)
      .filter((operation) => operation?.["x-gateway"]);
    assert.ok(actions.length > 30);
    for (const { operationId: action, "x-gateway": gateway, requestBody } of actions) {
      const { description } = firstList.find((tool) => tool.name === gateway);
      // The browser has too many for that.
      assert.ok(gateway === "browser" || description.split(" ").includes(action), action);
      assert.match(await help(gateway), new RegExp(`^${action}\\(`, "m"));
      const details = await help(gateway, { action });
      const schema = components.schemas[requestBody.content["application/json"].schema.$ref.split("/").at(-1)];
      for (const name of Object.keys(schema.properties ?? {})) assert.match(details, new RegExp(`^${name}\\??: `, "m"));
    }
  });

  test("the example in the help works as it stands", async () => {
    const example = JSON.parse((await help("tool")).split("\n").find((line) => line.startsWith("{")));
    const { status, tests } = await agent.call("tool", example);
    assert.deepEqual([status, tests.passed], ["needs_approval", 1]);
    assert.match(await help("tool", { action: "types" }), /declare const state/);
  });

  test("args work as an object, as JSON text, with JSON text inside, or beside the action", async () => {
    const name = await echoing({ n: { type: "integer" } });
    const params = { n: 1 };
    for (const rest of [
      { args: { name, params } },
      { args: JSON.stringify({ name, params }) },
      { args: { name, params: JSON.stringify(params) } },
      { args: JSON.stringify({ name, params: JSON.stringify(params) }) },
      { name, params },
    ]) {
      assert.deepEqual(await agent.call("run", { action: "run_tool", ...rest }), params);
    }
  });

  test("a schema and tests work as JSON text, as the original took them", async () => {
    const fields = {
      code: ECHO,
      schema: `{"type":"object"}`,
      tests: `[{"name":"t","input":{"a":1},"expect":{"a":1}}]`,
    };
    assert.equal((await agent.create({ ...fields, timeout_ms: "5000", force: "true" })).tests.passed, 1);
  });

  const MISTAKES = {
    "an action at the wrong gateway": ["tool", { action: "list_tools" }, /action of the gateway 'find'/],
    "a misspelt action": ["find", { action: "serch_tools" }, /Did you mean 'search_tools'/],
    "a misspelt action of another gateway": ["find", { action: "create_tol" }, /'create_tool', of the gateway 'tool'/],
    "an action called as a tool": ["create_tool", {}, /action of the gateway 'tool'/],
    "no action": ["run", {}, /Give an action.* run_tool/],
    "a misspelt argument": ["find", { action: "search_tools", args: { qurey: "x" } }, /Did you mean 'query'/],
    "name for tool_name": ["run", { action: "list_runs", args: { name: "x" } }, /Did you mean 'tool_name'/],
    "a missing argument": ["find", { action: "search_tools" }, /missing field `query`.* It takes: query, limit\?/],
    "an argument of the wrong type": ["find", { action: "list_tools", args: { limit: "few" } }, /limit: /],
    "an argument outside args": ["find", { action: "list_tools", args: {}, limit: 1 }, /'limit'.* inside args/],
    "args that are broken JSON": ["find", { action: "list_tools", args: "{limit" }, /not valid JSON/],
    "help on a misspelt action": ["run", { action: "help", args: { action: "get_rnu" } }, /Did you mean 'get_run'/],
  };
  for (const [mistake, [name, args, advice]] of Object.entries(MISTAKES)) {
    test(`${mistake} gets an error that says what was meant`, async () => {
      assert.match(await agent.failure(name, args), advice);
    });
  }

  test("a tool sent as an action is pointed to run_tool", async () => {
    const name = await echoing({});
    assert.match(await agent.refusal("run", name), new RegExp(`"run_tool","args":\\{"name":"${name}"`));
  });

  test("a client that never lists again finds and runs a tool that was approved since", async () => {
    const schema = { type: "object", properties: { a: { type: "number" }, b: { type: "number" } } };
    const code = "return params.a + params.b";
    await app.install({ name: "add", description: "Add two numbers", schema, code, capabilities: ["env:UNUSED"] });
    const [match] = (await agent.act("find", "search_tools", { query: "add numbers" })).matches;
    assert.deepEqual([match.tool.name, match.schema], ["add", schema]);
    assert.equal(await agent.act("run", "run_tool", { name: "add", params: { a: 2, b: 3 } }), 5);
  });
});

describe("a tool's own schema", () => {
  test("descriptions, defaults and bounds are listed, applied and enforced", async () => {
    const properties = {
      size: { type: "integer", description: "Rows on a page", default: 10, minimum: 1, maximum: 50 },
      order: { type: "string", enum: ["up", "down"] },
      options: { type: "object", properties: { deep: { type: "boolean", default: true } } },
    };
    const name = await echoing(properties, { required: ["order"] });
    assert.deepEqual((await listing(name)).inputSchema, { type: "object", properties, required: ["order"] });
    assert.deepEqual(await agent.call(name, { order: "up", options: {} }), {
      order: "up",
      size: 10,
      options: { deep: true },
    });
    assert.match(await agent.failure(name, { order: "up", size: 51 }), /params\.size .*maximum of 50/);
    assert.match(await agent.failure(name, { order: "up", size: 1.5 }), /params\.size .*integer/);
    assert.match(await agent.failure(name, {}), /"order" is a required/);
    assert.match(await agent.failure(name, { ordre: "up" }), /Did you mean 'order'/);
  });

  test("objects that arrive as text are parsed once, and text stays text", async () => {
    const point = { type: "object", properties: { label: { type: "string" } } };
    const name = await echoing(
      {
        at: { $ref: "#/$defs/point" },
        list: { anyOf: [{ type: "array" }, { type: "null" }] },
        text: { type: "string" },
      },
      { $defs: { point } },
    );
    const given = { at: JSON.stringify({ label: "[1]" }), list: "[1,2]", text: `{"n":1}` };
    assert.deepEqual(await agent.call(name, given), { at: { label: "[1]" }, list: [1, 2], text: `{"n":1}` });
    assert.deepEqual((await listing(name)).inputSchema.properties.at, point);
  });

  const COMBINED = {
    oneOf: [{ b: 1 }, { a: 1, b: 2 }],
    anyOf: [{ a: 1, b: 2 }, {}],
    allOf: [{ a: 1, b: 2 }, { b: 1 }],
  };
  for (const [keyword, [valid, invalid]] of Object.entries(COMBINED)) {
    test(`${keyword} at the root is listed as a plain object, and still enforced`, async () => {
      const branch = (key) => ({ properties: { [key]: { type: "number" } }, required: [key] });
      const name = await app.install({ code: ECHO, schema: { type: "object", [keyword]: [branch("a"), branch("b")] } });
      const properties = { a: { type: "number" }, b: { type: "number" } };
      const required = keyword === "allOf" && { required: ["a", "b"] };
      assert.deepEqual((await listing(name)).inputSchema, { type: "object", properties, ...required });
      assert.deepEqual(await agent.call(name, valid), valid);
      for (const params of [{}, invalid]) assert.match(await agent.failure(name, params), /^Invalid params/);
    });
  }

  test("a schema for the result is not listed, so no client can stumble on it", async () => {
    const name = await app.install({ code: ECHO, returns_schema: { type: "object", properties: { x: true } } });
    assert.deepEqual(Object.keys(await listing(name)).toSorted(), ["description", "inputSchema", "name"]);
    assert.deepEqual(await agent.call(name, { x: 1 }), { x: 1 });
  });

  test("boolean subschemas, arrays without items and an empty schema are listed in forms that all clients take", async () => {
    const name = await echoing({ x: true, list: { type: "array" }, items: { type: "array", items: true } });
    const anyList = { type: "array", items: {} };
    assert.deepEqual((await listing(name)).inputSchema.properties, { x: {}, list: anyList, items: anyList });
    assert.deepEqual((await listing(await app.install({ code: ECHO }))).inputSchema, {
      type: "object",
      properties: {},
    });
  });

  test("a recursive schema is listed without references, and enforced at any depth", async () => {
    const name = await echoing({ n: { type: "number" }, next: { $ref: "#" } });
    assert.doesNotMatch(JSON.stringify(await listing(name)), /\$ref/);
    const deep = Array.from({ length: 12 }).reduce((next) => ({ next }), { n: "text" });
    assert.match(await agent.failure(name, deep), /params(\.next){12}\.n/);
  });

  test("long names are listed under short, distinct and stable aliases", async () => {
    const names = ["a", "b"].map((end) => "very_long_".repeat(6).slice(0, 54) + end);
    for (const name of names) await agent.create({ name, description: name, code: `return "${name}"`, force: true });
    const aliases = async ({ client }) =>
      (await client.listTools()).tools.filter((tool) => names.includes(tool.description));
    const listed = await aliases(agent);
    assert.deepEqual(
      listed.map((tool) => tool.name.length),
      [48, 48],
    );
    for (const { name, description } of listed) assert.equal(await agent.call(name), description);
    assert.deepEqual(await aliases(await app.connectHttp()), listed);
    assert.equal(await agent.act("run", "run_tool", { name: names[0] }), names[0]);
  });
});

describe("results", () => {
  async function readPages(id, part) {
    let text = "";
    for (let offset = 0; offset !== undefined;) {
      const { page } = await agent.act("run", "get_run", { id, part, offset });
      text += page.text;
      offset = page.next_offset;
    }
    return text;
  }

  test("20,000 rows come as a marked preview that a model can take, and get_run pages to all of them", async () => {
    const code = "return Array.from({ length: 20000 }, (_, id) => ({ id, name: `é😀${id}` }))";
    const rows = Array.from({ length: 20_000 }, (_, id) => ({ id, name: `é😀${id}` }));
    const text = textOf(await agent.raw(await app.install({ code })));
    const { truncated, run_id: id, preview, message } = JSON.parse(text);
    assert.equal(truncated, true);
    assert.match(message, /get_run/);
    assert.deepEqual(preview.slice(0, 50), rows.slice(0, 50));
    assert.match(preview.at(-1), /^… \d+ more items$/);
    assert.deepEqual(JSON.parse(await readPages(id, "result")), rows);
    const replies = [text];
    for (const args of [{ id }, { id, offset: 0 }])
      replies.push(textOf(await agent.raw("run", { action: "get_run", args })));
    for (const reply of replies) assert.ok(encode(reply).length < 25_000);
  });

  test("the densest result that is not cut is under 25,000 tokens", async () => {
    const code = "return Array.from({ length: params.count }, (_, index) => index % 10)";
    const name = await app.install({ code });
    for (const count of [8000, 12_000, 16_000]) {
      const tokens = encode(textOf(await agent.raw(name, { count }))).length;
      assert.ok(tokens < 25_000, `${count} digits took ${tokens} tokens`);
    }
  });

  test("long logs show their ends, and get_run pages to all of them", async () => {
    const name = await app.install({ code: "for (let n = 0; n < 900; n++) console.log(`line ${n}`); return 1" });
    const text = textOf(await agent.raw(name));
    assert.match(text, /\[LOG\] line 0\n[^]*… \d+ more lines\n[^]*\[LOG\] line 899\n/);
    const logs = await readPages(/"id":"([^"]+)"/.exec(text)[1], "logs");
    assert.deepEqual(
      logs.split("\n"),
      Array.from({ length: 900 }, (_, n) => `[LOG] line ${n}`),
    );
  });

  test("the first block is the whole answer, with no structuredContent to hide it", async () => {
    const reply = await agent.raw(await app.install({ code: `console.warn("careful"); return { a: [1] }` }));
    assert.deepEqual(
      reply.content.map((block) => block.text),
      [`{"a":[1]}`, "Logs:\n[WARN] careful"],
    );
    assert.equal(reply.structuredContent, undefined);
  });

  test("values that JSON cannot hold have a fixed mapping", async () => {
    const code = "return [2n ** 64n, NaN, -Infinity, undefined, new Date(0), new Map([['a', 1]]), new Set([1])]";
    const mapped = ["18446744073709551616", "NaN", "-Infinity", null, "1970-01-01T00:00:00.000Z", { a: 1 }, [1]];
    assert.deepEqual(await agent.evaluate(code), mapped);
    assert.equal(await agent.evaluate("return undefined"), null);
  });

  test("a cycle in a result is an error that names its path", async () => {
    const name = await app.install({ code: "const a = { list: [{}] }; a.list[0].back = a; return a" });
    assert.match(await agent.failure(name), /result\.list\[0\]\.back refers back/);
  });

  test("URL and crypto are there", async () => {
    const code = `return [new URL("https://a.test/?x=1").searchParams.get("x"), crypto.getRandomValues(new Uint8Array(4)).length]`;
    assert.deepEqual(await agent.evaluate(code), ["1", 4]);
  });
});
