// However a run is started, it meets the same validation, limits, rights and redaction, and leaves the same record.
import assert from "node:assert/strict";
import { after, before, describe, test } from "node:test";
import { textOf } from "./support/agent.mjs";
import { createWebhook, endedRun, hasEnded, listRuns, startOn } from "./support/stores.mjs";
import { eventually, loopbackServer } from "./support/system.mjs";

const SECRET = "a-value-that-no-caller-may-see";
const PARAMS = { n: 21 };

let app, api;
before(async () => {
  app = await startOn("SQLite");
  api = await loopbackServer(app, () => ({}));
  await app.human("set_secret", { name: "KEY", value: SECRET });
});
after(() => app.stop());

const automate = (action, args) => app.agent.act("automate", action, args);
const run = async (action, args) => textOf(await app.agent.raw("run", { action, args }));
const recordOf = async (id) => JSON.stringify(await endedRun(app, id));

async function pipelineOf(tool, name) {
  const steps = [{ tool, params: { n: "$input.n" } }];
  await app.agent.act("run", "create_pipeline", { name, description: "One step", steps });
  return name;
}

/** The record of the first run that `filter` finds, once there is one. */
const firstRecord = (filter) => eventually(async () => recordOf((await listRuns(app, filter))[0].id));

/** What each is recorded as, and how it is set up for a tool. That gives a function that fires it and tells all that came back. */
const TRIGGERS = {
  "an MCP call": ["call", (name) => async () => textOf(await app.agent.raw(name, PARAMS))],
  run_tool: ["call", (name) => () => run("run_tool", { name, params: PARAMS })],
  callTool: [
    "call_tool",
    (name) => () => run("execute_code", { code: `return callTool("${name}", params)`, params: PARAMS }),
  ],
  "a background run": [
    "background",
    (name) => async () => {
      const reply = await app.agent.raw("run", {
        action: "run_tool",
        args: { name, params: PARAMS, background: true },
      });
      return reply.isError ? textOf(reply) : recordOf(JSON.parse(reply.content[0].text).run_id);
    },
  ],
  "a batch": ["batch", (tool_name) => () => run("batch_execute", { tool_name, inputs: [PARAMS] })],
  "an alias": [
    "alias",
    async (name) => {
      await app.agent.act("run", "create_alias", { alias: `${name}_alias`, target_tool: name, preset_params: PARAMS });
      return () => run("execute_alias", { alias: `${name}_alias` });
    },
  ],
  "a pipeline": [
    "pipeline",
    async (tool) => {
      const name = await pipelineOf(tool, `${tool}_once`);
      return () => run("execute_pipeline", { name, input: PARAMS });
    },
  ],
  "a continuous pipeline": [
    "pipeline",
    async (tool) => {
      const name = await pipelineOf(tool, `${tool}_again`);
      return async () => {
        await automate("start_pipeline", { name, input: PARAMS, pause_seconds: 3600 });
        return firstRecord({ tool_name: `pipeline:${name}` });
      };
    },
  ],
  "a schedule": [
    "schedule",
    async (tool_name) => {
      const { id } = await automate("create_schedule", { tool_name, cron: "0 0 29 2 *", params: PARAMS });
      return async () => {
        await app.runSql(`UPDATE entries SET due_at = ${Date.now()} WHERE name = '${id}';`);
        return firstRecord({ tool_name, trigger: "schedule" });
      };
    },
  ],
  "a webhook": [
    "webhook",
    async (tool_name) => {
      const { deliver } = await createWebhook(app, { tool_name });
      return async () =>
        JSON.stringify((await deliver(PARAMS)).body) + (await firstRecord({ tool_name, trigger: "webhook" }));
    },
  ],
  "a queued webhook": [
    "webhook",
    async (tool_name) => {
      const { deliver } = await createWebhook(app, { tool_name, path: `${tool_name}/queued`, respond: "queued" });
      return async () => recordOf((await deliver(PARAMS)).body.run_id);
    },
  ],
};

const schemaOf = (n) => ({ type: "object", properties: { n, unit: { type: "string", default: "kg" } } });

/**
 * `change` is made once the triggers are set up. `told` is in what comes back, and `record` is part of the tool's
 * record. With no `record`, the tool is not admitted.
 */
const CASES = {
  "a run is recorded whole, with the schema's defaults": {
    tool: () => ({
      code: `console.log("doubling"); return params.n * 2 + params.unit`,
      schema: schemaOf({ type: "number" }),
    }),
    told: /42kg/,
    record: {
      status: "succeeded",
      version: 1,
      params: { n: 21, unit: "kg" },
      result: "42kg",
      logs: ["[LOG] doubling"],
    },
  },
  "params are validated": {
    tool: () => ({ code: `console.log("ran"); return 1` }),
    change: (name) => app.agent.act("tool", "update_tool", { name, schema: schemaOf({ type: "number", maximum: 10 }) }),
    told: /Invalid params/,
    record: { status: "failed", version: 2, kind: "invalid_params", logs: [] },
  },
  "the result is validated": {
    tool: () => ({ code: `return "text"`, returns_schema: { type: "number" } }),
    told: /does not match returns_schema/,
    record: { status: "failed", kind: "invalid_result", result: undefined },
  },
  "the timeout holds": {
    tool: () => ({ code: "await new Promise((resolve) => setTimeout(resolve, 60_000)); return 1", timeout_ms: 100 }),
    told: /100 ?ms/,
    record: { status: "failed", kind: "timeout" },
  },
  "the rate limit holds": {
    tool: () => ({ code: `console.log("ran"); return 1`, rate_limit_per_hour: 1 }),
    change: (name) => app.agent.call(name),
    told: /Rate limit/,
    record: { status: "failed", kind: "rate_limit", logs: [] },
  },
  "what was not granted is refused": {
    tool: () => ({ code: `return fetch("${api.url}/other")`, capabilities: [`net:${api.host}#GET/granted`] }),
    told: /net:127\.0\.0\.1/,
    record: { status: "failed", verdicts: ["refused"] },
  },
  "a revoked approval stops the tool": {
    tool: () => ({ code: `return fetch("${api.url}/")`, capabilities: [`net:${api.host}`] }),
    change: (name) => app.human("revoke_permissions", { name }),
    told: /approval/,
  },
  "a secret is redacted from the result and the logs": {
    tool: () => ({ code: `const key = await secrets.get("KEY"); console.log(key); return { key }` }),
    told: /\[REDACTED:KEY\]/,
    record: { status: "succeeded", result: { key: "[REDACTED:KEY]" }, logs: ["[LOG] [REDACTED:KEY]"] },
  },
  "a secret is redacted from an error": {
    tool: () => ({ code: `throw new Error("Bad key " + (await secrets.get("KEY")))` }),
    told: /Bad key \[REDACTED:KEY\]/,
    record: { status: "failed", kind: "thrown" },
  },
};

describe("through every trigger", { concurrency: true }, () => {
  for (const [what, { tool, change, told, record }] of Object.entries(CASES)) {
    test(what, { concurrency: 1 }, async (t) => {
      const name = await app.install(tool());
      const armed = [];
      for (const [way, [trigger, setUp]] of Object.entries(TRIGGERS)) armed.push([way, trigger, await setUp(name)]);
      await change?.(name);

      for (const [way, trigger, fire] of armed) {
        await t.test(way, async () => {
          const earlier = new Set((await listRuns(app, { tool_name: name })).map(({ id }) => id));
          const reply = await fire();
          assert.match(reply, told);
          const runs = (await listRuns(app, { tool_name: name })).filter(({ id }) => !earlier.has(id));
          assert.ok(!JSON.stringify([reply, runs]).includes(SECRET));
          assert.ok(runs.every(hasEnded));
          assert.equal(api.requests.length, 0);
          if (!record) return assert.ok(runs.every(({ status }) => status === "failed"));

          assert.equal(runs.length, 1);
          const whole = await app.human("get_run", { id: runs[0].id });
          assert.ok(!JSON.stringify(whole).includes(SECRET));
          const seen = { ...whole, kind: whole.failure?.kind, verdicts: whole.requests.map(({ verdict }) => verdict) };
          const expected = { ...record, trigger, actor: "stdio:test-client" };
          assert.deepEqual(Object.fromEntries(Object.keys(expected).map((key) => [key, seen[key]])), expected);
        });
      }
    });
  }
});
