// Carries out a page's commands as a reader would, with loopback servers in place of the page's hosts.
import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { BIN_DIR } from "./app.mjs";
import { outputOf } from "./system.mjs";

/** `text` with the test's own values for its placeholders, each of which must be there. */
export function filledIn(text, values) {
  return Object.entries(values).reduce((filled, [placeholder, value]) => {
    assert.ok(filled.includes(placeholder), `${placeholder} is no longer in:\n${text}`);
    return filled.replaceAll(placeholder, () => value);
  }, text);
}

function bash(app, script, env) {
  const local = script
    .replaceAll("localhost:3001", `127.0.0.1:${app.port}`)
    .replaceAll("localhost:3002", `127.0.0.1:${app.env.ARCHITECT_WEBHOOK_PORT}`);
  assert.doesNotMatch(local, /:\/\/(?!(\S+@)?127\.0\.0\.1:)/, "Give this block a loopback server for its address.");
  const options = { cwd: app.folder, env: { ...app.env, PATH: `${BIN_DIR}:${app.env.PATH}`, ...env } };
  return ["bash", ["--norc", "-euo", "pipefail", "-c", local], options];
}

/** Runs commands in the app's folder, all of which must succeed. Gives what they printed. */
export async function shell(app, script, { env, input } = {}) {
  const [program, args, options] = bash(app, script, env);
  return await outputOf(program, args, { ...options, input });
}

/** The same, where the last line starts a server. That stops with the app. */
export function shellInBackground(app, script) {
  const [program, args, options] = bash(app, script.replace(/.+$/, "exec $&"), { ARCHITECT_LOG: "error" });
  const child = spawn(program, args, { ...options, stdio: ["ignore", "ignore", "inherit"] });
  const exited = once(child, "exit");
  app.onStop(() => (child.kill(), exited));
}

/** Runs commands, and gives the variables that they leave set. */
export async function variablesAfter(app, script) {
  const printed = await shell(app, `set -a\n{\n${script}\n} >&2\nenv -0`);
  return Object.fromEntries(printed.split("\0").flatMap((entry) => (entry ? [entry.split(/=(.*)/s, 2)] : [])));
}

/** Splits a `console` block. In its output, a line of "…" stands for any lines. */
export function transcript(text) {
  const [prompt, ...lines] = text.split("\n");
  const pattern = lines.map((line) => (line === "…" ? "[^]*" : RegExp.escape(line))).join("\n");
  return { command: filledIn(prompt, { "$ ": "" }), output: new RegExp(`^${pattern}$`) };
}
