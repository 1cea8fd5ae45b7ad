// Where the browser may go: to the sites that a person has granted its caller, and nowhere else.
import assert from "node:assert/strict";
import { createSocket } from "node:dgram";
import { once } from "node:events";
import { mkdir, readFile, readdir, symlink, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { after, before, describe, test } from "node:test";
import { pathToFileURL } from "node:url";
import { textOf } from "./support/agent.mjs";
import { requestIdIn, startBrowsing, Visitor } from "./support/browsing.mjs";
import { eventually, freePort } from "./support/system.mjs";
import { startWebsite } from "./support/website.mjs";

let app, site, visitor, stranger;
before(async () => {
  ({ app, site, visitor } = await startBrowsing({ ARCHITECT_OPS_PORT: `${await freePort()}` }));
  stranger = await startWebsite(app);
});
after(() => app.stop());

const show = (html) => visitor.open(site.page(html));
const requestIds = async () => (await app.human("list_requests")).requests.map(({ id }) => id).toSorted();
const grantsOf = async ({ name }) =>
  (await app.human("list_browser_sites")).grants.filter(({ holder }) => holder === name).map((each) => each.capability);

describe("a person approves the sites", () => {
  test("a site without a grant is not contacted until its request is approved", async () => {
    const shop = await startWebsite(app);
    const message = await visitor.refused("open", { url: shop.url }, /\/requests\/request-\w+ .*architect approve/);
    const id = requestIdIn(message);
    assert.equal(await visitor.ask("tab_new", { url: `${shop.url}/login` }), id);
    assert.equal(await visitor.ask("diff_url", { url1: site.url, url2: shop.url }), id);
    const { warnings, ...request } = await app.human("review_request", { id });
    assert.deepEqual([request.status, request.requested_by], ["pending", visitor.name]);
    assert.ok(request.summary.includes(`127.0.0.1 (port ${shop.port})`), request.summary);
    assert.match(warnings.join(), /can send whatever it knows/);
    assert.equal((await app.post(await app.token("agent"), "answer_request", { id, approve: true })).status, 403);
    assert.equal(shop.connections, 0);

    await app.operate(["approve", id, "--yes"]);
    assert.equal((await visitor.open(shop.url)).title, "Home");
    assert.ok((await grantsOf(visitor)).includes(`browser:${shop.host}`));
  });

  test("a rejection brings its note, and stands", async () => {
    const shop = await startWebsite(app);
    const id = await visitor.ask("open", { url: shop.url });
    await app.human("answer_request", { id, approve: false, note: "Not that one" });
    await visitor.refused("open", { url: shop.url }, /rejected this\. Their note: Not that one/);
    assert.equal(shop.connections, 0);
  });

  test("a grant is one caller's, and revoking it ends the sessions and their sockets", async () => {
    const other = await Visitor.connect(app, "other");
    await other.obtain("open", { url: site.url });
    await other.open(site.page(`<script>socket = new WebSocket("ws://${site.host}")</script>`));
    await eventually(() => assert.equal(site.webSockets.size, 1));

    const grant = { holder: other.name, capability: `browser:${site.host}` };
    assert.equal((await app.post(await app.token("agent"), "revoke_browser_site", grant)).status, 403);
    await app.human("revoke_browser_site", grant);
    await eventually(() => assert.equal(site.webSockets.size, 0));
    assert.deepEqual([await other.sessions(), await grantsOf(other)], [[], []]);
    await other.ask("open", { url: site.url });
    assert.equal((await visitor.open(site.url)).status, 200);
  });

  test("a reply names the sites that a page lacked, and also asks for them", async () => {
    const assets = await startWebsite(app);
    const url = site.page(`<script src="${assets.url}/script.js" onload="document.title = 'Whole'"></script>`);
    assert.equal((await visitor.open(url)).blocked[assets.host], "This site has no grant.");
    await visitor.obtain("open", { url, also: [assets.host] });
    const { title, blocked } = await visitor.open(url, { also: [assets.host] });
    assert.deepEqual([title, blocked?.[assets.host]], ["Whole", undefined]);
  });

  test("the browser asks for nothing of its own accord on a page with a form", async () => {
    const replies = [await visitor.open(`${site.url}/login`), await visitor.act("wait", { load: "networkidle" })];
    assert.deepEqual(
      replies.flatMap((reply) => reply.blocked ?? []),
      [],
    );
  });

  test("allowed_domains narrows a session, and never widens it", async () => {
    const shop = await startWebsite(app);
    await visitor.obtain("open", { url: shop.url });
    const session = "narrow";
    const allowed_domains = [site.host, stranger.host, "[::1]:8080"];
    await visitor.open(site.page(`<img src="${shop.url}"><img src="${stranger.url}">`), { session, allowed_domains });
    await visitor.refused("open", { url: shop.url, session }, /not among this session's allowed_domains/);
    await visitor.ask("open", { url: stranger.url, session, allowed_domains: allowed_domains.join() });
    assert.deepEqual([shop.connections, stranger.connections], [0, 0]);
    await visitor.act("close", { session });
  });
});

describe("a page on a granted site", () => {
  /** Each runs in the page, and ends once the browser has dealt with a request to `url`. */
  const WAYS_OUT = {
    image: (url) => new Promise((end) => Object.assign(new Image(), { src: url, onload: end, onerror: end })),
    script: (url) => import(url),
    stylesheet: (url) =>
      new Promise((end) => {
        const link = { rel: "stylesheet", href: url, onload: end, onerror: end };
        document.head.append(Object.assign(document.createElement("link"), link));
      }),
    fetch: (url) => fetch(url, { mode: "no-cors" }),
    "fetch through a redirect": (url) => fetch(`/redirect?to=${url}`, { mode: "no-cors" }),
    iframe: (url) =>
      new Promise((end) =>
        document.body.append(Object.assign(document.createElement("iframe"), { src: url, onload: end })),
      ),
    worker: (url) =>
      new Promise((end) => {
        const code = `fetch("${url}", { mode: "no-cors" }).finally(() => postMessage(0))`;
        new Worker(URL.createObjectURL(new Blob([code]))).addEventListener("message", end);
      }),
    "service worker": (url) => navigator.serviceWorker.register(`/worker.js?fetch=${url}`),
    beacon: (url) => navigator.sendBeacon(url, "data"),
    "event stream": (url) =>
      new Promise((end) => new EventSource(url).addEventListener("error", ({ target }) => end(target.close()))),
    WebSocket: (url) =>
      new Promise((end) => Object.assign(new WebSocket(url.replace("http", "ws")), { onmessage: end, onerror: end })),
    "secure WebSocket": (url) =>
      new Promise((end) => new WebSocket(url.replace("http", "wss")).addEventListener("error", end)),
  };

  const attempt = (way, { url }) =>
    visitor.raw("eval", { code: `await Promise.allSettled([(${way})("${url}/data")]); 0` });

  let granted;
  before(async () => {
    granted = await startWebsite(app);
    await visitor.obtain("open", { url: granted.url });
  });

  for (const [name, way] of Object.entries(WAYS_OUT)) {
    test(`reaches a granted site by ${name}, and not one without a grant`, async () => {
      const [closed, connectionsBefore] = [await startWebsite(app), granted.connections];
      await visitor.open(site.url);
      await attempt(way, granted);
      await eventually(() => assert.ok(granted.connections > connectionsBefore));
      // The refusal is in this reply or, if the page did not wait for it, in a later one.
      let replies = textOf(await attempt(way, closed));
      await eventually(async () => {
        replies += textOf(await visitor.raw("get_title"));
        assert.ok(replies.includes(`"${closed.host}":"This site has no grant."`), replies.slice(0, 500));
      });
      assert.equal(closed.connections, 0);
    });
  }

  test("downloads from a granted site, and not from one without a grant", async () => {
    const links = (url) => `<a href="${url}/download">Direct</a> <a href="/redirect?to=${url}/download">Redirected</a>`;
    const files = async () => (await visitor.act("state_list")).files;
    for (const selector of ["text=Direct", "text=Redirected"]) {
      await show(links(stranger.url));
      await visitor.ask("click", { selector });
    }
    assert.deepEqual([stranger.connections, await files()], [0, []]);
    await show(links(granted.url));
    await visitor.act("click", { selector: "text=Redirected" });
    await eventually(async () => assert.deepEqual(await files(), ["downloads/report.csv"]));
  });

  test("cannot lead there by a redirect, a link, a form or a script: each files the request", async () => {
    const id = await visitor.ask("open", { url: stranger.url });
    assert.equal(await visitor.ask("open", { url: `${site.url}/redirect?to=${stranger.url}` }), id);
    assert.equal(await visitor.ask("open", { url: `${site.url}/redirect?to=https://${stranger.host}` }), id);
    const page = site.page(`<a href="${stranger.url}">Away</a><form method=post action="${stranger.url}"><button>Send`);
    const departures = [
      ["click", { selector: "a" }],
      ["click", { selector: "button" }],
      ["eval", { code: `location = "${stranger.url}"` }],
    ];
    for (const [action, args] of departures) {
      await visitor.open(page);
      assert.equal(await visitor.ask(action, args), id, JSON.stringify(args));
    }
    assert.equal(stranger.connections, 0);
  });

  test("goes on to another site once that is approved", async () => {
    const [first, second] = await Promise.all([startWebsite(app), startWebsite(app)]);
    await show(`<a href="${first.url}">First</a><a href="${second.url}">Second</a>`);
    await visitor.obtain("click", { selector: "text=First", new_tab: true });
    assert.equal((await visitor.act("click", { selector: "text=First", new_tab: true })).title, "Home");
    await visitor.act("tab_close");
    await visitor.obtain("click", { selector: "text=Second" });
    const { url, title } = await visitor.act("reload");
    assert.deepEqual([url, title], [`${second.url}/`, "Home"]);
  });

  test("cannot open a popup there", async () => {
    await show(`<a target=_blank href="${stranger.url}">Away</a>`);
    await visitor.raw("click", { selector: "a" });
    await eventually(async () => assert.equal((await visitor.act("tab_list")).tabs[1]?.url, `${stranger.url}/`));
    await visitor.raw("tab_switch", { index: 1 });
    await visitor.act("wait", { text: "This site has no grant." });
    await visitor.act("tab_close");
    assert.equal(stranger.connections, 0);
  });

  test("cannot send UDP by WebRTC", async (t) => {
    const [listener, packets] = [createSocket("udp4"), []];
    t.after(() => listener.close());
    await once(listener.on("message", (packet) => packets.push(packet)).bind(0, "127.0.0.1"), "listening");
    const gather = async (urls) => {
      const [connection, found] = [new RTCPeerConnection({ iceServers: [{ urls }] }), []];
      connection.createDataChannel("data");
      await new Promise((end) => {
        connection.addEventListener("icecandidate", ({ candidate }) => (candidate ? found.push(candidate) : end()));
        connection.setLocalDescription();
      });
      return found;
    };
    await visitor.open(site.url);
    assert.deepEqual(await visitor.eval(`(${gather})("stun:127.0.0.1:${listener.address().port}")`), []);
    assert.deepEqual(packets, []);
  });
});

describe("under any grant", () => {
  let trusted, outside;
  before(async () => {
    trusted = await Visitor.connect(app, "trusted");
    await trusted.obtain("open", { url: site.url, also: ["127.0.0.1", "localhost"] });
    outside = await app.makeFolder("outside");
    await writeFile(join(outside, "private.txt"), "private words");
  });

  test("only web addresses open, and a page cannot lead to a file", async () => {
    const file = pathToFileURL(join(outside, "private.txt")).href;
    const others = [`view-source:${site.url}`, "chrome://version", "about:version", "data:,text", "javascript:void(0)"];
    for (const url of [file, ` ${file.replace("file", "FILE")}`, join(outside, "private.txt"), ...others]) {
      await trusted.refused("open", { url }, /only http/);
    }
    await trusted.refused("tab_new", { url: file }, /only http/);
    await trusted.refused("open", { url: `${site.url}/redirect?to=${file}` }, /did not load/);

    const { url } = await trusted.open(site.page(`<a href="${file}">File</a>`));
    await trusted.act("click", { selector: "a" });
    assert.equal((await trusted.act("get_url")).url, url);
    assert.equal(await trusted.eval(`fetch("${file}").then((reply) => reply.text(), () => "failed")`), "failed");
    await trusted.refused("click", { selector: "a", new_tab: true }, /only http/);
    assert.equal((await trusted.act("get_url")).url, url);
  });

  test("Architect's own ports are refused, and nobody is asked for them", async () => {
    const idsBefore = await requestIds();
    assert.equal((await trusted.open(`localhost:${(await startWebsite(app)).port}`)).title, "Home");
    const ports = [app.port, app.env.ARCHITECT_WEBHOOK_PORT, app.env.ARCHITECT_OPS_PORT];
    const hosts = [...ports.map((port) => `127.0.0.1:${port}`), `localhost:${app.port}`];
    for (const host of hosts) {
      for (const caller of [trusted, visitor])
        await caller.refused("open", { url: `http://${host}` }, /Architect's own/);
    }
    await trusted.refused("open", { url: `${site.url}/redirect?to=${app.url}` }, /Architect's own/);
    const { blocked } = await trusted.open(
      site.page(hosts.map((host) => `<img src="http://${host}/health">`).join("")),
    );
    for (const host of hosts) assert.match(blocked[host], /Architect's own/);
    assert.deepEqual(await requestIds(), idsBefore);
  });

  test("the operator's options are not the agent's", async () => {
    const options = { cdp: `${stranger.port}`, profile: outside, proxy: stranger.url, provider: "cloud", headed: true };
    for (const [name, value] of Object.entries(options)) {
      await trusted.refused("open", { url: site.url, [name]: value }, new RegExp(`'${name}'.*operator's settings`));
    }
    assert.equal((await trusted.open(site.url, { headed: false, proxy: null })).title, "Home");
    assert.equal(stranger.connections, 0);
  });

  test("no path or link leads out of the workspace", async () => {
    const [{ workspace }, neighbour] = [await trusted.act("state_list"), await visitor.act("state_list")];
    await writeFile(join(neighbour.workspace, "private.txt"), "private words");
    await mkdir(join(workspace, "inner"));
    await symlink(outside, join(workspace, "door"));
    await symlink(join(outside, "private.txt"), join(workspace, "link.txt"));
    await symlink(join(outside, "private.txt"), join(workspace, "state/link.json"));
    await trusted.open(site.page("<input type=file>"));

    const folders = [outside, "../../outside", "inner/../../../outside", "door", neighbour.workspace];
    for (const path of [...folders.map((folder) => `${folder}/private.txt`), "link.txt"]) {
      await trusted.refused("upload", { selector: "input", files: [path] }, /stay in your workspace/);
      await trusted.refused("diff_snapshot", { baseline: path }, /stay in your workspace/);
    }
    for (const folder of folders) {
      await trusted.refused("screenshot", { path: `${folder}/new.png` }, /stay in your workspace/);
      await trusted.refused("state_save", { path: `${folder}/new.json` }, /stays in your workspace/);
    }
    await trusted.refused("pdf", { path: "door/new.pdf" }, /stay in your workspace/);
    await trusted.refused("diff_screenshot", { baseline: "link.txt" }, /stay in your workspace/);
    await trusted.refused("state_load", { path: "link" }, /no saved state/);
    await trusted.refused("state_clear", { name: "../door/private.txt" }, /stays in your workspace/);
    await trusted.refused("upload", { selector: "input", files: "inner" }, /not a file/);
    await trusted.act("screenshot", { path: "link.txt" });

    assert.equal(await trusted.eval("document.querySelector('input').files.length"), 0);
    assert.deepEqual(await readdir(outside), ["private.txt"]);
    assert.equal(await readFile(join(outside, "private.txt"), "utf8"), "private words");
  });
});
