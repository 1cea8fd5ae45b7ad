// What goes wrong on a real machine. Each fault is named with its remedy, and loses nothing.
import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { readFile, readdir, rename, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { describe, test } from "node:test";
import { textOf } from "./support/agent.mjs";
import { createOnSmallDisk } from "./support/small-disk.mjs";
import { STORES, createOn, createWebhook, listRuns, untilTakingWebhooks } from "./support/stores.mjs";
import { eventually, loopbackServer } from "./support/system.mjs";
import { tablesOf } from "./support/tables.mjs";
import { statusAfterUpload } from "./support/upload.mjs";

const FULL = /disk.*Free some space/;
const DAMAGED = /is damaged\. Stop Architect.*architect restore/;
const SECRET = "kept-through-it-all";

async function owned(t, creating) {
  const app = await creating;
  t.after(() => app.stop());
  return app;
}

async function assertFails(app, args, cause) {
  const { code, stdout, stderr } = await app.cli(args);
  assert.equal(code, 1, `${args}: ${stdout}${stderr}`);
  assert.match(args[0] === "doctor" ? stdout : stderr, cause, `${args}: ${stdout}${stderr}`);
}

async function assertNothingStarts(app, cause) {
  const backup = join(app.folder, "never-written.db");
  for (const args of [["stdio"], ["serve"], ["doctor"], ["action", "list_tools"], ["rotate-key"], ["backup", backup]]) {
    await assertFails(app, args, cause);
  }
  assert.ok(!existsSync(backup));
}

async function keepSomething(app) {
  await app.operate(["secret", "set", "KEPT"], { input: SECRET });
  const code = 'return (await secrets.get("KEPT")).length;';
  await app.operate(["action", "create_tool", "--name", "kept", "--description", "Reads a secret", "--code", code]);
  await app.operate(["approve", "kept", "--yes"]);
}

async function assertKept(app) {
  assert.equal(JSON.parse(await app.operate(["action", "run_tool", "--name", "kept", "--json"])).result, SECRET.length);
}

describe("a full disk", () => {
  test("stops a first start, and leaves nothing in the way of the next", async (t) => {
    const app = await owned(t, createOnSmallDisk());
    await app.disk.fill();
    await assertNothingStarts(app, FULL);
    await app.disk.free();
    await keepSomething(app);
    await assertKept(app);
  });

  test("stops a first start beside a key file, and the empty database is not taken for a damaged one", async (t) => {
    const app = await owned(t, createOnSmallDisk());
    await app.disk.run(`echo ${"ab".repeat(32)} >"$DISK/master.key"`);
    await app.disk.fill();
    await assertFails(app, ["action", "list_tools"], FULL);
    await app.disk.run('test "$(stat -c %s "$DISK/architect.db")" = 0');
    await app.disk.free();
    await app.operate(["action", "list_tools"]);
    await app.disk.run('test ! -e "$DISK/architect.db.new"');
  });

  test("refuses changes and runs, keeps all that was acknowledged, and needs no restart", async (t) => {
    const app = await owned(t, createOnSmallDisk());
    const { agent } = await app.start();
    await keepSomething(app);
    await agent.create({ name: "echo", code: "return params.number;" });
    const webhook = await createWebhook(app, { tool_name: "echo" });
    await app.human("list_tools");
    await app.disk.fill();

    /** Gives how many succeeded. There may be room left in the database's own files. */
    async function untilRefused(attempt) {
      for (let number = 0; ; number++) {
        const reply = await attempt(number);
        if (!reply.isError) continue;
        assert.match(textOf(reply), FULL);
        return number;
      }
    }
    const remembered = await untilRefused((number) =>
      agent.raw("store", { action: "set_memory", args: { key: `${number}`, value: "kept" } }),
    );
    const ran = await untilRefused((number) => agent.raw("echo", { number }));
    assert.match(await agent.refusal("tool", "create_tool", { name: "late", description: "Late", code: "1" }), FULL);
    assert.match(await agent.refusal("run", "run_tool", { name: "echo", background: true }), FULL);
    const { status, body } = await app.post(await app.adminToken, "set_secret", { name: "KEPT", value: "another" });
    assert.equal(status, 503);
    assert.match(body.error, FULL);
    assert.equal((await webhook.deliver({})).status, 503);
    await assertFails(app, ["doctor"], FULL);
    await assertFails(app, ["token", "create", "--role", "agent"], FULL);
    await assertFails(app, ["backup", join(app.dataDir, "backup.db")], /full|No space left/);
    await assertFails(app, ["rotate-key"], /No space left/);

    // What only reads goes on working.
    await app.human("list_runs");
    await app.operate(["backup", join(app.folder, "elsewhere.db")]);

    await app.disk.free();
    await eventually(async () => assert.equal(await agent.call("kept"), SECRET.length));
    assert.equal((await listRuns(app, { tool_name: "echo", status: "succeeded" })).length, ran);
    assert.equal((await webhook.deliver({ number: 7 })).body.result, 7);
    await agent.act("store", "set_memory", { key: `${remembered}`, value: "kept" });

    await agent.client.close();
    await app.start();
    for (let number = 0; number <= remembered; number++) {
      assert.equal(textOf(await app.agent.raw("store", { action: "get_memory", args: { key: `${number}` } })), "kept");
    }
    await app.agent.refusal("find", "get_tool_source", { name: "late" });
    await assertKept(app);
  });
});

test("a read-only data folder", async (t) => {
  const app = await owned(t, createOnSmallDisk());
  await keepSomething(app);
  await app.disk.remount("ro");
  await assertNothingStarts(app, /Read-only file system.*Make the data folder and its files writable/);
  await assertFails(app, ["backup", "-"], /Read-only file system.*Make the data folder writable/);
  await app.disk.remount("rw");
  await assertKept(app);
});

test("a missing or wrong key", async (t) => {
  const app = await owned(t, createOn("SQLite"));
  await keepSomething(app);
  const [key, aside, before] = [join(app.dataDir, "master.key"), join(app.folder, "key"), await tablesOf(app)];
  await rename(key, aside);
  await assertNothingStarts(app, /their key is missing\. Restore .*master\.key/);
  await writeFile(key, "ab".repeat(32));
  await assertNothingStarts(app, /not the key with which the stored secrets were encrypted\. Restore/);
  // Doctor moves a counter, to see that it can write.
  assert.deepEqual({ ...(await tablesOf(app)), revisions: before.revisions }, before);
  await rename(aside, key);
  await assertKept(app);
});

for (const store of STORES) {
  test(`a ${store} database from a newer release`, async (t) => {
    const app = await owned(t, createOn(store));
    await keepSomething(app);
    const before = await tablesOf(app);
    await app.runSql(`INSERT INTO _sqlx_migrations (version, description, success, checksum, execution_time)
      SELECT 9999, 'later', success, checksum, 0 FROM _sqlx_migrations WHERE version = 1`);
    await assertNothingStarts(app, /newer release of Architect\. Upgrade/);
    assert.deepEqual(await tablesOf(app), before);
  });
}

describe("a damaged database", () => {
  /** Gives the file's path, and its bytes with every row in them. */
  async function settle(app) {
    await app.runSql("PRAGMA wal_checkpoint(TRUNCATE)");
    const path = join(app.dataDir, "architect.db");
    return [path, await readFile(path)];
  }

  test("is left as it is, and the remedy brings the backup's data back", async (t) => {
    const app = await owned(t, createOn("SQLite"));
    await keepSomething(app);
    await app.operate(["backup", "backup.db"]);
    const [path, whole] = await settle(app);
    for (const damaged of [Buffer.from("not a database ".repeat(500)), whole.subarray(0, 8192), Buffer.alloc(0)]) {
      await writeFile(path, damaged);
      await assertNothingStarts(app, DAMAGED);
      assert.deepEqual(await readFile(path), damaged);
    }
    const aside = await app.makeFolder("damaged");
    for (const name of await readdir(app.dataDir)) {
      if (name.startsWith("architect.db")) await rename(join(app.dataDir, name), join(aside, name));
    }
    await app.operate(["restore", "backup.db"]);
    await assertKept(app);
  });

  test("that is cut to nothing keeps its log, even with no key file beside it", async (t) => {
    const app = await owned(t, createOn("SQLite"));
    app.env.ARCHITECT_MASTER_KEY = "ab".repeat(32);
    await app.operate(["action", "list_tools"]);
    const path = join(app.dataDir, "architect.db");
    await writeFile(path, "");
    await writeFile(`${path}-wal`, "the newest rows");
    await assertFails(app, ["action", "list_tools"], /architect\.db: .*the file is empty\. The file is damaged/);
    assert.equal(await readFile(`${path}-wal`, "utf8"), "the newest rows");
  });

  test("that still opens is found by doctor, and by the query that meets the damage", async (t) => {
    const app = await owned(t, createOn("SQLite"));
    await keepSomething(app);
    const [path, bytes] = await settle(app);
    const pageSize = bytes.readUInt16BE(16);
    const page = Math.floor(bytes.indexOf("Reads a secret") / pageSize) * pageSize;
    await writeFile(path, bytes.fill(0xff, page, page + pageSize));
    for (const args of [["doctor"], ["action", "get_tool_source", "--name", "kept"], ["backup", "backup.db"]]) {
      await assertFails(app, args, DAMAGED);
    }
  });
});

describe("a port in use", () => {
  test("leaves stdio working, and stops serve", async (t) => {
    const app = await owned(t, createOn("SQLite"));
    app.env.ARCHITECT_PORT = `${(await loopbackServer(app, () => "taken")).port}`;
    assert.equal(await (await app.connectStdio()).evaluate("return 1;"), 1);
    await assertFails(app, ["serve"], /Cannot listen .* set ARCHITECT_PORT/);
  });

  test("for webhooks is named, and taken once it is free", async (t) => {
    const app = await owned(t, createOn("SQLite"));
    let release;
    const { port } = await loopbackServer({ onStop: (close) => app.onStop((release = close)) }, () => "taken");
    app.webhookUrl = `http://127.0.0.1:${port}`;
    const server = await app.serve(undefined, { ARCHITECT_WEBHOOK_PORT: `${port}` });
    app.agent = await app.connectHttp();
    await app.agent.create({ name: "hooked", code: "return 1;" });
    const webhook = await createWebhook(app, { tool_name: "hooked" });
    await eventually(() => assert.match(server.output, /is in use\..*set ARCHITECT_WEBHOOK_PORT/));
    release();
    await untilTakingWebhooks(app);
    assert.equal((await webhook.deliver({})).body.result, 1);
  });
});

test("a sender that reads only after writing all of a large body learns why the gateway refused it", async (t) => {
  const app = await owned(t, createOn("SQLite"));
  await app.serve();
  const headers = { authorization: `Bearer ${await app.token("agent")}`, "content-type": "application/json" };
  for (const url of [`${app.url}/api/actions/list_tools`, `${app.url}/mcp`]) {
    assert.equal(await statusAfterUpload(url, 24 << 20), 401);
    assert.equal(await statusAfterUpload(url, 24 << 20, { ...headers, origin: "http://localhost:1" }), 403);
    assert.equal(await statusAfterUpload(url, 88 << 20, headers), 413);
  }
});
