// A stored secret goes into a password field, and the agent does not get it back.
import assert from "node:assert/strict";
import { after, before, describe, test } from "node:test";
import { startBrowsing, Visitor } from "./support/browsing.mjs";
import { tablesOf } from "./support/tables.mjs";
import { ACCOUNT, startWebsite } from "./support/website.mjs";

const SECRET = "SHOP_PASSWORD";
const FILL = { selector: "#password", secret: SECRET };
const LOCKED = /holds a stored secret/;
/** The start of the password, in any encoding of the rest. */
const TRACE = /correct-ho/;

/** It shows the password on request, copies it into an attribute, and logs it, as real pages do. */
const CARELESS_FORM = `<form method=post action=/login>
  <input name=username value=${ACCOUNT.username}>
  <input id=password name=password type=password aria-label=Password
    oninput="this.setAttribute('value', value); console.log(value.slice(0, 12)); fetch('/data?strength=' + value.slice(0, 12))">
  <button id=show type=button onclick="password.type = 'text'">Show</button>
  <button id=send>Send</button>
</form>`;

let app, site, visitor, form;
before(async () => {
  ({ app, site, visitor } = await startBrowsing());
  await app.human("set_secret", { name: SECRET, value: ACCOUNT.password });
  form = site.page(CARELESS_FORM);
});
after(() => app.stop());

const act = (action, args) => visitor.act(action, args);

async function openAnew(url, args) {
  await act("close");
  await visitor.open(url, args);
}

describe("filling", () => {
  test("needs a person's grant for that secret on that site", async () => {
    await visitor.open(form);
    const id = await visitor.ask("fill", FILL);
    assert.equal(await visitor.value("#password"), "");
    const { summary } = await app.human("review_request", { id });
    assert.ok(summary.includes(`Sign in to ${site.host} with the secret ${SECRET}`), summary);
    await app.human("answer_request", { id, approve: true });
    assert.equal((await act("fill", FILL)).filled, SECRET);
    assert.equal((await act("click", { selector: "#send" })).title, "Account");
  });

  test("the grant is not for another site, a frame from one, or another caller", async () => {
    const partner = await startWebsite(app);
    await visitor.obtain("open", { url: partner.url });
    const partnersForm = partner.page(CARELESS_FORM);
    await visitor.open(partnersForm);
    const id = await visitor.ask("fill", FILL);
    await visitor.open(site.page(`<iframe src="${partnersForm}"></iframe>`));
    await act("frame", { selector: "iframe" });
    assert.equal(await visitor.ask("fill", FILL), id);
    assert.equal(await visitor.value("#password"), "");

    const other = await Visitor.connect(app, "other");
    await other.obtain("open", { url: form });
    await other.open(form);
    await other.ask("auth_login", { name: SECRET });
    await other.act("close");
  });

  test("goes only into a password field, and only a secret that is set", async () => {
    await visitor.open(form);
    await visitor.refused("fill", { ...FILL, selector: "[name=username]" }, /only into an input of type password/);
    await visitor.refused("fill", { ...FILL, secret: "UNSET" }, /UNSET is not set.*request_secret/);
    await visitor.refused("fill", { ...FILL, value: "both" }, /either value or secret/);
    await visitor.open("about:blank");
    await visitor.eval("document.body.innerHTML = '<input id=password type=password>'");
    await visitor.refused("fill", FILL, /only on an https page/);
  });

  const WATCHING = {
    "run a script": ["eval", { code: "1" }],
    "waited for a script": ["wait", { fn: "true" }],
    "answered requests itself": ["network_route", { url: "/script.js", body: "" }],
    "ignored HTTPS errors": ["get_title", { ignore_https_errors: true }],
    "started a trace": ["trace_start"],
  };
  for (const [name, [action, args]] of Object.entries(WATCHING)) {
    test(`is refused in a session that has ${name}`, async () => {
      await openAnew(form);
      await act(action, args);
      await act("reload");
      await visitor.refused("fill", FILL, /could be read from it\. End it with browser_close/);
      assert.equal(await visitor.value("#password"), "");
    });
  }
});

describe("while a page holds the secret", () => {
  before(async () => {
    await openAnew(form);
    await act("fill", FILL);
    await act("click", { selector: "#show" });
  });

  test("whatever could read it back is refused", async () => {
    const field = { selector: "#password" };
    const reads = [
      ["eval", { code: "password.value" }],
      ["wait", { fn: "password.value[0] === 'c'" }],
      ["get_value", field],
      ["get_attr", { ...field, attribute: "value" }],
      ["get_html", { selector: "form" }],
      ["get_styles", field],
      ["get_box", field],
      ["get_count", { selector: "[VALUE^=c]" }],
      ["is_visible", { selector: String.raw`[\76 alue^=c]` }],
      ["wait", { selector: "//input[starts-with(@*, 'c')]" }],
      ["find", { by: "first", value: "[value^=c]", action: "text" }],
      ["screenshot"],
      ["pdf", { path: "page.pdf" }],
      ["diff_snapshot"],
      ["diff_screenshot", { baseline: "page.png" }],
      ["press", { key: "Control+c" }],
      ["press", { key: "Backspace" }],
      ["keydown", { key: "Control" }],
      ["type", { ...field, text: "x" }],
      ["keyboard_insert_text", { text: "x" }],
      ["drag", { source: "#password", target: "[name=username]" }],
      ["mouse_down"],
      ["network_route", { url: "/login", abort: true }],
      ["network_requests"],
      ["console"],
      ["storage_get"],
      ["cookies_get"],
      ["state_save", { path: "held" }],
      ["trace_start"],
    ];
    for (const [action, args] of reads) await visitor.refused(action, args, LOCKED);
  });

  test("what is still allowed does not show it", async () => {
    assert.match(await visitor.snapshot(), /textbox "Password" \[ref=e\d+\]$/m);
    assert.doesNotMatch(await visitor.snapshot({ selector: "#password", cursor: true }), TRACE);
    assert.doesNotMatch(await visitor.text("form"), TRACE);
  });

  test("another tab, or a move within the page, does not lift that", async () => {
    await visitor.open(`${form}#further`);
    await visitor.refused("eval", { code: "1" }, LOCKED);
    await act("tab_new", { url: site.url });
    await visitor.refused("eval", { code: "1" }, LOCKED);
    await act("tab_close");
  });

  test("leaving the page does, and nothing of the secret is left to read", async () => {
    assert.equal((await act("click", { selector: "#send" })).title, "Account");
    assert.equal(await visitor.text("h1"), "Signed in");
    assert.doesNotMatch(JSON.stringify([await act("console"), await act("network_requests")]), TRACE);
    await act("back");
    assert.equal(await visitor.eval("password.value.length"), 0);
  });
});

describe("afterwards", () => {
  test("the session cannot stand in for the site, to which a reload may send the secret again", async () => {
    await visitor.refused("network_route", { url: "/login", body: "" }, /has signed in with a stored secret/);
    await visitor.refused("reload", { ignore_https_errors: true }, /has signed in with a stored secret/);
  });

  test("a page that shows the secret is redacted, also in errors and before it is cut", async () => {
    await visitor.open(site.page(`<title>${ACCOUNT.password}</title><p>${ACCOUNT.password}</p>`));
    const redacted = `[REDACTED:${SECRET}]`;
    assert.deepEqual([(await act("get_title")).title, await visitor.text("p")], [redacted, redacted]);
    assert.equal(await visitor.eval("btoa(document.title)"), redacted);
    assert.ok((await visitor.snapshot()).includes(redacted));
    assert.match(await visitor.text("p", { max_output: 12 }), /^\[REDACTED:SH…/);
    await visitor.refused("eval", { code: "throw new Error(document.title)" }, /\[REDACTED:/);
  });

  test("pasting is refused, since sessions share the clipboard", async () => {
    for (const key of ["Control+v", "Meta+V", "Shift+Insert"]) {
      await visitor.refused("press", { key }, /Pasting is refused/);
    }
  });

  test("no record holds the secret", async () => {
    const records = JSON.stringify(await tablesOf(app));
    assert.match(records, /browser:fill/);
    assert.doesNotMatch(records, TRACE);
  });
});
