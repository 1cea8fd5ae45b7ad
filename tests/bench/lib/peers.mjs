// Two other sandboxes for agents' code. They are sent the trivial tool's code with each call, and have no OS jail.
import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { App } from "../../support/app.mjs";
import { eventually } from "../../support/system.mjs";
import { StdioServer, poster } from "./clients.mjs";
import { ADD } from "./installation.mjs";

async function homeFor(owner) {
  const home = await App.create();
  owner.onStop(() => home.stop());
  return Object.assign(home, { options: { cwd: home.folder, env: { PATH: process.env.PATH, HOME: home.folder } } });
}

/** Its `execute` tool, over stdio. */
async function executor(owner, program) {
  const home = await homeFor(owner);
  const server = await StdioServer.start(`'${program}' mcp`, home.options);
  home.onStop(() => server.stop());
  const add = async (a) => {
    const code = `const params = ${JSON.stringify({ a, b: 1 })}; ${ADD.code}`;
    assert.equal(await server.call("execute", { code }), a + 1);
  };
  return { add };
}

const COMPATIBILITY_DATE = "2026-01-01";

/** A worker that has no name is not kept, so each request gets a new isolate. */
const LOADER = `export default {
  async fetch(request, env) {
    const { code, params } = await request.json();
    const module = "export default { async fetch(request) { const params = await request.json();" +
      "return Response.json(await (async () => {" + code + "})()); } };";
    const worker = env.LOADER.get(null, () => ({
      compatibilityDate: "${COMPATIBILITY_DATE}",
      mainModule: "tool.js",
      modules: { "tool.js": module },
      globalOutbound: null,
    }));
    return worker.getEntrypoint().fetch("http://tool/", { method: "POST", body: JSON.stringify(params) });
  },
};`;

const workerdConfig = (port) => `using Workerd = import "/workerd/workerd.capnp";
const config :Workerd.Config = (
  services = [(name = "main", worker = (
    modules = [(name = "loader.js", esModule = embed "loader.js")],
    compatibilityDate = "${COMPATIBILITY_DATE}",
    bindings = [(name = "LOADER", workerLoader = ())],
  ))],
  sockets = [(name = "http", address = "127.0.0.1:${port}", http = (), service = "main")],
);`;

/** Its Worker Loader, over HTTP on kept connections, since it has no MCP. */
async function workerd(owner, program) {
  const home = await homeFor(owner);
  await writeFile(join(home.folder, "loader.js"), LOADER);
  await writeFile(join(home.folder, "config.capnp"), workerdConfig(home.port));
  const stdio = ["ignore", "ignore", "inherit"];
  const child = spawn(program, ["serve", "--experimental", "config.capnp"], { ...home.options, stdio });
  const exited = once(child, "exit");
  home.onStop(() => (child.kill(), exited));
  const post = poster(home, home.url);
  const add = async (a) => assert.equal(await post("/", { code: ADD.code, params: { a, b: 1 } }), `${a + 1}`);
  await eventually(() => add(0));
  return { add };
}

/** Each takes the path of its program. */
export const PEERS = { executor, workerd };
