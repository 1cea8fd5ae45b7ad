// Clients of every age and habit, over stdio and Streamable HTTP.
import assert from "node:assert/strict";
import { after, before, describe, test } from "node:test";
import { textOf } from "./support/agent.mjs";
import { App } from "./support/app.mjs";
import { connectFirstSdk, firstSdkTransport, serverEntry } from "./support/other-clients.mjs";
import { REVISIONS, bearer, send } from "./support/protocol.mjs";
import { eventually } from "./support/system.mjs";

const OLDER_REVISIONS = ["2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25"];
const message = (method, params) => ({ jsonrpc: "2.0", id: 1, method, params });
const initialize = (protocolVersion) =>
  message("initialize", { protocolVersion, capabilities: {}, clientInfo: { name: "by-hand", version: "1" } });
const CALL = message("tools/call", {
  name: "run",
  arguments: { action: "execute_code", args: { code: "return 6 * 7" } },
});

let app, server, token;
before(async () => {
  app = await App.create();
  server = await app.serve();
  token = await app.token("agent");
  app.agent = await app.connectHttp({ token });
});
after(() => app.stop());

const post = (body, headers) => send(app, "POST", "/mcp", { body, headers: { ...bearer(token), ...headers } });
const answerOf = (response) => (response.body ?? JSON.parse(/^data: (\{.*)$/m.exec(response.text)[1])).result;

describe("clients", () => {
  const WAYS = [
    ["stdio", "connectStdio", "2026-07-28"],
    ["stdio", "connectStdio", "2025-11-25"],
    ["HTTP", "connectHttp", "2026-07-28"],
    ["HTTP", "connectHttp", "2025-11-25"],
  ];
  for (const [transport, connection, revision] of WAYS) {
    test(`a client over ${transport} (${revision}) is told when anyone adds or deletes a tool`, async () => {
      const lists = [];
      const onChanged = (error, tools) => tools && lists.push(tools.map((tool) => tool.name));
      const clientOptions = { ...REVISIONS[revision], listChanged: { tools: { debounceMs: 0, onChanged } } };
      const agent = await app[connection]({ clientOptions });
      const { name } = await agent.create({ code: "return 1" });
      await eventually(() => assert.ok(lists.some((names) => names.includes(name))));
      lists.length = 0;
      await app.agent.act("tool", "delete_tool", { name });
      await eventually(() => assert.ok(lists.some((names) => !names.includes(name))));
      await agent.client.close();
    });
  }

  for (const transport of ["stdio", "HTTP"]) {
    test(`the version 1 SDK takes a boolean subschema, and can ping, over ${transport}`, async (t) => {
      const agent = await connectFirstSdk(app, transport);
      const { client } = agent;
      t.after(() => client.close());
      const { name } = await agent.create({ code: "return params.x", schema: { properties: { x: true } } });
      assert.ok((await client.listTools()).tools.some((tool) => tool.name === name));
      assert.deepEqual(await agent.call(name, { x: [1] }), [1]);
      assert.deepEqual(await client.ping(), {});
    });
  }

  for (const revision of OLDER_REVISIONS) {
    test(`revision ${revision} is served over HTTP`, async () => {
      assert.equal(answerOf(await post(initialize(revision))).protocolVersion, revision);
      assert.equal((await post({ jsonrpc: "2.0", method: "notifications/initialized" })).status, 202);
      assert.equal(answerOf(await post(CALL, { "mcp-protocol-version": revision })).content[0].text, "42");
    });

    test(`revision ${revision} is served over stdio`, async (t) => {
      const [transport, answers] = [firstSdkTransport(await serverEntry(app, "stdio")), []];
      Object.assign(transport, { onmessage: (reply) => reply.id && answers.push(reply.result) });
      await transport.start();
      t.after(() => transport.close());
      await transport.send(initialize(revision));
      await eventually(() => assert.equal(answers[0].protocolVersion, revision));
      await transport.send({ jsonrpc: "2.0", method: "notifications/initialized" });
      await transport.send({ ...CALL, id: 2 });
      await eventually(() => assert.equal(answers[1].content[0].text, "42"));
    });
  }

  const AWKWARD_PARAMS = {
    "with half a surrogate pair": { text: "😀".slice(0, 1) },
    "nested 200 deep": Array.from({ length: 200 }).reduce((inner) => ({ inner }), {}),
  };
  for (const [what, params] of Object.entries(AWKWARD_PARAMS)) {
    test(`params ${what} get an answer over stdio, and the session goes on`, async (t) => {
      const agent = await app.connectStdio();
      t.after(() => agent.client.close());
      const { name } = await agent.create({ code: "return 1" });
      const calling = agent.client.callTool({ name, arguments: params }, { timeout: 10_000 });
      assert.doesNotMatch(await calling.then(textOf, String), /timed out|closed/i);
      assert.equal(await agent.call(name), 1);
    });
  }

  test("a client that stops waiting over stdio ends its run", async () => {
    const { client } = await app.connectStdio();
    const name = await app.install({
      code: "await new Promise((done) => setTimeout(done, 600000))",
      timeout_ms: 600_000,
    });
    const stop = new AbortController();
    const calling = client.callTool({ name, arguments: {} }, { signal: stop.signal });
    await eventually(async () => assert.equal((await app.agent.lastRun(name)).status, "running"));
    stop.abort();
    await assert.rejects(calling);
    await eventually(async () => assert.equal((await app.agent.lastRun(name)).status, "cancelled"));
    await client.close();
  });
});

describe("Streamable HTTP", () => {
  const FORMATS = [
    [undefined, "application/json"],
    ["*/*", "application/json"],
    ["application/json", "application/json"],
    ["text/event-stream", "text/event-stream"],
  ];
  for (const [accept, format] of FORMATS) {
    test(`Accept: ${accept ?? "(none)"} is answered in ${format}`, async () => {
      const response = await post(CALL, accept && { accept });
      assert.deepEqual([response.status, response.headers["content-type"]], [200, format]);
      assert.equal(answerOf(response).content[0].text, "42");
    });
  }

  test("it takes a valid bearer token and nothing less", async () => {
    for (const method of ["POST", "GET", "DELETE"]) {
      for (const headers of [{}, bearer("wrong"), bearer(""), { authorization: token }, bearer(token.slice(0, -1))]) {
        const response = await send(app, method, "/mcp", { headers, body: method === "POST" ? CALL : undefined });
        assert.deepEqual([response.status, response.headers["www-authenticate"]], [401, "Bearer"]);
      }
    }
  });

  test("a viewer's token reads, but neither builds nor runs", async () => {
    const name = await app.install({ code: "return 1" });
    const viewer = await app.connectHttp({ token: await app.token("viewer") });
    assert.equal((await viewer.act("find", "get_tool_source", { name })).code, "return 1");
    assert.match(await viewer.failure(name), /needs the role agent/);
    for (const action of ["delete_tool", "approve_tool"]) {
      assert.match(await viewer.refusal("tool", action, { name }), /needs the role agent/);
    }
  });

  test("a foreign Host or Origin is refused, even with a token", async () => {
    for (const host of ["other.test", `other.test:${app.port}`, `localhost.other.test:${app.port}`]) {
      assert.equal((await post(CALL, { host })).status, 403, host);
    }
    for (const origin of ["https://other.test", "null", "http://127.0.0.1:1", `${app.url}.other.test`]) {
      assert.equal((await post(CALL, { origin })).status, 403, origin);
    }
    assert.equal(
      (await post(CALL, { host: `localhost:${app.port}`, origin: `http://localhost:${app.port}` })).status,
      200,
    );
  });

  test("a body that is not JSON gets a 400", async () => {
    assert.equal((await post("{broken")).status, 400);
  });

  test("after a restart, a client goes on with its old session, and still needs its token", async () => {
    const old = { "mcp-session-id": (await post(initialize("2025-06-18"))).headers["mcp-session-id"] ?? "from-before" };
    const agent = await app.connectHttp({ token, clientOptions: REVISIONS["2025-11-25"] });
    await server.stop("SIGKILL");
    await app.serve();
    assert.equal(answerOf(await post(CALL, old)).content[0].text, "42");
    assert.equal((await send(app, "POST", "/mcp", { body: CALL, headers: old })).status, 401);
    assert.equal(await agent.evaluate("return 1"), 1);
  });
});
