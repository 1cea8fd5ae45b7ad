// The dashboard: marketplaces, exports, signers, peers, and agents' requests to publish.
import assert from "node:assert/strict";
import { readFile } from "node:fs/promises";
import { after, before, test } from "node:test";
import { App } from "./support/app.mjs";
import { button, card, link, openPage, sees, serveDashboard, submitDialog } from "./support/browser.mjs";
import {
  entryFiles,
  hasValidSignature,
  makeEntry,
  makeExport,
  makeOriginalExport,
  newSigner,
} from "./support/exports.mjs";
import { FAULTS, startGitHub } from "./support/github.mjs";
import { eventually } from "./support/system.mjs";

const MARKUP = "<img src=x onerror=alert(1)><b>bold</b>";
const author = newSigner();

let app, github, repository;
/** An admin's, which the tests share, since a new one takes a while. */
let page;
let closePage;

before(async () => {
  app = await App.create();
  github = await startGitHub(app);
  const user = github.addUser("team");
  repository = github.addRepository("team/tools");
  const fillers = Array.from({ length: 52 }, (_, index) => makeEntry(makeExport({ name: `filler_${index}` })));
  const crowded = github.addRepository("crowd/tools", {
    files: { ...entryFiles(...fillers), "tools/broken.json": "{" },
  });
  app.env.ARCHITECT_MARKETPLACES = `${repository.url},${crowded.url}`;
  await serveDashboard(app);
  app.adminToken = app.reviewerToken = app.token("admin", "reviewer");
  await app.human("set_secret", { name: github.secretName, value: user.token });
  page = await openPage(app, { after: (close) => (closePage = close) }, "/tools", { refusals: [400, 404, 409, 503] });
});
after(async () => {
  try {
    await closePage?.();
  } finally {
    await app.stop();
  }
});

const offer = (tool, signer, bundled) => repository.commit(entryFiles(makeEntry(makeExport(tool, signer, bundled))));
const entryPath = (id) => `/marketplace/entry?${new URLSearchParams({ id, from: repository.marketplace })}`;
const row = (name) => page.getByRole("row").filter({ has: page.getByText(name, { exact: true }) });
const showsNames = (...names) =>
  eventually(async () => assert.deepEqual(await page.locator("tbody .name").allTextContents(), names));
const askToPublish = (name) => app.agent.act("share", "marketplace_publish", { name, author: "tester" });

test("a person searches, filters and pages, and is told of an entry that was left out", async () => {
  offer({ name: "count_words", description: `Count the words ${MARKUP}`, category: "data" }, author);
  await page.goto("/marketplace");
  await sees(page, "1–50 of 53");
  await sees(page.getByRole("status"), "broken");
  await button(page, "Next").click();
  await sees(page, "51–53 of 53");

  await page.getByLabel("Search").fill("words");
  await showsNames("count_words");
  await sees(row("count_words"), "Unknown signer");
  await sees(row("count_words"), MARKUP);
  await page.getByLabel("Category").selectOption("utility");
  await sees(page, "No entry matches");
  await page.getByLabel("Category").selectOption("");
  await page.getByLabel("Search").fill("");
  await page.getByLabel("From").selectOption(repository.marketplace);
  await showsNames("count_words");

  offer({ name: "newcomer" });
  await button(page, "Refresh").click();
  await sees(row("newcomer"), "Unsigned");
  github.failNext(/^GET \/repos\/team\//, FAULTS.rateLimit);
  await button(page, "Refresh").click();
  await sees(page.getByRole("status"), "from an earlier copy");
  await link(page, "count_words").click();
  await sees(card(page, "Code of count_words"), "return 1;");
  await sees(page, MARKUP);
  assert.equal(await page.locator("main :is(img, b)").count(), 0);
});

test("a person reads an entry, trusts its signer, installs it, and is led through each approval", async () => {
  const signer = newSigner();
  const region = {
    name: "read_region",
    code: "return (await env.get('REGION')) ?? 'eu';",
    capabilities: ["env:REGION"],
  };
  const tool = {
    name: "greet_region",
    code: "return 'hello ' + (await callTool('read_region'));",
    capabilities: ["env:GREETING"],
    dependencies: ["read_region"],
    tests: [{ name: "greets Europe", input: {}, expect: "hello eu" }],
  };
  offer(tool, signer, [region]);
  await page.goto(entryPath("greet_region"));
  await sees(card(page, "What it asks for"), "env:REGION");
  await page.getByText("greets Europe", { exact: true }).click();
  await sees(page, '"hello eu"');
  await page.getByText("read_region v1").click();
  await sees(card(page, "Code of read_region"), region.code);
  await sees(card(page, "Signer"), signer.fingerprint);
  await submitDialog(page, "Trust this signer", { Name: "Platform team" });
  await sees(card(page, "Signer"), "Trusted signer");

  await button(page, "Install v1").click();
  await sees(card(page, "Origin"), "bundled with another tool");
  await button(page, "Approve v1").click();
  await sees(page, "Approved and active");
  await link(page, "Review the next").click();
  await sees(card(page, "Origin"), `Installed from ${repository.marketplace}`);
  await sees(card(page, "Origin"), "Platform team");
  await button(page, "Approve v1").click();
  await sees(page, "Approved and active");
  assert.equal(await app.agent.call("greet_region"), "hello eu");

  await page.goto("/marketplace?q=greet_region");
  await button(page, "Refresh").click();
  await sees(row("greet_region"), "Installed");
  await sees(row("greet_region"), "Trusted signer");
});

test("an entry that changes while it is open is not installed unread", async () => {
  offer({ name: "shifty", code: "return 'first';" }, author);
  await page.goto(entryPath("shifty"));
  await sees(page, "return 'first';");
  offer({ name: "shifty", code: "return 'second';" }, author);
  await submitDialog(page, "Trust this signer", { Name: "The author" });
  await sees(page, "Trusted signer");
  await button(page, "Install v1").click();
  await sees(page.getByRole("alert"), "has changed");
  assert.equal((await app.post(await app.adminToken, "get_tool_source", { name: "shifty" })).status, 404);

  await button(page, "Read it again").click();
  await sees(page, "return 'second';");
  await button(page, "Install v1").click();
  await page.waitForURL("/tools/shifty");
  assert.equal(await app.agent.call("shifty"), "second");
});

test("a tool of the same name is overwritten only if the person says so", async () => {
  await app.install({ name: "namesake", code: "return 'ours';" });
  offer({ name: "namesake", code: "return 'theirs';" });
  await page.goto(entryPath("namesake"));
  await button(page, "Install v1").click();
  await sees(page.getByRole("alert"), "already exists");
  await page.getByLabel("Overwrite a tool of the same name").check();
  await button(page, "Install v1").click();
  await sees(page, "namesake is saved as v2. It is unsigned.");
  assert.equal(await app.agent.call("namesake"), "theirs");
});

test("an update is listed, an older version is marked, and another signer has to be accepted", async (t) => {
  const release = (version, signer) => offer({ name: "evolving", version, code: `return ${version};` }, signer);
  release(1, author);
  await app.human("marketplace_install", { id: "evolving" });
  release(2, author);
  await page.goto("/marketplace/updates");
  await sees(row("evolving"), "Update available");
  await link(page, "Read the update of evolving").click();
  await button(page, "Update to v2").click();
  await page.waitForURL("/tools/evolving");
  assert.equal(await app.agent.call("evolving"), 2);

  release(1, author);
  await page.goto(entryPath("evolving"));
  await sees(page, "Older than the installed version");

  release(3, newSigner());
  const asAgent = await openPage(app, t, entryPath("evolving"), { token: await app.token("agent") });
  await sees(asAgent, "This takes the approver role");
  await page.reload();
  await sees(page.getByRole("alert"), "The signer has changed");
  await sees(page.getByRole("alert"), "The installed tool is signed by");
  await button(page, "Update to v3").click();
  await page.locator("input:invalid:focus").waitFor();
  assert.equal(await app.agent.call("evolving"), 2);
  await page.getByLabel("I accept the change of signer").check();
  await button(page, "Update to v3").click();
  await page.waitForURL("/tools/evolving");
  assert.equal(await app.agent.call("evolving"), 3);
});

test("an entry warns of hidden characters, and of what the original's signature leaves out", async () => {
  const file = makeOriginalExport({ name: "veteran", code: "return 'user\u202e';" }, author);
  repository.commit(entryFiles(makeEntry(file)));
  await page.goto(entryPath("veteran"));
  await sees(card(page, "Code of veteran"), "return 'userU+202E';");
  const warnings = await page.getByRole("status").getByRole("listitem").allTextContents();
  assert.match(warnings[0], /invisible or direction-changing/);
  assert.match(warnings[1], /does not cover: .*description/);
});

test("an exported file imports again, and is refused once it has been changed", async () => {
  await app.install({ name: "traveller", code: "return 'back';" });
  await page.goto("/tools/traveller");
  const [download] = await Promise.all([page.waitForEvent("download"), submitDialog(page, "Export")]);
  assert.equal(download.suggestedFilename(), "traveller.json");
  const text = await readFile(await download.path(), "utf8");
  assert.ok(hasValidSignature(JSON.parse(text)));
  await submitDialog(page, "Delete");

  async function submitFile(content) {
    const file = { name: "traveller.json", mimeType: "application/json", buffer: Buffer.from(content) };
    await page.getByLabel("Export file").setInputFiles(file);
    await button(page, "Import").click();
  }
  await link(page, "Marketplace").click();
  await button(page, "Import a file").click();
  await submitFile(text.replace("'back'", "'else'"));
  await sees(page.getByRole("alert"), "Import REFUSED");
  await submitFile(text);
  await sees(page, "It is signed by this installation");
  assert.equal(await app.agent.call("traveller"), "back");
});

test("a tool goes into the local marketplace, and comes back from it", async () => {
  await app.install({ name: "keepsake", code: "return 'kept';" });
  await page.goto("/tools/keepsake");
  await submitDialog(page, "Add to the local marketplace", { Author: "tester" });
  await submitDialog(page, "Delete");
  await page.goto("/marketplace/local");
  await submitDialog(page, "Import v1 of keepsake");
  assert.equal(await app.agent.call("keepsake"), "kept");

  await page.goto("/marketplace/local");
  await submitDialog(page, "Delete the entry for v1 of keepsake");
  await sees(page, "Nothing is shared from here");
  await link(page, "Signers").click();
  await sees(card(page, "This installation"), (await app.human("list_signers")).own_fingerprint);
});

test("an admin adds a peer, trusts its key, installs from it, and removes both", async (t) => {
  const peer = await App.start();
  t.after(() => peer.stop());
  await peer.install({ name: "from_afar", code: "return 'far';" });
  const { signer } = await peer.human("marketplace_export", { name: "from_afar", author: "tester" });
  const token = await peer.token("peer");

  await page.goto("/marketplace/signers");
  await submitDialog(page, "Trust a signer", { Fingerprint: signer, Name: "Staging" });
  await link(page, "Sources").click();
  await submitDialog(page, "Add a peer", { Address: peer.url, Label: "Staging", Token: token });
  await link(card(page, "Peers"), peer.url).click();
  await sees(row("from_afar"), "Trusted signer");
  await link(page, "from_afar").click();
  await button(page, "Install v1").click();
  await sees(page, "It is signed by Staging");
  assert.equal(await app.agent.call("from_afar"), "far");

  await page.goto("/marketplace/sources");
  await submitDialog(page, `Remove ${peer.url}`);
  await sees(page, "No peers yet");
  await link(page, "Signers").click();
  await submitDialog(page, "Remove Staging");
  await row("Staging").waitFor({ state: "detached" });
});

test("a request to publish arrives live, shows what would be sent, and outlasts a failure of GitHub", async () => {
  await app.install({ name: "outgoing", description: MARKUP, code: "// safe\u2066\nreturn 1;" });
  await page.goto("/approvals");
  await sees(page, "Nothing awaits approval");
  const { url } = await askToPublish("outgoing");
  await link(page, "Approvals 1 waiting").waitFor();
  await page.getByRole("link", { name: "Review: Publish the tool 'outgoing'" }).click();
  await page.waitForURL(url);
  await sees(card(page, "Code of outgoing"), "// safeU+2066");
  await sees(page, "invisible or direction-changing");
  await sees(page, MARKUP);
  assert.equal(await page.locator("main :is(img, b)").count(), 0);

  github.failNext(/^PUT /, FAULTS.serverError);
  await button(page, "Approve").click();
  await sees(page, "It was approved, but could not be carried out");
  await button(page, "Approve").click();
  await sees(card(page, "Decision"), "Committed");
  await sees(card(page, "Decision"), "Approved by token:reviewer");
  assert.equal(repository.read("tools/outgoing.json").name, "outgoing");
  assert.equal((await askToPublish("outgoing")).status, "done");
  await page.getByText("1 waiting").waitFor({ state: "detached" });
});

test("a request with no sections is rejected with a note, which a viewer cannot do", async (t) => {
  offer({ name: "flawed" });
  const ask = () => app.agent.act("share", "report_tool_issue", { id: "flawed" });
  const { url } = await ask();
  const viewer = await openPage(app, t, url, { token: await app.token("viewer") });
  await sees(card(viewer, "Decision"), "Answering takes the approver role");

  await page.goto(url);
  await sees(page, "Report a failure of 'flawed'");
  await submitDialog(page, "Reject", { "Note for the agent": "The input was wrong." });
  await sees(card(viewer, "Decision"), "Rejected by token:reviewer");
  assert.match((await ask()).message, /The input was wrong\./);
  await viewer.goto("/approvals");
  await sees(card(viewer, "Other requests, answered lately"), "Rejected");

  for (const [path, text] of [
    [entryPath("flawed"), "This takes the agent role"],
    ["/marketplace/signers", "Trusted signers"],
    ["/marketplace/sources", "No peers yet"],
  ]) {
    await viewer.goto(path);
    await sees(viewer, text);
    assert.equal(await viewer.locator("main button:not([aria-label^=Copy])").count(), 0, path);
  }
});

test("an entry or a request that is not there says so", async () => {
  await page.goto(entryPath("absent"));
  assert.match(await page.getByRole("alert").textContent(), /No marketplace has an entry 'absent'/);
  await page.goto("/requests/request-0");
  assert.match(await page.getByRole("alert").textContent(), /It may have expired/);
});
