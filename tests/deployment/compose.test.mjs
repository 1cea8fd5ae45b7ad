// The real compose.yaml on a real Docker engine, on Linux. It has a project and ports of its own, and removes its
// containers and volumes. Run it by hand, alone or under ./with-docker: node --test tests/deployment/compose.test.mjs
import assert from "node:assert/strict";
import { after, before, test } from "node:test";
import { Client } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";
import { Agent } from "../support/agent.mjs";
import { App, BIN_DIR, ROOT } from "../support/app.mjs";
import { functionTool } from "../support/function-tools.mjs";
import { eventually, runProgram } from "../support/system.mjs";
import * as journey from "./journey.mjs";

const SERVICES = ["gateway", "marketplace", "nats", "sandbox-runner", "scheduler", "webhook"];
const EXEC_ARCHITECT = ["exec", "-T", "gateway", "architect"];

let app, env, schedule, webhook;

async function docker(args, input) {
  const { code, stdout, stderr } = await runProgram("docker", args, { cwd: ROOT, env, input });
  assert.equal(code, 0, `docker ${args.join(" ")}: ${stdout}${stderr}`);
  return stdout.trim();
}

const compose = (...args) => docker(["compose", ...args]);
const inspect = async (service) => JSON.parse(await docker(["inspect", await compose("ps", "--quiet", service)]))[0];
const hostAddress = async () =>
  (await compose("exec", "-T", "sandbox-runner", "getent", "ahostsv4", "host.docker.internal")).match(/^[\d.]+/)[0];

async function up(...options) {
  await compose("up", "-d", ...options);
  for (const service of SERVICES) {
    await eventually(
      async () => assert.equal((await inspect(service)).State.Health.Status, "healthy", service),
      90_000,
    );
  }
}

before(async () => {
  app = await App.create();
  const { ARCHITECT_PORT, ARCHITECT_WEBHOOK_PORT } = app.env;
  env = {
    ...process.env,
    COMPOSE_FILE: "compose.yaml",
    COMPOSE_PROJECT_NAME: `architect-test-${process.pid}`,
    COMPOSE_DISABLE_ENV_FILE: "true",
    ARCHITECT_IMAGE: "architect:test",
    ARCHITECT_RUNNER_IMAGE: "architect-runner:test",
    ARCHITECT_BROWSER_IMAGE: "architect-browser:test",
    ARCHITECT_WORKSPACE: "",
    ARCHITECT_PORT,
    ARCHITECT_WEBHOOK_PORT,
  };
  app.webhookUrl = `http://127.0.0.1:${ARCHITECT_WEBHOOK_PORT}`;
  app.cli = (args, { input } = {}) =>
    runProgram("docker", ["compose", ...EXEC_ARCHITECT, ...args], { cwd: ROOT, env, input });
  app.onStop(() => compose("--profile", "browser", "down", "--volumes"));
  await up("--build");
  app.agent = await app.connectHttp();
});
after(() => app.stop());

test("every container is confined, none had to restart, and ports are on loopback alone", async () => {
  const published = [];
  for (const service of SERVICES) {
    const { Config, HostConfig, RestartCount } = await inspect(service);
    const { Privileged, CapAdd, CapDrop, ReadonlyRootfs, PortBindings } = HostConfig;
    assert.deepEqual(
      [Config.User, Privileged, CapAdd, CapDrop, ReadonlyRootfs, RestartCount],
      ["1000:1000", false, null, ["ALL"], true, 0],
      service,
    );
    published.push(...Object.values(PortBindings ?? {}).flatMap((each) => each.map(({ HostIp }) => HostIp)));
  }
  assert.deepEqual(published, ["127.0.0.1", "127.0.0.1"]);
});

test("the sign-in link works, and no log holds a link or a password", async () => {
  const link = new URL((await app.operate(["dashboard"])).match(/http\S+/)[0]);
  assert.equal(link.origin, `http://localhost:${app.port}`);
  const request = { method: "POST", headers: { origin: app.url }, body: JSON.stringify({ link: link.hash.slice(1) }) };
  assert.equal((await fetch(`${app.url}/sign-in`, request)).status, 200);
  assert.doesNotMatch(await compose("logs"), /sign-in#|[0-9a-f]{64}/);
});

// A debug build reads the dashboard from the checkout, which an image lacks.
const isDebugBuild = process.env.BINARIES && !BIN_DIR.endsWith("release");
test("the dashboard is in the image", { skip: isDebugBuild && "TEST_BIN_DIR is not a release build" }, async () => {
  assert.match(await (await fetch(app.url)).text(), /<script/);
});

test("the main job, with an API on the host", async () => {
  await journey.doMainJob(app, await journey.serveItems(app, await hostAddress(), "host.docker.internal"));
});

test("a queued run", () => journey.countInQueue(app));
test("a webhook", async () => void (webhook = await journey.addWebhook(app)));
test("a schedule", async () => void (schedule = await journey.addSchedule(app)));
test("2 MB of params, and as much in the result", () => journey.echoTwoMegabytes(app));
test("a marketplace", async () => journey.browsePeer(app, await hostAddress()));

test("tools and their programs work in the workspace", async () => {
  const commit = await functionTool(app, ["fs:read_write:/workspace", "child_process:git"], async () => {
    await fs.writeFile("/workspace/note.txt", "kept");
    await exec("git", ["init", "/workspace"]);
    return (await exec("git", ["-C", "/workspace", "status", "--short"])).stdout;
  });
  assert.equal(await commit(), "?? note.txt\n");
});

test("the runner mounts neither data nor keys, and its tools reach neither its password nor the bus", async () => {
  const { Mounts, NetworkSettings } = await inspect("sandbox-runner");
  const volumes = Mounts.filter(({ Type }) => Type !== "tmpfs").map(({ Name }) => Name.split("_").at(-1));
  assert.deepEqual(volumes.toSorted(), ["runner-credentials", "workspace"]);
  assert.deepEqual(Object.keys(NetworkSettings.Networks), [`${env.COMPOSE_PROJECT_NAME}_sandbox`]);
  await journey.checkRunnerGuards(app, "nats:4222", `host.docker.internal:${app.port}`);
});

test("a client that speaks only stdio connects through docker compose exec", async () => {
  const client = new Client({ name: "test-client", version: "1.0.0" });
  const args = ["compose", "-f", `${ROOT}/compose.yaml`, ...EXEC_ARCHITECT, "stdio"];
  await client.connect(new StdioClientTransport({ command: "docker", args, env, cwd: "/", stderr: "ignore" }));
  try {
    await journey.callItems({ agent: new Agent(client) });
  } finally {
    await client.close();
  }
});

test("after down and up, all is still there", async () => {
  await compose("down");
  assert.equal(await compose("ps", "--all", "--quiet"), "");
  await up();
  await journey.callItems(app);
  await journey.deliverItems(webhook);
  await journey.untilItRunsAgain(app, schedule);
  assert.equal((await app.agent.call("count")).count, 2);
  assert.equal(await compose("exec", "-T", "sandbox-runner", "cat", "/workspace/note.txt"), "kept");
});

test("a backup brings all back after the volumes are gone", async () => {
  const inShell = async (command) => {
    const line = `docker compose ${EXEC_ARCHITECT.join(" ")} ${command} ${app.folder}/backup.db`;
    const { code, stderr } = await runProgram("sh", ["-c", line], { cwd: ROOT, env });
    assert.equal(code, 0, stderr);
  };
  await inShell("backup - >");
  await compose("down", "--volumes");
  await up();
  await inShell("restore - <");
  await journey.callItems(app);
  await journey.deliverItems(webhook);
  await journey.untilItRunsAgain(app, schedule);
});

test("the browser's profile adds Chromium", async () => {
  await compose("--profile", "browser", "up", "--build", "--wait", "browser");
  await journey.readPage(app, await hostAddress());
});

test("every service ends in good order when it is stopped", async () => {
  const containers = await Promise.all([...SERVICES.filter((service) => service !== "nats"), "browser"].map(inspect));
  await compose("--profile", "browser", "stop");
  for (const { Id, Name } of containers) {
    assert.equal(await docker(["inspect", "--format", "{{.State.ExitCode}}", Id]), "0", Name);
  }
});
