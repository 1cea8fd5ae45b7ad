// A person at a real terminal, which util-linux's `script` provides.
import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { ARCHITECT } from "./app.mjs";
import { childrenOf } from "./processes.mjs";
import { eventually, runProgram, shellQuoted } from "./system.mjs";

/** Starts the CLI. `answer` waits for a question and types a line; `ended` gives `{code, screen}`. */
export function atTerminal(app, args) {
  const command = `exec ${[ARCHITECT, ...args].map(shellQuoted).join(" ")}`;
  const options = { env: { ...app.env, SHELL: "/bin/sh" }, cwd: app.folder };
  const child = spawn("script", ["--quiet", "--return", "--command", command, "/dev/null"], options);
  let screen = "";
  child.stdout.setEncoding("utf8").on("data", (text) => (screen += text));
  const ended = once(child, "close").then(([code]) => ({ code, screen: screen.replaceAll("\r\n", "\n") }));
  app.onStop(() => (child.kill(), ended));
  const shows = (question) => eventually(() => assert.match(screen, question));
  const answer = async (question, line) => {
    await shows(question);
    child.stdin.write(`${line}\n`);
  };
  const stopsEchoing = () =>
    eventually(async () => {
      const { stdout } = await runProgram("stty", ["--all", "--file", `/proc/${childrenOf(child.pid)[0]}/fd/0`]);
      assert.match(stdout, /-echo\s/);
    });
  return { shows, answer, stopsEchoing, ended };
}
