// Secrets that a tool uses without seeing them: stand-ins that the broker swaps, and signing on the host.
import assert from "node:assert/strict";
import { constants, createHash, createHmac, generateKeyPairSync, verify } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import { after, before, describe, test } from "node:test";
import { gzipSync } from "node:zlib";
import { App } from "./support/app.mjs";
import { functionTool, setSecret } from "./support/function-tools.mjs";
import { loopbackServer } from "./support/system.mjs";

/** It has characters that a URL, a form and JSON each must escape. */
const VALUE = 'k3y/with+odd&chars="\\ 7f1e';
const ECHOES = {
  plain: VALUE,
  json: JSON.stringify(VALUE).slice(1, -1),
  url: encodeURIComponent(VALUE),
  base64: btoa(VALUE),
  hex: Buffer.from(VALUE).toString("hex"),
};
let app, api, other, send;

async function answer(request, response) {
  const { query } = request;
  if (query.has("to")) return void response.writeHead(307, { location: query.get("to") }).end();
  if (query.has("echo")) return void response.setHeader("x-echo", VALUE).end(`<${ECHOES[query.get("echo")]}>`);
  if (query.has("gzip")) return void response.setHeader("content-encoding", "gzip").end(gzipSync(`<${VALUE}>`));
  if (query.has("trickle")) {
    for (const character of `<${VALUE}>${VALUE.slice(0, 5)}`) await sleep(2, response.write(character));
    return void response.end();
  }
  return {};
}

const withHandle = (work, definition) =>
  functionTool(app, [`net:${api.host},${other.host}`, `secret:API_KEY@${api.host}`], work, definition);
const received = (server = api) => server.requests.at(-1);

before(async () => {
  app = await App.start();
  [api, other] = [await loopbackServer(app, answer), await loopbackServer(app, answer)];
  await setSecret(app, "API_KEY", VALUE);
  // Sends a request with the stand-in wherever it says HANDLE, and gives the stand-in.
  send = await withHandle(async (...request) => {
    const handle = await secrets.handle("API_KEY");
    await fetch(...JSON.parse(JSON.stringify(request).replaceAll("HANDLE", handle)));
    return handle;
  });
});
after(() => app.stop());

describe("a stand-in", () => {
  test("is the same within a run, and worthless in the next", async () => {
    const twice = await withHandle(async () => (await secrets.handle("API_KEY")) === (await secrets.handle("API_KEY")));
    assert.equal(await twice(), true);
    const earlier = await send(api.url);
    assert.notEqual(await send(api.url, { headers: { "x-key": earlier } }), earlier);
    assert.equal(received().headers["x-key"], earlier);
  });

  test("gives no right to the value, to other secrets, or to the network", async () => {
    await setSecret(app, "OTHER_KEY", "other-key-90ab3d");
    const ask = await withHandle((method, name) => secrets[method](name, { data: "" }));
    assert.match(await ask.fails("get", "API_KEY"), /needs the capability "secret:API_KEY"/);
    for (const method of ["handle", "sign"]) assert.match(await ask.fails(method, "OTHER_KEY"), /"secret:OTHER_KEY@/);
    const offline = await functionTool(app, [`secret:API_KEY@${api.host}`], (url) => fetch(url));
    assert.match(await offline.fails(api.url), /needs the capability "net:/);
  });

  test("for a secret that nobody entered says how to ask for it", async () => {
    const tool = await functionTool(app, [`secret:ABSENT@${api.host}`], () => secrets.handle("ABSENT"));
    assert.match(await tool.fails(), /ABSENT is not set.*request_secret/);
  });

  test("is swapped in a header, and stays a stand-in in the run's record", async () => {
    const handle = await send(`${api.url}/?key=HANDLE`, { headers: { authorization: "Bearer HANDLE" } });
    assert.equal(received().headers.authorization, `Bearer ${VALUE}`);
    const { requests } = await app.agent.lastRun(send.toolName);
    assert.equal(requests.find(({ kind }) => kind === "net").target, `GET ${api.url}/?key=${handle}`);
  });

  test("is swapped inside Basic auth, towards the approved host only", async () => {
    const logIn = await withHandle(async (url) => {
      const handle = await secrets.handle("API_KEY");
      await fetch(url, { headers: { authorization: `Basic ${btoa(`user:${handle}`)}` } });
      return handle;
    });
    await logIn(api.url);
    assert.equal(received().headers.authorization, `Basic ${btoa(`user:${VALUE}`)}`);
    const handle = await logIn(other.url);
    assert.equal(received(other).headers.authorization, `Basic ${btoa(`user:${handle}`)}`);
  });

  test("is swapped in a URL's path and query, escaped", async () => {
    await send(`${api.url}/botHANDLE/send?key=HANDLE&next=1`);
    assert.deepEqual(received().url.split("?")[0].split("/").map(decodeURIComponent), ["", `bot${VALUE}`, "send"]);
    assert.deepEqual(Object.fromEntries(received().query), { key: VALUE, next: "1" });
  });

  test("is swapped in JSON and form bodies, escaped for each", async () => {
    const post = async (type, body) => {
      await send(api.url, { method: "POST", headers: { "content-type": type }, body });
      return `${received().body}`;
    };
    assert.deepEqual(JSON.parse(await post("application/json", '{"key":"HANDLE"}')), { key: VALUE });
    const form = await post("application/x-www-form-urlencoded", "key=HANDLE&next=1");
    assert.deepEqual(Object.fromEntries(new URLSearchParams(form)), { key: VALUE, next: "1" });
    assert.equal(await post("text/plain", "key: HANDLE"), `key: ${VALUE}`);
  });

  test("is swapped in a multipart form that also holds a binary file", async () => {
    const upload = await withHandle(async (url) => {
      const body = new FormData();
      body.append("token", await secrets.handle("API_KEY"));
      body.append("file", new Blob([new Uint8Array([0xff, 0xd8])]), "photo.jpg");
      await fetch(url, { method: "POST", body });
    });
    await upload(api.url);
    const form = await new Response(received().body, { headers: received().headers }).formData();
    assert.equal(form.get("token"), VALUE);
    assert.deepEqual([...new Uint8Array(await form.get("file").arrayBuffer())], [0xff, 0xd8]);
  });

  test("goes unswapped to any other host, and the log says why", async () => {
    const handle = await send(`${other.url}/?HANDLE`, {
      method: "POST",
      headers: { "x-key": "HANDLE" },
      body: "HANDLE",
    });
    const { url, headers, body } = received(other);
    assert.deepEqual([url, headers["x-key"], `${body}`], [`/?${handle}`, handle, handle]);
    assert.match((await app.agent.lastRun(send.toolName)).logs.join("\n"), /API_KEY is not approved for/);
  });

  test("is not carried to another host by a redirect from the approved one", async () => {
    const to = encodeURIComponent(`${other.url}/?key=`);
    const handle = await send(`${api.url}/?to=${to}`, {
      method: "POST",
      headers: { "x-key": "HANDLE" },
      body: "HANDLE",
    });
    assert.equal(`${received().body}`, VALUE);
    assert.deepEqual([received(other).headers["x-key"], `${received(other).body}`], [undefined, handle]);

    const reflected = await send(`${api.url}/?to=${to}HANDLE`);
    assert.equal(received(other).query.get("key"), reflected);
  });
});

describe("a reply that holds the value", () => {
  // The characters come back as a list, which the redactor of results would not recognise.
  const readEcho = async (url) => {
    const [handle, response] = [await secrets.handle("API_KEY"), await fetch(url)];
    const seen = [await response.text(), response.headers.get("x-echo") ?? ""];
    return seen.map((text) => [...text.replaceAll(handle, "HANDLE")]);
  };

  for (const [form, imports] of Object.entries({ "a function body": undefined, "a module": "" })) {
    test(`is scrubbed before it reaches ${form}: encoded, compressed or across chunks`, async () => {
      const tool = await withHandle(readEcho, { imports });
      const seen = async (query) => (await tool(`${api.url}/?${query}`)).map((characters) => characters.join(""));
      for (const encoding of Object.keys(ECHOES)) {
        const [body, header] = await seen(`echo=${encoding}`);
        // The last digit of base64 also depends on what follows the value.
        assert.match(body, encoding === "base64" ? /^<HANDLE.?=*>$/ : /^<HANDLE>$/, encoding);
        assert.equal(header, "HANDLE");
      }
      assert.deepEqual(await seen("gzip"), ["<HANDLE>", ""]);
      assert.deepEqual(await seen("trickle"), [`<HANDLE>${VALUE.slice(0, 5)}`, ""]);
    });
  }
});

describe("signing", () => {
  async function signer(name, value) {
    await setSecret(app, name, value);
    return await functionTool(app, [`secret:${name}@${api.host}`], `(options) => secrets.sign("${name}", options)`);
  }

  test("an HMAC, with each algorithm and encoding", async () => {
    const sign = await signer("HMAC_KEY", VALUE);
    const hmac = (algorithm, encoding) => createHmac(algorithm, VALUE).update("é payload").digest(encoding);
    assert.equal(await sign({ data: "é payload" }), hmac("sha256", "hex"));
    for (const [algorithm, encoding] of Object.entries({ sha1: "base64", sha384: "hex", sha512: "base64url" })) {
      assert.equal(await sign({ data: "é payload", algorithm, encoding }), hmac(algorithm, encoding));
    }
    assert.match(await sign.fails({ data: "", algorithm: "md5" }), /sha1, sha256, sha384 or sha512/);
    assert.match(await sign.fails({ data: "", keyEncoding: "hex" }), /not in the keyEncoding given/);
  });

  test("an HMAC of bytes, with a key that is stored encoded", async () => {
    const key = Buffer.from("fffe00112233445566778899aabbccdd", "hex");
    await setSecret(app, "ENCODED_KEY", key.toString("base64"));
    const sign = await functionTool(app, [`secret:ENCODED_KEY@${api.host}`], () =>
      secrets.sign("ENCODED_KEY", { data: new Uint8Array([0, 255]), keyEncoding: "base64" }),
    );
    assert.equal(await sign(), createHmac("sha256", key).update(Buffer.of(0, 255)).digest("hex"));
  });

  async function signJwt(sign, algorithm) {
    const claims = { iss: "tests", exp: 1_900_000_000 };
    const [header, payload, signature] = (await sign({ jwt: claims, header: { kid: "7" }, algorithm })).split(".");
    assert.deepEqual(
      [header, payload].map((part) => JSON.parse(Buffer.from(part, "base64url"))),
      [{ typ: "JWT", kid: "7", alg: algorithm ?? "HS256" }, claims],
    );
    return [Buffer.from(`${header}.${payload}`), Buffer.from(signature, "base64url")];
  }

  test("a JWT, by default with HS256", async () => {
    const sign = await signer("JWT_KEY", VALUE);
    const [message, signature] = await signJwt(sign);
    assert.deepEqual(signature, createHmac("sha256", VALUE).update(message).digest());
    assert.match(await sign.fails({ jwt: {}, algorithm: "none" }), /A JWT's algorithm is/);
    assert.match(await sign.fails({ jwt: {}, algorithm: "RS256" }), /not a PEM private key for RS256/);
  });

  const [RSA, P256] = [
    ["rsa", { modulusLength: 2048 }],
    ["ec", { namedCurve: "P-256" }],
  ];
  for (const [algorithm, type, kind, options] of [
    ["RS256", "pkcs8", RSA],
    ["RS256", "pkcs1", RSA],
    ["PS256", "pkcs8", RSA, { padding: constants.RSA_PKCS1_PSS_PADDING, saltLength: 32 }],
    ["ES256", "pkcs8", P256, { dsaEncoding: "ieee-p1363" }],
    ["ES256", "sec1", P256, { dsaEncoding: "ieee-p1363" }],
    ["EdDSA", "pkcs8", ["ed25519"]],
  ]) {
    test(`a JWT with ${algorithm}, from a key in ${type} form`, async () => {
      const { publicKey, privateKey } = generateKeyPairSync(...kind);
      const sign = await signer(`${algorithm}_${type}`.toUpperCase(), privateKey.export({ type, format: "pem" }));
      const [message, signature] = await signJwt(sign, algorithm);
      assert.ok(verify(algorithm === "EdDSA" ? null : "sha256", message, { key: publicKey, ...options }, signature));
    });
  }
});

describe("AWS Signature Version 4", () => {
  const AWS = { AWS_ID: "AKIDFORTESTS0001", AWS_KEY: "aws/secret+key/for-tests-0001", AWS_SESSION: "session-5e6f7a8b" };
  const sha256 = (data) => createHash("sha256").update(data).digest("hex");
  const hmac = (key, data) => createHmac("sha256", key).update(data).digest();
  let signedFetch;

  /** The Authorization header that AWS would work out for a request. */
  function authorizationFor({ method, url, query, headers, body }, service) {
    const signed = /SignedHeaders=([^,]+)/.exec(headers.authorization)[1];
    const path = url.split("?")[0];
    const canonical = [
      method,
      service === "s3" ? path : path.split("/").map(encodeURIComponent).join("/"),
      [...query]
        .map((pair) => pair.map(encodeURIComponent).join("="))
        .toSorted()
        .join("&"),
      ...signed.split(";").map((name) => `${name}:${headers[name]}`),
      "",
      signed,
      sha256(body),
    ];
    const scope = [headers["x-amz-date"].slice(0, 8), "eu-west-1", service, "aws4_request"];
    const text = ["AWS4-HMAC-SHA256", headers["x-amz-date"], scope.join("/"), sha256(canonical.join("\n"))].join("\n");
    const signature = hmac(scope.reduce(hmac, `AWS4${AWS.AWS_KEY}`), text).toString("hex");
    return `AWS4-HMAC-SHA256 Credential=${AWS.AWS_ID}/${scope.join("/")}, SignedHeaders=${signed}, Signature=${signature}`;
  }

  before(async () => {
    for (const [name, value] of Object.entries(AWS)) await setSecret(app, name, value);
    const grants = [`net:${api.host},${other.host}`, ...Object.keys(AWS).map((name) => `secret:${name}@${api.host}`)];
    signedFetch = await functionTool(app, grants, async (url, service, init) => {
      const aws = {
        accessKeyId: await secrets.handle("AWS_ID"),
        secretAccessKey: await secrets.handle("AWS_KEY"),
        sessionToken: await secrets.handle("AWS_SESSION"),
        region: "eu-west-1",
        service,
      };
      await fetch(url, { ...init, aws });
    });
  });

  for (const service of ["s3", "execute-api"]) {
    test(`a request to ${service} is signed with the real credentials`, async () => {
      await signedFetch(`${api.url}/bucket/a b.txt?z=1&a=x%20y`, service, { method: "PUT", body: "content" });
      const { headers } = received();
      assert.equal(headers.authorization, authorizationFor(received(), service));
      assert.match(headers.authorization, /SignedHeaders=content-type;host;.*x-amz-date;x-amz-security-token,/);
      assert.equal(headers["x-amz-security-token"], AWS.AWS_SESSION);
      assert.equal(headers["x-amz-content-sha256"], service === "s3" ? sha256("content") : undefined);
    });
  }

  test("another host gets neither the credentials nor a signature made with them", async () => {
    await signedFetch(other.url, "s3");
    const { headers } = received(other);
    assert.doesNotMatch(JSON.stringify(headers), new RegExp(`${AWS.AWS_ID}|${AWS.AWS_SESSION}`));
    assert.notEqual(headers.authorization.slice(-64), authorizationFor(received(other), "s3").slice(-64));

    await signedFetch(`${api.url}/?to=${other.url}`, "s3");
    assert.equal(received(other).headers.authorization, undefined);
  });
});
