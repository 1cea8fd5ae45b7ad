// The licence notices of a release. cargo may download crates for them, so this is outside the suite. After a build:
//   npm --prefix packaging ci && node --test tests/deployment/notices.test.mjs
import assert from "node:assert/strict";
import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { test } from "node:test";
import { App, ROOT } from "../support/app.mjs";
import { runProgram } from "../support/system.mjs";

/** With a stand-in for rusty_v8's repository, which has a licence file in each of `folders`. */
async function gatherNotices(t, folders) {
  const app = await App.create();
  t.after(() => app.stop());
  for (const folder of folders) await writeFile(join(await app.makeFolder(folder), "LICENSE"), `Terms of ${folder}`);
  return await runProgram(process.execPath, [join(ROOT, "packaging/notices.mjs"), app.folder]);
}

test("each kind of part comes with its licence's text", async (t) => {
  const { code, stdout, stderr } = await gatherNotices(t, [".", "v8", "third_party/icu"]);
  assert.equal(code, 0, stderr);
  const sections = stdout.split("=".repeat(100));
  for (const [part, text] of [
    ["rusty_v8/v8/LICENSE", "Terms of v8"],
    ["rusty_v8/third_party/icu/LICENSE", "Terms of third_party/icu"],
    ["crates/deno_core/", "Permission is hereby granted"],
    ["crates/deno_fetch/", "Permission is hereby granted"],
    ["crates/tokio/", "Tokio Contributors"],
    ["crates/async-nats/", "Apache License"],
    ["crates/aws-lc-sys/", "Amazon"],
    ["package/readable-stream/", "Node.js contributors"],
    ["package/react/", "Meta Platforms"],
    ["package/@fontsource-variable/inter/", "SIL OPEN FONT LICENSE"],
    ["The standard library of rustc", "The Rust Project"],
  ]) {
    assert.ok(
      sections.some((section) => section.includes(part) && section.includes(text)),
      part,
    );
  }
  for (const unshipped of ["crates/proptest/", "package/prettier/"]) assert.ok(!stdout.includes(unshipped), unshipped);
});

test("there are none without V8's own licence", async (t) => {
  const { code, stdout, stderr } = await gatherNotices(t, ["."]);
  assert.deepEqual([code, stdout], [1, ""]);
  assert.match(stderr, /has no v8\/LICENSE/);
});
