// The net capability: what fetch may reach, and how it behaves.
import assert from "node:assert/strict";
import { createHash, randomBytes } from "node:crypto";
import { Readable } from "node:stream";
import { after, before, describe, test } from "node:test";
import { brotliCompressSync, gzipSync } from "node:zlib";
import { App } from "./support/app.mjs";
import { functionTool } from "./support/function-tools.mjs";
import { eventually, loopbackServer } from "./support/system.mjs";

const MEGABYTE = randomBytes(1 << 20);
const sha256 = (chunks) => chunks.reduce((hash, chunk) => hash.update(chunk), createHash("sha256")).digest("hex");
const megabytes = (count) => Array.from({ length: count }, () => MEGABYTE);
let app, site, other;
/** The replies to /held, which have sent one chunk and not ended. */
const held = [];

function answer(request, response) {
  const { query } = request;
  const send = (headers, body, status = 200) => void response.writeHead(status, headers).end(body);
  switch (request.url.split("?")[0]) {
    case "/redirect":
      return send({ location: query.get("to") ?? request.url }, "", Number(query.get("status") ?? 302));
    case "/reply":
      return send(
        { "content-type": query.get("type"), "X-Total": "7", "set-cookie": ["a=1", "b=2"] },
        Buffer.from(query.get("body"), "latin1"),
        Number(query.get("status") ?? 200),
      );
    case "/gzip":
      return send({ "content-encoding": "gzip" }, gzipSync("unpacked"));
    case "/negotiated":
      if (!/\bbr\b/.test(request.headers["accept-encoding"])) return send({}, "unpacked");
      return send({ "content-encoding": "br" }, brotliCompressSync("unpacked"));
    case "/bomb":
      return send({ "content-encoding": "gzip" }, gzipSync(Buffer.alloc(80 << 20), { level: 1 }));
    case "/large":
      if (query.has("announced")) response.setHeader("content-length", query.get("mb") << 20);
      return void Readable.from(megabytes(Number(query.get("mb")))).pipe(response);
    case "/held":
      held.push(response);
      return void response.write("first");
    case "/release":
      held.at(-1).end("second");
      return {};
    case "/cut":
      return void response.writeHead(200, { "content-length": 100 }).write("part", () => response.destroy());
    default:
      return { method: request.method, url: request.url, body: request.body.toString() };
  }
}

const fetcher = (...capabilities) =>
  functionTool(app, capabilities, async (url, init) => await (await fetch(url, init)).json());
const asBody = (work, definition) => functionTool(app, [`net:${site.host}`], work, definition);
const asModule = (work, definition) => asBody(work, { imports: "", ...definition });
const echoed = (method, url, body = "") => ({ method, url, body });
const redirect = (to, status = 302) => `${site.url}/redirect?${new URLSearchParams({ to, status })}`;
const reply = (type, body, status = 200) => `${site.url}/reply?${new URLSearchParams({ type, body, status })}`;

async function assertRefusedUnsent(tool, args, message) {
  const count = () => site.requests.length + other.requests.length;
  const earlier = count();
  assert.match(await tool.fails(...args), message, JSON.stringify(args));
  assert.equal(count(), earlier);
}

before(async () => {
  app = await App.start();
  [site, other] = [await loopbackServer(app, answer), await loopbackServer(app, answer)];
});
after(() => app.stop());

describe("the grant", () => {
  test("without one, the refusal names the capability to ask for", async () => {
    await assertRefusedUnsent(await fetcher(), [site.url], new RegExp(`needs the capability "net:${site.host}"`));
  });

  test("a port limits it to that port, and a host to that name", async () => {
    const get = await fetcher(`net:${site.host}`);
    assert.deepEqual(await get(`${site.url}/a?b=c`), echoed("GET", "/a?b=c"));
    await assertRefusedUnsent(get, [other.url], /may not send GET/);
    await assertRefusedUnsent(get, [`http://localhost:${site.port}`], /may not send GET/);
    assert.deepEqual(await (await fetcher("net:127.0.0.1"))(other.url), echoed("GET", "/"));
  });

  test("methods are limited beside a port, and cannot be overridden", async () => {
    const send = await fetcher(`net:${site.host}#GET,POST`);
    assert.deepEqual(await send(site.url, { method: "post", body: "b" }), echoed("POST", "/", "b"));
    for (const args of [
      [site.url, { method: "DELETE" }],
      [site.url, { method: "POST", headers: { "X-HTTP-Method-Override": "delete" } }],
      [`${site.url}/?_method=DELETE`],
    ]) {
      await assertRefusedUnsent(send, args, /may not send DELETE/);
    }
  });

  test("a path pattern must match the whole path, with no way up", async () => {
    const get = await fetcher(`net:${site.host}#GET/v1/**`, `net:${site.host}#/users/{id}/posts/*`);
    for (const path of ["/v1/a/b?c=/d", "/users/7/posts/9"]) assert.equal((await get(site.url + path)).url, path);
    const outside = ["/v10", "/x/v1/a", "/v1/../x", "/v1/%2e%2e/x", "/v1/..%2fx", "/v1/..;/x", "/users/7/posts/9/x"];
    for (const path of outside) await assertRefusedUnsent(get, [site.url + path], /may not send GET/);
  });

  test("the limits of two grants do not mix", async () => {
    const send = await fetcher(`net:${site.host}#GET/read`, `net:${other.host}#POST/write`);
    assert.deepEqual(await send(`${other.url}/write`, { method: "POST" }), echoed("POST", "/write"));
    await assertRefusedUnsent(send, [`${site.url}/write`, { method: "POST" }], /may not send POST/);
    await assertRefusedUnsent(send, [`${other.url}/read`], /may not send GET/);
  });

  test("loopback is reached only when it is named, or with +private", async () => {
    const urls = [site.url, `http://localhost:${site.port}`];
    const [anyHost, withPrivate] = [await fetcher("net"), await fetcher("net:*+private")];
    for (const url of urls) {
      await assertRefusedUnsent(anyHost, [url], /\+private/);
      assert.deepEqual(await withPrivate(url), echoed("GET", "/"));
    }
    assert.deepEqual(await (await fetcher("net:localhost"))(urls[1]), echoed("GET", "/"));
  });

  test("Architect's own port is refused under any grant, also after a redirect", async () => {
    const get = await fetcher("net:*+private", `net:127.0.0.1:${app.port}`, "net:localhost");
    for (const url of [`${app.url}/health`, `http://localhost:${app.port}/health`, redirect(`${app.url}/health`)]) {
      assert.match(await get.fails(url), /one of Architect's own services/, url);
    }
  });

  test("only http and https are fetched, and Host cannot be forged", async () => {
    const get = await fetcher("net:*+private");
    assert.match(await get.fails(`file://${app.folder}/note`), /http and https requests only/);
    await get(site.url, { headers: { Host: "elsewhere.test" } });
    assert.equal(site.requests.at(-1).headers.host, site.host);
  });
});

describe("redirects", () => {
  test("one within the grant is followed, and the response says where it led", async () => {
    const follow = await asModule(async (url) => {
      const response = await fetch(url);
      return [response.redirected, response.url, (await response.json()).url];
    });
    assert.deepEqual(await follow(redirect("/end")), [true, `${site.url}/end`, "/end"]);
  });

  test("every hop is checked for host, path and method, and is on record", async () => {
    const get = await fetcher(`net:${site.host}#GET,POST/redirect`, `net:${site.host}#GET/end`);
    const earlier = other.requests.length;
    assert.match(await get.fails(redirect("/admin")), /redirected.*may not send GET to \S+\/admin/);
    assert.match(await get.fails(redirect("/end", 307), { method: "POST" }), /redirected.*may not send POST/);
    assert.match(await get.fails(redirect(redirect(`${other.url}/end`))), /redirected.*may not send GET/);
    assert.equal(other.requests.length, earlier);
    const { requests } = await app.agent.lastRun(get.toolName);
    const hop = requests.find(({ target }) => target === `GET ${other.url}/end (redirect)`);
    assert.equal(hop.verdict, "refused");
  });

  test("credentials follow within an origin, and are dropped across origins", async () => {
    const get = await fetcher(`net:${site.host},${other.host}`);
    const headers = { authorization: "Bearer a", cookie: "b=c", "x-api-key": "d", accept: "application/json" };
    const received = (server) => Object.keys(headers).filter((name) => name in server.requests.at(-1).headers);
    await get(redirect("/end"), { headers });
    assert.deepEqual(received(site), Object.keys(headers));
    await get(redirect(`${other.url}/end`), { headers });
    assert.deepEqual(received(other), ["accept"]);
  });

  test("302 and 303 turn a POST into a GET, and 307 and 308 keep it", async () => {
    const send = await fetcher(`net:${site.host}`);
    const post = (status) => send(redirect("/end", status), { method: "POST", body: "b" });
    for (const status of [302, 303]) assert.deepEqual(await post(status), echoed("GET", "/end"));
    for (const status of [307, 308]) assert.deepEqual(await post(status), echoed("POST", "/end", "b"));
  });

  test("manual gives the redirect itself, and error or a loop rejects", async () => {
    const head = await asModule(async (url, init) => {
      const response = await fetch(url, init);
      return [response.status, response.headers.get("location")];
    });
    assert.deepEqual(await head(redirect(other.url), { redirect: "manual" }), [302, other.url]);
    assert.match(await head.fails(redirect("/end"), { redirect: "error" }), /redirect too many/);
    assert.match(await head.fails(`${site.url}/redirect`), /redirect too many/);
  });
});

describe("the response", () => {
  test("in a function body, body is parsed JSON or text, and headers are properties", async () => {
    const get = await asBody(async (url) => {
      const { ok, status, statusText, headers, body } = await fetch(url);
      return [ok, status, statusText, headers["x-total"], body];
    });
    assert.deepEqual(await get(reply("application/json; charset=utf-8", '{"a":1}')), [true, 200, "OK", "7", { a: 1 }]);
    assert.deepEqual(await get(reply("text/html", '{"a":1}', 404)), [false, 404, "Not Found", "7", '{"a":1}']);
    assert.deepEqual(await get(reply("text/plain; charset=iso-8859-1", "café")), [true, 200, "OK", "7", "café"]);
    assert.deepEqual(await get(reply("application/json", "", 204)), [true, 204, "No Content", "7", ""]);
    assert.match(await get.fails(reply("application/json", "{oops")), /JSON/);
    assert.match(await get.fails(reply("image/png", "\x89PNG")), /arrayBuffer/);
  });

  test("in a function body, it can be returned as it is", async () => {
    const { headers, ...rest } = await (await asBody((url) => fetch(url)))(reply("application/json", "[1]"));
    assert.deepEqual(rest, { ok: true, status: 200, statusText: "OK", body: [1] });
    assert.equal(headers["x-total"], "7");
  });

  test("in a module, it is a standard Response", async () => {
    const get = await asModule(async (url) => {
      const response = await fetch(new Request(new URL(url)));
      const kinds = [response instanceof Response, response.body instanceof ReadableStream];
      const bodies = [await response.clone().text(), await response.json(), response.bodyUsed];
      return [kinds, bodies, response.headers.get("X-Total"), response.headers.getSetCookie()];
    });
    const expected = [[true, true], ["[1]", [1], true], "7", ["a=1", "b=2"]];
    assert.deepEqual(await get(reply("application/json", "[1]")), expected);
  });

  test("chunks arrive before the body has ended", async () => {
    const read = await asModule(async (url) => {
      const chunks = [];
      for await (const chunk of (await fetch(`${url}/held`)).body.pipeThrough(new TextDecoderStream())) {
        if (chunks.push(chunk) === 1) await fetch(`${url}/release`);
      }
      return chunks;
    });
    assert.deepEqual(await read(site.url), ["first", "second"]);
  });

  test("aborting in the middle of a body rejects the read and closes the connection", async () => {
    const abort = await asModule(async (url) => {
      const controller = new AbortController();
      const reader = (await fetch(url, { signal: controller.signal })).body.getReader();
      await reader.read();
      const next = reader.read();
      controller.abort();
      return await next.catch((error) => error.name);
    });
    assert.equal(await abort(`${site.url}/held`), "AbortError");
    await eventually(() => assert.ok(held.at(-1).destroyed));
  });

  test("a body past the limit for reading at once is refused by name, packed or not", async () => {
    const get = await asBody(async (url) => (await fetch(url)).body.length, { timeout_ms: 60_000 });
    for (const path of ["/large?mb=65&announced", "/large?mb=65", "/bomb"]) {
      assert.match(await get.fails(site.url + path), /over the size limit of 64 MB/, path);
    }
  });
});

for (const [form, make] of Object.entries({ "a function body": asBody, "a module": asModule })) {
  describe(`in ${form}`, () => {
    test("binary bodies pass unchanged both ways", async () => {
      const tool = await make(async (url) => {
        const body = await (await fetch(`${url}/large?mb=1`)).arrayBuffer();
        await fetch(`${url}/gzip`, { method: "PUT", body });
      });
      await tool(site.url);
      assert.equal(sha256([site.requests.at(-1).body]), sha256([MEGABYTE]));
    });

    test("a compressed reply is unpacked, and one that is cut short is an error", async () => {
      const text = await make(async (url) => (await fetch(url, { headers: { "accept-encoding": "br" } })).text());
      assert.equal(await text(`${site.url}/gzip`), "unpacked");
      assert.equal(await text(`${site.url}/negotiated`), "unpacked");
      assert.match(await text.fails(`${site.url}/cut`), /fetch failed/);
    });

    test("URLSearchParams, FormData and streams are sent as the standard says", async () => {
      const tool = await make(async (url) => {
        const form = new FormData();
        form.append("title", "é");
        form.append("upload", new Blob([new Uint8Array([0, 255])], { type: "image/png" }), "a.png");
        for (const body of [new URLSearchParams({ a: "b c&d" }), form, new Blob(["streamed"]).stream()]) {
          await fetch(url, { method: "POST", body, duplex: "half" });
        }
      });
      await tool(site.url);
      const [search, multipart, stream] = site.requests.slice(-3);
      assert.equal(search.headers["content-type"], "application/x-www-form-urlencoded;charset=UTF-8");
      assert.deepEqual([`${search.body}`, `${stream.body}`], ["a=b+c%26d", "streamed"]);
      const form = await new Response(multipart.body, { headers: multipart.headers }).formData();
      const upload = form.get("upload");
      assert.deepEqual([form.get("title"), upload.name, upload.type], ["é", "a.png", "image/png"]);
      assert.deepEqual([...new Uint8Array(await upload.arrayBuffer())], [0, 255]);
    });

    test("a signal's timeout rejects, and a signal that is already aborted sends nothing", async () => {
      const tool = await make(async (url) => {
        const read = async (path, signal) => await (await fetch(url + path, { signal })).text();
        const reads = [read("/held", AbortSignal.timeout(100)), read("/never", AbortSignal.abort())];
        return await Promise.all(reads.map((text) => text.catch((error) => error.name)));
      });
      assert.deepEqual(await tool(site.url), ["TimeoutError", "AbortError"]);
      assert.equal(site.requests.filter(({ url }) => url === "/never").length, 0);
    });

    test("a 50 MB download is hashed as a stream under the default memory cap", async () => {
      const work = async (url) => {
        const { createHash: newHash } = await import("node:crypto");
        const hash = newHash("sha256");
        const response = await fetch(url);
        for await (const chunk of response.body) hash.update(chunk);
        return hash.digest("hex");
      };
      const hash = await make(work, { timeout_ms: 60_000 });
      for (const path of ["/large?mb=50", "/large?mb=50&announced"]) {
        assert.equal(await hash(site.url + path), sha256(megabytes(50)));
      }
    });

    test("a request body past the limit, or a plain object, is refused by name", async () => {
      const post = await make((url, size) => fetch(url, { method: "POST", body: size ? new Uint8Array(size) : {} }));
      await assertRefusedUnsent(post, [site.url, 65 << 20], /size limit of 64 MB/);
      await assertRefusedUnsent(post, [site.url], /Pass JSON\.stringify/);
    });
  });
}
