// Times Architect from outside over MCP stdio, alone or in turns with other servers, and checks every answer.
import { resolve } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { parseArgs } from "node:util";
import { App } from "../support/app.mjs";
import { startRegistry } from "../support/registry.mjs";
import { Installation } from "./lib/installation.mjs";
import { SETTLE_MS, figure, printMachine, printRow } from "./lib/measures.mjs";
import { PEERS } from "./lib/peers.mjs";
import { WORKLOADS } from "./lib/workloads.mjs";

const USAGE = `Usage: TEST_BIN_DIR=target/release node tests/bench/compare.mjs [OPTIONS] [WORKLOAD...]

Workloads: ${Object.keys(WORKLOADS).join(", ")}. All by default.

  --against COMMAND   Starts the original, or another build of Architect, on stdio. It is run in a temporary folder, so
                      give whole paths. It must have no tools yet, and the original needs lodash installed.
  --executor PROGRAM  The program of the npm package executor
  --workerd PROGRAM   The program of the npm package workerd
  --rounds 4          Turns that count for each server, after one that warms it up
  --seconds 1         The length of a usual turn

The original listens on every interface, so compare inside a network namespace, as root:
  unshare --net sh -c 'ip link set lo up && node tests/bench/compare.mjs --against ...'`;

const TOOLS = 100;
const TARGET_OVER_PEERS = 2;
const WIDTHS = [46, 16, 16, 14, 16, 8, 8];

const text = (fallback) => ({ type: "string", default: fallback });
const { values: options, positionals } = parseArgs({
  allowPositionals: true,
  options: {
    against: text(""),
    executor: text(""),
    workerd: text(""),
    rounds: text("4"),
    seconds: text("1"),
    help: { type: "boolean" },
  },
});
const [rounds, turnMs] = [Number(options.rounds), options.seconds * 1000];
if (options.help || !(rounds >= 1 && turnMs > 0) || positionals.some((name) => !Object.hasOwn(WORKLOADS, name))) {
  console.error(USAGE);
  process.exit(options.help ? 0 : 2);
}
const chosen = Object.entries(WORKLOADS).filter(([name]) => positionals.length === 0 || positionals.includes(name));

/** Architect comes first. */
async function startSides(owner) {
  const settings = { npm_config_registry: (await startRegistry(owner)).url };
  const sides = [Object.assign(await Installation.architect(owner, settings), { label: "Architect" })];
  if (options.against) {
    sides.push(Object.assign(await Installation.start(owner, options.against, settings), { label: "The other" }));
  }
  for (const side of sides) {
    for (let n = 1; n < TOOLS; n++) await side.install({ name: `scale_${n}`, code: `return params.a * ${n};` });
  }
  for (const [label, start] of Object.entries(PEERS)) {
    if (options[label]) sides.push({ ...(await start(owner, resolve(options[label]))), label, isPeer: true });
  }
  return sides;
}

/** Gives each side's samples, round by round. A different side opens each round, so that drift falls on all alike. */
async function takeTurns(sides, workload) {
  const samples = new Map(sides.map((side) => [side, []]));
  for (const side of sides) await workload.warmUp?.(side);
  for (let round = 0; round <= rounds; round++) {
    for (let place = 0; place < sides.length; place++) {
      const side = sides[(round + place) % sides.length];
      await sleep(SETTLE_MS);
      const turn = await workload.turn(side, round === 0 ? turnMs / 2 : turnMs);
      if (round > 0) samples.get(side).push(turn);
    }
  }
  return samples;
}

const shown = (row, samples) => `${figure(row.summarise(samples.flat()))} ${row.unit}`;

function timesBetter({ summarise, moreIsBetter }, ours, theirs) {
  return moreIsBetter ? summarise(ours) / summarise(theirs) : summarise(theirs) / summarise(ours);
}

function printComparison(results, architect, other) {
  console.log();
  printRow(WIDTHS, ["Work", architect.label, other.label, "Times better", "By round", "Target"]);
  for (const { row, samples } of results.filter((result) => result.samples.has(other))) {
    const [ours, theirs] = [samples.get(architect), samples.get(other)];
    const ratio = timesBetter(row, ours.flat(), theirs.flat());
    const byRound = ours.map((turn, round) => timesBetter(row, turn, theirs[round]));
    const range = `${figure(Math.min(...byRound))} to ${figure(Math.max(...byRound))}`;
    const target = other.isPeer ? TARGET_OVER_PEERS : row.target;
    const verdict = target ? [target, ratio >= target ? "met" : "MISSED"] : [];
    printRow(WIDTHS, [row.label, shown(row, ours), shown(row, theirs), figure(ratio), range, ...verdict]);
  }
}

const owner = new App();
try {
  printMachine();
  const sides = await startSides(owner);
  const results = [];
  for (const [name, workload] of chosen) {
    if (process.stderr.isTTY) process.stderr.write(`${name}...`.padEnd(12) + "\r");
    const takingPart = sides.filter((side) => !side.isPeer || workload.suitsPeers);
    const tool = await workload.tool?.(owner);
    if (tool) for (const side of takingPart) await side.install(tool);
    const samples = await takeTurns(takingPart, workload);
    results.push(...workload.rows.map((row) => ({ row, samples })));
  }
  const [architect, ...others] = sides;
  if (!options.against) {
    for (const { row, samples } of results) printRow(WIDTHS, [row.label, shown(row, samples.get(architect))]);
  }
  for (const other of others) printComparison(results, architect, other);
} finally {
  await owner.stop();
}
