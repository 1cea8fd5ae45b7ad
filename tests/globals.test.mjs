// What a tool's code finds round it, how its result becomes JSON, and the help that describes both.
import assert from "node:assert/strict";
import { createHash, generateKeyPairSync, sign } from "node:crypto";
import { readFile } from "node:fs/promises";
import { createRequire } from "node:module";
import { join } from "node:path";
import { after, test } from "node:test";
import { gzipSync } from "node:zlib";
import { encode } from "gpt-tokenizer";
import { textOf } from "./support/agent.mjs";
import { App, NEEDS_INTL, ROOT } from "./support/app.mjs";
import { loopbackServer } from "./support/system.mjs";

const app = await App.start();
after(() => app.stop());
const { agent } = app;

const execute = (code, params) => agent.act("run", "execute_code", { code, params });
const help = async (action) => textOf(await agent.raw("tool", { action: "help", args: action && { action } }));
const helpExample = async () => JSON.parse((await help()).split("\n").find((line) => line.startsWith('{"action"')));

// First, while there is no other tool to list.
test("listing the tools, reading the help and creating a first tool cost at most 1,700 tokens", async (t) => {
  const texts = {
    list: JSON.stringify((await agent.client.listTools()).tools),
    overview: await help(),
    create_tool: await help("create_tool"),
    reply: textOf(await agent.raw("tool", await helpExample())),
  };
  const costs = Object.entries(texts).map(([part, text]) => [part, encode(text).length]);
  const total = costs.reduce((sum, [, cost]) => sum + cost, 0);
  t.diagnostic(`${total} tokens: ${costs.map((pair) => pair.join(" ")).join(", ")}`);
  assert.ok(total <= 1700, `${total} tokens`);
});

test("the example in the help passes its test, and works for real", async () => {
  const { args } = await helpExample();
  const created = await agent.create({ ...args, name: "stars_as_shown", force: true });
  assert.deepEqual([created.status, created.tests.passed, created.tests.failed], ["needs_approval", 1, 0]);

  const api = await loopbackServer(app, () => ({ stargazers_count: 1234 }));
  const local = JSON.stringify(args)
    .replaceAll("https://api.github.com", api.url)
    .replaceAll("api.github.com", api.host);
  await app.operate(["secret", "set", "GH"], { input: "stars-token-3b9d\n" });
  const name = await app.install({ ...JSON.parse(local), name: "stars_on_loopback", force: true });
  assert.equal(await agent.call(name, { repo: "acme/site" }), 1234);
  assert.deepEqual(
    api.requests.map(({ url, headers }) => [url, headers.authorization]),
    [["/repos/acme/site", "Bearer stars-token-3b9d"]],
  );
});

test("help serves the .d.ts, and all that it declares exists", async () => {
  const types = await help("types");
  assert.equal(types, await readFile(join(ROOT, "sandbox-image/tool-globals.d.ts"), "utf8"));
  const names = Array.from(types.matchAll(/^declare (?:const|function) (\w+)/gm), (match) => match[1]);
  assert.ok(names.includes("callTool"));
  const code = `return Object.entries({ ${names} }).filter(([, value]) => !value).map(([name]) => name);`;
  // It has a value only in a run that a webhook started. If it were not defined, the code would throw.
  assert.deepEqual(await execute(code), ["webhook"]);
});

/** Runs the function `work` in the jail and here on Node, with `require` as its argument. Both must agree. */
async function assertSameAsNode(work) {
  const expected = JSON.parse(JSON.stringify(await work(createRequire(import.meta.url))));
  assert.deepEqual(await execute(`const work = ${work};\nreturn await work(require);`), expected);
}

const GLOBALS = {
  "URL and URLSearchParams": () => {
    const url = new URL("../b c?x=1#top", "https://bücher.example/a/d/");
    url.searchParams.append("q", "a&b é");
    return [url.href, URL.canParse("nope"), [...new URLSearchParams("a=1&a=2+3")]];
  },
  "TextEncoder, TextDecoder, atob and btoa": () => [
    [...new TextEncoder().encode("é€")],
    new TextDecoder("utf-16le").decode(new Uint8Array([0xac, 0x20])),
    new TextDecoder("shift_jis").decode(new Uint8Array([0x82, 0xa0])),
    [btoa("\xff\x00"), atob("aGk=")],
  ],
  Headers: () => {
    const headers = new Headers({ B: "1", "Set-Cookie": "a=1" });
    headers.append("b", "2");
    return [[...headers], headers.getSetCookie()];
  },
  "Request and Response": async () => {
    const request = new Request("https://example.com/a", { method: "post", body: new URLSearchParams({ a: "b c" }) });
    const response = Response.json({ n: 1 }, { status: 201 });
    const read = [await request.clone().text(), await response.json()];
    return [request.method, request.headers.get("content-type"), response.status, response.bodyUsed, read];
  },
  "FormData, Blob and File": async () => {
    const form = new FormData();
    form.append("file", new File(["ab", new Uint8Array([99])], "a.txt", { type: "text/plain" }));
    const file = (await new Response(form).formData()).get("file");
    return [file.name, file.type, file.size, await file.slice(1).text(), await new Blob([file, "d"]).text()];
  },
  streams: async () => {
    const chunks = [];
    const upper = new TransformStream({ transform: (text, controller) => controller.enqueue(text.toUpperCase()) });
    await ReadableStream.from(["a", "é"])
      .pipeThrough(new TextEncoderStream())
      .pipeThrough(new TextDecoderStream())
      .pipeThrough(upper)
      .pipeTo(new WritableStream({ write: (chunk) => void chunks.push(chunk) }));
    return chunks;
  },
  compression: () =>
    Promise.all(
      ["gzip", "deflate", "deflate-raw"].map((format) => {
        const packed = new Blob(["ab".repeat(500)]).stream().pipeThrough(new CompressionStream(format));
        return new Response(packed.pipeThrough(new DecompressionStream(format))).text();
      }),
    ),
  timers: async () => {
    const order = [];
    clearTimeout(setTimeout(() => order.push("cleared")));
    queueMicrotask(() => order.push("microtask"));
    await new Promise((done) => setImmediate(done));
    await new Promise((done) => setTimeout((word) => done(order.push(word)), 1, "timeout"));
    await new Promise((done) => {
      const interval = setInterval(() => order.push("interval") === 4 && done(clearInterval(interval)), 1);
    });
    return [order, typeof performance.now(), typeof setTimeout(() => {}).unref];
  },
  "AbortController and AbortSignal": async () => {
    const controller = new AbortController();
    const either = AbortSignal.any([controller.signal]);
    controller.abort();
    const timed = AbortSignal.timeout(1);
    await new Promise((done) => setTimeout(done, 20));
    return [either.reason.name, timed.reason.name, timed.reason instanceof DOMException];
  },
  EventTarget: () => {
    const [target, heard] = [new EventTarget(), []];
    target.addEventListener("tick", (event) => heard.push(event.detail), { once: true });
    for (const detail of [1, 2]) target.dispatchEvent(new CustomEvent("tick", { detail }));
    return heard;
  },
  structuredClone: () => {
    const original = { map: new Map([[1, new Date(0)]]), bytes: new Uint8Array([7]) };
    original.self = original;
    const copy = structuredClone(original);
    return [copy !== original, copy.self === copy, copy.map.get(1), copy.bytes[0]];
  },
  "WebCrypto hashes and ciphers": async () => {
    const { subtle } = crypto;
    const [data, iv] = [new TextEncoder().encode("text"), new Uint8Array(12)];
    const password = await subtle.importKey("raw", data, "PBKDF2", false, ["deriveKey"]);
    const derivation = { name: "PBKDF2", hash: "SHA-256", salt: iv, iterations: 10 };
    const key = await subtle.deriveKey(derivation, password, { name: "AES-GCM", length: 256 }, true, ["encrypt"]);
    const outputs = [await subtle.digest("SHA-512", data), await subtle.encrypt({ name: "AES-GCM", iv }, key, data)];
    return [outputs.map((bytes) => Buffer.from(bytes).toString("hex")), (await subtle.exportKey("jwk", key)).k];
  },
  "WebCrypto signatures and randomness": async () => {
    const data = crypto.getRandomValues(new Uint8Array(32));
    const algorithms = [{ name: "ECDSA", namedCurve: "P-256", hash: "SHA-256" }, { name: "Ed25519" }];
    const verified = algorithms.map(async (algorithm) => {
      const { privateKey, publicKey } = await crypto.subtle.generateKey(algorithm, false, ["sign", "verify"]);
      return crypto.subtle.verify(algorithm, publicKey, await crypto.subtle.sign(algorithm, privateKey, data), data);
    });
    return [await Promise.all(verified), data.some(Boolean), crypto.randomUUID()[14]];
  },
  Buffer: () => {
    const buffer = Buffer.concat([Buffer.from("ff00", "hex"), Buffer.from("é"), Buffer.alloc(8)]);
    buffer.writeBigUInt64BE(258n, 4);
    const texts = ["base64", "base64url", "latin1", "utf16le"].map((encoding) => buffer.toString(encoding));
    return [texts, buffer.readInt16LE(0), buffer.indexOf("é"), buffer instanceof Uint8Array];
  },
  Intl: () => [
    (1234.5).toLocaleString("de-DE"),
    new Date(0).toLocaleDateString("fr-FR", { dateStyle: "full", timeZone: "Asia/Tokyo" }),
    ["z", "ä", "a"].toSorted(new Intl.Collator("sv").compare),
    new Intl.RelativeTimeFormat("en").format(-2, "day"),
  ],
  WebAssembly: async () => {
    const adder = "0061736d0100000001070160027f7f017f030201000707010361646400000a09010700200020016a0b";
    return (await WebAssembly.instantiate(Buffer.from(adder, "hex"))).instance.exports.add(40, 2);
  },
};

for (const [name, work] of Object.entries(GLOBALS)) {
  test(`as on Node: ${name}`, name === "Intl" ? NEEDS_INTL : {}, () => assertSameAsNode(work));
}

test("WebCrypto signs with an RSA key that Node made", async () => {
  const { privateKey } = generateKeyPairSync("rsa", { modulusLength: 2048 });
  const code = `const algorithm = { name: "RSASSA-PKCS1-v1_5", hash: "SHA-256" };
    const key = await crypto.subtle.importKey("jwk", params, algorithm, false, ["sign"]);
    return await crypto.subtle.sign(algorithm, key, Buffer.from("text"));`;
  const base64 = sign("sha256", Buffer.from("text"), privateKey).toString("base64");
  assert.deepEqual(await execute(code, privateKey.export({ format: "jwk" })), { base64 });
});

test("random values differ from run to run, and globals do not carry over", async () => {
  const code = "globalThis.runs = (globalThis.runs ?? 0) + 1; return [runs, Math.random(), crypto.randomUUID()];";
  const { name } = await agent.create({ code });
  const results = await Promise.all([1, 2, 3].map(() => agent.call(name)));
  const column = (index) => new Set(results.map((result) => result[index]));
  assert.deepEqual([[...column(0)], column(1).size, column(2).size], [[1], 3, 3]);
});

test("console has its whole interface", async () => {
  const { name } = await agent.create({
    code: `console.log("%s has %d", "list", 2, new Map([[1, { a: [2] }]]));
      console.info("info"); console.debug("debug"); console.warn("warn"); console.error("error");
      console.group("group"); console.log("inside"); console.groupEnd(); console.count();
      console.assert(false, "no"); console.dir({ n: 1n }); console.table([{ a: 1 }]);
      return ["time", "timeLog", "timeEnd", "trace"].map((method) => typeof console[method]);`,
  });
  assert.deepEqual(await agent.call(name), Array(4).fill("function"));
  const logs = textOf(await agent.raw(name)).split("Logs:\n")[1];
  assert.deepEqual(logs.split("\n"), [
    "[LOG] list has 2 Map(1) { 1 => { a: [ 2 ] } }",
    "[LOG] info",
    "[DEBUG] debug",
    "[WARN] warn",
    "[ERROR] error",
    "[LOG] group",
    "[LOG]   inside",
    "[LOG] default: 1",
    "[ERROR] Assertion failed: no",
    "[LOG] { n: 1n }",
    "[LOG] ┌───────┬───┐",
    "│ (idx) │ a │",
    "├───────┼───┤",
    "│     0 │ 1 │",
    "└───────┴───┘",
  ]);
});

const BYTES = Buffer.from(Array.from({ length: 1 << 20 }, (_, index) => index % 251));
const site = await loopbackServer(app, (request, response) => {
  const { url, method, headers, body } = request;
  if (url === "/bytes") return void response.end(BYTES);
  if (url === "/text") return void response.setHeader("content-type", "text/plain").end("café");
  if (url === "/gzip") return void response.setHeader("content-encoding", "gzip").end(gzipSync("unpacked"));
  if (url === "/moved") return void response.writeHead(302, { location: "/text" }).end();
  if (url === "/endless") return void response.write("start");
  if (url === "/silent") return;
  response.setHeader("X-Answer", "42").statusCode = url === "/teapot" ? 418 : 200;
  return { method, type: headers["content-type"] ?? null, body: body.toString("latin1") };
});

async function runWithNet(code) {
  return await agent.call(await app.install({ code, capabilities: [`net:${site.host}`] }), { url: site.url });
}

test("fetch sends every kind of body", async () => {
  const sent = await runWithNet(`export default async ({ url }) => {
    const bodies = ["é", new URLSearchParams({ a: "b c" }), Buffer.from([255, 0]), new Blob(["x"], { type: "a/b" }), new Blob(["y"]).stream()];
    const requests = bodies.map((body) => new Request(url, { method: "PUT", body, duplex: "half" }));
    return Promise.all(requests.map(async (request) => Object.values(await (await fetch(request)).json())));
  }`);
  assert.deepEqual(sent, [
    ["PUT", "text/plain;charset=UTF-8", "\xc3\xa9"],
    ["PUT", "application/x-www-form-urlencoded;charset=UTF-8", "a=b+c"],
    ["PUT", null, "\xff\x00"],
    ["PUT", "a/b", "x"],
    ["PUT", null, "y"],
  ]);
});

test("fetch reports statuses, follows redirects and unpacks", async () => {
  const seen = await runWithNet(`export default async ({ url }) => {
    const [teapot, moved, packed] = await Promise.all(["/teapot", "/moved", "/gzip"].map((path) => fetch(new URL(path, url))));
    const manual = await fetch(url + "/moved", { redirect: "manual" });
    return [teapot.ok, teapot.status, teapot.headers.get("x-answer"), moved.redirected, moved.url, await moved.text(), manual.status, await packed.text()];
  }`);
  assert.deepEqual(seen, [false, 418, "42", true, `${site.url}/text`, "café", 302, "unpacked"]);
});

for (const [form, wrap] of Object.entries({
  "a module": (body) => `export default async (params) => { ${body} }`,
  "a function body": (body) => body,
})) {
  test(`fetch gives exact bytes, whole and as a stream, in ${form}`, async () => {
    const hashing =
      'const hash = require("crypto").createHash("sha256"), response = await fetch(params.url + "/bytes");';
    const expected = createHash("sha256").update(BYTES).digest("hex");
    for (const reading of [
      "hash.update(new Uint8Array(await response.arrayBuffer()));",
      "for await (const chunk of response.body) hash.update(chunk);",
      "const reader = response.body.getReader(); for (let part; !(part = await reader.read()).done; ) hash.update(part.value);",
      'await require("stream/promises").pipeline(require("stream").Readable.fromWeb(response.body), async (all) => { for await (const chunk of all) hash.update(chunk); });',
      'await require("stream/promises").pipeline(response.body, async (all) => { for await (const chunk of all) hash.update(chunk); });',
    ]) {
      assert.equal(await runWithNet(wrap(`${hashing} ${reading} return hash.digest("hex");`)), expected, reading);
    }
  });
}

test("fetch can be aborted before it starts, while it waits and while it streams", async () => {
  const names = await runWithNet(`export default async ({ url }) => {
    const controller = new AbortController();
    const reader = (await fetch(url + "/endless", { signal: controller.signal })).body.getReader();
    await reader.read();
    controller.abort();
    const attempts = [fetch(url, { signal: AbortSignal.abort() }), fetch(url + "/silent", { signal: AbortSignal.timeout(20) }), reader.read()];
    return Promise.all(attempts.map((attempt) => attempt.catch((error) => error.name)));
  }`);
  assert.deepEqual(names, ["AbortError", "TimeoutError", "AbortError"]);
});

test("in a function body, a response has the original's body and headers too", async () => {
  const seen = await runWithNet(`const [json, text] = [await fetch(params.url), await fetch(params.url + "/text")];
    return [json.body.method, json.headers["x-answer"], json.headers.get("X-Answer"), (await json.json()).method, text.body];`);
  assert.deepEqual(seen, ["GET", "42", "42", "GET", "café"]);
});

/** A use of each node: module that needs no capability. */
const MODULES = {
  assert: (require) => {
    const check = require("node:assert");
    check.deepEqual({ a: 1 }, { a: "1" });
    try {
      return check.deepStrictEqual({ a: 1 }, { a: "1" });
    } catch (error) {
      return [error.name, error.code, error.operator];
    }
  },
  "assert/strict": async (require) => {
    const check = require("node:assert/strict");
    await check.rejects(async () => check.equal(1, "1"), { code: "ERR_ASSERTION" });
    return "strict";
  },
  buffer: (require) => {
    const { Buffer: Imported } = require("node:buffer");
    return [Imported === Buffer, Imported.byteLength("é€"), Imported.from("-_8", "base64url").toJSON()];
  },
  crypto: (require) => {
    const {
      createHash: hash,
      createHmac,
      pbkdf2Sync,
      randomBytes,
      randomInt,
      timingSafeEqual,
    } = require("node:crypto");
    return [
      ["md5", "sha1", "sha256", "sha512", "sha3-256"].map((name) => hash(name).update("a").update("é").digest("hex")),
      createHmac("sha256", "key").update("text").digest("base64url"),
      pbkdf2Sync("word", "salt", 10, 16, "sha1").toString("hex"),
      [randomBytes(5).length, randomInt(3, 4), timingSafeEqual(Buffer.from("a"), Buffer.from("b"))],
    ];
  },
  events: async (require) => {
    const EventEmitter = require("node:events");
    const emitter = new (class extends EventEmitter {})();
    setTimeout(() => emitter.emit("done", 1, 2));
    return [await EventEmitter.once(emitter, "done"), emitter.listenerCount("done")];
  },
  module: (require) => require("node:module").createRequire("file:///tool.js")("node:path").sep,
  os: (require) => {
    const os = require("node:os");
    return [os.EOL, os.platform(), os.arch(), process.arch, typeof os.tmpdir()];
  },
  path: (require) => {
    const path = require("node:path");
    return [path.resolve("/a/b", "../c"), path.relative("/a/b", "/a/c"), path.parse("/a/b.tar.gz"), path.posix.sep];
  },
  "path/posix": (require) => require("node:path/posix").join("a", "..", "b/"),
  perf_hooks: (require) => require("node:perf_hooks").performance === performance,
  process: async (require) => {
    const imported = require("node:process");
    const word = await new Promise((done) => imported.nextTick(done, "tick"));
    return [imported === process, word, imported.platform, typeof imported.hrtime.bigint(), typeof imported.cwd()];
  },
  querystring: (require) => {
    const { parse, stringify } = require("node:querystring");
    return [parse("a=1&a=2&b=x+y%21"), stringify({ a: [1, 2], b: "é " })];
  },
  readline: async (require) => {
    const [input, lines] = [require("node:stream").Readable.from(["a\r", "\nb", "c\n\nd"]), []];
    const reader = require("node:readline").createInterface({ input, crlfDelay: Infinity });
    await new Promise((done) => reader.on("line", (line) => lines.push(line)).on("close", done));
    return lines;
  },
  "readline/promises": async (require) => {
    const [input, lines] = [require("node:stream").Readable.from(["a\nb\n"]), []];
    for await (const line of require("node:readline/promises").createInterface({ input })) lines.push(line);
    return lines;
  },
  stream: async (require) => {
    const { Readable, Transform } = require("node:stream");
    const upper = new Transform({ transform: (chunk, _, done) => done(null, `${chunk}`.toUpperCase()) });
    return (await Readable.from(["a", "b"]).pipe(upper).toArray()).join("");
  },
  "stream/consumers": (require) =>
    require("node:stream/consumers").json(require("node:stream").Readable.from(["[1", "]"])),
  "stream/promises": async (require) => {
    const [{ Readable, Writable }, chunks] = [require("node:stream"), []];
    const sink = new Writable({ write: (chunk, _, done) => done(void chunks.push(`${chunk}`)) });
    await require("node:stream/promises").pipeline(Readable.from(["a", "b"]), sink);
    return chunks;
  },
  "stream/web": (require) => require("node:stream/web").ReadableStream === ReadableStream,
  string_decoder: (require) => {
    const decoder = new (require("node:string_decoder").StringDecoder)("utf8");
    return [decoder.write(Buffer.from([0xe2, 0x82])), decoder.end(Buffer.from([0xac]))];
  },
  timers: (require) => new Promise((done) => require("node:timers").setTimeout(done, 1, "fired")),
  "timers/promises": (require) => require("node:timers/promises").setTimeout(1, "slept"),
  url: (require) => {
    const { parse, fileURLToPath, pathToFileURL, URL: Imported } = require("node:url");
    const { pathname, query } = parse("https://example.com/a?b=1", true);
    return [pathname, query, fileURLToPath("file:///a%20b"), pathToFileURL("/a#b").href, Imported === URL];
  },
  util: async (require) => {
    const { format, inspect, isDeepStrictEqual, promisify, types } = require("node:util");
    const doubled = await promisify((n, done) => done(null, n * 2))(4);
    return [
      format("%s:%d:%j", "a", 1, [2]),
      inspect({ a: [1] }),
      isDeepStrictEqual([1], [1]),
      types.isDate(1),
      doubled,
    ];
  },
  zlib: async (require) => {
    const zlib = require("node:zlib");
    return [
      `${zlib.gunzipSync(await require("node:util").promisify(zlib.gzip)("gzip"))}`,
      `${zlib.inflateSync(Buffer.from("789c4b4c4a0600024d0127", "hex"))}`,
      `${zlib.inflateRawSync(zlib.deflateRawSync("raw"))}`,
      `${zlib.brotliDecompressSync(zlib.brotliCompressSync("brotli"))}`,
    ];
  },
};

for (const [name, work] of Object.entries(MODULES)) test(`as on Node: node:${name}`, () => assertSameAsNode(work));

/** A use of each that does need one. It is given an empty folder of its own, and the loopback site's address. */
const MODULES_WITH_RIGHTS = {
  fs: (require, { folder }) => {
    const files = require("node:fs");
    files.mkdirSync(`${folder}/a/b`, { recursive: true });
    files.writeFileSync(`${folder}/a/one`, Buffer.from([255]));
    files.appendFileSync(`${folder}/a/one`, "é");
    files.renameSync(`${folder}/a/one`, `${folder}/a/two`);
    const read = [files.readFileSync(`${folder}/a/two`).toString("hex"), files.statSync(`${folder}/a/two`).size];
    return [read, files.readdirSync(`${folder}/a`), files.existsSync(`${folder}/a/one`)];
  },
  "fs/promises": async (require, { folder }) => {
    const files = require("node:fs/promises");
    await files.writeFile(`${folder}/one`, "é");
    await files.copyFile(`${folder}/one`, `${folder}/two`);
    await files.rm(`${folder}/one`);
    return [await files.readFile(`${folder}/two`, "utf8"), await files.stat(`${folder}/one`).catch(({ code }) => code)];
  },
  http: (require, { url }) =>
    new Promise((done, fail) => {
      const options = { method: "POST", headers: { "Content-Type": "a/b" } };
      const request = require("node:http").request(`${url}/teapot`, options, async (response) => {
        done([response.statusCode, response.headers["x-answer"], JSON.parse(Buffer.concat(await response.toArray()))]);
      });
      request.on("error", fail).write("one ");
      request.end("two");
    }),
  // The site has no TLS, so a request that really uses it must fail.
  https: (require, { url }) =>
    new Promise((done) => {
      const request = require("node:https").get({ hostname: "127.0.0.1", port: new URL(url).port }, () =>
        done("plain"),
      );
      request.on("error", (error) => done(error instanceof Error));
    }),
  child_process: async (require) => {
    const { execFileSync, spawn, spawnSync } = require("node:child_process");
    const child = spawn("sort");
    child.stdin.end("d\nc\n");
    const streamed = (await child.stdout.toArray()).join("");
    return [`${execFileSync("sort", { input: "b\na\n" })}`, streamed, spawnSync("sort", ["--nope"]).status];
  },
};

for (const [name, work] of Object.entries(MODULES_WITH_RIGHTS)) {
  test(`as on Node: node:${name}`, async () => {
    const [here, folder] = await Promise.all(["node", "jail"].map((side) => app.makeFolder(`${side}/${name}`)));
    const tool = await app.install({
      code: `const work = ${work};\nreturn await work(require, params);`,
      capabilities: [`fs:read_write:${folder}`, "child_process:sort", `net:${site.host}`],
    });
    const expected = await work(createRequire(import.meta.url), { folder: here, url: site.url });
    assert.deepEqual(await agent.call(tool, { folder, url: site.url }), expected);
  });
}

// Not every supported Node has this one to compare with.
test("node:sqlite works in memory", async () => {
  const code = `const db = new (require("node:sqlite").DatabaseSync)(":memory:");
    db.exec("CREATE TABLE parts (id INTEGER PRIMARY KEY, name TEXT)");
    const inserted = db.prepare("INSERT INTO parts (name) VALUES (?)").run("écrou");
    return [inserted, db.prepare("SELECT * FROM parts WHERE id = :id").get({ id: 1 })];`;
  assert.deepEqual(await execute(code), [
    { changes: 1, lastInsertRowid: 1 },
    { id: 1, name: "écrou" },
  ]);
});

test("every node: module that the error for an unknown one lists can be imported, and is tested above", async () => {
  const refusal = await agent.refusal("tool", "validate_tool", { code: 'import "node:nope";' });
  const listed = /The node: modules are (.*)\./.exec(refusal)[1].split(", ");
  for (const name of listed) {
    const code = `import whole, * as names from "node:${name}";
      return [whole === require("node:${name}"), Object.keys(whole).filter((key) => !Object.keys(names).includes(key))];`;
    assert.deepEqual(await execute(code), [true, []], name);
  }
  assert.deepEqual(listed.toSorted(), ["sqlite", ...Object.keys({ ...MODULES, ...MODULES_WITH_RIGHTS })].toSorted());
});

for (const [expression, expected] of [
  ["undefined", null],
  ['"é😀"', "é😀"],
  ['"\\ud800"', "\ufffd"],
  [
    "[NaN, Infinity, -Infinity, 2n ** 64n, 0.1 + 0.2]",
    ["NaN", "Infinity", "-Infinity", "18446744073709551616", 0.1 + 0.2],
  ],
  ["{ a: undefined, b() {}, c: [undefined] }", { c: [null] }],
  ["[new Date(0), new Date(NaN)]", ["1970-01-01T00:00:00.000Z", null]],
  ['new Map([["a", new Set([1n])], [2, null]])', { a: ["1"], 2: null }],
  [
    '[Buffer.from("hi"), new Uint8Array([255]), new ArrayBuffer(1)]',
    ["aGk=", "/w==", "AA=="].map((base64) => ({ base64 })),
  ],
  ["new Float32Array([0.5, 2])", [0.5, 2]],
  ['[new URL("https://example.com"), /a/g, new Headers({ A: "1" })]', ["https://example.com/", "/a/g", { a: "1" }]],
  ['Object.assign(new TypeError("bad"), { code: 7 })', { name: "TypeError", message: "bad", code: 7 }],
  ["[new (class { a = 1; #b = 2; })(), { toJSON: () => 1n }]", [{ a: 1 }, "1"]],
  ["((shared) => [shared, shared])({ a: 1 })", [{ a: 1 }, { a: 1 }]],
  ["new Map([[1, 2]]).keys()", [1]],
]) {
  test(`a result becomes JSON: ${expression}`, async () => {
    assert.deepEqual(await execute(`return ${expression};`), expected);
  });
}

for (const [code, problem] of [
  ["const a = { list: [] }; a.list.push(a); return a;", "result.list[0] refers back to an object that contains it."],
  ["return { rows: [Promise.resolve(1)] };", "result.rows[0] is a promise. Await it, or use Promise.all for a list."],
  ['return { page: new Response("x") };', "result.page is a Response. Use await response.json()."],
]) {
  test(`a result that cannot become JSON is explained: ${problem}`, async () => {
    const refusal = await agent.refusal("run", "execute_code", { code });
    assert.equal(refusal, `Execution Error: TypeError: The result cannot be turned into JSON: ${problem}`);
  });
}

test("a Blob or File in a result reaches the client as an image or a file", async () => {
  const { name } = await agent.create({
    code: `return {
      chart: new Blob([new Uint8Array([137, 80])], { type: "image/png" }),
      table: new File(["a,b"], "table.csv", { type: "text/csv" }),
    };`,
  });
  const [, image, { resource }] = (await agent.raw(name)).content;
  assert.deepEqual(image, { type: "image", mimeType: "image/png", data: "iVA=" });
  assert.deepEqual(
    [resource.uri.split("/").at(-1), resource.mimeType, atob(resource.blob)],
    ["table.csv", "text/csv", "a,b"],
  );
});
