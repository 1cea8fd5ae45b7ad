// The mcp capability: tools of other MCP servers, which an admin registers.
import assert from "node:assert/strict";
import { readdir, readFile } from "node:fs/promises";
import { join } from "node:path";
import { after, before, describe, test } from "node:test";
import { textOf } from "./support/agent.mjs";
import { App } from "./support/app.mjs";
import { functionTool } from "./support/function-tools.mjs";
import { LIBRARY_PROGRAM, libraryOverHttp } from "./support/library-mcp-server.mjs";
import { eventually, loopbackServer } from "./support/system.mjs";

const TOKEN = "library-token-6d20b7e4";
const OVER_STDIO = { command: process.execPath, args: [LIBRARY_PROGRAM], env: { LIBRARY_TOKEN: TOKEN } };
let app, library, overHttp;

const caller = (capabilities, definition) =>
  functionTool(app, capabilities, (...args) => mcp.call(...args), definition);
const lister = (capabilities) => functionTool(app, capabilities, (server) => mcp.list(server));
const register = (name, settings) => app.human("add_mcp_server", { name, ...settings });

before(async () => {
  app = await App.start({ SERVERS_OWN_VARIABLE: "not for others" });
  library = await loopbackServer(app, libraryOverHttp(TOKEN));
  overHttp = { url: `${library.url}/mcp?key=key-in-the-url`, headers: { Authorization: `Bearer ${TOKEN}` } };
  await register("http", overHttp);
  await register("stdio", OVER_STDIO);
});
after(() => app.stop());

for (const server of ["http", "stdio"]) {
  describe(`a server over ${server}`, () => {
    test("a call gives the structured result, else JSON, else text, else the content", async () => {
      const call = await caller([`mcp:${server}`]);
      assert.deepEqual(await call(server, "add", { a: 2, b: 3 }), { sum: 5 });
      assert.deepEqual(await call(server, "say", { words: '{"a":[1]}' }), { a: [1] });
      assert.equal(await call(server, "say", { words: "plain é" }), "plain é");
      const reply = await app.agent.raw(call.toolName, { args: [server, "cover"] });
      assert.deepEqual(reply.content[1], { type: "image", mimeType: "image/png", data: "AAEC" });
    });

    test("calls made side by side each get their own answer", async () => {
      const addAll = await functionTool(app, [`mcp:${server}`], (name) =>
        Promise.all([1, 2, 3, 4].map(async (a) => (await mcp.call(name, "add", { a, b: 10 })).sum)),
      );
      assert.deepEqual(await addAll(server), [11, 12, 13, 14]);
    });

    test("the server's errors are thrown with its words", async () => {
      const call = await caller([`mcp:${server}`]);
      assert.match(await call.fails(server, "lose"), /The book is lost\./);
      assert.match(await call.fails(server, "add", { a: "two" }), /Invalid arguments for tool add/);
      assert.match(await call.fails(server, "absent"), /absent not found/);
    });

    test("a grant that lists tools calls and lists those alone", async () => {
      const grant = [`mcp:${server}#add,say`];
      const call = await caller(grant);
      assert.deepEqual(await call(server, "add", { a: 1, b: 1 }), { sum: 2 });
      assert.match(await call.fails(server, "lose"), new RegExp(`needs the capability "mcp:${server}#lose"`));
      const [add, ...rest] = await (await lister(grant))(server);
      assert.deepEqual([add.name, add.description, add.inputSchema.required], ["add", "Adds", ["a", "b"]]);
      assert.deepEqual(
        rest.map(({ name }) => name),
        ["say"],
      );
    });

    test("a call that is never answered ends with its run, and later ones work", async () => {
      assert.match(await (await caller([`mcp:${server}`], { timeout_ms: 500 })).fails(server, "stall"), /timed out/);
      assert.equal(await (await caller([`mcp:${server}`]))(server, "say", { words: "still here" }), "still here");
    });

    test("a credential that the server repeats does not reach the agent", async () => {
      const reply = await app.agent.raw((await caller([`mcp:${server}`])).toolName, { args: [server, "whoami"] });
      assert.match(textOf(reply), /^"Signed in with \[REDACTED:[^\]]+\]"$/);
    });
  });
}

describe("a server that is a program", () => {
  test("gets its own variables, and none of Architect's but PATH and HOME", async () => {
    const { names } = await (await caller(["mcp:stdio"]))("stdio", "process");
    assert.deepEqual(names.toSorted(), ["HOME", "LIBRARY_TOKEN", "PATH"]);
  });

  test("is kept between runs, and started again after a crash", async () => {
    const call = await caller(["mcp:stdio"]);
    const { pid } = await call("stdio", "process");
    assert.equal((await call("stdio", "process")).pid, pid);
    assert.match(await call.fails("stdio", "crash"), /The MCP server stdio failed/);
    assert.notEqual((await call("stdio", "process")).pid, pid);
  });

  test("is stopped when an admin removes it", async () => {
    await register("passing", OVER_STDIO);
    const { pid } = await (await caller(["mcp:passing"]))("passing", "process");
    await app.human("remove_mcp_server", { name: "passing" });
    await eventually(() => assert.throws(() => process.kill(pid, 0), { code: "ESRCH" }), 10_000);
  });
});

describe("the register", () => {
  test("a grant covers only the server that it names", async () => {
    const earlier = library.requests.length;
    assert.match(await (await caller(["mcp:stdio"])).fails("http", "say"), /needs the capability "mcp:http#say"/);
    assert.match(await (await lister(["mcp:stdio"])).fails("http"), /needs the capability "mcp:http"/);
    assert.equal(library.requests.length, earlier);
  });

  test("only an admin changes it, and never over MCP", async () => {
    for (const role of ["viewer", "agent", "approver"]) {
      const token = await app.token(role);
      assert.equal((await app.post(token, "add_mcp_server", { name: "rogue", ...overHttp })).status, 403, role);
      assert.equal((await app.post(token, "remove_mcp_server", { name: "http" })).status, 403, role);
    }
    await app.agent.refusal("admin", "add_mcp_server", { name: "rogue", ...overHttp });
    const { servers } = await app.agent.act("admin", "list_mcp_servers");
    assert.deepEqual(
      servers.map(({ name }) => name),
      ["http", "stdio"],
    );
  });

  test("credentials are not listed, audited or stored in the clear", async () => {
    const listed = await app.human("list_mcp_servers");
    assert.deepEqual(
      listed.servers.map(({ target }) => target),
      [library.url, process.execPath],
    );
    const stored = await Promise.all((await readdir(app.dataDir)).map((name) => readFile(join(app.dataDir, name))));
    for (const text of [JSON.stringify([listed, await app.human("get_audit_logs")]), ...stored]) {
      assert.deepEqual([text.includes(TOKEN), text.includes("key-in-the-url")], [false, false]);
    }
  });

  test("adding, changing and removing a server hold from the next call", async () => {
    const call = await caller(["mcp:changing"]);
    const hello = ["changing", "say", { words: "hello" }];
    assert.match(await call.fails(...hello), /No MCP server named changing is registered/);
    await register("changing", overHttp);
    assert.equal(await call(...hello), "hello");
    await register("changing", { ...overHttp, headers: { Authorization: "Bearer expired-token" } });
    assert.match(await call.fails(...hello), /The MCP server changing cannot be reached/);
    await app.human("remove_mcp_server", { name: "changing" });
    assert.match(await call.fails(...hello), /No MCP server named changing is registered/);
  });

  test("a server that cannot be reached is named, and its address is not quoted", async () => {
    const hangsUp = await loopbackServer(app, (request) => void request.socket.destroy());
    await register("broken", { url: `${hangsUp.url}/path-in-the-url?key=key-in-the-url` });
    await register("absent", { command: join(app.folder, "no-such-program") });
    const call = await caller(["mcp:broken", "mcp:absent"]);
    for (const server of ["broken", "absent"]) {
      const message = await call.fails(server, "say");
      assert.match(message, new RegExp(`The MCP server ${server} cannot be reached`));
      assert.doesNotMatch(message, /in-the-url/);
    }
  });

  test("Architect itself cannot be the server", async () => {
    await register("itself", {
      url: `${app.url}/mcp`,
      headers: { Authorization: `Bearer ${await app.token("admin")}` },
    });
    assert.match(await (await lister(["mcp:itself"])).fails("itself"), /one of Architect's own services/);
  });

  test("settings that make no sense are refused", async () => {
    const token = await app.token("admin");
    for (const settings of [{}, { ...overHttp, ...OVER_STDIO }, { url: "file:///server" }]) {
      assert.equal((await app.post(token, "add_mcp_server", { name: "odd", ...settings })).status, 400);
    }
  });
});
