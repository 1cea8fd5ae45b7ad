// What an operator relies on: probes, metrics, logs, traces, stopping in good order, and behaviour under overload.
import assert from "node:assert/strict";
import { randomBytes } from "node:crypto";
import { after, before, describe, test } from "node:test";
import { App } from "./support/app.mjs";
import { startCollector } from "./support/collector.mjs";
import { functionTool } from "./support/function-tools.mjs";
import { bearer, send } from "./support/protocol.mjs";
import { startNats, useNatsAndPostgres } from "./support/servers.mjs";
import { otherPorts, spawnService, startService } from "./support/services.mjs";
import { createOn, endedRun, listRuns } from "./support/stores.mjs";
import { eventually, inLanes, loopbackServer } from "./support/system.mjs";

const ROLES = ["gateway", "sandbox-runner", "scheduler", "webhook", "marketplace"];
const LONG = 600_000;

/** Starts each role as `app[role]`, and connects `app.agent` with `app.agentToken`. */
async function startRoles(app, roles, settings) {
  if (!app.env.ARCHITECT_NATS_URL) app.env.ARCHITECT_NATS_URL = (await startNats(app)).url;
  app.agentToken = await app.token("agent", "agent");
  await Promise.all(roles.map(async (role) => (app[role] = await startService(app, role, settings))));
  app.agent = await app.connectHttp({ token: app.agentToken });
  return app;
}

async function createFor(t, settings) {
  const app = await createOn("SQLite", settings);
  t.after(() => app.stop());
  return app;
}

/** Installs `wait`, a tool whose runs stand at a gate until it opens, and then run `rest`. */
async function installGate(app, rest = "return 42") {
  const opened = Promise.withResolvers();
  const gate = await loopbackServer(app, () => opened.promise);
  const code = `await fetch("${gate.url}/"); ${rest}`;
  await app.install({ name: "wait", code, capabilities: [`net:${gate.host}`], timeout_ms: LONG });
  return {
    requests: gate.requests,
    open: () => opened.resolve({}),
    untilHolding: (count) => eventually(() => assert.equal(gate.requests.length, count)),
  };
}

async function hook(app, args, service = app.webhook) {
  const webhook = await app.agent.act("automate", "create_webhook", { path: args.respond ?? "result", ...args });
  await service.untilTakingWebhooks();
  return webhook;
}

test("an empty log filter counts as unset", async (t) => {
  const app = await createFor(t, { ARCHITECT_LOG: "" });
  const server = await app.serve();
  await app.human("create_tool", { name: "one", description: "Gives 1", code: "return 1" });
  await app.human("create_webhook", { tool_name: "one", path: "one" });
  await eventually(() => assert.match(server.output, /INFO Webhooks are taken/));
});

describe("services apart", () => {
  let app, servers, collector;
  before(async () => {
    app = await App.create({ ARCHITECT_LOG_FORMAT: "json" });
    servers = await useNatsAndPostgres(app);
    collector = await startCollector(app);
    await startRoles(app, ROLES, { OTEL_EXPORTER_OTLP_ENDPOINT: collector.url, OTEL_BSP_SCHEDULE_DELAY: "50" });
    await app.install({ name: "double", code: "return params.n * 2" });
    app.hooks = {
      result: await hook(app, { tool_name: "double" }),
      queued: await hook(app, { tool_name: "double", respond: "queued" }),
    };
  });
  after(() => app.stop());

  const run = (args, headers) =>
    app.gateway.post(app.agentToken, "run_tool", { name: "double", params: { n: 1 }, ...args }, headers);

  describe("metrics", () => {
    test("runs are counted by trigger and status, and timed", async () => {
      await app.install({ name: "throws", code: "throw new Error('no')" });
      for (const name of ["double", "double", "throws"]) await run({ name });
      await endedRun(app, (await run({ background: true })).body.run_id);
      const runs = (trigger, status) => app.gateway.metric("architect_runs_total", { trigger, status });
      await eventually(async () => {
        const counts = [runs("call", "succeeded"), runs("call", "failed"), runs("background", "succeeded")];
        assert.deepEqual(await Promise.all(counts), [2, 1, 1]);
        assert.equal(await app.gateway.metric("architect_run_seconds_bucket", { le: "+Inf" }), 4);
      });
    });

    test("actions are counted by outcome, and a name that is no action makes no series", async () => {
      for (const name of ["double", "absent"]) await app.gateway.post(app.agentToken, "get_tool_source", { name });
      await app.gateway.post(app.agentToken, "made_up_name");
      const { text, headers } = await app.gateway.probe("/metrics");
      assert.match(headers.get("content-type"), /^text\/plain/);
      assert.equal(text.match(/^architect_actions_total\{.*action="get_tool_source".*\} 1$/gm).length, 2);
      assert.doesNotMatch(text, /made_up_name/);
    });

    test("deliveries are counted by status", async () => {
      await app.webhook.deliver(app.hooks.result, { n: 1 });
      await app.webhook.deliver({ ...app.hooks.result, secret: "wrong" });
      for (const status of [200, 401]) {
        assert.equal(await app.webhook.metric("architect_webhook_deliveries_total", { status }), 1);
      }
    });

    test("the scheduler counts its claims", async () => {
      const { id } = await app.human("create_schedule", { tool_name: "double", params: { n: 1 }, cron: "0 0 29 2 *" });
      await servers.postgres.query(`UPDATE entries SET due_at = ${Date.now()} WHERE name = '${id}';`);
      await eventually(async () => assert.equal(await app.scheduler.metric("architect_schedule_claims_total"), 1));
    });

    test("they are not on the public port", async () => {
      assert.doesNotMatch((await send(app, "GET", "/metrics")).text, /architect_runs_total/);
    });
  });

  describe("traces", () => {
    const callTool = (params, headers) =>
      send(app, "POST", "/mcp", {
        headers: { ...bearer(app.agentToken), ...headers },
        body: {
          jsonrpc: "2.0",
          id: 1,
          method: "tools/call",
          params: { name: "double", arguments: { n: 1 }, ...params },
        },
      });
    const THROUGH_GATEWAY = ["architect-sandbox-runner", "architect-gateway"];
    const THROUGH_WEBHOOK = [...THROUGH_GATEWAY, "architect-webhook"];

    /** The services that the trace went through, from the runner up to the caller's span. */
    function pathOf(traceId, callerId) {
      const spans = collector.spans.filter((span) => span.traceId === traceId);
      const services = new Set();
      for (let span = spans.find(({ service }) => service === THROUGH_GATEWAY[0]); ;) {
        assert.ok(span, `A span is missing from ${JSON.stringify(spans)}`);
        services.add(span.service);
        const { parentSpanId } = span;
        if (parentSpanId === callerId) return [...services];
        span = spans.find(({ spanId }) => spanId === parentSpanId);
      }
    }

    for (const [what, start, services = THROUGH_GATEWAY] of [
      ["a REST call", (traceparent) => run({}, { traceparent })],
      ["a background run", (traceparent) => run({ background: true }, { traceparent })],
      ["an MCP call with a header", (traceparent) => callTool({}, { traceparent })],
      ["an MCP call with _meta", (traceparent) => callTool({ _meta: { traceparent } })],
      ["a webhook", (traceparent) => app.webhook.deliver(app.hooks.result, { n: 1 }, { traceparent }), THROUGH_WEBHOOK],
      [
        "a queued webhook",
        (traceparent) => app.webhook.deliver(app.hooks.queued, { n: 1 }, { traceparent }),
        THROUGH_WEBHOOK,
      ],
    ]) {
      test(`${what} continues its caller's trace down to the runner`, async () => {
        const [traceId, callerId] = [16, 8].map((bytes) => randomBytes(bytes).toString("hex"));
        await start(`00-${traceId}-${callerId}-01`);
        await eventually(() => assert.deepEqual(pathOf(traceId, callerId), services));
      });
    }

    test("a call with a broken header starts a trace, which has its run's id and its callee, and no params", async () => {
      await app.install({ name: "outer", code: `return callTool("double", { n: params.note.length })` });
      const { body } = await run({ name: "outer", params: { note: "private-note" } }, { traceparent: "broken" });
      const [callee] = (await listRuns(app, { trigger: "call_tool" })).filter((each) => each.parent_id === body.run_id);
      const traceOf = (id) => collector.spans.find((span) => Object.values(span.attributes).includes(id)).traceId;
      await eventually(() => {
        assert.deepEqual(pathOf(traceOf(body.run_id), ""), THROUGH_GATEWAY);
        assert.equal(traceOf(callee.id), traceOf(body.run_id));
      });
      assert.ok(!collector.requests.some((request) => request.body.includes("private-note")));
    });
  });

  describe("probes", () => {
    const CHECKS = {
      gateway: ["bus", "database"],
      "sandbox-runner": ["bus", "jail"],
      scheduler: ["bus", "database"],
      webhook: ["bus", "database"],
      marketplace: ["bus"],
    };
    const health = async (role) => (await app.cli(["health"], { settings: app[role].env })).code;

    /** Each service is unready exactly if it depends on what is `down`, and says so. All stay live. */
    const untilReporting = (down) =>
      Promise.all(
        ROLES.map(async (role) => {
          const ready = !CHECKS[role].includes(down);
          const checks = Object.fromEntries(CHECKS[role].map((name) => [name, name !== down]));
          await eventually(async () => {
            const { checks: all, ...rest } = await app[role].readiness();
            const seen = Object.fromEntries(CHECKS[role].map((name) => [name, all[name]]));
            assert.deepEqual({ ...rest, checks: seen }, { status: ready ? 200 : 503, ready, checks }, role);
          }, 60_000);
          assert.equal((await app[role].probe("/live")).status, 200);
          assert.equal(await health(role), ready ? 0 : 1, role);
        }),
      );

    for (const [check, server] of [
      ["bus", "nats"],
      ["database", "postgres"],
    ]) {
      test(`readiness and \`architect health\` follow the ${check} down and up`, async () => {
        await servers[server].stop();
        await untilReporting(check);
        await servers[server].start();
        await untilReporting();
        await eventually(async () => assert.equal((await run()).body.result, 2));
      });
    }

    test("a runner with no working jail is live but not ready, and one that has gone is not healthy", async () => {
      const runner = await spawnService(app, "sandbox-runner", { ARCHITECT_NSJAIL: "/bin/false" });
      await eventually(async () => {
        const { status, checks } = await runner.readiness();
        assert.deepEqual([status, checks.bus, checks.jail], [503, true, false]);
      });
      assert.equal((await runner.probe("/live")).status, 200);
      assert.equal((await app.cli(["health"], { settings: runner.env })).code, 1);
      await runner.stop();
      assert.equal((await app.cli(["health"], { settings: runner.env })).code, 1);
    });
  });

  test("every role exits with 0 on SIGTERM, having logged only JSON, and no credential or sign-in link", async () => {
    for (const role of ROLES) {
      assert.equal(await app[role].stop(), 0, role);
      const { stdout, stderr } = app[role];
      for (const line of stderr.trimEnd().split("\n")) {
        const { timestamp, level, message, target } = JSON.parse(line);
        assert.ok(Date.parse(timestamp) && level && message && target, line);
      }
      for (const hidden of ["p@ss", "p%40ss", "sign-in#", app.agentToken, app.hooks.result.secret]) {
        assert.ok(!(stdout + stderr).includes(hidden), `${role} printed ${hidden}`);
      }
    }
  });
});

test("spans can go as JSON, and those still waiting are sent when the service stops", async (t) => {
  const app = await createFor(t);
  const collector = await startCollector(app);
  const server = await startService(app, undefined, {
    OTEL_EXPORTER_OTLP_ENDPOINT: collector.url,
    OTEL_EXPORTER_OTLP_PROTOCOL: "http/json",
    OTEL_BSP_SCHEDULE_DELAY: `${LONG}`,
  });
  const { run_id } = await app.human("execute_code", { code: "return 1" });
  await server.stop();
  assert.equal(collector.requests[0].headers["content-type"], "application/json");
  assert.ok(collector.spans.some((span) => Object.values(span.attributes).includes(run_id)));
});

test("no tool reaches the probes' port, or a service that the gateway or the runner lists as its own", async (t) => {
  const app = await createFor(t);
  const [ofGateway, ofRunner, other] = await Promise.all([1, 2, 3].map(() => loopbackServer(app, () => "reached")));
  await startRoles(app, ["gateway"], { ARCHITECT_OWN_SERVICES: ofGateway.host });
  const runner = await startService(app, "sandbox-runner", { ARCHITECT_OWN_SERVICES: `localhost:${ofRunner.port}` });
  const own = [ofGateway.url, ofRunner.url, runner.opsUrl, app.gateway.opsUrl];
  const grants = [...own, other.url].map((url) => `net:${new URL(url).host}`);
  const get = await functionTool(app, grants, async (url) => (await fetch(url)).json());
  assert.equal(await get(other.url), "reached");
  for (const url of own) assert.match(await get.fails(`${url}/ready`), /one of Architect's own services/, url);
});

describe("on SIGTERM", { concurrency: 2 }, () => {
  const PATIENT = { ARCHITECT_SHUTDOWN_SECONDS: "600" };
  const CALLING_ON = `await state.set("n", 21); return callTool("double", { n: await state.get("n") })`;

  /** Returns once the service says that it is stopping. */
  async function signal(service) {
    service.stop();
    await eventually(async () => assert.equal((await service.readiness()).status, 503));
    assert.equal((await service.probe("/live")).status, 200);
  }

  /** A runner leaves its queue group a moment after the signal. */
  const untilNoRunner = (app) =>
    eventually(async () =>
      assert.equal((await app.human("execute_code", { code: "return 1" })).failure?.kind, "no_runner"),
    );

  const statusesOf = async (app) => {
    const { runs } = JSON.parse(await app.operate(["action", "list_runs", "--tool-name", "wait", "--json"]));
    return runs.map((run) => run.status);
  };

  for (const role of [undefined, "gateway", "sandbox-runner", "webhook"]) {
    test(`${role ?? "all in one"} lets calls, deliveries and queued runs finish, with the calls that they make later`, async (t) => {
      const app = await createFor(t, PATIENT);
      if (role) await startRoles(app, ["gateway", "sandbox-runner", "webhook"]);
      else app.gateway = app.webhook = await startService(app);
      app.agent ??= await app.connectHttp();
      await app.install({ name: "double", code: "return params.n * 2" });
      const gate = await installGate(app, CALLING_ON);
      const webhook = await hook(app, { tool_name: "wait" });
      // A stream that never ends must not hold the stop up.
      const events = await fetch(`${app.url}/api/events`, { headers: bearer(await app.token("viewer")) });
      events.text().catch(() => {});

      await app.human("run_tool", { name: "wait", background: true });
      const results = Promise.all([
        app.agent.call("wait"),
        app.human("run_tool", { name: "wait" }).then(({ result, failure }) => result ?? failure),
        app.webhook.deliver(webhook).then(({ body }) => body.result ?? body),
      ]);
      await gate.untilHolding(4);
      const service = app[role ?? "gateway"];
      await signal(service);
      if (role === "sandbox-runner") await untilNoRunner(app);
      gate.open();

      assert.deepEqual(await results, [42, 42, 42]);
      assert.equal(await service.exitCode, 0);
      await eventually(async () => assert.deepEqual(await statusesOf(app), Array(4).fill("succeeded")));
      assert.equal(gate.requests.length, 4);
    });
  }

  test("a runner takes no new runs, and a gateway none from the queue", async (t) => {
    const app = await startRoles(await createFor(t, PATIENT), ["gateway", "sandbox-runner"]);
    const gate = await installGate(app);
    await app.human("run_tool", { name: "wait", background: true });
    await gate.untilHolding(1);
    await signal(app["sandbox-runner"]);
    await untilNoRunner(app);
    await signal(app.gateway);
    const gateway = await startService(app, "gateway", await otherPorts());
    const runner = await startService(app, "sandbox-runner");

    await inLanes(20, 4, () => gateway.post(app.agentToken, "run_tool", { name: "wait", background: true }));
    await gate.untilHolding(21);
    assert.equal(await runner.metric("architect_runner_runs"), 20);
    gate.open();
    await eventually(async () => assert.equal(await gateway.metric("architect_runs_total"), 20));
    assert.deepEqual(await Promise.all([app.gateway.exitCode, app["sandbox-runner"].exitCode]), [0, 0]);
  });

  for (const [role, status] of Object.entries({ gateway: "cancelled", "sandbox-runner": "outcome_unknown" })) {
    test(`a ${role} ends a run that outlasts ARCHITECT_SHUTDOWN_SECONDS, and its record says so`, async (t) => {
      const app = await startRoles(await createFor(t, { ARCHITECT_SHUTDOWN_SECONDS: "1" }), [
        "gateway",
        "sandbox-runner",
      ]);
      const gate = await installGate(app);
      await app.human("run_tool", { name: "wait", background: true });
      await gate.untilHolding(1);
      assert.equal(await app[role].stop(), 0);
      await eventually(async () => assert.deepEqual(await statusesOf(app), [status]));
    });
  }
});

describe("under overload", () => {
  test("one caller gets three quarters of a runner and is then told to try again, while another still runs", async (t) => {
    const [SHARE, SECOND_SHARE, EXCESS] = [384, 96, 16];
    const app = await startRoles(await createFor(t), ["gateway", "sandbox-runner", "webhook"]);
    const runner = app["sandbox-runner"];
    const gate = await installGate(app);
    const webhook = await hook(app, { tool_name: "wait" });
    const other = await app.token("agent", "other");

    const outcomes = [];
    const calling = inLanes(SHARE + EXCESS, SHARE + EXCESS, async () =>
      outcomes.push((await app.gateway.post(app.agentToken, "run_tool", { name: "wait" })).body),
    );
    await eventually(() => assert.deepEqual([gate.requests.length, outcomes.length], [SHARE, EXCESS]), 120_000);
    for (const { failure } of outcomes) {
      assert.equal(failure.kind, "busy");
      assert.match(failure.message, /Try again in 1 s/);
    }
    assert.match(await app.agent.failure("wait"), /Try again in 1 s/);

    // A webhook is a caller of its own.
    const delivering = inLanes(SECOND_SHARE, SECOND_SHARE, () => app.webhook.deliver(webhook));
    await gate.untilHolding(SHARE + SECOND_SHARE);
    const { status, headers } = await app.webhook.deliver(webhook);
    assert.deepEqual([status, headers.get("retry-after")], [503, "1"]);
    assert.equal(await runner.metric("architect_runner_runs"), SHARE + SECOND_SHARE);
    assert.equal(await runner.metric("architect_runner_refusals_total"), 0);
    assert.ok((await app.gateway.metric("architect_gateway_refusals_total")) > EXCESS);
    assert.deepEqual(await listRuns(app, { status: "failed" }), []);

    // A second gateway has room for the first caller, but the runner has none.
    const second = await startService(app, "gateway", await otherPorts());
    assert.equal((await second.post(app.agentToken, "run_tool", { name: "wait" })).body.failure.kind, "busy");
    assert.ok((await runner.metric("architect_runner_refusals_total")) > 0);
    assert.equal((await runner.readiness()).status, 200);
    assert.equal((await app.gateway.post(other, "execute_code", { code: "return 1" })).body.result, 1);
    const queued = await app.agent.act("run", "run_tool", { name: "wait", background: true });

    gate.open();
    await Promise.all([calling, delivering]);
    assert.equal(outcomes.filter(({ result }) => result === 42).length, SHARE);
    assert.equal((await endedRun(app, queued.run_id)).result, 42);
    assert.equal(gate.requests.length, SHARE + SECOND_SHARE + 1);
    await eventually(async () => assert.equal(await runner.metric("architect_runner_runs"), 0));
  });

  test("callers take turns on the CPU", async (t) => {
    const app = await startRoles(await createFor(t, { ARCHITECT_SANDBOX_POOL: "1" }), ["gateway", "sandbox-runner"]);
    const untilHeld = (count) =>
      eventually(async () => assert.equal(await app["sandbox-runner"].metric("architect_runner_runs"), count));
    await app.install({ name: "spin", code: `console.log("spinning"); for (;;);`, timeout_ms: LONG });
    await app.install({ name: "clock", code: "const now = Date.now(); while (Date.now() === now); return now" });
    const clock = async (token) => (await app.gateway.post(token, "run_tool", { name: "clock" })).body.result;

    const { run_id: id } = await app.agent.act("run", "run_tool", { name: "spin", background: true });
    await untilHeld(1);
    const many = Promise.all(Array.from({ length: 30 }, () => clock(app.agentToken)));
    await untilHeld(31);
    const one = clock(await app.token("agent", "other"));
    await untilHeld(32);
    await app.human("cancel_run", { id });

    const [times, time] = await Promise.all([many, one]);
    assert.ok([...times, time].every(Number.isInteger));
    assert.ok(times.filter((each) => each < time).length <= 2, `${time} came late among ${times}`);
  });

  test("the queue holds 10,000 runs for each caller or webhook, and then says when to try again", async (t) => {
    const app = await startRoles(await createFor(t), ["gateway", "webhook"]);
    await app.install({ name: "one", code: "return 1" });
    const webhook = await hook(app, { tool_name: "one", respond: "queued" });
    const enqueue = (token) => app.gateway.post(token, "run_tool", { name: "one", background: true });
    const senders = [() => enqueue(app.agentToken), () => app.webhook.deliver(webhook)];
    for (const sender of senders) await sender();
    // Copies each of the two, since sending so many would take minutes.
    await app.runSql(`BEGIN IMMEDIATE;
      CREATE TEMP TABLE copies AS WITH RECURSIVE up(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM up WHERE n < 9998) SELECT n FROM up;
      CREATE TEMP TABLE more AS SELECT runs.* FROM runs, copies ORDER BY id;
      UPDATE more SET id = id || '-' || (1 + rowid % 9998);
      INSERT INTO runs SELECT * FROM more;
      INSERT INTO jobs (id, caller, turn, body) SELECT id || '-' || n, caller, turn + n, body FROM jobs, copies;
      COMMIT;`);

    for (const sender of senders) {
      assert.ok((await sender()).body.run_id);
      const { status, headers } = await sender();
      assert.deepEqual([status, headers.get("retry-after")], [429, "60"]);
    }
    assert.equal((await enqueue(await app.token("agent", "other"))).body.status, "queued");
  });

  test("callers take turns in the queue", async (t) => {
    const app = await startRoles(await createFor(t), ["gateway"]);
    await app.install({ name: "one", code: "return 1" });
    const enqueue = (token) => app.gateway.post(token, "run_tool", { name: "one", background: true });
    await inLanes(150, 8, () => enqueue(app.agentToken));
    const { run_id: id } = (await enqueue(await app.token("agent", "other"))).body;
    await startService(app, "sandbox-runner");

    const late = await endedRun(app, id);
    const ahead = (await listRuns(app, { status: "succeeded" })).filter((run) => run.started_at < late.started_at);
    assert.ok(ahead.length < 75, `${ahead.length} runs went first`);
  });
});
