// A person's side of Architect: the dashboard, in a real Chromium.
import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";
import { chromium } from "playwright-core";

const QUIET_FLAGS = [
  "--disable-background-networking",
  "--disable-component-update",
  "--disable-sync",
  "--disable-quic",
  "--no-first-run",
];

export const DESKTOP = { width: 1280, height: 900 };
export const PHONE = { width: 360, height: 740 };

/** Serves `app`, connects `app.agent` over HTTP, and starts `app.browser`. All of it stops with `app`. */
export async function serveDashboard(app, agentName = "coding-agent") {
  app.env.ARCHITECT_PUBLIC_URL = app.url;
  app.server = await app.serve();
  app.agent = await app.connectHttp({ token: await app.token("agent", agentName) });
  const executablePath = process.env.PATH.split(delimiter)
    .map((folder) => join(folder, "chromium"))
    .find(existsSync);
  assert.ok(executablePath, "The dashboard's tests need chromium on PATH.");
  app.browser = await chromium.launch({ executablePath, args: QUIET_FLAGS });
  app.onStop(() => app.browser.close());
  return app;
}

/**
 * A page in a fresh profile, signed out. When `t` ends, it fails if the page logged an error, broke the content
 * policy or asked another origin for anything. `refusals` are the HTTP statuses that the test means to cause.
 */
export async function newPage(app, t, { refusals = [], ...options } = {}) {
  const context = await app.browser.newContext({ baseURL: app.url, viewport: DESKTOP, ...options });
  const problems = [];
  const isExpected = (text) => refusals.some((status) => text.includes(`responded with a status of ${status}`));
  context.on("console", (message) => {
    if (message.type() === "error" && !isExpected(message.text())) problems.push(message.text());
  });
  context.on("weberror", (error) => problems.push(error.error().stack));
  context.on("request", (request) => {
    if (new URL(request.url()).origin !== app.url) problems.push(`Asked for ${request.url()}`);
  });
  await context.addInitScript(() =>
    document.addEventListener("securitypolicyviolation", (event) =>
      console.error(`The content policy refused ${event.blockedURI} (${event.violatedDirective})`),
    ),
  );
  t.after(async () => {
    await context.close();
    assert.deepEqual(problems, []);
  });
  return await context.newPage();
}

export async function signIn(page, token) {
  await page.getByLabel("Or use a token").fill(token);
  await button(page, "Sign in").click();
  await button(page, "Sign out").or(button(page, "Menu")).first().waitFor();
}

/** Opens `path`, signed in with `token`: an admin's unless given. */
export async function openPage(app, t, path, { token, ...options } = {}) {
  const page = await newPage(app, t, options);
  await page.goto(path);
  await signIn(page, token ?? (await (app.reviewerToken ??= app.token("admin", "reviewer"))));
  return page;
}

export const button = (scope, name) => scope.getByRole("button", { name, exact: true });
export const link = (scope, name) => scope.getByRole("link", { name, exact: true });
export const card = (scope, name) => scope.getByRole("region", { name, exact: true });

/** Waits until the text is on screen. */
export const sees = (scope, text) => scope.getByText(text).filter({ visible: true }).first().waitFor();

/** Opens a dialog by its button, fills in fields by their labels, and submits it. */
export async function submitDialog(page, opener, fields = {}) {
  await button(page, opener).click();
  const dialog = page.getByRole("dialog");
  for (const [label, value] of Object.entries(fields)) await dialog.getByLabel(label, { exact: true }).fill(value);
  await dialog.locator("[type=submit]").click();
  await dialog.waitFor({ state: "detached" });
}
