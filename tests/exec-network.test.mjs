// A program's network: none, or with +net a proxy that applies the tool's net grants.
import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer } from "node:http";
import { join } from "node:path";
import { after, before, test } from "node:test";
import { App } from "./support/app.mjs";
import { functionTool } from "./support/function-tools.mjs";
import { loopbackServer } from "./support/system.mjs";

let app;
before(async () => (app = await App.start()));
after(() => app.stop());

const runner = (capabilities) => functionTool(app, capabilities, (...args) => exec(...args));
const printed = (stdout) => ({ stdout, stderr: "", code: 0 });
const COULD_NOT_CONNECT = 7;
const echoServer = () =>
  loopbackServer(app, (request, response) => void response.end(`${request.method} ${request.url}${request.body}`));
const curl = async (capabilities) => {
  const tool = await runner(capabilities);
  return (...args) => tool("curl", ["-sS", ...args]);
};

test("there is none without +net, whatever the tool's net grants", async () => {
  const server = await echoServer();
  assert.equal((await (await curl(["child_process:curl", `net:${server.host}`]))(server.url)).code, COULD_NOT_CONNECT);
  assert.equal(server.requests.length, 0);
});

test("a Unix socket in a granted folder is no way out", async () => {
  const folder = await app.makeFolder("sockets");
  const server = createServer((_, response) => response.end("reached")).listen(join(folder, "socket"));
  app.onStop(() => server.close());
  await once(server, "listening");
  const get = await curl(["child_process:curl", `fs:read_write:${folder}`]);
  const { stdout, code } = await get("--unix-socket", join(folder, "socket"), "http://localhost/");
  assert.deepEqual([stdout, code], ["", COULD_NOT_CONNECT]);
});

test("with +net, plain HTTP is held to the granted host, methods and path", async () => {
  const [server, other] = [await echoServer(), await echoServer()];
  const get = await curl(["child_process:curl+net", `net:${server.host}#GET,POST/api/**`]);
  assert.deepEqual(await get(`${server.url}/api/a?b=1`), printed("GET /api/a?b=1"));
  assert.deepEqual(await get("-d", "=body", `${server.url}/api/a`), printed("POST /api/a=body"));
  for (const args of [
    [`${server.url}/admin`],
    ["--path-as-is", `${server.url}/api/../admin`],
    ["-X", "DELETE", `${server.url}/api/a`],
    [`${other.url}/api/a`],
  ]) {
    assert.match((await get("--fail", ...args)).stderr, /error: 403/, `${args}`);
  }
  assert.deepEqual([server.requests.length, other.requests.length], [2, 0]);
});

test("with +net, CONNECT reaches only a host that is granted without limits", async () => {
  const [open, limited, other] = [await echoServer(), await echoServer(), await echoServer()];
  const get = await curl(["child_process:curl+net", `net:${open.host}`, `net:${limited.host}#GET`]);
  assert.deepEqual(await get("--proxytunnel", `${open.url}/a`), printed("GET /a"));
  for (const server of [limited, other]) {
    assert.match((await get("--proxytunnel", server.url)).stderr, /403/);
    assert.equal(server.requests.length, 0);
  }
});

test("with +net, the proxy is the only way out, and never leads to Architect", async () => {
  const server = await echoServer();
  const get = await curl(["child_process:curl+net", "net:127.0.0.1"]);
  assert.equal((await get("--noproxy", "*", server.url)).code, COULD_NOT_CONNECT);
  assert.match((await get(`${app.url}/health`)).stdout, /one of Architect's own services/);
  assert.match((await get("--proxytunnel", `${app.url}/health`)).stderr, /403/);
  assert.equal(server.requests.length, 0);
});

test("git reaches a granted remote through the proxy", async () => {
  const refs = `${"a".repeat(40)}\trefs/heads/main\n`;
  const remote = await loopbackServer(app, (request, response) => {
    response.writeHead(request.url.includes("/info/refs") ? 200 : 404).end(refs);
  });
  const git = await runner(["child_process:git+net", `net:${remote.host}`]);
  assert.deepEqual(await git("git", ["ls-remote", `${remote.url}/project.git`]), printed(refs));
});
