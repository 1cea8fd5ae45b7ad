// Writes this release's data folder for stored-data.test.mjs. Once a release is out, its folder never changes.
//   TEST_BIN_DIR=../target/debug node stored-data/write.mjs
import { copyFile, mkdir, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { makeExport, newSigner } from "../support/exports.mjs";
import { startRegistry } from "../support/registry.mjs";
import { createOn, createWebhook } from "../support/stores.mjs";

/** It reads "test", and protects nothing. */
const THROWAWAY_KEY = "7e57".repeat(16);

async function addTools(app) {
  const { agent } = app;
  await agent.create({ name: "greet", description: "Grüßt – ☕", code: "return 'hello';", tags: ["words"] });
  await agent.act("tool", "update_tool", {
    name: "greet",
    code: "export default ({ who }: { who: string }) => `Grüß dich, ${who}`;",
    schema: { type: "object", properties: { who: { type: "string" } }, required: ["who"] },
    tests: [{ input: { who: "Welt" }, expect: "Grüß dich, Welt" }],
    cache: { ttlSeconds: 60 },
    retry: { maxAttempts: 2 },
    rate_limit_per_hour: 1000,
  });
  await agent.create({ name: "packaged", code: 'import text from "npm:tiny@1"; export default () => text;' });
  await agent.create({
    name: "count",
    code: 'await state.set("count", (await state.get("count") ?? 0) + 1); return state.get("count");',
  });
  await agent.create({ name: "broken", code: 'console.log("about to fail"); throw new Error("on purpose");' });

  await app.human("set_secret", { name: "KEPT", value: "a-made-up-secret" });
  await agent.act("store", "request_secret", { name: "WANTED" });
  await app.install({ name: "measure_secret", code: 'return (await secrets.get("KEPT")).length;' });
  await app.install({ name: "double", code: 'return 2 * (await callTool("measure_secret", {}));' });
  await app.install({ name: "waiting", code: 'return "approved";', capabilities: ["env:LANG"] });
  await agent.act("tool", "update_tool", { name: "waiting", code: 'return "approved later";' });
  await agent.act("tool", "approve_tool", { name: "waiting" });
  await app.install({ name: "revoked", code: 'return "revoked";', capabilities: ["env:LANG"] });
  await app.human("revoke_permissions", { name: "revoked" });

  await agent.call("greet", { who: "Anna" });
  await agent.call("count");
  await agent.failure("broken");
}

async function addSavedThings(app) {
  await app.human("set_memory", { namespace: "notes", key: "größe", value: "大" });
  await app.human("create_resource", { uri: "notes://readme", name: "readme", description: "Notes", content: "# Hi" });
  await app.human("create_prompt", {
    name: "welcome",
    description: "Welcomes",
    template: "Welcome, {{who}}",
    arguments: [{ name: "who", description: "A name", required: true }],
  });
  await app.human("create_persona", {
    name: "host",
    description: "Greets",
    tools: ["greet"],
    system_prompt: "Be kind.",
  });
  await app.human("create_alias", { alias: "greet_all", target_tool: "greet", preset_params: { who: "alle" } });
}

async function addAutomation(app) {
  await app.human("create_pipeline", {
    name: "relay",
    description: "Greets whoever it greeted last",
    steps: [
      { tool: "greet", params: { who: "$input.who" }, saveToState: "last" },
      { tool: "greet", params: { who: "$prev.result" }, condition: "ctx.input.twice" },
    ],
  });
  await app.human("execute_pipeline", { name: "relay", input: { who: "Ben" } });
  await app.human("create_schedule", { tool_name: "packaged", cron: "0 6 29 2 *", timezone: "Asia/Tokyo" });
  await createWebhook(app, { tool_name: "double", secret: "a-made-up-webhook-secret" });
}

async function addSharing(app) {
  const signer = newSigner();
  await app.human("trust_signer", { fingerprint: signer.fingerprint, name: "Data team" });
  await app.human("import_tool", { json: makeExport({ name: "imported", code: 'return "imported";' }, signer) });
  await app.human("marketplace_export", { name: "greet", author: "tester" });
  await app.human("add_mcp_server", { name: "tracker", command: "tracker-mcp" });
}

const app = await createOn("SQLite");
try {
  await writeFile(join(await app.makeFolder("data"), "master.key"), THROWAWAY_KEY);
  const registry = await startRegistry(app);
  await registry.publish({ name: "tiny", contents: { "index.js": 'module.exports = "from a bundle";' } });
  app.agent = await app.connectStdio({ settings: { npm_config_registry: registry.url } });
  for (const add of [addTools, addSavedThings, addAutomation, addSharing]) await add(app);
  const made = {
    throwawayTokens: {
      admin: await app.adminToken,
      host: await app.operate(["token", "create", "--role", "agent", "--name", "host", "--persona", "host"]),
    },
    publicKey: (await app.human("export_tool", { name: "greet" })).signature.publicKey,
  };
  await app.agent.client.close();
  // With no server, it stays in the queue.
  const queue = ["action", "run_tool", "--name", "measure_secret", "--background", "--json"];
  made.queuedRun = JSON.parse(await app.operate(queue)).run_id;
  await app.runSql("VACUUM; PRAGMA wal_checkpoint(TRUNCATE)");

  const folder = new URL(`${(await app.operate(["--version"])).split(" ")[1]}/`, import.meta.url);
  await mkdir(folder, { recursive: true });
  for (const name of ["architect.db", "master.key"]) await copyFile(join(app.dataDir, name), new URL(name, folder));
  await writeFile(new URL("made.json", folder), `${JSON.stringify(made, null, 2)}\n`);
} finally {
  await app.stop();
}
