// The browser gateway on pages that are not simple, and with input that is not.
import assert from "node:assert/strict";
import { readFile } from "node:fs/promises";
import { join } from "node:path";
import { after, before, describe, test } from "node:test";
import { textOf } from "./support/agent.mjs";
import { refOf, startBrowsing } from "./support/browsing.mjs";
import { eventually, freePort } from "./support/system.mjs";
import { startWebsite } from "./support/website.mjs";

let app, site, visitor;
before(async () => ({ app, site, visitor } = await startBrowsing()));
after(() => app.stop());

const act = (action, args) => visitor.act(action, args);
const show = (html) => visitor.open(site.page(html));
const click = (selector, args) => act("click", { selector, ...args });
const tabTitles = async () => (await act("tab_list")).tabs.map((tab) => tab.title);

describe("text", () => {
  test("what looks like a flag or a script stays text", async () => {
    await show("<title>Calm</title><input>");
    const texts = [
      "--no-sandbox",
      "-h",
      `"); document.title = ("`,
      "</script>${1}`\\",
      "$(id) | x",
      "@e1",
      "null",
      "12",
    ];
    for (const text of texts) {
      await act("fill", { selector: "input", value: text });
      assert.equal(await visitor.value("input"), text);
    }
    await act("fill", { selector: "input", value: "" });
    await act("type", { selector: "input", text: "--help '+'" });
    await act("storage_set", { key: "--key", value: texts[2] });
    assert.deepEqual(await visitor.eval("[document.querySelector('input').value, localStorage['--key']]"), [
      "--help '+'",
      texts[2],
    ]);
    await visitor.refused("click", { selector: texts[2] }, /not a valid selector/);
    await visitor.refused("open", { url: "--version" }, /only http/);
    assert.equal((await act("get_title")).title, "Calm");
  });

  test("text beyond ASCII goes in and comes out whole", async () => {
    const text = "Größe 茶 مرحبا 👩‍🔬 é";
    assert.equal((await show(`<title>${text}</title><h1>${text}</h1><textarea></textarea>`)).title, text);
    await act("fill", { selector: "textarea", value: `${text}\n` });
    await act("type", { selector: "textarea", text: `${text}\nEnd` });
    assert.equal(await visitor.value("textarea"), `${text}\n${text}\nEnd`);
    assert.equal(await visitor.text(refOf(await visitor.snapshot(), "Größe")), text);
    assert.equal(await visitor.text("text=茶"), text);
    assert.equal(await visitor.eval(Buffer.from(`"${text}"`).toString("base64"), { base64: true }), text);
    assert.equal(await visitor.eval(`"half " + "😀"[0]`), "half \ufffd");
  });

  test("fill and type work in rich text, and in fields that hide their caret", async () => {
    await show("<div contenteditable><b>Old</b> text</div><input type=email value=a@b><input type=number value=1>");
    await act("fill", { selector: "div", value: "New" });
    await act("type", { selector: "div", text: "er" });
    await act("type", { selector: "[type=email]", text: ".c" });
    await act("type", { selector: "[type=number]", text: "2" });
    const values = [
      await visitor.text("div"),
      await visitor.value("[type=email]"),
      await visitor.value("[type=number]"),
    ];
    assert.deepEqual(values, ["Newer", "a@b.c", "12"]);
  });

  test("long output is cut as a tool's is, and the run has all of it", async () => {
    await show(`<p>${"word ".repeat(40_000)}last</p>`);
    const cut = textOf(await visitor.raw("get_text", { selector: "p" }));
    assert.ok(cut.length < 100_000, `${cut.length} characters`);
    assert.match(cut, /get_run/);
    const { runs } = await eventually(async () => {
      const listed = await app.human("list_runs", { tool_name: "browser:get_text", limit: 1 });
      assert.ok(cut.includes(listed.runs[0].id));
      return listed;
    });
    const rest = await app.agent.raw("run", { action: "get_run", args: { id: runs[0].id, offset: 199_000 } });
    assert.match(textOf(rest), /word last/);
  });

  test("max_output cuts, and content_boundaries marks what the page wrote", async () => {
    await show("<p>茶茶茶茶茶</p>");
    assert.equal(await visitor.text("p", { max_output: 2 }), "茶茶… 3 more characters");
    assert.match(
      await visitor.text("p", { content_boundaries: true }),
      /^--- PAGE CONTENT (\w+) ---\n茶{5}\n--- END OF PAGE CONTENT \1 ---$/,
    );
  });

  test("numbers and flags may come as strings, and a wrong argument is named", async () => {
    assert.equal((await act("set_viewport", { width: "1280", height: "720", max_output: "9" })).width, 1280);
    await visitor.refused("click", { selectr: "a" }, /selectr/);
    await visitor.refused("scroll", { direction: "sideways" }, /sideways/);
    await visitor.refused("fill", { selector: "input" }, /either value or secret/);
  });

  test("eval takes an expression, statements or a function's body, and reports what is thrown", async () => {
    await show("<b>Bold</b>");
    const values = {
      "({ a: [1, null] })": { a: [1, null] },
      "const n = 2; n * 3": 6,
      "const n = await Promise.resolve(4); return n": 4,
      "document.querySelector('b')": "<b>Bold</b>",
      undefined: null,
    };
    for (const [code, value] of Object.entries(values)) assert.deepEqual(await visitor.eval(code), value, code);
    await visitor.refused("eval", { code: "null.tea" }, /TypeError: Cannot read/);
    await visitor.refused("eval", { code: "Promise.reject(new Error('No tea'))" }, /No tea/);
  });
});

describe("snapshots and refs", () => {
  test("a snapshot can be narrowed and widened", async () => {
    await show(`<nav aria-label=Top><ul><li><a href=/>Home</a></ul></nav><main><p>Plain words</p>
      <span style="cursor: pointer" onclick="document.title = 'Pressed'">Fake</span><button disabled>Buy</button></main>`);
    const outline = async (args) => (await visitor.snapshot(args)).replaceAll(/ \[ref=e\d+\]/g, "");
    assert.equal(await outline({ interactive: true }), '- link "Home"\n- button "Buy" [disabled]');
    assert.equal(await outline({ selector: "nav", compact: true }), '- navigation "Top"\n  - link "Home"');
    assert.equal(await outline({ depth: 1 }), '- navigation "Top"\n- main');
    await click(refOf(await visitor.snapshot({ cursor: true }), 'clickable "Fake"'));
    assert.equal((await act("get_title")).title, "Pressed");
  });

  test("a ref keeps its element while the page lasts, and never names one of the next", async () => {
    await show("<button>Kept</button>");
    const ref = refOf(await visitor.snapshot(), "Kept");
    await visitor.eval("document.body.insertAdjacentHTML('afterbegin', '<button>Added</button>')");
    assert.equal(refOf(await visitor.snapshot(), "Kept"), ref);
    await act("reload");
    await visitor.snapshot();
    await visitor.refused("click", { selector: ref }, /Take a new snapshot/);
  });

  test("selectors reach into shadow roots, on a page that has replaced the built-ins", async () => {
    await show(`<div><template shadowrootmode=open><button onclick="this.append(' twice')">Inside</button></template></div>
      <h2>Plain</h2><script>Document.prototype.querySelectorAll = Array.from = JSON.stringify = null</script>`);
    await click("text=Inside");
    assert.deepEqual([await visitor.text("button"), await visitor.text("xpath=//h2")], ["Inside twice", "Plain"]);
  });

  test("an element that is missing or covered is reported", async () => {
    const url = site.page(`<button>Buy</button><div id=banner style="position: fixed; inset: 0"></div>`);
    await Promise.all([visitor.open(url), visitor.open(url, { session: "other" })]);
    await Promise.all([
      visitor.refused("click", { selector: "button" }, /covered by <div id="banner"/),
      visitor.refused("click", { selector: "#absent", session: "other" }, /No element matches #absent/),
    ]);
    await act("close", { session: "other" });
  });
});

describe("frames, dialogs and popups", () => {
  test("a frame from another granted site, inside a frame, can be read and used", async () => {
    const partner = await startWebsite(app);
    await visitor.obtain("open", { url: partner.url });
    const inner = partner.page(`<input aria-label=Card><button onclick="this.textContent = 'Paid'">Pay</button>`);
    const middle = site.page(`<iframe style="margin: 40px" src="${inner}"></iframe>`);
    await show(`<p style="height: 900px"></p><iframe width=600 height=400 src="${middle}"></iframe>`);
    await visitor.refused("frame", { selector: "p" }, /not an iframe/);
    await act("frame", { selector: "iframe" });
    assert.equal((await act("frame", { selector: "iframe" })).frame, inner);
    const snapshot = await visitor.snapshot();
    await act("fill", { selector: refOf(snapshot, "Card"), value: "4242" });
    await click(refOf(snapshot, "Pay"));
    assert.deepEqual(
      await visitor.eval("[location.host, document.querySelector('input').value, document.body.innerText]"),
      [partner.host, "4242", "Paid"],
    );
    await visitor.open(site.url);
    assert.equal(await visitor.text("h1"), "Welcome");
  });

  test("a dialog holds other actions up until it is answered, also while the page loads", async () => {
    const { dialog } = await show(`<script>alert("Hello"); document.write("<h1>" + confirm("Sure?"))</script>`);
    assert.deepEqual(dialog, { type: "alert", message: "Hello" });
    await visitor.refused("get_text", { selector: "h1" }, /A dialog is open.*Hello/);
    assert.deepEqual((await act("dialog_accept")).dialog, { type: "confirm", message: "Sure?" });
    await act("dialog_dismiss");
    assert.equal(await visitor.text("h1"), "false");
  });

  test("a page that asks before it is left is left", async () => {
    await show(`<button>Edit</button><script>onbeforeunload = (event) => event.preventDefault()</script>`);
    await click("button");
    assert.equal((await visitor.open(site.url)).title, "Home");
  });

  test("a popup is a tab, which may close itself", async () => {
    const popup = site.page(`<title>Popup</title><button onclick="window.close()">Done</button>`);
    await show(`<title>Opener</title><button onclick="window.open('${popup}')">Open</button>`);
    assert.equal((await click("button")).new_tab, 1);
    await act("tab_switch", { index: 1 });
    assert.equal((await act("wait", { text: "Done" })).title, "Popup");
    await click("button");
    await eventually(async () => assert.deepEqual(await tabTitles(), ["Opener"]));
    assert.equal(await visitor.text("button"), "Open");
  });

  test("a link opens in a new tab when asked, and the last tab can be closed", async () => {
    await show(`<title>Opener</title><a href=/><b>Home</b></a>`);
    assert.equal((await click("b", { new_tab: true })).title, "Home");
    assert.deepEqual(await tabTitles(), ["Opener", "Home"]);
    await act("tab_close");
    assert.deepEqual((await act("tab_close")).tabs, []);
    assert.equal((await visitor.open(site.url)).title, "Home");
  });
});

describe("loading", () => {
  /** A download is reported once it has ended: in this reply, or in a later one. */
  async function downloadsAfter(reply) {
    const later = async () => (await act("get_title")).downloads ?? assert.fail("Nothing was downloaded.");
    return reply.downloads ?? (await eventually(later));
  }

  test("a download lands in the workspace, and can be uploaded", async () => {
    const { workspace } = await act("state_list");
    await show(`<a href="/download?name=größe.csv">Get</a><input type=file>`);
    assert.deepEqual(await downloadsAfter(await click("a")), ["downloads/größe.csv"]);
    assert.equal(await readFile(join(workspace, "downloads/größe.csv"), "utf8"), "a,b\n1,2\n");
    await act("upload", { selector: "input", files: "downloads/größe.csv" });
    assert.equal(await visitor.eval("document.querySelector('input').files[0].text()"), "a,b\n1,2\n");

    const [download] = (await visitor.open(`${site.url}/download?name=../../outside.csv`)).downloads;
    assert.match(download, /^downloads\/[^/]*outside\.csv$/);
    assert.ok((await act("state_list")).files.includes(download));
  });

  test("an error page gives its status, and a site that is down says so", async () => {
    assert.equal((await visitor.open(`${site.host}/absent`)).status, 404);
    const url = `http://127.0.0.1:${await freePort()}`;
    await visitor.obtain("open", { url });
    await visitor.refused("open", { url }, /did not load.*refused/i);
  });

  test("wait_until can be before the page's images have come, or after its own requests", async () => {
    const release = Promise.withResolvers();
    const image = site.route((_, response) => release.promise.then(() => response.end()));
    const { loading } = await visitor.open(site.page(`<img src="${image}">`), { wait_until: "domcontentloaded" });
    assert.equal(loading, undefined);
    const reply = await act("eval", { code: "document.readyState" });
    assert.deepEqual([reply.result, reply.loading], ["interactive", undefined]);
    release.resolve();

    const late = site.route((_, response) => setTimeout(() => response.end("Late"), 700));
    const page = site.page(
      `<script>fetch("${late}").then(async (reply) => (document.title = await reply.text()))</script>`,
    );
    await visitor.open(page, { wait_until: "networkidle" });
    assert.equal(await visitor.eval("document.title"), "Late");
  });

  test("a certificate that nobody vouches for is refused, unless ignore_https_errors is given", async () => {
    const secure = await startWebsite(app, { selfSigned: true });
    await visitor.obtain("open", { url: secure.url });
    await visitor.refused("open", { url: secure.url }, /ERR_CERT_AUTHORITY_INVALID/);
    assert.deepEqual(secure.requests, []);
    assert.equal((await visitor.open(secure.url, { ignore_https_errors: true })).title, "Home");
  });

  test("user_agent holds for the session", async () => {
    await visitor.open(site.url, { user_agent: "--tea-bot/1" });
    const { url } = await act("tab_new", { url: site.page("") });
    assert.equal(site.lastRequestTo(url).headers["user-agent"], "--tea-bot/1");
  });
});
