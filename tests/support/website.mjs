// A small website on loopback, for the browser gateway to visit.
import { createHash } from "node:crypto";
import { once } from "node:events";
import * as http from "node:http";
import * as https from "node:https";
import { outputOf } from "./system.mjs";

export const ACCOUNT = { username: "member", password: "correct-horse/9 &battery" };

const WEBSOCKET_GUID = "258EAFA5-E914-47DA-95CA-C5AB0DC85B11";

const LOGIN = `<title>Sign in</title><h1>Sign in</h1>
<form method=post action=/login>
  <label>Username <input name=username></label>
  <label>Password <input name=password type=password></label>
  <button>Continue</button>
</form>`;

function sendPage(response, html, status = 200) {
  response.writeHead(status, { "content-type": "text/html; charset=utf-8" });
  response.end(`<!doctype html><link rel=icon href=data:,>${html}`);
}

const redirect = (response, location, headers) => response.writeHead(303, { location, ...headers }).end();
const formOf = ({ body, headers }) => new Response(body, { headers }).formData();

const ROUTES = {
  "GET /": (_, response) => sendPage(response, "<title>Home</title><h1>Welcome</h1>"),
  "GET /login": (_, response) => sendPage(response, LOGIN),
  async "POST /login"(request, response) {
    const form = await formOf(request);
    if (Object.entries(ACCOUNT).some(([name, value]) => form.get(name) !== value)) {
      return sendPage(response, "<h1>Wrong password</h1>", 401);
    }
    redirect(response, "/account", { "set-cookie": "signed_in=yes; HttpOnly" });
  },
  "GET /account"(request, response) {
    if (!request.headers.cookie?.includes("signed_in=yes")) return redirect(response, "/login");
    sendPage(response, "<title>Account</title><h1>Signed in</h1>");
  },
  async "POST /submit"(request, response, site) {
    const read = async ([name, value]) => [name, value.text ? `${value.name}: ${await value.text()}` : value];
    site.submissions.push(await Promise.all([...(await formOf(request))].map(read)));
    sendPage(response, "<title>Sent</title><h1>Thank you</h1>");
  },
  "GET /redirect": (request, response) => redirect(response, request.query.get("to")),
  "GET /download"({ query }, response) {
    const disposition = `attachment; filename*=UTF-8''${encodeURIComponent(query.get("name") ?? "report.csv")}`;
    response.writeHead(200, { "content-type": "text/csv", "content-disposition": disposition }).end("a,b\n1,2\n");
  },
  "GET /basic"({ headers }, response) {
    if (headers.authorization === `Basic ${btoa("member:basic-password")}`)
      return sendPage(response, "<h1>Let in</h1>");
    response.setHeader("www-authenticate", 'Basic realm="test"');
    sendPage(response, "<h1>Kept out</h1>", 401);
  },
  "GET /data": (_, response) => response.writeHead(200, { "access-control-allow-origin": "*" }).end("real data"),
  "GET /worker.js": ({ query }, response) =>
    response.writeHead(200, { "content-type": "text/javascript" }).end(`fetch("${query.get("fetch")}")`),
  "GET /script.js": (_, response) => response.writeHead(200, { "content-type": "text/javascript" }).end(""),
};

/** Accepts a WebSocket, and says "hello" on it. */
function greet(request, socket) {
  const key = createHash("sha1").update(request.headers["sec-websocket-key"] + WEBSOCKET_GUID);
  const head = ["HTTP/1.1 101 OK", "Upgrade: websocket", "Connection: Upgrade"];
  socket.write([...head, `Sec-WebSocket-Accept: ${key.digest("base64")}`, "", ""].join("\r\n"));
  socket.write(Buffer.from("\x81\x05hello", "latin1"));
  socket.on("end", () => socket.destroy()).resume();
}

async function selfSignedCertificate() {
  const request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=127.0.0.1 -keyout -";
  const stdout = await outputOf("openssl", request.split(" "));
  return { key: stdout, cert: stdout };
}

/**
 * It stops with `owner`. `site.page(html)` adds a page and gives its address, and `site.route(handler)` any reply.
 * `connections` counts all that ever came, `requests` and `submissions` hold them, and `webSockets` those that are open.
 */
export async function startWebsite(owner, { selfSigned = false } = {}) {
  const [routes, sockets] = [{ ...ROUTES }, new Set()];
  const site = { connections: 0, requests: [], submissions: [], webSockets: new Set() };
  const server = selfSigned ? https.createServer(await selfSignedCertificate()) : http.createServer();
  server.on("request", async (request, response) => {
    const { pathname, searchParams } = new URL(request.url, site.url);
    Object.assign(request, { query: searchParams, body: Buffer.concat(await request.toArray().catch(() => [])) });
    site.requests.push(request);
    response.setHeader("cache-control", "no-store");
    const route = routes[`${request.method} ${pathname}`] ?? (() => sendPage(response, "<h1>Not found</h1>", 404));
    await route(request, response, site);
  });
  server.on("connection", (socket) => {
    site.connections++;
    sockets.add(socket.on("error", () => {}));
  });
  server.on("upgrade", (request, socket) => {
    site.webSockets.add(socket.on("close", () => site.webSockets.delete(socket)));
    greet(request, socket);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  owner.onStop(() => (server.close(), sockets.forEach((socket) => socket.destroy())));

  site.port = server.address().port;
  site.host = `127.0.0.1:${site.port}`;
  site.url = `${selfSigned ? "https" : "http"}://${site.host}`;
  site.route = (handler) => {
    const path = `/page-${Object.keys(routes).length}`;
    routes[`GET ${path}`] = handler;
    return site.url + path;
  };
  site.page = (html) => site.route((_, response) => sendPage(response, html));
  site.lastRequestTo = (url) => site.requests.findLast((request) => site.url + request.url === url);
  return site;
}
