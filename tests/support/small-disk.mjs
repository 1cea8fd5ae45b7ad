// Architect with its data folder on a small disk, which is mounted in a namespace of its own.
import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { createInterface } from "node:readline";
import { ARCHITECT } from "./app.mjs";
import { startWith } from "./arranged-app.mjs";
import { createOn } from "./stores.mjs";
import { runProgram } from "./system.mjs";

/** Like `App.create`. `app.cli` and `app.start()` see the disk, and `app.disk` changes it. */
export async function createOnSmallDisk() {
  const app = await createOn("SQLite");
  const isRoot = process.getuid() === 0;
  const shell = spawn("unshare", [...(isRoot ? [] : ["--map-current-user", "--keep-caps"]), "--mount", "sh"], {
    env: { PATH: process.env.PATH, LC_ALL: "C", DISK: await app.makeFolder("data") },
    stdio: ["pipe", "pipe", "inherit"],
  });
  const exited = once(shell, "exit");
  app.onStop(() => (shell.stdin.end(), exited));
  const statuses = createInterface(shell.stdout)[Symbol.asyncIterator]();
  async function run(command) {
    shell.stdin.write(`${command}; echo $?\n`);
    assert.equal((await statuses.next()).value, "0", command);
  }
  await run('mount -t tmpfs -o size=8m none "$DISK"');

  const inside = [`--target=${shell.pid}`, "--mount", ...(isRoot ? [] : ["--user", "--preserve-credentials"])];
  return Object.assign(app, {
    start: () => startWith(app, "nsenter", [...inside, ARCHITECT, "stdio"]),
    cli: (args, { input, settings } = {}) =>
      runProgram("nsenter", [...inside, ARCHITECT, ...args], { env: { ...app.env, ...settings }, input }),
    disk: {
      /** A shell command that must succeed. It finds the disk at `$DISK`. */
      run,
      fill: () => run('cat /dev/zero 2>&1 >>"$DISK/filler" | grep -q "No space left"'),
      free: () => run('rm "$DISK/filler"'),
      remount: (mode) => run(`mount -o remount,bind,${mode} "$DISK"`),
    },
  });
}
