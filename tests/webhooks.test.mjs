// Tools that run when a signed request arrives, as real senders sign and send it.
import assert from "node:assert/strict";
import { createHmac, randomUUID } from "node:crypto";
import { after, before, describe, test } from "node:test";
import { spinningRunOf } from "./support/processes.mjs";
import { serveRunner, startNats } from "./support/servers.mjs";
import {
  createOn,
  createWebhook,
  endedRun,
  hasEnded,
  listRuns,
  settledRuns,
  restart,
  spawnRole,
  startOn,
  untilTakingWebhooks,
} from "./support/stores.mjs";
import { eventually, inLanes, loopbackServer } from "./support/system.mjs";
import { statusAfterUpload } from "./support/upload.mjs";

const SECRET = `whsec_${Buffer.from("a key for signing deliveries").toString("base64")}`;
const NOT_UTF8 = Buffer.from([0xff, 0xfe, 0x00, 0x80]);

const hmac = (key, prefix, body, encoding = "hex") =>
  createHmac("sha256", key).update(prefix).update(body).digest(encoding);
const nowInSeconds = () => Math.floor(Date.now() / 1000);

/** The headers with which each sender signs `body`. */
const SENDERS = {
  GitHub: ({ secret, body, id }) => ({
    "x-hub-signature-256": `sha256=${hmac(secret, "", body)}`,
    "x-github-delivery": id,
  }),
  Stripe: ({ secret, body, time }) => ({
    "stripe-signature": `t=${time},v1=${hmac("an old secret", `${time}.`, body)},v1=${hmac(secret, `${time}.`, body)}`,
  }),
  Slack: ({ secret, body, time }) => ({
    "x-slack-signature": `v0=${hmac(secret, `v0:${time}:`, body)}`,
    "x-slack-request-timestamp": `${time}`,
  }),
  "Standard Webhooks": ({ secret, body, time, id }) => ({
    "webhook-signature": `v1,${hmac(Buffer.from(secret.slice(6), "base64"), `${id}.${time}.`, body, "base64")}`,
    "webhook-timestamp": `${time}`,
    "webhook-id": id,
  }),
};

function formWithFile() {
  const form = new FormData();
  form.set("subject", "Hello");
  form.set("attachment", new File([NOT_UTF8], "a.bin", { type: "application/octet-stream" }));
  return form;
}

/** Each is a content type, a body, and the params that they make. */
const BODIES = {
  JSON: ["application/json; charset=utf-8", '{"a":[1,"é"]}', { a: [1, "é"] }],
  "JSON that curl calls a form": ["application/x-www-form-urlencoded", '{"a":1}', { a: 1 }],
  "JSON after a byte order mark": ["application/json", '\ufeff{"a":1}', { a: 1 }],
  "a JSON list": ["application/cloudevents-batch+json", "[1,2]", { body: [1, 2] }],
  "a form": ["application/x-www-form-urlencoded", "a=x+y&b=1&b=2", { a: "x y", b: ["1", "2"] }],
  "JSON in a form's payload": ["application/x-www-form-urlencoded", "payload=%7B%22a%22%3A1%7D", { a: 1 }],
  "a multipart form": [
    undefined,
    formWithFile(),
    {
      subject: "Hello",
      attachment: { name: "a.bin", mimeType: "application/octet-stream", base64: NOT_UTF8.toString("base64") },
    },
  ],
  XML: ["application/xml", "<a>1</a>", { body: "<a>1</a>" }],
  bytes: ["application/octet-stream", NOT_UTF8, { body: { base64: NOT_UTF8.toString("base64") } }],
  nothing: [undefined, undefined, {}],
};

describe("webhooks", { concurrency: 4 }, () => {
  let app;
  before(async () => (app = await startOn("SQLite")));
  after(() => app.stop());

  const hook = async (args, tool) =>
    createWebhook(app, { tool_name: await app.install({ code: "return params", ...tool }), ...args });
  const runsOf = ({ tool_name }) => listRuns(app, { tool_name });
  const answer = ({ status, body }) => [status, body];

  test("a secret is made if none is given, shown once, and needed", async () => {
    const made = await hook();
    assert.match(made.secret, /^[0-9a-f]{64}$/);
    assert.deepEqual(answer(await made.deliver({ a: 1 })), [200, { success: true, result: { a: 1 } }]);
    for (const secret of [undefined, "", made.secret.slice(0, -1), `${made.secret}0`]) {
      const headers = secret === undefined ? {} : { "x-webhook-secret": secret };
      assert.equal((await made.deliver({ a: 2 }, { headers })).status, 401);
    }
    const runs = await runsOf(made);
    assert.deepEqual(
      runs.map((run) => [run.trigger, run.source, run.actor]),
      [["webhook", made.id, "stdio:test-client"]],
    );
    const { webhooks } = await app.agent.act("automate", "list_webhooks");
    assert.equal(webhooks.find((each) => each.id === made.id).last_run.id, runs[0].id);
    assert.ok(!JSON.stringify([webhooks, await app.human("get_audit_logs")]).includes(made.secret));
  });

  test("a wrong signature is not saved by the right secret beside it", async () => {
    const made = await hook({ secret: SECRET });
    assert.equal(made.secret, undefined);
    const moreHeaders = { "x-hub-signature-256": `sha256=${hmac("wrong", "", "{}")}` };
    assert.equal((await made.deliver("{}", { moreHeaders })).status, 401);
    assert.equal((await made.deliver("{}")).status, 200);
  });

  test("a stored secret can be named, and changed without touching the webhook", async () => {
    const made = await hook({ secret_name: "HOOK_SECRET" });
    const statusWith = async (secret) => (await made.deliver({}, { headers: { "x-webhook-secret": secret } })).status;
    assert.match(made.warning, /HOOK_SECRET is not set/);
    assert.equal(await statusWith(""), 503);
    await app.human("set_secret", { name: "HOOK_SECRET", value: "the-first-value" });
    assert.equal(await statusWith("the-first-value"), 200);
    await app.human("set_secret", { name: "HOOK_SECRET", value: "the-second-value" });
    assert.deepEqual([await statusWith("the-first-value"), await statusWith("the-second-value")], [401, 200]);
  });

  for (const [sender, sign] of Object.entries(SENDERS)) {
    const signed = (body, changes) => ({
      headers: sign({ secret: SECRET, body, time: nowInSeconds(), id: randomUUID(), ...changes }),
    });

    test(`${sender}: the signature is checked on the raw bytes`, async () => {
      const made = await hook({ secret: SECRET });
      const body = '{"b": 1,  "a":2}';
      assert.deepEqual((await made.deliver(body, signed(body))).body.result, { b: 1, a: 2 });
      assert.equal((await made.deliver(NOT_UTF8, signed(NOT_UTF8))).status, 200);
      assert.equal((await made.deliver(body.replace("  ", " \t"), signed(body))).status, 401);
      assert.equal((await made.deliver(body, signed(body, { secret: "whsec_b3RoZXI=" }))).status, 401);
      assert.equal((await runsOf(made)).length, 2);
    });

    for (const respond of ["result", "queued"]) {
      test(`${sender}: an event that is sent again runs once, answering with ${respond}`, async () => {
        const made = await hook({ secret: SECRET, respond });
        const send = async (id, time) => {
          const body = JSON.stringify({ [sender === "Slack" ? "event_id" : "id"]: id });
          return (await made.deliver(body, signed(body, { id, time }))).body;
        };
        const replies = await Promise.all([2, 2, 1].map((age) => send("event_1", nowInSeconds() - age)));
        assert.equal(replies.filter((reply) => reply.success && !reply.duplicate).length, 1);
        assert.deepEqual(await send("event_1", nowInSeconds()), { success: true, duplicate: true });
        assert.equal((await send("event_2", nowInSeconds())).duplicate, undefined);
        assert.equal((await runsOf(made)).length, 2);
      });
    }

    // GitHub signs no time.
    if (sender === "GitHub") continue;
    test(`${sender}: a request from long ago, or from the future, is refused`, async () => {
      const made = await hook({ secret: SECRET });
      for (const offset of [-600, 600]) {
        const { status, body } = await made.deliver("{}", signed("{}", { time: nowInSeconds() + offset }));
        assert.equal(status, 401);
        assert.match(body.error, /five minutes/);
      }
      assert.deepEqual(await runsOf(made), []);
    });
  }

  test("a delivery that failed may be sent again", async () => {
    const code = `if (await state.get("tried")) return "done"; await state.set("tried", true); throw new Error("No")`;
    const made = await hook({}, { code });
    const send = async () => answer(await made.deliver({}, { moreHeaders: { "idempotency-key": "one" } }));
    assert.equal((await send())[0], 500);
    assert.deepEqual(await send(), [200, { success: true, result: "done" }]);
    assert.deepEqual(await send(), [200, { success: true, duplicate: true }]);
  });

  test("a repeat is not acknowledged while the first try may yet fail", async () => {
    const { promise, resolve: release } = Promise.withResolvers();
    const api = await loopbackServer(app, () => promise);
    const code = `await fetch("${api.url}/"); throw new Error("No")`;
    const made = await hook({}, { code, capabilities: [`net:${api.host}`], timeout_ms: 60_000 });
    const send = () => made.deliver({}, { moreHeaders: { "idempotency-key": "one" } });
    const first = send();
    await eventually(() => assert.equal(api.requests.length, 1));
    const repeat = await send();
    release({});
    assert.deepEqual([(await first).status, repeat.status, api.requests.length], [500, 409, 1]);
  });

  for (const [kind, [type, body, params]] of Object.entries(BODIES)) {
    test(`a body of ${kind} becomes params`, async () => {
      const reply = await (await hook()).deliver(body, { moreHeaders: type && { "content-type": type } });
      assert.deepEqual(answer(reply), [200, { success: true, result: params }]);
    });
  }

  test("broken JSON is the sender's error, and runs nothing", async () => {
    const made = await hook();
    const { status, body } = await made.deliver('{"a":', { moreHeaders: { "content-type": "application/json" } });
    assert.deepEqual([status, await runsOf(made)], [400, []]);
    assert.match(body.error, /not valid JSON/);
  });

  test("a GET's query becomes params of the types that the schema asks for", async () => {
    const properties = { n: { type: "number" }, on: { type: "boolean" }, zip: { type: "string" } };
    const made = await hook({ method: "GET" }, { schema: { type: "object", properties } });
    const get = (query) => made.deliver(undefined, { query });
    assert.deepEqual((await get("?n=5&on=true&zip=01234")).body.result, { n: 5, on: true, zip: "01234" });
    const { status, body } = await get("?n=five");
    assert.equal(status, 400);
    assert.match(body.error, /Invalid params/);
  });

  test("a tool sees the method, headers, query and raw body, but not the secret or cookies", async () => {
    const code = "return { ...webhook, size: webhook.bytes.length }";
    const made = await hook({ method: "PUT" }, { code });
    const moreHeaders = { "X-Event": "push", cookie: "session=private" };
    const { result } = (await made.deliver('{"a":  1}', { query: "?page=2", moreHeaders })).body;
    assert.deepEqual(
      [result.method, result.path, result.query, result.headers["x-event"], result.body, result.size],
      ["PUT", made.path, { page: "2" }, "push", '{"a":  1}', 9],
    );
    assert.deepEqual([result.headers.cookie, result.headers["x-webhook-secret"]], [undefined, undefined]);
    assert.equal(await app.agent.evaluate("return Boolean(globalThis.webhook)"), false);
  });

  test("a tool's Response is the reply, except that it cannot set cookies or run scripts", async () => {
    const headers = { "content-type": "text/html", "x-made-by": "tool", "set-cookie": "session=forged" };
    const code = `return new Response(params.challenge, { status: 201, headers: ${JSON.stringify(headers)} })`;
    const reply = await (await hook({}, { code })).deliver({ challenge: "<b>é</b>" });
    assert.deepEqual([reply.status, `${reply.body}`], [201, "<b>é</b>"]);
    assert.deepEqual(
      [...Object.keys(headers), "content-security-policy"].map((name) => reply.headers.get(name)),
      ["text/html", "tool", null, "sandbox"],
    );
  });

  test("a Response may hold bytes, or nothing", async () => {
    const code = `return params.empty ? new Response(null, { status: 204 }) : new Response(Uint8Array.of(${[...NOT_UTF8]}))`;
    const made = await hook({}, { code });
    assert.deepEqual(answer(await made.deliver({})), [200, NOT_UTF8]);
    assert.deepEqual(answer(await made.deliver({ empty: true })), [204, Buffer.alloc(0)]);
  });

  test("a queued webhook answers 202 before its run ends", async () => {
    const { promise, resolve: release } = Promise.withResolvers();
    const api = await loopbackServer(app, () => promise);
    const code = `return [(await fetch("${api.url}/")).body, params, webhook.method]`;
    const made = await hook({ respond: "queued" }, { code, capabilities: [`net:${api.host}`], timeout_ms: 60_000 });
    const { status, body } = await made.deliver({ a: 1 });
    assert.equal(status, 202);
    assert.equal(hasEnded(await app.human("get_run", { id: body.run_id })), false);
    release({ late: true });
    assert.deepEqual((await endedRun(app, body.run_id)).result, [{ late: true }, { a: 1 }, "POST"]);
  });

  test("a webhook can run a pipeline", async () => {
    const tool = await app.install({ code: "return params.n + 1" });
    const steps = ["$input.n", "$prev.result"].map((n) => ({ tool, params: { n } }));
    await app.agent.act("run", "create_pipeline", { name: "add_two", description: "Adds two", steps });
    const made = await createWebhook(app, { pipeline: "add_two" });
    assert.deepEqual((await made.deliver({ n: 1 })).body, { success: true, result: 3 });
  });

  test("a 2 MB body passes, and one over the limit gets 413, with or without a stated length", async () => {
    const made = await hook({}, { code: "return params.body.length" });
    assert.equal((await made.deliver("x".repeat(2e6))).body.result, 2e6);
    const tooLarge = Buffer.alloc(12 << 20, "x");
    for (const body of [tooLarge, ReadableStream.from([tooLarge])]) {
      const reply = await made.deliver(body, { duplex: "half" });
      assert.equal(reply.status, 413);
      assert.match(reply.body.error, /size limit of \d+ MB/);
    }
    assert.equal((await runsOf(made)).length, 1);
  });

  test("a sender that reads only after writing all of a large body still learns why it was refused", async () => {
    const { url } = await hook();
    assert.equal(await statusAfterUpload(url, 24 << 20), 413);
    assert.equal(await statusAfterUpload(new URL("/webhook/missing", url), 24 << 20), 404);
  });

  test("deliveries past the rate limit get 429, and strangers do not use the allowance up", async () => {
    const made = await hook({ rate_limit_per_minute: 2 });
    for (let count = 0; count < 3; count++) assert.equal((await made.deliver({}, { headers: {} })).status, 401);
    const replies = await Promise.all([1, 2, 3].map(() => made.deliver({})));
    assert.deepEqual(replies.map((reply) => reply.status).toSorted(), [200, 200, 429]);
    assert.ok(Number(replies.find((reply) => reply.status === 429).headers.get("retry-after")) > 0);
    assert.equal((await runsOf(made)).length, 2);
  });

  test("a sender is told the error's message, and only the record has the logs and the place", async () => {
    const made = await hook({}, { code: 'console.log("private log");\nthrow new Error("No such order");' });
    const { status, body } = await made.deliver({});
    assert.deepEqual([status, Object.keys(body).toSorted()], [500, ["error", "success"]]);
    assert.match(body.error, /^(Error: )?No such order$/);
    const { logs, failure } = await app.agent.lastRun(made.tool_name);
    assert.deepEqual([logs, failure.location.line], [["[LOG] private log"], 2]);
  });

  test("a path and method belong to one webhook, until it is deleted", async () => {
    const made = await hook({ path: "orders/new" });
    assert.equal(made.path, "/orders/new");
    const refusal = (path) => app.agent.refusal("automate", "create_webhook", { tool_name: made.tool_name, path });
    assert.match(await refusal("/orders/new"), /exists/);
    for (const path of ["/a/../b", "/a?b=1"]) assert.match(await refusal(path), /A path is/);
    assert.equal((await made.deliver({}, { method: "PUT" })).status, 404);
    assert.equal((await made.deliver({})).status, 200);
    await app.agent.act("automate", "delete_webhook", { id: made.id });
    assert.deepEqual([(await made.deliver({})).status, (await runsOf(made)).length], [404, 1]);
  });

  test("revoking a token switches its webhooks off", async () => {
    const args = { tool_name: await app.install({ code: "return 1" }), path: "/leaver", secret: SECRET };
    const { token } = await app.human("create_token", { role: "agent", name: "leaver" });
    const { url } = (await app.post(token, "create_webhook", args)).body;
    await untilTakingWebhooks(app);
    const request = { method: "POST", headers: { "x-webhook-secret": SECRET } };
    const status = async () => (await fetch(app.webhookUrl + new URL(url).pathname, request)).status;
    assert.equal(await status(), 200);
    await app.human("revoke_token", { name: "leaver" });
    assert.equal(await status(), 404);
  });
});

test("the port opens with the first webhook, and a restart forgets neither it nor its deliveries", async (t) => {
  const app = await startOn("SQLite", { ARCHITECT_WEBHOOK_URL: "https://hooks.example" });
  t.after(() => app.stop());
  const tool_name = await app.install({ code: "return 1" });
  await assert.rejects(fetch(`${app.webhookUrl}/health`), (error) => error.cause.code === "ECONNREFUSED");
  const made = await createWebhook(app, { tool_name, path: "/first" });
  assert.equal(made.url, "https://hooks.example/webhook/first");
  const send = async (key) => (await made.deliver({}, { moreHeaders: { "idempotency-key": key } })).body;
  assert.equal((await send("one")).result, 1);
  await restart(app);
  await untilTakingWebhooks(app);
  assert.deepEqual([(await send("one")).duplicate, (await send("two")).result], [true, 1]);
});

test("1,000 deliveries that were answered 202 all get an outcome, across kill -9 of each service", async (t) => {
  const app = await createOn("PostgreSQL");
  t.after(() => app.stop());
  app.env.ARCHITECT_NATS_URL = (await startNats(app)).url;
  const [gateway, runner] = await Promise.all([app.serve("gateway"), serveRunner(app)]);
  const receiver = spawnRole(app, "webhook");
  app.agent = await app.connectHttp();
  const api = await loopbackServer(app, () => ({}));
  const tool_name = await app.install({
    code: `await fetch("${api.url}/?n=" + params.n, { method: "POST" }); return params.n`,
    capabilities: [`net:${api.host}`],
    timeout_ms: 60_000,
  });
  const made = await createWebhook(app, { tool_name, respond: "queued", rate_limit_per_minute: 100_000 });

  const accepted = new Map();
  let sent = 0;
  async function deliverOne() {
    const n = ++sent;
    const reply = await made.deliver({ n }).catch((error) => assert.ok(error instanceof TypeError, error));
    if (!reply) return await untilTakingWebhooks(app).then(deliverOne);
    assert.equal(reply.status, 202);
    accepted.set(reply.body.run_id, n);
  }
  /** 250 deliveries, in the middle of which `service` is killed and `replace` called. */
  const deliverAndKill = (service, replace) =>
    inLanes(250, 8, async (number) => {
      if (number === 125) await service.stop("SIGKILL").then(replace);
      await deliverOne();
    });
  await deliverAndKill(receiver, () => spawnRole(app, "webhook"));
  await deliverAndKill(runner, () => serveRunner(app));
  await deliverAndKill(gateway);
  const sentBeforeOutage = sent;
  await inLanes(250, 8, deliverOne);
  await app.serve("gateway");

  const runs = new Map((await settledRuns(app, { tool_name }, 120_000)).map((run) => [run.id, run]));
  const effects = new Set(api.requests.map((request) => Number(request.query.get("n"))));
  assert.deepEqual([accepted.size, effects.size], [1000, api.requests.length]);
  let unknown = 0;
  for (const [id, n] of accepted) {
    const { status, preview } = runs.get(id);
    if (status === "outcome_unknown" && n <= sentBeforeOutage) unknown++;
    else assert.deepEqual([status, preview, effects.has(n)], ["succeeded", `${n}`, true]);
  }
  t.diagnostic(`${unknown} runs were cut off`);
});

for (const victim of ["gateway", "sandbox-runner"]) {
  test(`after kill -9 of the ${victim}, only the delivery that had started has an unknown outcome`, async (t) => {
    const app = await createOn("SQLite", { ARCHITECT_SANDBOX_POOL: "1" });
    t.after(() => app.stop());
    app.env.ARCHITECT_NATS_URL = (await startNats(app)).url;
    const services = { gateway: await app.serve("gateway"), "sandbox-runner": await serveRunner(app) };
    spawnRole(app, "webhook");
    app.agent = await app.connectHttp();
    const tool_name = await app.install({ code: "while (params.spin); return params.n", timeout_ms: 600_000 });
    const made = await createWebhook(app, { tool_name, respond: "queued" });

    // It keeps the only turn, so the others are claimed and sent to the runner, and none of them can start.
    const started = (await made.deliver({ spin: true })).body.run_id;
    const spinning = await spinningRunOf(services["sandbox-runner"].pid);
    const waiting = [];
    for (let n = 0; n < 40; n++) waiting.push((await made.deliver({ n })).body.run_id);
    await eventually(async () => assert.equal((await listRuns(app, { tool_name, status: "running" })).length, 41));
    await services[victim].stop("SIGKILL");
    if (victim === "gateway") process.kill(spinning, "SIGKILL");
    await (victim === "gateway" ? app.serve("gateway") : serveRunner(app));

    for (const [n, id] of waiting.entries()) assert.equal((await endedRun(app, id, 90_000)).result, n);
    assert.equal((await endedRun(app, started)).status, "outcome_unknown");
  });
}
