// An agent writes a tool, a person approves it, and it runs in the jail: with each client, transport and deployment.
import assert from "node:assert/strict";
import { test } from "node:test";
import { App } from "./support/app.mjs";
import { connectFirstSdk, connectPython } from "./support/other-clients.mjs";
import { serveRunner, useNatsAndPostgres } from "./support/servers.mjs";
import { loopbackServer } from "./support/system.mjs";

const TOKEN = "items-api-token-5f2c9d";

function itemsApi(request, response) {
  if (request.headers.authorization !== `Bearer ${TOKEN}`) return void response.writeHead(401).end();
  const page = Number(request.query.get("page"));
  return { items: [{ id: page * 2 - 1 }, { id: page * 2 }], next: page < 3 ? page + 1 : null };
}

const pager = (url, result) => `
  const token = await secrets.get("API_TOKEN");
  const ids = [];
  for (let page = 1; page; ) {
    const response = await fetch("${url}/items?page=" + page, { headers: { Authorization: "Bearer " + token } });
    if (!response.ok) throw new Error("HTTP " + response.status);
    ids.push(...response.body.items.map((item) => item.id));
    page = response.body.next;
  }
  return ${result};`;

async function doMainJob(app, agent) {
  const api = await loopbackServer(app, itemsApi);
  const name = "fetch_items";
  const isListed = async () => (await agent.client.listTools()).tools.some((tool) => tool.name === name);
  await app.operate(["secret", "set", "API_TOKEN"], { input: `${TOKEN}\n` });

  const created = await agent.create({
    name,
    schema: JSON.stringify({ type: "object", properties: {} }),
    code: pager(api.url, "{ ids }"),
    capabilities: [`net:${api.host}#GET/items`],
    tests: [{ name: "three pages", input: {}, expectPartial: { ids: [1, 2, 3, 4, 5, 6] } }],
  });
  assert.equal(created.status, "needs_approval");
  assert.equal((await agent.act("tool", "approve_tool", { name })).answer, "pending");
  assert.match(await agent.refusal("run", "run_tool", { name }), /needs a person's approval/);
  assert.match(await agent.refusal("tool", "save_tool", { name }), /needs a person's approval/);
  assert.equal(await isListed(), false);
  assert.equal(api.requests.length, 0);

  const shown = await app.operate(["approve", name, "--yes"]);
  assert.match(shown, /Send GET requests to 127\.0\.0\.1/);
  assert.match(shown, /Read the value of the secret API_TOKEN/);
  assert.equal(await isListed(), true);
  assert.deepEqual(await agent.call(name), { ids: [1, 2, 3, 4, 5, 6] });

  const updated = await agent.act("tool", "update_tool", { name, code: pager(api.url, "{ ids, count: ids.length }") });
  assert.deepEqual([updated.status, updated.version, updated.live_version], ["needs_approval", 2, 1]);
  assert.deepEqual(await agent.call(name), { ids: [1, 2, 3, 4, 5, 6] });
  const { digest } = await agent.act("find", "get_tool_source", { name });
  assert.match(await app.operate(["approve", name, "--digest", digest, "--yes"]), /\+ +return \{ ids, count/);
  assert.deepEqual(await agent.call(name), { ids: [1, 2, 3, 4, 5, 6], count: 6 });

  const rolledBack = await agent.act("tool", "rollback_tool", { name, version: 1 });
  assert.deepEqual([rolledBack.status, rolledBack.live_version], ["active", 3]);
  assert.deepEqual(await agent.call(name), { ids: [1, 2, 3, 4, 5, 6] });
  assert.equal((await agent.act("admin", "get_tool_stats", { name })).stats[0].successful_calls, 4);
}

const REVISIONS = { "2026-07-28": { mode: { pin: "2026-07-28" } }, "2025-11-25": { mode: "legacy" } };

for (const isSplit of [false, true]) {
  for (const transport of ["stdio", "HTTP"]) {
    for (const [revision, versionNegotiation] of Object.entries(REVISIONS)) {
      const deployment = isSplit ? "gateway and runner apart, on NATS and PostgreSQL" : "all in one, on SQLite";
      test(`the main job over ${transport} (${revision}), ${deployment}`, async (t) => {
        const app = await App.create();
        t.after(() => app.stop());
        if (isSplit) {
          await useNatsAndPostgres(app);
          await serveRunner(app);
        }
        if (transport === "HTTP") await app.serve(isSplit ? "gateway" : undefined);
        const options = { clientOptions: { versionNegotiation } };
        const agent = await (transport === "HTTP" ? app.connectHttp(options) : app.connectStdio(options));
        assert.equal(agent.client.getNegotiatedProtocolVersion(), revision);
        await doMainJob(app, agent);
      });
    }
  }
}

for (const transport of ["stdio", "HTTP"]) {
  const start = async (t) => {
    const app = await App.create();
    t.after(() => app.stop());
    if (transport === "HTTP") await app.serve();
    return app;
  };

  test(`the main job over ${transport}, with version 1 of the TypeScript SDK`, async (t) => {
    const app = await start(t);
    await doMainJob(app, await connectFirstSdk(app, transport));
  });

  for (const [revision, mode] of Object.entries({ "2026-07-28": "auto", "2025-11-25": "legacy" })) {
    test(`the main job over ${transport} (${revision}), with the Python SDK`, async (t) => {
      const app = await start(t);
      const agent = await connectPython(app, transport, mode);
      assert.equal(agent.revision, revision);
      await doMainJob(app, agent);
    });
  }
}
