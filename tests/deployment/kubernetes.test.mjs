// The manifests in k8s/ on a real API server, and with --node as real pods. Run it by hand:
//   tests/deployment/with-kubernetes [--node] node --test tests/deployment/kubernetes.test.mjs
import assert from "node:assert/strict";
import { writeFile } from "node:fs/promises";
import { join, relative } from "node:path";
import { after, before, describe, test } from "node:test";
import { App, ROOT } from "../support/app.mjs";
import { eventually, runProgram } from "../support/system.mjs";
import * as journey from "./journey.mjs";

// It applies and deletes things in the namespaces that a real installation has.
assert.ok(process.env.TEST_WORK_DIR, "Run this under tests/deployment/with-kubernetes.");

const MAIN = ["--namespace", "architect"];
const SANDBOX = ["--namespace", "architect-sandbox"];
const NAMES = ["gateway", "marketplace", "nats", "postgres", "sandbox-runner", "scheduler", "webhook"];

let app;
before(async () => (app = await App.create()));
after(() => app.stop());

async function succeed(command, args) {
  const { code, stdout, stderr } = await runProgram(command, args, { cwd: ROOT });
  assert.equal(code, 0, `${command} ${args.join(" ")}: ${stdout}${stderr}`);
  return stdout.trim();
}

const kubectl = (...args) => succeed("kubectl", args);
const list = async (kind) => JSON.parse(await kubectl("get", kind, "--all-namespaces", "--output=json")).items;
const nameOf = ({ metadata }) => metadata.labels["app.kubernetes.io/name"];
const apply = (folder) => kubectl("apply", "--kustomize", folder, "--validate=strict", "--warnings-as-errors");
/** Making a namespace restricted gives a warning about the pods that it has. */
const emptySandbox = () => kubectl("delete", "deployments", "--all", ...SANDBOX, "--cascade=foreground");

/** Applies k8s/ with more components. `patches` are Kustomize's. */
async function applyWith(components, patches = []) {
  const folder = await app.makeFolder("overlay");
  const from = (path) => relative(folder, join(ROOT, "k8s", path));
  const kustomization = {
    resources: [from(".")],
    components: components.map((name) => from(`components/${name}`)),
    images: [{ name: "architect-browser", newTag: "local" }],
    patches,
  };
  await writeFile(join(folder, "kustomization.yaml"), JSON.stringify(kustomization));
  await apply(folder);
}

/** What Pod Security says to a pod of the runner in the restricted namespace. */
async function admitRunnerAsRestricted() {
  const { spec } = JSON.parse(await kubectl("get", ...SANDBOX, "deployment/sandbox-runner", "--output=json"));
  const input = JSON.stringify({
    apiVersion: "v1",
    kind: "Pod",
    metadata: { name: "trial" },
    spec: spec.template.spec,
  });
  return await runProgram("kubectl", ["create", ...MAIN, "--dry-run=server", "--filename=-"], { input });
}

test("the secrets are made once, and a second run changes none", async () => {
  const values = async () => (await list("secrets")).map(({ metadata, data }) => [metadata.name, data]);
  await succeed("k8s/create-secrets", []);
  const first = await values();
  await succeed("k8s/create-secrets", []);
  assert.deepEqual(await values(), first);
  const inSandbox = await kubectl("get", "secrets", ...SANDBOX, "--output=name");
  assert.deepEqual(inSandbox.split("\n"), ["secret/browser-nats", "secret/runner-nats"]);
});

test("the manifests are accepted with no warning, and every pod is admitted", async () => {
  await apply("k8s");
  await eventually(
    async () => assert.deepEqual([...new Set((await list("pods")).map(nameOf))].toSorted(), NAMES),
    90_000,
  );
  for (const { spec, metadata } of await list("pods")) {
    for (const { resources, readinessProbe } of spec.containers) {
      assert.ok(resources.limits.memory && resources.limits.cpu && readinessProbe, metadata.name);
    }
  }
});

test("Pod Security is enforced, and holds only its two profiles against the runner", async () => {
  const { stderr } = await admitRunnerAsRestricted();
  const objections = stderr.match(/violates PodSecurity "restricted:latest": (.*)/)[1].replaceAll(/ \(.*?\)/g, "");
  assert.deepEqual(objections.split(", "), ["forbidden AppArmor profile", "seccompProfile"]);
});

test("every component is accepted, and with the nodes' profiles the runner is restricted too", async () => {
  await emptySandbox();
  await applyWith(["browser", "ingress", "node-profiles"]);
  const { code, stderr } = await admitRunnerAsRestricted();
  assert.equal(code, 0, stderr);
  await emptySandbox();
  await apply("k8s");
});

describe("real pods", { skip: !process.env.TEST_NODE_ADDRESS && "with-kubernetes was not given --node" }, () => {
  let schedule, webhook;

  async function untilRolledOut() {
    for (const namespace of [MAIN, SANDBOX]) {
      await kubectl("rollout", "status", "deployment", ...namespace, "--timeout=5m");
    }
    const isLeaving = (pod) => pod.metadata.deletionTimestamp;
    await eventually(async () => assert.deepEqual((await list("pods")).filter(isLeaving).map(nameOf), []), 90_000);
  }

  before(async () => {
    await untilRolledOut();
    const addressOf = (name) => kubectl("get", "service", name, ...MAIN, "--output=jsonpath={.spec.clusterIP}");
    app.url = `http://${await addressOf("gateway")}:3001`;
    app.webhookUrl = `http://${await addressOf("webhook")}:3002`;
    // An ingress would send the public URL's host.
    await kubectl("set", "env", ...MAIN, "deployment/gateway", `ARCHITECT_ALLOWED_HOSTS=${new URL(app.url).hostname}`);
    await untilRolledOut();
    const exec = ["exec", "--stdin", ...MAIN, "deployment/gateway", "--", "architect"];
    app.cli = (args, { input } = {}) => runProgram("kubectl", [...exec, ...args], { input });
    app.agent = await app.connectHttp();
    await journey.untilHealthy(app);
  });

  test("the main job", async () =>
    journey.doMainJob(app, await journey.serveItems(app, process.env.TEST_NODE_ADDRESS)));
  test("a queued run", () => journey.countInQueue(app));
  test("a webhook", async () => void (webhook = await journey.addWebhook(app)));
  test("a schedule", async () => void (schedule = await journey.addSchedule(app)));
  test("2 MB of params, and as much in the result", () => journey.echoTwoMegabytes(app));
  test("a marketplace", () => journey.browsePeer(app, process.env.TEST_NODE_ADDRESS));

  test("tools reach neither the runner's password nor our services", () =>
    journey.checkRunnerGuards(app, "nats.architect.svc:4222", "gateway.architect.svc:3001"));

  test("a rolling restart of every service fails no call", async (t) => {
    for (const name of ["gateway", "scheduler", "webhook", "marketplace"]) {
      await kubectl("rollout", "restart", `deployment/${name}`, ...MAIN);
    }
    await kubectl("rollout", "restart", "deployment/sandbox-runner", ...SANDBOX);
    const progress = { isDone: false, calls: 0 };
    const restarting = untilRolledOut().finally(() => (progress.isDone = true));
    for (; !progress.isDone; progress.calls += 2) {
      await journey.callItems(app);
      await journey.deliverItems(webhook);
    }
    await restarting;
    t.diagnostic(`${progress.calls} calls`);
    await journey.untilItRunsAgain(app, schedule);
  });

  test("all is still there when the pods of NATS and PostgreSQL have been replaced", async () => {
    await kubectl("delete", "pods", ...MAIN, "--selector=app.kubernetes.io/name in (nats,postgres)");
    await eventually(() => journey.callItems(app), 90_000);
    await eventually(() => journey.deliverItems(webhook));
    await eventually(() => journey.untilItRunsAgain(app, schedule));
  });

  test("a backup goes out and in through kubectl exec", async () => {
    const file = join(app.folder, "backup.db");
    const architect = "kubectl exec --stdin --namespace architect deployment/gateway -- architect";
    await succeed("sh", ["-c", `${architect} backup - > ${file}`]);
    await app.human("revoke_permissions", { name: "fetch_items" });
    await app.agent.refusal("run", "run_tool", { name: "fetch_items" });
    await succeed("sh", ["-c", `${architect} restore - --replace < ${file}`]);
    await journey.callItems(app);
  });

  test("tools and Chromium run under the node's seccomp profile, in a restricted namespace", async () => {
    // The test's node may have no AppArmor.
    const patch = [{ op: "remove", path: "/spec/template/spec/containers/0/securityContext/appArmorProfile" }];
    await emptySandbox();
    await applyWith(
      ["browser", "node-profiles"],
      [{ target: { kind: "Deployment", namespace: "architect-sandbox" }, patch: JSON.stringify(patch) }],
    );
    await untilRolledOut();
    await eventually(() => journey.callItems(app));
    await journey.checkRunnerGuards(app);
    await journey.readPage(app, process.env.TEST_NODE_ADDRESS);
  });
});
