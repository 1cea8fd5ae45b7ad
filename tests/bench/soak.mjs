// Keeps a mixed load on Architect, checking every answer, and prints what it holds and how fast it is as time passes.
import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import { statSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { parseArgs } from "node:util";
import { App } from "../support/app.mjs";
import { startRegistry } from "../support/registry.mjs";
import { Architect } from "./lib/architect.mjs";
import { figure, latencies, median, percentile, printMachine, printRow } from "./lib/measures.mjs";
import { WORKLOADS } from "./lib/workloads.mjs";

const USAGE = `Usage: TEST_BIN_DIR=target/release node tests/bench/soak.mjs [--nats] MINUTES

  --nats  Runs each role as a process of its own, over NATS`;

/** Between lines the load stops, so that each sample finds the server in the same state. */
const REST_MS = 500;
const MOST_LINES = 30;
const SHORTEST_PERIOD_MS = 10_000;
const TRIVIAL_PAUSE_MS = 5;

const { values: options, positionals } = parseArgs({ allowPositionals: true, options: { nats: { type: "boolean" } } });
const totalMs = positionals[0] * 60_000;
if (!(totalMs > 0)) {
  console.error(USAGE);
  process.exit(2);
}

const TOOLS = [
  { name: "fail", code: "console.log('failing'); throw new Error(`No ${params.a}`);" },
  { name: "spin", code: "for (;;);", timeout_ms: 100 },
  { name: "remember", code: "await state.set('last', params.a); return (await state.get('last')) + params.b;" },
  { name: "echo", schema: { type: "object" }, code: "return params.text;" },
  {
    name: "add_by_program",
    capabilities: ["child_process:expr"],
    code: "return Number((await exec('expr', [`${params.a}`, '+', `${params.b}`])).stdout);",
  },
];

/** Gives each kind of work, after the milliseconds for which it rests between turns. */
async function prepare(owner, it) {
  const shared = await Promise.all(["waiting", "fetch", "nested", "lodash"].map((name) => WORKLOADS[name].tool(owner)));
  for (const tool of [...TOOLS, ...shared]) await it.install({ timeout_ms: 60_000, ...tool });
  const deliver = await it.webhookFor("add");
  const steps = ["$input.a", "$prev.result", "$prev.result"].map((a) => ({ tool: "add", params: { a, b: 1 } }));
  await it.rest("create_pipeline", { name: "add_three", description: "Adds three", steps });
  await it.rest("create_schedule", { tool_name: "add", params: { a: 1, b: 1 }, cron: "* * * * * *" });

  const adding = (call) => async (a) => assert.equal(await call({ a, b: 1 }), a + 1);
  const failing = (name, pattern) => (a) => assert.rejects(it.server.call(name, { a, b: 1 }), pattern);
  const pipeline = (background) => async (a) =>
    assert.equal(await it.resultOf("execute_pipeline", { name: "add_three", input: { a }, background }), a + 3);

  async function batch(a) {
    const inputs = Array.from({ length: 10 }, (_, b) => ({ a, b }));
    const { results } = await it.resultOf("batch_execute", { tool_name: "add", inputs });
    assert.deepEqual(
      results,
      inputs.map(({ b }) => ({ result: a + b })),
    );
  }

  async function toolsLife(n) {
    const name = `brief_${n}`;
    await it.install({ name, code: `return ${n};`, tests: [{ name: "gives", input: { a: 1, b: 1 }, expect: n }] });
    await it.server.act("tool", "update_tool", { name, code: `return params.a + 1 + ${n} - ${n};`, tests: [] });
    await it.add(n, name);
    assert.equal((await it.server.act("find", "search_tools", { query: name })).matches[0].tool.name, name);
    await it.server.act("tool", "delete_tool", { name });
  }

  async function redact() {
    const [value, filler] = [randomUUID(), "word ".repeat(20_000)];
    await it.rest("set_secret", { name: "TOKEN", value });
    assert.ok((await it.callOverRest("echo", { text: filler + value })) === `${filler}[REDACTED:TOKEN]`);
  }

  return [
    [20, adding((params) => it.callOverHttp("add", params))],
    [20, adding((params) => it.callOverRest("add", params))],
    [20, adding(deliver)],
    [2000, adding((params) => it.callByCommand("add", params))],
    [100, async (a) => assert.equal(await it.resultOf("execute_code", { code: `return ${a};` }), a)],
    [100, (a) => it.add(a, "remember")],
    [500, (a) => it.add(a, "add_by_program")],
    ...shared.map(({ name }) => [250, (a) => it.add(a, name)]),
    [100, failing("fail", /No \d+/)],
    [2000, failing("spin", /timed out/i)],
    [200, pipeline(false)],
    [200, pipeline(true)],
    [500, batch],
    [500, toolsLife],
    [1000, redact],
    [500, async () => assert.ok((await it.rest("list_runs", { limit: 20 })).runs.length > 0)],
  ];
}

/** All but the last should stay level. Records are kept for days, so the database grows. */
const COLUMNS = ["Requests", "p50 ms", "p99 ms", "All MiB", "Server MiB", "Descriptors", "Processes", "Database MiB"];
const WIDTHS = [22, ...COLUMNS.map((title) => Math.max(title.length, 8) + 2)];
const printFigures = (label, figures) =>
  printRow(WIDTHS, [label, ...figures.map((each) => (Number.isInteger(each) ? each : figure(each)))]);

/** Gives the figures of COLUMNS. The times are those of a trivial call amid the load. */
async function loadFor(ms, it, kinds) {
  const all = [[TRIVIAL_PAUSE_MS, (a) => it.add(a)], ...kinds];
  const times = await Promise.all(all.map(([pauseMs, work]) => latencies(ms, work, pauseMs)));
  await sleep(REST_MS);
  const { mebibytes, rootMebibytes, descriptors, processes } = it.footprint();
  const bytesOf = (suffix) => statSync(join(it.app.dataDir, `architect.db${suffix}`)).size;
  const database = (bytesOf("") + bytesOf("-wal")) / 2 ** 20;
  const trivial = [median(times[0]), percentile(times[0], 0.99)];
  return [times.flat().length, ...trivial, mebibytes, rootMebibytes, descriptors, processes, database];
}

const owner = new App();
try {
  printMachine();
  const settings = { npm_config_registry: (await startRegistry(owner)).url };
  const architect = await Architect.open(owner, { overNats: options.nats, settings });
  const kinds = await prepare(owner, architect);
  printRow(WIDTHS, ["Minutes", ...COLUMNS]);
  const [start, lines] = [performance.now(), []];
  while (performance.now() - start < totalMs) {
    lines.push(await loadFor(Math.max(totalMs / MOST_LINES, SHORTEST_PERIOD_MS), architect, kinds));
    printFigures(((performance.now() - start) / 60_000).toFixed(1), lines.at(-1));
  }
  // The first third is left out, since caches and pools fill during it.
  const third = Math.floor(lines.length / 3);
  if (third > 0) {
    const medians = (some) => COLUMNS.map((_, column) => median(some.map((line) => line[column])));
    console.log();
    printFigures("Middle third, median", medians(lines.slice(-2 * third, -third)));
    printFigures("Last third, median", medians(lines.slice(-third)));
  }
} finally {
  await owner.stop();
}
