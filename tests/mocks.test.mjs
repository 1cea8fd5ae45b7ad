// A tool's own tests: with mocks they need nobody's approval and have no real rights; without, they run at approval.
import assert from "node:assert/strict";
import { readdir, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { after, before, describe, test } from "node:test";
import { App } from "./support/app.mjs";
import { setSecret } from "./support/function-tools.mjs";
import { loopbackServer } from "./support/system.mjs";

let app, api, folder;
let toolsSaved = 0;

before(async () => {
  app = await App.start({ REGION: "real region" });
  api = await loopbackServer(app, () => ({ from: "real server" }));
  folder = await app.makeFolder("files");
  await writeFile(join(folder, "real.txt"), "real file");
  await setSecret(app, "API_KEY", "real-key-3c9d51");
  await setSecret(app, "SHOP", `sqlite://${await app.makeFolder("databases")}/shop.db`);
  await app.install({ name: "read_region", code: 'return await env.get("REGION");', capabilities: ["env:REGION"] });
});
after(() => app.stop());

/** An action's result, whether or not it reports failing tests. */
const outcomeOf = async (action, args) => JSON.parse((await app.agent.raw("tool", { action, args })).content[0].text);
const save = (definition) =>
  outcomeOf("create_tool", { name: `tested_${++toolsSaved}`, description: "For a test", force: true, ...definition });
const problemsOf = (report) => report.results.map(({ status, problem }) => (status === "passed" ? null : problem));

/** Saves `work` with one test, which must pass. */
async function assertPasses(capabilities, work, testCase) {
  const { tests } = await save({ code: `return await (${work})(params);`, capabilities, tests: [testCase] });
  assert.deepEqual(problemsOf(tests), [null]);
}

describe("a mock answers", () => {
  test("fetch, with JSON, text, bytes, a status and headers", async () => {
    const work = async ({ url }) => {
      const [json, text, bytes] = await Promise.all(["json", "text", "bytes"].map((path) => fetch(`${url}/${path}`)));
      return [json.body, text.status, text.ok, text.headers["retry-after"], text.body, [...(await bytes.bytes())]];
    };
    const fetches = [
      { url: `${api.url}/json`, body: { a: 1 } },
      { url: `${api.url}/text`, status: 429, headers: { "Retry-After": "3" }, body: "slow down" },
      { url: "*/bytes", body: { base64: "AP8=" } },
    ];
    const expect = [{ a: 1 }, 429, false, "3", "slow down", [0, 255]];
    await assertPasses([`net:${api.host}`], work, { input: { url: api.url }, mocks: { fetch: fetches }, expect });
  });

  test("fetch, by method and by query in any order, and in turn where several fit", async () => {
    const work = async ({ url }) => {
      const bodies = [(await fetch(url, { method: "POST" })).body];
      for (const query of ["?size=5&page=2&x=1", "?page=3", "", ""]) bodies.push((await fetch(url + query)).body);
      return bodies;
    };
    const fetches = [
      { url: api.url, method: "GET", body: "first" },
      { url: api.url, method: "GET", body: "later" },
      { url: api.url, method: "post", body: "posted" },
      { url: `${api.url}?page=2&size=5`, body: "page two" },
    ];
    const expect = ["posted", "page two", "first", "later", "later"];
    await assertPasses([`net:${api.host}`], work, { input: { url: api.url }, mocks: { fetch: fetches }, expect });
  });

  test("exec, by the first arguments", async () => {
    const mocks = {
      exec: [
        { command: "git", args: ["log"], stdout: "abc\n" },
        { command: "git", args: ["status"], stderr: "fatal", code: 128 },
      ],
    };
    const expect = [
      { stdout: "", stderr: "fatal", code: 128 },
      { stdout: "abc\n", stderr: "", code: 0 },
    ];
    const work = async () => [await exec("git", ["status"]), await exec("git", ["log", "-1"])];
    await assertPasses(["child_process:git"], work, { mocks, expect });
  });

  test("files, from a scratch copy that takes writes and hides the real ones", async () => {
    const work = async ({ root }) => {
      await fs.writeFile(`${root}/out.txt`, `${await fs.readFile(`${root}/in/a.txt`)}!`);
      const json = JSON.parse(await fs.readFile(`${root}/b.json`));
      const missing = await fs.readFile(`${root}/real.txt`).catch((error) => error.code);
      return [
        await fs.readFile(`${root}/out.txt`),
        json,
        await fs.readBytes(`${root}/c`),
        await fs.readdir(root),
        missing,
      ];
    };
    const files = { [`${folder}/in/a.txt`]: "text", [`${folder}/b.json`]: [1], [`${folder}/c`]: { base64: "AP8=" } };
    const expect = ["text!", [1], { base64: "AP8=" }, ["b.json", "c", "in", "out.txt"], "ENOENT"];
    await assertPasses([`fs:read_write:${folder}`], work, { input: { root: folder }, mocks: { files }, expect });
    assert.deepEqual(await readdir(folder), ["real.txt"]);
  });

  test("SQL, by a part of the statement, with rows or an error", async () => {
    const work = async () => [
      await sql("SHOP", "SELECT id\n  FROM   Orders WHERE id = ?", [1]),
      await sql("SHOP", "SELECT * FROM refunds").catch((error) => error.message),
    ];
    const mocks = {
      sql: [
        { query: "refunds", error: "no such table" },
        { query: "from orders", rows: [{ id: 1 }] },
      ],
    };
    await assertPasses(["sql:read:SHOP"], work, { mocks, expect: [[{ id: 1 }], "no such table"] });
  });

  test("callees and MCP tools, by a part of the params", async () => {
    const work = async () => [
      await callTool("read_region", { id: 2, extra: true }),
      await callTool("read_region", { id: 1 }).catch((error) => error.message),
      await mcp.call("library", "find", { title: "Emma", limit: 1 }),
    ];
    const mocks = {
      tools: [
        { name: "read_region", params: { id: 1 }, error: "gone" },
        { name: "read_region", params: { id: 2 }, result: "two" },
      ],
      mcp: [
        { name: "library/find", params: { title: "Ulysses" }, result: [] },
        { name: "library/find", params: { title: "Emma" }, result: ["Austen"] },
      ],
    };
    await assertPasses(["mcp:library"], work, { mocks, expect: ["two", "gone", ["Austen"]] });
  });

  test("secrets, env and state", async () => {
    const work = async () => [
      [await secrets.get("API_KEY"), await secrets.get("UNLISTED"), await secrets.handle("HANDLED")],
      [await env.get("REGION"), process.env.REGION],
      [await state.get("cursor"), await state.list()],
    ];
    const mocks = { secrets: { API_KEY: "fake", HANDLED: "held" }, env: { REGION: "moon" }, state: { cursor: [3] } };
    const expect = [
      ["fake", "mock-UNLISTED", "held"],
      ["moon", "moon"],
      [[3], ["cursor"]],
    ];
    await assertPasses(["env:REGION", `secret:HANDLED@${api.host}`], work, { mocks, expect });
  });

  test("only what the tool's capabilities would allow", async () => {
    const mocks = { fetch: [{ url: "*" }], exec: [{ command: "git" }], files: { [`${folder}/a`]: "" }, sql: [{}] };
    for (const code of [
      `fetch("${api.url}")`,
      'exec("git")',
      `fs.readFile("${folder}/a")`,
      'sql("SHOP", "SELECT 1")',
    ]) {
      await assertPasses([], `() => ${code}`, { mocks, expectError: "It needs the capability" });
    }
  });
});

describe("a call with no mock", () => {
  const CALLS = {
    fetch: () => [`net:${api.host}`, `(await fetch("${api.url}/a b?q=x*y&r=%26", { method: "PUT" })).body`, {}],
    exec: () => ["child_process:git", '(await exec("git", ["log", "--format=\\"%s\\""])).code', 0],
    files: () => [`fs:read:${folder}`, `await fs.readFile("${folder}/real.txt")`, "content"],
    sql: () => ["sql:read:SHOP", `await sql("SHOP", "SELECT  'é',\\n ${"1, ".repeat(40)} 2")`, []],
    tools: () => ["tool:read_region", 'await callTool("read_region")', {}],
    mcp: () => ["mcp:library", 'await mcp.call("library", "find")', {}],
    secrets: () => ["secret:API_KEY", 'await secrets.get("API_KEY")', "value"],
    env: () => ["env:REGION", 'await env.get("REGION")', "value"],
  };

  for (const [kind, describeCall] of Object.entries(CALLS)) {
    test(`waits for approval and shows the ${kind} mock to add, which then works`, async () => {
      const [capability, expression, expect] = describeCall();
      const { name, status, tests } = await save({
        code: `return ${expression};`,
        capabilities: [capability],
        tests: [{ expect }],
      });
      assert.deepEqual([status, tests.results[0].status], ["needs_approval", "awaits_approval"]);
      const mocks = JSON.parse(/"mocks": (\{.*\})/.exec(tests.results[0].problem)[1]);
      assert.deepEqual(Object.keys(mocks), [kind]);
      assert.deepEqual(problemsOf((await outcomeOf("update_tool", { name, tests: [{ expect, mocks }] })).tests), [
        null,
      ]);
    });
  }

  test("fails a test that has other mocks, and is not taken for the error that it expects", async () => {
    const tests = [{ mocks: {} }, { mocks: {}, expectError: "no mock" }];
    const change = await save({ code: `await fetch("${api.url}");`, capabilities: [`net:${api.host}`], tests });
    assert.equal(change.tests.failed, 2);
    for (const problem of problemsOf(change.tests)) assert.match(problem, /Add to the test: "mocks": \{"fetch"/);
  });

  test("for a file shows the mock to add, unless other files are mocked: then the file is simply missing", async () => {
    const { tests } = await save({
      code: `return await fs.readFile("${folder}/real.txt");`,
      capabilities: [`fs:read:${folder}`],
      tests: [{ mocks: {} }, { mocks: { files: { [`${folder}/other.txt`]: "" } } }],
    });
    assert.match(tests.results[0].problem, /"mocks": \{"files"/);
    assert.match(tests.results[1].problem, /ENOENT/);
  });
});

describe("real rights", () => {
  test("a test with any mock has none, even after approval", async () => {
    const code = `const tried = (work) => work.catch((error) => error.code);
      return Promise.all([
        fetch("${api.url}").then((response) => response.body),
        exec("echo", ["real"]).then(({ stdout }) => stdout),
        fs.readFile("${folder}/real.txt"),
        sql("SHOP", "SELECT 1 AS one"),
        callTool("read_region"),
        secrets.get("API_KEY").then((value) => value.slice(0, 4)),
        env.get("REGION"),
      ].map(tried));`;
    const capabilities = [`net:${api.host}`, "child_process:echo", `fs:read:${folder}`, "sql:write:SHOP", "env:REGION"];
    const expect = [...Array(5).fill("ERR_UNMOCKED"), "mock", null];
    const earlier = api.requests.length;
    const name = await app.install({ code, capabilities, tests: [{ mocks: { state: { a: 1 } }, expect }] });
    assert.deepEqual(problemsOf(await outcomeOf("run_tests", { name })), [null]);
    assert.equal(api.requests.length, earlier);
    const real = [{ from: "real server" }, "real\n", "real file", [{ one: 1 }], "real region", "real", "real region"];
    assert.deepEqual(await app.agent.call(name), real);
  });

  test("a test cannot borrow them through a callee that holds none itself", async () => {
    await app.install({ name: "relay", code: "return await callTool(params.name);" });
    const { tests } = await save({
      code: 'return await callTool("relay", { name: "read_region" });',
      tests: [{ mocks: {}, expectError: 'needs the capability "tool:read_region"' }],
    });
    assert.deepEqual(problemsOf(tests), [null]);
  });

  test("a test without mocks runs for real at approval, while the tool is not yet active", async () => {
    const during = [];
    const server = await loopbackServer(app, async () => {
      during.push(await app.agent.refusal("run", "run_tool", { name: "checked_for_real" }));
      return { answer: 42 };
    });
    const { name } = await save({
      name: "checked_for_real",
      code: `return (await fetch("${server.url}")).body;`,
      capabilities: [`net:${server.host}`],
      tests: [{ expect: { answer: 42 } }],
    });
    assert.equal((await outcomeOf("run_tests", { name })).awaiting_approval, 1);
    assert.equal(server.requests.length, 0);
    await app.approve(name);
    assert.equal(during.length, 1);
    assert.match(during[0], /is not active/);
  });

  test("a tool whose real test fails at approval is not activated", async () => {
    const { name } = await save({
      code: `return (await fetch("${api.url}")).body;`,
      capabilities: [`net:${api.host}`],
      tests: [{ expect: { from: "somewhere else" } }],
    });
    const { digest } = await app.human("review_tool", { name });
    const { status, tests } = await app.human("grant_approval", { name, digest });
    assert.equal(status, "tests_failing");
    assert.deepEqual(problemsOf(tests), ['result.from is "real server"; expected "somewhere else"']);
    assert.match(await app.agent.refusal("run", "run_tool", { name }), /is not active/);
  });
});

describe("judging a result", () => {
  const judge = async (tests) =>
    problemsOf((await save({ code: "return { a: 1, b: { c: [{ d: 1, e: 2 }], f: null } };", tests })).tests);

  test("expect ignores key order, and nothing else", async () => {
    const [reordered, fewerKeys, otherType, asNull] = await judge([
      { expect: { b: { f: null, c: [{ e: 2, d: 1 }] }, a: 1 } },
      { expect: { a: 1 } },
      { expect: { a: "1", b: {} } },
      { expect: null },
    ]);
    assert.equal(reordered, null);
    assert.match(fewerKeys, /^result\.b is .* but was not expected/);
    assert.equal(otherType, 'result.a is 1; expected "1"');
    assert.match(asNull, /expected null$/);
  });

  test("expectPartial allows more keys at any depth, but not more items", async () => {
    const partials = [{ b: { c: [{ e: 2 }] } }, { b: { c: [{ e: 3 }] } }, { b: { g: null } }, { b: { c: [] } }];
    assert.deepEqual(await judge(partials.map((expectPartial) => ({ expectPartial }))), [
      null,
      "result.b.c[0].e is 2; expected 3",
      "result.b.g is missing; expected null",
      'result.b.c is [{"d":1,"e":2}]; expected []',
    ]);
  });

  test("returns_schema is enforced in calls, in callTool and in tests", async () => {
    const returns_schema = { type: "object", properties: { n: { type: "integer" } }, required: ["n"] };
    const { name } = await save({ code: "return params;", returns_schema });
    const mismatch = /does not match returns_schema/;
    assert.deepEqual(await app.agent.call(name, { n: 1 }), { n: 1 });
    assert.match(await app.agent.failure(name, { n: 1.5 }), mismatch);
    assert.match(await app.agent.refusal("run", "execute_code", { code: `return callTool("${name}")` }), mismatch);
    const change = await outcomeOf("update_tool", { name, tests: [{ input: { n: "1" } }] });
    assert.equal(change.status, "tests_failing");
    assert.match(change.tests.results[0].problem, mismatch);
  });
});

describe("execute_code", () => {
  test("has no capabilities of its own", async () => {
    const earlier = api.requests.length;
    for (const call of [
      `fetch("${api.url}")`,
      `fs.readFile("${folder}/real.txt")`,
      'exec("echo")',
      'env.get("REGION")',
      'secrets.get("API_KEY")',
      'secrets.handle("API_KEY")',
      'sql("SHOP", "SELECT 1")',
      'mcp.list("library")',
    ]) {
      assert.match(
        await app.agent.refusal("run", "execute_code", { code: `return await ${call};` }),
        /capabilit/,
        call,
      );
    }
    assert.equal(api.requests.length, earlier);
  });

  test("calls any active tool, and no other", async () => {
    const script = (name) => ({ code: "return [await callTool(params.name)];", params: { name } });
    assert.deepEqual(await app.agent.act("run", "execute_code", script("read_region")), ["real region"]);
    const { name } = await save({ code: "return process.env;", capabilities: ["env"] });
    assert.match(await app.agent.refusal("run", "execute_code", script(name)), /needs a person's approval/);
  });
});

describe("images and files in a result", () => {
  const contentOf = async (code) => (await app.agent.raw((await save({ code })).name)).content;

  test("an image follows the JSON as MCP content", async () => {
    const [json, ...rest] = await contentOf(
      'return { title: "Dot", chart: new Blob([new Uint8Array([137, 80, 78])], { type: "image/png" }) };',
    );
    const chart = { type: "image", mimeType: "image/png", data: "attachment 1" };
    assert.deepEqual(JSON.parse(json.text), { title: "Dot", chart });
    assert.deepEqual(rest, [{ type: "image", mimeType: "image/png", data: "iVBO" }]);
  });

  test("a file is a resource with its name and type, and is whole however large", async () => {
    const [json, { type, resource }] = await contentOf(
      'return new File(["a,b\\n".repeat(50_000)], "my report.csv", { type: "text/csv" });',
    );
    assert.equal(JSON.parse(json.text).name, "my report.csv");
    assert.deepEqual([type, resource.mimeType], ["resource", "text/csv"]);
    assert.match(resource.uri, /\/my%20report\.csv$/);
    assert.equal(atob(resource.blob), "a,b\n".repeat(50_000));
  });
});
