// Signing in to the dashboard with OpenID Connect, and /mcp as an OAuth resource server, against a real provider.
import assert from "node:assert/strict";
import { after, before, describe, test } from "node:test";
import { Client, StreamableHTTPClientTransport, UnauthorizedError } from "@modelcontextprotocol/client";
import { Agent } from "./support/agent.mjs";
import { App } from "./support/app.mjs";
import { button, sees, serveDashboard } from "./support/browser.mjs";
import { claimsOf, newSigningKey, signJwt, startIdentityProvider, Visitor } from "./support/identity-provider.mjs";
import { bearer, send } from "./support/protocol.mjs";
import { otherPorts, startService } from "./support/services.mjs";
import { eventually, freePort } from "./support/system.mjs";

const CLIENT_SECRET = "a secret: with+signs%to/encode";
const ROLES = "viewer=group:staff,admin=group:platform,approver=email:lead@example.com,agent=sub:builder";
const verified = (email) => ({ email, email_verified: true });
const ACCOUNTS = {
  operator: { ...verified("operator@example.com"), groups: ["staff", "platform"] },
  lead: { ...verified("lead@example.com"), groups: ["staff"] },
  builder: {},
  reader: { ...verified("reader@example.com"), groups: ["staff"], teams: ["platform"] },
  outsider: { ...verified("outsider@example.com"), groups: ["platform-guests"] },
  unverified: { email: "lead@example.com", email_verified: false, groups: ["staff"] },
  unchecked: { email: "lead@example.com" },
};

const now = () => Math.floor(Date.now() / 1000);

/** An installation and its provider. Architect is not started yet. */
async function createWithProvider(settings) {
  const app = await App.create();
  const redirect_uris = [`${app.url}/oidc/callback`];
  const clients = [
    { client_id: "architect", client_secret: CLIENT_SECRET, redirect_uris },
    { client_id: "architect-public", token_endpoint_auth_method: "none", redirect_uris },
  ];
  app.provider = await startIdentityProvider(app, { accounts: ACCOUNTS, clients });
  Object.assign(app.env, {
    ARCHITECT_PUBLIC_URL: app.url,
    ARCHITECT_OIDC_ISSUER: app.provider.issuer,
    ARCHITECT_OIDC_CLIENT_ID: "architect",
    ARCHITECT_OIDC_CLIENT_SECRET: CLIENT_SECRET,
    ARCHITECT_OIDC_ROLES: ROLES,
    ...settings,
  });
  return app;
}

async function serveFor(t, settings) {
  const app = await createWithProvider(settings);
  t.after(() => app.stop());
  await app.serve();
  return app;
}

/** Goes as far as the provider's redirect back to Architect. */
async function beginSignIn(app, account) {
  const visitor = new Visitor();
  const callback = await visitor.authorize(await visitor.redirectFrom(`${app.url}/oidc/start`), account);
  return { visitor, callback };
}

/** Gives the `error` that the sign-in page is told, or the session's `actor` and a way to `act` in it. */
async function finishSignIn(app, { visitor, callback }) {
  const landing = await visitor.redirectFrom(callback);
  assert.equal(landing.pathname, "/sign-in");
  if (!landing.hash) return { error: landing.searchParams.get("error") };
  const post = (path, body, headers) =>
    visitor.fetch(app.url + path, { method: "POST", headers, body: JSON.stringify(body) });
  const link = landing.hash.slice(1);
  const signedIn = await post("/sign-in", { link });
  assert.equal(signedIn.status, 200);
  const headers = { "x-csrf-token": (await signedIn.json()).csrf_token };
  const act = async (action, args = {}) => {
    const response = await post(`/api/actions/${action}`, args, headers);
    return { status: response.status, body: await response.json() };
  };
  const { name, role } = (await act("get_connection")).body.actor;
  return { actor: [name, role], act, link, cookie: signedIn.headers.get("set-cookie") };
}

const signIn = async (app, account) => finishSignIn(app, await beginSignIn(app, account));

function accessToken(app, claims, key = app.provider.keys[0]) {
  const usual = { iss: app.provider.issuer, aud: `${app.url}/mcp`, sub: "builder", iat: now(), exp: now() + 3600 };
  return signJwt({ ...usual, ...claims }, key);
}

function ping(app, token) {
  return send(app, "POST", "/mcp", {
    headers: token && bearer(token),
    body: { jsonrpc: "2.0", id: 1, method: "ping" },
  });
}

const actorsOf = async (app, filter) => (await app.human("get_audit_logs", filter)).entries.map(({ actor }) => actor);

describe("signing in to the dashboard", () => {
  let app;
  before(async () => serveDashboard((app = await createWithProvider())));
  after(() => app.stop());

  test("a person signs in with a browser", async () => {
    const page = await app.browser.newPage();
    await page.goto(app.url);
    await page.locator('a[href="/oidc/start"]').click();
    await page.getByRole("link", { name: "lead" }).click();
    await button(page, "Sign out").waitFor();
    await sees(page, "oidc:lead@example.com");
    assert.equal(new URL(page.url()).hash, "");
  });

  test("it is offered, and asks for a code with PKCE and a new state and nonce each time", async () => {
    assert.deepEqual((await send(app, "GET", "/sign-in/methods")).body, { oidc: true });
    const start = async () => (await new Visitor().redirectFrom(`${app.url}/oidc/start`)).searchParams;
    const [first, second] = [await start(), await start()];
    assert.deepEqual(
      ["response_type", "code_challenge_method", "scope", "redirect_uri"].map((name) => first.get(name)),
      ["code", "S256", "openid email profile", `${app.url}/oidc/callback`],
    );
    for (const name of ["state", "nonce", "code_challenge"]) assert.notEqual(first.get(name), second.get(name), name);
  });

  for (const [account, what, actor] of [
    ["operator", "the highest of two roles wins", ["oidc:operator@example.com", "admin"]],
    ["lead", "a verified email gives a role", ["oidc:lead@example.com", "approver"]],
    ["builder", "a subject gives a role, and names one who has no email", ["oidc:builder", "agent"]],
    ["reader", "a group gives a role", ["oidc:reader@example.com", "viewer"]],
    ["unverified", "an unverified email gives neither a role nor a name", ["oidc:unverified", "viewer"]],
  ]) {
    test(what, async () => assert.deepEqual((await signIn(app, account)).actor, actor));
  }

  test("one who matches no rule is refused, as is an email that the provider says nothing of", async () => {
    for (const account of ["outsider", "unchecked"]) assert.deepEqual(await signIn(app, account), { error: "no_role" });
  });

  test("the provider's own refusal is passed on", async () => {
    assert.deepEqual(await signIn(app, "no-such-account"), { error: "refused" });
  });

  test("a session has its role's rights, and the audit log names the person", async () => {
    const name = "needs_approval";
    await app.agent.create({ name, code: "return 1", capabilities: ["env:LANG"] });
    const { digest } = await app.human("review_tool", { name });
    const [reader, lead] = [await signIn(app, "reader"), await signIn(app, "lead")];
    assert.equal((await reader.act("grant_approval", { name, digest })).status, 403);
    assert.equal((await lead.act("create_token", { role: "admin" })).status, 403);
    assert.equal((await lead.act("grant_approval", { name, digest })).body.status, "active");

    assert.deepEqual(await actorsOf(app, { action: "permissions_approved" }), ["oidc:lead@example.com"]);
    assert.deepEqual(await actorsOf(app, { action: "signed_in", limit: 2 }), [lead.actor[0], reader.actor[0]]);
  });

  test("a session lasts 12 hours, and neither its code nor its callback works twice", async () => {
    const begun = await beginSignIn(app, "operator");
    const cookies = new Map(begun.visitor.cookies);
    const { cookie, link } = await finishSignIn(app, begun);
    assert.match(cookie, /Max-Age=43200\b/);
    assert.equal((await send(app, "POST", "/sign-in", { body: { link } })).status, 401);
    begun.visitor.cookies = cookies;
    assert.match((await finishSignIn(app, begun)).error, /^(expired|provider)$/);
  });

  test("a callback with another state, or none, is refused", async () => {
    for (const change of [(query) => query.set("state", "0".repeat(64)), (query) => query.delete("state")]) {
      const begun = await beginSignIn(app, "operator");
      change(begun.callback.searchParams);
      assert.deepEqual(await finishSignIn(app, begun), { error: "expired" });
    }
  });

  test("a callback signs in no other browser than the one that started", async () => {
    const { callback } = await beginSignIn(app, "operator");
    for (const visitor of [new Visitor(), (await beginSignIn(app, "reader")).visitor]) {
      assert.deepEqual(await finishSignIn(app, { visitor, callback }), { error: "expired" });
    }
  });

  test("a code from another sign-in is refused under the right state", async () => {
    const [own, other] = [await beginSignIn(app, "reader"), await beginSignIn(app, "operator")];
    own.callback.searchParams.set("code", other.callback.searchParams.get("code"));
    assert.deepEqual(await finishSignIn(app, own), { error: "provider" });
  });

  async function signInWithIdToken(t, claims, key) {
    const forge = (token) =>
      signJwt({ ...claimsOf(token), ...claims }, { ...app.provider.keys[0], typ: "JWT", ...key });
    app.provider.rewrite = { "/token": (body) => ({ ...body, id_token: forge(body.id_token) }) };
    t.after(() => delete app.provider.rewrite);
    return await signIn(app, "operator");
  }

  test("an ID token that is signed again unchanged is accepted", async (t) => {
    assert.equal((await signInWithIdToken(t)).actor[1], "admin");
  });

  for (const [what, [claims, key]] of Object.entries({
    "another issuer": [{ iss: "another-issuer" }],
    "another audience": [{ aud: "architect-public" }],
    "another nonce": [{ nonce: "another" }],
    "no nonce": [{ nonce: undefined }],
    "an expiry in the past": [{ exp: now() - 3600 }],
    "another key's signature": [{}, { privateKey: newSigningKey().privateKey }],
    "alg none": [{}, { alg: "none" }],
    "HS256 under the client's secret": [{}, { alg: "HS256", secret: CLIENT_SECRET }],
  })) {
    test(`an ID token with ${what} is refused`, async (t) => {
      assert.deepEqual(await signInWithIdToken(t, claims, key), { error: "provider" });
    });
  }

  test("userinfo about another subject gives no role", async (t) => {
    app.provider.rewrite = { "/me": () => ({ sub: "operator", ...ACCOUNTS.operator }) };
    t.after(() => delete app.provider.rewrite);
    assert.match((await signIn(app, "outsider")).error, /^(provider|no_role)$/);
  });

  test("one replica finishes a sign-in that another started", async () => {
    const replica = await startService(app, undefined, await otherPorts());
    const begun = await beginSignIn(app, "lead");
    begun.callback.port = new URL(replica.url).port;
    assert.equal((await finishSignIn(app, begun)).actor[1], "approver");
  });
});

describe("OAuth on /mcp", () => {
  let app;
  before(async () => (app = await createWithProvider()).serve());
  after(() => app.stop());

  /** The official client, which is told only Architect's address. It finds the provider, registers and signs in. */
  async function connectAs(account) {
    const kept = {};
    // The visitor stops short of this address.
    const redirectUrl = `http://127.0.0.1:${await freePort()}/callback`;
    const authProvider = {
      redirectUrl,
      clientMetadata: { redirect_uris: [redirectUrl], token_endpoint_auth_method: "none" },
      redirectToAuthorization: async (url) => (kept.callback = await new Visitor().authorize(url, account)),
    };
    for (const name of ["clientInformation", "tokens", "codeVerifier", "discoveryState"]) {
      authProvider[name] = () => kept[name];
      authProvider[`save${name[0].toUpperCase()}${name.slice(1)}`] = (value) => void (kept[name] = value);
    }
    const newTransport = () => new StreamableHTTPClientTransport(new URL("/mcp", app.url), { authProvider });
    const newClient = () => new Client({ name: "test-client", version: "1.0.0" });
    const first = newTransport();
    await assert.rejects(newClient().connect(first), UnauthorizedError);
    await first.finishAuth(kept.callback.searchParams);
    const client = newClient();
    await client.connect(newTransport());
    app.onStop(() => client.close());
    return { agent: new Agent(client), tokens: kept.tokens };
  }

  test("a 401 leads to metadata that names the provider", async () => {
    const { status, headers } = await ping(app);
    assert.equal(status, 401);
    const named = new URL(headers["www-authenticate"].match(/^Bearer .*resource_metadata="([^"]+)"/)[1]);
    assert.equal(named.origin, app.url);
    const wellKnown = "/.well-known/oauth-protected-resource";
    for (const path of [named.pathname, wellKnown, `${wellKnown}/mcp`]) {
      const { resource, authorization_servers } = (await send(app, "GET", path)).body;
      assert.deepEqual([resource, authorization_servers], [`${app.url}/mcp`, [app.provider.issuer]]);
    }
  });

  test("the official client discovers the provider and signs in, and the records name the person", async () => {
    const { agent } = await connectAs("lead");
    const { name } = await agent.create({ code: "return 6 * 7" });
    assert.equal(await agent.call(name), 42);
    assert.equal((await agent.lastRun(name)).actor, "oidc:lead@example.com");
    assert.deepEqual(await actorsOf(app, { tool_name: name, action: "tool_created" }), ["oidc:lead@example.com"]);
  });

  test("an admin has only an agent's rights, and the token opens nothing but /mcp", async () => {
    const { agent, tokens } = await connectAs("operator");
    const { name } = await agent.create({ code: "return 1", capabilities: ["env:LANG"] });
    const { digest } = await app.human("review_tool", { name });
    await agent.act("tool", "approve_tool", { name });
    await agent.refusal("tool", "grant_approval", { name, digest });
    await app.human("set_secret", { name: "A_PERSONS", value: "set by a person" });
    assert.match(await agent.refusal("store", "set_secret", { name: "A_PERSONS", value: "replaced" }), /person/);

    assert.equal((await app.post(tokens.access_token, "grant_approval", { name, digest })).status, 401);
    assert.equal((await app.post(tokens.access_token, "list_tools")).status, 401);
    assert.equal((await send(app, "POST", "/sign-in", { body: { token: tokens.access_token } })).status, 401);
    assert.match(await agent.failure("run", { action: "run_tool", args: { name } }), /approv/);
  });

  test("a viewer reads, and does not build", async () => {
    const { agent } = await connectAs("reader");
    await agent.act("find", "list_tools");
    assert.match(await agent.refusal("tool", "create_tool", { name: "no", description: "No", code: "" }), /viewer/);
  });

  test("the provider's ID token is no access token", async () => {
    const { tokens } = await connectAs("builder");
    assert.equal(claimsOf(tokens.id_token).sub, "builder");
    assert.equal((await ping(app, tokens.access_token)).status, 200);
    assert.equal((await ping(app, tokens.id_token)).status, 401);
  });

  test("Architect's own tokens still work", async () => {
    assert.equal((await ping(app, await app.token("agent"))).status, 200);
  });
});

describe("access tokens", () => {
  let app;
  before(async () => (app = await createWithProvider()).serve());
  after(() => app.stop());

  const ownKey = () => app.provider.keys[0];

  test("one that names this server, alone or among others, is accepted", async () => {
    assert.equal((await ping(app, accessToken(app))).status, 200);
    assert.equal((await ping(app, accessToken(app, { aud: ["another", `${app.url}/mcp`] }))).status, 200);
  });

  for (const [what, make] of Object.entries({
    "another issuer": () => accessToken(app, { iss: `${app.provider.issuer}/another` }),
    "no issuer": () => accessToken(app, { iss: undefined }),
    "another audience": () => accessToken(app, { aud: `${app.url}/mcp/another` }),
    "no audience": () => accessToken(app, { aud: undefined }),
    "an expiry in the past": () => accessToken(app, { exp: now() - 3600 }),
    "no expiry": () => accessToken(app, { exp: undefined }),
    "a start in the future": () => accessToken(app, { nbf: now() + 1800 }),
    "no subject": () => accessToken(app, { sub: undefined, groups: ["staff"] }),
    "another key's signature": () => accessToken(app, {}, { ...newSigningKey(), kid: ownKey().kid }),
    "a key that the provider does not publish": () => accessToken(app, {}, newSigningKey("ES256")),
    "alg none": () => accessToken(app, {}, { ...ownKey(), alg: "none" }),
    "HS256 under the public key": () =>
      accessToken(
        app,
        {},
        { ...ownKey(), alg: "HS256", secret: ownKey().publicKey.export({ type: "spki", format: "pem" }) },
      ),
    "HS256 under the client's secret": () => accessToken(app, {}, { ...ownKey(), alg: "HS256", secret: CLIENT_SECRET }),
    "parts that are not JSON": () => "eyJh.b.c",
  })) {
    test(`one with ${what} is refused`, async () => {
      const { status, headers } = await ping(app, make());
      assert.equal(status, 401);
      assert.match(headers["www-authenticate"], /resource_metadata=/);
    });
  }

  test("one whose holder has no role is forbidden, also with an approver's unverified email", async () => {
    for (const sub of ["outsider", "unchecked"]) {
      assert.equal((await ping(app, accessToken(app, { sub, ...ACCOUNTS[sub] }))).status, 403, sub);
    }
  });

  test("known keys keep working while the provider is down, whatever unknown ones are tried", async (t) => {
    app.provider.isDown = true;
    t.after(() => (app.provider.isDown = false));
    const unknown = accessToken(app, {}, newSigningKey("ES256"));
    await eventually(async () => {
      assert.notEqual((await ping(app, unknown)).status, 200);
      assert.ok(app.provider.unanswered > 0);
    });
    assert.equal((await ping(app, accessToken(app))).status, 200);
  });

  test("a key that the provider adds is picked up without a restart", async () => {
    app.provider.addKey(newSigningKey("ES256"));
    await eventually(async () => assert.equal((await ping(app, accessToken(app))).status, 200));
  });
});

describe("settings", () => {
  test("a client with no secret, another claim for groups, a role for everyone, and another audience", async (t) => {
    const app = await serveFor(t, {
      ARCHITECT_OIDC_CLIENT_ID: "architect-public",
      ARCHITECT_OIDC_CLIENT_SECRET: "",
      ARCHITECT_OIDC_SCOPES: "openid profile",
      ARCHITECT_OIDC_GROUPS_CLAIM: "teams",
      ARCHITECT_OIDC_ROLES: "admin=group:platform, viewer=*",
      ARCHITECT_OIDC_AUDIENCE: "urn:architect",
    });
    assert.deepEqual((await signIn(app, "reader")).actor, ["oidc:reader", "admin"]);
    assert.deepEqual((await signIn(app, "operator")).actor, ["oidc:operator", "viewer"]);
    assert.equal((await ping(app, accessToken(app, { aud: "urn:architect" }))).status, 200);
    assert.equal((await ping(app, accessToken(app))).status, 401);
  });

  test("Architect starts while its provider is down, tokens work, and sign-in comes back with it", async (t) => {
    const app = await createWithProvider();
    t.after(() => app.stop());
    app.provider.isDown = true;
    await app.serve();
    assert.equal((await new Visitor().redirectFrom(`${app.url}/oidc/start`)).search, "?error=provider");
    assert.equal((await ping(app, await app.token("agent"))).status, 200);
    app.provider.isDown = false;
    await eventually(async () => assert.equal((await signIn(app, "lead")).actor[1], "approver"));
  });

  test("without an issuer, nothing of this is offered", async (t) => {
    const app = await App.create();
    t.after(() => app.stop());
    await app.serve();
    assert.deepEqual((await send(app, "GET", "/sign-in/methods")).body, { oidc: false });
    for (const path of ["/.well-known/oauth-protected-resource", "/.well-known/oauth-protected-resource/mcp"]) {
      assert.equal((await send(app, "GET", path)).status, 404);
    }
    assert.doesNotMatch((await ping(app)).headers["www-authenticate"], /resource_metadata/);
  });

  test("a setting that is missing or wrong is named", async (t) => {
    const app = await createWithProvider();
    t.after(() => app.stop());
    for (const [name, value] of [
      ["ARCHITECT_OIDC_ISSUER", app.provider.issuer.replace("http", "ftp")],
      ["ARCHITECT_OIDC_CLIENT_ID", ""],
      ["ARCHITECT_OIDC_AUDIENCE", "architect"],
      ["ARCHITECT_OIDC_ROLES", ""],
      ["ARCHITECT_OIDC_ROLES", "owner=*"],
      ["ARCHITECT_OIDC_ROLES", "admin=platform"],
      ["ARCHITECT_OIDC_ROLES", "admin=group:"],
    ]) {
      const { code, stderr } = await app.cli(["stdio"], { settings: { [name]: value } });
      assert.equal(code, 1, `${name}=${value}`);
      assert.match(stderr, new RegExp(name));
    }
  });
});
