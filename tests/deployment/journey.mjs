// What a user does with a deployment, using every service. `app.agent` is connected, and `app.webhookUrl` is set.
import assert from "node:assert/strict";
import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:http";
import { createWebhook, endedRun, listRuns } from "../support/stores.mjs";
import { eventually } from "../support/system.mjs";

const TOKEN = "items-api-token-5f2c9d";
const ITEMS = { items: [1, 2, 3] };

async function listen(app, address, answer) {
  const server = createServer(answer);
  await once(server.listen(0, address), "listening");
  app.onStop(() => server.close().closeAllConnections());
  return server.address().port;
}

/** An API that wants a token. It listens on `address`, and a tool knows it as `name`. Gives its host and port. */
export async function serveItems(app, address, name = address) {
  const port = await listen(app, address, (request, response) => {
    if (request.headers.authorization !== `Bearer ${TOKEN}`) return void response.writeHead(401).end();
    response.setHeader("content-type", "application/json").end(JSON.stringify(ITEMS));
  });
  return `${name}:${port}`;
}

/** A person stores a secret, an agent writes a tool that uses it, and the person approves that. */
export async function doMainJob(app, host) {
  const name = "fetch_items";
  await app.operate(["secret", "set", "API_TOKEN"], { input: `${TOKEN}\n` });
  await app.agent.create({
    name,
    capabilities: [`net:${host}#GET/items+private`],
    code: `
      const headers = { authorization: "Bearer " + (await secrets.get("API_TOKEN")) };
      console.log("Fetching");
      return (await fetch("http://${host}/items", { headers })).body;`,
  });
  assert.match(await app.agent.refusal("run", "run_tool", { name }), /needs a person's approval/);
  await app.operate(["approve", name, "--yes"]);
  await callItems(app);
}

export async function callItems(app) {
  assert.deepEqual(await app.agent.call("fetch_items"), ITEMS);
}

/** `state` and `callTool` go from the runner back to a gateway. */
export async function countInQueue(app) {
  const code = `
    const count = ((await state.get("count")) ?? 0) + 1;
    await state.set("count", count);
    return { count, next: await callTool("increment", { count }) };`;
  await app.install({ name: "increment", code: "return params.count + 1" });
  await app.install({ name: "count", code });
  const { run_id } = await app.agent.act("run", "run_tool", { name: "count", background: true });
  assert.deepEqual((await endedRun(app, run_id)).result, { count: 1, next: 2 });
}

export async function addWebhook(app) {
  const webhook = await createWebhook(app, { tool_name: "fetch_items" });
  await deliverItems(webhook);
  return webhook;
}

export async function deliverItems(webhook) {
  assert.deepEqual((await webhook.deliver({})).body, { success: true, result: ITEMS });
}

export async function addSchedule(app) {
  const schedule = await app.agent.act("automate", "create_schedule", {
    tool_name: "fetch_items",
    cron: "* * * * * *",
  });
  await untilItRunsAgain(app, schedule);
  return schedule;
}

export async function untilItRunsAgain(app, { id }) {
  const successes = async () => (await listRuns(app, { source: id })).filter((run) => run.status === "succeeded");
  const earlier = (await successes()).length;
  await eventually(async () => assert.ok((await successes()).length > earlier, "The schedule has not run."));
}

/** Twice what NATS takes in one message, each way, by a call and by a webhook. */
export async function echoTwoMegabytes(app) {
  const params = { text: randomBytes(1 << 20).toString("hex") };
  const name = await app.install({ code: "return params" });
  assert.ok((await app.human("run_tool", { name, params })).result?.text === params.text);
  const webhook = await createWebhook(app, { tool_name: name });
  assert.ok((await webhook.deliver(params)).body.result?.text === params.text);
}

/** The marketplace service reads a peer that listens on `address`. */
export async function browsePeer(app, address) {
  const paths = [];
  const port = await listen(app, address, (request, response) => {
    paths.push(request.url);
    response.end("[]");
  });
  const url = `http://${address}:${port}`;
  await app.human("add_marketplace_peer", { url });
  await eventually(async () => {
    await app.agent.act("share", "marketplace_browse", { marketplace: url });
    assert.equal(paths[0], "/api/marketplace");
  });
}

/** A tool reads a page in Chromium, and takes a picture of it. */
export async function readPage(app, address) {
  const port = await listen(app, address, (_, response) => {
    response
      .setHeader("content-type", "text/html")
      .end("<h1></h1><script>document.querySelector('h1').append(6 * 7)</script>");
  });
  const name = await app.install({
    capabilities: [`browser:${address}:${port}`],
    timeout_ms: 90_000,
    code: `
      await browser.open({ url: "http://${address}:${port}/" });
      await browser.screenshot({ path: "page.png" });
      return { heading: await browser.get_text({ selector: "h1" }) };`,
  });
  assert.match(JSON.stringify(await app.agent.call(name)), /"42"/);
}

/** Gives the names of the parts that the gateway asked. */
export function untilHealthy(app) {
  return eventually(async () => {
    const { services } = await app.human("get_system_status");
    assert.deepEqual(
      services.filter((service) => !service.healthy),
      [],
    );
    return services.map((service) => service.name);
  });
}

/** Grants that a person approved by mistake lead neither to the runner's NATS password nor to `ownHosts`. */
export async function checkRunnerGuards(app, ...ownHosts) {
  const attempt = async (capabilities, code) => app.agent.failure(await app.install({ capabilities, code }));
  const password = "/run/credentials/nats-url";
  assert.match(await attempt(["fs:read:/run"], `return await fs.readFile("${password}")`), /no tool may reach/);
  const search = await app.install({
    capabilities: ["fs:read:/run", "child_process:grep"],
    code: `return { found: (await exec("grep", ["-rs", "nats://", "/run"])).stdout }`,
  });
  assert.deepEqual(await app.agent.call(search), { found: "" });
  for (const host of ownHosts) {
    assert.match(await attempt([`net:${host}+private`], `await fetch("http://${host}/")`), /Architect's own services/);
  }
}
