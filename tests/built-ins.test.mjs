// The worker's http, readline, ciphers, sqlite and Deno stand-ins. Where Node has the API, its answer is the expected one.
import assert from "node:assert/strict";
import childProcess from "node:child_process";
import crypto from "node:crypto";
import { readdir, readFile, writeFile } from "node:fs/promises";
import http from "node:http";
import https from "node:https";
import { join } from "node:path";
import readline from "node:readline";
import { Readable } from "node:stream";
import { after, describe, test } from "node:test";
import { App } from "./support/app.mjs";
import { functionTool } from "./support/function-tools.mjs";
import { loopbackServer } from "./support/system.mjs";

const NODE_IMPORTS = `
  import crypto from "node:crypto";
  import http from "node:http";
  import https from "node:https";
  import readline from "node:readline";
  import { Readable } from "node:stream";`;

const app = await App.start({ STAGE: "staging" });
after(() => app.stop());

const install = (work, capabilities = [], imports = NODE_IMPORTS) => functionTool(app, capabilities, work, { imports });

async function assertSameAsNode(work, { args = [], capabilities, imports } = {}) {
  const tool = await install(work, capabilities, imports);
  assert.deepEqual(await tool(...args), JSON.parse(JSON.stringify(await work(...args))));
}

const server = await loopbackServer(app, ({ url, method, headers, body }, response) => {
  if (url === "/silent") return undefined;
  if (url === "/stalled") return void response.write("start");
  if (url === "/large") return void response.end("é".repeat(1 << 20));
  if (url === "/moved") return void response.writeHead(302, { location: "/", "set-cookie": ["a=1", "b=2"] }).end();
  return { url, method, body: `${body}`, authorization: headers.authorization, note: headers["x-note"] };
});

describe("http", () => {
  const withServer = { args: [server.url, server.port], capabilities: [`net:${server.host}`] };

  test("requests and responses are as in Node", () =>
    assertSameAsNode(async (url, port) => {
      const answerTo = async (request) => {
        const response = await new Promise((resolve, reject) => request.on("response", resolve).on("error", reject));
        const { statusCode, statusMessage, headers } = response;
        const text = (await response.setEncoding("utf8").toArray()).join("");
        return [statusCode, statusMessage, headers.location, headers["set-cookie"], text.length, text.slice(0, 200)];
      };
      const post = http.request({ hostname: "127.0.0.1", port, path: "/a?b=1", method: "post", auth: "me:pw" });
      post.setHeader("X-Note", 7).write("one ");
      return [
        await answerTo(post.end(Buffer.from("two"))),
        await answerTo(http.get(new URL(`${url}/x`), { agent: new http.Agent(), headers: { "X-Note": ["a", "b"] } })),
        await answerTo(http.get(`${url}/moved`)),
        await answerTo(http.get(`${url}/large`)),
        await answerTo(http.request(url, { method: "HEAD" }).end()),
        await (async () => https.get(url))().catch((error) => error.code),
        http.STATUS_CODES[404],
      ];
    }, withServer));

  test("timeouts, aborts and destroy are as in Node", () =>
    assertSameAsNode(async (url) => {
      const failureOf = (source) => new Promise((resolve) => source.on("error", (error) => resolve(error.code)));
      const timedOut = http.get(`${url}/silent`, { timeout: 30 }).on("timeout", () => timedOut.destroy());
      const codes = [await failureOf(timedOut)];
      const controller = new AbortController();
      setTimeout(() => controller.abort(), 30);
      codes.push(await failureOf(http.get(`${url}/silent`, { signal: controller.signal })));
      const stalled = http.get(`${url}/stalled`);
      const response = await new Promise((resolve) => stalled.on("response", resolve));
      stalled.setTimeout(30, () => stalled.destroy());
      return [...codes, await failureOf(response.resume()), response.complete];
    }, withServer));

  test("a request needs a grant, and a server is refused with advice", async () => {
    const get = await install((url) => new Promise((resolve, reject) => http.get(url, resolve).on("error", reject)));
    assert.match(await get.fails(server.url), /net/);
    assert.match(await (await install(() => http.createServer())).fails(), /cannot listen/);
  });
});

describe("readline", () => {
  test("lines are the same wherever the chunks are cut", () =>
    assertSameAsNode(async () => {
      const bytes = Buffer.from("é😀\r\n\r\nb\rc\n\nlast");
      const results = [];
      for (let cut = 1; cut < bytes.length; cut++) {
        const input = Readable.from([bytes.subarray(0, cut), bytes.subarray(cut)]);
        const lines = [];
        const reader = readline.createInterface({ input, crlfDelay: Infinity }).on("line", (line) => lines.push(line));
        await new Promise((resolve) => reader.on("close", resolve));
        results.push(lines);
      }
      return results;
    }));

  test("a loop gets every line, and the input's error", () =>
    assertSameAsNode(async () => {
      let count = 0;
      const input = Readable.from(Array.from({ length: 5 }, () => "x\n".repeat(3000)));
      for await (const line of readline.promises.createInterface({ input })) count += line.length;
      const broken = new Readable({ read: () => broken.destroy(new Error("unreadable")) });
      const lines = readline.createInterface({ input: broken })[Symbol.asyncIterator]();
      return [count, await lines.next().catch((error) => error.message)];
    }));
});

describe("ciphers", () => {
  test("every algorithm gives Node's bytes, and reads them back", async () => {
    const names = await (await install(() => crypto.getCiphers()))();
    assert.equal(names.length, 13);
    const roundTrips = (algorithms) =>
      algorithms.flatMap((name) =>
        [16, 12].map((authTagLength) => {
          const isSealed = /gcm|poly/.test(name);
          const key = Buffer.alloc((/128|192/.exec(name)?.[0] ?? 256) / 8, "key");
          const settings = [name, key, Buffer.alloc(isSealed ? 12 : 16, "iv"), { authTagLength }];
          const [cipher, decipher] = [crypto.createCipheriv(...settings), crypto.createDecipheriv(...settings)];
          if (isSealed) for (const side of [cipher, decipher]) side.setAAD(Buffer.from("header"));
          const hex = cipher.update("é, and more than a block", "utf8", "hex") + cipher.final("hex");
          if (isSealed) decipher.setAuthTag(cipher.getAuthTag());
          const text = decipher.update(hex, "hex", "utf8") + decipher.final("utf8");
          return [hex, text, isSealed && cipher.getAuthTag().toString("hex")];
        }),
      );
    await assertSameAsNode(roundTrips, { args: [names] });
  });

  test("streams, padding and failures are as in Node", () =>
    assertSameAsNode(async () => {
      const [key, iv] = [Buffer.alloc(32, 1), Buffer.alloc(16, 2)];
      const cbc = () => crypto.createCipheriv("aes-256-cbc", key, iv);
      const gcm = (authTagLength) => crypto.createDecipheriv("aes-256-gcm", key, iv, { authTagLength });
      const finish = (cipher, length) => Buffer.concat([cipher.update(Buffer.alloc(length)), cipher.final()]);
      const attempts = [
        () => finish(cbc().setAutoPadding(false), 16),
        () => finish(cbc().setAutoPadding(false), 15),
        () => finish(crypto.createDecipheriv("aes-256-cbc", key, iv), 16),
        () => finish(gcm(), 5),
        () => finish(gcm().setAuthTag(Buffer.alloc(16)), 5),
        () => finish(gcm(12).setAuthTag(Buffer.alloc(12)), 5),
        () => crypto.createCipheriv("aes-128-cbc", key, iv),
        () => crypto.createCipheriv("aes-256-ctr", key, key),
        () => crypto.createCipheriv("rot13", key, iv),
        async () => Buffer.concat(await Readable.from(["a", "b"]).pipe(cbc()).toArray()),
      ];
      const outcomeOf = async (attempt) => (await attempt()).toString("hex");
      return Promise.all(attempts.map((attempt) => outcomeOf(attempt).catch((error) => error.code ?? error.message)));
    }));
});

describe("sqlite", () => {
  const imports = `import { DatabaseSync } from "node:sqlite";`;

  test("statements bind, run and read", async () => {
    const work = () => {
      const database = new DatabaseSync(":memory:");
      database.exec("CREATE TABLE notes (id INTEGER PRIMARY KEY, body)");
      const added = database.prepare("INSERT INTO notes (body) VALUES (?)").run("é");
      const insert = database.prepare("INSERT INTO notes VALUES (:id, $body)");
      insert.run({ id: 2n ** 60n, $body: new Uint8Array([1, 255]) });
      const select = database.prepare("SELECT * FROM notes WHERE id > ?");
      const mistakes = [
        () => select.all(0),
        () => insert.run({ di: 1 }),
        () => select.get(true),
        () => database.prepare("SELEC"),
      ];
      const codes = mistakes.map((mistake) => {
        try {
          return mistake();
        } catch (error) {
          return error.code;
        }
      });
      const first = select.get(0);
      select.setReadBigInts(true);
      const [large] = select.iterate(1);
      database[Symbol.dispose]();
      return { added, first, large: [`${large.id}`, ...large.body], codes, isOpen: database.isOpen };
    };
    assert.deepEqual(await (await install(work, [], imports))(), {
      added: { changes: 1, lastInsertRowid: 1 },
      first: { id: 1, body: "é" },
      large: ["1152921504606846976", 1, 255],
      codes: ["ERR_OUT_OF_RANGE", "ERR_INVALID_STATE", "ERR_INVALID_ARG_TYPE", "ERR_SQLITE_ERROR"],
      isOpen: false,
    });
  });

  test("a file can be read, but no write is lost and no stale row is given", async () => {
    const folder = await app.makeFolder("databases");
    const file = join(folder, "notes.db");
    // Any database file will do, and an idle installation leaves one.
    const other = await App.create();
    app.onStop(() => other.stop());
    await other.token("agent");
    const name = (await readdir(other.dataDir)).find((entry) => /\.(db|sqlite3?)$/.test(entry));
    await writeFile(file, await readFile(join(other.dataDir, name)));

    const work = (path, text) => new DatabaseSync(path).prepare(text).all();
    const query = await install(work, [`fs:read:${folder}`], imports);
    assert.deepEqual(await query(file, "PRAGMA integrity_check"), [{ integrity_check: "ok" }]);
    assert.match(await query.fails(file, "CREATE TABLE added (id)"), /read-only.*sql:write/);
    assert.match(await query.fails(file, "PRAGMA query_only = OFF"), /sql:write/);
    assert.match(await query.fails(join(folder, "missing.db"), "SELECT 1"), /does not exist.*sql:write/);
    assert.match(await (await install(work, [], imports)).fails(file, "SELECT 1"), /fs:read/);
    await writeFile(`${file}-wal`, "pending");
    assert.match(await query.fails(file, "SELECT 1"), /-wal.*sql:write/);
  });
});

describe("Deno", () => {
  test("files, and the classes of their errors", async () => {
    const folder = await app.makeFolder("deno");
    const work = async (root) => {
      await Deno.mkdir(`${root}/a/b`, { recursive: true });
      await Deno.writeTextFile(`${root}/one`, "é");
      Deno.writeFileSync(`${root}/one`, new Uint8Array([33]), { append: true });
      await Deno.copyFile(`${root}/one`, `${root}/a/two`);
      Deno.renameSync(`${root}/a/two`, `${root}/two`);
      await Deno.remove(`${root}/a`, { recursive: true });
      const failures = {
        NotFound: () => Deno.stat(`${root}/a`),
        AlreadyExists: () => Deno.writeTextFile(`${root}/one`, "", { createNew: true }),
        NotCapable: () => Deno.readFile(`${root}/../ungranted`),
      };
      const classes = [];
      for (const [name, fail] of Object.entries(failures)) {
        classes.push(await fail().catch((error) => error instanceof Deno.errors[name] && error.name));
      }
      const names = [];
      for await (const entry of Deno.readDir(root)) names.push(entry.isFile && entry.name);
      return [Deno.readTextFileSync(`${root}/two`), Deno.lstatSync(`${root}/two`).size, names.toSorted(), classes];
    };
    const tool = await install(work, [`fs:read_write:${folder}`], "");
    assert.deepEqual(await tool(folder), ["é!", 3, ["one", "two"], ["NotFound", "AlreadyExists", "NotCapable"]]);
  });

  test("commands and the environment", async () => {
    const work = async () => {
      const options = { args: ["-c", "echo $STAGE $EXTRA; exit 3"], env: { EXTRA: "more" } };
      const { code, success, stdout } = new Deno.Command("sh", options).outputSync();
      const child = new Deno.Command("cat", { stdin: "piped", stdout: "piped" }).spawn();
      await new Blob(["fed"]).stream().pipeTo(child.stdin);
      const echoed = await new Response(child.stdout).text();
      return [code, success, new TextDecoder().decode(stdout), echoed, await child.status, Deno.env.toObject()];
    };
    const tool = await install(work, ["child_process:sh,cat", "env:STAGE"], "");
    const status = { success: true, code: 0, signal: null };
    assert.deepEqual(await tool(), [3, false, "staging more\n", "fed", status, { STAGE: "staging" }]);
  });

  test("what a tool cannot do is refused with advice", async () => {
    assert.match(await (await install(() => Deno.serve(), [], "")).fails(), /cannot listen/);
  });

  test("@std/path and @std/encoding", async () => {
    const imports = `import * as path from "jsr:@std/path@1"; import * as encoding from "jsr:@std/encoding";`;
    const work = () => [
      path.join(path.toFileUrl("/a b"), "..", "c.txt"),
      path.relative("/a/b", "/a/c"),
      path.common(["/a/b/c", "/a/b/d"]),
      encoding.encodeHex(encoding.decodeBase64Url("-_8")),
      encoding.encodeBase64(encoding.decodeHex("fbff")),
      encoding.encodeBase64Url("é"),
    ];
    assert.deepEqual(await (await install(work, [], imports))(), ["/c.txt", "../c", "/a/b/", "fbff", "+/8=", "w6k"]);
  });
});

test("child_process passes its env option", () =>
  assertSameAsNode(
    () => {
      const env = { ...process.env, COUNT: 2, ABSENT: undefined };
      return childProcess.execFileSync("sh", ["-c", "echo $COUNT $ABSENT"], { env, encoding: "utf8" });
    },
    { capabilities: ["child_process:sh"], imports: `import childProcess from "node:child_process";` },
  ));
