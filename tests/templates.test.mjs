// Each template is created, passes its own tests, is approved, and runs for real.
import assert from "node:assert/strict";
import { createHash } from "node:crypto";
import { readFile } from "node:fs/promises";
import { join } from "node:path";
import { after, test } from "node:test";
import { NEEDS_INTL } from "./support/app.mjs";
import { fill } from "./support/files.mjs";
import { startWithRegistry } from "./support/registry.mjs";
import { startPostgres } from "./support/servers.mjs";
import { loopbackServer } from "./support/system.mjs";

const app = await startWithRegistry({ REGION: "north" });
after(() => app.stop());
const { agent } = app;

const echo = await loopbackServer(app, ({ method, url, headers, body }) => ({
  method,
  url,
  type: headers["content-type"] ?? null,
  body: `${body}`,
}));
const postgres = await startPostgres(app);
await postgres.query("CREATE TABLE orders AS SELECT generate_series(1, 5) AS id");
await app.operate(["secret", "set", "DATABASE_URL"], { input: `${postgres.url}\n` });

const covered = [];

async function create(id, name, customize) {
  const created = await agent.act("tool", "create_from_template", { template_id: id, name, customize });
  if (created.status !== "active") await app.approve(name);
  return created;
}

/** `check` is given a function that calls the template's tool, and one that first narrows its capabilities. */
function template(id, check) {
  covered.push(id);
  test(`the template ${id} passes its tests and runs`, id === "text_processor" ? NEEDS_INTL : {}, async () => {
    const { tests } = await create(id, id);
    assert.deepEqual(new Set(tests.results.map((result) => result.problem ?? result.status)), new Set(["passed"]));
    const narrowed = async (...capabilities) => {
      await create(id, `${id}_narrowed`, { capabilities });
      return (params) => agent.call(`${id}_narrowed`, params);
    };
    await check((params) => agent.call(id, params), narrowed);
  });
}

template("api_fetcher", async (_, narrowed) => {
  const call = await narrowed(`net:${echo.host}`);
  const { url } = echo;
  assert.deepEqual(await call({ url }), { method: "GET", url: "/", type: null, body: "" });
  assert.deepEqual(await call({ url, method: "POST", body: { a: 1 } }), {
    method: "POST",
    url: "/",
    type: "application/json",
    body: '{"a":1}',
  });
  assert.deepEqual(await call({ url, method: "PUT", headers: { "Content-Type": "text/csv" }, body: "a,b" }), {
    method: "PUT",
    url: "/",
    type: "text/csv",
    body: "a,b",
  });
});

template("json_api", async (_, narrowed) => {
  const call = await narrowed(`net:${echo.host}`);
  const { url } = await call({ url: `${echo.url}/find?v=1`, query: { q: "a&b", id: [1, 2] } });
  assert.equal(url, "/find?v=1&q=a%26b&id=1&id=2");
});

template("webhook_caller", async (_, narrowed) => {
  const call = await narrowed(`net:${echo.host}`);
  assert.deepEqual(await call({ url: `${echo.url}/hook`, payload: { event: "ping" } }), {
    sent: true,
    status: 200,
    response: { method: "POST", url: "/hook", type: "application/json", body: '{"event":"ping"}' },
  });
});

template("file_reader", async (call) => {
  const path = join(await fill(await app.makeFolder("read"), { "note.txt": "café\n" }), "note.txt");
  assert.deepEqual(await call({ path }), { content: "café\n", path });
});

template("file_writer", async (call) => {
  const path = join(await app.makeFolder("write"), "note.txt");
  assert.deepEqual(await call({ path, content: "café" }), { success: true, path, bytesWritten: 5 });
  assert.equal(await readFile(path, "utf8"), "café");
});

template("directory_lister", async (call) => {
  const path = await fill(await app.makeFolder("list"), { "b.txt": "", "a/deep.txt": "" });
  assert.deepEqual(await call({ path }), { path, files: ["a", "b.txt"], count: 2 });
});

template("shell_command", async (call) => {
  const params = { command: "echo", args: ["two words", "$HOME"] };
  assert.deepEqual(await call(params), { ...params, stdout: "two words $HOME\n", stderr: "", exitCode: 0 });
  assert.deepEqual(await call({ command: "false" }), {
    command: "false",
    args: [],
    stdout: "",
    stderr: "",
    exitCode: 1,
  });
});

template("env_reader", async (call) => {
  assert.deepEqual(await call({ names: ["REGION", "NOT_SET"] }), { REGION: "north", NOT_SET: null });
});

template("json_transformer", async (call) => {
  assert.deepEqual(await call({ input: { a: [{ b: [1] }] }, path: "a.0.b" }), [1]);
  assert.deepEqual(await call({ input: { a: 1 } }), { a: 1 });
});

template("text_processor", async (call) => {
  const results = {
    uppercase: " ONE TWO\nÉ ",
    lowercase: " one two\né ",
    reverse: " é\nowt enO ",
    trim: "One two\né",
    wordcount: { count: 3 },
    linecount: { count: 2 },
  };
  for (const [operation, expected] of Object.entries(results)) {
    assert.deepEqual(await call({ text: " One two\né ", operation }), expected);
  }
});

template("data_aggregator", async (call) => {
  for (const [operation, result] of Object.entries({ sum: 7.5, avg: 2.5, min: -1, max: 6, count: 3 })) {
    assert.deepEqual(await call({ data: [2.5, -1, 6], operation }), { operation, result });
  }
});

template("timestamp_converter", async (call) => {
  const input = "2024-03-01T00:30:15.250+01:00";
  const results = {
    iso: "2024-02-29T23:30:15.250Z",
    unix: 1709249415,
    unixMs: 1709249415250,
    date: "2024-02-29",
    time: "23:30:15",
  };
  for (const [format, result] of Object.entries(results)) {
    assert.deepEqual(await call({ input, outputFormat: format }), { input, format, result });
  }
  assert.equal((await call({ input: results.unixMs })).result, results.iso);
  assert.match((await call({ input: "now" })).result, /^\d{4}-\d\d-\d\dT[\d:.]{12}Z$/);
});

template("paged_api", async (_, narrowed) => {
  const api = await loopbackServer(app, (request, response) => {
    if (request.headers.authorization !== "Bearer paged-token-77ad") return void response.writeHead(401).end();
    const page = Number(request.query.get("page") ?? 1);
    if (page < 3) response.setHeader("link", `</?page=1>; rel="first", </?page=${page + 1}>; rel="next"`);
    return { data: [page] };
  });
  await app.operate(["secret", "set", "API_TOKEN"], { input: "paged-token-77ad\n" });
  const call = await narrowed(`net:${api.host}#GET`, `secret:API_TOKEN@${api.host}`);
  const params = { url: api.url, itemsKey: "data" };
  assert.deepEqual(await call(params), { items: [1, 2, 3], pages: 3, next: null });
  assert.deepEqual(await call({ ...params, maxPages: 2 }), { items: [1, 2], pages: 2, next: `${api.url}/?page=3` });
});

template("csv_parser", async (call) => {
  assert.deepEqual(await call({ csv: "a;b\r\n1;true\r\n" }), {
    columns: ["a", "b"],
    count: 1,
    rows: [{ a: 1, b: true }],
  });
  assert.deepEqual(await call({ csv: "a\nx" }), { columns: ["a"], count: 1, rows: [{ a: "x" }] });
});

template("sql_report", async (call) => {
  assert.deepEqual(await call({ query: "SELECT id FROM orders WHERE id > $1 ORDER BY id", values: [2], limit: 2 }), {
    count: 3,
    rows: [{ id: 3 }, { id: 4 }],
  });
  assert.match(
    await agent.failure("sql_report", { query: "DELETE FROM orders" }),
    /needs the capability "sql:write:DATABASE_URL"/,
  );
  assert.equal(await postgres.query("SELECT count(*) FROM orders"), "5");
});

template("change_detector", async (_, narrowed) => {
  const pages = ["up", "up", "down"];
  const [up, , down] = pages.map((page) => createHash("sha256").update(page).digest("hex"));
  const { host, url } = await loopbackServer(app, (_request, response) => void response.end(pages.shift()));
  const call = await narrowed(`net:${host}`);
  assert.deepEqual(await call({ url }), { changed: false, sha256: up, previous: null });
  assert.deepEqual(await call({ url }), { changed: false, sha256: up, previous: up });
  assert.deepEqual(await call({ url }), { changed: true, sha256: down, previous: up });
});

test("every listed template is tested, and the list can be filtered", async () => {
  const ids = async (args) => (await agent.act("tool", "list_templates", args)).templates.map(({ id }) => id);
  assert.deepEqual(await ids(), covered.toSorted());
  assert.deepEqual(await ids({ category: "file" }), ["directory_lister", "file_reader", "file_writer"]);
});

test("a misspelt template is answered with the right one", async () => {
  const refusal = await agent.refusal("tool", "create_from_template", { template_id: "file_raeder", name: "reader" });
  assert.match(refusal, /There is no such template\..*file_reader/);
});
