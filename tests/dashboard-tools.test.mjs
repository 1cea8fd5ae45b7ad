// The dashboard: working with tools, and watching their runs.
import assert from "node:assert/strict";
import { after, before, test } from "node:test";
import { button, card, link, openPage, sees, serveDashboard, submitDialog } from "./support/browser.mjs";
import { createOn } from "./support/stores.mjs";
import { loopbackServer } from "./support/system.mjs";

let app;
before(async () => serveDashboard((app = await createOn("SQLite"))));
after(() => app.stop());

test("a run appears in the feed, its log grows while it goes, and it can be cancelled", async (t) => {
  const { promise: released, resolve: release } = Promise.withResolvers();
  const gate = await loopbackServer(app, () => released);
  const name = await app.install({
    code: `console.log("at the gate"); await fetch("${gate.url}/"); console.log("through the gate");
           await new Promise((resolve) => setTimeout(resolve, 60000));`,
    capabilities: [`net:${gate.host}`],
    timeout_ms: 60_000,
  });
  const page = await openPage(app, t, "/runs");
  await sees(page, "No runs yet");
  const failure = app.agent.failure(name);
  await link(page, name).click();

  await sees(page.getByRole("log"), "at the gate");
  assert.doesNotMatch(await page.getByRole("log").textContent(), /through/);
  release({});
  await sees(page.getByRole("log"), "through the gate");
  await button(page, "Cancel the run").click();
  await button(page, "Run again").waitFor();
  assert.match(await failure, /cancelled/i);
});

test("a run shows its nested calls and each request's verdict, and can be run again", async (t) => {
  const api = await loopbackServer(app, () => ({}));
  const leaf = await app.install({ code: "return 1" });
  const middle = await app.install({ code: `return callTool("${leaf}", {})` });
  const top = await app.install({
    code: `await fetch("${api.url}/open"); await fetch("${api.url}/closed").catch(() => {}); return callTool("${middle}", {})`,
    capabilities: [`net:${api.host}#GET/open`],
  });
  await app.agent.call(top);
  const { id } = await app.agent.lastRun(top);
  const page = await openPage(app, t, `/runs/${id}`);
  await sees(page.getByRole("row", { name: "/open" }), "Allowed");
  await sees(page.getByRole("row", { name: "/closed" }), "Refused");

  await button(page, "Run again").click();
  await page.waitForURL((url) => !url.pathname.endsWith(id));
  await button(page, `Calls made by ${middle}`).click();
  await link(card(page, "Nested calls"), leaf).click();
  await link(page, "The parent run").click();
  await page.getByRole("heading", { name: middle }).waitFor();
  assert.equal(api.requests.length, 2);
});

test("the run form is built from the schema", async (t) => {
  const properties = {
    city: { type: "string" },
    days: { type: "integer", default: 3 },
    unit: { enum: ["C", "F"] },
    hourly: { type: "boolean" },
    fields: { type: "array" },
    note: { type: "string" },
  };
  const name = await app.install({ code: "return params", schema: { type: "object", properties, required: ["city"] } });
  const page = await openPage(app, t, `/tools/${name}/run`);
  await page.getByLabel("city").fill("Oslo");
  await page.getByLabel("unit").selectOption("F");
  await page.getByLabel("hourly").selectOption("false");
  await page.getByLabel("fields").fill("[wind");
  await button(page, "Run v1").click();
  await sees(page.getByRole("alert"), "fields is not valid JSON");
  await page.getByLabel("fields").fill('["wind"]');
  await button(page, "Run v1").click();
  const result = await card(page, "Result").locator(".listing").innerText();
  assert.deepEqual(JSON.parse(result), { city: "Oslo", days: 3, unit: "F", hourly: false, fields: ["wind"] });
});

test("a tool is found, edited, compared, rolled back, revoked and deleted", async (t) => {
  const name = await app.install({ code: "return 'old'", description: "Counts the penguins" });
  // The page may hear of the deletion, and ask for the tool again, before it has left.
  const page = await openPage(app, t, "/tools", { refusals: [404] });
  await page.getByLabel("Search").fill("penguins");
  await link(page, name).click();
  await link(page, "Edit").click();
  // With fill, Chromium tries to carry the old text's colour over in a style attribute, which the policy refuses.
  const editor = page.getByRole("textbox", { name: "Code" });
  await editor.press("ControlOrMeta+a");
  await editor.press("Backspace");
  await editor.pressSequentially("return 'new'");
  await button(page, "Save as a new version").click();
  await page.waitForURL(`**/tools/${name}`);
  assert.equal(await app.agent.call(name), "new");

  await link(page, "Versions").click();
  assert.equal(await page.getByRole("insertion").textContent(), "return 'new'");
  await submitDialog(page, "Roll back to v1");
  assert.equal(await app.agent.call(name), "old");

  await submitDialog(page, "Revoke");
  await sees(page, "This tool was revoked");
  assert.match(await app.agent.refusal("run", "run_tool", { name }), /revoked/);
  await submitDialog(page, "Delete");
  await page.waitForURL("**/tools");
});

test("a quarantined tool shows the reason, and can be rolled back", async (t) => {
  const name = await app.install({ code: "return 'sound'" });
  await app.agent.act("tool", "update_tool", { name, code: "return 'saved'" });
  await app.runSql(
    `UPDATE tool_versions SET definition = REPLACE(definition, 'saved', 'edited') WHERE tool_name = '${name}'`,
  );
  await app.human("reload_tools");
  const page = await openPage(app, t, "/", { refusals: [409] });
  await link(page.getByRole("alert"), name).click();
  await sees(page, /Tool '.*' is quarantined: .*does not match its digest/);
  await submitDialog(page, "Roll back to v1");
  await sees(card(page, "Code"), "return 'sound'");
});

test("long lists of tools and runs come a page at a time", async (t) => {
  for (let number = 10; number <= 60; number++) {
    await app.agent.call(await app.install({ name: `paged_${number}`, code: `return ${number}`, category: "data" }));
  }
  const page = await openPage(app, t, "/tools?category=data");
  await sees(page, "1–50 of 51");
  await button(page, "Next").click();
  await link(page, "paged_60").waitFor();
  await link(page, "Runs").click();
  await sees(page.getByRole("row", { name: "Succeeded" }), "paged_11");
  assert.equal(await link(page, "paged_10").count(), 0);
  await button(page, "Next").click();
  await link(page, "paged_10").waitFor();
});

test("markup from a tool or an agent stays text on every page that shows it", async (t) => {
  const markup = `<img src=x onerror=alert(1)><b id=injected>bold</b>`;
  const literal = JSON.stringify(markup);
  assert.match(await app.agent.refusal("tool", "create_tool", { name: markup, description: "", code: "" }), /name/);
  const name = await app.install({
    name: "markup",
    description: markup,
    code: `console.log(${literal}); if (params.fail) throw new Error(${literal}); return ${literal};`,
    schema: { type: "object", properties: { [markup]: { type: "string", description: markup } } },
  });
  await app.agent.failure(name, { fail: true });
  await app.agent.call(name);
  const { id } = await app.agent.lastRun(name);
  await app.agent.act("tool", "update_tool", {
    name,
    capabilities: ["env:REGION"],
    tests: [{ name: markup, mocks: {} }],
  });
  await app.agent.act("tool", "approve_tool", { name, reason: markup });
  await app.agent.act("store", "request_secret", { name: "MARKUP", reason: markup });

  const page = await openPage(app, t, "/", { refusals: [400, 404] });
  const toolPaths = ["", "/run", "/activity", "/versions"].map((tab) => `/tools/${name}${tab}`);
  // No tool can have such a name, but a link can claim one.
  const claimedName = `/approvals/${markup.replace("bold</b>", "")}`;
  for (const path of [
    "/",
    "/approvals",
    `/approvals/${name}`,
    claimedName,
    "/tools",
    ...toolPaths,
    "/runs",
    `/runs/${id}`,
    "/secrets",
    "/audit",
  ]) {
    await page.goto(path);
    await sees(page, "<img src=x onerror=alert(1)><b id=injected>");
    assert.equal(await page.locator("main img, #injected").count(), 0, path);
  }
});
