// Clocks, statistics, and what a tree of processes holds.
import { readFileSync, readdirSync, statfsSync } from "node:fs";
import { cpus, loadavg, tmpdir } from "node:os";
import { setTimeout as sleep } from "node:timers/promises";

const TMPFS = 0x01021994;
/** Long enough for a server to finish what it does after its replies. */
export const SETTLE_MS = 150;

export function percentile(numbers, share) {
  return numbers.toSorted((a, b) => a - b)[Math.min(Math.floor(numbers.length * share), numbers.length - 1)];
}

export const median = (numbers) => percentile(numbers, 0.5);

export async function timed(work) {
  const start = performance.now();
  await work();
  return performance.now() - start;
}

let lastNumber = 0;

/** A new one each time, so that no answer can come from a cache. */
export const freshNumber = () => ++lastNumber;

/** Does `work` one at a time for `ms`, and gives the time of each. */
export async function latencies(ms, work, pauseMs = 0) {
  const [times, end] = [[], performance.now() + ms];
  do {
    if (pauseMs > 0) await sleep(pauseMs);
    times.push(await timed(() => work(freshNumber())));
  } while (performance.now() < end);
  return times;
}

/** Keeps `inFlight` going for `ms`. The time that the last ones need counts too. */
export async function perSecond(ms, inFlight, work) {
  const start = performance.now();
  const lanes = await Promise.all(Array.from({ length: inFlight }, () => latencies(ms, work)));
  return lanes.flat().length / ((performance.now() - start) / 1000);
}

/** A process may end at any moment. */
function unlessGone(read, fallback) {
  try {
    return read();
  } catch (error) {
    if (["ENOENT", "ESRCH"].includes(error.code)) return fallback;
    throw error;
  }
}

const numberIn = (path, pattern) => Number(unlessGone(() => readFileSync(path, "utf8"), "").match(pattern)?.[1] ?? 0);

/** What `roots` and all below them hold. PSS counts a shared page once in all. */
export function footprintOf(...roots) {
  const pids = readdirSync("/proc").map(Number).filter(Boolean);
  const parents = new Map(pids.map((pid) => [pid, numberIn(`/proc/${pid}/status`, /^PPid:\s*(\d+)/m)]));
  const treeOf = (top) => [top, ...pids.filter((pid) => parents.get(pid) === top).flatMap(treeOf)];
  const tree = roots.flatMap(treeOf);
  const sum = (some, measure) => some.reduce((total, pid) => total + measure(pid), 0);
  const mebibytesOf = (pid) => numberIn(`/proc/${pid}/smaps_rollup`, /^Pss:\s*(\d+)/m) / 1024;
  return {
    processes: tree.length,
    mebibytes: sum(tree, mebibytesOf),
    rootMebibytes: sum(roots, mebibytesOf),
    descriptors: sum(tree, (pid) => unlessGone(() => readdirSync(`/proc/${pid}/fd`).length, 0)),
  };
}

/** Three significant digits, but all of a whole part. */
export const figure = (number) =>
  number >= 100 ? Math.round(number).toLocaleString("en") : number.toFixed(number >= 10 ? 1 : 2);

/** The first cell goes to the left of its column, and the others to the right. */
export function printRow(widths, cells) {
  const padded = cells.map((cell, column) => `${cell}`[column === 0 ? "padEnd" : "padStart"](widths[column]));
  console.log(padded.join("").trimEnd());
}

export const sandboxSettings = Object.fromEntries(
  Object.entries(process.env).filter(([name]) => name.startsWith("ARCHITECT_SANDBOX_")),
);

export function printMachine() {
  console.log(`${cpus().length} cores of ${cpus()[0].model}, load ${loadavg()[0].toFixed(2)}, Node ${process.version}`);
  for (const setting of Object.entries(sandboxSettings)) console.log(setting.join("="));
  if (statfsSync(tmpdir()).type === TMPFS)
    console.log(`${tmpdir()} is in memory, so commits cost nothing. Set TMPDIR.`);
}
