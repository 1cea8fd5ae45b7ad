// The marketplace service: as a process of its own, and when GitHub falls silent.
import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { App } from "./support/app.mjs";
import { FAULTS } from "./support/github.mjs";
import { gitHubFor, installationFor, withSharing, writesAmong } from "./support/marketplace.mjs";
import { serveRunner, startNats } from "./support/servers.mjs";
import { spawnRole } from "./support/stores.mjs";
import { eventually } from "./support/system.mjs";

test("on NATS, the marketplace service is a process of its own, without the data folder", async (t) => {
  const github = await gitHubFor(t);
  const repository = github.addRepository("acme/tools");
  const app = withSharing(await App.create({ ARCHITECT_MARKETPLACES: repository.url }));
  t.after(() => app.stop());
  app.env.ARCHITECT_NATS_URL = (await startNats(app)).url;
  await Promise.all([app.serve("gateway"), serveRunner(app)]);
  app.agent = await app.connectHttp();
  await app.human("set_secret", { name: github.secretName, value: github.addUser("acme").token });
  await app.agent.create({ name: "travelled", code: `return "${"x".repeat(200_000)}".length;` });

  const { id } = await app.share("marketplace_publish", { name: "travelled", author: "tester" });
  assert.match(await app.humanFailure("answer_request", { id, approve: true }), /architect serve marketplace/);
  assert.deepEqual(github.calls, []);

  app.env.ARCHITECT_DATA_DIR = join(app.folder, "unused");
  spawnRole(app, "marketplace");
  await eventually(() => app.browse());
  await app.human("answer_request", { id, approve: true });
  await app.agent.act("tool", "delete_tool", { name: "travelled" });
  assert.deepEqual(await app.browseIds(), ["travelled"]);
  await app.share("marketplace_install", { id: "travelled" });
  assert.equal(await app.agent.call("travelled"), 200_000);
  assert.ok(!existsSync(app.env.ARCHITECT_DATA_DIR));
});

test("a write that is never answered is given up on, and not repeated", async (t) => {
  const github = await gitHubFor(t);
  const app = await installationFor(t, [github.addRepository("acme/tools")], github.addUser("acme"));
  await app.agent.create({ name: "greet", code: "return 1;" });
  github.failNext(/^PUT/, FAULTS.silence);
  const error = await app.humanFailure("marketplace_publish", { name: "greet", author: "tester" });
  assert.match(error, /did not answer in time.*not repeated/);
  assert.equal(writesAmong(github.calls).length, 1);
});
