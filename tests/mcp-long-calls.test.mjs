// A tool that outlasts a client's patience, with the default settings of both.
import assert from "node:assert/strict";
import { test } from "node:test";
import { App } from "./support/app.mjs";
import { endedRun } from "./support/stores.mjs";
import { loopbackServer } from "./support/system.mjs";

test("a client that gives up after 60 seconds has a run id by then, and gets the result with no second run", async (t) => {
  const app = await App.start();
  t.after(() => app.stop());
  const answer = Promise.withResolvers();
  const api = await loopbackServer(app, () => answer.promise);
  const name = await app.install({
    code: `return (await fetch("${api.url}/")).body`,
    capabilities: [`net:${api.host}`],
    timeout_ms: 600_000,
  });

  const { run_id, status } = await app.agent.call(name);
  answer.resolve(42);
  assert.deepEqual([status, (await endedRun(app, run_id)).result, api.requests.length], ["running", 42, 1]);
});
