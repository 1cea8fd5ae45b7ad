// The dashboard: reviewing what an agent asks for, and answering.
import assert from "node:assert/strict";
import { after, before, test } from "node:test";
import { App } from "./support/app.mjs";
import { button, card, link, openPage, sees, serveDashboard, submitDialog } from "./support/browser.mjs";
import { startRegistry } from "./support/registry.mjs";
import { loopbackServer } from "./support/system.mjs";

let app;
before(async () => {
  app = await App.create();
  app.registry = await startRegistry(app);
  app.env.npm_config_registry = app.registry.url;
  await serveDashboard(app);
});
after(() => app.stop());

const ask = (name, args) => app.agent.act("tool", "approve_tool", { name, ...args });
const update = (name, fields) => app.agent.act("tool", "update_tool", { name, ...fields });

/** Gives the new tool's name, and the link that the agent is told. */
async function request(definition) {
  const { name } = await app.agent.create({ code: "return 'first'", capabilities: ["env:REGION"], ...definition });
  return { name, url: (await ask(name, { reason: "To pick a region" })).url };
}

test("a request reaches the inbox live, and approving it runs its tests and activates it", async (t) => {
  await app.registry.publish({
    name: "shout",
    contents: { "index.js": "module.exports = (text) => text.toUpperCase()" },
  });
  const page = await openPage(app, t, "/approvals");
  await sees(page, "Nothing awaits approval");
  const { name } = await request({
    code: `import shout from "npm:shout";\nexport default () => shout("hello");`,
    tests: [{ name: "it shouts", expect: "HELLO" }],
  });
  const answer = ask(name, { wait_seconds: 50 });
  await link(page, "Approvals 1 waiting").waitFor();
  await link(page, `Review ${name}`).click();

  await sees(card(page, "Request"), "token:coding-agent asked for approval");
  await sees(card(page, "Request"), "To pick a region");
  await sees(card(page, "What it may do"), (await app.human("review_tool", { name })).capabilities[0].description);
  await sees(card(page, "npm packages"), "1.0.0");
  await sees(card(page, "Code"), `export default () => shout("hello");`);
  await button(page, "Approve v1").click();

  await sees(page, "Approved and active");
  await sees(card(page, "Tests"), "1 of 1 passed");
  await link(page, "Approvals").first().waitFor();
  assert.equal((await answer).answer, "approved");
  assert.equal(await app.agent.call(name), "HELLO");
});

test("an update shows its diff, marks what is new, and warns of a risky combination", async (t) => {
  const padding = Array.from({ length: 20 }, (_, index) => `const unused${index} = ${index};\n`).join("");
  const name = await app.install({ code: `${padding}return 1;`, capabilities: ["env:REGION"] });
  await update(name, { code: `${padding}return 2;`, capabilities: ["env:REGION", "net", "secret:API_KEY"] });
  const page = await openPage(app, t, (await ask(name)).url);

  const code = card(page, "Code");
  assert.equal(await code.getByRole("deletion").textContent(), "return 1;");
  assert.equal(await code.getByRole("insertion").textContent(), "return 2;");
  await button(code, "Show 17 unchanged lines").click();
  await sees(code, "const unused0 = 0;");
  const marked = (text) =>
    card(page, "What it may do")
      .getByRole("listitem")
      .filter({ has: page.getByText(text, { exact: true }) });
  assert.deepEqual(await marked("New").locator("code").allTextContents(), ["net", "secret:API_KEY"]);
  assert.deepEqual(await marked("Approved before").locator("code").allTextContents(), ["env:REGION"]);
  const { warnings } = await app.human("review_tool", { name });
  await sees(page, warnings[0]);
  await sees(page, "secrets that nobody has entered: API_KEY");
});

test("code that changes while the page is open is not swapped in, and approving the old digest is refused", async (t) => {
  const { name, url } = await request();
  const page = await openPage(app, t, url, { refusals: [409] });
  await sees(card(page, "Code"), "return 'first'");
  await update(name, { code: "return 'second'" });
  await sees(page, "changed since you opened it");
  assert.doesNotMatch(await page.locator("main").textContent(), /second/);

  await button(page, "Approve v1").click();
  await sees(page.getByRole("alert"), "has changed since it was reviewed");
  assert.match(await app.agent.refusal("run", "run_tool", { name }), /needs a person's approval/);

  await button(page, "Load the new version").click();
  await sees(card(page, "Code"), "return 'second'");
  await button(page, "Approve v2").click();
  await sees(page, "Approved and active");
  assert.equal(await app.agent.call(name), "second");
});

test("the agent receives the note of a rejection", async (t) => {
  const { name, url } = await request();
  const page = await openPage(app, t, url);
  const answer = ask(name, { wait_seconds: 50 });
  await submitDialog(page, "Reject", { "Note for the agent": "Take the region as a param." });
  await sees(card(page, "Decision"), "Rejected by token:reviewer");
  assert.equal((await answer).answer, "rejected");
  assert.match((await answer).message, /Take the region as a param\./);
});

test("invisible and bidirectional characters are spelled out wherever an agent can put them", async (t) => {
  const name = await app.install({ code: "return 1;", capabilities: ["env:REGION"] });
  await update(name, {
    code: "// safe\u2028const role = 'user\u202e\u{e0041}';\r\nreturn 1; // \r role",
    description: "Zero\u200bwidth",
  });
  const page = await openPage(app, t, (await ask(name, { reason: "Trust\u2066me" })).url);
  await sees(card(page, "Code"), "// safeU+2028const role = 'userU+202EU+E0041';");
  await sees(card(page, "Code").locator(".tok-keyword"), "const");
  assert.deepEqual(await card(page, "Code").locator("mark").allTextContents(), [
    "U+2028",
    "U+202E",
    "U+E0041",
    "U+000D",
  ]);
  await sees(card(page, "Other changes since v1"), "ZeroU+200Bwidth");
  await sees(card(page, "Request"), "TrustU+2066me");
  assert.doesNotMatch(await page.locator("body").textContent(), /[\u2028\u202e\u200b\u2066\u{e0041}]/u);
});

test("an agent's token can read a request, and is offered no way to answer it", async (t) => {
  const { url } = await request();
  const page = await openPage(app, t, url, { token: await app.token("agent") });
  await sees(card(page, "Decision"), "Answering takes the approver role");
  assert.equal(await card(page, "Decision").getByRole("button").count(), 0);
});

test("a request can be found, reviewed and approved by keyboard alone", async (t) => {
  const { name } = await request();
  const page = await openPage(app, t, "/tools");
  const isFocused = (target) => target.evaluate((element) => element === document.activeElement);
  async function tabToAndPress(target) {
    for (let presses = 0; !(await isFocused(target)); presses++) {
      assert.ok(presses < 60, `Tab never reaches ${target}`);
      await page.keyboard.press("Tab");
    }
    await page.keyboard.press("Enter");
  }
  await tabToAndPress(page.getByRole("navigation").getByRole("link", { name: "Approvals" }));
  await tabToAndPress(link(page, `Review ${name}`));
  await tabToAndPress(button(page, "Reject"));
  await page.locator("textarea:focus").waitFor();
  await page.keyboard.press("Escape");
  await button(page, "Reject").and(page.locator(":focus")).waitFor();
  await page.keyboard.press("Shift+Tab");
  await page.keyboard.press("Enter");
  await sees(page, "Approved and active");
});

test("a person grants an agent's browser a site, and revokes it", async (t) => {
  const site = await loopbackServer(app, () => ({ open: true }));
  const args = { url: site.url };
  const id = (await app.agent.refusal("browser", "browser_open", args)).match(/request-\w+/)[0];
  const page = await openPage(app, t, `/requests/${id}`);
  await sees(card(page, "What approving it does"), `127.0.0.1 (port ${site.port})`);
  await button(page, "Approve").click();
  await sees(page.locator(".page-header"), "Done");
  await app.agent.act("browser", "browser_open", args);

  await page.goto("/runs?tool=browser:open&status=succeeded");
  await link(page, "browser:open").click();
  await sees(card(page, "Params"), site.url);
  assert.equal(await button(page, "Run again").count(), 0);

  await link(page, "Browser sites").click();
  await submitDialog(page, `Revoke browser:${site.host} from token:coding-agent`);
  await sees(page, "No sites yet");
  assert.match(await app.agent.refusal("browser", "browser_open", args), /request-/);
});
