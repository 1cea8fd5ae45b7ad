// Each tool in examples/ is installed from the command line, as its README says, and then run for real.
import assert from "node:assert/strict";
import { createHash, createHmac } from "node:crypto";
import { readdir, readFile } from "node:fs/promises";
import { createRequire } from "node:module";
import { join } from "node:path";
import { after, test } from "node:test";
import { crc32, deflateSync } from "node:zlib";
import { McpServer } from "@modelcontextprotocol/sdk/server/mcp.js";
import { StreamableHTTPServerTransport } from "@modelcontextprotocol/sdk/server/streamableHttp.js";
import { z } from "zod";
import { ROOT } from "./support/app.mjs";
import { fill, makeRepository } from "./support/files.mjs";
import { PACKAGES, startWithRegistry } from "./support/registry.mjs";
import { startPostgres } from "./support/servers.mjs";
import { loopbackServer } from "./support/system.mjs";

const EXAMPLES = join(ROOT, "examples");

const app = await startWithRegistry();
after(() => app.stop());
const { agent } = app;
const data = await app.makeFolder("srv");

const setSecret = (name, value) => app.operate(["secret", "set", name], { input: `${value}\n` });
const covered = [];

/** Installs an example, with `server` for its host and `data` for its folder. Gives a function that calls it. */
async function install(name, server) {
  const read = async (file) =>
    (await readFile(join(EXAMPLES, name, file), "utf8"))
      .replaceAll("/srv/data", data)
      .replaceAll(/(https:\/\/)?\w+\.example\.com/g, (_, scheme) => (scheme ? server.url : server.host));
  const codeFile = (await readdir(join(EXAMPLES, name))).find((file) => /^tool\.[jt]s$/.test(file));
  const folder = await fill(await app.makeFolder(name), { [codeFile]: await read(codeFile) });
  const options = Object.entries(JSON.parse(await read("tool.json"))).flatMap(([option, value]) => [
    `--${option.replaceAll("_", "-")}`,
    typeof value === "string" ? value : JSON.stringify(value, null, 2),
  ]);
  const created = await app.operate([
    "action",
    "create_tool",
    "--json",
    "--code",
    `@${join(folder, codeFile)}`,
    ...options,
  ]);
  const { status, tests } = JSON.parse(created);
  assert.deepEqual(new Set(tests.results.map((result) => result.problem ?? result.status)), new Set(["passed"]));
  assert.deepEqual([status, server?.requests ?? []], ["needs_approval", []]);
  await app.operate(["approve", name, "--yes"]);
  return (params) => agent.call(name, params);
}

function example(name, check) {
  covered.push(name);
  test(`the example ${name} runs`, () => check((server) => install(name, server)));
}

example("list_issues", async (installWith) => {
  const api = await loopbackServer(app, (request, response) => {
    if (request.headers.authorization !== "Bearer issues-token-90be") return void response.writeHead(401).end();
    const number = Number(request.query.get("page") ?? 1);
    if (number < 3) response.setHeader("link", `<${api.url}/repos/acme/site/issues?page=${number + 1}>; rel="next"`);
    const labels = [{ name: "bug" }, { name: `area-${number}` }];
    return [{ number, title: `Issue ${number}`, labels, pull_request: number === 2 ? {} : undefined }];
  });
  await setSecret("ISSUES_TOKEN", "issues-token-90be");
  const call = await installWith(api);
  assert.deepEqual(await call({ repo: "acme/site" }), {
    issues: [
      { number: 1, title: "Issue 1" },
      { number: 3, title: "Issue 3" },
    ],
    labels: { bug: 2, "area-1": 1, "area-3": 1 },
  });
});

example("read_spreadsheet", async (installWith) => {
  const { utils, write } = createRequire(`${PACKAGES}/`)("xlsx");
  const book = utils.book_new();
  const cells = [["part", "stock", "counted"], ["écrou", 12, { t: "n", v: 45356, z: "yyyy-mm-dd" }], ["bolt"], ["nut"]];
  utils.book_append_sheet(book, utils.aoa_to_sheet([["About"]]), "Cover");
  utils.book_append_sheet(book, utils.aoa_to_sheet(cells), "Stock");
  await fill(data, { "stock.xlsx": write(book, { type: "buffer", compression: true }) });
  const call = await installWith();
  assert.deepEqual(await call({ path: join(data, "stock.xlsx"), sheet: "Stock", limit: 2 }), {
    sheets: ["Cover", "Stock"],
    count: 3,
    rows: [
      { part: "écrou", stock: 12, counted: "2024-03-05T00:00:00.000Z" },
      { part: "bolt", stock: null, counted: null },
    ],
  });
});

example("scrape_table", async (installWith) => {
  const html = `<table><tr><td>Menu</table><table id="plans"><thead><tr><th>Plan<th>Price</thead>
    <tr><td><b>Team</b>\n plus<td>&euro;10<tr><td>Custom</table>`;
  const site = await loopbackServer(app, (_, response) => void response.end(html));
  const call = await installWith(site);
  assert.deepEqual(await call({ url: site.url, selector: "#plans" }), [
    { Plan: "Team plus", Price: "€10" },
    { Plan: "Custom", Price: null },
  ]);
});

function pngChunk(type, ...parts) {
  const content = Buffer.concat([type, ...parts].map((part) => Buffer.from(part, "latin1")));
  const chunk = Buffer.alloc(content.length + 8);
  chunk.writeUInt32BE(content.length - 4);
  content.copy(chunk, 4);
  chunk.writeUInt32BE(crc32(content), content.length + 4);
  return chunk;
}

example("inspect_png", async (installWith) => {
  const png = Buffer.concat([
    Buffer.from("89504e470d0a1a0a", "hex"),
    pngChunk("IHDR", [0, 0, 1, 44, 0, 0, 0, 2, 8, 6, 0, 0, 0]),
    pngChunk("tEXt", "Title\0café"),
    pngChunk("zTXt", "Comment\0\0", deflateSync("packed text")),
    pngChunk("IDAT", deflateSync(Buffer.alloc(2 * (1 + 300 * 4)))).fill(0xff, 10, 12),
    pngChunk("IEND"),
  ]);
  await fill(data, { "damaged.png": png, "cut.png": png.subarray(0, 40) });
  const call = await installWith();
  assert.deepEqual(await call({ path: join(data, "damaged.png") }), {
    width: 300,
    height: 2,
    bitDepth: 8,
    colour: "RGBA",
    text: { Title: "café", Comment: "packed text" },
    damaged: ["IDAT"],
  });
  assert.match(
    await agent.failure("inspect_png", { path: join(data, "cut.png") }),
    /cut short in the chunk at byte 33/,
  );
});

example("postgres_report", async (installWith) => {
  const postgres = await startPostgres(app);
  await postgres.query(`
    CREATE TABLE customers (id int PRIMARY KEY);
    CREATE TABLE orders (id int PRIMARY KEY, customer int REFERENCES customers);
    CREATE TABLE events (at date, customer int REFERENCES customers, "order" int REFERENCES orders);
    CREATE INDEX ON events (customer, "order");`);
  await setSecret("REPORTS_DB", postgres.url);
  const call = await installWith();
  assert.deepEqual(await call({}), {
    tables: 3,
    withoutPrimaryKey: ["events"],
    unindexedForeignKeys: [
      { table: "events", key: "events_order_fkey" },
      { table: "orders", key: "orders_customer_fkey" },
    ],
  });
  assert.deepEqual(await call({ schema: "' OR true --" }), {
    tables: 0,
    withoutPrimaryKey: [],
    unindexedForeignKeys: [],
  });
});

example("git_summary", async (installWith) => {
  const repo = await makeRepository(await app.makeFolder("srv/site"), [
    { author: "docs-bot", subject: "Start", files: { "README.md": "one\n" } },
    { author: "docs-bot", subject: "Extend", files: { "README.md": "one\ntwo\nthree\n" } },
    { author: "build-bot", subject: "Add a logo", files: { "README.md": "one\n", "logo.png": "\0\x01" } },
  ]);
  const call = await installWith();
  assert.deepEqual(await call({ repo, since: "2024-01-02T00:00:00Z" }), {
    commits: 2,
    authors: { "build-bot": { commits: 1, added: 0, removed: 2 }, "docs-bot": { commits: 1, added: 2, removed: 0 } },
    busiestFiles: [
      { path: "README.md", commits: 2 },
      { path: "logo.png", commits: 1 },
    ],
  });
});

const hmac = (key, text) => createHmac("sha256", key).update(text).digest();
const sha256 = (bytes) => createHash("sha256").update(bytes).digest("hex");

example("send_signed_event", async (installWith) => {
  const receiver = await loopbackServer(app, (_, response) => void response.writeHead(202).end());
  await setSecret("SIGNING_KEY", "signing-key-41f0");
  const call = await installWith(receiver);
  assert.deepEqual(await call({ type: "deploy.finished", data: { site: "café" } }), { status: 202 });
  const [{ headers, body }] = receiver.requests;
  const [, time, signature] = /^t=(\d+),v1=(\w+)$/.exec(headers["x-signature"]);
  assert.equal(`${body}`, '{"type":"deploy.finished","data":{"site":"café"}}');
  assert.equal(signature, hmac("signing-key-41f0", `${time}.${body}`).toString("hex"));
});

/** Checks a GET request's SigV4 signature, as S3 would. */
function isSignedWith(keyId, secret, { url, query, headers }) {
  const [, id, scope, names, signature] = /Credential=(\w+)\/(\S+), ?SignedHeaders=(\S+), ?Signature=(\w+)/.exec(
    headers.authorization,
  );
  const canonical = [
    "GET",
    url.split("?")[0],
    Array.from(query, (pair) => pair.map(encodeURIComponent).join("="))
      .toSorted()
      .join("&"),
    ...names.split(";").map((name) => `${name}:${headers[name]}`),
    "",
    names,
    headers["x-amz-content-sha256"],
  ];
  const toSign = ["AWS4-HMAC-SHA256", headers["x-amz-date"], scope, sha256(canonical.join("\n"))].join("\n");
  return id === keyId && signature === [...scope.split("/"), toSign].reduce(hmac, `AWS4${secret}`).toString("hex");
}

example("list_bucket", async (installWith) => {
  const s3 = await loopbackServer(app, (request, response) => {
    if (!isSignedWith("EXAMPLEKEYID", "bucket-secret-6d2a", request)) return void response.writeHead(403).end();
    const isFirst = request.query.get("continuation-token") !== "a+b/c=";
    const object = `<Key>${request.query.get("prefix")}${isFirst ? "a" : "b"}</Key><Size>${isFirst ? 10 : 32}</Size>`;
    const next = isFirst ? "<NextContinuationToken>a+b/c=</NextContinuationToken>" : "";
    response.end(`<ListBucketResult><Contents>${object}</Contents>${next}</ListBucketResult>`);
  });
  await setSecret("S3_KEY_ID", "EXAMPLEKEYID");
  await setSecret("S3_SECRET", "bucket-secret-6d2a");
  const call = await installWith(s3);
  assert.deepEqual(await call({ bucket: "backups", prefix: "old logs/" }), {
    objects: [
      { key: "old logs/a", bytes: 10 },
      { key: "old logs/b", bytes: 32 },
    ],
    totalBytes: 42,
  });
});

const asReply = (value) => ({ content: [{ type: "text", text: JSON.stringify(value) }] });

example("file_ticket", async (installWith) => {
  const tickets = [{ id: 1, title: "Disk full", body: "", open: false }];
  const tracker = await loopbackServer(app, async (request, response) => {
    if (request.method !== "POST") return void response.writeHead(405).end();
    const server = new McpServer({ name: "tracker", version: "1.0.0" });
    server.registerTool("search_tickets", { inputSchema: { query: z.string() } }, ({ query }) =>
      asReply({ tickets: tickets.filter(({ title }) => title.toLowerCase().includes(query.toLowerCase())) }),
    );
    server.registerTool("create_ticket", { inputSchema: { title: z.string(), body: z.string() } }, (ticket) =>
      asReply({ id: tickets.push({ id: tickets.length + 1, ...ticket, open: true }) }),
    );
    const transport = new StreamableHTTPServerTransport({ sessionIdGenerator: undefined });
    await server.connect(transport);
    await transport.handleRequest(request, response, JSON.parse(request.body));
  });
  await app.operate(["action", "add_mcp_server", "--name", "tracker", "--url", `${tracker.url}/mcp`]);
  const call = await installWith();
  assert.deepEqual(await call({ title: "Disk full", body: "Again" }), { id: 2, created: true });
  assert.deepEqual(await call({ title: "disk FULL" }), { id: 2, created: false });
  assert.deepEqual(tickets.slice(1), [{ id: 2, title: "Disk full", body: "Again", open: true }]);
});

example("verify_download", async (installWith) => {
  const file = Buffer.alloc(50_000_000, "\xff\x00 a release", "latin1");
  const site = await loopbackServer(app, (_, response) => void response.end(file));
  const call = await installWith(site);
  const actual = sha256(file);
  assert.deepEqual(await call({ url: site.url, sha256: actual.toUpperCase() }), {
    matches: true,
    bytes: 50_000_000,
    actual,
  });
});

example("new_feed_items", async (installWith) => {
  const posts = [1];
  const site = await loopbackServer(app, (_, response) => {
    const items = posts.map((n) => `<item><title><![CDATA[Post ${n}]]></title><link>/${n}</link></item>`);
    response.end(`<?xml version="1.0"?><rss version="2.0"><channel>${items.join("")}</channel></rss>`);
  });
  const call = await installWith(site);
  assert.deepEqual(await call({ url: site.url }), [{ title: "Post 1", link: "/1" }]);
  assert.deepEqual(await call({ url: site.url }), []);
  posts.unshift(2);
  assert.deepEqual(await call({ url: site.url }), [{ title: "Post 2", link: "/2" }]);
});

test("every example has a test here, and a row in the README", async () => {
  const entries = await readdir(EXAMPLES, { withFileTypes: true });
  const folders = entries.filter((entry) => entry.isDirectory()).map((entry) => entry.name);
  const rows = (await readFile(join(EXAMPLES, "README.md"), "utf8")).matchAll(/^\| \[(\w+)\]/gm);
  assert.deepEqual(covered.toSorted(), folders.toSorted());
  assert.deepEqual(Array.from(rows, (row) => row[1]).toSorted(), folders.toSorted());
});
