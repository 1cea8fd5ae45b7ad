// The official MCP conformance suite, against `architect serve`.
import assert from "node:assert/strict";
import { once } from "node:events";
import { readFile, readdir } from "node:fs/promises";
import { createServer, request as forward } from "node:http";
import { join } from "node:path";
import { pipeline } from "node:stream";
import { describe, test } from "node:test";
import { addPendingFixtures, addRequiredFixtures } from "./conformance/fixtures.mjs";
import { App, ROOT } from "./support/app.mjs";
import { REVISIONS, bearer } from "./support/protocol.mjs";
import { runProgram } from "./support/system.mjs";

const FOLDER = join(ROOT, "tests/conformance");
const SUITE = join(ROOT, "tests/node_modules/.bin/conformance");
const EXPECTED_FAILURES = join(FOLDER, "expected-failures.yml");
/** Some of the suite's checks wait only half a second, which a busy machine can miss. */
const ATTEMPTS = 3;

/** The suite cannot send a token. This adds one, and passes all else as it came, Host and Origin included. */
async function urlWithToken(app, token) {
  const proxy = createServer((request, response) => {
    const headers = [...request.rawHeaders, ...Object.entries(bearer(token)).flat()];
    const outgoing = forward(app.url + request.url, { method: request.method, headers, agent: false }, (reply) => {
      response.writeHead(reply.statusCode, reply.rawHeaders).flushHeaders();
      pipeline(reply, response, () => {});
    });
    response.on("close", () => outgoing.destroy());
    request.pipe(outgoing.on("error", () => response.destroy()));
  });
  await once(proxy.listen(0, "127.0.0.1"), "listening");
  app.onStop(() => proxy.close().closeAllConnections());
  return `http://127.0.0.1:${proxy.address().port}/mcp`;
}

/** The suite's summary names scenarios, and keeps the reasons in files. */
async function failedChecks(folder) {
  const files = (await readdir(folder, { recursive: true })).filter((file) => file.endsWith("checks.json"));
  const checks = await Promise.all(files.map((file) => readFile(join(folder, file), "utf8").then(JSON.parse)));
  const failed = checks.flat().filter(({ status }) => status === "FAILURE" || status === "WARNING");
  return failed.map(({ id, errorMessage, description }) => `${id}: ${errorMessage ?? description}`).join("\n");
}

async function holdToSuite(t, { selection, addFixtures, settings }) {
  const app = await App.create(settings);
  t.after(() => app.stop());
  await app.serve();
  const token = await app.token("agent");
  app.agent = await app.connectHttp({ token });
  await addFixtures(app);

  const url = await urlWithToken(app, token);
  const args = [SUITE, "server", ...selection, "--url", url, "--expected-failures", EXPECTED_FAILURES];
  for (let attempt = 1; ; attempt++) {
    const results = await app.makeFolder(`attempt-${attempt}`);
    const { code, stdout, stderr } = await runProgram(process.execPath, [...args, "--output-dir", results]);
    if (code === 0) return assert.match(stdout, /^Total: [1-9]\d* passed/m);
    const report = `${await failedChecks(results)}\n${stdout.split("=== SUMMARY ===").at(-1)}${stderr}`;
    assert.ok(attempt < ATTEMPTS, report);
    t.diagnostic(`Attempt ${attempt} failed:\n${report}`);
  }
}

describe("the conformance suite", { concurrency: true }, () => {
  for (const revision of Object.keys(REVISIONS)) {
    test(`what ${revision} requires passes, but for the expected failures`, (t) =>
      holdToSuite(t, { selection: ["--requirements", revision], addFixtures: addRequiredFixtures }));
  }

  test("so do the scenarios that no revision scores, such as those for tasks", (t) =>
    holdToSuite(t, {
      selection: ["--suite", "pending"],
      addFixtures: addPendingFixtures,
      settings: { ARCHITECT_REPLY_WITHIN_SECONDS: "1" },
    }));
});
