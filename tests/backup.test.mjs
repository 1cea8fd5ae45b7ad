// Backups of a running installation, restored on either database.
import assert from "node:assert/strict";
import { createHash, randomBytes } from "node:crypto";
import { existsSync } from "node:fs";
import { readFile, readdir, rm, stat, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { after, before, describe, test } from "node:test";
import { ARCHITECT } from "./support/app.mjs";
import { makeExport, newSigner } from "./support/exports.mjs";
import { startGitHub } from "./support/github.mjs";
import { writeOriginalData } from "./support/original-data.mjs";
import { startRegistry } from "./support/registry.mjs";
import { STORES, createOn, createWebhook, endedRun, startOn, untilTakingWebhooks } from "./support/stores.mjs";
import { eventually, loopbackServer, runProgram } from "./support/system.mjs";
import { tablesInFile, tablesOf } from "./support/tables.mjs";

const SECRET = "kept-under-the-master-key-é";
const PEER_TOKEN = "the-peers-own-token";
const sha256 = (text) => createHash("sha256").update(text).digest("hex");
const DIGEST_OF_SECRET = {
  name: "digest_of_secret",
  code: 'return require("node:crypto").createHash("sha256").update(await secrets.get("KEPT")).digest("hex");',
};

const owner = { onStop: after };
const peer = await loopbackServer(owner, () => []);
const marketplace = (await startGitHub(owner)).addRepository("acme/tools");
const registry = await startRegistry(owner);
await registry.publish({ name: "bundled", contents: { "index.js": 'module.exports = "from npm";' } });

async function startFor(t, store, settings) {
  const app = await startOn(store, settings);
  t.after(() => app.stop());
  return app;
}

async function backUp(app, name = "backup.db") {
  const path = join(app.folder, name);
  await app.operate(["backup", path]);
  return path;
}

async function keepSecret(app) {
  await app.human("set_secret", { name: "KEPT", value: SECRET });
  await app.install(DIGEST_OF_SECRET);
}

/** Puts something in every table. Gives what only its maker knows. */
async function furnish(app) {
  await keepSecret(app);
  const code = `await state.set("count", (await state.get("count") ?? 0) + 1); return state.get("count");`;
  await app.agent.create({ name: "counter", description: "Counts – é ☕", code, rate_limit_per_hour: 1000 });
  await app.agent.call("counter");
  await app.agent.create({ name: "packaged", code: 'import text from "bundled"; export default () => text;' });
  await app.agent.create({ name: "cached", code: "return 1;", cache: { ttlSeconds: 9999 }, tests: [{ input: {} }] });
  await app.agent.call("cached");
  // PostgreSQL's text cannot hold a NUL.
  await app.agent.failure((await app.agent.create({ code: 'console.log("\\0"); throw new Error("\\0");' })).name);
  await app.agent.act("tool", "update_tool", { name: "cached", capabilities: ["env:LANG"] });
  await app.agent.act("tool", "approve_tool", { name: "cached" });
  await app.agent.act("store", "request_secret", { name: "WANTED" });
  await app.agent.act("store", "set_memory", { key: "note", value: "é" });
  await app.agent.act("automate", "create_schedule", { tool_name: "counter", cron: "0 0 29 2 *" });
  await app.agent.act("run", "create_pipeline", {
    name: "line",
    description: "Counts",
    steps: [{ tool: "counter", params: {} }],
  });
  await app.agent.act("share", "marketplace_export", { name: "counter", author: "tester" });
  await app.human("set_secret", { name: "GITHUB_TOKEN/127.0.0.1", value: "ghp_never_used" });
  await app.agent.act("share", "marketplace_publish", { name: "counter", author: "tester" });
  const signer = newSigner();
  await app.human("trust_signer", { fingerprint: signer.fingerprint, name: "Data team" });
  await app.human("import_tool", { json: makeExport({ name: "imported" }, signer) });
  await app.human("add_marketplace_peer", { url: peer.url, token: PEER_TOKEN });
  await app.human("add_mcp_server", {
    name: "tracker",
    url: `${peer.url}/mcp`,
    headers: { "x-key": "the-trackers-key" },
  });
  await app.operate(["dashboard"]);
  const { secret } = await createWebhook(app, { tool_name: "packaged" });
  await app.human("get_tool_stats");
  return { webhookSecret: secret, signers: await app.human("list_signers"), token: await app.adminToken };
}

/** What a restore keeps to the byte. It seals secrets anew, moves the revisions on, and renumbers the audit log. */
function unchanging(tables) {
  const audited = tables.audit_log.filter(({ action }) => action !== "backup_restored").toSorted((a, b) => a.id - b.id);
  return {
    ...tables,
    revisions: tables.revisions.map(({ name }) => name),
    audit_log: audited.map((row) => ({ ...row, id: null })),
    settings: tables.settings.filter(({ name }) => name !== "master_key_fingerprint"),
    secrets: tables.secrets.map((row) => ({ ...row, sealed: null })),
    mcp_servers: tables.mcp_servers.map((row) => ({ ...row, sealed: null })),
    entries: tables.entries.map((row) => ({
      ...row,
      body: { ...JSON.parse(row.body), bytes: null, sealed_secret: null },
    })),
  };
}

for (const from of STORES) {
  describe(`a backup of a server that runs on ${from}`, () => {
    let source, known, path, saved;
    before(async () => {
      const settings = {
        npm_config_registry: registry.url,
        ARCHITECT_MARKETPLACES: marketplace.url,
      };
      source = await startOn(from, settings);
      known = await furnish(source);
      // The server's own chores may still be writing.
      await eventually(async () => {
        await rm(join(source.folder, "backup.db"), { force: true });
        saved = await tablesOf(source);
        path = await backUp(source);
        assert.deepEqual(await tablesOf(source), saved);
      });
    });
    after(() => source.stop());

    test("is one private file, which is never overwritten and shows no secret", async () => {
      assert.equal((await stat(path)).mode & 0o777, 0o600);
      assert.deepEqual(
        (await readdir(source.folder)).filter((name) => name.includes("backup")),
        ["backup.db"],
      );
      const bytes = await readFile(path);
      for (const secret of [SECRET, PEER_TOKEN, known.webhookSecret, known.token, "the-trackers-key", "PRIVATE KEY"]) {
        assert.ok(!bytes.includes(secret), secret);
      }
      assert.match((await source.cli(["backup", path])).stderr, /exists/);
      assert.deepEqual(await readFile(path), bytes);
    });

    for (const to of STORES) {
      test(`is restored on ${to} with every table, and all of it works under another master key`, async (t) => {
        const empty = Object.keys(saved).filter((table) => saved[table].length === 0);
        assert.deepEqual(empty, ["jobs"], "Add to furnish, so that each table is compared.");
        const target = await createOn(to, { ARCHITECT_MASTER_KEY: randomBytes(32).toString("hex") });
        t.after(() => target.stop());
        await target.operate(["restore", path]);
        assert.deepEqual(unchanging(await tablesOf(target)), unchanging(saved));

        target.agent = await target.connectStdio();
        await untilTakingWebhooks(target);
        await target.untilListening();
        target.adminToken = known.token;
        assert.equal(await target.agent.call("digest_of_secret"), sha256(SECRET));
        assert.equal(await target.agent.call("counter"), 2);
        const request = { method: "POST", headers: { "x-webhook-secret": known.webhookSecret } };
        assert.equal((await (await fetch(`${target.webhookUrl}/webhook/packaged`, request)).json()).result, "from npm");
        assert.deepEqual(await target.human("list_signers"), known.signers);
        assert.equal((await target.human("list_mcp_servers")).servers[0].target, peer.url);
        peer.requests.length = 0;
        await target.human("marketplace_browse");
        assert.equal(peer.requests[0].headers.authorization, `Bearer ${PEER_TOKEN}`);

        await target.agent.create({ name: "afterwards", code: "return 1;" });
        assert.ok((await tablesOf(target)).audit_log.some(({ tool_name }) => tool_name === "afterwards"));
      });
    }
  });
}

for (const store of STORES) {
  describe(`on ${store}`, () => {
    let app;
    before(async () => (app = await startOn(store)));
    after(() => app.stop());

    test("a backup taken amid writes shows one moment", async () => {
      await app.agent.create({ name: "busy", code: "return 0;" });
      let isWriting = true;
      const write = async (round) => {
        await app.agent.act("tool", "update_tool", { name: "busy", code: `return ${round};` });
        if (isWriting) await write(round + 1);
      };
      const writing = write(1);
      const paths = [];
      try {
        for (const name of ["a.db", "b.db", "c.db"]) paths.push(await backUp(app, name));
      } finally {
        isWriting = false;
        await writing;
      }
      for (const { tools, tool_versions } of await Promise.all(paths.map(tablesInFile))) {
        assert.equal(tool_versions.length, tools[0].latest_version);
      }
    });

    test("restoring over data needs --replace, keeps that data in a file, and holds for the running server", async () => {
      await keepSecret(app);
      await app.agent.create({ name: "changing", code: "return 'then';" });
      const path = await backUp(app, "then.db");
      await app.agent.act("tool", "update_tool", { name: "changing", code: "return 'now';" });
      await app.human("set_secret", { name: "KEPT", value: "changed since" });
      await app.agent.create({ name: "later", code: "return 'later';" });
      assert.equal(await app.agent.call("digest_of_secret"), sha256("changed since"));

      assert.match((await app.cli(["restore", path])).stderr, /--replace/);
      assert.equal(await app.agent.call("changing"), "now");
      const printed = await app.operate(["restore", path, "--replace"]);
      assert.equal(await app.agent.call("changing"), "then");
      assert.equal(await app.agent.call("digest_of_secret"), sha256(SECRET));
      await app.agent.refusal("run", "run_tool", { name: "later" });

      // Version 2 once meant other code.
      await app.agent.act("tool", "update_tool", { name: "changing", code: "return 'another second';" });
      assert.equal(await app.agent.call("changing"), "another second");

      await app.operate(["restore", join(app.dataDir, printed.match(/before-restore-\S+\.db/)[0]), "--replace"]);
      assert.deepEqual([await app.agent.call("changing"), await app.agent.call("later")], ["now", "later"]);
    });
  });
}

test("a run that was going at the backup is closed as unknown, and is not run again", async (t) => {
  const [source, target] = [await startFor(t, "SQLite"), await createOn("SQLite")];
  t.after(() => target.stop());
  const released = Promise.withResolvers();
  const slow = await loopbackServer(source, () => released.promise);
  const tool = {
    name: "pay",
    capabilities: [`net:${slow.host}`],
    code: `await fetch("${slow.url}");`,
    timeout_ms: 600_000,
  };
  const { run_id } = await source.human("run_tool", { name: await source.install(tool), background: true });
  await eventually(() => assert.equal(slow.requests.length, 1));
  const path = await backUp(source);
  released.resolve({});

  await target.operate(["restore", path]);
  assert.deepEqual((await tablesOf(target)).jobs, []);
  await target.connectStdio();
  target.adminToken = source.adminToken;
  await target.untilListening();
  assert.equal((await endedRun(target, run_id)).failure.kind, "outcome_unknown");
  assert.equal(slow.requests.length, 1);
});

test("a backup goes through a pipe, and brings the key from the data folder with it", async (t) => {
  const [source, target] = [await startFor(t, "SQLite"), await startFor(t, "SQLite")];
  await keepSecret(source);
  const script = '"$0" backup - | ARCHITECT_DATA_DIR="$1" "$0" restore -';
  const { code, stderr } = await runProgram("sh", ["-c", script, ARCHITECT, target.dataDir], { env: source.env });
  assert.equal(code, 0, stderr);
  assert.equal(await target.agent.call("digest_of_secret"), sha256(SECRET));
});

test("a key from ARCHITECT_MASTER_KEY stays out of the backup, which then needs it", async (t) => {
  const key = randomBytes(32);
  const settings = { ARCHITECT_MASTER_KEY: key.toString("hex") };
  const source = await startFor(t, "SQLite", settings);
  await keepSecret(source);
  const path = await backUp(source);
  const bytes = await readFile(path);
  assert.ok(!bytes.includes(key) && !bytes.includes(settings.ARCHITECT_MASTER_KEY));

  const target = await createOn("SQLite");
  t.after(() => target.stop());
  for (const wrong of ["", randomBytes(32).toString("hex")]) {
    const { code, stderr } = await target.cli(["restore", path], { settings: { ARCHITECT_MASTER_KEY: wrong } });
    assert.equal(code, 1);
    assert.match(stderr, /ARCHITECT_MASTER_KEY/);
  }
  const ours = randomBytes(32).toString("hex");
  await target.operate(["secret", "set", "OURS"], {
    input: "sealed-under-ours",
    settings: { ARCHITECT_MASTER_KEY: ours },
  });
  const both = { ARCHITECT_MASTER_KEY: `${ours},${settings.ARCHITECT_MASTER_KEY}` };
  await target.operate(["restore", path, "--replace"], { settings: both });
  assert.equal(
    await (await target.connectStdio({ settings: { ARCHITECT_MASTER_KEY: ours } })).call("digest_of_secret"),
    sha256(SECRET),
  );
});

test("a file that is not a whole backup is refused, and nothing is lost", async (t) => {
  const app = await startFor(t, "SQLite");
  await keepSecret(app);
  const whole = await readFile(await backUp(app));
  const original = await writeOriginalData(await app.makeFolder("original"), {});
  const paths = [join(app.folder, "absent.db"), app.folder, join(original, "architect.db")];
  const damaged = { empty: "", text: "not a database ".repeat(100), half: whole.subarray(0, whole.length / 2) };
  for (const [name, bytes] of Object.entries({ ...damaged, zeroed: Buffer.from(whole).fill(0, whole.length - 8192) })) {
    paths.push(join(app.folder, name));
    await writeFile(paths.at(-1), bytes);
  }
  for (const path of paths) {
    const { code, stderr } = await app.cli(["restore", path, "--replace"]);
    assert.equal(code, 1, path);
    assert.ok(stderr.includes(path) || stderr.includes("not a whole backup"), `${path}: ${stderr}`);
    assert.equal(await app.agent.call("digest_of_secret"), sha256(SECRET));
  }
  assert.ok(!existsSync(paths[0]));
  assert.match((await app.cli(["backup", join(app.folder, "no/such/folder.db")])).stderr, /no\/such/);
});
