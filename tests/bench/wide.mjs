// Times each feature at a usual size and at ten times that, checking every answer, to show what grows faster than its job.
import { setTimeout as sleep } from "node:timers/promises";
import { parseArgs } from "node:util";
import { App } from "../support/app.mjs";
import { Architect } from "./lib/architect.mjs";
import { AREAS } from "./lib/areas.mjs";
import { SETTLE_MS, figure, median, printMachine, printRow } from "./lib/measures.mjs";

const USAGE = `Usage: TEST_BIN_DIR=target/release node tests/bench/wide.mjs [OPTIONS] [AREA...]

Areas: ${Object.keys(AREAS).join(", ")}. All by default.

  --nats     Runs each role as a process of its own, over NATS
  --scale 1  Shrinks the sizes, down to 0.1. That only shows that the benchmark works`;

const ROUNDS = 3;
const TURN_MS = 100;
/** How far a ratio may be over what its job allows before it is marked. Caches alone can cost this much. */
const TOLERANCE = 2;
const WIDTHS = [44, 14, 14, 8, 9, 10];

const { values: options, positionals } = parseArgs({
  allowPositionals: true,
  options: { nats: { type: "boolean" }, scale: { type: "string", default: "1" }, help: { type: "boolean" } },
});
const scale = Number(options.scale);
if (options.help || !(scale >= 0.1 && scale <= 1) || positionals.some((name) => !Object.hasOwn(AREAS, name))) {
  console.error(USAGE);
  process.exit(options.help ? 0 : 2);
}

/** The sizes take turns, so that a slow spell of the machine falls on both. Gives the median of each. */
async function takeTurns(sides, { measure, isOnce }) {
  const samples = sides.map(() => []);
  for (let round = 0; round < (isOnce ? 1 : ROUNDS); round++) {
    for (const [index, { architect, size }] of sides.entries()) {
      await sleep(SETTLE_MS);
      const end = performance.now() + (isOnce ? 0 : TURN_MS);
      do samples[index].push(await measure(architect, size));
      while (performance.now() < end);
    }
  }
  return samples.map(median);
}

async function measureArea(owner, area) {
  const usual = Math.ceil((area.size * scale) / 10);
  const sides = [];
  for (const size of [usual, usual * 10]) {
    const settings = await area.settings?.(owner, size);
    const architect = await Architect.open(owner, { overNats: options.nats, settings });
    await area.prepare?.(architect, size);
    sides.push({ architect, size });
  }
  console.log();
  printRow(WIDTHS, [
    `With this many ${area.unit}:`,
    ...sides.map(({ size }) => size.toLocaleString("en")),
    "Ratio",
    "Allowed",
  ]);
  for (const row of area.rows) {
    const figures = await takeTurns(sides, row);
    const ratio = figures[1] / figures[0];
    const mark = ratio > row.growth * TOLERANCE ? "OVER" : "";
    const shown = figures.map((each) => `${figure(each)} ${row.unit}`);
    printRow(WIDTHS, [`  ${row.label}`, ...shown, figure(ratio), row.growth, mark]);
  }
}

printMachine();
for (const name of positionals.length > 0 ? positionals : Object.keys(AREAS)) {
  const owner = new App();
  try {
    await measureArea(owner, AREAS[name]);
  } catch (error) {
    console.error(`${name} failed:`, error);
    process.exitCode = 1;
  } finally {
    await owner.stop();
  }
}
