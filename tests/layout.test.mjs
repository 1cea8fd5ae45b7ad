// The rules about which crate may know of which.
import assert from "node:assert/strict";
import { existsSync, readFileSync } from "node:fs";
import { dirname, join, relative } from "node:path";
import { test } from "node:test";
import { ROOT } from "./support/app.mjs";
import { pages } from "./support/manual.mjs";
import { runProgram } from "./support/system.mjs";

const { stdout } = await runProgram("cargo", ["metadata", "--no-deps", "--offline", "--format-version=1"], {
  cwd: ROOT,
});
const crates = new Map(JSON.parse(stdout).packages.map((crate) => [crate.name, crate]));
const direct = (name) =>
  crates
    .get(name)
    ?.dependencies.filter(({ kind }) => kind === null)
    .map((each) => each.name) ?? [];
const reachable = (name) => direct(name).flatMap((each) => [each, ...reachable(each)]);
const ours = (name) => [...new Set(reachable(name).filter((each) => crates.has(each)))];
const isService = (name) =>
  name !== "architect" && /services\/[^/]+\/Cargo\.toml$/.test(crates.get(name).manifest_path);

test("only the binary knows of a service", () => {
  assert.ok([...crates.keys()].filter(isService).length >= 4);
  for (const name of crates.keys()) {
    if (name !== "architect") assert.deepEqual(ours(name).filter(isService), [], name);
  }
});

test("the runner knows neither the store nor the keys", () => {
  assert.deepEqual(
    ours("architect-sandbox-runner").filter((name) => /store|keys/.test(name)),
    [],
  );
});

test("the worker alone links deno_core, and knows only the wire", () => {
  assert.deepEqual(
    [...crates.keys()].filter((name) => reachable(name).includes("deno_core")),
    ["architect-worker"],
  );
  assert.deepEqual(ours("architect-worker"), ["architect-wire"]);
});

test("the model knows no other crate of ours, and no I/O library", () => {
  assert.deepEqual(
    reachable("architect-model").filter((name) => crates.has(name) || /tokio|sqlx|reqwest/.test(name)),
    [],
  );
});

test("each crate opens with what it must never do", () => {
  for (const { name, manifest_path } of crates.values()) {
    const root = ["lib.rs", "main.rs"].map((file) => join(dirname(manifest_path), "src", file)).find(existsSync);
    assert.match(readFileSync(root, "utf8").match(/^(\/\/!.*\n)+/)[0], /must never/, name);
  }
});

test("the manual's table of crates has each of them, and no other", () => {
  const folders = [...crates.values()].map(({ manifest_path }) => relative(ROOT, dirname(manifest_path)));
  const listed = pages.get("docs/architecture.md").rows.map(([folder]) => folder);
  assert.deepEqual(
    listed.filter((folder) => /^(services\/|sandbox-image)/.test(folder)).toSorted(),
    folders.toSorted(),
  );
});
