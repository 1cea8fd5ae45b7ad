// The browser capability: saved tools drive the browser within their own grants.
import assert from "node:assert/strict";
import { after, before, test } from "node:test";
import { pictureSizeIn, startBrowsing } from "./support/browsing.mjs";
import { endedRun, listRuns } from "./support/stores.mjs";
import { eventually } from "./support/system.mjs";
import { ACCOUNT, startWebsite } from "./support/website.mjs";

let app, site, visitor, prices, capabilities;
before(async () => {
  ({ app, site, visitor } = await startBrowsing());
  prices = site.page(`<p id=price></p><script>price.textContent = "Tea: " + 6 * 7</script>`);
  capabilities = [`browser:${site.host}`];
});
after(() => app.stop());

/** `work` becomes the tool's code, so it sees only its params and the tool's globals. */
const codeOf = (work) => `return await (${work})(params);`;
const define = (work, more) => ({ code: codeOf(work), capabilities, timeout_ms: 120_000, ...more });
const install = (work, more) => app.install(define(work, more));

async function scrape({ url }) {
  await browser.open({ url });
  return (await browser.get_text({ selector: "#price" })).text;
}

test("a tool is reviewed with its sites, and scrapes once it is approved", async () => {
  const { name, status } = await app.agent.create(define(scrape));
  assert.notEqual(status, "active");
  const review = JSON.stringify(await app.human("review_tool", { name }));
  assert.ok(review.includes(`Open 127.0.0.1 (port ${site.port}) in a browser`), review);
  await app.approve(name);
  assert.equal(await app.agent.call(name, { url: prices }), "Tea: 42");
});

test("a scheduled tool scrapes the site", async () => {
  const schedule = { tool_name: await install(scrape), cron: "* * * * * *", params: { url: prices } };
  const { id } = await app.agent.act("automate", "create_schedule", schedule);
  const run = await eventually(async () => {
    const done = (await listRuns(app, { source: id })).find(({ status }) => status === "succeeded");
    return done ?? assert.fail("No run has succeeded.");
  }, 90_000);
  await app.agent.act("automate", "delete_schedule", { id });
  assert.match((await endedRun(app, run.id)).preview, /Tea: 42/);
});

test("names may be in camel case, a string stands for the first argument, and failures can be caught", async () => {
  const name = await install(async ({ url }) => {
    await browser.open(url);
    const failures = [browser.get_txt("p"), browser.open({ url, proxy: url }), browser.connect({ port: 1 })];
    const messages = (await Promise.allSettled(failures)).map(({ reason }) => reason.message);
    return [(await browser.getText("#price")).text, (await browser.eval("price.id")).result, ...messages];
  });
  const [text, id, misspelt, ...forOperators] = await app.agent.call(name, { url: prices });
  assert.deepEqual([text, id], ["Tea: 42", "price"]);
  assert.match(misspelt, /no such action.*get_text/);
  for (const message of forOperators) assert.match(message, /operator's settings/);
});

test("a screenshot that a tool returns is an image", async () => {
  const name = await install(async ({ url }) => (await browser.open(url), await browser.screenshot()));
  assert.deepEqual(pictureSizeIn(await app.agent.raw(name, { url: prices })), [1280, 720]);
});

test("a tool has only its own grants: not its caller's, and not those of net", async () => {
  const shop = await startWebsite(app);
  await visitor.obtain("open", { url: shop.url });
  const withNet = [`net:${shop.host}`];
  for (const without of [[], withNet]) {
    const name = await install(scrape, { capabilities: without });
    assert.match(await app.agent.failure(name, { url: shop.url }), /use the browser.*browser:/s);
  }
  const name = await install(scrape, { capabilities: [...capabilities, ...withNet] });
  for (const url of [shop.url, `${site.url}/redirect?to=${shop.url}`]) {
    assert.match(await app.agent.failure(name, { url }), new RegExp(`lacks .*browser:${shop.host}.*update_tool`));
  }
  assert.equal(shop.connections, 0);
  assert.ok((await app.human("list_requests")).requests.every(({ status }) => status !== "pending"));
});

test("the capability names sites, with no method or path", async () => {
  for (const capability of ["browser", "browser:+private", `browser:${site.host}#GET`, `browser:${site.url}`]) {
    const definition = { name: "unsaved", description: "For a test", code: "return 1", capabilities: [capability] };
    assert.match(await app.agent.refusal("tool", "create_tool", definition), /name its sites alone/);
  }
});

test("a run's session is its own and ends with it, and a saved state carries over to that tool's next run", async () => {
  const url = site.page(`<script>socket = new WebSocket("ws://${site.host}")</script>`);
  const count = async (params) => {
    if (params.resumes) await browser.state_load("visits");
    await browser.open(params.url);
    await browser.wait({ fn: "socket.readyState === WebSocket.OPEN" });
    const { result } = await browser.eval("localStorage.visits = Number(localStorage.visits ?? 0) + 1");
    await browser.state_save("visits");
    return result;
  };
  const name = await install(count);
  const visits = [];
  for (const resumes of [false, false, true]) visits.push(await app.agent.call(name, { url, resumes }));
  assert.deepEqual(visits, [1, 1, 2]);
  await eventually(() => assert.equal(site.webSockets.size, 0));
  assert.deepEqual((await visitor.act("state_list")).states, []);
});

test("cancelling a run ends its session", async () => {
  const url = site.page(`<script>socket = new WebSocket("ws://${site.host}")</script>`);
  const name = await install(async (params) => {
    await browser.open(params.url);
    for (;;) await browser.wait({ ms: 200 });
  });
  const failing = app.agent.failure(name, { url });
  await eventually(() => assert.equal(site.webSockets.size, 1));
  const { id } = await eventually(async () => (await listRuns(app, { tool_name: name }))[0] ?? assert.fail("No run"));
  await app.human("cancel_run", { id });
  assert.match(await failing, /cancel/i);
  await eventually(() => assert.equal(site.webSockets.size, 0));
});

test("with a secret for the site, a tool signs in and never holds the password", async () => {
  await app.human("set_secret", { name: "SHOP_PASSWORD", value: ACCOUNT.password });
  const signIn = async ({ url, username, echo }) => {
    await browser.open(url);
    const { title } = await browser.auth_login({ name: "SHOP_PASSWORD", username });
    return [title, [...(await browser.open(echo)).title].join(" ")];
  };
  const echo = site.page(`<title>${ACCOUNT.password}</title>`);
  const params = { url: `${site.url}/login`, username: ACCOUNT.username, echo };
  assert.match(await app.agent.failure(await install(signIn), params), /lacks .*secret:SHOP_PASSWORD@127/);
  const name = await install(signIn, { capabilities: [...capabilities, `secret:SHOP_PASSWORD@${site.host}`] });
  assert.deepEqual(await app.agent.call(name, params), ["Account", [..."[REDACTED:SHOP_PASSWORD]"].join(" ")]);
});

test("a test with mocks needs no approval and visits nothing, and one without runs at approval", async () => {
  const url = site.page("<p id=price>Real</p>");
  const opening = { name: "open", params: { url }, result: {} };
  const mocked = (...browser) => ({ input: { url }, mocks: { browser }, expect: "Mocked" });
  const definition = define(scrape, { description: "For a test" });
  const tests = [mocked(opening, { name: "get_text", result: { text: "Mocked" } }), { input: { url }, expect: "Real" }];
  const created = await app.agent.create({ ...definition, tests });
  assert.equal(created.tests.results[0].status, "passed");
  const unmocked = { ...definition, name: "half_mocked", tests: [mocked(opening)] };
  assert.match(await app.agent.refusal("tool", "create_tool", unmocked), /browser\.get_text/);
  assert.equal(site.lastRequestTo(url), undefined);

  await app.approve(created.name);
  assert.ok(site.lastRequestTo(url));
});
