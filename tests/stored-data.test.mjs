// Each release's data folder, as stored-data/write.mjs left it, opens whole in this one.
import assert from "node:assert/strict";
import { cp, readFile, readdir } from "node:fs/promises";
import { join } from "node:path";
import { after, before, describe, test } from "node:test";
import { ROOT } from "./support/app.mjs";
import { fingerprintOf, hasValidSignature } from "./support/exports.mjs";
import { createOn, endedRun, listRuns, untilTakingWebhooks } from "./support/stores.mjs";

const FOLDER = join(ROOT, "tests/stored-data");
const releases = (await readdir(FOLDER)).filter((name) => /^\d/.test(name));
const SECRET_LENGTH = "a-made-up-secret".length;
const pluck = (items, field) => items.map((item) => item[field]);

test("there is a folder to open", () => assert.ok(releases.includes("0.1.0")));

for (const release of releases) {
  describe(`the data folder of ${release}`, () => {
    let app, made;
    before(async () => {
      // Its runs grow older every day.
      app = await createOn("SQLite", { ARCHITECT_RUN_RETENTION_DAYS: "36500" });
      await cp(join(FOLDER, release), app.dataDir, { recursive: true });
      made = JSON.parse(await readFile(join(app.dataDir, "made.json"), "utf8"));
      const { code, stdout } = await app.cli(["doctor"]);
      assert.equal(code, 0, `${stdout}Add a migration instead of changing one that is released.`);
      app.agent = await app.connectStdio();
      app.adminToken = made.throwawayTokens.admin;
      await app.untilListening();
    });
    after(() => app.stop());

    test("has its runs, statistics and audit log", async () => {
      const firstRun = async (tool_name) =>
        app.human("get_run", { id: (await listRuns(app, { tool_name, trigger: "call" }))[0].id });
      const [greeted, failed] = [await firstRun("greet"), await firstRun("broken")];
      assert.deepEqual([greeted.params, greeted.result], [{ who: "Anna" }, "Grüß dich, Anna"]);
      assert.deepEqual([failed.failure.message, failed.logs], ["on purpose", ["[LOG] about to fail"]]);
      const { stats } = await app.human("get_tool_stats");
      assert.equal(stats.find(({ name }) => name === "broken").failed_calls, 1);
      const { entries } = await app.human("get_audit_logs", { action: "token_created" });
      assert.deepEqual(pluck(pluck(entries, "details"), "name"), ["host", "human"]);
    });

    test("runs its tools, with their packages, state, secrets and callees, and no registry", async () => {
      assert.equal(await app.agent.call("greet", { who: "Eva" }), "Grüß dich, Eva");
      assert.equal(await app.agent.call("packaged"), "from a bundle");
      assert.equal(await app.agent.call("count"), 2);
      assert.equal(await app.agent.call("double"), 2 * SECRET_LENGTH);
      assert.equal(await app.agent.call("imported"), "imported");
      assert.equal((await endedRun(app, made.queuedRun)).result, SECRET_LENGTH);
    });

    test("has its versions, tests and approvals, and grants nothing more", async () => {
      assert.deepEqual(pluck((await app.human("list_versions", { name: "greet" })).versions, "version"), [2, 1]);
      assert.equal((await app.human("get_tool_source", { name: "greet", version: 1 })).code, "return 'hello';");
      assert.equal((await app.human("run_tests", { name: "greet" })).passed, 1);
      await app.agent.refusal("run", "run_tool", { name: "revoked" });
      assert.equal(await app.agent.call("waiting"), "approved");
      assert.deepEqual(pluck((await app.human("list_approval_requests")).requests, "tool_name"), ["waiting"]);
      await app.approve("waiting");
      assert.equal(await app.agent.call("waiting"), "approved later");
      assert.deepEqual(pluck((await app.human("list_secrets")).requested, "name"), ["WANTED"]);
    });

    test("has its schedule, webhook, pipeline and alias", async () => {
      const [schedule] = (await app.human("list_schedules")).schedules;
      assert.deepEqual([schedule.cron, schedule.timezone, schedule.enabled], ["0 6 29 2 *", "Asia/Tokyo", true]);
      const { run_id } = await app.human("run_schedule", { id: schedule.id });
      assert.equal((await endedRun(app, run_id)).result, "from a bundle");

      await untilTakingWebhooks(app);
      const delivery = { method: "POST", headers: { "x-webhook-secret": "a-made-up-webhook-secret" } };
      assert.equal(
        (await (await fetch(`${app.webhookUrl}/webhook/double`, delivery)).json()).result,
        2 * SECRET_LENGTH,
      );

      assert.deepEqual((await app.human("list_pipelines")).pipelines[0].state, { last: "Grüß dich, Ben" });
      const relayed = await app.human("execute_pipeline", { name: "relay", input: { who: "Udo", twice: true } });
      assert.equal(relayed.result, "Grüß dich, Grüß dich, Udo");
      assert.equal((await app.human("execute_alias", { alias: "greet_all" })).result, "Grüß dich, alle");
    });

    test("has its memory, resource and prompt, and a token that is held to a persona", async () => {
      assert.equal(await app.human("get_memory", { namespace: "notes", key: "größe" }), "大");
      assert.equal((await app.human("get_resource", { uri: "notes://readme" })).content, "# Hi");
      assert.equal(await app.human("render_prompt", { name: "welcome", args: { who: "Eva" } }), "Welcome, Eva");
      const { body } = await app.post(made.throwawayTokens.host, "list_tools");
      assert.deepEqual(pluck(body.tools, "name"), ["greet"]);
    });

    test("signs with the same key, and knows its signers, entries and MCP servers", async () => {
      const file = await app.human("export_tool", { name: "greet" });
      assert.ok(hasValidSignature(file));
      assert.equal(file.signature.publicKey, made.publicKey);
      assert.deepEqual(pluck((await app.human("list_signers")).trusted, "name"), ["Data team"]);
      assert.deepEqual(pluck((await app.human("marketplace_list")).entries, "signer"), [fingerprintOf(made.publicKey)]);
      assert.deepEqual(pluck((await app.human("list_mcp_servers")).servers, "target"), ["tracker-mcp"]);
    });
  });
}
