// A jail that has stood for a while, as most do. In a file of its own, since it mostly waits.
import assert from "node:assert/strict";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { App, IS_QUICKJS } from "./support/app.mjs";
import { jailsOf } from "./support/processes.mjs";

test("an old jail is still there, and its runs are not made to collect garbage", async (t) => {
  const app = await App.start();
  t.after(() => app.stop());
  const code = `const garbage = new WeakRef({});
    for (let turn = 0; turn < 20; turn++) await new Promise((resolve) => setTimeout(resolve, 1));
    return garbage.deref() === undefined ? "collected" : "kept";`;
  const name = await app.install({ code });
  const first = await app.agent.call(name);
  const { workers } = jailsOf(app.agent.pid);
  await sleep(30_000);
  // Past the runs that were forked while it was young.
  for (let call = 0; call < 8; call++) assert.equal(await app.agent.call(name), first);
  assert.deepEqual(jailsOf(app.agent.pid).workers, workers);
  // QuickJS counts references, and so frees it at once.
  if (!IS_QUICKJS) assert.equal(first, "kept");
});
