// The child_process capability: each program runs in a jail of its own, which shows only what the tool was granted.
import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import { existsSync } from "node:fs";
import { readdir, readFile, stat, symlink, writeFile } from "node:fs/promises";
import { dirname, join } from "node:path";
import { after, before, describe, test } from "node:test";
import { functionTool } from "./support/function-tools.mjs";
import { startFromCopy, startWithMount } from "./support/arranged-app.mjs";
import { eventually } from "./support/system.mjs";

let app, run;
const runner = (capabilities, definition) => functionTool(app, capabilities, (...args) => exec(...args), definition);
const printed = (stdout) => ({ stdout, stderr: "", code: 0 });

async function shell(capabilities) {
  const tool = await runner(["child_process:sh", ...capabilities]);
  return (script, ...args) => tool("sh", ["-c", script, "sh", ...args]);
}

/** A length of sleep that no other process on the machine has in its command line. */
const uniqueSleep = () => `300.${randomUUID().replaceAll(/\D/g, "")}`;

async function countSleeping(seconds) {
  const ids = (await readdir("/proc")).filter((name) => /^\d+$/.test(name));
  const lines = await Promise.all(ids.map((id) => readFile(`/proc/${id}/cmdline`, "utf8").catch(() => "")));
  return lines.filter((line) => line.endsWith(`sleep\0${seconds}\0`)).length;
}

before(async () => {
  app = await startFromCopy({ GRANTED_COLOUR: "teal", UNGRANTED_COLOUR: "plum" });
  run = await runner(["child_process:cat,echo,env,head,jq,ls,sh,sleep,true,no-such-program"]);
});
after(() => app.stop());

describe("running a program", () => {
  test("arguments arrive as given, with no shell to expand them", async () => {
    assert.deepEqual(await run("echo", ["$HOME", "a  b", "*", "; id", "é"]), printed("$HOME a  b * ; id é\n"));
  });

  test("stdin is fed to the program, and is empty if not given", async () => {
    assert.deepEqual(await run("jq", ["-c", "map(. * 2)"], { stdin: "[1,2]" }), printed("[2,4]\n"));
    assert.deepEqual(await run("cat"), printed(""));
  });

  test("a program need not read its input", async () => {
    assert.deepEqual(await run("true", [], { stdin: "x".repeat(1 << 20) }), printed(""));
  });

  test("megabytes of binary data go in and come out unchanged", async () => {
    const roundTrip = await functionTool(app, ["child_process:cat"], async () => {
      const stdin = Uint8Array.from({ length: 3_000_000 }, (_, index) => index % 256);
      const { stdout } = await exec("cat", [], { stdin, encoding: "buffer" });
      return [stdout.length, stdout.every((byte, index) => byte === stdin[index])];
    });
    assert.deepEqual(await roundTrip(), [3_000_000, true]);
  });

  test("a failing program gives its exit code and both outputs", async () => {
    for (const code of [3, 255]) {
      const result = await run("sh", ["-c", `echo out; echo err >&2; exit ${code}`]);
      assert.deepEqual(result, { stdout: "out\n", stderr: "err\n", code });
    }
  });

  test("a program that a signal kills reports 128 plus the signal", async () => {
    assert.equal((await run("sh", ["-c", "kill -KILL $$"])).code, 137);
    assert.equal((await run("sh", ["-c", "kill -TERM $$"])).code, 143);
  });

  test("more programs than may run at once all get their turn", async () => {
    const many = await functionTool(app, ["child_process:echo"], () =>
      Promise.all(Array.from({ length: 20 }, async (_, index) => Number((await exec("echo", [index])).stdout))),
    );
    assert.deepEqual(await many(), [...Array(20).keys()]);
  });

  test("a program that is not granted is refused, with the capability to ask for", async () => {
    assert.match(await run.fails("id"), /needs the capability "child_process:id"/);
    const { requests } = await app.agent.lastRun(run.toolName);
    assert.deepEqual(
      requests.map(({ kind, verdict }) => [kind, verdict]),
      [["child_process", "refused"]],
    );
    assert.match(await (await runner([])).fails("echo"), /needs the capability "child_process:echo"/);
  });

  test("a grant for a name does not cover another file of that name", async () => {
    const folder = await app.makeFolder("impostor");
    await writeFile(join(folder, "echo"), "#!/bin/sh\necho impostor\n", { mode: 0o755 });
    const tool = await runner(["child_process:echo", `fs:read:${folder}`]);
    assert.match(await tool.fails("./echo", [], { cwd: folder }), /may not run \.\/echo/);
    assert.deepEqual(await tool("echo", ["real"], { cwd: folder }), printed("real\n"));
  });

  test("mistakes in the call are explained", async () => {
    assert.match(await run.fails("ls -l"), /There is no shell/);
    assert.match(await run.fails("ls", "-l"), /arguments as a list/);
    assert.match(await run.fails("echo", ["a\0b"]), /cannot hold a NUL/);
    assert.match(await run.fails("no-such-program"), /no-such-program was not found/);
  });

  test("endless output is stopped at the limit", async () => {
    assert.match(await run.fails("cat", ["/dev/zero"]), /output is over the size limit of 64 MB/);
  });
});

describe("a program's lifetime", () => {
  test("its own timeout kills it", async () => {
    const seconds = uniqueSleep();
    assert.match(await run.fails("sleep", [seconds], { timeoutMs: 500 }), /killed after its timeout of 500ms/);
    await eventually(async () => assert.equal(await countSleeping(seconds), 0));
  });

  test("the run's deadline kills it", async () => {
    const seconds = uniqueSleep();
    const tool = await runner(["child_process:sleep"], { timeout_ms: 1000 });
    assert.match(await tool.fails("sleep", [seconds]), /timed out after 1000ms/);
    await eventually(async () => assert.equal(await countSleeping(seconds), 0));
  });

  test("cancelling the run kills it, and what it started in another session", async () => {
    const seconds = uniqueSleep();
    const tool = await runner(["child_process:sh"], { timeout_ms: 120_000 });
    const failure = tool.fails("sh", ["-c", `setsid sleep ${seconds} & sleep ${seconds}`]);
    await eventually(async () => assert.equal(await countSleeping(seconds), 2));
    const { id } = await eventually(() => app.agent.lastRun(tool.toolName));
    await app.agent.act("run", "cancel_run", { id });
    assert.match(await failure, /cancelled/i);
    await eventually(async () => assert.equal(await countSleeping(seconds), 0));
  });

  test("what it leaves in the background ends with it", async () => {
    const seconds = uniqueSleep();
    assert.deepEqual(await run("sh", ["-c", `sleep ${seconds} & echo done`]), printed("done\n"));
    await eventually(async () => assert.equal(await countSleeping(seconds), 0));
  });
});

describe("what a program sees", () => {
  test("without grants, only system programs and a /tmp of its own", async () => {
    const system = new Set(["bin", "dev", "etc", "lib", "lib32", "lib64", "sbin", "tmp", "usr"]);
    const atRoot = (await run("ls", ["-A", "/"])).stdout.trim().split("\n");
    assert.deepEqual(
      atRoot.filter((name) => !system.has(name)),
      [],
    );
    assert.deepEqual(await run("sh", ["-c", "pwd; echo kept > note; cat note"]), printed("/tmp\nkept\n"));
    assert.deepEqual(await run("ls", ["-A", "/tmp"]), printed(""));
    assert.deepEqual(await run("sh", ["-c", "test -w /usr/bin || test -w /etc || echo no"]), printed("no\n"));
  });

  test("only the variables that the tool was granted", async () => {
    const colours = async (tool) => (await tool("env")).stdout.match(/^\w+_COLOUR=.*$/gm);
    assert.equal(await colours(run), null);
    assert.deepEqual(await colours(await runner(["child_process:env", "env:GRANTED_COLOUR"])), ["GRANTED_COLOUR=teal"]);
    const { stdout } = await (await runner(["child_process:env", "env"]))("env");
    assert.match(stdout, /^UNGRANTED_COLOUR=plum$/m);
    assert.doesNotMatch(stdout, /ARCHITECT_/);
  });

  test("it starts in the granted folder or in cwd, which must be granted", async () => {
    const [inner, other] = [await app.makeFolder("start/inner"), await app.makeFolder("start-other")];
    const tool = await runner(["child_process:pwd", `fs:read:${dirname(inner)}`]);
    assert.deepEqual(await tool("pwd"), printed(`${dirname(inner)}\n`));
    assert.deepEqual(await tool("pwd", [], { cwd: inner }), printed(`${inner}\n`));
    assert.match(await tool.fails("pwd", [], { cwd: other }), /may not run a program in/);
  });

  test("a read-only folder can be read and not changed, and a writable one inside it can", async () => {
    const out = await app.makeFolder("project/out");
    const project = dirname(out);
    await writeFile(join(project, "in.txt"), "input", { mode: 0o600 });
    const sh = await shell([`fs:read:${project}`, `fs:read_write:${out}`]);
    assert.deepEqual(await sh("cp in.txt out/copy.txt"), printed(""));
    assert.equal(await readFile(join(out, "copy.txt"), "utf8"), "input");
    assert.equal((await stat(join(out, "copy.txt"))).uid, process.getuid());
    for (const script of ["echo x > in.txt", "touch new", "rm in.txt", "chmod 777 in.txt"]) {
      assert.match((await sh(script)).stderr, /Read-only file system/, script);
    }
    await sh('mount -o remount,rw,bind "$1"; ln in.txt out/link; echo x > out/link; echo x > in.txt', project);
    assert.equal(await readFile(join(project, "in.txt"), "utf8"), "input");
  });

  test("a read-only grant also covers a file system that is mounted inside it", async (t) => {
    const mounted = await startWithMount();
    t.after(() => mounted.stop());
    const grants = ["child_process:sh", `fs:read:${dirname(mounted.mountPoint)}`];
    const sh = await functionTool(mounted, grants, (script) => exec("sh", ["-c", script]));
    const { stdout, stderr } = await sh("echo changed > second/note; cat second/note");
    assert.equal(stdout, "mounted\n");
    assert.match(stderr, /Read-only file system/);
  });

  test("no sibling, link target or write-only folder can be read", async () => {
    const [ok, sibling] = [await app.makeFolder("ok"), await app.makeFolder("ok-private")];
    await writeFile(join(sibling, "note"), "private");
    await symlink(sibling, join(ok, "link"));
    const sh = await shell([`fs:read:${ok}`]);
    for (const path of [`${sibling}/note`, "link/note", "../ok-private/note"]) {
      assert.match((await sh('cat "$1"', path)).stderr, /No such file/, path);
    }
    const { stdout, code } = await (await shell([`fs:write:${sibling}`]))('cat "$1/note"', sibling);
    assert.deepEqual([stdout, code], ["", 1]);
  });

  test("it cannot leave a set-id file behind", async () => {
    const folder = await app.makeFolder("set-id");
    assert.equal((await (await shell([`fs:read_write:${folder}`]))("touch file; chmod 6755 file")).code, 1);
    assert.equal((await stat(join(folder, "file"))).mode & 0o6000, 0);
  });

  test("the data folder and the binaries are hidden under a grant above them", async () => {
    await writeFile(join(app.above, "visible"), "visible\n");
    for (const grant of [`fs:read_write:${app.above}`, "fs:read:/"]) {
      const sh = await shell([grant]);
      const script = 'cat "$1/visible"; ls -A "$2"; cat "$3/architect" "$3/architect-worker" | wc -c';
      assert.equal((await sh(script, app.above, app.dataDir, app.binDir)).stdout, "visible\n0\n", grant);
    }
  });

  test("the kernel's folders are hidden under a grant for the root", async () => {
    const { stdout } = await (await shell(["fs:read:/"]))("ls -A /proc; ls -A /sys; ls -A /dev");
    assert.equal(stdout, "null\nrandom\nurandom\nzero\n");
  });

  test("they stay where they are, and hidden, after attempts to move them or the folder above", async () => {
    const sh = await shell([`fs:read_write:${app.above}`]);
    for (const path of ["install", "install/data", "install/bin", "install/bin/architect-worker"]) {
      assert.equal((await sh('mv "$1" "$1-moved"', path)).code, 1, path);
    }
    await sh("umount install/data; echo x > install/data/planted");
    assert.equal((await sh("find . -type f -size +0 ! -name visible")).stdout, "");
    assert.deepEqual(await readdir(join(app.above, "install")), ["bin", "data"]);
    assert.equal(existsSync(join(app.dataDir, "planted")), false);
  });

  test("git commits and reads history in a granted folder", async () => {
    const git = await runner(["child_process:git", `fs:read_write:${await app.makeFolder("repository")}`]);
    assert.equal((await git("git", ["init", "-q"])).code, 0);
    const author = ["-c", "user.name=Ada", "-c", "user.email=ada@example.test"];
    assert.deepEqual(await git("git", [...author, "commit", "-q", "--allow-empty", "-m", "First"]), printed(""));
    assert.deepEqual(await git("git", ["log", "--format=%an: %s"]), printed("Ada: First\n"));
  });
});

describe("node:child_process", () => {
  const imports = `import { exec, execFile, execFileSync, execSync, spawn, spawnSync } from "node:child_process";
    import { promisify } from "node:util";`;
  const nodeTool = (work) => functionTool(app, ["child_process:cat,echo,sh"], work, { imports });

  test("the synchronous forms return output, status and signal", async () => {
    const tool = await nodeTool(() => [
      execSync('echo "a  b" c').toString(),
      execFileSync("cat", { input: "in", encoding: "utf8" }),
      spawnSync("sh", ["-c", "exit 4"]).status,
      spawnSync("sh", ["-c", "kill -KILL $$"]).signal,
    ]);
    assert.deepEqual(await tool(), ["a  b c\n", "in", 4, "SIGKILL"]);
  });

  test("the promised forms resolve with both outputs, and reject with the exit code", async () => {
    const tool = await nodeTool(async () => [
      await promisify(exec)("echo hi"),
      await promisify(execFile)("sh", ["-c", "echo bad >&2; exit 2"]).catch(({ code, stderr }) => ({ code, stderr })),
    ]);
    assert.deepEqual(await tool(), [
      { stdout: "hi\n", stderr: "" },
      { code: 2, stderr: "bad\n" },
    ]);
  });

  test("spawn has streams and a close event", async () => {
    const tool = await nodeTool(async () => {
      const child = spawn("cat");
      let output = "";
      child.stdout.on("data", (chunk) => (output += chunk));
      child.stdin.write("one ");
      child.stdin.end("two");
      return [await new Promise((resolve) => child.on("close", resolve)), output];
    });
    assert.deepEqual(await tool(), [0, "one two"]);
  });

  test("it is held to the same grant, and a command line is not handed to a shell", async () => {
    const tool = await nodeTool((line) => execSync(line).toString());
    assert.match(await tool.fails("id"), /needs the capability "child_process:id"/);
    assert.match(await tool.fails("echo a | id"), /shell/);
  });
});
