// The tools in first-try/ were written by a model as if for Node or Deno, before it had seen any of Architect.
// They must run as they are: when one fails, fix Architect and leave the tool alone.
import assert from "node:assert/strict";
import { createHash, createHmac, scryptSync } from "node:crypto";
import { readdir, readFile } from "node:fs/promises";
import { createRequire } from "node:module";
import { join } from "node:path";
import { after, test } from "node:test";
import { gunzipSync, gzipSync } from "node:zlib";
import { IS_QUICKJS, NEEDS_INTL } from "./support/app.mjs";
import { fill, makeRepository } from "./support/files.mjs";
import { PACKAGES, startWithRegistry } from "./support/registry.mjs";
import { loopbackServer } from "./support/system.mjs";

const FOLDER = new URL("first-try/", import.meta.url);
const USING_INTL = ["meeting-times.js", "sales-by-region.js", "slugify.js"];
const TOKEN = "issues-token-81c4e7";

const app = await startWithRegistry({ API_TOKEN: TOKEN, STAGE: "staging" });
after(() => app.stop());

const repo = await makeRepository(await app.makeFolder("repo"), [
  { author: "docs-bot", subject: "Add a readme", files: { "README.md": "one\n" } },
  { author: "build-bot", subject: "Add the source", files: { "src/main.js": "1;\n" } },
  { author: "docs-bot", subject: "Extend the readme", files: { "README.md": "one\ntwo\n" } },
]);
await fill(repo, { "README.md": "changed\n", "notes.txt": "new\n" });

const folderWith = async (name, files) => fill(await app.makeFolder(name), files);
const covered = [];

/** `check` is given a function that installs the file with some capabilities, and calls it. */
function firstTry(file, check) {
  covered.push(file);
  test(`${file} runs unchanged`, USING_INTL.includes(file) ? NEEDS_INTL : {}, () =>
    check(async (params, capabilities = []) => {
      const name = file.replace(/\.\w+$/, "").replaceAll("-", "_");
      const code = await readFile(new URL(file, FOLDER), "utf8");
      // Without a compiler, QuickJS takes most of the usual 10 seconds over scrypt.
      const timeout_ms = IS_QUICKJS ? 120_000 : undefined;
      return await app.agent.call(await app.install({ name, code, capabilities, timeout_ms }), params);
    }),
  );
}

firstTry("slugify.js", async (run) => {
  assert.deepEqual(await run({ title: "Crème Brûlée: a How-To!" }), { slug: "creme-brulee-a-how-to", words: 5 });
});

firstTry("checksum-folder.js", async (run) => {
  const files = { "a.txt": "alpha", "deep/er/b.bin": Buffer.alloc(300_000, 0xfe) };
  const dir = await folderWith("checksums", files);
  const sums = Object.entries(files).map(([path, bytes]) => [path, createHash("sha256").update(bytes).digest("hex")]);
  assert.deepEqual(await run({ dir }, [`fs:read:${dir}`]), Object.fromEntries(sums));
});

firstTry("git-authors.js", async (run) => {
  assert.deepEqual(await run({ repo }, ["child_process:git", `fs:read:${repo}`]), {
    latest: "Extend the readme",
    authors: { "docs-bot": 2, "build-bot": 1 },
  });
});

firstTry("git-dirty.js", async (run) => {
  assert.deepEqual(await run({ repo }, ["child_process:git", `fs:read:${repo}`]), {
    branch: "main",
    dirty: true,
    files: ["README.md", "notes.txt"],
  });
});

firstTry("list-issues.ts", async (run) => {
  const api = await loopbackServer(app, (request, response) => {
    if (request.headers.authorization !== `Bearer ${TOKEN}`) return void response.writeHead(401).end();
    if (request.query.has("page")) return [{ number: 2, title: "Second" }];
    response.setHeader("link", '</issues?page=2>; rel="next"');
    return [{ number: 1, title: `First ${request.query.get("state")}` }];
  });
  assert.deepEqual(await run({ baseUrl: api.url }, [`net:${api.host}`, "env:API_TOKEN"]), {
    count: 2,
    titles: ["#1 First open", "#2 Second"],
  });
});

firstTry("sales-by-region.js", async (run) => {
  const dir = await folderWith("sales", { "q1.csv": 'region,amount\r\nEast,10.5\r\n"West, far",1200\r\nEast,4\r\n' });
  assert.deepEqual(await run({ dir, file: "q1.csv" }, [`fs:read:${dir}`]), [
    { region: "West, far", total: "$1,200.00" },
    { region: "East", total: "$14.50" },
  ]);
});

firstTry("validate-config.ts", async (run) => {
  assert.deepEqual(await run({ text: 'name: api\nport: "81"\n' }), {
    ok: true,
    config: { name: "api", port: 81, level: "info" },
  });
  assert.deepEqual(await app.agent.call("validate_config", { text: "level: loud" }), {
    ok: false,
    fields: ["name", "level"],
  });
});

firstTry("page-links.js", async (run) => {
  const html = '<title> Docs &amp; more </title><a href="/start">Start</a><a name="x">No</a><a href="api?v=2">API</a>';
  const site = await loopbackServer(
    app,
    (_, response) => void response.setHeader("content-type", "text/html").end(html),
  );
  assert.deepEqual(await run({ baseUrl: site.url }, [`net:${site.host}`]), {
    title: "Docs & more",
    links: [
      { text: "Start", path: "/start" },
      { text: "API", path: "/api" },
    ],
  });
});

firstTry("business-days.js", async (run) => {
  assert.deepEqual(await run({ start: "2024-02-28", days: 5 }), {
    due: "2024-03-06",
    german: "Mittwoch, 6. März",
    calendarDays: 7,
  });
});

firstTry("meeting-times.js", async (run) => {
  assert.deepEqual(await run({ at: "2024-07-01T20:00:00Z", zones: ["America/New_York", "Asia/Kolkata"] }), {
    "America/New_York": "Mon 16:00 -04:00",
    "Asia/Kolkata": "Tue 01:30 +05:30",
  });
});

firstTry("export-workbook.js", async (run) => {
  const dir = await app.makeFolder("workbook");
  const rows = [
    { item: "bolt", count: 4 },
    { item: "écrou", count: 2.5 },
  ];
  assert.deepEqual(await run({ dir, rows }, [`fs:read_write:${dir}`]), { sheets: ["Data"], rows, written: true });
  const xlsx = createRequire(`${PACKAGES}/`)("xlsx");
  assert.deepEqual(xlsx.utils.sheet_to_json(xlsx.readFile(join(dir, "out/report.xlsx")).Sheets.Data), rows);
});

firstTry("read-feed.js", async (run) => {
  const xml = `<?xml version="1.0"?><rss><channel><item><title>Q &amp; A</title>
    <link>https://www.w3.org/</link><pubDate>Tue, 05 Mar 2024 10:00:00 GMT</pubDate></item></channel></rss>`;
  const site = await loopbackServer(app, (_, response) => void response.end(xml));
  assert.deepEqual(await run({ baseUrl: site.url }, [`net:${site.host}`]), [
    { id: "c106a26a-21bb-5538-8bf2-57095d1976c1", title: "Q & A", published: "2024-03-05T10:00:00.000Z" },
  ]);
});

firstTry("log-levels.js", async (run) => {
  const dir = await folderWith("logs", { "app.log.gz": gzipSync(`${"INFO ok\r\nWARN slow\n".repeat(5000)}ERROR end`) });
  assert.deepEqual(await run({ dir, file: "app.log.gz" }, [`fs:read:${dir}`]), { INFO: 5000, WARN: 5000, ERROR: 1 });
});

firstTry("seal-note.js", async (run) => {
  assert.deepEqual(await run({ text: "café at nine", password: "open sesame" }), {
    bytes: 13,
    opened: "café at nine",
    keyId: scryptSync("open sesame", "notes-v1", 32).toString("hex", 0, 4),
  });
});

firstTry("sign-jwt.ts", async (run) => {
  const body = ['{"alg":"HS256","typ":"JWT"}', '{"sub":"42"}'].map((part) => Buffer.from(part).toString("base64url"));
  const signature = createHmac("sha256", "k").update(body.join(".")).digest("base64url");
  assert.deepEqual(await run({ claims: { sub: "42" }, key: "k" }), { token: [...body, signature].join(".") });
});

firstTry("upload-report.js", async (run) => {
  const api = await loopbackServer(app, async (request, response) => {
    if (api.requests.length === 1) return void response.writeHead(503).end();
    const form = await new Response(request.body, { headers: request.headers }).formData();
    const file = form.get("file");
    return { name: form.get("name"), file: file.name, text: gunzipSync(await file.arrayBuffer()).toString() };
  });
  assert.deepEqual(await run({ baseUrl: api.url, name: "daily", text: "all well" }, [`net:${api.host}`]), {
    attempt: 2,
    name: "daily",
    file: "daily.gz",
    text: "all well",
  });
});

firstTry("query-rows.js", async (run) => {
  const rows = [
    { customer: "a", amount: 5 },
    { customer: "b", amount: 20 },
    { customer: "a", amount: 7.5 },
    { customer: "c", amount: 1 },
  ];
  assert.deepEqual(await run({ rows, minimum: 10 }), [
    { customer: "b", total: 20 },
    { customer: "a", total: 12.5 },
  ]);
});

firstTry("deno-build-notes.ts", async (run) => {
  const dir = await folderWith("notes", { "b.md": "# B", "a.md": "*a*", "skip.txt": "" });
  assert.deepEqual(await run({ dir }, [`fs:read_write:${dir}`]), { built: ["a.html", "b.html"], hasIndex: false });
  assert.equal(await readFile(join(dir, "html/a.html"), "utf8"), "<p><em>a</em></p>\n");
});

firstTry("deno-git-files.ts", async (run) => {
  assert.deepEqual(await run({ repo }, ["child_process:git", `fs:read:${repo}`, "env:STAGE"]), {
    stage: "staging",
    files: ["README.md", "src/main.js"],
  });
});

firstTry("deno-inline-asset.ts", async (run) => {
  const dir = await folderWith("assets", { "dot.png": Buffer.from([0x89, 0x50, 0xff, 0]) });
  assert.deepEqual(await run({ dir, file: "dot.png" }, [`fs:read:${dir}`]), {
    bytes: 4,
    url: "data:image/png;base64,iVD/AA==",
  });
});

test("every tool in first-try/ is run", async () => {
  assert.deepEqual(covered.toSorted(), (await readdir(FOLDER)).toSorted());
});
