// Times schedules, pipelines and webhooks, checking every answer.
// Usage: TEST_BIN_DIR=target/release node tests/bench/automation.mjs [scale]
// A scale below 1, such as 0.01, only shows that the benchmark works.
import assert from "node:assert/strict";
import { once } from "node:events";
import { Agent, request } from "node:http";
import { cpus } from "node:os";
import { text } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import { createOn, listRuns, untilTakingWebhooks } from "../support/stores.mjs";
import { eventually, inLanes } from "../support/system.mjs";

const STEPS = 40;
const IN_FLIGHT = 16;

const scaled = (count) => Math.ceil(count * Number(process.argv[2] ?? 1));
const report = (label, line) => console.log(`${label.padEnd(36)}${line}`);

function spread(times) {
  const sorted = times.toSorted((a, b) => a - b);
  const at = (share) => sorted[Math.floor((sorted.length - 1) * share)].toFixed(1);
  return `p50 ${at(0.5)} ms, p99 ${at(0.99)} ms, most ${at(1)} ms`;
}

/** How long after their due time the tools' own code began. */
async function scheduleDelays(app, count) {
  await app.human("create_tool", { name: "clock", description: "Tells the time", code: "return Date.now()" });
  const due = new Date(Math.ceil((Date.now() + 2000 + count * 10) / 1000) * 1000);
  const cron = `${due.getUTCSeconds()} ${due.getUTCMinutes()} ${due.getUTCHours()} * * *`;
  await inLanes(count, 8, async () => {
    const { next_run } = await app.human("create_schedule", { tool_name: "clock", cron, timezone: "UTC" });
    assert.equal(next_run, due.toISOString(), "The schedules were not all made before they were due.");
  });
  // Asking sooner would take from the cores that are being measured.
  await sleep(due - Date.now() + 3000);
  return await eventually(async () => {
    const runs = await listRuns(app, { tool_name: "clock", status: "succeeded" });
    assert.equal(runs.length, count);
    return runs.map((run) => Number(run.preview) - due);
  });
}

async function pipelineTimes(app, count) {
  const times = [];
  for (let n = 0; n < count; n++) {
    const start = performance.now();
    assert.equal((await app.human("execute_pipeline", { name: "chain", input: { n } })).result, n + STEPS);
    times.push(performance.now() - start);
  }
  return times;
}

/** Through node:http, since fetch would take a good part of the two cores. */
async function deliveriesPerSecond(app, { path, secret }, count) {
  const agent = new Agent({ keepAlive: true });
  const options = {
    agent,
    method: "POST",
    headers: { "x-webhook-secret": secret, "content-type": "application/json" },
  };
  const start = performance.now();
  await inLanes(count, IN_FLIGHT, async (n) => {
    const [response] = await once(request(`${app.webhookUrl}/webhook${path}`, options).end(`{"n":${n}}`), "response");
    assert.equal(JSON.parse(await text(response)).result, n + 1);
  });
  const seconds = (performance.now() - start) / 1000;
  agent.destroy();
  return count / seconds;
}

const settings = Object.entries(process.env).filter(([name]) => name.startsWith("ARCHITECT_SANDBOX_"));
const app = await createOn("SQLite", Object.fromEntries(settings));
try {
  await app.serve();
  await app.human("create_tool", { name: "add_one", description: "Adds one", code: "return params.n + 1" });
  const step = (_, index) => ({ tool: "add_one", params: { n: index === 0 ? "$input.n" : "$prev.result" } });
  await app.human("create_pipeline", {
    name: "chain",
    description: "Adds",
    steps: Array.from({ length: STEPS }, step),
  });
  const webhook = await app.human("create_webhook", { tool_name: "add_one", path: "/add", rate_limit_per_minute: 1e7 });
  await untilTakingWebhooks(app);

  report("Machine", `${cpus().length} cores, ${cpus()[0].model}`);
  await pipelineTimes(app, scaled(10));
  report(`A pipeline of ${STEPS} steps`, spread(await pipelineTimes(app, scaled(100))));
  await deliveriesPerSecond(app, webhook, scaled(500));
  const rate = await deliveriesPerSecond(app, webhook, scaled(10_000));
  report(`Webhooks, ${IN_FLIGHT} in flight`, `${Math.round(rate)} a second`);
  report(`${scaled(1000)} schedules due together start`, spread(await scheduleDelays(app, scaled(1000))));
} finally {
  await app.stop();
}
