// Tools moved between installations as files: what is signed, who is trusted, and what never travels.
import assert from "node:assert/strict";
import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { after, describe, test } from "node:test";
import { App } from "./support/app.mjs";
import {
  canonical,
  fingerprintOf,
  hasValidSignature,
  makeExport,
  makeOriginalExport,
  newSigner,
  signedBy,
} from "./support/exports.mjs";
import { startWithRegistry } from "./support/registry.mjs";
import { loopbackServer } from "./support/system.mjs";

const author = await startWithRegistry();
const { registry } = author;
const user = await App.start({ npm_config_registry: registry.url });
after(() => Promise.all([user.stop(), author.stop()]));

const api = await loopbackServer(author, (request) => ({ key: request.headers["x-key"]?.length ?? 0 }));
const release = (name, version) => ({ name, version, contents: { "index.js": `module.exports = "${version}";` } });
await registry.publish(release("pinned", "1.0.0"), release("swapped", "1.0.0"));

const exportTool = (name, more) => author.agent.act("tool", "export_tool", { name, ...more });
const createAndExport = async (definition) => exportTool((await author.agent.create(definition)).name);
const importTool = (json, more) => user.agent.act("tool", "import_tool", { json, ...more });
const refuseImport = (json, more) => user.agent.refusal("tool", "import_tool", { json, ...more });
const sourceOn = (app, name) => app.agent.act("find", "get_tool_source", { name });
const toolNames = async () => (await user.human("list_tools", { limit: 1000 })).tools.map(({ name }) => name);
const assertAbsent = async (...names) =>
  assert.deepEqual(
    (await toolNames()).filter((name) => names.includes(name)),
    [],
  );

const AWKWARD_SCHEMA = {
  type: "object",
  properties: {
    n: { type: "number", default: 0.000001, minimum: -1.5e-7, maximum: 1e21, description: 'limit – é 😀 "\u2028\x1f/' },
    10: { type: "string" },
    2: { type: "string" },
    // These two sort one way by code point, and the other way by UTF-16 code unit.
    "\ufb33": { type: "string" },
    "😀": { type: "string" },
  },
};

const everyField = (name) => ({
  name,
  description: "Doubles a number – café ☕",
  category: "data",
  tags: ["maths", "twice"],
  author: "tester",
  schema: AWKWARD_SCHEMA,
  code: '// "café" \\ \t☕\nreturn { twice: params.n * 2 };',
  returns_schema: { type: "object", required: ["twice"] },
  timeout_ms: 20_000,
  rate_limit_per_minute: 500,
  rate_limit_per_hour: 5000,
  cache: { ttlSeconds: 60, keyFields: ["n"] },
  retry: { maxAttempts: 2, backoff: "linear", initialDelayMs: 10, maxDelayMs: 20 },
  tests: [{ name: "doubles", input: { n: 2 }, expect: { twice: 4 } }],
});

describe("a round trip", () => {
  test("keeps every field, under a signature that node:crypto verifies", async () => {
    const file = await createAndExport(everyField("whole"));
    assert.equal(file.formatVersion, 2);
    assert.ok(hasValidSignature(file));

    const imported = await importTool(JSON.stringify(file));
    assert.equal(imported.status, "active");
    assert.equal(imported.tests.passed, 1);
    assert.equal(imported.unsigned_fields, undefined);
    const undated = (source) => ({ ...source, created_at: null, updated_at: null });
    assert.deepEqual(undated(await sourceOn(user, "whole")), undated(await sourceOn(author, "whole")));
    assert.deepEqual(await user.agent.call("whole", { n: 21 }), { twice: 42 });
  });

  test("works through a file at the command line", async () => {
    await author.agent.create({ name: "by_file", code: "return 'é';" });
    const path = join(user.folder, "by_file.json");
    await writeFile(path, await author.operate(["action", "export_tool", "--name", "by_file"]));
    await user.operate(["action", "import_tool", "--json", `@${path}`]);
    assert.equal(await user.agent.call("by_file"), "é");
  });

  test("works over MCP for a tool too large for an ordinary reply", async () => {
    const file = await createAndExport({ name: "large", code: `return "${"x".repeat(200_000)}".length;` });
    await importTool(file);
    assert.equal(await user.agent.call("large"), 200_000);
  });

  test("replaces a tool only with overwrite, as its next version", async () => {
    await user.agent.create({ name: "taken", code: "return 'mine';" });
    const file = await createAndExport({ name: "taken", code: "return 'theirs';" });
    assert.match(await refuseImport(file), /overwrite/);
    assert.equal(await user.agent.call("taken"), "mine");
    assert.equal((await importTool(file, { overwrite: true })).version, 2);
    assert.equal(await user.agent.call("taken"), "theirs");
  });
});

describe("an import is checked like a new tool", () => {
  const signer = newSigner();
  for (const [what, fields, problem] of [
    ["a name with a path in it", { name: "../escape" }, /name/i],
    ["a gateway's name", { name: "admin" }, /name of a gateway/],
    ["a syntax error", { code: "return (;" }, /syntax/i],
    ["an unknown capability", { capabilities: ["root"] }, /root/],
    ["a schema that is none", { schema: { type: "thing" } }, /schema/i],
    ["a timeout past the ceiling", { timeout_ms: 1e9 }, /timeout/i],
    ["a dependency that is nowhere", { dependencies: ["nowhere"] }, /nowhere/],
  ]) {
    test(`${what} is refused, however well it is signed`, async () => {
      const file = makeExport({ name: "invalid", ...fields }, signer);
      assert.match(await refuseImport(file), problem);
      await assertAbsent(file.tool.name);
    });
  }

  test("one that fails its tests does not go live", async () => {
    const file = makeExport({ name: "failing", tests: [{ name: "two", input: {}, expect: 2 }] }, signer);
    assert.equal((await importTool(file)).status, "tests_failing");
    await user.agent.refusal("run", "run_tool", { name: "failing" });
  });

  test("what is not an export, or is of a later format, is refused", async () => {
    for (const json of ["", "not JSON", "[]", "null", {}, 7, { formatVersion: 2 }, { formatVersion: 1, tool: {} }]) {
      assert.match(await refuseImport(json), /^Import REFUSED/);
    }
    assert.match(await refuseImport({ ...makeExport({ name: "future" }), formatVersion: 3 }), /format.*3/i);
  });
});

describe("rights and secrets", () => {
  test("neither an approval nor a secret travels, even from a trusted signer", async () => {
    await author.human("set_secret", { name: "SERVICE_KEY", value: "the-authors-own-key" });
    await author.install({
      name: "keyed",
      capabilities: [`net:${api.host}`],
      code: `return (await fetch("${api.url}", { headers: { "x-key": await secrets.get("SERVICE_KEY") } })).body;`,
      tests: [{ name: "for real", input: {} }],
    });
    const file = await exportTool("keyed", { include_permissions: true });
    assert.deepEqual(Object.keys(file).toSorted(), ["exportedAt", "formatVersion", "signature", "tool"]);
    assert.doesNotMatch(JSON.stringify(file), /the-authors-own-key|approv|PRIVATE/i);

    const fingerprint = fingerprintOf(file.signature.publicKey);
    await user.human("trust_signer", { fingerprint, name: "The author" });
    const requestsBefore = api.requests.length;
    const imported = await importTool(file);
    await user.human("distrust_signer", { fingerprint });
    assert.deepEqual([imported.signer.trust, imported.status], ["trusted", "needs_approval"]);
    assert.match(await user.agent.refusal("run", "run_tool", { name: "keyed" }), /approv/);
    assert.equal(api.requests.length, requestsBefore, "its test had real rights");

    const review = await user.human("review_tool", { name: "keyed" });
    assert.deepEqual(review.missing_secrets, ["SERVICE_KEY"]);
    assert.equal(review.origin.signer.fingerprint, fingerprint);
    await user.human("set_secret", { name: "SERVICE_KEY", value: "user-key" });
    await user.approve("keyed");
    assert.deepEqual(await user.agent.call("keyed"), { key: 8 });
  });

  test("an import over an approved tool waits, while the approved version runs", async () => {
    const tool = { name: "approved_before", capabilities: ["env:LANG"] };
    await user.install({ ...tool, code: "return 'approved';" });
    const imported = await importTool(makeExport({ ...tool, code: "return 'new';" }), { overwrite: true });
    assert.deepEqual([imported.status, imported.live_version], ["needs_approval", 1]);
    assert.equal(await user.agent.call(tool.name), "approved");
  });

  test("a tool that holds a stored secret's value is not exported, wherever it holds it", async () => {
    const value = 'pasted-"by"-mistake';
    const names = [];
    for (const fields of [
      { code: `return '${value}'.length;` },
      { description: `Uses ${value}` },
      { tests: [{ name: "with the key", input: { key: value } }] },
      { code: `return atob("${btoa(value)}").length;` },
    ]) {
      names.push((await author.agent.create({ code: "return 1;", force: true, ...fields })).name);
    }
    names.push((await author.agent.create({ code: `return await callTool("${names[0]}", {});` })).name);
    await author.human("set_secret", { name: "PASTED", value });
    for (const name of names) {
      const refusal = await author.agent.refusal("tool", "export_tool", { name });
      assert.match(refusal, /stored secret/);
      assert.doesNotMatch(refusal, /mistake/);
    }
  });

  test("the signing key is out of a tool's and an agent's reach", async () => {
    const { secrets } = await author.agent.act("store", "list_secrets");
    assert.deepEqual(secrets.map(({ name }) => name).toSorted(), ["PASTED", "SERVICE_KEY"]);
  });
});

describe("signers", () => {
  test("one is unknown until a person trusts it, and again once they stop", async () => {
    const signer = newSigner();
    const { fingerprint } = signer;
    const signerOf = async (name) => (await importTool(makeExport({ name }, signer))).signer;
    assert.deepEqual(await signerOf("from_stranger"), { trust: "unknown_signer", fingerprint });

    await user.human("trust_signer", { fingerprint, name: "Data team" });
    assert.deepEqual(await signerOf("from_friend"), { trust: "trusted", fingerprint, name: "Data team" });
    const { trusted } = await user.human("list_signers");
    assert.equal(trusted.find((each) => each.fingerprint === fingerprint).name, "Data team");

    await user.human("distrust_signer", { fingerprint });
    assert.equal((await signerOf("from_stranger_again")).trust, "unknown_signer");
  });

  test("an agent cannot trust one, over MCP or REST", async () => {
    const args = { fingerprint: newSigner().fingerprint, name: "Me" };
    for (const gateway of ["share", "tool", "admin"]) await user.agent.refusal(gateway, "trust_signer", args);
    assert.equal((await user.post(await user.token("agent"), "trust_signer", args)).status, 403);
    assert.deepEqual((await user.human("list_signers")).trusted, []);
  });

  test("a mistyped fingerprint is refused", async () => {
    const args = { fingerprint: newSigner().fingerprint.slice(0, -3), name: "Cut short" };
    assert.match((await user.post(await user.adminToken, "trust_signer", args)).body.error, /fingerprint/);
  });

  test("an installation keeps one key, and trusts it", async () => {
    const file = await createAndExport({ name: "own", code: "return 'own';" });
    const second = await author.connectStdio();
    const again = await second.act("tool", "export_tool", { name: "own" });
    assert.equal(again.signature.publicKey, file.signature.publicKey);
    assert.equal((await author.human("list_signers")).own_fingerprint, fingerprintOf(file.signature.publicKey));
    assert.equal((await second.act("tool", "import_tool", { json: file, overwrite: true })).signer.trust, "trusted");
  });

  test("a file without a signature is unsigned and untrusted", async () => {
    const { signature: _, ...stripped } = await createAndExport({ name: "stripped", code: "return 'bare';" });
    const imported = await importTool(stripped);
    assert.deepEqual(imported.signer, { trust: "unsigned" });
    assert.match(imported.message, /unsigned|not signed/i);
  });

  test("a changed file that is signed again shows the new key, not the trusted one", async () => {
    const [trusted, forger] = [newSigner(), newSigner()];
    await user.human("trust_signer", { fingerprint: trusted.fingerprint, name: "Trusted" });
    const file = makeExport({ name: "forged" }, trusted);
    const forged = signedBy(forger, { ...file, tool: { ...file.tool, code: "return 'forged';" } });
    const posing = { ...forged, signature: { ...forged.signature, publicKey: trusted.publicKey } };
    assert.match(await refuseImport(posing), /signature/);
    assert.deepEqual((await importTool(forged)).signer, { trust: "unknown_signer", fingerprint: forger.fingerprint });
  });
});

describe("bundled tools", () => {
  const calling = (callee) => `return 1 + await callTool("${callee}", {});`;

  test("all that a tool calls comes with it, once, whether declared or only named", async () => {
    await author.agent.create({ name: "leaf", code: "return 1;" });
    await author.agent.create({ name: "branch", code: calling("leaf") });
    const code = 'return await callTool("branch", {}) + await callTool("le" + "af", {});';
    const file = await createAndExport({
      name: "trunk",
      code,
      dependencies: ["leaf"],
      tests: [{ input: {}, expect: 3 }],
    });
    assert.deepEqual(file.dependencies.map(({ name }) => name).toSorted(), ["branch", "leaf"]);

    const alone = await exportTool("trunk", { include_dependencies: false });
    assert.equal(alone.dependencies, undefined);
    assert.match(await refuseImport(alone), /leaf/);

    const imported = await importTool(file);
    assert.deepEqual(imported.dependencies.map(({ name }) => name).toSorted(), ["branch", "leaf"]);
    assert.equal(await user.agent.call("trunk"), 3);
  });

  test("an approved tool is bundled with the version of its callee that it runs", async () => {
    await author.agent.create({ name: "moving", code: "return 1;" });
    await author.install({ name: "holding", code: calling("moving"), capabilities: ["env:LANG"] });
    await author.agent.act("tool", "update_tool", { name: "moving", code: "return 100;" });
    await importTool(await exportTool("holding"));
    await user.approve("holding");
    assert.deepEqual([await author.agent.call("holding"), await user.agent.call("holding")], [2, 2]);
  });

  test("one with capabilities needs its own approval, and so does its caller", async () => {
    await author.install({ name: "mighty", code: "return 1;", capabilities: ["env:LANG"] });
    const imported = await importTool(await createAndExport({ name: "meek", code: calling("mighty") }));
    assert.deepEqual([imported.status, imported.dependencies[0].status], ["needs_approval", "needs_approval"]);
    await user.approve("mighty");
    await user.approve("meek");
    assert.equal(await user.agent.call("meek"), 2);
  });

  test("one that is here already is shared if it is the same, and is otherwise never replaced", async () => {
    await user.agent.create({ name: "home_made", code: "return 1;" });
    const { schema } = await sourceOn(user, "home_made");
    const bundle = (name, code) =>
      makeExport({ name, code: calling("home_made") }, newSigner(), [
        { name: `${name}_extra` },
        { name: "home_made", code, schema },
      ]);
    assert.match(await refuseImport(bundle("cuckoo", "return 666;"), { overwrite: true }), /home_made/);
    await assertAbsent("cuckoo", "cuckoo_extra");

    await importTool(bundle("guest", "return 1;"));
    assert.equal(await user.agent.call("guest"), 2);
    assert.equal((await sourceOn(user, "home_made")).latest_version, 1);
  });

  test("one that was imported is updated with overwrite, by its own signer alone", async () => {
    const signer = newSigner();
    const bundle = (name, result, by) =>
      makeExport({ name, code: calling("helper") }, by, [{ name: "helper", code: `return ${result};` }]);
    await importTool(bundle("first_caller", 1, signer));
    assert.match(await refuseImport(bundle("second_caller", 2, signer)), /helper/);
    for (const other of [newSigner(), undefined]) {
      assert.match(await refuseImport(bundle("second_caller", 2, other), { overwrite: true }), /helper/);
    }
    await assertAbsent("second_caller");
    await importTool(bundle("second_caller", 2, signer), { overwrite: true });
    assert.equal(await user.agent.call("second_caller"), 3);
  });

  test("nothing is saved if any tool of the file is invalid", async () => {
    const tool = { name: "broken_caller", code: "return (;", dependencies: ["sound_helper"] };
    assert.match(await refuseImport(makeExport(tool, newSigner(), [{ name: "sound_helper" }])), /syntax/i);
    await assertAbsent("broken_caller", "sound_helper");
  });
});

describe("npm packages", () => {
  const using = (name) => ({
    name: `uses_${name}`,
    code: `import version from "${name}"; export default () => version;`,
  });

  test("they are installed at the exported version, though a newer one is out", async () => {
    const file = await createAndExport(using("pinned"));
    const { integrity } = registry.listings.get("pinned").versions["1.0.0"].dist;
    assert.deepEqual(file.tool.packages, [{ name: "pinned", version: "1.0.0", integrity }]);
    await registry.publish(release("pinned", "1.1.0"));
    await importTool(file);
    assert.equal(await user.agent.call("uses_pinned"), "1.0.0");
  });

  test("other bytes under the same version are refused", async () => {
    const file = await createAndExport(using("swapped"));
    await registry.publish({ ...release("swapped", "1.0.0"), contents: { "index.js": 'module.exports = "other";' } });
    assert.match(await refuseImport(file), /swapped/);
    await assertAbsent("uses_swapped");
  });
});

describe("the original's exports", () => {
  const signer = newSigner();
  const original = (name, more) => ({
    name,
    code: '// "café" \\ \t☕ </script>\nreturn params.n;',
    schema: AWKWARD_SCHEMA,
    tests: [{ name: "echoes", input: { n: 1 }, expect: 1 }],
    timeoutMs: 15_000,
    ...more,
  });

  test("one verifies, and the reply names what its signature leaves out", async () => {
    const file = makeOriginalExport(original("old_signed"), signer);
    const imported = await importTool(JSON.stringify(file, null, 2));
    assert.deepEqual(imported.signer, { trust: "unknown_signer", fingerprint: signer.fingerprint });
    for (const field of ["description", "tests", "timeoutMs"])
      assert.ok(imported.unsigned_fields.includes(field), field);
    for (const field of ["name", "code", "schema"]) assert.ok(!imported.unsigned_fields.includes(field), field);
    assert.equal(await user.agent.call("old_signed", { n: 5 }), 5);
  });

  test("it is read as JavaScript reads it: integer keys first, and numbers in their shortest form", async () => {
    const schema = { type: "object", properties: { 2: {}, 10: {}, z: { maximum: 1e21, minimum: 1 }, "01": {} } };
    const written = JSON.stringify(makeOriginalExport({ name: "old_respelled", schema }, signer));
    const respelled = '{"z":{"maximum":1000000000000000000000,"minimum":1.0},"10":{},"01":{},"\\u0032":{}}';
    const text = written.replace(JSON.stringify(schema.properties), respelled);
    assert.notEqual(text, written);
    assert.equal((await importTool(text)).signer.fingerprint, signer.fingerprint);
  });

  test("whole numbers saved with a decimal point are read, in both formats", async () => {
    for (const [make, limit] of [
      [makeOriginalExport, { timeoutMs: 4321 }],
      [makeExport, { timeout_ms: 4321 }],
    ]) {
      const written = JSON.stringify(make({ name: "decimal_points", ...limit }, signer));
      const imported = await importTool(written.replaceAll(/(?<=":)\d+(?=[,}])/g, "$&.0"), { overwrite: true });
      assert.equal(imported.signer.fingerprint, signer.fingerprint);
      const source = await sourceOn(user, "decimal_points");
      assert.equal(source.timeout_ms, 4321);
    }
  });

  test("numbers of every size verify, in both formats", async () => {
    const numbers = Array.from({ length: 600 }, (_, index) => Math.sin(index) * 10 ** (index - 300));
    const tool = { name: "numbers", schema: { examples: [...numbers, 5e-324, 2 ** 53, 2 ** 64, -(2 ** 63), 1e20] } };
    for (const make of [makeOriginalExport, makeExport]) {
      const imported = await importTool(JSON.stringify(make(tool, signer)), { overwrite: true });
      assert.equal(imported.signer.fingerprint, signer.fingerprint);
    }
  });

  test("a change to any signed field is refused", async () => {
    const file = makeOriginalExport(original("old_tampered"), signer);
    const changes = {
      name: "old_renamed",
      code: "return 2;",
      schema: { type: "object" },
      capabilities: [{ type: "net" }],
      imports: ["pinned"],
      version: 2,
    };
    for (const [field, value] of Object.entries(changes)) {
      assert.match(await refuseImport({ ...file, tool: { ...file.tool, [field]: value } }), /signature/, field);
    }
    await assertAbsent("old_tampered", "old_renamed");
  });

  test("its capabilities and limits keep their meaning, and its grant is ignored", async () => {
    const endpoints = { "api.example.com": { methods: ["GET"], pathPattern: "/v1/**" } };
    const capabilities = [
      { type: "net", domains: ["api.example.com"], allowedMethods: ["GET"], endpoints },
      { type: "fs", mode: "read_write", paths: ["/srv/a", "/srv/b"] },
      { type: "child_process", commands: ["date"] },
      { type: "env" },
    ];
    const { cache, retry } = everyField();
    const limits = { rateLimit: { maxCallsPerMinute: 30, maxCallsPerHour: 900 }, returnsSchema: { type: "number" } };
    const file = makeOriginalExport(original("old_mighty", { capabilities, cache, retry, ...limits }), signer);
    const permissions = { toolName: "old_mighty", toolVersion: 1, approvedCapabilities: capabilities };
    assert.equal((await importTool({ ...file, permissions })).status, "needs_approval");

    const source = await sourceOn(user, "old_mighty");
    const expected = ["net:api.example.com#GET/v1/**", "fs:read_write:/srv/a,/srv/b", "child_process:date", "env"];
    assert.deepEqual(source.capabilities.toSorted(), expected.toSorted());
    assert.deepEqual(source.rate_limit, { per_minute: 30, per_hour: 900 });
    assert.deepEqual([source.cache, source.retry, source.timeout_ms], [cache, retry, 15_000]);
  });

  test("one with no signature and only the fields that the original needs is unsigned", async () => {
    const imported = await importTool({
      tool: { name: "old_bare", description: "Bare", code: "return 1;", schema: {} },
    });
    assert.deepEqual([imported.signer.trust, imported.status], ["unsigned", "active"]);
  });
});

describe("files as people save them", () => {
  const indented = (file) => JSON.stringify(file, null, 2);
  const escaped = (letter) => `\\u${letter.charCodeAt(0).toString(16).padStart(4, "0")}`;
  const FORMS = {
    "a byte order mark": (file) => `\ufeff${indented(file)}`,
    "Windows line ends": (file) => `${indented(file).replaceAll("\n", "\r\n")}\r\n`,
    "tabs, and blank lines around": (file) => `\n\n${JSON.stringify(file, null, "\t")}\n\n`,
    "escapes for all but ASCII": (file) => indented(file).replaceAll(/[\x80-\uffff]/g, escaped),
    "keys sorted by a formatter": canonical,
  };
  const signer = newSigner();

  async function importFile(text) {
    const path = join(user.folder, "saved file.json");
    await writeFile(path, text);
    return await user.cli(["action", "import_tool", "--json", `@${path}`, "--overwrite"]);
  }

  for (const [form, write] of Object.entries(FORMS)) {
    test(`with ${form}`, async () => {
      const tool = { name: "saved", code: `// é 😀\nreturn "${form}";`, schema: AWKWARD_SCHEMA };
      const text = write(makeExport(tool, signer));
      const { stdout, stderr } = await importFile(text);
      assert.ok(stdout.includes(signer.fingerprint), stderr);
      assert.equal(await user.agent.call("saved"), form);
      assert.equal((await importTool(text, { overwrite: true })).signer.fingerprint, signer.fingerprint);

      const old = await importFile(write(makeOriginalExport(tool, signer)));
      // The original signs the order of a schema's keys.
      if (write === canonical) assert.match(old.stderr, /signature.*sorted/s);
      else assert.ok(old.stdout.includes(signer.fingerprint), old.stderr);
    });
  }
});

describe("tampering", () => {
  /** A seeded generator of whole numbers below its argument. */
  function seeded(seed) {
    let state = seed;
    return (below) => (state = (state * 48_271) % 2_147_483_647) % below;
  }

  const isContainer = (value) => value !== null && typeof value === "object";

  function otherValues(value, random) {
    const anyType = [null, 0, "", [], {}, true].filter((each) => canonical(each) !== canonical(value));
    const others = [anyType[random(anyType.length)]];
    if (typeof value === "number") others.push(value * 2 + 1, `${value}`);
    if (typeof value === "boolean") others.push(!value);
    if (typeof value === "string") {
      const letters = [...value];
      const at = random(letters.length);
      others.push(letters.with(at, letters[at] === "a" ? "b" : "a").join(""), `${value} `);
    }
    if (Array.isArray(value) && value.length > 1) others.push(value.toReversed());
    return others;
  }

  /** Each copy of `value` with one field changed, added or removed, and where that was. */
  function* mutations(value, random, path = "") {
    const isList = Array.isArray(value);
    for (const added of [null, "added"]) {
      yield [`${path} + ${added}`, isList ? [...value, added] : { ...value, [`extra${random(100)}`]: added }];
    }
    for (const [key, child] of Object.entries(value)) {
      const replacing = (other) => (isList ? value.with(key, other) : { ...value, [key]: other });
      yield [`${path}/${key} removed`, isList ? value.toSpliced(key, 1) : replacing(undefined)];
      for (const other of otherValues(child, random)) yield [`${path}/${key} = ${canonical(other)}`, replacing(other)];
      if (!isContainer(child)) continue;
      for (const [where, other] of mutations(child, random, `${path}/${key}`)) yield [where, replacing(other)];
    }
  }

  test("changing, adding or removing any one field makes the import fail", async () => {
    await author.agent.create({ name: "sealed_helper", code: "return 1;", tags: ["helper"] });
    const extras = {
      capabilities: ["env:LANG", "net:example.com"],
      dependencies: ["sealed_helper"],
      imports: ["pinned"],
    };
    const file = await createAndExport({ ...everyField("sealed"), ...extras, force: true });

    const tried = new Set();
    for (const [where, tampered] of mutations(file, seeded(8785))) {
      // That is an unsigned file, which claims nothing.
      if (tampered.signature === undefined) continue;
      const reply = await user.agent.raw("tool", { action: "import_tool", args: { json: JSON.stringify(tampered) } });
      assert.ok(reply.isError, `It was imported with ${where}`);
      assert.match(reply.content[0].text, /signature|format|not an export/i, where);
      tried.add(where.split(" ")[0]);
    }
    for (const field of ["description", "tests/0/expect", "rate_limit", "packages/0/integrity", "capabilities/1"]) {
      assert.ok(tried.has(`/tool/${field}`), field);
    }
    await assertAbsent("sealed", "sealed_helper");
    assert.equal((await importTool(file)).status, "needs_approval");
  });

  test("a field that is given twice cannot smuggle in other code", async () => {
    const text = JSON.stringify(makeExport({ name: "doubled", code: "return 'signed';" }, newSigner()));
    const smuggled = `"code":"return 'smuggled';"`;
    assert.match(await refuseImport(text.replace('"schema"', `${smuggled},"schema"`)), /signature|twice|duplicate/);
    await importTool(text.replace('"code"', `${smuggled},"code"`));
    assert.equal(await user.agent.call("doubled"), "signed");
  });
});
