// npm packages in tools: the popular ones work, and what a registry or a package can do to the host is limited.
import assert from "node:assert/strict";
import { createHash } from "node:crypto";
import { existsSync } from "node:fs";
import { readFile } from "node:fs/promises";
import { createRequire } from "node:module";
import { join } from "node:path";
import { after, test } from "node:test";
import { fill } from "./support/files.mjs";
import { PACKAGES, startWithRegistry } from "./support/registry.mjs";
import { loopbackServer } from "./support/system.mjs";

const app = await startWithRegistry();
after(() => app.stop());
const { agent, registry } = app;

const api = await loopbackServer(app, (request, response) => {
  if (request.url === "/missing") response.statusCode = 404;
  const body = request.body.length > 0 ? JSON.parse(request.body) : null;
  return { method: request.method, url: request.url, trace: request.headers["x-trace"], body };
});
const elsewhere = await loopbackServer(app, (_, response) => void response.end("not a tarball"));

const xlsx = createRequire(`${PACKAGES}/`)("xlsx");
const book = xlsx.utils.book_new();
xlsx.utils.book_append_sheet(book, xlsx.utils.json_to_sheet([{ part: "écrou", stock: 12 }]), "Stock");
const sheets = await fill(await app.makeFolder("sheets"), {
  "stock.xlsx": xlsx.write(book, { type: "buffer", compression: true }),
});
const host = await fill(await app.makeFolder("host"), { "private.json": '"host only"' });
const scriptMark = join(host, "script-ran");

const cjs = (name, code, more) => ({ name, contents: { "index.js": code }, ...more });
const version = (name, number, more) => cjs(name, `module.exports = "${number}";`, { version: number, ...more });
const climbing = `${"../".repeat(12)}${host.slice(1)}/private.json`;
const mark = `touch ${scriptMark}`;

await registry.publish(
  ...["1.0.0", "1.0.5", "1.2.0", "2.0.0"].map((number) => version("ranged", number)),
  version("ranged", "3.0.0-beta.1", { tag: "next" }),
  cjs("needs-old", 'module.exports = [require("ranged"), require("renamed")];', {
    dependencies: { ranged: "~1.0.0", renamed: "npm:ranged@1.2.0" },
  }),
  {
    name: "@acme/units",
    exports: { ".": "./lib/main.js", "./length/*": "./lib/length/*.js" },
    contents: {
      "lib/main.js": 'exports.names = require("./names.json");',
      "lib/names.json": '["m", "ft"]',
      "lib/length/feet.js": "exports.toMetres = (feet) => feet * 0.3048;",
    },
  },
  {
    name: "esm-only",
    type: "module",
    exports: { import: "./index.js" },
    imports: { "#counter": "./counter.js" },
    contents: {
      "index.js": `export * from "#counter"; export * as shapes from "./shapes.js";
        import * as shapes from "./shapes.js"; export const copied = Object.keys({ ...shapes });
        export default class Greeter { hello() { return "hello"; } }`,
      "counter.js": "export let count = 0; export function bump() { count++; }",
      "shapes.js": "export const circle = 0, square = 4;",
    },
  },
  {
    name: "esm-cycle",
    type: "module",
    contents: {
      "index.js": `import { isOdd, early } from "./odd.js"; export { early };
        export function isEven(n) { return n === 0 || isOdd(n - 1); }`,
      "odd.js": `import { isEven } from "./index.js"; export const early = isEven(0);
        export function isOdd(n) { return n !== 0 && isEven(n - 1); }`,
    },
  },
  cjs("ping", 'exports.word = "ping"; exports.other = require("pong").both;', { dependencies: { pong: "1" } }),
  cjs("pong", 'exports.both = require("ping").word + " pong";', { dependencies: { ping: "1" } }),
  cjs("optional", 'try { module.exports = require("absent"); } catch (error) { module.exports = error.code; }'),
  cjs("thrower", 'module.exports = () => { throw new RangeError("from the package"); };'),
  cjs("tampered", "", { dist: { integrity: `sha512-${createHash("sha512").update("other").digest("base64")}` } }),
  cjs("unhashed", "", { dist: { integrity: undefined } }),
  cjs("needs-tampered", 'require("tampered");', { dependencies: { tampered: "1" } }),
  cjs("far-away", "", { dist: { tarball: `${elsewhere.url}/far-away.tgz` } }),
  cjs("needs-url", 'require("other");', { dependencies: { other: `${elsewhere.url}/other.tgz` } }),
  cjs("scripted", 'module.exports = "loaded";', { scripts: { preinstall: mark, install: mark, postinstall: mark } }),
  cjs("absolute", `module.exports = require("${host}/private.json");`),
  cjs("climber", `module.exports = require("${climbing}");`),
  { name: "main-outside", main: climbing, contents: {} },
  cjs("computed", "module.exports = (path) => require(path);"),
  cjs("file-reader", 'module.exports = (path) => require("fs").readFileSync(path, "utf8");'),
  cjs("socket-user", 'module.exports = require("net");'),
  version("moving", "1.0.0"),
  cjs("swapped", 'module.exports = "first";'),
);

const refusalOf = (code, more) =>
  agent.refusal("tool", "create_tool", { name: "refused", description: "Never saved", code, ...more });
const sourceOf = (name) => agent.act("find", "get_tool_source", { name });

/** For each package: how its documentation imports it as `lib`, and some work. */
const WORK = {
  lodash: {
    clause: "lib",
    body: 'return [lib.chunk([1, 2, 3], 2), lib.template("hi <%= who %>")({ who: "you" }), lib.cloneDeep({ a: [1] })];',
    expected: [[[1, 2], [3]], "hi you", { a: [1] }],
  },
  zod: {
    body: `const shape = lib.z.object({ mail: lib.z.email(), age: lib.z.coerce.number() });
      return [shape.parse({ mail: "a@example.com", age: "4" }), shape.safeParse({ mail: "a", age: 1 }).error.issues[0].message];`,
    expected: [{ mail: "a@example.com", age: 4 }, "Invalid email address"],
  },
  papaparse: {
    clause: "lib",
    body: `const { data } = lib.parse('a;b\\n1;"x;y"', { header: true, dynamicTyping: true }); return [data, lib.unparse(data)];`,
    expected: [[{ a: 1, b: "x;y" }], "a,b\r\n1,x;y"],
  },
  cheerio: {
    body: `const $ = lib.load("<ul><li>a<li class=on>b &amp; c</ul>"); $("li").first().remove();
      return [$("li.on").text(), $("ul").html()];`,
    expected: ["b & c", '<li class="on">b &amp; c</li>'],
  },
  "date-fns": {
    body: 'return lib.format(lib.addMonths(lib.parseISO("2024-01-31"), 1), "EEE d MMM yyyy");',
    expected: "Thu 29 Feb 2024",
  },
  dayjs: {
    clause: "lib",
    body: 'return lib("2024-01-31").add(1, "month").format("ddd D MMM YYYY");',
    expected: "Thu 29 Feb 2024",
  },
  marked: {
    body: 'return lib.marked.parse("# Title\\n\\n- **a**");',
    expected: "<h1>Title</h1>\n<ul>\n<li><strong>a</strong></li>\n</ul>\n",
  },
  uuid: {
    body: 'return [lib.version(lib.v4()), lib.version(lib.v7()), lib.v5("https://www.w3.org/", lib.v5.URL)];',
    expected: [4, 7, "c106a26a-21bb-5538-8bf2-57095d1976c1"],
  },
  xlsx: {
    body: `const path = "${sheets}/stock.xlsx";
      return [lib.readFile(path), lib.read(await fs.readBytes(path))].map((book) => lib.utils.sheet_to_json(book.Sheets.Stock));`,
    capabilities: [`fs:read:${sheets}`],
    expected: [[{ part: "écrou", stock: 12 }], [{ part: "écrou", stock: 12 }]],
  },
  yaml: {
    clause: "lib",
    body: 'return [lib.parse("a: &x [1, two]\\nb: *x"), lib.stringify({ list: [true] })];',
    expected: [{ a: [1, "two"], b: [1, "two"] }, "list:\n  - true\n"],
  },
  "fast-xml-parser": {
    body: `return new lib.XMLParser({ ignoreAttributes: false }).parse('<a id="x"><b>1</b><b>2</b></a>');`,
    expected: { a: { b: [1, 2], "@_id": "x" } },
  },
  axios: {
    clause: "lib",
    body: `const client = lib.create({ baseURL: "${api.url}", headers: { "x-trace": "t1" }, timeout: 5000 });
      const { data } = await client.post("/items", { n: 1 }, { params: { dry: true } });
      return [data, await client.get("/missing").catch((error) => [lib.isAxiosError(error), error.response.status])];`,
    capabilities: [`net:${api.host}`],
    expected: [{ method: "POST", url: "/items?dry=true", trace: "t1", body: { n: 1 } }, [true, 404]],
  },
};
const { dependencies: pinned } = JSON.parse(await readFile(join(PACKAGES, "package.json"), "utf8"));

for (const [name, number] of Object.entries(pinned)) {
  const { clause = "* as lib", body, capabilities, expected } = WORK[name];
  const ways = {
    "an npm: import": {
      code: `import ${clause} from "npm:${name}@${number}"; export default async () => { ${body} };`,
    },
    "a bare import": { code: `import ${clause} from "${name}";\n${body}` },
    require: { code: `const lib = require("${name}");\n${body}` },
    "the imports global": { code: `const lib = globalThis["${name}"];\n${body}`, imports: [name] },
  };
  for (const [way, definition] of Object.entries(ways)) {
    test(`${name} works through ${way}`, async () => {
      assert.deepEqual(await agent.call(await app.install({ ...definition, capabilities, force: true })), expected);
    });
  }
}

test("axios gives exact bytes, as its browser build does: in an ArrayBuffer or a web stream", async () => {
  const { host: address, url } = await loopbackServer(app, (_, response) => void response.end(Buffer.from([255, 0])));
  const code = `import axios from "axios";
    const whole = await axios.get(params.url, { responseType: "arraybuffer" });
    const streamed = await axios.get(params.url, { responseType: "stream" });
    return [whole.data, await new Response(streamed.data).bytes()].map((data) => Buffer.from(data).toString("hex"));`;
  const name = await app.install({ code, capabilities: [`net:${address}`] });
  assert.deepEqual(await agent.call(name, { url }), ["ff00", "ff00"]);
});

test("a range picks the version that npm would", async () => {
  const picks = {
    "": "2.0.0",
    "@1": "1.2.0",
    "@^1.0.0": "1.2.0",
    "@~1.0.0": "1.0.5",
    "@1.0.0": "1.0.0",
    "@>=1 <1.1": "1.0.5",
    "@latest": "2.0.0",
    "@next": "3.0.0-beta.1",
  };
  for (const [range, expected] of Object.entries(picks)) {
    assert.equal(await agent.evaluate(`import picked from "npm:ranged${range}"; return picked;`), expected, range);
  }
});

test("a dependency gets its own version, also under an alias", async () => {
  const code = 'return [require("ranged"), require("needs-old")];';
  assert.deepEqual(await agent.evaluate(code), ["2.0.0", ["1.0.5", "1.2.0"]]);
});

test("subpaths and scoped packages resolve", async () => {
  const code = `import { names } from "@acme/units";
    import { toMetres } from "npm:@acme/units@1/length/feet";
    import camelCase from "npm:lodash@4/camelCase.js";
    return [names, toMetres(10), camelCase("two words"), require("lodash/fp").map((n) => n + 1)([1])];`;
  assert.deepEqual(await agent.evaluate(code), [["m", "ft"], 3.048, "twoWords", [2]]);
});

test("an ESM-only package loads by import, import() and require", async () => {
  const code = `import Greeter, * as all from "esm-only";
    all.bump();
    (await import("esm-only")).bump();
    return [new Greeter().hello(), all.count, require("esm-only").shapes.square];`;
  assert.deepEqual(await agent.evaluate(code), ["hello", 2, 4]);
});

test("a namespace's names can be listed and copied", async () => {
  const code = `import * as all from "esm-only"; return [Object.keys(all).sort(), all.copied, all.shapes];`;
  assert.deepEqual(await agent.evaluate(code), [
    ["bump", "copied", "count", "default", "shapes"],
    ["circle", "square"],
    { circle: 0, square: 4 },
  ]);
});

test("cycles work between modules and between packages", async () => {
  const code = `import { isEven, early } from "esm-cycle"; return [isEven(10), isEven(7), early, require("ping").other];`;
  assert.deepEqual(await agent.evaluate(code), [true, false, true, "ping pong"]);
});

test("an optional import that is missing fails as on Node", async () => {
  assert.equal(await agent.evaluate('return require("optional");'), "MODULE_NOT_FOUND");
});

test("execute_code can import packages", async () => {
  assert.equal(await agent.act("run", "execute_code", { code: 'return require("ranged");' }), "2.0.0");
});

test("an error in a package points at the author's call", async () => {
  const { name } = await agent.create({ code: 'import fail from "thrower";\n\nconst x = fail();\nreturn x;' });
  assert.equal(
    await agent.failure(name),
    "Execution Error: RangeError: from the package\n  at line 3, column 11: const x = fail();",
  );
});

for (const [imported, culprit] of [
  ["tampered", "tampered"],
  ["unhashed", "unhashed"],
  ["needs-tampered", "tampered"],
]) {
  test(`a package that fails its integrity check is refused: ${imported}`, async () => {
    assert.equal(
      await refusalOf(`return require("${imported}");`),
      `${culprit}@1.0.0 does not match its integrity hash, so it was refused.`,
    );
  });
}

test("packages come from the registry only", async () => {
  assert.match(await refusalOf('return require("far-away");'), /^far-away@1\.0\.0 is kept outside the npm registry/);
  assert.match(await refusalOf('return require("needs-url");'), /packages come from the npm registry only/);
  assert.equal(elsewhere.requests.length, 0);
});

test("install scripts do not run", async () => {
  assert.equal(await agent.evaluate('return require("scripted");'), "loaded");
  assert.equal(existsSync(scriptMark), false);
});

test("a package cannot import or read a file of the host", async () => {
  for (const name of ["absolute", "climber"]) {
    assert.match(await refusalOf(`return require("${name}");`), /cannot run in a tool\. Its file '.*' is missing/);
  }
  assert.match(await refusalOf('return require("main-outside");'), /has no module 'main-outside'/);
  const attempt = async (name) => {
    const tool = await agent.create({ code: `return require("${name}")(params.path);` });
    return await agent.failure(tool.name, { path: join(host, "private.json") });
  };
  assert.match(await attempt("computed"), /Cannot find module/);
  assert.match(await attempt("file-reader"), /fs:read:/);
});

test("an edit keeps the packages until update_packages", async () => {
  const { name } = await agent.create({ code: 'return require("npm:moving@1");' });
  const before = await sourceOf(name);
  const { integrity } = registry.listings.get("moving").versions["1.0.0"].dist;
  assert.deepEqual(before.pins.bundle.packages, [{ name: "moving", version: "1.0.0", integrity }]);

  await registry.publish(version("moving", "1.1.0"));
  await agent.act("tool", "update_tool", { name, code: 'return "v" + require("npm:moving@1");' });
  assert.equal(await agent.call(name), "v1.0.0");
  assert.deepEqual((await sourceOf(name)).pins, before.pins);

  await agent.act("tool", "update_tool", { name, update_packages: true });
  assert.equal(await agent.call(name), "v1.1.0");
  await agent.act("tool", "rollback_tool", { name, version: 1 });
  assert.equal(await agent.call(name), "1.0.0");
});

test("a package that throws as it loads throws for each importer", async () => {
  await registry.publish(cjs("half-loaded", 'exports.half = true; throw new Error("cannot load");'));
  const code = `const attempt = () => { try { return require("half-loaded"); } catch (error) { return error.message; } };
    return [attempt(), attempt()];`;
  assert.deepEqual(await agent.evaluate(code), ["cannot load", "cannot load"]);
});

test("other bytes under the same version change the digest, and need a new approval", async () => {
  const name = await app.install({ code: 'return require("swapped");', capabilities: ["env:UNUSED"] });
  const { digest } = await sourceOf(name);
  await agent.act("tool", "update_tool", { name, update_packages: true });
  assert.equal((await sourceOf(name)).digest, digest);

  await registry.publish(cjs("swapped", 'module.exports = "second";'));
  assert.equal((await agent.act("tool", "update_tool", { name, update_packages: true })).status, "needs_approval");
  assert.notEqual((await sourceOf(name)).digest, digest);
  assert.equal(await agent.call(name), "first");
  await app.approve(name);
  assert.equal(await agent.call(name), "second");
});

test("an import whose name holds half of a surrogate pair is refused", async () => {
  assert.match(await refusalOf('import x from "half\\ud800"; export default () => x;'), /cannot be imported/);
});

for (const [specifier, advice] of [
  ["node:net", /Use fetch for HTTP, or sql\(\) for databases/],
  ["pg", /Use sql\(connection, text, params\)/],
  ["node:worker_threads", /Use callTool/],
  ["./helper.js", /A tool is one file/],
  [`${elsewhere.url}/mod.ts`, /Import packages from npm, as in: import x from "npm:name@1"/],
  ["socket-user", /The package socket-user cannot run in a tool\. 'net' cannot be imported\..* Use fetch/],
  ["npm:ranged/../swapped", /Name a module inside the package/],
  ["no-such-package", /The npm registry has no package named 'no-such-package'/],
  ["npm:ranged@9", /No version of ranged matches '9'\. The latest is 2\.0\.0\./],
  ["@acme/units/lib/main.js", /has no module '@acme\/units\/lib\/main\.js'/],
]) {
  test(`an unsupported import fails at create time: ${specifier.replace(elsewhere.url, "a URL of ")}`, async () => {
    assert.match(await refusalOf(`import x from "${specifier}"; export default () => x;`), advice);
    assert.match(await refusalOf(`return require("${specifier}");`), advice);
    await agent.refusal("find", "get_tool_source", { name: "refused" });
  });
}

test("a name that a package lacks is reported, with those that it has", async () => {
  const { name } = await agent.create({ code: 'import { nmaes } from "@acme/units"; return nmaes;' });
  assert.match(await agent.failure(name), /'@acme\/units' has no export named 'nmaes'\. It has: names/);
});

// Last, since it stops the registry and restarts Architect.
test("runs and edits need no registry, also after a restart", async () => {
  const { name } = await agent.create({ code: 'import _ from "lodash"; return _.sum(params.list);' });
  await agent.client.close();
  registry.stop();
  const restarted = await app.connectStdio();
  assert.equal(await restarted.call(name, { list: [1, 2] }), 3);
  await restarted.act("tool", "update_tool", { name, code: 'import _ from "lodash"; return _.max(params.list);' });
  assert.equal(await restarted.call(name, { list: [1, 2] }), 2);
  const refusal = await restarted.refusal("tool", "update_tool", { name, update_packages: true });
  assert.match(refusal, /The npm registry at 127\.0\.0\.1 failed/);
});
