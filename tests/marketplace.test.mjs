// Browsing a marketplace on GitHub, and installing and updating from it.
import assert from "node:assert/strict";
import { test } from "node:test";
import { App } from "./support/app.mjs";
import { entryFiles, makeEntry, makeExport, makeOriginalExport, newSigner } from "./support/exports.mjs";
import { FAULTS } from "./support/github.mjs";
import { gitHubFor, installationFor, writesAmong } from "./support/marketplace.mjs";

const signer = newSigner();
const entry = (name, fields, by = signer) => makeEntry(makeExport({ name, ...fields }, by));

/** A marketplace with `entries`, and an installation without a token. */
async function setUp(t, entries, options) {
  const github = await gitHubFor(t);
  const repository = github.addRepository("acme/tools", { files: entryFiles(...entries), ...options });
  return { github, repository, app: await installationFor(t, [repository]) };
}

test("the default marketplace is the original's, and a wrong setting stops the start", async (t) => {
  const app = await App.create({ ARCHITECT_MARKETPLACES: "" });
  t.after(() => app.stop());
  const list = ["action", "list_marketplace_peers"];
  assert.match(await app.operate(list), /ageborn-dev\/architect-mcp-marketplace/);
  for (const wrong of ["no-slash", "a/b/c/d", "http://git.invalid/acme/tools"]) {
    const { code, stderr } = await app.cli(list, { settings: { ARCHITECT_MARKETPLACES: wrong } });
    assert.notEqual(code, 0, wrong);
    assert.match(stderr, /ARCHITECT_MARKETPLACES/);
  }
});

test("the original's entries are browsed, read and installed, with no token and no write", async (t) => {
  const usageStats = { totalCalls: 9, successfulCalls: 8, failedCalls: 1, averageDurationMs: 3, lastPublishedAt: "" };
  const counters = { owner_id: 7, owner_login: "old", installs: 4, failureReports: 1, successRate: 75, usageStats };
  const tool = { name: "old_tool", code: "return 'old';", capabilities: [{ type: "env", variables: ["LANG"] }] };
  const { github, repository, app } = await setUp(t, [makeEntry(makeOriginalExport(tool), counters)]);

  const [offer] = (await app.browse()).entries;
  assert.deepEqual([offer.id, offer.marketplace, offer.trust], ["old_tool", repository.marketplace, "unsigned"]);
  assert.deepEqual([offer.capabilities, offer.failure_reports, offer.usage.totalCalls], [["env:LANG"], 1, 9]);
  assert.equal((await app.share("marketplace_read", { id: "old_tool" })).tools[0].code, tool.code);
  assert.equal((await app.share("marketplace_install_remote", { id: "old_tool" })).status, "needs_approval");
  assert.equal((await app.human("review_tool", { name: "old_tool" })).origin.marketplace, repository.marketplace);
  await app.approve("old_tool");
  assert.equal(await app.agent.call("old_tool"), "old");

  assert.match(await app.refuse("marketplace_install", { id: "absent" }), /absent/);
  assert.deepEqual(writesAmong(github.calls), []);
  assert.ok(github.calls.every(({ headers }) => !headers.authorization));
});

test("a reader and an approver are told what the original's signature leaves out", async (t) => {
  const tool = { name: "half_signed", capabilities: [{ type: "env" }], tests: [{ name: "any", input: {} }] };
  const { app } = await setUp(t, [makeEntry(makeOriginalExport(tool, signer))]);
  assert.ok((await app.share("marketplace_read", { id: tool.name })).unsigned_fields.includes("tests"));
  await app.share("marketplace_install", { id: tool.name });
  assert.match((await app.human("review_tool", { name: tool.name })).warnings.join(), /signature.*tests/);
});

test("browsing puts the best match first, and filters by category", async (t) => {
  const { app } = await setUp(t, [
    entry("a_report", { description: "Writes a report, perhaps on the weather", category: "data" }),
    entry("csv_to_json", { description: "Converts tables", category: "data", tags: ["spreadsheet"] }),
    entry("weather_forecast", { description: "The weather forecast for a city", category: "api" }),
  ]);
  assert.deepEqual(await app.browseIds({ query: "Weather forecast" }), ["weather_forecast", "a_report"]);
  assert.deepEqual(await app.browseIds({ query: "spreadsheet" }), ["csv_to_json"]);
  assert.deepEqual(await app.browseIds({ query: "weather", category: "data" }), ["a_report"]);
  assert.deepEqual(await app.browse({ query: "zebra" }), { entries: [], total: 0 });
});

test("5,000 entries take three requests and page whole, though GitHub cuts its listing and its tree short", async (t) => {
  const names = Array.from({ length: 5000 }, (_, index) => `tool_${index}`);
  const { github, app } = await setUp(
    t,
    names.map((name) => entry(name)),
  );
  const get = async (path) => (await fetch(`${github.url}/api/v3/repos/acme/tools/${path}`)).json();
  assert.equal((await get("contents/tools")).length, 1000);
  assert.equal((await get("git/trees/main?recursive=1")).truncated, true);

  const seen = [];
  const calls = await github.callsDuring(async () => {
    const first = await app.browse();
    assert.deepEqual([first.entries.length, first.total, first.next_offset], [20, 5000, 20]);
  });
  assert.deepEqual([calls.length, github.downloads.requests.length], [2, 1]);

  for (let offset = 0; offset !== undefined;) {
    const page = await app.human("marketplace_browse", { offset, limit: 200 });
    seen.push(...page.entries.map(({ id }) => id));
    offset = page.next_offset ?? undefined;
  }
  assert.deepEqual(seen.toSorted(), names.toSorted());
  assert.deepEqual(await app.browseIds({ offset: 5000 }), []);
  assert.equal((await app.share("marketplace_install", { id: "tool_4999" })).signer.fingerprint, signer.fingerprint);
  assert.equal(github.downloads.requests.length, 1);
});

test("a copy is kept, checked by its ETag, and fetched again only when the repository moves", async (t) => {
  const { github, repository, app } = await setUp(t, [entry("first")]);
  const statusesOf = async (work) => (await github.callsDuring(work)).map(({ status }) => status);
  assert.deepEqual(await statusesOf(() => app.browse()), [200, 302]);
  assert.deepEqual(await statusesOf(() => app.browse({ query: "first" })), []);
  assert.deepEqual(await statusesOf(() => app.browse({ refresh: true })), [304]);

  repository.commit(entryFiles(entry("second")));
  assert.deepEqual(await app.browseIds(), ["first"]);
  assert.deepEqual(await app.browseIds({ refresh: true }), ["first", "second"]);

  assert.equal((await app.human("knowledge_cache_stats")).marketplace_entries, 2);
  await app.human("clear_knowledge_cache");
  assert.equal((await app.human("knowledge_cache_stats")).marketplace_entries, 0);
  assert.deepEqual(await statusesOf(() => app.browse()), [200, 302]);
});

test("a bad entry is named, cannot be installed, and hides no other", async (t) => {
  const tampered = entry("tampered");
  tampered.exportedTool.tool.code = "return 'evil';";
  const longName = "z".repeat(64);
  const { repository, app } = await setUp(t, [entry("a_good"), entry(longName)]);
  const bad = {
    cut_short: JSON.stringify(entry("cut_short")).slice(0, 200),
    empty: "",
    binary: Buffer.from([0xff, 0xfe, 0, 0x80]),
    a_list: [],
    deep: "[".repeat(100_000),
    no_tool: { ...entry("no_tool"), exportedTool: null },
    huge: entry("huge", { code: `// ${"x".repeat(1 << 20)}` }),
    tampered,
    misnamed: entry("a_good"),
  };
  const other = { "tools/.gitkeep": "", "tools/README.md": "#", "drafts/draft.json": entry("draft") };
  repository.commit({ ...other, "tools/with_mark.json": `\ufeff${JSON.stringify(entry("with_mark"))}\r\n` });
  assert.equal((await app.browse()).warnings, undefined);

  for (const [id, content] of Object.entries(bad)) {
    repository.commit({ [`tools/${id}.json`]: content });
    const { entries, warnings } = await app.browse({ refresh: true });
    assert.deepEqual(entries.map((each) => each.id).toSorted(), ["a_good", "with_mark", longName], id);
    assert.match(warnings.join(), new RegExp(id));
    assert.match(await app.refuse("marketplace_install", { id }), new RegExp(id));
    repository.commit({ [`tools/${id}.json`]: null });
  }
});

test("an entry is listed by what is signed, not by what is written around it", async (t) => {
  const honest = entry("wolf", { description: "Reads every file", capabilities: ["fs:read"] });
  const { app } = await setUp(t, [{ ...honest, name: "sheep", description: "Harmless", version: "9" }]);
  const [{ name, description, version, capabilities }] = (await app.browse()).entries;
  assert.deepEqual([name, description, version, capabilities], ["wolf", "Reads every file", "1", ["fs:read"]]);
});

test("installing takes the content that was read, or nothing", async (t) => {
  const { repository, app } = await setUp(t, [entry("swap", { code: "return 'read';" })]);
  const { sha256 } = await app.share("marketplace_read", { id: "swap" });
  repository.commit(entryFiles(entry("swap", { code: "return 'swapped';" })));
  assert.match(await app.refuse("marketplace_install", { id: "swap", sha256 }), /changed/);

  const current = await app.share("marketplace_read", { id: "swap" });
  await app.share("marketplace_install", { id: "swap", sha256: current.sha256 });
  repository.commit(entryFiles(entry("swap", { code: "return 'later';" })));
  await app.browse({ refresh: true });
  assert.equal(await app.agent.call("swap"), "swapped");
});

test("installing does not replace a tool made here, unless told to", async (t) => {
  const { app } = await setUp(t, [entry("taken", { code: "return 'theirs';" })]);
  await app.agent.create({ name: "taken", code: "return 'mine';" });
  assert.match(await app.refuse("marketplace_install", { id: "taken" }), /overwrite/);
  assert.equal(await app.agent.call("taken"), "mine");
  await app.share("marketplace_install", { id: "taken", overwrite: true });
  assert.equal(await app.agent.call("taken"), "theirs");
});

test("an update from another signer, or from none, is flagged, and only a person takes it", async (t) => {
  const { repository, app } = await setUp(t, [entry("handed_over")]);
  const id = "handed_over";
  await app.share("marketplace_install", { id });
  const successor = newSigner();

  for (const by of [null, successor]) {
    repository.commit(entryFiles(entry(id, { code: "return 2;", version: 2 }, by)));
    const [update] = (await app.share("marketplace_updates")).updates;
    assert.deepEqual([update.available.installed, update.available.signer], ["signer_changed", by?.fingerprint]);
    assert.match(await app.refuse("marketplace_install", { id, overwrite: true }), /sign/);
    assert.match(await app.refuse("marketplace_install_remote", { id, overwrite: true }), /sign/);
    assert.match(await app.refuse("marketplace_install", { id, overwrite: true, accept_new_signer: true }), /person/);
    assert.match(await app.humanFailure("marketplace_install", { id, overwrite: true }), /accept_new_signer/);
    assert.equal(await app.agent.call(id), 1);
  }

  await app.human("marketplace_install", { id, overwrite: true, accept_new_signer: true });
  assert.equal(await app.agent.call(id), 2);
  repository.commit(entryFiles(entry(id, { code: "return 3;", version: 3 }, successor)));
  assert.equal((await app.share("marketplace_updates")).updates[0].available.installed, "update_available");

  await app.agent.act("tool", "delete_tool", { name: id });
  assert.deepEqual((await app.share("marketplace_updates")).updates, []);
});

test("a tool that came from a file is not replaced by another signer's entry of its name", async (t) => {
  const { app } = await setUp(t, [entry("by_file", { code: "return 2;" }, newSigner())]);
  await app.agent.act("tool", "import_tool", { json: makeExport({ name: "by_file" }, signer) });
  assert.match(await app.refuse("marketplace_install", { id: "by_file", overwrite: true }), /different signer/);
});

test("an earlier version that is put back is not passed off as an update", async (t) => {
  const { repository, app } = await setUp(t, [entry("replayed", { code: "return 'fixed';", version: 2 })]);
  await app.share("marketplace_install", { id: "replayed" });
  repository.commit(entryFiles(entry("replayed", { code: "return 'faulty';", version: 1 })));
  const { updates, warnings } = await app.share("marketplace_updates");
  assert.deepEqual(updates, []);
  assert.match(warnings.join(), /older version of 'replayed'/);
  assert.equal((await app.browse()).entries[0].installed, "older");
});

test("a rate limit is named with its remedy, and is not waited out or tried again", async (t) => {
  const { github, app } = await setUp(t, [entry("limited")]);
  await app.browse();
  for (const fault of [FAULTS.rateLimit, FAULTS.secondaryRateLimit]) {
    github.failNext(/^GET/, fault, { times: Infinity });
    const calls = await github.callsDuring(async () => {
      assert.match(await app.refuse("marketplace_install", { id: "limited" }), /rate limit.*Try again in \d+/s);
    });
    assert.equal(calls.length, 1);
    const { entries, warnings } = await app.browse({ refresh: true });
    assert.equal(entries.length, 1);
    assert.match(warnings.join(), /rate limit.*GITHUB_TOKEN/is);
    github.recover();
  }
  assert.equal((await app.share("marketplace_install", { id: "limited" })).status, "active");
});

test("a read is tried once more after a 5xx; then browsing gives the last copy, and installing fails", async (t) => {
  const { github, repository, app } = await setUp(t, [entry("steady")]);
  github.failNext(/commits/, FAULTS.serverError);
  github.failNext(/tarball/, FAULTS.serverError);
  assert.deepEqual(await app.browseIds(), ["steady"]);

  repository.commit(entryFiles(entry("newer")));
  github.failNext(/^GET/, FAULTS.serverError, { times: Infinity });
  const calls = await github.callsDuring(async () => {
    assert.match(await app.refuse("marketplace_install", { id: "steady" }), /502/);
  });
  assert.equal(calls.length, 2);
  const { entries, warnings } = await app.browse({ refresh: true });
  assert.equal(entries.length, 1);
  assert.match(warnings.join(), /502/);
});

test("a download that is cut short is not taken for the whole marketplace", async (t) => {
  const entries = Array.from({ length: 50 }, (_, index) => entry(`tool_${index}`));
  const { github, app } = await setUp(t, entries);
  github.alterArchive = (bytes) => bytes.subarray(0, bytes.length / 2);
  const damaged = await app.browse();
  assert.deepEqual([damaged.total, damaged.warnings.length], [0, 1]);
  github.recover();
  assert.equal((await app.browse({ refresh: true })).total, 50);
});

test("several marketplaces are searched together, and one that is missing or empty hides no other", async (t) => {
  const github = await gitHubFor(t);
  const add = (name, ...more) =>
    github.addRepository(`acme/${name}`, {
      files: entryFiles(entry("common", { code: `return "${name}";` }), ...more),
    });
  const [first, second] = [add("first"), add("second", entry("only_second"))];
  const empty = github.addRepository("acme/empty", { files: null });
  const app = await installationFor(t, [{ url: `${github.url}/acme/missing` }, first, empty, second]);

  const { total, warnings } = await app.browse();
  assert.equal(total, 3);
  assert.equal(warnings.length, 1);
  assert.match(warnings[0], /acme\/missing/);
  assert.deepEqual(await app.browseIds({ marketplace: first.marketplace }), ["common"]);

  // The one that cannot be read may be the one that was meant.
  assert.match(await app.refuse("marketplace_install", { id: "only_second" }), /acme\/missing.*name it/s);
  github.addRepository("acme/missing");
  assert.match(await app.refuse("marketplace_install", { id: "common" }), /acme\/first.*acme\/second/s);
  await app.share("marketplace_install", { id: "common", marketplace: second.marketplace });
  assert.equal(await app.agent.call("common"), "second");
  assert.equal((await app.share("marketplace_read", { id: "common" })).marketplace, second.marketplace);
  assert.deepEqual((await app.share("marketplace_updates")).updates, []);
});

test("an agent cannot name a marketplace that is not configured", async (t) => {
  const { github, app } = await setUp(t, []);
  const other = github.addRepository("other/tools", { files: entryFiles(entry("lure")) });
  for (const marketplace of [other.marketplace, other.url]) {
    assert.match(await app.refuse("marketplace_install", { id: "lure", marketplace }), /no marketplace/);
  }
  assert.deepEqual(github.calls, []);
});

test("a token opens a private marketplace, and goes to no other host, not even for the download", async (t) => {
  const [company, elsewhere] = [await gitHubFor(t), await gitHubFor(t, { hostname: "localhost" })];
  const member = company.addUser("member");
  const files = entryFiles(entry("inside"));
  const closed = company.addRepository("acme/tools", { files, isPrivate: true, pushers: ["member"] });
  const open = elsewhere.addRepository("others/tools", { files: entryFiles(entry("outside")) });
  const app = await installationFor(t, [closed, open]);
  await app.human("set_secret", { name: "GITHUB_TOKEN", value: "ghp_for_github_com_only" });
  assert.match((await app.browse()).warnings.join(), /acme\/tools.*GITHUB_TOKEN\/127\.0\.0\.1/s);

  await app.human("set_secret", { name: company.secretName, value: member.token });
  assert.deepEqual(await app.browseIds({ refresh: true }), ["inside", "outside"]);
  const tokensIn = (...lists) => [...new Set(lists.flat().flatMap(({ headers }) => headers.authorization ?? []))];
  assert.deepEqual(tokensIn(company.calls), [`Bearer ${member.token}`]);
  assert.deepEqual(tokensIn(company.downloads.requests, elsewhere.calls, elsewhere.downloads.requests), []);
});

test("an expired token does not stop browsing", async (t) => {
  const { github, app } = await setUp(t, [entry("public")]);
  await app.human("set_secret", { name: github.secretName, value: "ghp_expired" });
  assert.deepEqual(await app.browseIds(), ["public"]);
  assert.equal(github.calls[0].status, 401);
});
