// Writing to a marketplace on GitHub: a person's consent, the three routes, ownership, and failures.
import assert from "node:assert/strict";
import { test } from "node:test";
import { entryFiles, hasValidSignature, makeEntry, makeOriginalExport } from "./support/exports.mjs";
import { FAULTS } from "./support/github.mjs";
import { gitHubFor, installationFor, writesAmong } from "./support/marketplace.mjs";
import { loopbackServer } from "./support/system.mjs";

const FILE = "tools/greet.json";
const GREET = { name: "greet", author: "tester" };

/** A marketplace, and an installation with the tool `greet` and the token of `login`. Only "maintainer" may push. */
async function setUp(t, login, { token, ...options } = {}) {
  const github = await gitHubFor(t);
  const repository = github.addRepository("acme/tools", { pushers: ["maintainer"], ...options });
  const user = github.addUser(login, token);
  const app = await installationFor(t, [repository], user);
  await app.agent.create({ name: "greet", code: "return 'héllo';" });
  return { github, repository, user, app };
}

const change = (app, code) => app.agent.act("tool", "update_tool", { name: "greet", code });

for (const [route, login, options, pullsFrom] of [
  ["a direct commit", "maintainer", {}],
  ["a pull request, where the branch is protected", "maintainer", { isProtected: true }, "acme/tools"],
  ["a fork and a pull request", "outsider", {}, "outsider/tools"],
]) {
  test(`one installation publishes and updates by ${route}, and another installs, approves and runs`, async (t) => {
    const { repository, app: author } = await setUp(t, login, { defaultBranch: "trunk", ...options });
    const user = await installationFor(t, [repository]);
    const api = await loopbackServer(user, () => ({ degrees: 20 }));
    const name = "temperature";
    const reading = `(await fetch("${api.url}")).body.degrees`;

    async function publish() {
      const before = repository.shaOf();
      const { message } = await author.publish(name);
      if (!pullsFrom) return assert.deepEqual(repository.pulls, []);
      const pull = repository.pulls.at(-1);
      assert.equal(repository.shaOf(), before);
      assert.deepEqual([pull.from.fullName, pull.base], [pullsFrom, "trunk"]);
      assert.ok(message.includes(pull.url), message);
      repository.merge(pull);
    }

    await author.agent.create({ name: "to_kelvin", code: "return params.degrees + 273;" });
    const code = `return await callTool("to_kelvin", { degrees: ${reading} });`;
    await author.install({ name, description: "Reads the thermometer", capabilities: [`net:${api.host}`], code });
    await publish();
    const published = repository.read(`tools/${name}.json`);
    assert.deepEqual([published.id, published.author, published.version], [name, "tester", "1"]);
    assert.ok(hasValidSignature(published.exportedTool));

    const [offer] = (await user.browse({ query: "thermometer" })).entries;
    assert.deepEqual(
      [offer.trust, offer.signer],
      ["unknown_signer", (await author.human("list_signers")).own_fingerprint],
    );
    assert.equal((await user.share("marketplace_install", { id: offer.id })).status, "needs_approval");
    await user.agent.refusal("run", "run_tool", { name });
    await user.approve(name);
    assert.equal(await user.agent.call(name), 293);
    assert.deepEqual((await user.share("marketplace_updates")).updates, []);

    // A fork is now behind.
    repository.commit({ "README.md": "# Moved on\n" });
    await author.agent.act("tool", "update_tool", { name, code: `return ${reading} + " °C";` });
    await publish();
    const [{ installed, available }] = (await user.share("marketplace_updates")).updates;
    assert.deepEqual([installed.version, available.version, available.installed], ["1", "2", "update_available"]);
    assert.equal((await user.share("marketplace_install", { id: name, overwrite: true })).status, "needs_approval");
    assert.equal(await user.agent.call(name), 293);
    await user.approve(name);
    assert.equal(await user.agent.call(name), "20 °C");
    assert.equal((await user.browse()).entries[0].installed, "current");
  });
}

test("nothing is sent until a person has seen the code and approved, and then it is sent once", async (t) => {
  const { github, repository, app } = await setUp(t, "maintainer");
  const request = await app.share("marketplace_publish", GREET);
  const { id } = request;
  assert.equal(request.status, "pending");
  assert.ok(request.url.endsWith(`/requests/${id}`));
  assert.equal((await app.share("marketplace_publish", GREET)).id, id);

  await app.agent.refusal("share", "answer_request", { id, approve: true });
  const agentToken = await app.token("agent");
  assert.equal((await app.post(agentToken, "answer_request", { id, approve: true })).status, 403);
  assert.equal((await app.post(agentToken, "marketplace_publish", GREET)).body.status, "pending");
  assert.deepEqual(await app.browseIds(), []);
  assert.deepEqual(writesAmong(github.calls), []);

  const review = await app.human("review_request", { id });
  assert.match(review.summary, /greet.*acme\/tools/);
  assert.match(review.sections.map(({ text }) => text).join(), /return 'héllo';/);
  const approve = async () => app.post(await app.adminToken, "answer_request", { id, approve: true });
  await Promise.all([approve(), approve(), approve()]);
  assert.equal((await app.share("marketplace_publish", GREET)).status, "done");
  assert.deepEqual(writesAmong(github.calls), [`PUT /repos/acme/tools/contents/${FILE}`]);
  assert.deepEqual(await app.browseIds(), ["greet"]);
  assert.equal(repository.read(FILE).exportedTool.tool.code, "return 'héllo';");
});

test("an approval sends the code that was reviewed, not what the agent has saved since", async (t) => {
  const { repository, app } = await setUp(t, "maintainer");
  const { id } = await app.share("marketplace_publish", GREET);
  await change(app, "return 'slipped in';");
  assert.match(await app.operate(["approve", id, "--yes"]), /héllo/);
  assert.equal(repository.read(FILE).exportedTool.tool.code, "return 'héllo';");
  const next = await app.share("marketplace_publish", GREET);
  assert.deepEqual([next.id === id, next.status], [false, "pending"]);
});

test("a rejection reaches the agent with its note, and a person's own call needs no request", async (t) => {
  const { github, repository, app } = await setUp(t, "maintainer");
  const { id } = await app.share("marketplace_publish", GREET);
  await app.human("answer_request", { id, approve: false, note: "Add tests first" });
  const answer = await app.share("marketplace_publish", GREET);
  assert.equal(answer.status, "rejected");
  assert.match(answer.message, /Add tests first/);
  assert.deepEqual(writesAmong(github.calls), []);

  assert.equal((await app.human("marketplace_publish", GREET)).status, "done");
  assert.equal(repository.read(FILE).id, "greet");
});

test("a stored secret stops a publication, and what looks like a credential is pointed out", async (t) => {
  const { github, user, app } = await setUp(t, "maintainer");
  await change(app, "return 'not-yet-a-secret'.length;");
  const { id } = await app.share("marketplace_publish", GREET);
  await app.human("set_secret", { name: "LATER", value: "not-yet-a-secret" });
  assert.match(await app.refuse("marketplace_publish", GREET), /stored secret/);
  assert.match(await app.humanFailure("marketplace_publish", GREET), /stored secret/);
  assert.match(await app.humanFailure("answer_request", { id, approve: true }), /stored secret/);

  await change(app, `return "ghp_${"a1B2".repeat(9)}".length;`);
  assert.match(await app.refuse("marketplace_publish", { ...GREET, author: user.token }), /stored secret/);
  const { warnings } = await app.human("review_request", { id: (await app.share("marketplace_publish", GREET)).id });
  assert.match(warnings.join(), /credential/);
  assert.deepEqual(writesAmong(github.calls), []);
});

test("an entry belongs to its signing key, even against the same GitHub account", async (t) => {
  const { github, repository, user, app } = await setUp(t, "maintainer");
  await app.publish("greet");
  const rival = await installationFor(t, [repository], user);
  await rival.agent.create({ name: "greet", code: "return 'rival';" });
  await rival.agent.call("greet");
  const calls = await github.callsDuring(async () => {
    assert.match(await rival.humanFailure("marketplace_publish", GREET), /key|sign/);
    assert.match(await rival.humanFailure("marketplace_delete_remote", { id: "greet" }), /key|sign/);
    assert.match(await rival.humanFailure("publish_tool_stats", { id: "greet", tool_name: "greet" }), /key|sign/);
  });
  assert.deepEqual(writesAmong(calls), []);

  await app.human("set_secret", { name: github.secretName, value: github.addUser("acme").token });
  await change(app, "return 'from another account';");
  await app.publish("greet");
  assert.equal(repository.read(FILE).version, "2");
});

test("an unsigned entry of the original belongs to its GitHub account, or to anyone if it names none", async (t) => {
  const { repository, user, app } = await setUp(t, "maintainer");
  const ownedBy = (owner_id) => entryFiles(makeEntry(makeOriginalExport({ name: "greet" }), { owner_id }));
  repository.commit(ownedBy(user.id + 1));
  assert.match(await app.humanFailure("marketplace_publish", GREET), /belongs|another|own/);
  for (const owner of [user.id, undefined]) {
    repository.commit(ownedBy(owner));
    await app.human("marketplace_publish", GREET);
    assert.ok(hasValidSignature(repository.read(FILE).exportedTool));
  }
});

test("statistics, reports and removal each wait for a person, and leave the signature whole", async (t) => {
  const { github, repository, app } = await setUp(t, "maintainer");
  await app.publish("greet");
  const user = await installationFor(t, [repository], github.addUser("outsider"));
  await user.share("marketplace_install", { id: "greet" });

  await app.agent.call("greet");
  await app.agent.call("greet");
  await app.askAndApprove("publish_tool_stats", { id: "greet", tool_name: "greet" });
  await user.askAndApprove("report_tool_issue", { id: "greet", github_token: "ghp_from_the_agent" });
  repository.merge();
  const [offer] = (await user.browse({ refresh: true })).entries;
  assert.deepEqual([offer.usage.totalCalls, offer.usage.failedCalls, offer.failure_reports], [2, 0, 1]);
  assert.equal(offer.installed, "current");
  assert.doesNotMatch(JSON.stringify(github.calls), /ghp_from_the_agent/);

  await app.askAndApprove("marketplace_delete_remote", { id: "greet" });
  assert.deepEqual(await user.browseIds({ refresh: true }), []);
  assert.equal(await user.agent.call("greet"), "héllo");
  assert.match(await app.humanFailure("marketplace_delete_remote", { id: "greet" }), /greet/);
  await app.publish("greet");
  assert.deepEqual(await app.browseIds(), ["greet"]);
});

test("an id cannot lead out of the tools folder", async (t) => {
  const { github, app } = await setUp(t, "maintainer", { files: { "package.json": {} } });
  for (const id of ["../package", "..%2Fpackage", "a?ref=b"]) {
    await app.humanFailure("marketplace_delete_remote", { id });
    await app.humanFailure("report_tool_issue", { id });
  }
  assert.deepEqual(writesAmong(github.calls), []);
  assert.ok(github.calls.every(({ line }) => !line.includes("package")));
});

test("a slow fork under another name is waited for, and removal goes through it too", async (t) => {
  const { github, repository, app } = await setUp(t, "outsider");
  const unrelated = github.addRepository("outsider/tools");
  github.forksNotReadyFor = 2;
  await app.publish("greet");
  assert.equal(repository.pulls[0].from.fullName, "outsider/tools-1");
  repository.merge();
  await app.askAndApprove("marketplace_delete_remote", { id: "greet" });
  repository.merge();
  assert.deepEqual([repository.read(FILE), unrelated.commits.size], [undefined, 1]);
});

test("a write that fails is not repeated, and the request can be approved again", async (t) => {
  const { github, repository, app } = await setUp(t, "outsider");
  github.forksNotReadyFor = 0;
  const { id } = await app.share("marketplace_publish", GREET);
  for (const [write, fault, error] of [
    [/^POST .*forks/, FAULTS.serverError, /502/],
    [/^POST .*refs/, FAULTS.secondaryRateLimit, /rate limit/i],
    [/^PUT/, FAULTS.lostConnection, /127\.0\.0\.1/],
    [/^PUT/, FAULTS.rateLimit, /rate limit/i],
    [/^POST .*pulls/, FAULTS.serverError, /502/],
  ]) {
    github.failNext(write, fault);
    const calls = await github.callsDuring(async () => {
      assert.match(await app.humanFailure("answer_request", { id, approve: true }), error);
    });
    assert.equal(writesAmong(calls).filter((line) => write.test(line)).length, 1, `${write}`);
    assert.equal((await app.share("marketplace_publish", GREET)).status, "pending");
  }
  await app.human("answer_request", { id, approve: true });
  assert.equal(repository.pulls.length, 1);
  repository.merge();
  assert.equal(repository.read(FILE).id, "greet");
});

test("a report that GitHub took before it failed is counted once, and the person is told to look", async (t) => {
  const { github, repository, app } = await setUp(t, "maintainer");
  await app.publish("greet");
  github.failNext(/^PUT/, FAULTS.serverError, { afterActing: true });
  assert.match(await app.humanFailure("report_tool_issue", { id: "greet" }), /502.*may have/s);
  assert.deepEqual([repository.read(FILE).failureReports, repository.pulls], [1, []]);
});

test("missing rights are named: no token, a bad one, one that only reads, and no forking", async (t) => {
  const { github, app } = await setUp(t, "maintainer", { token: { readOnly: true }, forbidsForks: true });
  const name = github.secretName;
  const failure = () => app.humanFailure("marketplace_publish", GREET);
  assert.match(await failure(), /not accessible.*GITHUB_TOKEN|GITHUB_TOKEN.*not accessible/s);
  await app.human("set_secret", { name, value: github.addUser("outsider").token });
  assert.match(await failure(), /forking is disabled/);
  await app.human("set_secret", { name, value: "ghp_expired" });
  assert.match(await failure(), /GITHUB_TOKEN\/127\.0\.0\.1/);
  await app.human("delete_secret", { name });
  assert.match(await failure(), /GITHUB_TOKEN\/127\.0\.0\.1/);
});

test("a publication goes to the first marketplace, or to the one that is named", async (t) => {
  const github = await gitHubFor(t);
  const [first, second] = ["acme/first", "acme/second"].map((name) => github.addRepository(name));
  const app = await installationFor(t, [first, second], github.addUser("acme"));
  await app.agent.create({ name: "greet", code: "return 1;" });
  await app.publish("greet", { marketplace: second.marketplace });
  assert.deepEqual([first.read(FILE), second.read(FILE).id], [undefined, "greet"]);
  await app.publish("greet");
  assert.equal(first.read(FILE).id, "greet");
});
