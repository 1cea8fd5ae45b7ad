// The work that servers are compared on. Every server is given the same tools and the same calls.
import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer } from "node:http";
import { setTimeout as sleep } from "node:timers/promises";
import { inLanes } from "../../support/system.mjs";
import { SETTLE_MS, footprintOf, freshNumber, latencies, median, perSecond, percentile, timed } from "./measures.mjs";

const WARM_UP_CALLS = 1000;
const CREATES_IN_A_TURN = 25;
const STARTS_IN_A_TURN = 2;

const milliseconds = (label, target, share = 0.5) => ({
  label,
  target,
  unit: "ms",
  summarise: (times) => percentile(times, share),
});
const rate = (label, target) => ({ label, target, unit: "a second", summarise: median, moreIsBetter: true });

/** Answers /N with {"n":N}. */
export async function startEchoHost(owner) {
  const server = createServer(({ url }, response) =>
    response.setHeader("content-type", "application/json").end(`{"n":${url.slice(1)}}`),
  );
  await once(server.listen(0, "127.0.0.1"), "listening");
  owner.onStop(() => server.close().closeAllConnections());
  return `127.0.0.1:${server.address().port}`;
}

function makeSales(bytes) {
  const regions = ["north", "south", "east", "west", "centre"];
  const totals = Object.fromEntries(regions.map((region) => [region, 0]));
  const lines = ["id,region,product,quantity,cents"];
  for (let id = 0, size = 0; size < bytes; id++) {
    const [region, quantity, cents] = [regions[id % regions.length], 1 + (id % 9), 100 + ((id * 7919) % 9900)];
    totals[region] += quantity * cents;
    lines.push(`${id},${region},product-${id % 500},${quantity},${cents}`);
    size += lines.at(-1).length + 1;
  }
  return { csv: lines.join("\n"), totals };
}

const SALES = makeSales(1e6);

const TOTALS = {
  name: "totals",
  schema: { type: "object", properties: { csv: { type: "string" } }, required: ["csv"] },
  code: `const totals = {};
for (const line of params.csv.split("\\n").slice(1)) {
  const [, region, , quantity, cents] = line.split(",");
  totals[region] = (totals[region] ?? 0) + quantity * cents;
}
return totals;`,
};

async function totalSales({ server }, cents) {
  const totals = await server.call(TOTALS.name, { csv: `${SALES.csv}\n0,abroad,extra,1,${cents}` });
  assert.deepEqual(totals, { ...SALES.totals, abroad: cents });
}

async function repeat(count, measure) {
  const samples = [];
  while (samples.length < count) samples.push(await measure());
  return samples;
}

/**
 * `turn(side, ms)` gives samples, which each of `rows` sums up. A `target` is how many times better than the original
 * Architect aims to be. `tool` is installed first. They run in this order: the start comes first, so that memory is
 * that of a server which has been through the rest.
 */
export const WORKLOADS = {
  start: {
    rows: [milliseconds("Start to first result, with 100 tools", 5)],
    turn: (side) =>
      repeat(STARTS_IN_A_TURN, async () => {
        await side.stop();
        await sleep(SETTLE_MS);
        return await timed(() => side.start().then(() => side.add(freshNumber())));
      }),
  },
  trivial: {
    rows: [milliseconds("Trivial call, p50", 2), milliseconds("Trivial call, p99", 15, 0.99)],
    suitsPeers: true,
    // A server on a JIT compiler needs many calls to reach its speed.
    warmUp: (side) => inLanes(WARM_UP_CALLS, 1, () => side.add(freshNumber())),
    turn: (side, ms) => latencies(ms, (a) => side.add(a)),
  },
  pause: {
    rows: [milliseconds("Trivial call after a 25 ms pause, p50", 3)],
    turn: (side, ms) => latencies(ms, (a) => side.add(a), 25),
  },
  parallel: {
    rows: [rate("16 in flight", 2.6)],
    suitsPeers: true,
    turn: async (side, ms) => [await perSecond(ms, 16, (a) => side.add(a))],
  },
  waiting: {
    rows: [rate("100 in flight, each waiting 100 ms", 15)],
    tool: () => ({
      name: "add_later",
      code: "await new Promise((resolve) => setTimeout(resolve, 100)); return params.a + params.b;",
    }),
    turn: async (side, ms) => [await perSecond(ms, 100, (a) => side.add(a, "add_later"))],
  },
  fetch: {
    rows: [milliseconds("A tool that makes 10 loopback fetches", 2)],
    tool: async (owner) => {
      const host = await startEchoHost(owner);
      const code = `let n = params.a - 9;
for (let count = 0; count < 10; count++) n = (await fetch("http://${host}/" + n)).body.n + params.b;
return n;`;
      return { name: "add_by_fetching", capabilities: [`net:${host}`], code };
    },
    turn: (side, ms) => latencies(ms, (a) => side.add(a, "add_by_fetching")),
  },
  nested: {
    rows: [milliseconds("A tool that makes 40 callTools in turn", 2.5)],
    tool: () => ({
      name: "add_by_calling",
      dependencies: ["add"],
      code: `let n = params.a - 39;
for (let count = 0; count < 40; count++) n = await callTool("add", { a: n, b: params.b });
return n;`,
    }),
    turn: (side, ms) => latencies(ms, (a) => side.add(a, "add_by_calling")),
  },
  csv: {
    rows: [milliseconds("Totals from 1 MB of CSV passed as a parameter", 2)],
    tool: () => TOTALS,
    turn: (side, ms) => latencies(ms, (cents) => totalSales(side, cents)),
  },
  create: {
    rows: [milliseconds("Create with one test, then first call", 1.2)],
    // By count, so that the servers hold as many tools as each other.
    turn: (side) =>
      repeat(CREATES_IN_A_TURN, () => {
        const n = freshNumber();
        const tests = [{ name: "adds", input: { a: 2, b: 3 }, expect: 5 }];
        const tool = { name: `new_${n}`, code: `return params.a + params.b + ${n} - ${n};`, tests };
        return timed(() => side.install(tool).then(() => side.add(n, tool.name)));
      }),
  },
  memory: {
    rows: [{ label: "Memory of all processes after load (PSS)", target: 3, unit: "MiB", summarise: median }],
    turn: async (side) => {
      await inLanes(300, 16, () => side.add(freshNumber()));
      await sleep(SETTLE_MS);
      return [footprintOf(side.server.pid).mebibytes];
    },
  },
  lodash: {
    rows: [milliseconds("Trivial call, importing lodash, p50")],
    tool: () => ({ name: "add_with_lodash", imports: ["lodash"], code: "return lodash.sum([params.a, params.b]);" }),
    turn: (side, ms) => latencies(ms / 2, (a) => side.add(a, "add_with_lodash")),
  },
};
