// Every fenced block of the manual is taken from its page and run, or is listed with the reason why it cannot be.
import assert from "node:assert/strict";
import { randomBytes } from "node:crypto";
import { readFile } from "node:fs/promises";
import { join } from "node:path";
import { after, test } from "node:test";
import { textOf } from "./support/agent.mjs";
import { App, ROOT } from "./support/app.mjs";
import { requestIdIn } from "./support/browsing.mjs";
import { startCollector } from "./support/collector.mjs";
import { originalTool } from "./support/exports.mjs";
import { fill } from "./support/files.mjs";
import { startIdentityProvider } from "./support/identity-provider.mjs";
import { pages } from "./support/manual.mjs";
import { gitHubFor } from "./support/marketplace.mjs";
import { grantRow, secretRow, writeOriginalData } from "./support/original-data.mjs";
import { startWithRegistry } from "./support/registry.mjs";
import { startNats, startPostgres } from "./support/servers.mjs";
import { startService } from "./support/services.mjs";
import { createWebhook, endedRun, untilTakingWebhooks } from "./support/stores.mjs";
import { eventually, loopbackServer } from "./support/system.mjs";
import { atTerminal } from "./support/terminal.mjs";
import { filledIn, shell, shellInBackground, transcript, variablesAfter } from "./support/walkthrough.mjs";
import { ACCOUNT, startWebsite } from "./support/website.mjs";

/** A page, what its blocks contain, and why they are not run here. */
const NOT_RUN = [
  ["README.md", /^scripts\/start/, "It builds the project and runs this suite."],
  ["docs/architecture.md", /── gateway ──/, "It is a diagram."],
  ["docs/deployment.md", /docker|^services:/, "It needs a container engine. tests/deployment has those tests."],
  ["docs/deployment.md", /kubectl/, "It needs a cluster. tests/deployment has those tests."],
  ["docs/deployment.md", /apparmor_parser/, "It changes the machine's security policy."],
  [
    "docs/install.md",
    /^tar |"npx"|pack-tarball/,
    "It needs a release. install.test.mjs packs one, and installs it so.",
  ],
  ["docs/install.md", /cargo install|pip install/, "It downloads from outside."],
  ["docs/performance.md", /tests\/bench/, "It makes a release build, and measures for minutes."],
];

const blocksRun = new Set();

/** The text of the one block of a page that has these words. */
function block(path, words) {
  const found = pages.get(path).blocks.filter(({ text }) => text.includes(words));
  assert.equal(found.length, 1, `${path} should have one block with: ${words}`);
  blocksRun.add(found[0]);
  return found[0].text;
}

/** A test that is given the blocks of a page which have each of `words`, and its context last. */
function example(path, words, check) {
  const texts = words.map((each) => block(path, each));
  test(`${path}: ${words.join(", ")}`, (t) => check(...texts, t));
}

/** Another installation, which lives as long as the test `t`. */
async function otherApp(t, settings) {
  const other = await App.create(settings);
  t.after(() => other.stop());
  return other;
}

const fieldOf = (printed, name) => printed.match(new RegExp(`^${name}: (.*)`, "m"))[1];
const LICENCES = "/usr/share/common-licenses";
const linesOf = async (file) => ({
  lines: (await readFile(join(LICENCES, file), "utf8")).trimEnd().split("\n").length,
});

const CREATE_COUNT_LINES = JSON.parse(block("README.md", '"create_tool"'));
const STARS = {
  files: {
    "stars.js": block("docs/writing-tools.md", "secrets.handle"),
    "tests.json": block("docs/writing-tools.md", '"mocks"'),
  },
  command: block("docs/writing-tools.md", "@stars.js"),
};

async function createRepoStars(on) {
  await fill(on.folder, STARS.files);
  return await shell(on, STARS.command);
}

const app = await startWithRegistry();
after(() => app.stop());
const { agent } = app;
await app.install(CREATE_COUNT_LINES.args);

example("README.md", ['"approve_tool"', "$ architect approve"], async (request, session, t) => {
  const fresh = await otherApp(t);
  const asker = await fresh.connectStdio();
  assert.equal((await asker.call("tool", CREATE_COUNT_LINES)).status, "needs_approval");
  assert.match(await asker.refusal("run", "run_tool", { name: "count_lines" }), /approval/);
  assert.equal((await asker.call("tool", JSON.parse(request))).answer, "pending");

  const { command, output } = transcript(session);
  const terminal = atTerminal(fresh, command.split(" ").slice(1));
  await terminal.answer(/Approve\?/, "y");
  assert.match((await terminal.ended).screen.trim(), output);

  const outcomes = /With\s`(.+?)`\sit\sreturns\s`(.+?)`\.\sWith\s`(.+?)`\sit\sfails:\s`(.+?)`/;
  const [, params, result, badParams, failure] = pages.get("README.md").source.match(outcomes);
  assert.equal(textOf(await asker.raw("count_lines", JSON.parse(params))), result);
  assert.ok((await asker.failure("count_lines", JSON.parse(badParams))).includes(failure));
});

test("docs/writing-tools.md: each code form doubles its param", async () => {
  const forms = pages.get("docs/writing-tools.md").rows.filter(([, code]) => code.includes("n * 2"));
  assert.equal(forms.length, 5);
  for (const [, code] of forms) assert.equal(await agent.evaluate(code, { n: 21 }), 42, code);
});

example("docs/writing-tools.md", ["npm:zod"], async (code) => {
  const name = await app.install({ code });
  assert.deepEqual(await agent.call(name, { n: 1, other: 2 }), { n: 1 });
  assert.match(await agent.failure(name, { n: "one" }), /expected number/);
});

example("docs/writing-tools.md", ["new File("], async (code) => {
  const { content } = await agent.raw(await app.install({ code }));
  assert.equal(JSON.parse(content[0].text).report.data, "attachment 1");
  assert.equal(content.find(({ type }) => type === "resource").resource.mimeType, "text/csv");
});

example("docs/writing-tools.md", ["state.get"], async (code) => {
  const name = await app.install({ code });
  assert.deepEqual([await agent.call(name), await agent.call(name)], [1, 2]);
});

test("docs/writing-tools.md: the mocked test passes before approval", async () => {
  const printed = await createRepoStars(app);
  assert.equal(fieldOf(printed, "status"), "needs_approval");
  assert.match(printed, /passed: 1\n\s+failed: 0/);
});

test("docs/capabilities.md: a tool can ask for each capability in the table", async () => {
  const examples = pages.get("docs/capabilities.md").rows.flatMap(([, , each]) => (each?.includes(":") ? [each] : []));
  assert.equal(examples.length, 10);
  const { status } = await agent.create({ code: "return 1;", capabilities: examples });
  assert.equal(status, "needs_approval");
});

example("docs/capabilities.md", ["secret set"], async (command) => {
  await shell(app, command, { input: "typed-at-the-prompt\n" });
  assert.equal(await agent.evaluate("return params.text;", { text: "typed-at-the-prompt" }), "[REDACTED:API_TOKEN]");
});

example("docs/actions.md", ["--help", '"help"'], async (command, call) => {
  assert.match(await shell(app, command), /--timezone/);
  assert.match(textOf(await agent.raw("automate", JSON.parse(call))), /timezone/);
});

example("docs/automation.md", ["--background"], async (command) => {
  const run = await endedRun(app, fieldOf(await shell(app, command), "run_id"));
  assert.deepEqual(run.result, await linesOf("GPL-3"));
});

example("docs/automation.md", ["create_schedule"], async (command) => {
  const id = fieldOf(await shell(app, command), "id");
  const { run_id } = await app.human("run_schedule", { id });
  assert.deepEqual((await endedRun(app, run_id)).result, await linesOf("GPL-3"));
});

example("docs/automation.md", ["create_webhook", "curl", "new Response"], async (create, deliver, code) => {
  const SECRET = fieldOf(await shell(app, create), "secret");
  app.webhookUrl = `http://127.0.0.1:${app.env.ARCHITECT_WEBHOOK_PORT}`;
  await untilTakingWebhooks(app);
  const reply = JSON.parse(await shell(app, deliver, { env: { SECRET } }));
  assert.deepEqual(reply, { success: true, result: await linesOf("GPL-3") });

  const webhook = await createWebhook(app, { tool_name: await app.install({ code }) });
  const { status, body } = await webhook.deliver({});
  assert.deepEqual([status, `${body}`], [201, "Got a POST"]);
});

example("docs/automation.md", ['"forEach"', "create_pipeline"], async (steps, commands) => {
  await fill(app.folder, { "steps.json": steps });
  const run = await endedRun(app, fieldOf(await shell(app, commands), "run_id"));
  assert.deepEqual(run.result, [await linesOf("GPL-3"), await linesOf("BSD")]);
  const withShortFirst = await agent.act("run", "execute_pipeline", { name: "licences", input: { files: ["BSD"] } });
  assert.deepEqual(withShortFirst, await linesOf("MPL-2.0"));
});

example("docs/memory-and-personas.md", ["set_memory", "create_persona"], async (memory, persona) => {
  assert.match(await shell(app, memory), /^v1\.4$/m);
  const librarian = await app.connectHttp({ token: (await shell(app, persona)).split("\n").at(-1) });
  assert.deepEqual(await librarian.call("count_lines", { file: "BSD" }), await linesOf("BSD"));
  const name = await app.install({ code: "return 1;" });
  assert.match(await librarian.refusal("run", "run_tool", { name }), /persona/);
});

example("docs/sharing.md", ["export_tool", "trust_signer", "formatVersion"], async (commands, trust, format, t) => {
  const [author, reader] = [await otherApp(t), await otherApp(t)];
  await createRepoStars(author);
  const [exporting, importing] = commands.split("\n\n");
  await shell(author, exporting);
  const file = await readFile(join(author.folder, "repo_stars.json"), "utf8");
  const FINGERPRINT = (await author.operate(["action", "list_signers"])).match(/SHA256:\S+/)[0];
  await shell(reader, filledIn(trust, { FINGERPRINT }));
  await fill(reader.folder, { "repo_stars.json": file });
  assert.match(await shell(reader, importing), /needs a person's approval.*trusted signer: Data team/);

  const [shown, real] = [JSON.parse(format), JSON.parse(file)];
  const missing = (part) => Object.keys(shown[part]).filter((key) => !(key in real[part]));
  assert.deepEqual([real.formatVersion, missing("tool"), missing("signature")], [shown.formatVersion, [], []]);
});

example("docs/sharing.md", ["marketplace_publish"], async (commands, t) => {
  const github = await gitHubFor(t);
  const repository = github.addRepository("acme/tools", { pushers: ["maintainer"] });
  const author = await otherApp(t, { ARCHITECT_MARKETPLACES: repository.url });
  await createRepoStars(author);
  const input = github.addUser("maintainer").token;
  await shell(author, filledIn(commands, { GITHUB_TOKEN: github.secretName }), { input });
  assert.equal(repository.read("tools/repo_stars.json").author, "Data team");
});

example("docs/sharing.md", ["add_marketplace_peer"], async (commands, t) => {
  const [onThePeer, here] = commands.split("\n\n");
  await app.human("marketplace_export", { name: "count_lines", author: "tester" });
  const branch = await otherApp(t);
  await shell(branch, filledIn(here, { "https://architect.example.com": app.url, TOKEN: await shell(app, onThePeer) }));
  assert.match(await branch.operate(["action", "marketplace_browse"]), /name: count_lines/);
});

example("docs/browser.md", ["browser_snapshot", "tea_price"], async (calls, definition) => {
  const site = await startWebsite(app);
  const login = site.page(`<form method=post action=/login><input name=username aria-label=Name>
    <input name=password type=password aria-label=Password><button>Sign in</button></form>`);
  await app.human("set_secret", { name: "SHOP_PASSWORD", value: ACCOUNT.password });
  for (const line of filledIn(calls, { "https://shop.example.com/login": login }).split("\n")) {
    const reply = await agent.raw("browser", JSON.parse(line));
    if (!reply.isError) continue;
    await app.human("answer_request", { id: requestIdIn(textOf(reply)), approve: true });
    await agent.call("browser", JSON.parse(line));
  }
  await agent.act("browser", "browser_wait", { text: "Signed in" });

  const shop = { "https://shop.example.com/tea": site.page("<p id=price>3.80"), "shop.example.com": site.host };
  assert.equal(await agent.call(await app.install(JSON.parse(filledIn(definition, shop)))), "3.80");
});

example("docs/clients.md", ["architect config"], async (command) => {
  const { args, env } = JSON.parse(await shell(app, command)).mcpServers.architect;
  assert.deepEqual([args, env.ARCHITECT_DATA_DIR], [["stdio"], app.dataDir]);
});

example(
  "docs/clients.md",
  ["architect serve", "token create", "architect dashboard", "curl", "architect completions"],
  async (serve, createToken, dashboard, request, commands, t) => {
    const served = await otherApp(t);
    shellInBackground(served, serve);
    await served.untilListening();
    const { TOKEN } = await variablesAfter(served, createToken);
    served.agent = await served.connectHttp({ token: TOKEN });
    await served.install(CREATE_COUNT_LINES.args);
    assert.match(await shell(served, dashboard), new RegExp(`^http://localhost:${served.port}/\\S+$`));
    assert.deepEqual(JSON.parse(await shell(served, request, { env: { TOKEN } })).result, await linesOf("GPL-3"));
    assert.match(await shell(served, commands), /lines: 674/);
    assert.equal((await served.post(TOKEN, "list_tools")).status, 401);
  },
);

example("docs/teams.md", ["revoke_token"], async (commands) => {
  const { TOKEN } = await variablesAfter(app, commands);
  assert.ok(TOKEN);
  assert.equal((await app.post(TOKEN, "list_tools")).status, 401);
});

example("docs/teams.md", ["ARCHITECT_OIDC_ISSUER"], async (exports, t) => {
  const team = await otherApp(t);
  const { issuer } = await startIdentityProvider(team, { accounts: {}, clients: [] });
  await fill(team.folder, { oidc: "the-client-secret" });
  const ours = { "https://architect.example.com": team.url, "https://id.example.com": issuer, "/run/secrets/": "" };
  await team.serve(undefined, await variablesAfter(team, filledIn(exports, ours)));
  const response = await fetch(`${team.url}/.well-known/oauth-protected-resource/mcp`);
  assert.deepEqual((await response.json()).authorization_servers, [issuer]);
});

example("docs/teams.md", ["rotate-key"], async (command, t) => {
  const rotated = await otherApp(t);
  await rotated.operate(["secret", "set", "KEPT"], { input: "kept-through-it" });
  const key = () => readFile(join(rotated.dataDir, "master.key"), "utf8");
  const before = await key();
  await shell(rotated, command);
  assert.notEqual(await key(), before);
  assert.match(await rotated.operate(["action", "execute_code", "--code", "'kept-through' + '-it'"]), /REDACTED:KEPT/);
});

example("docs/operations.md", ["$ architect health", "OTEL_"], async (session, exports, t) => {
  const watched = await otherApp(t);
  const collector = await startCollector(watched);
  const settings = await variablesAfter(watched, filledIn(exports, { "http://collector:4318": collector.url }));
  const service = await startService(watched, undefined, settings);
  const { command, output } = transcript(session);
  assert.match(await shell(watched, command, { env: service.env }), output);
  await watched.human("execute_code", { code: "return 1;" });
  await service.stop();
  assert.ok(collector.spans.some(({ attributes }) => attributes["architect.run.status"] === "succeeded"));
});

example("docs/backups.md", ["architect-monday.db", "move.db"], async (backUp, move, t) => {
  await app.human("set_memory", { key: "kept", value: "through the move" });
  const [taking, restoring] = backUp.split("\n");
  await shell(app, taking);
  const moved = await otherApp(t);
  await fill(moved.folder, { "architect-monday.db": await readFile(join(app.folder, "architect-monday.db")) });
  await shell(moved, restoring);

  const { url } = await startPostgres(moved);
  const script = filledIn(move, { "postgres://architect:PASSWORD@db.example.com/architect": url });
  const settings = await variablesAfter(moved, script);
  assert.equal(settings.ARCHITECT_DATABASE_URL, url);
  assert.equal(await moved.operate(["action", "get_memory", "--key", "kept"], { settings }), "through the move");
});

example("docs/settings.md", ["architect serve gateway"], async (commands, t) => {
  const apart = await otherApp(t);
  const [nats, postgres] = await Promise.all([startNats(apart), startPostgres(apart)]);
  const [everywhere, runner, gateway] = filledIn(commands, {
    "tls://architect:PASSWORD@nats.example.com:4222": nats.url,
    "postgres://architect:PASSWORD@db.example.com/architect": postgres.url,
    "=KEY": `=${randomBytes(32).toString("hex")}`,
  }).split("\n\n");
  for (const role of [runner, gateway]) shellInBackground(apart, `${everywhere}\n${role}`);
  await eventually(async () => assert.equal((await (await fetch(`${apart.url}/health`)).json()).services.jail, true));
});

example("docs/settings.md", ["architect doctor"], async (command) => {
  assert.match(await shell(app, command), /^ok +jail/m);
});

example("docs/from-the-original.md", ["import-data"], async (session, t) => {
  const moving = await otherApp(t);
  moving.env.ARCHITECT_DATA_DIR = join(moving.folder, "new-data");
  const key = randomBytes(32);
  const fetchItems = originalTool({ name: "fetch_items", capabilities: [{ type: "net", domains: ["127.0.0.1"] }] });
  const rows = {
    tools: [originalTool({ name: "add_numbers" }), fetchItems],
    permissions: [grantRow(fetchItems)],
    secrets: [secretRow(key, "API_TOKEN", "moved-in-token")],
    pipelines: [{ name: "count_plus", description: "Adds", steps: [{ tool: "add_numbers", params: {} }] }],
  };
  await writeOriginalData(join(moving.folder, "data"), rows, { files: { ".secrets.key": key.toString("hex") } });
  const { command, output } = transcript(session);
  assert.match(await shell(moving, command), output);
});

example("examples/README.md", ["cd examples/list_issues"], async (commands) => {
  const api = await loopbackServer(app, () => [{ number: 7, title: "It squeaks", labels: [] }]);
  for (const file of ["examples/list_issues/tool.ts", "examples/list_issues/tool.json"]) {
    const text = await readFile(join(ROOT, file), "utf8");
    const ours = text.replaceAll("https://api.example.com", api.url).replaceAll("api.example.com", api.host);
    await fill(app.folder, { [file]: ours });
  }
  // There is no terminal at which to answer.
  const script = filledIn(commands, { "architect approve": "architect approve --yes" });
  assert.match(await shell(app, script, { input: "issues-token\n" }), /title: It squeaks/);
});

test("every other fenced block is listed as not run, and every such entry still has a block", () => {
  const others = [...pages.values()].flatMap(({ path, blocks }) =>
    blocks.filter((each) => !blocksRun.has(each)).map((each) => ({ path, ...each })),
  );
  const excuses = ([path, pattern], each) => path === each.path && pattern.test(each.text);
  assert.deepEqual(
    others.filter((each) => !NOT_RUN.some((entry) => excuses(entry, each))).map(({ place }) => place),
    [],
    "Give each of these blocks a test in this file, or a reason in NOT_RUN.",
  );
  assert.deepEqual(
    NOT_RUN.filter((entry) => !others.some((each) => excuses(entry, each))),
    [],
  );
});
