// Times what NATS adds to a call, what overload does to throughput, and how soon a cluster serves again after a fault.
// Usage: TEST_BIN_DIR=target/release node tests/bench/cluster.mjs [scale]
// A scale below 1, such as 0.1, only shows that the benchmark works.
import assert from "node:assert/strict";
import { cpus } from "node:os";
import { setTimeout as sleep } from "node:timers/promises";
import { App } from "../support/app.mjs";
import { connectBare } from "../support/bare-client.mjs";
import { Cluster } from "../support/cluster.mjs";
import { Load } from "../support/load.mjs";
import { startNats } from "../support/servers.mjs";
import { startService } from "../support/services.mjs";

const scaled = (count) => Math.ceil(count * Number(process.argv[2] ?? 1));
const report = (label, line) => console.log(`${label.padEnd(36)}${line}`);
const median = (numbers) => numbers.toSorted((a, b) => a - b)[numbers.length >> 1];

const settings = Object.entries(process.env).filter(([name]) => name.startsWith("ARCHITECT_SANDBOX_"));

/** Runs `work` with an owner for all that it starts. */
async function withOwner(work) {
  const owner = new App();
  try {
    await work(owner);
  } finally {
    await owner.stop();
  }
}

/** A trivial tool, over stdio and on SQLite whichever the bus. The call gives false if it was refused as busy. */
async function startAdder(owner, { overNats }) {
  const app = await App.create(Object.fromEntries(settings));
  owner.onStop(() => app.stop());
  if (overNats) {
    app.env.ARCHITECT_NATS_URL = (await startNats(app)).url;
    await startService(app, "sandbox-runner");
  }
  const call = await connectBare(app);
  await call("tool", {
    action: "create_tool",
    args: { name: "add", description: "Adds", code: "return params.n + 1" },
  });
  let count = 0;
  return async () => {
    const n = count++;
    const { isError, content } = await call("add", { n });
    if (isError) assert.match(content[0].text, /Try again in/);
    else assert.equal(content[0].text, `${n + 1}`);
    return !isError;
  };
}

/** The sides take turns, so that a slow spell of the machine falls on both. The first round warms up. */
async function medianLatencies(sides) {
  const times = sides.map(() => []);
  for (let round = 0; round <= 10; round++) {
    for (const [side, add] of sides.entries()) {
      for (let n = 0; n < scaled(300); n++) {
        const start = performance.now();
        assert.ok(await add());
        if (round > 0) times[side].push(performance.now() - start);
      }
    }
  }
  return times.map(median);
}

/** Counts the answers that come within `ms`, after a fifth of that to settle. `drive` calls until `isOver()`. */
async function measure(add, ms, drive) {
  const from = performance.now() + ms / 5;
  const isOver = () => performance.now() > from + ms;
  const [completed, refused] = [[], []];
  await drive(async () => {
    const start = performance.now();
    const outcomes = (await add()) ? completed : refused;
    if (performance.now() > from && !isOver()) outcomes.push(performance.now() - start);
  }, isOver);
  const perSecond = (outcomes) => Math.round((outcomes.length / ms) * 1000);
  return { completed: perSecond(completed), refused: perSecond(refused), refusalMs: median(refused) };
}

const keepInFlight = (count) => (call, isOver) => {
  const lane = async () => {
    while (!isOver()) await call();
  };
  return Promise.all(Array.from({ length: count }, lane));
};

/** Calls at this rate whatever the answers are, and heeds no retry hint. */
const offer = (perSecond) => async (call, isOver) => {
  const [start, calls] = [performance.now(), []];
  while (!isOver()) {
    const due = ((performance.now() - start) / 1000) * perSecond;
    while (calls.length < due) calls.push(call());
    await sleep(2);
  }
  await Promise.all(calls);
};

/** The number in flight at which the most calls complete. */
async function bestInFlight(add) {
  const tries = [];
  for (const inFlight of [4, 16, 64]) {
    tries.push({ inFlight, ...(await measure(add, scaled(3000), keepInFlight(inFlight))) });
  }
  return tries.toSorted((a, b) => b.completed - a.completed)[0].inFlight;
}

/** Peak and overload take turns too. */
async function reportOverload(label, add) {
  const [inFlight, rounds] = [await bestInFlight(add), []];
  for (let round = 0; round < 7; round++) {
    const peak = (await measure(add, scaled(2500), keepInFlight(inFlight))).completed;
    const overload = await measure(add, scaled(2500), offer(3 * peak));
    rounds.push({ peak, percent: Math.round((100 * overload.completed) / peak), ...overload });
  }
  const all = (name) => rounds.map((round) => round[name]);
  const [peak, percents] = [median(all("peak")), all("percent")];
  const range = `${Math.min(...percents)}% to ${Math.max(...percents)}%`;
  report(`Peak, ${label}`, `${peak} a second`);
  report("  offered three times that", `${median(all("completed"))} a second`);
  report("  share of the peak", `${median(percents)}%, by round ${range}`);
  report("  refused", `${median(all("refused"))} a second, p50 ${median(all("refusalMs"))?.toFixed(1)} ms`);
}

report("Machine", `${cpus().length} cores, ${cpus()[0].model}`);

await withOwner(async (owner) => {
  const sides = [await startAdder(owner, { overNats: false }), await startAdder(owner, { overNats: true })];
  const [alone, overNats] = await medianLatencies(sides);
  report("Trivial call, in one process", `p50 ${alone.toFixed(2)} ms`);
  report("Trivial call, through NATS", `p50 ${overNats.toFixed(2)} ms, ${(overNats - alone).toFixed(2)} ms more`);
  await reportOverload("in one process", sides[0]);
  await reportOverload("through NATS", sides[1]);
});

await withOwner(async (owner) => {
  const cluster = await Cluster.start(owner);
  const load = await Load.prepare(cluster);
  owner.onStop(() => load.stop());
  load.start();
  console.log("Until every kind of work is done again, after");
  for (const [what, fault] of Object.entries(cluster.faults)) {
    const times = [];
    for (let n = 0; n < scaled(5); n++) times.push(await load.survive(fault));
    report(`  ${what}`, `p50 ${median(times)} ms, most ${Math.max(...times)} ms`);
  }
});
