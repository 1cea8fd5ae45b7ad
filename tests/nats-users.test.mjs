// The NATS configuration that compose.yaml and k8s/ use: each service can do its work as its own user, and no more.
import assert from "node:assert/strict";
import { copyFile, readFile, symlink } from "node:fs/promises";
import { connect } from "node:net";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { after, before, describe, test } from "node:test";
import * as journey from "./deployment/journey.mjs";
import { App, ROOT } from "./support/app.mjs";
import { startServer } from "./support/servers.mjs";
import { createOn, spawnRole } from "./support/stores.mjs";
import { eventually, freePort, runProgram } from "./support/system.mjs";

const USERS = ["gateway", "runner", "scheduler", "webhook", "marketplace", "browser"];

async function createCredentials(folder) {
  const { code, stderr } = await runProgram(join(ROOT, "deploy/create-credentials"), [folder, "127.0.0.1"]);
  assert.equal(code, 0, stderr);
  const urlOf = async (user) => [user, new URL(await readFile(join(folder, user, "nats-url"), "utf8"))];
  return Object.fromEntries(await Promise.all(USERS.map(urlOf)));
}

/** `urls` has each user's, and `log` is what the server has printed since it was ready. */
async function startNatsWithUsers(app) {
  const folder = await app.makeFolder("nats");
  const [urls, port, httpPort] = [await createCredentials(folder), await freePort(), await freePort()];
  const file = join(folder, "nats.conf");
  await copyFile(join(ROOT, "deploy/nats/nats.conf"), file);
  await symlink("nats", join(folder, "credentials"));
  const args = ["--config", file, "--addr", "127.0.0.1", "--port", `${port}`, "--http_port", `${httpPort}`];
  const server = await startServer(app, "nats-server", args, /Server is ready/);
  for (const url of Object.values(urls)) url.port = port;
  const nats = { urls, log: "" };
  server.stderr.on("data", (chunk) => (nats.log += chunk));
  return nats;
}

/** Sends one command of NATS's protocol, and gives the server's error, or "allowed". */
async function answerTo(command, { port, username, password }) {
  const socket = connect(port, "127.0.0.1");
  const identity = JSON.stringify({ user: username, pass: password, verbose: false });
  // In one write, since a second could meet a connection that the server has closed.
  socket.write(`CONNECT ${identity}\r\n${command}\r\nPING\r\n`);
  try {
    for await (const line of createInterface(socket)) {
      if (line === "PONG") return "allowed";
      if (line.startsWith("-ERR")) return line;
    }
  } finally {
    socket.destroy();
  }
}

const subscribe = (subject, url) => answerTo(`SUB ${subject} 1`, url);
const publish = (subject, url) => answerTo(`PUB ${subject} 0\r\n`, url);

describe("every service as its own user", () => {
  let app, nats;
  before(async () => {
    app = await createOn("SQLite");
    nats = await startNatsWithUsers(app);
    for (const user of ["runner", "scheduler", "webhook", "marketplace", "browser"]) {
      const env = { ...app.env, ARCHITECT_NATS_URL: nats.urls[user].href };
      spawnRole({ env, folder: app.folder, onStop: app.onStop.bind(app) }, user === "runner" ? "sandbox-runner" : user);
    }
    app.env.ARCHITECT_NATS_URL = nats.urls.gateway.href;
    await app.serve("gateway");
    app.agent = await app.connectHttp();
    await journey.untilHealthy(app);
  });
  after(() => app.stop());

  test("the main job", async () => journey.doMainJob(app, await journey.serveItems(app, "127.0.0.1")));
  test("a queued run that keeps state and calls a tool", () => journey.countInQueue(app));
  test("a webhook", () => journey.addWebhook(app));
  test("a schedule", () => journey.addSchedule(app));
  test("2 MB of params, and as much in the result", () => journey.echoTwoMegabytes(app));
  test("a marketplace", () => journey.browsePeer(app, "127.0.0.1"));
  test("the browser", () => eventually(() => app.agent.act("browser", "browser_state_list")));

  test("each service answers the gateway, and NATS refused nothing", async () => {
    await eventually(async () => {
      const asked = await journey.untilHealthy(app);
      for (const name of ["sandbox-runner", "scheduler", "webhook"]) assert.ok(asked.includes(name), name);
    });
    assert.doesNotMatch(nats.log, /Violation/);
  });
});

describe("what a user may not do", () => {
  let app, urls;
  before(async () => {
    app = await App.create();
    ({ urls } = await startNatsWithUsers(app));
  });
  after(() => app.stop());

  for (const user of USERS) {
    test(`the ${user} listens on its own subjects and inboxes alone`, async () => {
      for (const owner of USERS) {
        for (const subject of [`architect.${owner}.>`, `_INBOX.${owner}.>`]) {
          assert.match(await subscribe(subject, urls[user]), owner === user ? /^allowed/ : /Violation/, subject);
        }
      }
      for (const subject of [">", "architect.>", "architect.*.run", "_INBOX.>", "$SYS.>"]) {
        assert.match(await subscribe(subject, urls[user]), /Permissions Violation for Subscription/, subject);
      }
    });
  }

  test("the runner answers the gateway, but starts no run and speaks to no other service", async () => {
    for (const subject of ["architect.gateway.callback.replica", "_INBOX.gateway.reply"]) {
      assert.equal(await publish(subject, urls.runner), "allowed", subject);
    }
    const ofOthers = USERS.filter((user) => user !== "gateway").flatMap((user) => [
      `architect.${user}.check`,
      `_INBOX.${user}.reply`,
    ]);
    const startingRuns = ["architect.gateway.perform", "architect.gateway.jobs-queued", "architect.runner.run"];
    for (const subject of [...ofOthers, ...startingRuns]) {
      assert.match(await publish(subject, urls.runner), /Permissions Violation for Publish/, subject);
    }
  });

  test("only the gateway sends a run to a runner", async () => {
    for (const user of USERS) {
      assert.match(await publish("architect.runner.run", urls[user]), user === "gateway" ? /^allowed/ : /Violation/);
    }
  });

  test("nobody connects without a password, or with another's", async () => {
    const { port, password } = urls.runner;
    for (const identity of [{}, { username: "gateway" }, { username: "gateway", password }]) {
      assert.match(await answerTo("PING", { port, ...identity }), /Authorization Violation/);
    }
  });

  test("passwords differ between services and installations, and stay as they are at a second start", async () => {
    const folder = await app.makeFolder("another");
    const passwordsOf = (each) => Object.values(each).map((url) => url.password);
    const first = passwordsOf(await createCredentials(folder));
    assert.equal(new Set([...first, ...passwordsOf(urls)]).size, 2 * USERS.length);
    assert.deepEqual(passwordsOf(await createCredentials(folder)), first);
  });
});
