// The dashboard: signing in, what each role is offered, and managing tokens, secrets and MCP servers.
import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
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
import { startIdentityProvider } from "./support/identity-provider.mjs";
import { eventually } from "./support/system.mjs";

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

test("single sign-on leads back to the page that was asked for, and its failures are put in words", async (t) => {
  const team = await App.create();
  t.after(() => team.stop());
  const client = {
    client_id: "architect",
    token_endpoint_auth_method: "none",
    redirect_uris: [`${team.url}/oidc/callback`],
  };
  const provider = await startIdentityProvider(team, { accounts: { member: {}, outsider: {} }, clients: [client] });
  await team.serve(undefined, {
    ARCHITECT_PUBLIC_URL: team.url,
    ARCHITECT_OIDC_ISSUER: provider.issuer,
    ARCHITECT_OIDC_CLIENT_ID: client.client_id,
    ARCHITECT_OIDC_ROLES: "viewer=sub:member",
  });
  // Not newPage, which allows no other origin.
  const page = await app.browser.newPage({ baseURL: team.url });
  async function signInAs(account) {
    await page.context().clearCookies();
    await link(page, "Use single sign-on").click();
    await link(page, account).click();
  }
  await page.goto("/runs");
  await signInAs("outsider");
  await sees(page.getByRole("alert"), "Your account has no role");
  await signInAs("member");
  await heading(page, "Runs");
  await sees(page, "oidc:member");

  for (const [word, text] of [
    ["refused", "refused the sign-in"],
    ["expired", "more than ten minutes"],
    ["provider", "could not be reached"],
  ]) {
    await page.goto(`/sign-in?error=${word}`);
    await sees(page.getByRole("alert"), text);
  }
  await page.goto("/sign-in?error=Call+this+number");
  await link(page, "Use single sign-on").waitFor();
  assert.equal(await page.getByRole("alert").count(), 0);
  await page.close();
});

test("too many failed sign-ins are explained, and without a provider no single sign-on is offered", async (t) => {
  const guarded = await App.create();
  await guarded.serve();
  const page = await newPage({ url: guarded.url, browser: app.browser }, t, { refusals: [401, 429] });
  t.after(() => guarded.stop());
  await page.goto("/");
  // The count starts again each minute, which a slow machine may reach.
  await eventually(async () => {
    await Promise.all(Array.from({ length: 20 }, () => guarded.post(randomUUID(), "list_tools")));
    await page.getByLabel("Or use a token").fill(randomUUID());
    const [reply] = await Promise.all([page.waitForResponse("/sign-in"), button(page, "Sign in").click()]);
    assert.equal(reply.status(), 429);
  });
  await sees(page.getByRole("alert"), "A valid access token or a new link still works");
  assert.equal(await link(page, "Use single sign-on").count(), 0);
  await signIn(page, await guarded.token("viewer"));
});

test("a peer's token, made on the page, reads the local marketplace and cannot sign in", async (t) => {
  const admin = await openPage(app, t, "/tokens", { refusals: [401, 403] });
  await button(admin, "Make a token").click();
  await admin.getByLabel("Role").selectOption("peer");
  await button(admin, "Make it").click();
  const token = await admin.getByRole("status").locator("code").textContent();
  const reply = await fetch(`${app.url}/api/marketplace`, { headers: { authorization: `Bearer ${token}` } });
  assert.deepEqual(await reply.json(), []);
  await button(admin, "Sign out").click();
  await admin.getByLabel("Or use a token").fill(token);
  await button(admin, "Sign in").click();
  await sees(admin.getByRole("alert"), "A peer's token only reads");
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
