// The dashboard: schedules, webhooks, pipelines, saved things and anomalies.
// With SCREENSHOT_DIR set, it also saves a picture of each page.
import assert from "node:assert/strict";
import { join } from "node:path";
import { after, before, test } from "node:test";
import axe from "axe-core";
import { App } from "./support/app.mjs";
import {
  button,
  card,
  DESKTOP,
  link,
  openPage,
  PHONE,
  sees,
  serveDashboard,
  submitDialog,
} from "./support/browser.mjs";
import { eventually, freePort } from "./support/system.mjs";

const MARKUP = "<img src=x onerror=alert(1)><b>bold</b>";
const YEARLY = { cron: "0 9 1 7 *", timezone: "Asia/Tokyo" };

let app;
/** An admin's, which the tests share, since a new one takes a while. */
let page;
let closePage;
/** For each view: its path, text that shows it has loaded, and perhaps the text of an entry to open. */
let views;

async function addWebhook(path) {
  const webhook = await app.human("create_webhook", { tool_name: "echo", path });
  const request = {
    method: "POST",
    headers: { "x-webhook-secret": webhook.secret, "content-type": "application/json" },
    body: JSON.stringify({ note: MARKUP }),
  };
  const deliver = () => eventually(async () => assert.equal((await fetch(webhook.url, request)).status, 200));
  return { ...webhook, deliver };
}

before(async () => {
  app = await App.create({ ARCHITECT_WEBHOOK_PORT: `${await freePort()}` });
  await serveDashboard(app);
  app.adminToken = app.reviewerToken = app.token("admin", "reviewer");
  await app.install({ name: "echo", code: "return params", retry: { maxAttempts: 2 } });
  await app.install({ name: "fragile", code: "if (params.error) throw new Error(params.error); return 1" });
  await app.install({
    name: "dawdle",
    timeout_ms: 60_000,
    code: "await new Promise((resolve) => setTimeout(resolve, 50_000))",
  });
  const calm = Array.from({ length: 5 }, () => ({}));
  for (const inputs of [calm, calm.map(() => ({ error: MARKUP }))])
    await app.human("batch_execute", { tool_name: "fragile", inputs });

  await app.human("create_pipeline", {
    name: "digest",
    description: MARKUP,
    steps: [
      { tool: "echo", params: { note: MARKUP }, saveToState: "cursor" },
      { parallel: [{ tool: "echo" }, { tool: "echo", condition: "false" }] },
      { tool: "fragile", params: { error: MARKUP } },
      { tool: "echo" },
    ],
  });
  const run = await app.human("execute_pipeline", { name: "digest" });
  const schedule = await app.human("create_schedule", { pipeline: "digest", ...YEARLY, params: { note: MARKUP } });
  const webhook = await addWebhook("/github/push");
  await webhook.deliver();
  await app.human("set_memory", {
    key: "<b>key</b>",
    value: `${MARKUP} ${"and on ".repeat(99)}the end`,
    ttl_seconds: 9000,
  });
  await app.human("create_resource", {
    uri: "docs://guide",
    name: "Guide",
    description: "How we work",
    content: MARKUP,
    mime_type: "text/html",
  });
  await app.human("create_prompt", {
    name: "review",
    description: "Review a change",
    template: `${MARKUP} {{diff}}`,
    arguments: [{ name: "diff", required: true }],
  });
  await app.human("create_persona", {
    name: "support",
    description: "Answers customers",
    tools: ["echo"],
    system_prompt: MARKUP,
  });
  await app.human("create_alias", { alias: "greet", target_tool: "echo", preset_params: { note: MARKUP } });
  views = {
    schedules: ["/schedules", "Asia/Tokyo"],
    schedule: [`/schedules/${schedule.id}`, MARKUP],
    webhooks: ["/webhooks", webhook.url],
    webhook: [`/webhooks/${webhook.id}`, MARKUP],
    pipelines: ["/pipelines", MARKUP],
    pipeline: ["/pipelines/digest", "Step 3 failed"],
    policies: ["/tools/echo", "Up to 2 attempts"],
    anomalies: ["/anomalies", "High priority"],
    "pipeline-run": [`/runs/${run.run_id}`, "Step 3 failed"],
    memory: ["/saved", "the end", "<b>key</b>"],
    resources: ["/saved/resources", MARKUP, "docs://guide"],
    prompts: ["/saved/prompts", MARKUP, "Review a change"],
    personas: ["/saved/personas", MARKUP, "Answers customers"],
    aliases: ["/saved/aliases", MARKUP, "greet"],
  };
  page = await openPage(app, { after: (close) => (closePage = close) }, "/tools", { locale: "en-GB", refusals: [404] });
});
after(async () => {
  try {
    await closePage?.();
  } finally {
    await app.stop();
  }
});

const goTo = (page, path) => page.evaluate((to) => history.pushState(null, "", to), path);

async function seriousViolations() {
  if (await page.evaluate(() => !window.axe)) await page.evaluate(axe.source);
  const { violations } = await page.evaluate(() => window.axe.run("main", { resultTypes: ["violations"] }));
  return violations
    .filter(({ impact }) => impact === "serious" || impact === "critical")
    .flatMap(({ id, nodes }) => nodes.map(({ html }) => `${id} at ${html}`));
}

function overflows() {
  return page.evaluate(() =>
    [document.documentElement, ...document.querySelectorAll(".card")]
      .filter((element) => element.scrollWidth > element.clientWidth)
      .map((element) => `${element.scrollWidth} px wide: ${element.textContent.slice(0, 40)}`),
  );
}

test("each page keeps markup as text, satisfies axe in both themes and fits a phone", async () => {
  const findings = [];
  for (const [name, [path, text, entry]] of Object.entries(views)) {
    await goTo(page, path);
    if (entry) await page.locator("summary", { hasText: entry }).click();
    await sees(page, text);
    await page.locator("[aria-busy]").first().waitFor({ state: "detached" });
    assert.equal(await page.locator("main :is(img, b)").count(), 0, name);
    for (const [look, viewport, inspect] of [
      ["phone", PHONE, overflows],
      ["dark", DESKTOP, seriousViolations],
      ["light", DESKTOP, seriousViolations],
    ]) {
      const colorScheme = look === "dark" ? "dark" : "light";
      await page.setViewportSize(viewport);
      await page.emulateMedia({ colorScheme });
      await page.locator(`:root[data-theme=${colorScheme}]`).waitFor();
      if (process.env.SCREENSHOT_DIR)
        await page.screenshot({ path: join(process.env.SCREENSHOT_DIR, `${name}-${look}.png`), fullPage: true });
      findings.push(...(await inspect()).map((finding) => `${name}: ${finding}`));
    }
  }
  assert.deepEqual(findings, []);
});

test("a person pauses, resumes, edits, runs and deletes a schedule", async () => {
  const { id } = await app.human("create_schedule", { tool_name: "echo", ...YEARLY, params: { n: 41 } });
  await goTo(page, "/schedules");
  await button(page, "Pause echo").click();
  await button(page, "Resume echo").click();
  await button(page, "Pause echo").waitFor();
  await link(page, "echo").click();
  await sees(card(page, "Next times"), "09:00:00");
  assert.equal(await card(page, "Next times").getByRole("listitem").count(), 5);
  await submitDialog(page, "Edit", { Cron: "30 7 1 7 *" });
  await sees(card(page, "Next times"), "07:30:00");
  await button(page, "Run now: echo").click();
  await sees(card(page, "History"), '{"n":41}');
  await submitDialog(page, "Delete this schedule");
  await link(page, "digest").waitFor();
  assert.ok((await app.human("list_schedules")).schedules.every((each) => each.id !== id));
  await goTo(page, `/schedules/${id}`);
  await sees(page, "There is no such schedule");
  await sees(card(page, "History"), '{"n":41}');
});

test("a delivery shows in its webhook's history, and its run leads back there", async () => {
  const webhook = await addWebhook("/short-lived");
  await goTo(page, `/webhooks/${webhook.id}`);
  await sees(page, "It has not run yet");
  await webhook.deliver();
  await link(page, "All its runs").click();
  await button(page, `From ${webhook.id}`).waitFor();
  await link(page, "echo").click();
  await link(page, webhook.id).click();
  await sees(card(page, "Address"), webhook.url);
  assert.ok(!(await page.content()).includes(webhook.secret));
  await submitDialog(page, "Delete POST /short-lived");
  assert.equal((await app.human("list_webhooks")).webhooks.length, 1);
});

test("a pipeline's graph shows each step's state, also while it runs", async () => {
  await goTo(page, "/pipelines/digest");
  const showsStates = (...states) =>
    eventually(async () => assert.deepEqual(await page.locator(".step .badge").allTextContents(), states));
  await showsStates("Succeeded", "Succeeded", "Succeeded", "Skipped", "Failed", "Pending");
  assert.equal(await page.locator(".graph polyline").count(), 6);
  await link(page, "Latest run").click();
  await button(page, "Run again").click();
  await page.waitForURL(({ pathname }) => pathname !== views["pipeline-run"][0]);
  await sees(page, "Step 3 failed");

  const steps = [{ tool: "echo" }, { tool: "dawdle" }, { tool: "echo" }];
  await app.human("create_pipeline", { name: "slow", description: "Takes its time", steps });
  await goTo(page, "/pipelines/slow");
  await sees(page, "Takes its time");
  await submitDialog(page, "Run");
  await showsStates("Succeeded", "Running", "Pending");
  await link(page, "Latest run").click();
  await button(page, "Cancel the run").click();
  await sees(page.locator(".page-header"), "Cancelled");
  await link(page, "slow").click();
  await submitDialog(page, "Run continuously");
  await button(page, "Stop").click();
  await button(page, "Run continuously").waitFor();
  await submitDialog(page, "Delete slow");
  assert.equal((await app.human("list_pipelines")).pipelines.length, 1);
});

test("a viewer is offered no controls", async (t) => {
  const viewer = await openPage(app, t, "/tools", { token: await app.token("viewer", "onlooker") });
  await sees(viewer, "token:onlooker");
  for (const name of ["schedule", "webhooks", "pipeline", "anomalies"]) {
    const [path, text] = views[name];
    await goTo(viewer, path);
    await sees(viewer, text);
    assert.equal(await viewer.locator("main button").count(), 0, name);
  }
});

test("a token can be tied to a persona", async () => {
  await goTo(page, "/tokens");
  await button(page, "Make a token").click();
  await page.getByLabel("Persona").selectOption("support");
  await button(page, "Make it").click();
  await page.getByRole("cell", { name: "support" }).waitFor();
});

test("a person deletes saved things and clears an anomaly", async () => {
  await goTo(page, "/saved");
  const entries = {
    Memory: "<b>key</b> in default",
    Resources: "docs://guide",
    Prompts: "review",
    Personas: "support",
    Aliases: "greet",
  };
  for (const [tab, what] of Object.entries(entries)) {
    await link(page, tab).click();
    await submitDialog(page, `Delete ${what}`);
    await page.locator(".empty").waitFor();
  }
  await link(page, "Anomalies").click();
  await button(card(page, "fragile"), "Clear").click();
  await sees(page, "No anomalies");
});
