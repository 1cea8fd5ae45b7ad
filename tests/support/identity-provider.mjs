// A real OpenID provider, from the oidc-provider library, on loopback.
import assert from "node:assert/strict";
import { createHmac, generateKeyPairSync, randomUUID, sign } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:http";
import Provider from "oidc-provider";

export function newSigningKey(alg = "RS256") {
  const pair =
    alg === "RS256"
      ? generateKeyPairSync("rsa", { modulusLength: 2048 })
      : generateKeyPairSync("ec", { namedCurve: "P-256" });
  return { ...pair, alg, kid: randomUUID() };
}

export const claimsOf = (jwt) => JSON.parse(Buffer.from(jwt.split(".")[1], "base64url"));

/** Makes any JWT, also those that no library would. With HS256, `secret` is the key. */
export function signJwt(claims, { alg, kid, privateKey, secret, typ = "at+jwt" }) {
  const encode = (part) => Buffer.from(JSON.stringify(part)).toString("base64url");
  const signed = `${encode({ alg, kid, typ })}.${encode(claims)}`;
  if (alg === "none") return `${signed}.`;
  if (alg === "HS256") return `${signed}.${createHmac("sha256", secret).update(signed).digest("base64url")}`;
  const signature = sign("sha256", Buffer.from(signed), { key: privateKey, dsaEncoding: "ieee-p1363" });
  return `${signed}.${signature.toString("base64url")}`;
}

function configuration({ accounts, clients }, keys) {
  return {
    clients,
    jwks: { keys: keys.map(({ privateKey, alg, kid }) => ({ ...privateKey.export({ format: "jwk" }), alg, kid })) },
    cookies: { keys: [randomUUID()] },
    claims: { openid: ["sub"], email: ["email", "email_verified"], profile: ["groups", "teams"] },
    ttl: { AccessToken: 3600, Grant: 3600, IdToken: 3600, Interaction: 3600, Session: 3600 },
    pkce: { required: () => true },
    findAccount: (_, sub) => ({ accountId: sub, claims: () => ({ sub, ...accounts[sub] }) }),
    extraTokenClaims: (_, token) => accounts[token.accountId],
    renderError: (context, error) => void (context.body = error),
    features: {
      devInteractions: { enabled: false },
      registration: { enabled: true },
      resourceIndicators: {
        getResourceServerInfo: (_, audience) => ({ audience, scope: "openid email profile", accessTokenFormat: "jwt" }),
      },
    },
  };
}

/** The provider's login page: a link for each account, which signs in and consents to all that was asked for. */
async function interact(provider, accounts, request, response) {
  const accountId = new URL(request.url, provider.issuer).searchParams.get("account");
  if (accountId === null) {
    const links = Object.keys(accounts).map((name) => `<p><a href="?account=${name}">${name}</a>`);
    return response.setHeader("content-type", "text/html").end(links.join(""));
  }
  if (!accounts[accountId]) return provider.interactionFinished(request, response, { error: "access_denied" });
  const { params } = await provider.interactionDetails(request, response);
  const grant = new provider.Grant({ accountId, clientId: params.client_id });
  grant.addOIDCScope(params.scope ?? "");
  if (params.resource) grant.addResourceScope(params.resource, params.scope ?? "");
  const result = { login: { accountId }, consent: { grantId: await grant.save() } };
  return provider.interactionFinished(request, response, result);
}

/**
 * `accounts` maps each subject to its claims. Tests may set `isDown`, or `rewrite` to change the JSON that an endpoint
 * answers with.
 */
export async function startIdentityProvider(owner, options) {
  let provider, answer;
  const server = createServer((request, response) => {
    if (self.isDown) response.writeHead(503).end(() => self.unanswered++);
    else if (request.url.startsWith("/interaction/")) interact(provider, options.accounts, request, response);
    else answer(request, response);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  owner.onStop(() => server.close().closeAllConnections());

  const self = {
    issuer: `http://127.0.0.1:${server.address().port}`,
    keys: [],
    unanswered: 0,
    /** Publishes one more key, and signs with it. */
    addKey(key) {
      self.keys.unshift(key);
      provider = new Provider(self.issuer, configuration(options, self.keys));
      provider.use(async (context, next) => {
        await next();
        const rewrite = self.rewrite?.[context.path];
        if (rewrite) context.body = rewrite(context.body);
      });
      answer = provider.callback();
    },
  };
  self.addKey(newSigningKey());
  return self;
}

/** As much of a browser as signing in takes. Like one, it sends a host's cookies to all its ports. */
export class Visitor {
  cookies = new Map();

  async fetch(url, { headers, ...options } = {}) {
    const cookie = [...this.cookies.values()].join("; ");
    const response = await fetch(url, { ...options, headers: { ...headers, cookie }, redirect: "manual" });
    for (const line of response.headers.getSetCookie()) this.cookies.set(line.split("=")[0], line.split(";")[0]);
    return response;
  }

  async redirectFrom(url) {
    const response = await this.fetch(url);
    const text = await response.text();
    assert.ok(response.headers.has("location"), `${url} answered ${response.status}: ${text}`);
    return new URL(response.headers.get("location"), url);
  }

  /** Signs in at the provider, and gives the address to which it sends the browser back. */
  async authorize(authorizationUrl, account) {
    let url = authorizationUrl;
    while (url.origin === authorizationUrl.origin) {
      if (url.pathname.startsWith("/interaction/")) url.searchParams.set("account", account);
      url = await this.redirectFrom(url);
    }
    return url;
  }
}
