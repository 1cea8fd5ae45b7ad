// Installs the last commit with cargo, and does the main job as a newcomer. It is a release build, so run it by hand:
//   node --test tests/deployment/cargo-install.test.mjs
// cargo sees CARGO_TARGET_DIR, which keeps the compiled crates for the next time, and RUSTY_V8_ARCHIVE.
import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { readdir } from "node:fs/promises";
import { join } from "node:path";
import { after, before, test } from "node:test";
import { pathToFileURL } from "node:url";
import { ROOT } from "../support/app.mjs";
import { Newcomer } from "../support/newcomer.mjs";

let user, bin, architect;

before(async () => {
  user = await Newcomer.create();
  const root = join(user.home, "installed");
  bin = join(root, "bin");
  architect = [join(bin, "architect")];
  const args = ["install", "--locked", "--git", pathToFileURL(ROOT).href, "--root", root];
  const cargo = spawn("cargo", [...args, "architect", "architect-worker"], { stdio: ["ignore", "ignore", "inherit"] });
  assert.deepEqual(await once(cargo, "exit"), [0, null], "cargo install failed");
});
after(() => user.app.stop());

test("cargo installs the two binaries side by side", async () => {
  assert.deepEqual(await readdir(bin), ["architect", "architect-worker"]);
});

test("they say that nsjail is missing", (t) => user.missNsjail(t, architect));

test("they do the main job", async (t) => {
  const entry = await user.configuration(architect, { ARCHITECT_NSJAIL: await user.fetchNsjail() });
  await user.doMainJob(t, architect, entry);
});

test("they hold the dashboard", async (t) => {
  await user.connect(t, architect);
  await user.app.untilListening();
  const [script] = (await (await fetch(user.app.url)).text()).match(/\/assets\/[^"]+\.js/);
  assert.equal((await fetch(new URL(script, user.app.url))).status, 200);
});
