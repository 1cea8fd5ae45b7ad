// The HTTP API: credentials, roles, browser sessions and the original's routes.
import assert from "node:assert/strict";
import { readFile, readdir, readlink } from "node:fs/promises";
import { after, before, describe, test } from "node:test";
import { App } from "./support/app.mjs";
import { bearer, send } from "./support/protocol.mjs";

const ROLES = ["viewer", "agent", "approver", "admin"];
const DASHBOARD_SECRET = "a-secret-for-the-dashboard";
const HOLDER = { code: "return 1", capabilities: ["env:UNUSED"] };

let app, server, openapi, routes, actions;
const tokens = {};
before(async () => {
  app = await App.create({ DASHBOARD_SECRET });
  server = await app.serve();
  for (const role of ROLES) tokens[role] = await app.token(role, role);
  app.agent = await app.connectHttp({ token: tokens.agent });
  openapi = JSON.parse(await app.operate(["openapi"]));
  routes = Object.entries(openapi.paths).flatMap(([path, methods]) =>
    Object.entries(methods).map(([method, operation]) => ({ ...operation, method: method.toUpperCase(), path })),
  );
  actions = routes.filter((route) => route.operationId);
});
after(() => app.stop());

const as = (role, method, path, body) => send(app, method, path, { headers: bearer(tokens[role]), body });
const whoIs = (headers) => send(app, "POST", "/api/actions/get_connection", { headers });
const statusOf = async (name) => (await app.human("review_tool", { name })).status;

/** Gives the response, with the `session` headers that the dashboard would send from then on. */
async function signIn(body) {
  const response = await send(app, "POST", "/sign-in", { body });
  const cookie = response.headers["set-cookie"]?.[0].split(";")[0];
  return { ...response, session: { cookie, "x-csrf-token": response.body.csrf_token } };
}

describe("every route", () => {
  test("refuses callers with no token or a wrong one", async () => {
    assert.ok(routes.length >= 60);
    for (const { method, path } of [...routes, { method: "GET", path: "/api/undeclared" }]) {
      for (const headers of [{}, bearer("wrong"), bearer("")]) {
        const { status, body } = await send(app, method, path.replace("{name}", "any"), { headers });
        assert.deepEqual([status, body.code], [401, "unauthenticated"], `${method} ${path}`);
      }
    }
  });

  test("is in the document that the server itself gives, whose references all resolve", async () => {
    const { body, text } = await as("viewer", "GET", "/api/openapi.json");
    assert.deepEqual(body, openapi);
    const referred = [...text.matchAll(/"#\/components\/schemas\/([^"]+)"/g)].map(([, name]) => name);
    assert.deepEqual(
      referred.filter((name) => !openapi.components.schemas[name]),
      [],
    );
  });

  for (const role of ROLES) {
    test(`of an action admits the role ${role} just where x-role says, and has a handler`, async () => {
      for (const { operationId, "x-role": needed } of actions) {
        // Arguments are read by the handler, so this reaches it and still does nothing.
        const { status, body } = await app.post(tokens[role], operationId, { no_such_argument: 1 });
        const isAllowed = ROLES.indexOf(role) >= ROLES.indexOf(needed);
        assert.equal(status, isAllowed ? 400 : 403, operationId);
        assert.match(body.error, isAllowed ? /unknown argument/ : new RegExp(`needs the role ${needed}`));
      }
    });
  }

  test("that approves or widens reach is for people, and on no gateway; viewers only read", () => {
    const forPeople = { grant_approval: "approver", reject_approval: "approver", create_token: "admin" };
    Object.assign(forPeople, { revoke_token: "admin", add_mcp_server: "admin", remove_mcp_server: "admin" });
    Object.assign(forPeople, { answer_request: "approver", trust_signer: "approver" });
    for (const [name, role] of Object.entries(forPeople)) {
      const action = actions.find(({ operationId }) => operationId === name);
      assert.deepEqual([action["x-role"], action["x-gateway"]], [role, null], name);
    }
    for (const { operationId } of actions.filter((action) => action["x-role"] === "viewer")) {
      assert.match(
        operationId,
        /^(get|list|search|match|diff|review|preview|render)_|^(knowledge_)?cache_stats$|^marketplace_(browse|read|updates|list)$/,
      );
    }
  });

  test("leaves a tool unapproved for an agent's token, and for a session made from it", async () => {
    const { name } = await app.agent.create(HOLDER);
    const { digest } = await app.human("review_tool", { name });
    const { session } = await signIn({ token: tokens.agent });
    const isTried = ({ method, operationId }) => method.startsWith("P") && !/^(delete|revoke)_/.test(operationId ?? "");
    for (const headers of [bearer(tokens.agent), session]) {
      for (const { method, path } of routes.filter(isTried)) {
        for (const body of [{ name, digest }, { name }]) {
          const { status } = await send(app, method, path.replace("{name}", name), { headers, body });
          assert.ok(status < 500, `${path}: ${status}`);
          if (/grant_approval|\/approve$/.test(path) && body.digest) assert.equal(status, 403, path);
        }
      }
    }
    assert.equal(await statusOf(name), "needs_approval");
    assert.equal((await app.post(tokens.approver, "grant_approval", { name, digest })).body.status, "active");
  });

  test("answers a body that is too large with a JSON error that names the limit", async () => {
    for (const [path, bytes, limit] of [
      ["/api/actions/list_tools", 64 << 20, "64 MB"],
      ["/api/memory/set", 64 << 20, "64 MB"],
      ["/sign-in", 4096, "4 KB"],
    ]) {
      const headers = { authorization: `Bearer ${tokens.agent}` };
      const response = await fetch(app.url + path, { method: "POST", headers, body: Buffer.alloc(bytes + 1, " ") });
      assert.equal(response.status, 413, path);
      assert.deepEqual(await response.json(), {
        code: "invalid",
        error: `The body is over the size limit of ${limit}.`,
      });
    }
  });

  test("answers mistakes with a status and a JSON error", async () => {
    for (const [path, body, status, error] of [
      ["/api/actions/list_tols", {}, 404, /Did you mean 'list_tools'/],
      ["/api/actions/list_tools", "{broken", 400, /not valid JSON/],
      ["/api/actions/list_tools", [1], 400, /must be an object/],
      ["/api/actions/run_tool", { name: "absent" }, 404, /not found/],
      ["/api/actions/create_token", { role: "agent", name: "agent" }, 409, /exists/],
      ["/api/undeclared", {}, 404, /no such route/],
    ]) {
      const response = await as("admin", "POST", path, body);
      assert.equal(response.status, status, path);
      assert.match(response.body.error, error);
    }
    const { status, headers, body } = await as("admin", "GET", "/api/actions/list_tools");
    assert.deepEqual([status, headers.allow], [405, "POST"]);
    assert.match(body.error, /does not take GET/);
  });
});

describe("credentials", () => {
  test("DASHBOARD_SECRET is an admin's credential, as a token and for signing in", async () => {
    const actor = { name: "DASHBOARD_SECRET", role: "admin" };
    assert.deepEqual((await whoIs(bearer(DASHBOARD_SECRET))).body.actor, actor);
    assert.deepEqual((await whoIs((await signIn({ token: DASHBOARD_SECRET })).session)).body.actor, actor);
    assert.equal((await whoIs(bearer(DASHBOARD_SECRET.slice(0, -1)))).status, 401);
    for (const body of [{}, { token: "" }, { link: "" }]) assert.equal((await signIn(body)).status, 401);
  });

  test("a sign-in link works once, however many try it together, and is audited", async () => {
    const link = new URL(await app.operate(["dashboard"]));
    assert.equal(link.origin + link.pathname + link.search, `http://localhost:${app.port}/sign-in`);
    assert.equal((await whoIs(bearer(link.hash.slice(1)))).status, 401);
    const attempts = await Promise.all([1, 2, 3, 4].map(() => signIn({ link: link.hash.slice(1) })));
    assert.deepEqual(attempts.map(({ status }) => status).toSorted(), [200, 401, 401, 401]);
    const { session } = attempts.find(({ status }) => status === 200);
    assert.deepEqual((await whoIs(session)).body.actor, { name: "cli:operator", role: "admin" });
    const [entry] = (await app.human("get_audit_logs", { action: "signed_in" })).entries;
    assert.deepEqual([entry.actor, entry.details], ["cli:operator", { with: "link" }]);
  });

  test("a session needs its HttpOnly cookie and its own CSRF header, and ends at sign-out", async () => {
    const [{ headers, session }, other] = [
      await signIn({ token: tokens.admin }),
      await signIn({ token: tokens.admin }),
    ];
    const flags = headers["set-cookie"][0].split("; ").slice(1).toSorted();
    assert.deepEqual(flags, ["HttpOnly", "Max-Age=604800", "Path=/api", "SameSite=Strict"]);
    const { cookie, ...csrf } = session;
    for (const part of [{ cookie }, csrf, { ...other.session, cookie }]) assert.equal((await whoIs(part)).status, 401);
    assert.equal((await send(app, "POST", "/mcp", { headers: session, body: {} })).status, 401);

    assert.equal((await send(app, "DELETE", "/api/session", { headers: session })).status, 200);
    assert.deepEqual([(await whoIs(session)).status, (await whoIs(other.session)).status], [401, 200]);
  });

  test("a revoked token ends with its sessions, even if its name is used again", async () => {
    const token = await app.token("approver", "leaver");
    const [{ session }, overMcp] = [await signIn({ token }), await app.connectHttp({ token })];
    assert.equal((await whoIs(session)).status, 200);
    await app.operate(["action", "revoke_token", "--name", "leaver"]);
    await app.token("approver", "leaver");
    assert.deepEqual([(await whoIs(bearer(token))).status, (await whoIs(session)).status], [401, 401]);
    await assert.rejects(overMcp.raw("find", { action: "list_tools" }));
  });

  test("tokens are neither listed, logged nor stored in the clear", async () => {
    const files = await Promise.all(
      (await readdir(app.dataDir)).map((file) => readFile(`${app.dataDir}/${file}`, "latin1")),
    );
    const seen = [...files, server.output, JSON.stringify(await app.human("list_tokens"))].join();
    assert.deepEqual(
      [...Object.values(tokens), DASHBOARD_SECRET].filter((token) => seen.includes(token)),
      [],
    );
  });
});

describe("other web pages and other machines", () => {
  test("a foreign Origin or Host can neither approve nor sign in, and gets no CORS headers", async () => {
    const { name } = await app.agent.create(HOLDER);
    const body = { digest: (await app.human("review_tool", { name })).digest };
    const { session } = await signIn({ token: tokens.admin });
    const rebound = { host: `other.test:${app.port}`, origin: `http://other.test:${app.port}` };
    for (const foreign of [{ origin: "https://other.test" }, { origin: "http://localhost:1" }, rebound]) {
      for (const response of [
        await send(app, "POST", `/api/tools/${name}/approve`, { headers: { ...session, ...foreign }, body }),
        await send(app, "OPTIONS", `/api/tools/${name}/approve`, { headers: foreign }),
        await send(app, "POST", "/sign-in", { headers: foreign, body: { token: tokens.admin } }),
      ]) {
        assert.deepEqual([response.status, response.headers["access-control-allow-origin"]], [403, undefined]);
      }
    }
    assert.equal(await statusOf(name), "needs_approval");
    await send(app, "POST", `/api/tools/${name}/approve`, { headers: { ...session, origin: app.url }, body });
    assert.equal(await statusOf(name), "active");
  });

  test("pages and replies cannot be framed, and allow only the server's own scripts", async () => {
    for (const path of ["/", "/approvals/any", "/api/tools"]) {
      const { headers } = await as("viewer", "GET", path);
      const policy = headers["content-security-policy"].split(/;\s*/);
      for (const rule of ["default-src 'none'", "script-src 'self'", "frame-ancestors 'none'"]) {
        assert.ok(policy.includes(rule), `${path}: ${rule}`);
      }
      assert.equal(headers["x-content-type-options"], "nosniff");
    }
  });

  test("the server listens on loopback only", async () => {
    const folder = `/proc/${server.pid}/fd`;
    const open = await Promise.all((await readdir(folder)).map((fd) => readlink(`${folder}/${fd}`).catch(() => "")));
    const tables = await Promise.all(
      ["tcp", "tcp6"].map((table) => readFile(`/proc/net/${table}`, "utf8").catch(() => "")),
    );
    const rows = tables
      .join("")
      .split("\n")
      .map((line) => line.trim().split(/\s+/));
    const LISTENING = "0A";
    const own = rows.filter((row) => row[3] === LISTENING && open.includes(`socket:[${row[9]}]`));
    assert.deepEqual([...new Set(own.map((row) => row[1].split(":")[0]))], ["0100007F"]);
  });

  test("behind https the cookie is Secure, and a new DASHBOARD_SECRET ends the old sessions", async (t) => {
    const own = await App.create({
      ARCHITECT_PUBLIC_URL: "https://architect.test",
      ARCHITECT_ALLOWED_HOSTS: "inner.test",
    });
    t.after(() => own.stop());
    const first = await own.serve(undefined, { DASHBOARD_SECRET });
    const headers = { host: "inner.test", origin: "https://architect.test" };
    const signedIn = await send(own, "POST", "/sign-in", { headers, body: { token: DASHBOARD_SECRET } });
    const [cookie] = signedIn.headers["set-cookie"];
    assert.match(cookie, /; Secure/);
    Object.assign(headers, { cookie: cookie.split(";")[0], "x-csrf-token": signedIn.body.csrf_token });
    assert.equal((await send(own, "GET", "/api/tools", { headers })).status, 200);
    await first.stop();
    await own.serve(undefined, { DASHBOARD_SECRET: "another-secret-since" });
    assert.equal((await send(own, "GET", "/api/tools", { headers })).status, 401);
  });
});

describe("the original's routes", () => {
  const get = async (path) => (await as("viewer", "GET", `/api/${path}`)).body;
  const post = async (path, body) => (await as("approver", "POST", `/api/tools/${path}`, body)).body;
  const listed = async (name) => (await get("tools")).find((tool) => tool.name === name);

  test("a tool is listed, approved by its digest, run, and counted", async () => {
    const code = `console.log("hi"); if (params.fail) throw new Error("no"); return null`;
    const { name } = await app.agent.create({ code, capabilities: ["env:A,B"], rate_limit_per_minute: 9 });
    const { active, capabilities, rateLimit, digest, ...tool } = await listed(name);
    assert.deepEqual([active, tool.code, tool.version, rateLimit.maxCallsPerMinute], [false, code, 1, 9]);
    assert.deepEqual(capabilities, [{ type: "env", variables: ["A", "B"] }]);
    const earlier = await get("overview");

    assert.match((await post(`${name}/approve`)).error, /digest/);
    assert.equal((await post(`${name}/approve`, { digest })).success, true);
    const permission = (await get("permissions")).find((each) => each.toolName === name);
    assert.deepEqual([permission.approvedCapabilities, permission.codeHash], [capabilities, digest]);

    const { durationMs, ...ran } = await post(`${name}/run`, { params: {} });
    assert.deepEqual([ran, typeof durationMs], [{ success: true, result: null, logs: ["[LOG] hi"] }, "number"]);
    const failed = await post(`${name}/run`, { params: { fail: true } });
    assert.deepEqual([failed.success, failed.error], [false, "no"]);

    const { totalCalls, successfulCalls, failedCalls } = (await get("stats"))[name];
    assert.deepEqual([totalCalls, successfulCalls, failedCalls], [2, 1, 1]);
    const now = await get("overview");
    const growth = ["totalTools", "activeTools", "totalCalls", "totalSuccess", "totalFailed"].map(
      (key) => now[key] - earlier[key],
    );
    assert.deepEqual(growth, [0, 1, 2, 1, 1]);
    const audit = await get(`audit?tool=${name}&limit=2&offset=1`);
    assert.deepEqual(
      audit.map((entry) => [entry.action, entry.toolName]),
      [
        ["tool_executed", name],
        ["tool_activated", name],
      ],
    );
  });

  test("edited code needs a new approval, even when a person edits it", async () => {
    const name = await app.install(HOLDER);
    const { success, version } = (await as("admin", "PUT", `/api/tools/${name}/code`, { code: "return 2" })).body;
    assert.deepEqual([success, version, await statusOf(name)], [true, 2, "needs_approval"]);
    assert.equal((await post(`${name}/run`)).result, 1);
  });

  test("deprecate, reload, match and secrets answer in the original's shapes", async () => {
    const name = await app.install({ code: "return 1", description: "Polishes lanterns" });
    const given = { deprecated: true, reason: "Old" };
    assert.deepEqual(await post(`${name}/deprecate`, given), { name, ...given });
    assert.equal((await listed(name)).deprecated, true);
    assert.deepEqual(await post("reload"), { reloaded: true });
    const [match] = (await post("match", { query: "lanterns" })).matches;
    assert.deepEqual([match.tool.name, match.matchedTerms], [name, ["lanterns"]]);
    await app.human("set_secret", { name: "LISTED", value: "never listed" });
    const secret = (await get("secrets")).find((each) => each.name === "LISTED");
    assert.deepEqual(Object.keys(secret), ["name", "updatedAt"]);
  });

  test("a viewer can use none that changes or runs anything", async () => {
    const name = await app.install({ code: "return 1" });
    for (const [method, path, body] of [
      ["POST", `${name}/run`, {}],
      ["POST", `${name}/approve`, { digest: "any" }],
      ["PUT", `${name}/code`, { code: "return 2" }],
      ["POST", `${name}/deprecate`, { deprecated: true }],
      ["POST", "reload", {}],
    ]) {
      assert.equal((await as("viewer", method, `/api/tools/${path}`, body)).status, 403, path);
    }
  });
});

test("the event stream reports changes and runs", async () => {
  const response = await fetch(`${app.url}/api/events`, { headers: bearer(tokens.viewer) });
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let text = "";
  const untilEvent = async (isWanted) => {
    for (;;) {
      const found = [...text.matchAll(/^data: (.*)\n/gm)].map(([, json]) => JSON.parse(json)).find(isWanted);
      if (found) return found;
      const { done, value } = await reader.read();
      assert.equal(done, false);
      text += value;
    }
  };
  const first = await untilEvent(Boolean);
  const name = await app.install({ code: "return 1" });
  await untilEvent((event) => event.changes > first.changes);
  await app.agent.call(name);
  await untilEvent((event) => event.runs > first.runs);
  await reader.cancel();
});
