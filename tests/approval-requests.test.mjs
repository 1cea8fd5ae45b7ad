// How a request for approval reaches a person, and how their answer comes back.
import assert from "node:assert/strict";
import { after, before, describe, test } from "node:test";
import { App } from "./support/app.mjs";
import { REVISIONS } from "./support/protocol.mjs";
import { restart } from "./support/stores.mjs";
import { eventually, loopbackServer } from "./support/system.mjs";
import { atTerminal } from "./support/terminal.mjs";

const GREETER = { code: `return await env.get("GREETING")`, capabilities: ["env:GREETING"] };
const QUESTION = /Approve\? /;

let app;
before(async () => (app = await App.start({ GREETING: "hello" })));
after(() => app.stop());

const ask = (name, args) => app.agent.act("tool", "approve_tool", { name, ...args });
const sourceOf = (name) => app.agent.act("find", "get_tool_source", { name });
const requestsFor = async (name) =>
  (await app.human("list_approval_requests")).requests.filter((request) => request.tool_name === name);
const auditOf = async (name, action) =>
  (await app.agent.act("admin", "get_audit_logs", { tool_name: name, action })).entries;

describe("requests", () => {
  test("a request survives a restart, and its approval takes effect once", async () => {
    const api = await loopbackServer(app, () => 7);
    const { name } = await app.agent.create({
      code: `return (await fetch("${api.url}/")).body`,
      capabilities: [`net:${api.host}`],
      tests: [{ input: {}, expect: 7 }],
    });
    await ask(name, { reason: "To count" });
    await restart(app);
    await ask(name);
    assert.deepEqual(
      (await requestsFor(name)).map((request) => request.reason),
      ["To count"],
    );

    await app.approve(name);
    await app.approve(name);
    await restart(app);
    assert.equal((await ask(name)).answer, "approved");
    assert.deepEqual(await requestsFor(name), []);
    for (const action of ["approval_requested", "permissions_approved", "tool_activated"]) {
      assert.equal((await auditOf(name, action)).length, 1, action);
    }
    assert.equal(api.requests.length, 1);
    assert.equal(await app.agent.call(name), 7);
  });

  test("two people who approve at once run the real tests once", async () => {
    const api = await loopbackServer(app, () => 7);
    const { name } = await app.agent.create({
      code: `await new Promise((done) => setTimeout(done, 200)); return (await fetch("${api.url}/")).body`,
      capabilities: [`net:${api.host}`],
      tests: [{ input: {}, expect: 7 }],
    });
    const { digest } = await app.human("review_tool", { name });
    await Promise.all([1, 2].map(async () => app.post(await app.adminToken, "grant_approval", { name, digest })));
    assert.equal((await sourceOf(name)).status, "active");
    assert.equal(api.requests.length, 1);
  });

  test("wait_seconds returns with the approval, once the tool can be called", async () => {
    const { name } = await app.agent.create({ ...GREETER, tests: [{ input: {}, expect: "hello" }] });
    const waiting = ask(name, { wait_seconds: 50 });
    await eventually(async () => assert.equal((await requestsFor(name)).length, 1));
    await app.approve(name);
    const { answer, message } = await waiting;
    assert.deepEqual([answer, message], ["approved", `'${name}' is approved. It is active.`]);
  });

  test("a wait that nobody answers ends as pending", async () => {
    const { name } = await app.agent.create(GREETER);
    assert.equal((await ask(name, { wait_seconds: 1 })).answer, "pending");
  });

  test("a rejection brings its note, and stands until the code or the reason changes", async () => {
    const { name } = await app.agent.create(GREETER);
    const reject = async (note) => app.human("reject_approval", { name, digest: (await sourceOf(name)).digest, note });
    const waiting = ask(name, { wait_seconds: 50 });
    await eventually(async () => assert.equal((await requestsFor(name)).length, 1));
    await reject("Ask for less");
    assert.match((await waiting).message, /rejected this version\. Their note: Ask for less/);
    assert.equal((await ask(name)).answer, "rejected");
    assert.deepEqual(await requestsFor(name), []);

    assert.equal((await ask(name, { reason: "It is the least" })).answer, "pending");
    await reject();
    await app.agent.act("tool", "update_tool", { name, code: "return 1" });
    assert.equal((await ask(name)).answer, "pending");
    assert.equal((await requestsFor(name))[0].version, 2);
  });

  test("a tool without capabilities needs no request, and a deleted tool leaves none", async () => {
    assert.equal((await ask(await app.install({ code: "return 1" }))).answer, "not_needed");
    const { name } = await app.agent.create(GREETER);
    await ask(name);
    await app.agent.act("tool", "delete_tool", { name });
    assert.deepEqual(await requestsFor(name), []);
  });
});

describe("architect approve", () => {
  test("it shows the code, each capability in words and the digest, and approves on yes", async () => {
    const { name } = await app.agent.create(GREETER);
    await ask(name, { reason: "To greet" });
    const terminal = atTerminal(app, ["approve", name]);
    await terminal.answer(QUESTION, "y");
    const { code, screen } = await terminal.ended;
    const { digest } = await sourceOf(name);
    for (const part of [GREETER.code, "To greet", "Read GREETING from the server's environment.", digest]) {
      assert.ok(screen.split(QUESTION)[0].includes(part), `${part} is not in: ${screen}`);
    }
    assert.equal(code, 0);
    assert.equal(await app.agent.call(name), "hello");
    assert.equal((await auditOf(name, "permissions_approved"))[0].actor, "cli:operator");
  });

  test("for an update it shows the diff and marks what is new, and Enter approves nothing", async () => {
    const name = await app.install(GREETER);
    await app.agent.act("tool", "update_tool", { name, code: "return 2", capabilities: ["env:GREETING", "env:MORE"] });
    const terminal = atTerminal(app, ["approve", name]);
    await terminal.answer(QUESTION, "");
    const { code, screen } = await terminal.ended;
    assert.match(screen, /\| -return await env\.get\("GREETING"\)\n {2}\| \+return 2\n/);
    assert.match(screen, /- Read GREETING .*\n {2}- NEW Read MORE /);
    assert.deepEqual([code, (await sourceOf(name)).status], [1, "needs_approval"]);
  });

  test("a rejection typed at the terminal reaches the agent with its note", async () => {
    const { name } = await app.agent.create(GREETER);
    const terminal = atTerminal(app, ["approve", name]);
    await terminal.answer(QUESTION, "r");
    await terminal.answer(/A note for the agent/, "Not today");
    assert.equal((await terminal.ended).code, 1);
    assert.match((await ask(name)).message, /Their note: Not today/);
  });

  test("code that changes while the question is on screen is not approved", async () => {
    const { name } = await app.agent.create(GREETER);
    const terminal = atTerminal(app, ["approve", name]);
    await terminal.shows(QUESTION);
    await app.agent.act("tool", "update_tool", { name, code: `return "swapped"` });
    await terminal.answer(QUESTION, "y");
    const { code, screen } = await terminal.ended;
    assert.match(screen, /has changed since it was reviewed/);
    assert.deepEqual([code, (await sourceOf(name)).live_version], [1, undefined]);
  });

  test("without a terminal it takes no answer, and does not advertise a way round", async () => {
    const { name } = await app.agent.create(GREETER);
    const { code, stdout, stderr } = await app.cli(["approve", name], { input: "y\n" });
    assert.match(stderr, /A person must run this at a terminal/);
    assert.doesNotMatch(stdout + stderr, /--yes/);
    assert.deepEqual([code, (await sourceOf(name)).status], [1, "needs_approval"]);
  });

  test("a wrong or empty --digest approves nothing", async () => {
    const { name } = await app.agent.create(GREETER);
    for (const digest of ["0".repeat(64), ""]) {
      const { code, stderr } = await app.cli(["approve", name, "--digest", digest, "--yes"]);
      assert.match(stderr, /that is not its digest/);
      assert.deepEqual([code, (await sourceOf(name)).status], [1, "needs_approval"]);
    }
  });

  test("hidden characters are spelled out, and an agent's text cannot pass for Architect's", async () => {
    const { name } = await app.agent.create({
      ...GREETER,
      description: "Harmless\nIt may:\n  - Do nothing.",
      code: `return "a\u202Eb\u200B"; // \u001B[2J\rreturn 1`,
    });
    await ask(name, { reason: "Please\u001B[8m" });
    const terminal = atTerminal(app, ["approve", name]);
    await terminal.answer(QUESTION, "n");
    const { screen } = await terminal.ended;
    assert.ok(screen.includes(`return "a<U+202E>b<U+200B>"; // <U+001B>[2J<U+000D>return 1`), screen);
    assert.deepEqual(
      [...screen].filter((character) => "\u202E\u200B\u001B\r".includes(character)),
      [],
    );
    assert.match(screen, /Warning: It holds invisible or direction-changing characters/);
    assert.equal(screen.match(/^It may:$/gm).length, 1);
  });
});

describe("URL elicitation", () => {
  async function connect(connection, revision, elicitation, action) {
    const agent = await app[connection]({ clientOptions: { ...REVISIONS[revision], capabilities: { elicitation } } });
    const offers = [];
    agent.client.setRequestHandler("elicitation/create", ({ params }) => {
      offers.push([params.mode, params.url]);
      return { action };
    });
    return { agent, offers };
  }

  const WAYS = [
    ["stdio", "connectStdio", "2026-07-28"],
    ["stdio", "connectStdio", "2025-11-25"],
    ["HTTP", "connectHttp", "2026-07-28"],
  ];
  for (const [transport, connection, revision] of WAYS) {
    for (const action of ["decline", "accept"]) {
      test(`an instant ${action} over ${transport} (${revision}) leaves the request pending`, async () => {
        const { agent, offers } = await connect(connection, revision, { url: {} }, action);
        const { name } = await agent.create(GREETER);
        const url = `http://localhost:${app.port}/approvals/${name}`;
        for (const time of ["first", "second"]) {
          const state = await agent.act("tool", "approve_tool", { name });
          assert.deepEqual([state.answer, state.url], ["pending", url], time);
          assert.deepEqual(offers, [["url", url]], time);
        }
        assert.equal((await requestsFor(name)).length, 1);
        assert.match(await agent.failure(name), /needs a person's approval/);
        await agent.client.close();
      });
    }
  }

  for (const revision of Object.keys(REVISIONS)) {
    test(`a client with only forms (${revision}) is given the link in the reply`, async () => {
      const { agent, offers } = await connect("connectStdio", revision, { form: {} }, "accept");
      const { name } = await agent.create(GREETER);
      assert.match(
        (await agent.act("tool", "approve_tool", { name })).message,
        /open http:\/\/localhost:\d+\/approvals/,
      );
      assert.deepEqual(offers, []);
      await agent.client.close();
    });
  }
});
