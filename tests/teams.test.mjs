// What a shared installation needs: limits on guessing, a new master key, settings from files, and replicas.
import assert from "node:assert/strict";
import { randomBytes } from "node:crypto";
import { readFile, stat, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { after, before, describe, test } from "node:test";
import { App } from "./support/app.mjs";
import { functionTool } from "./support/function-tools.mjs";
import { libraryOverHttp } from "./support/library-mcp-server.mjs";
import { bearer, send } from "./support/protocol.mjs";
import { useNatsAndPostgres } from "./support/servers.mjs";
import { otherPorts, spawnService, startService } from "./support/services.mjs";
import { createOn, STORES } from "./support/stores.mjs";
import { loopbackServer } from "./support/system.mjs";

const newKey = () => randomBytes(32).toString("hex");

describe("failed sign-ins", () => {
  const DASHBOARD_SECRET = "a-long-enough-dashboard-secret";
  const ALLOWED_FAILURES = 20;
  const DOORS = {
    "the sign-in page": (app, token) => send(app, "POST", "/sign-in", { body: { token } }),
    REST: (app, token) => send(app, "POST", "/api/actions/list_tools", { headers: bearer(token) }),
    MCP: (app, token) =>
      send(app, "POST", "/mcp", { headers: bearer(token), body: { jsonrpc: "2.0", id: 1, method: "ping" } }),
  };
  const followLink = (app, link) => send(app, "POST", "/sign-in", { body: { link } });
  const guesses = [...Object.values(DOORS), followLink];

  let app, server, token, session;
  before(async () => {
    app = await App.create({ DASHBOARD_SECRET });
    server = await startService(app);
    token = await app.token("agent");
    const { headers, body } = await DOORS["the sign-in page"](app, DASHBOARD_SECRET);
    session = { cookie: headers["set-cookie"][0].split(";")[0], "x-csrf-token": body.csrf_token };
  });
  after(() => app.stop());

  test("a request with no credential is not one", async () => {
    for (let n = 0; n <= ALLOWED_FAILURES; n++) {
      for (const path of ["/api/actions/list_tools", "/mcp"]) assert.equal((await send(app, "POST", path)).status, 401);
    }
  });

  test("a stale token that is sent again and again is one", async () => {
    for (let n = 0; n <= ALLOWED_FAILURES; n++) assert.equal((await DOORS.REST(app, "wrong-0")).status, 401);
  });

  test(`after ${ALLOWED_FAILURES}, at any door, the next are told to wait, and a success does not reset that`, async () => {
    const failures = () => server.metric("architect_failed_sign_ins_total");
    const earlier = await failures();
    for (let n = 0; n < ALLOWED_FAILURES; n++) {
      assert.equal((await guesses[n % guesses.length](app, `wrong-${n}`)).status, 401, `failure ${n + 1}`);
      assert.equal((await DOORS.REST(app, token)).status, 200);
    }
    assert.equal((await failures()) - earlier, ALLOWED_FAILURES);
    for (const guess of guesses) {
      const { status, headers } = await guess(app, "wrong");
      assert.equal(status, 429);
      assert.ok(headers["retry-after"] >= 1 && headers["retry-after"] <= 60, headers["retry-after"]);
    }
  });

  test("DASHBOARD_SECRET is then answered like a wrong guess", async () => {
    for (const [door, enter] of Object.entries(DOORS)) {
      assert.equal((await enter(app, DASHBOARD_SECRET)).status, 429, door);
    }
  });

  test("a forwarding header does not lift the limit", async () => {
    const headers = { ...bearer(DASHBOARD_SECRET), "x-forwarded-for": "127.0.0.9", forwarded: "for=127.0.0.9" };
    assert.equal((await send(app, "POST", "/api/actions/list_tools", { headers })).status, 429);
  });

  test("tokens, sessions and links keep working", async () => {
    for (const [door, enter] of Object.entries(DOORS)) assert.equal((await enter(app, token)).status, 200, door);
    assert.equal((await send(app, "POST", "/api/actions/list_tools", { headers: session })).status, 200);
    assert.equal((await followLink(app, (await app.operate(["dashboard"])).match(/#(\w+)/)[1])).status, 200);
  });
});

describe("rotating the master key", { concurrency: 2 }, () => {
  const LIBRARY_TOKEN = "library-token-6d20b7e4";

  /** Stores one of each kind of sealed value. Gives `addSecret`, and a `check` that a server can use them all. */
  async function sealEverything(app) {
    const library = await loopbackServer(app, libraryOverHttp(LIBRARY_TOKEN));
    const tool = async (name, code, capabilities = []) => {
      await app.human("create_tool", { name, description: name, code, capabilities, force: true });
      if (capabilities.length > 0) await app.approve(name);
    };
    await app.human("add_mcp_server", { name: "library", url: library.url, headers: bearer(LIBRARY_TOKEN) });
    await tool("add", `return (await mcp.call("library", "add", { a: 2, b: 3 })).sum`, ["mcp:library"]);
    await tool("echo", "return params.text");
    const webhook = await app.human("create_webhook", { tool_name: "echo", path: "/echo" });
    const signer = async () => (await app.human("export_tool", { name: "echo" })).signature.publicKey;
    const firstSigner = await signer();
    assert.match(firstSigner, /PUBLIC KEY/);

    const names = [];
    const addSecret = async (name) => {
      await app.human("set_secret", { name, value: `the value of ${name}.` });
      names.push(name);
    };
    const check = async (server) => {
      // Only a value that decrypts is redacted.
      const params = { text: names.map((name) => `the value of ${name}.`) };
      assert.deepEqual(
        (await app.human("run_tool", { name: "echo", params })).result,
        names.map((name) => `[REDACTED:${name}]`),
      );
      assert.equal((await app.human("run_tool", { name: "add" })).result, 5);
      await server.untilTakingWebhooks();
      assert.equal((await server.deliver(webhook, { text: "signed" })).body.result, "signed");
      assert.equal(await signer(), firstSigner);
    };
    await addSecret("BEFORE");
    return { addSecret, check };
  }

  /** Rotates while secrets are being written. */
  async function rotate(app, sealed) {
    let isOver = false;
    const rotating = app.operate(["rotate-key"]).finally(() => (isOver = true));
    const write = async (n) => isOver || n === 200 || (await sealed.addSecret(`DURING_${n}`), write(n + 1));
    await Promise.all([rotating, write(0)]);
    await sealed.addSecret("AFTER");
  }

  async function assertRefused(app, key) {
    const { code, stderr } = await app.cli(["action", "list_secrets"], { settings: { ARCHITECT_MASTER_KEY: key } });
    assert.equal(code, 1);
    assert.match(stderr, /not the key/);
  }

  for (const store of STORES) {
    test(`in the data folder, on ${store}, under a running server`, async (t) => {
      const app = await createOn(store);
      t.after(() => app.stop());
      const server = await startService(app);
      const sealed = await sealEverything(app);
      const keyFile = join(app.dataDir, "master.key");
      const oldKey = (await readFile(keyFile, "utf8")).trim();
      await sealed.check(server);

      await rotate(app, sealed);
      await sealed.check(server);
      assert.ok(!(await readFile(keyFile, "utf8")).includes(oldKey));
      assert.equal((await stat(keyFile)).mode & 0o777, 0o600);
      await assertRefused(app, oldKey);
      await server.stop();
      await sealed.check(await startService(app));
    });

    test(`in ARCHITECT_MASTER_KEY, on ${store}, under a running server`, async (t) => {
      const [oldKey, nextKey] = [newKey(), newKey()];
      const app = await createOn(store, { ARCHITECT_MASTER_KEY: oldKey });
      t.after(() => app.stop());
      let server = await startService(app);
      const restartWith = async (keys) => {
        await server.stop();
        app.env.ARCHITECT_MASTER_KEY = keys;
        server = await startService(app);
        await sealed.check(server);
      };
      const sealed = await sealEverything(app);
      await assertRefused(app, nextKey);

      await restartWith(`${nextKey},${oldKey}`);
      // Replicas get the new setting one at a time, so one that has only the old key must still read what others write.
      await sealed.addSecret("BETWEEN");
      const stillOld = { settings: { ARCHITECT_MASTER_KEY: oldKey } };
      const echo = ["action", "run_tool", "--name", "echo", "--params", '{"text": "the value of BETWEEN."}'];
      assert.match(await app.operate(echo, stillOld), /REDACTED:BETWEEN/);

      await rotate(app, sealed);
      await sealed.check(server);
      await assertRefused(app, oldKey);
      await restartWith(nextKey);
    });
  }

  test("with one key in ARCHITECT_MASTER_KEY, it says what to do and changes nothing", async (t) => {
    const app = await App.create({ ARCHITECT_MASTER_KEY: newKey() });
    t.after(() => app.stop());
    await app.operate(["action", "set_secret", "--name", "KEPT", "--value", "a value to keep"]);
    const { code, stderr } = await app.cli(["rotate-key"]);
    assert.equal(code, 1);
    assert.match(stderr, /ARCHITECT_MASTER_KEY/);
    assert.match(await app.operate(["action", "list_secrets"]), /KEPT/);
  });
});

describe("settings from files", () => {
  const DASHBOARD_SECRET = "a-long-enough-dashboard-secret";
  let app, folder, values;
  before(async () => {
    app = await App.create();
    const { nats, postgres } = await useNatsAndPostgres(app);
    folder = await app.makeFolder("settings");
    values = {
      ARCHITECT_NATS_URL: nats.url,
      ARCHITECT_DATABASE_URL: postgres.url,
      ARCHITECT_MASTER_KEY: newKey(),
      DASHBOARD_SECRET,
    };
    for (const [name, value] of Object.entries(values)) {
      await writeFile(join(folder, name), `${value}\n`);
      delete app.env[name];
      app.env[`${name}_FILE`] = join(folder, name);
    }
    await startService(app, "gateway");
    // The runner is told of one of these files only, and must keep tools from the gateway's too.
    const untold = { ARCHITECT_DATABASE_URL_FILE: "", ARCHITECT_MASTER_KEY_FILE: "", DASHBOARD_SECRET_FILE: "" };
    await startService(app, "sandbox-runner", untold);
    app.agent = await app.connectHttp();
  });
  after(() => app.stop());

  test("each holds the value that its variable would", async () => {
    assert.equal((await app.post(DASHBOARD_SECRET, "set_secret", { name: "A", value: "a value to keep" })).status, 200);
    assert.equal(await app.agent.evaluate("return 1"), 1);
    const noFiles = Object.fromEntries(Object.keys(values).map((name) => [`${name}_FILE`, ""]));
    assert.match(
      await app.operate(["action", "list_secrets", "--json"], { settings: { ...noFiles, ...values } }),
      /"A"/,
    );
  });

  test("no tool reads them, even with a grant for their folder", async () => {
    await writeFile(join(folder, "beside"), "allowed");
    const read = await functionTool(app, [`fs:read:${folder}`], (path) => fs.readFile(path));
    assert.equal(await read(join(folder, "beside")), "allowed");
    for (const name of Object.keys(values))
      assert.match(await read.fails(join(folder, name)), /files of Architect/, name);
  });

  test("one that cannot be read is named, and not taken for unset", async () => {
    const settings = { ARCHITECT_DATABASE_URL_FILE: join(folder, "absent") };
    const { code, stderr } = await app.cli(["action", "list_tools"], { settings });
    assert.equal(code, 1);
    assert.match(stderr, /ARCHITECT_DATABASE_URL_FILE/);
    assert.match(stderr, /absent/);
  });
});

test("replicas that start together on an empty PostgreSQL all come up, and share tokens, sessions and secrets", async (t) => {
  const app = await App.create({ ARCHITECT_MASTER_KEY: newKey() });
  t.after(() => app.stop());
  app.env.ARCHITECT_PUBLIC_URL = app.url;
  await useNatsAndPostgres(app);
  const roles = ["gateway", "gateway", "gateway", "scheduler", "scheduler", "webhook", "webhook", "sandbox-runner"];
  const spawn = async (role, index) =>
    spawnService(app, role, { ...(await otherPorts()), ARCHITECT_DATA_DIR: join(app.folder, `replica-${index}`) });
  const services = await Promise.all(roles.map(spawn));
  const [first, second, third] = await Promise.all(services.map((service) => service.untilReady()));

  const token = await app.token("admin");
  await first.post(token, "set_secret", { name: "SHARED", value: "a shared value" });
  const { headers, body } = await send(second, "POST", "/sign-in", { body: { token } });
  const session = { cookie: headers["set-cookie"][0].split(";")[0], "x-csrf-token": body.csrf_token };
  const run = { headers: session, body: { code: `return "a shared value"` } };
  assert.equal((await send(third, "POST", "/api/actions/execute_code", run)).body.result, "[REDACTED:SHARED]");
});
