// Every action of the browser gateway, in a real Chromium.
import assert from "node:assert/strict";
import { readFile, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { after, before, describe, test } from "node:test";
import { pictureSizeIn, refOf, startBrowsing } from "./support/browsing.mjs";
import { eventually } from "./support/system.mjs";
import { ACCOUNT } from "./support/website.mjs";

/** As the original's clients call them. A question mark means that the argument may be left out. */
const ORIGINAL = `
  open(url,wait_until?) back() forward() reload() close() connect(port) wait(selector?,ms?,text?,url?,load?,fn?)
  frame(selector?) click(selector,new_tab?) dblclick(selector) focus(selector) hover(selector) check(selector)
  uncheck(selector) scroll_into_view(selector) highlight(selector) type(selector,text) fill(selector,value)
  select(selector,value) scroll(direction,pixels?,selector?) drag(source,target) upload(selector,files)
  find(by,value,action,action_value?,name?,exact?,n?) eval(code,base64?) dialog_accept(text?) dialog_dismiss()
  press(key) keydown(key) keyup(key) keyboard_type(text) keyboard_insert_text(text) mouse_move(x,y)
  mouse_down(button?) mouse_up(button?) mouse_wheel(dy,dx?) snapshot(interactive?,cursor?,compact?,depth?,selector?)
  screenshot(path?,full?,annotate?) pdf(path) get_title() get_url() get_attr(selector,attribute) get_text(selector)
  get_html(selector) get_value(selector) get_count(selector) get_box(selector) get_styles(selector)
  is_visible(selector) is_enabled(selector) is_checked(selector) set_viewport(width,height) set_device(device)
  set_geo(lat,lng) set_offline(enabled?) set_headers(headers) set_credentials(username,password) set_media(scheme)
  cookies_get() cookies_set(name,value) cookies_clear() storage_get(type?,key?) storage_set(type?,key,value)
  storage_clear(type?) state_save(path) state_load(path) state_list() state_clear(name?,all?) session_list()
  auth_login(name) network_route(url,abort?,body?) network_unroute(url?) network_requests(filter?) tab_list()
  tab_new(url?) tab_switch(index) tab_close(index?) window_new() diff_snapshot(baseline?,selector?,compact?)
  diff_screenshot(baseline,output?,threshold?) diff_url(url1,url2,screenshot?,selector?,wait_until?) console(clear?)
  page_errors(clear?) trace_start(path?) trace_stop(path?)`;

const ORDER_FORM = `<title>Order</title><h1>Order</h1>
<form method=post action=/submit enctype=multipart/form-data>
  <label>Item <input name=item value=old></label>
  <label>Notes <textarea name=notes></textarea></label>
  <label>Size <select name=size><option value=s>Small<option value=l>Large</select></label>
  <label>Day <input name=day type=date></label>
  <label><input name=gift type=checkbox> Gift</label>
  <label><input name=news type=checkbox checked> News</label>
  <label>Papers <input name=papers type=file multiple></label>
  <button>Send</button>
</form>`;

let app, site, visitor, workspace;
before(async () => {
  ({ app, site, visitor } = await startBrowsing());
  ({ workspace } = await act("state_list"));
});
after(() => app.stop());

const act = (action, args) => visitor.act(action, args);
const show = (html) => visitor.open(site.page(html));
const tabs = async () => (await act("tab_list")).tabs.map(({ title, active }) => (active ? `[${title}]` : title));
const cookies = async () => (await act("cookies_get")).cookies.map(({ name, value }) => `${name}=${value}`).toSorted();

/** A script that keeps `describe(event)` in the page's `heard`, for each event of these types. */
const listening = (types, describeEvent) =>
  `<script>heard = []; for (const type of "${types}".split(" ")) addEventListener(type, (event) => heard.push(${describeEvent}))</script>`;
const heard = () => visitor.eval("heard.splice(0)");

describe("a journey", () => {
  test("it signs in by the refs of a snapshot", async () => {
    const { url, title, status } = await visitor.open(`${site.url}/account`);
    assert.deepEqual([url, title, status], [`${site.url}/login`, "Sign in", 200]);
    const snapshot = await visitor.snapshot();
    await act("fill", { selector: refOf(snapshot, 'textbox "Username"'), value: ACCOUNT.username });
    await act("type", { selector: refOf(snapshot, 'textbox "Password"'), text: ACCOUNT.password });
    assert.equal((await act("click", { selector: refOf(snapshot, 'button "Continue"') })).url, `${site.url}/account`);
    assert.equal(await visitor.text("h1"), "Signed in");
    assert.deepEqual(await cookies(), ["signed_in=yes"]);
  });

  test("it fills a form in, and uploads", async () => {
    await writeFile(join(workspace, "one.txt"), "first");
    await writeFile(join(workspace, "two, too.txt"), "second");
    await show(ORDER_FORM);
    await act("fill", { selector: "[name=item]", value: "Tea" });
    await act("type", { selector: "[name=item]", text: "pot" });
    await act("fill", { selector: "text=Notes", value: "By noon" });
    await act("select", { selector: "select", value: "Large" });
    await act("fill", { selector: "[name=day]", value: "2030-02-03" });
    await act("check", { selector: "[name=gift]" });
    await act("check", { selector: "[name=gift]" });
    await act("uncheck", { selector: "[name=news]" });
    await act("upload", { selector: "[type=file]", files: ["one.txt", "two, too.txt"] });
    assert.match(await visitor.snapshot(), /textbox "Item" \[ref=e\d+\]: "Teapot"[^]*checkbox "Gift" \[checked\]/);
    assert.deepEqual(pictureSizeIn(await visitor.raw("screenshot")), [1280, 720]);
    assert.equal((await act("click", { selector: "text=Send" })).title, "Sent");
    const fields = { item: "Teapot", notes: "By noon", size: "l", day: "2030-02-03", gift: "on" };
    const files = ["one.txt: first", "two, too.txt: second"].map((file) => ["papers", file]);
    assert.deepEqual(site.submissions, [[...Object.entries(fields), ...files]]);
  });

  test("its tabs and windows share the sign-in", async () => {
    await act("tab_new", { url: `${site.url}/account` });
    await act("window_new");
    await visitor.open(site.url);
    assert.deepEqual(await tabs(), ["Sent", "Account", "[Home]"]);
    await act("tab_switch", { index: 1 });
    assert.equal(await visitor.text("h1"), "Signed in");
    await visitor.refused("tab_switch", { index: 3 }, /no tab 3/);
    await act("tab_close", { index: 0 });
    assert.deepEqual(await tabs(), ["[Account]", "Home"]);
    await act("tab_close");
    assert.deepEqual(await tabs(), ["[Home]"]);
  });

  test("it sets a cookie and storage, which the site sees", async () => {
    await act("cookies_set", { name: "theme", value: "dark" });
    await act("storage_set", { key: "cart", value: "3" });
    await act("storage_set", { type: "session", key: "step", value: "pay" });
    await act("reload");
    assert.match(site.lastRequestTo(`${site.url}/`).headers.cookie, /theme=dark/);
    assert.deepEqual(await visitor.eval("[localStorage.cart, sessionStorage.step]"), ["3", "pay"]);
    assert.deepEqual((await act("storage_get")).data, { cart: "3" });
    assert.equal((await act("storage_get", { type: "session", key: "step" })).value, "pay");
  });

  test("a saved state brings it all back in a new session", async () => {
    await act("state_save", { path: "shop" });
    assert.deepEqual([(await act("state_list")).states, await visitor.sessions()], [["shop.json"], ["default"]]);
    await act("close");
    assert.deepEqual([await visitor.sessions(), await cookies()], [[], []]);
    await act("state_load", { path: "shop.json" });
    assert.equal((await visitor.open(`${site.url}/account`)).title, "Account");
    assert.deepEqual((await act("storage_get")).data, { cart: "3" });
  });

  test("it clears cookies, storage and saved states", async () => {
    await act("state_save", { path: "other" });
    await act("cookies_clear");
    await act("storage_clear");
    assert.equal((await act("reload")).title, "Sign in");
    assert.deepEqual((await act("storage_get")).data, {});
    await visitor.refused("state_clear", {}, /either name, or all/);
    await act("state_clear", { name: "shop" });
    assert.deepEqual((await act("state_list")).states, ["other.json"]);
    await act("state_clear", { all: true });
    await visitor.refused("state_load", { path: "other" }, /no saved state/);
  });

  test("auth_login signs in with a stored secret", async () => {
    await app.human("set_secret", { name: "SHOP_PASSWORD", value: ACCOUNT.password });
    const login = { name: "SHOP_PASSWORD", username: ACCOUNT.username };
    await visitor.obtain("auth_login", login);
    assert.equal((await act("auth_login", login)).title, "Account");
    await act("close");
  });
});

describe("going about", () => {
  test("back and forward", async () => {
    const { url } = await show("<title>First</title><a href=/>Next</a>");
    await act("click", { selector: "a" });
    assert.equal((await act("back")).url, url);
    assert.deepEqual([(await act("get_title")).title, (await act("get_url")).url], ["First", url]);
    assert.equal((await act("forward")).title, "Home");
    await visitor.refused("forward", {}, /no page in that direction/);
  });

  test("wait ends when what it waits for has come", async () => {
    await show("<p></p>");
    const waits = [
      [{ selector: "b" }, "document.body.innerHTML = '<b>Bold</b>'"],
      [{ text: "All done" }, "document.body.append('All done')"],
      [{ url: "*#later" }, "location.hash = 'later'"],
      [{ fn: "window.isReady" }, "isReady = true"],
    ];
    for (const [index, [args, change]] of waits.entries()) {
      await visitor.eval(`setTimeout(() => { step = ${index}; ${change} }, 200)`);
      await act("wait", args);
      assert.equal(await visitor.eval("step"), index);
    }
    assert.match((await act("wait", { ms: 1, load: "networkidle" })).url, /#later$/);
    await visitor.refused("wait", {}, /Give what to wait for/);
    await visitor.refused("wait", { ms: 60_000 }, /at most 25000 ms/);
  });

  test("frame", async () => {
    await show(`<h1>Outer</h1><iframe src=/></iframe>`);
    await act("frame", { selector: "iframe" });
    assert.equal(await visitor.text("h1"), "Welcome");
    await act("frame");
    assert.equal(await visitor.text("h1"), "Outer");
  });

  test("dialogs are accepted and dismissed", async () => {
    await show(`<button onclick="this.textContent = String(prompt('Which colour?'))">Ask</button>`);
    assert.deepEqual((await act("click", { selector: "button" })).dialog, { type: "prompt", message: "Which colour?" });
    await act("dialog_accept", { text: "Green" });
    assert.equal(await visitor.text("button"), "Green");
    await act("click", { selector: "button" });
    await act("dialog_dismiss");
    assert.equal(await visitor.text("button"), "null");
    await visitor.refused("dialog_accept", {}, /No dialog is open/);
  });

  test("connect is the operator's choice", async () => {
    await visitor.refused("connect", { port: site.port }, /operator's settings/);
  });
});

describe("the mouse and the keyboard", () => {
  test("hover, focus and dblclick give real events", async () => {
    const events = listening("mouseover focusin dblclick", "`${type} ${event.target.id} ${event.isTrusted}`");
    await show(`<p style="margin-top: 400px" id=word>Word</p><input id=field>${events}`);
    await act("hover", { selector: "#word" });
    await act("focus", { selector: "#field" });
    await act("dblclick", { selector: "#word" });
    const wanted = ["mouseover word true", "focusin field true", "dblclick word true"];
    assert.deepEqual((await heard()).slice(-3), wanted);
  });

  test("drag drops one element on another", async () => {
    await show(`<p id=card draggable=true ondragstart="event.dataTransfer.setData('text', 'Card')">Card</p>
      <p id=pile ondragover="return false" ondrop="this.textContent = event.dataTransfer.getData('text'); return false">Empty</p>`);
    await act("drag", { source: "#card", target: "#pile" });
    await eventually(async () => assert.equal(await visitor.text("#pile"), "Card"));
  });

  test("the mouse moves, and its buttons go down and up", async () => {
    await show(listening("mousedown mouseup", "`${type} ${event.button} at ${event.x},${event.y}`"));
    await act("mouse_move", { x: 30, y: 40 });
    await act("mouse_down");
    await act("mouse_move", { x: 50, y: 60 });
    await act("mouse_up");
    await act("mouse_down", { button: "right" });
    await act("mouse_up", { button: "right" });
    const wanted = ["mousedown 0 at 30,40", "mouseup 0 at 50,60", "mousedown 2 at 50,60", "mouseup 2 at 50,60"];
    assert.deepEqual(await heard(), wanted);
  });

  test("scroll, mouse_wheel, scroll_into_view and highlight", async () => {
    await show(`<div id=pane style="width: 50px; overflow: auto"><p style="width: 900px">Wide</div>
      <p style="height: 5000px"></p><p id=end>End</p>`);
    assert.equal((await act("scroll", { direction: "right", pixels: 70, selector: "#pane" })).position.x, 70);
    await act("scroll", { direction: "down" });
    await act("scroll", { direction: "up", pixels: 100 });
    assert.equal(await visitor.eval("scrollY"), 200);
    await act("mouse_move", { x: 300, y: 300 });
    await act("mouse_wheel", { dy: 150 });
    await eventually(async () => assert.equal(await visitor.eval("scrollY"), 350));
    await act("scroll_into_view", { selector: "#end" });
    assert.ok((await act("get_box", { selector: "#end" })).box.y < 720);
    await act("highlight", { selector: "#end" });
    assert.equal((await act("get_styles", { selector: "#end" })).styles["outline-color"], "rgb(255, 0, 0)");
  });

  test("keys are typed, pressed and held", async () => {
    await show(`<input>${listening("keydown", "(event.shiftKey ? 'with shift: ' : '') + event.key")}`);
    await act("focus", { selector: "input" });
    await act("keyboard_type", { text: "a1" });
    await act("keyboard_insert_text", { text: "silent" });
    await act("keydown", { key: "Shift" });
    await act("press", { key: "ArrowLeft" });
    await act("keyup", { key: "Shift" });
    await act("press", { key: "Backspace" });
    assert.deepEqual(await heard(), ["a", "1", "with shift: Shift", "with shift: ArrowLeft", "Backspace"]);
    assert.equal(await visitor.value("input"), "a1silen");
    await act("press", { key: "Control+a" });
    await act("press", { key: "Delete" });
    assert.equal(await visitor.value("input"), "");
    await visitor.refused("press", { key: "Launch" }, /no key 'Launch'/);
  });
});

describe("reading", () => {
  test("an element's parts and states", async () => {
    await show(`<p lang=en style="position: absolute; margin: 0; left: 10px; top: 20px; width: 300px; height: 40px">A <b>bold</b> word</p>
      <input id=on type=checkbox checked><input id=off type=checkbox disabled><i hidden>Gone</i>`);
    const reads = [
      ["get_html", "p", { html: "A <b>bold</b> word" }],
      ["get_count", "input", { count: 2 }],
      ["get_count", "table", { count: 0 }],
      ["get_box", "p", { box: { x: 10, y: 20, width: 300, height: 40 } }],
      ["is_visible", "b", { visible: true }],
      ["is_visible", "i", { visible: false }],
      ["is_visible", "table", { visible: false }],
      ["is_enabled", "#on", { enabled: true }],
      ["is_enabled", "#off", { enabled: false }],
      ["is_checked", "#on", { checked: true }],
      ["is_checked", "#off", { checked: false }],
    ];
    for (const [action, selector, wanted] of reads) {
      const [name] = Object.keys(wanted);
      assert.deepEqual((await act(action, { selector }))[name], wanted[name], `${action} ${selector}`);
    }
    assert.equal((await act("get_attr", { selector: "p", attribute: "lang" })).value, "en");
  });

  test("find, by each of its ways", async () => {
    await show(`<button>Save all</button><button>Save</button><label>Town <input placeholder="Where to"></label>
      <img alt=Logo width=9 height=9 onclick="document.title = 'Clicked'"><p title=Hint>Titled</p><p data-testid=sum>42</p>
      <ul><li>One<li>Two<li>Three</ul>`);
    const texts = [
      [{ by: "role", value: "button", name: "Save" }, "Save"],
      [{ by: "text", value: "save a" }, "Save all"],
      [{ by: "title", value: "Hint", exact: true }, "Titled"],
      [{ by: "testid", value: "sum" }, "42"],
      [{ by: "first", value: "li" }, "One"],
      [{ by: "nth", value: "li", n: 1 }, "Two"],
      [{ by: "last", value: "li" }, "Three"],
    ];
    for (const [args, text] of texts) assert.equal((await act("find", { ...args, action: "text" })).text, text);
    await act("find", { by: "label", value: "Town", action: "fill", action_value: "Os" });
    await act("find", { by: "placeholder", value: "Where", action: "type", action_value: "lo" });
    await act("find", { by: "alt", value: "Logo", action: "click" });
    assert.deepEqual(await visitor.eval("[document.querySelector('input').value, document.title]"), [
      "Oslo",
      "Clicked",
    ]);
  });

  test("screenshots of the whole page and with labels, and a PDF", async () => {
    await show(`<body style="margin: 0; height: 1000px"><button>Go</button>`);
    assert.equal(pictureSizeIn(await visitor.raw("screenshot", { full: true }))[1], 1000);
    const { labels, path } = await act("screenshot", { annotate: true, path: "shots/labelled.png" });
    assert.equal(await visitor.text(`@${labels[0].label}`), "Go");
    assert.equal(path, join(workspace, "shots/labelled.png"));
    assert.match(await readFile(path, "latin1"), /^.PNG/);
    assert.match(await readFile((await act("pdf", { path: "page.pdf" })).path, "latin1"), /^%PDF-/);
  });

  test("console and page_errors", async () => {
    await show(`<script>console.warn("Low stock", 3); throw new RangeError("Out of tea")</script>`);
    assert.deepEqual((await act("console", { clear: true })).messages.at(-1), { type: "warning", text: "Low stock 3" });
    assert.match((await act("page_errors", { clear: true })).errors.at(-1).message, /^RangeError: Out of tea/);
    assert.deepEqual([(await act("console")).messages, (await act("page_errors")).errors], [[], []]);
  });

  test("a trace holds what the page did", async () => {
    await visitor.refused("trace_stop", {}, /No trace is going/);
    await act("trace_start");
    await visitor.eval("performance.mark('brewing').name");
    const { traceEvents } = JSON.parse(await readFile((await act("trace_stop", { path: "brew.json" })).path));
    assert.ok(traceEvents.some((event) => event.name === "brewing"));
  });

  test("differences between snapshots, screenshots and addresses", async () => {
    const [cheap, dear] = ["3", "40"].map((price) => site.page(`<h1>Tea</h1><p>Price: ${price}</p>`));
    const CHANGE = /^-\s+- text "Price: 3"\n\+\s+- text "Price: 40"/m;
    await visitor.open(cheap);
    await writeFile(join(workspace, "cheap.txt"), await visitor.snapshot());
    await act("screenshot", { path: "cheap.png" });
    assert.equal((await act("diff_snapshot")).changed, false);
    assert.equal((await act("diff_screenshot", { baseline: "cheap.png" })).changed, false);
    await visitor.open(dear);
    assert.match((await act("diff_snapshot", { baseline: "cheap.txt" })).diff, CHANGE);
    const { changed, path } = await act("diff_screenshot", { baseline: "cheap.png", output: "changes.png" });
    assert.ok(changed);
    assert.match(await readFile(path, "latin1"), /^.PNG/);
    const { diff, screenshot } = await act("diff_url", { url1: cheap, url2: dear, screenshot: true });
    assert.match(diff, CHANGE);
    assert.ok(screenshot.changed);
  });
});

describe("the device and the network", () => {
  const fetchData = () => visitor.eval("fetch('/data').then((response) => response.text(), () => 'failed')");

  test("viewport, device, position and colour scheme", async () => {
    await act("set_viewport", { width: 500, height: 400 });
    await show("<meta name=viewport content='width=device-width'>");
    assert.deepEqual(await visitor.eval("[innerWidth, innerHeight]"), [500, 400]);
    await visitor.refused("set_viewport", { width: 0, height: 400 }, /1 to 8000/);
    await visitor.refused("set_device", { device: "Abacus" }, /The devices are: .*iPhone 15/);
    await act("set_device", { device: "iphone 15" });
    await act("set_geo", { lat: 59.9, lng: -10.7 });
    await act("set_media", { scheme: "dark" });
    const { url } = await act("reload");
    assert.match(site.lastRequestTo(url).headers["user-agent"], /iPhone/);
    const seen = `const { coords } = await new Promise((...ends) => navigator.geolocation.getCurrentPosition(...ends));
      [innerWidth, coords.latitude, coords.longitude, matchMedia("(prefers-color-scheme: dark)").matches]`;
    assert.deepEqual(await visitor.eval(seen), [393, 59.9, -10.7, true]);
  });

  test("offline, and back", async () => {
    await act("set_offline");
    assert.equal(await fetchData(), "failed");
    await act("set_offline", { enabled: false });
    assert.equal(await fetchData(), "real data");
  });

  test("headers and credentials reach the site", async () => {
    await act("set_headers", { headers: { "X-Shop": "north", "X-Till": 7 } });
    await visitor.refused("set_headers", { headers: { Host: "localhost" } }, /Host cannot be set/);
    await act("set_credentials", { username: "member", password: "wrong" });
    assert.equal((await visitor.open(`${site.url}/basic`)).status, 401);
    await act("set_credentials", { username: "member", password: "basic-password" });
    assert.equal((await visitor.open(`${site.url}/basic`)).status, 200);
    const { headers } = site.lastRequestTo(`${site.url}/basic`);
    assert.deepEqual([headers["x-shop"], headers["x-till"]], ["north", "7"]);
  });

  test("routes answer and block requests, which are listed", async () => {
    await act("network_route", { url: "**/data", body: { made: "up" } });
    assert.equal(await fetchData(), '{"made":"up"}');
    await act("network_route", { url: "/data", abort: true });
    assert.equal(await fetchData(), "failed");
    assert.equal((await act("network_unroute", { url: "/data" })).removed, 1);
    await act("network_unroute");
    assert.equal(await fetchData(), "real data");
    const { requests } = await act("network_requests", { filter: "/data" });
    assert.ok(requests.every(({ url }) => url === `${site.url}/data`));
    assert.deepEqual(
      requests.slice(-3).map(({ status, error }) => status ?? /BLOCKED/.test(error)),
      [200, true, 200],
    );
  });
});

test("the actions are the original's 84, with its arguments, and each was used above", async () => {
  const { paths, components } = JSON.parse(await app.operate(["openapi"]));
  const operations = Object.values(paths).flatMap(({ post }) => (post?.["x-gateway"] === "browser" ? post : []));
  const names = operations.map(({ operationId }) => operationId).toSorted();
  const original = new Map(
    [...ORIGINAL.matchAll(/(\w+)\((.*?)\)/g)].map(([, name, args]) => [`browser_${name}`, args]),
  );
  assert.equal(names.length, 84);
  assert.deepEqual(names, [...original.keys()].toSorted());
  assert.deepEqual([...visitor.used].toSorted(), names);

  const added = [];
  for (const { operationId, requestBody } of operations) {
    const schemaName = requestBody.content["application/json"].schema.$ref.split("/").at(-1);
    const { properties = {}, required = [] } = components.schemas[schemaName];
    const args = original.get(operationId).split(",").filter(Boolean);
    const argNames = args.map((arg) => arg.replace("?", ""));
    for (const name of argNames) assert.ok(name in properties, `${operationId} lacks ${name}`);
    for (const name of required) assert.ok(args.includes(name), `${operationId} demands ${name}`);
    added.push(...Object.keys(properties).flatMap((name) => (argNames.includes(name) ? [] : `${operationId} ${name}`)));
  }
  assert.deepEqual(added.toSorted(), ["browser_auth_login username", "browser_fill secret", "browser_open also"]);
});
