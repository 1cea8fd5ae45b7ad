// What must be written both in Rust and in the worker's JavaScript says the same in each.
import assert from "node:assert/strict";
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { ROOT } from "./support/app.mjs";

const WIRE = "services/lib/wire/src/lib.rs";
const CHANNEL = "sandbox-image/js/channel.ts";
const SPECIFIER = "services/lib/compiler/src/specifier.rs";

/** What the pattern's first group matches in a source file. */
function excerpt(path, pattern) {
  const [, found] = pattern.exec(readFileSync(join(ROOT, path), "utf8")) ?? assert.fail(`${path} lacks ${pattern}`);
  return found;
}

const allIn = (text, pattern) => text.match(pattern) ?? assert.fail(`${text} lacks ${pattern}`);
const stringsIn = (path, pattern) => allIn(excerpt(path, pattern), /"[^"]+"/g).map((text) => JSON.parse(text));

test("frame kinds have the same numbers, and each can be decoded", () => {
  const declared = excerpt(WIRE, /enum Kind \{([^]*?)\n\}/).replaceAll(/\/\/.*/g, "");
  assert.deepEqual(allIn(declared, /= \d+/g), ["= 1"]);
  const kinds = allIn(declared, /[A-Z]\w+/g);
  assert.deepEqual(allIn(excerpt(WIRE, /use Kind::\*;\s*\[([^\]]*)/), /\w+/g), kinds);
  for (const entry of allIn(excerpt(CHANNEL, /const Kind = \{([^}]*)/), /\w+: \d+/g)) {
    const [name, number] = entry.split(": ");
    assert.equal(kinds[number - 1], name);
  }
});

test("the runner takes as many calls as a run keeps in flight, and one that blocks", () => {
  const taken = excerpt("services/sandbox-runner/src/drive.rs", /const MAX_CALLS_IN_FLIGHT: usize = (\d+)/);
  assert.equal(Number(taken), Number(excerpt(CHANNEL, /const MAX_IN_FLIGHT = (\d+)/)) + 1);
});

test("the compiler accepts just the built-in modules that the worker has", () => {
  const accepted = [/const BUILTINS.*=([^\]]*)/, /const DENO_STANDARD.*=([^\]]*)/].flatMap((list) =>
    stringsIn(SPECIFIER, list),
  );
  const reachedOtherwise = ["crypto/ciphers", "deno"];
  const files = readdirSync(join(ROOT, "sandbox-image/js/node"), { recursive: true });
  const built = files.flatMap((file) => /^(?!internal\/)[^.]+(?=\.ts$)/.exec(file) ?? []);
  assert.deepEqual([...accepted, ...reachedOtherwise].toSorted(), [...built, "module"].toSorted());
});

test("the compiler and the worker look for the same names of a tool's function", () => {
  assert.deepEqual(stringsIn("services/lib/compiler/src/entry.rs", /const ENTRY_NAMES.*=([^\]]*)/), [
    "default",
    ...stringsIn("sandbox-image/js/run.ts", /const name = \[([^\]]*)/),
  ]);
});
