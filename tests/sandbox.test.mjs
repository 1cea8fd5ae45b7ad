// The jail, its limits and its processes.
import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { readFileSync, readdirSync, readlinkSync } from "node:fs";
import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { after, before, describe, test } from "node:test";
import { textOf } from "./support/agent.mjs";
import { ARCHITECT, App, IS_QUICKJS } from "./support/app.mjs";
import { isAlive, jailsOf, spinningRunOf, statusOf, untilGone } from "./support/processes.mjs";
import { eventually } from "./support/system.mjs";

const SPINNER = { code: "for (;;) {} return 1", timeout_ms: 600_000 };
const SLEEPER = { code: "await new Promise((done) => setTimeout(done, 600000)); return 1", timeout_ms: 600_000 };
const ALLOCATOR = {
  code: "return Array.from({ length: params.mb }, () => new Uint8Array(1 << 20).fill(1)).length",
  timeout_ms: 60_000,
};

let app, agent;
before(async () => ({ agent } = app = await App.start({ IN_THE_SERVER: "only" })));
after(() => app.stop());

async function startOwn(t, settings) {
  const own = await App.start(settings);
  t.after(() => own.stop());
  return own;
}

function untilRunning(caller, name, count = 1) {
  return eventually(async () => {
    const { runs } = await caller.act("run", "list_runs", { tool_name: name, status: "running" });
    assert.equal(runs.length, count);
    return runs;
  });
}

describe("the jail", () => {
  test("a run has its own namespaces, no privileges, a seccomp filter and one socket", async () => {
    const name = await app.install(SPINNER);
    const calling = agent.failure(name);
    const run = await spinningRunOf(agent.pid);
    try {
      for (const kind of ["user", "pid", "mnt", "net", "ipc", "uts"]) {
        assert.notEqual(readlinkSync(`/proc/${run}/ns/${kind}`), readlinkSync(`/proc/${agent.pid}/ns/${kind}`), kind);
      }
      const { Uid, Gid, Groups, Seccomp, NoNewPrivs, CapEff, CapPrm, CapAmb } = statusOf(run);
      assert.ok(!`${Uid} ${Gid} ${Groups}`.split(/\s+/).includes("0"), `${Uid} ${Gid} ${Groups}`);
      assert.deepEqual([Seccomp, NoNewPrivs], ["2", "1"]);
      assert.deepEqual([CapEff, CapPrm, CapAmb], Array(3).fill("0".repeat(16)));

      const open = readdirSync(`/proc/${run}/fd`).map((fd) => readlinkSync(`/proc/${run}/fd/${fd}`));
      assert.match(open.filter((target) => target !== "/dev/null").join(), /^socket:\[\d+\]$/);
      assert.deepEqual(
        readdirSync(`/proc/${run}/root`).filter((entry) => !entry.startsWith("lib")),
        [],
      );
      assert.doesNotMatch(readFileSync(`/proc/${run}/environ`, "utf8"), /ARCHITECT|IN_THE_SERVER|HOME/);
    } finally {
      await agent.act("run", "cancel_run", { id: (await untilRunning(agent, name))[0].id });
      await calling;
    }
  });

  test("doctor shows a run failing to open a file or a socket, to reach a sibling and to fork", async () => {
    const report = await app.operate(["doctor"]);
    assert.match(report, IS_QUICKJS ? /started the worker, on QuickJS/ : /started the worker, on V8/);
    for (const attempt of ["open a file", "open a socket", "signal a sibling", "trace a sibling", "fork"]) {
      assert.match(report, new RegExp(`^ok +a run tries to ${attempt}: refused`, "m"));
    }
    assert.doesNotMatch(report, /FAILED/);
  });

  for (const [what, script, cause] of [
    ["is missing", undefined, /nsjail at \S+ did not start: No such file.* correct ARCHITECT_NSJAIL/],
    [
      "fails",
      "#!/bin/sh\necho 'clone: not permitted' >&2\nexit 255\n",
      /did not start\. .+\nIt said: clone: not permitted/,
    ],
  ]) {
    test(`when nsjail ${what}, nothing runs, and doctor, calls and the status name the cause`, async (t) => {
      const nsjail = join(await app.makeFolder(what.replace(" ", "-")), "nsjail");
      if (script) await writeFile(nsjail, script, { mode: 0o755 });
      const own = await startOwn(t, { ARCHITECT_NSJAIL: nsjail, ARCHITECT_LOG: "off" });
      const { code, stdout } = await own.cli(["doctor"]);
      assert.equal(code, 1);
      assert.match(stdout, /^FAILED +jail: Tools cannot run/m);
      assert.match(stdout, cause);
      assert.match(await own.agent.failure(await own.install({ code: "return 1" })), cause);
      const { services } = await own.agent.act("admin", "get_system_status");
      assert.match(services.find((service) => !service.healthy).detail, cause);
    });
  }
});

describe("each run starts clean", () => {
  test("constructors lead to the run's own globals, which hold nothing of the host", async () => {
    const code = `return [params, console.log, callTool, new URL("https://a.test")].map((value) => {
      const global = value.constructor.constructor("return this")();
      return [global === globalThis, typeof global.Deno, typeof global.__bootstrap, global.process?.env?.IN_THE_SERVER].join();
    })`;
    assert.deepEqual(await agent.evaluate(code), Array(4).fill("true,undefined,undefined,"));
  });

  test("changes to built-ins, and leftover timers, do not reach the next run", async () => {
    const name = await app.install({
      code: `const seen = [Math.mark, [].mark, globalThis.mark].join("");
        Math.mark = Array.prototype.mark = globalThis.mark = "marked";
        await new Promise((done) => setTimeout(done, 10));
        setTimeout(() => { throw new Error("left over") }, 5);
        setInterval(() => { for (;;) {} }, 5);
        return seen`,
    });
    for (let run = 0; run < 8; run++) assert.equal(await agent.call(name), "");
  });

  test("no two runs draw the same random values", async () => {
    const name = await app.install({
      code: `const key = await crypto.subtle.generateKey({ name: "AES-GCM", length: 128 }, true, ["encrypt"]);
        const raw = new Uint8Array(await crypto.subtle.exportKey("raw", key));
        return [Math.random(), crypto.randomUUID(), crypto.getRandomValues(new Uint8Array(16)).join(), raw.join()]`,
    });
    const draws = await Promise.all(Array.from({ length: 12 }, () => agent.call(name)));
    assert.equal(new Set(draws.flat()).size, 48);
  });

  test(`locale functions ${IS_QUICKJS ? "throw a clear error" : "follow the locale and time zone"}`, async () => {
    const RIGHT = {
      [`(1234.5).toLocaleString("de-DE")`]: "1.234,5",
      [`[1234.5].toLocaleString("de-DE")`]: "1.234,5",
      [`new Float64Array([1234.5]).toLocaleString("de-DE")`]: "1.234,5",
      [`new Intl.NumberFormat("en-IN").format(1234567)`]: "12,34,567",
      [`new Date(0).toLocaleTimeString("en-GB", { timeZone: "Asia/Tokyo" })`]: "09:00:00",
      [`new Intl.DateTimeFormat("fr", { month: "long", timeZone: "UTC" }).format(0)`]: "janvier",
      [`"i".toLocaleUpperCase("tr")`]: "İ",
      [`"ä".localeCompare("z", "de")`]: -1,
    };
    for (const [expression, answer] of Object.entries(RIGHT)) {
      const args = { code: `return ${expression}` };
      if (IS_QUICKJS) assert.match(await agent.refusal("run", "execute_code", args), /needs locale data.* V8 build/);
      else assert.equal(await agent.act("run", "execute_code", args), answer);
    }
  });
});

describe("limits", () => {
  for (const [what, code] of [
    ["computes", SPINNER.code],
    ["waits", SLEEPER.code],
  ]) {
    test(`a run that ${what} is stopped at its deadline, and keeps its logs`, async () => {
      const name = await app.install({ code: `console.log("started"); ${code}`, timeout_ms: 1000 });
      assert.match(await agent.failure(name), /timed out after 1000ms[^]*\[LOG\] started/);
      assert.equal((await agent.lastRun(name)).failure.kind, "timeout");
    });
  }

  const HOGS = {
    objects: "const all = []; for (;;) all.push({ list: new Array(10000).fill(all.length) }); return 1",
    strings: `const all = []; for (;;) all.push(JSON.stringify([all.length, "x".repeat(1e6)])); return 1`,
    "one huge buffer": "return new Uint8Array(600 << 20).fill(1).length",
  };
  for (const [what, code] of Object.entries(HOGS)) {
    test(`too much memory in ${what} is named as the cause`, async () => {
      const name = await app.install({ code, timeout_ms: 20_000 });
      assert.match(await agent.failure(name), /ran out of memory: the memory limit is 128 MB/);
      assert.equal((await agent.lastRun(name)).failure.kind, "memory_limit");
    });
  }

  test("typed arrays count towards the memory limit, which ARCHITECT_SANDBOX_MEMORY_MB sets", async (t) => {
    const name = await app.install(ALLOCATOR);
    assert.equal(await agent.call(name, { mb: 100 }), 100);
    assert.match(await agent.failure(name, { mb: 150 }), /the memory limit is 128 MB/);

    const own = await startOwn(t, { ARCHITECT_SANDBOX_MEMORY_MB: "48" });
    await own.install({ ...ALLOCATOR, name });
    assert.equal(await own.agent.call(name, { mb: 24 }), 24);
    assert.match(await own.agent.failure(name, { mb: 100 }), /the memory limit is 48 MB/);
  });

  test("a large heap takes few huge pages, whose freed parts the memory limit does not count", async (t) => {
    const own = await startOwn(t);
    const code = `const kept = Array.from({ length: 300 }, () => new Array(17_000).fill(1.5));
      console.log("full");
      for (;;) kept[0][0]++;`;
    const name = await own.install({ code, timeout_ms: 60_000 });
    const { run_id: id } = await own.human("run_tool", { name, background: true });
    await eventually(async () => assert.deepEqual((await own.human("get_run", { id })).logs, ["[LOG] full"]));
    const mappings = readFileSync(`/proc/${await spinningRunOf(own.agent.pid)}/smaps`, "utf8").split(/^Size:/m);
    const hugeKb = mappings
      .filter((lines) => /^VmFlags:.* hg/m.test(lines))
      .reduce((sum, lines) => sum + parseInt(lines), 0);
    // Eight of its own, and what it shares with its parent.
    assert.ok(hugeKb <= 26 * 1024, `${hugeKb} KB`);
  });

  test("endless recursion is an ordinary error", async () => {
    const name = await app.install({ code: "const down = (n) => down(n + 1) + 1; return down(0)" });
    assert.match(await agent.failure(name), /call stack size exceeded|stack overflow/i);
  });

  test("a 20 MB result is refused by the name of its limit", async () => {
    const name = await app.install({ code: `return "x".repeat(20e6)`, timeout_ms: 60_000 });
    assert.match(await agent.failure(name), /The result is 19\.1 MB, over the size limit of 12 MB/);
  });

  for (const [what, count, width] of [
    ["50,000 log lines", 50_000, 10],
    ["100 very long log lines", 100, 20_000],
  ]) {
    test(`${what} are cut at the log limit, and the run still succeeds`, async () => {
      const code = `for (let n = 0; n < ${count}; n++) console.log("x".repeat(${width})); return "done"`;
      const reply = await agent.raw(await app.install({ code, timeout_ms: 60_000 }));
      assert.equal(reply.content[0].text, `"done"`);
      assert.match(textOf(reply), /The log limit of 1000 lines or 256 KB was reached/);
      assert.ok(textOf(reply).length < 8000);
    });
  }
});

describe("a pool of one", () => {
  let small;
  before(async () => (small = await App.start({ ARCHITECT_SANDBOX_POOL: "1" })));
  after(() => small.stop());

  test("callTool goes ten deep and no further", async () => {
    const code = `return params.left === 0 ? 0 : 1 + (await callTool("descend", { left: params.left - 1 }))`;
    await small.install({ name: "descend", code });
    assert.equal(await small.agent.call("descend", { left: 10 }), 10);
    assert.match(await small.agent.failure("descend", { left: 11 }), /depth limit of 10/);
  });

  test("a cycle is an error that names the chain", async () => {
    await small.install({ name: "ping", code: `return callTool("pong")` });
    await small.install({ name: "pong", code: `return callTool("ping")` });
    assert.match(await small.agent.failure("ping"), /depth limit of 10: (ping → pong → ){5}ping → pong\n/);
  });

  for (const [width, depth] of [
    [200, 1],
    [4, 3],
    [2, 7],
  ]) {
    test(`calls ${width} wide and ${depth} deep all finish`, async () => {
      const name = `fan_${width}`;
      const code = `if (params.depth === 0) return 1;
        const calls = Array.from({ length: ${width} }, () => callTool("${name}", { depth: params.depth - 1 }));
        return (await Promise.all(calls)).reduce((sum, leaves) => sum + leaves)`;
      await small.install({ name, code, timeout_ms: 50_000 });
      assert.equal(await small.agent.call(name, { depth }), width ** depth);
    });
  }

  test("runs that wait leave the pool to others", async () => {
    const name = await small.install(SLEEPER);
    const calls = [1, 2, 3].map(() => small.agent.failure(name));
    const runs = await untilRunning(small.agent, name, 3);
    assert.equal(await small.agent.evaluate("return 1"), 1);
    for (const { id } of runs) await small.agent.act("run", "cancel_run", { id });
    assert.deepEqual(await Promise.all(calls), Array(3).fill("Execution Error: The run was cancelled."));
  });

  test("a run that computes holds the pool until it ends", async () => {
    const [spinner, quick] = [await small.install(SPINNER), await small.install({ code: "return 1" })];
    const spinning = small.agent.failure(spinner);
    await spinningRunOf(small.agent.pid);
    const queued = small.agent.call(quick);
    await untilRunning(small.agent, quick);
    await small.agent.act("run", "cancel_run", { id: (await untilRunning(small.agent, spinner))[0].id });
    assert.equal(await queued, 1);
    await spinning;
  });
});

describe("processes", () => {
  test("a run's process does not outlive its deadline", async () => {
    const calling = agent.failure(await app.install({ ...SPINNER, timeout_ms: 3000 }));
    const run = await spinningRunOf(agent.pid);
    assert.match(await calling, /timed out/);
    await untilGone([run]);
  });

  test("cancel_run, from any replica, ends a run and the calls below it", async () => {
    const callee = await app.install(SPINNER);
    const caller = await app.install({ code: `return callTool("${callee}")`, timeout_ms: 600_000 });
    const calling = agent.failure(caller);
    const run = await spinningRunOf(agent.pid);
    const [{ id }] = await untilRunning(agent, caller);
    await app.operate(["action", "cancel_run", "--id", id]);
    assert.match(await calling, /cancelled/);
    await untilGone([run]);
    for (const name of [caller, callee]) {
      await eventually(async () => assert.equal((await agent.lastRun(name)).status, "cancelled"));
    }
    assert.match(await agent.refusal("run", "cancel_run", { id }), /has ended already/);
  });

  const ENDINGS = {
    "a closed stdin": (server) => server.stdin.end(),
    SIGTERM: (server) => server.kill("SIGTERM"),
    "kill -9": (server) => server.kill("SIGKILL"),
  };
  for (const [ending, end] of Object.entries(ENDINGS)) {
    test(`the server and a spinning run both end on ${ending}`, async (t) => {
      const name = await app.install(SPINNER);
      const server = spawn(ARCHITECT, ["stdio"], { env: app.env, stdio: ["pipe", "pipe", "ignore"] });
      t.after(() => server.kill("SIGKILL"));
      const say = (message) => server.stdin.write(`${JSON.stringify({ jsonrpc: "2.0", ...message })}\n`);
      const clientInfo = { name: "by-hand", version: "1" };
      say({ id: 1, method: "initialize", params: { protocolVersion: "2025-11-25", capabilities: {}, clientInfo } });
      await once(server.stdout, "data");
      say({ method: "notifications/initialized" });
      say({ id: 2, method: "tools/call", params: { name } });
      await spinningRunOf(server.pid);
      const started = [server.pid, ...jailsOf(server.pid).all];
      end(server);
      await untilGone(started);
    });
  }

  test("a killed jail fails only the run inside it, and is replaced", async (t) => {
    const own = await startOwn(t);
    const calling = own.agent.failure(await own.install(SPINNER));
    await spinningRunOf(own.agent.pid);
    const { nsjails, all } = jailsOf(own.agent.pid);
    process.kill(nsjails[0], "SIGKILL");
    assert.match(await calling, /ended without a result/);
    await untilGone(all);
    for (let run = 0; run < 6; run++) assert.equal(await own.agent.evaluate("return 1"), 1);
  });

  test("a jail is replaced after ARCHITECT_SANDBOX_MAX_EXEC runs, once its last run has ended", async (t) => {
    const own = await startOwn(t, { ARCHITECT_SANDBOX_MAX_EXEC: "5" });
    const [spinner, quick] = [await own.install(SPINNER), await own.install({ code: "return 1" })];
    const calling = own.agent.failure(spinner);
    const run = await spinningRunOf(own.agent.pid);
    const worker = Number(statusOf(run).PPid);
    for (let count = 0; count < 12; count++) assert.equal(await own.agent.call(quick), 1);
    assert.ok(isAlive(run));
    await own.agent.act("run", "cancel_run", { id: (await untilRunning(own.agent, spinner))[0].id });
    assert.match(await calling, /cancelled/);
    await untilGone([worker]);
  });
});
