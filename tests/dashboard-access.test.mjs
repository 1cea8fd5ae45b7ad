// The dashboard: signing in, what each role is offered, and managing tokens, secrets and MCP servers.
import assert from "node:assert/strict";
import { readFile } from "node:fs/promises";
import { join } from "node:path";
import { after, before, test } from "node:test";
import { App, ROOT } from "./support/app.mjs";
import {
  button,
  card,
  link,
  newPage,
  openPage,
  sees,
  serveDashboard,
  signIn,
  submitDialog,
} from "./support/browser.mjs";

const DASHBOARD_SECRET = "a-long-enough-dashboard-secret";
let app;
before(async () => serveDashboard((app = await App.create({ DASHBOARD_SECRET }))));
after(() => app.stop());

const linkIn = (output) => output.match(/http:\S+\/sign-in#\w+/)[0];
const heading = (page, name) => page.getByRole("heading", { level: 1, name, exact: true }).waitFor();

test("the OpenAPI file that the dashboard's types come from is the server's", async () => {
  const committed = await readFile(join(ROOT, "dashboard/openapi.json"), "utf8");
  assert.ok(committed.trim() === (await app.operate(["openapi"])), "Run: architect openapi > dashboard/openapi.json");
});

test("the link that the server prints signs in once, and a first visit leads to Connect", async (t) => {
  const page = await newPage(app, t, { refusals: [401] });
  await page.goto(linkIn(app.server.output));
  await heading(page, "Connect");
  assert.equal(page.url(), `${app.url}/connect`);
  assert.equal(await page.evaluate(() => document.cookie), "");

  await button(page, "Sign out").click();
  await heading(page, "Sign in");
  await page.goto(linkIn(app.server.output));
  await sees(page, "This link has been used");
  assert.equal(page.url(), `${app.url}/sign-in`);
});

test("signing in by link leads back to the page that was asked for", async (t) => {
  const page = await newPage(app, t);
  await page.goto("/runs?status=failed");
  await heading(page, "Sign in");
  await page.goto(linkIn(await app.operate(["dashboard"])));
  await heading(page, "Runs");
  assert.equal(await page.getByLabel("Status").inputValue(), "failed");
});

test("a wrong token is refused, and DASHBOARD_SECRET signs in to the page that was asked for", async (t) => {
  const page = await newPage(app, t, { refusals: [401] });
  await page.goto("/secrets");
  await page.getByLabel("Or use a token").fill("wrong");
  await page.keyboard.press("Enter");
  await sees(page, "That token is not valid");
  await signIn(page, DASHBOARD_SECRET);
  await page.reload();
  await heading(page, "Secrets");
  assert.ok(!(await page.evaluate(() => JSON.stringify(localStorage))).includes(DASHBOARD_SECRET));
});

test("a token made on the page signs in, and revoking it ends that session", async (t) => {
  const admin = await openPage(app, t, "/tokens");
  await submitDialog(admin, "Make a token", { Name: "short-lived" });
  const token = await admin.getByRole("status").locator("code").textContent();
  const holder = await openPage(app, t, "/tools", { token, refusals: [401] });
  await sees(holder, "token:short-lived");

  await submitDialog(admin, "Revoke short-lived");
  await holder.reload();
  await heading(holder, "Sign in");
});

test("Connect gives each client's configuration, and makes an agent token that works", async (t) => {
  const page = await openPage(app, t, "/connect");
  const shownFor = async (client) => {
    await button(page, client).click();
    return await page.locator(".listing").innerText();
  };
  const { stdio_command: command, mcp_url: url } = await app.human("get_connection");
  const stdio = { command, args: ["stdio"], env: { ARCHITECT_DATA_DIR: app.dataDir } };
  assert.match(await shownFor("Claude Code"), /^claude mcp add architect .* stdio$/);
  assert.deepEqual(JSON.parse(await shownFor("Claude Desktop")), { mcpServers: { architect: stdio } });
  assert.deepEqual(JSON.parse(await shownFor("VS Code")), { servers: { architect: { type: "stdio", ...stdio } } });
  assert.match(await shownFor("Codex"), /^\[mcp_servers\.architect\]\ncommand = /);

  await button(page, "HTTP").click();
  await button(page, "Make an agent token").click();
  await sees(page, "is filled in below");
  const { architect } = JSON.parse(await shownFor("Cursor")).mcpServers;
  assert.equal(architect.url, url);
  const { body } = await app.post(architect.headers.Authorization.replace("Bearer ", ""), "get_connection");
  assert.equal(body.actor.role, "agent");
});

test("a person enters the secret that an agent asked for, and its value is never shown", async (t) => {
  const value = "typed-by-a-person-7c1e";
  const page = await openPage(app, t, "/secrets");
  await app.agent.act("store", "request_secret", { name: "CRM_KEY", reason: "To read the contacts" });
  await sees(card(page, "Asked for by agents"), "To read the contacts");
  await link(page, "Secrets 1 waiting").waitFor();
  await submitDialog(page, "Enter CRM_KEY", { Value: value });
  await card(page, "Asked for by agents").waitFor({ state: "detached" });

  const name = await app.install({ code: `return (await secrets.get("CRM_KEY")).length` });
  assert.equal(await app.agent.call(name), value.length);
  await link(card(page, "Stored"), name).waitFor();
  assert.ok(!(await page.content()).includes(value));
});

test("an admin adds and removes an MCP server", async (t) => {
  const page = await openPage(app, t, "/mcp-servers");
  await submitDialog(page, "Add a server", {
    Name: "wiki",
    URL: `${app.env.npm_config_registry}/mcp`,
    Headers: "X-Key: 12345678",
  });
  assert.equal((await app.human("list_mcp_servers")).servers[0].name, "wiki");
  await submitDialog(page, "Remove wiki");
  await sees(page, "No MCP servers yet");
});

test("a viewer is offered nothing that changes anything", async (t) => {
  const name = await app.install({ code: "return 1" });
  const page = await openPage(app, t, `/tools/${name}`, { token: await app.token("viewer", "onlooker") });
  await sees(page, "token:onlooker");
  await link(page, "Versions").waitFor();
  for (const label of ["Revoke", "Delete", "Run", "Edit", "Tokens"]) {
    assert.equal(await button(page, label).or(link(page, label)).count(), 0, label);
  }
});
