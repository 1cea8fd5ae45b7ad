// The browser service and its Chromium, as an operator meets them.
import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { readFile, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { test } from "node:test";
import { App } from "./support/app.mjs";
import { chromiumOf, pictureSizeIn, startBrowsing, Visitor } from "./support/browsing.mjs";
import { untilGone } from "./support/processes.mjs";
import { serveRunner, startNats, startServer } from "./support/servers.mjs";
import { startService } from "./support/services.mjs";
import { freePort } from "./support/system.mjs";
import { startWebsite } from "./support/website.mjs";

/** An installation that is not running yet, with a website. */
async function prepare(t, settings) {
  const app = await App.create(settings);
  t.after(() => app.stop());
  // A killed service cannot remove Chromium's profile.
  app.env.TMPDIR = await app.makeFolder("temporary");
  return { app, site: await startWebsite(app) };
}

async function visitorTo(app, site) {
  const visitor = await Visitor.connect(app, "visitor");
  await visitor.obtain("open", { url: site.url });
  return visitor;
}

/** Makes a shell script the program that `app` starts. */
async function startInstead(app, script) {
  app.env.ARCHITECT_CHROMIUM = join(app.folder, "chromium.sh");
  await writeFile(app.env.ARCHITECT_CHROMIUM, `#!/bin/sh\n${script}\n`, { mode: 0o755 });
}

test("Chromium starts on first use, without the server's environment or a port, and dies when it is killed", async (t) => {
  const { app, site } = await prepare(t, {
    CLOUD_KEY: "cloud-key-71",
    ARCHITECT_CHROMIUM_FLAGS: "--user-agent=flagged",
  });
  const record = join(app.folder, "started");
  await startInstead(app, `(echo "$@"; env) > ${record}; exec chromium "$@"`);
  const server = await app.serve();
  const visitor = await visitorTo(app, site);
  assert.ok(!existsSync(record));

  await visitor.open(site.url);
  assert.equal(site.requests[0].headers["user-agent"], "flagged");
  const started = await readFile(record, "utf8");
  assert.match(started, /--headless[^]*^PATH=/m);
  assert.doesNotMatch(started, /CLOUD_KEY|ARCHITECT_|USER=|npm_config|remote-debugging-port/);

  const processes = chromiumOf(server.pid);
  assert.ok(processes.length > 1);
  await server.stop("SIGKILL");
  await untilGone(processes);
});

test("without Chromium, the error says how to install it, and all else works", async (t) => {
  const { app, site, visitor } = await startBrowsing({ ARCHITECT_CHROMIUM: "no-such-chromium" });
  t.after(() => app.stop());
  await visitor.refused("open", { url: site.url }, /Chromium was not found.*apt install chromium.*ARCHITECT_CHROMIUM/);
  assert.equal(await app.agent.evaluate("return 6 * 7"), 42);
});

test("a Chromium that does not start is quoted, and the operator may ask for a window", async (t) => {
  const { app, site } = await prepare(t, { ARCHITECT_BROWSER_HEADED: "true" });
  await startInstead(app, `case "$*" in *--headless*) ;; *) echo "FATAL: Missing X server" >&2 ;; esac; exit 1`);
  await app.serve();
  const visitor = await visitorTo(app, site);
  await visitor.refused("open", { url: site.url }, /Chromium did not start.*Missing X server/);
});

test("the operator's own Chromium is held to the same grants, and its port is Architect's own", async (t) => {
  const [{ app, site }, port] = [await prepare(t), await freePort()];
  const flags = ["--headless", "--no-sandbox", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"];
  const own = [`--remote-debugging-port=${port}`, `--user-data-dir=${await app.makeFolder("profile")}`];
  let processes = [];
  app.onStop(() => untilGone(processes));
  await startServer(app, "chromium", [...flags, ...own, "about:blank"], /DevTools listening/, { env: app.env });
  app.onStop(() => (processes = chromiumOf(process.pid)));
  const debugging = `http://127.0.0.1:${port}/json/version`;
  app.env.ARCHITECT_BROWSER_CDP = (await (await fetch(debugging)).json()).webSocketDebuggerUrl;
  const [server, stranger] = await Promise.all([app.serve(), startWebsite(app)]);
  const visitor = await visitorTo(app, site);

  assert.ok(stranger.host in (await visitor.open(site.page(`<img src="${stranger.url}">`))).blocked);
  await visitor.refused("open", { url: debugging }, /Architect's own/);
  assert.deepEqual([stranger.connections, chromiumOf(server.pid)], [0, []]);
  await server.stop();
  assert.ok((await fetch(debugging)).ok);
});

test("on NATS, the browser is a process of its own, without the data folder, and saves sessions as it stops", async (t) => {
  const { app, site } = await prepare(t);
  const nats = await startNats(app);
  app.env.ARCHITECT_NATS_URL = nats.url;
  await Promise.all([app.serve("gateway"), serveRunner(app)]);
  const visitor = await Visitor.connect(app, "visitor");
  app.agent = visitor.agent;
  await visitor.refused("open", { url: site.url }, /not running.*architect serve browser/);

  const [unused, folder] = [join(app.folder, "unused"), join(app.folder, "workspaces")];
  // It learns the gateway's port from the gateway.
  const settings = { ARCHITECT_DATA_DIR: unused, ARCHITECT_BROWSER_DIR: folder, ARCHITECT_PORT: `${await freePort()}` };
  const service = await startService(app, "browser", settings);
  await visitor.obtain("open", { url: site.url, also: ["127.0.0.1"] });
  for (const url of [app.url, `http://127.0.0.1:${nats.port}`, service.opsUrl]) {
    await visitor.refused("open", { url }, /Architect's own/);
  }

  const named = { session_name: "kept" };
  const paintNoise = () => {
    const image = new ImageData(900, 600);
    for (let at = 0; at < image.data.length; at++) image.data[at] = Math.random() * 256;
    document.querySelector("canvas").getContext("2d").putImageData(image, 0, 0);
    document.cookie = "cart=7";
  };
  await visitor.open(site.page(`<canvas width=900 height=600></canvas><script>(${paintNoise})()</script>`), named);
  const picture = await visitor.raw("screenshot", named);
  assert.deepEqual(pictureSizeIn(picture), [1280, 720]);
  assert.ok(picture.content[1].data.length > 1 << 20, "It is meant to be larger than one NATS message.");
  const code = `return (await browser.open("${site.url}")).title`;
  const tool = await app.install({ code, capabilities: [`browser:${site.host}`], timeout_ms: 120_000 });
  assert.equal(await app.agent.call(tool), "Home");

  const [{ workspace }, processes] = [await visitor.act("state_list"), chromiumOf(service.child.pid)];
  assert.equal(await service.stop(), 0);
  await untilGone(processes);
  assert.ok(workspace.startsWith(folder) && !existsSync(unused));
  assert.match(await readFile(join(workspace, "state/kept.json"), "utf8"), /"cart"/);
});
