// Whose a browser session is, how many there may be, and how long they last.
import assert from "node:assert/strict";
import { after, before, describe, test } from "node:test";
import { chromiumOf, startBrowsing, Visitor } from "./support/browsing.mjs";
import { untilGone } from "./support/processes.mjs";
import { eventually } from "./support/system.mjs";

describe("sessions", () => {
  let app, server, site, visitor, other;
  before(async () => {
    ({ app, server, site, visitor } = await startBrowsing({ ARCHITECT_BROWSER_SESSIONS: "5" }));
    other = await Visitor.connect(app, "other");
    await other.obtain("open", { url: site.url });
  });
  after(() => app.stop());

  test("each has its own cookies and storage, and another caller's of the same name is another", async () => {
    await visitor.open(site.url);
    await visitor.act("cookies_set", { name: "cart", value: "3" });
    await visitor.act("storage_set", { key: "cart", value: "3" });
    await visitor.act("state_save", { path: "mine" });
    for (const [caller, session] of [
      [visitor, "second"],
      [other, "default"],
    ]) {
      await caller.open(site.url, { session });
      assert.deepEqual(await caller.eval("[document.cookie, localStorage.length]", { session }), ["", 0]);
    }
    assert.deepEqual([await visitor.sessions(), await other.sessions()], [["default", "second"], ["default"]]);
    await other.refused("state_load", { path: "mine" }, /no saved state/);
    await other.act("close", { session: "second" });
    await other.act("close");
    assert.equal(await visitor.eval("document.cookie"), "cart=3");
    assert.deepEqual(await visitor.sessions(), ["default", "second"]);
  });

  test("one caller has at most four, and all together what the operator set", async () => {
    await Promise.all(["third", "third", "fourth"].map((session) => visitor.act("get_url", { session })));
    await visitor.refused("get_url", { session: "fifth" }, /You have 4 browser sessions.*browser_close/);
    await other.act("get_url");
    await other.refused("get_url", { session: "second" }, /has 5 sessions.*ARCHITECT_BROWSER_SESSIONS/);
    await visitor.closeAll();
    assert.equal((await other.act("get_url", { session: "second" })).url, "about:blank");
    await other.closeAll();
  });

  test("session_name saves a session when it is closed, and loads it again", async () => {
    const named = { session_name: "shop" };
    await visitor.open(site.url, named);
    await visitor.eval("document.cookie = 'cart=4'; localStorage.cart = 5", named);
    await visitor.act("close", named);
    await visitor.open(site.url, named);
    assert.deepEqual(await visitor.eval("[document.cookie, localStorage.cart]", named), ["cart=4", "5"]);
    await visitor.refused("get_url", { session_name: "../shop" }, /plain name/);
  });

  test("a viewer cannot use the browser", async () => {
    assert.equal((await app.post(await app.token("viewer"), "browser_session_list")).status, 403);
  });

  test("after Chromium has been killed, the next action starts another", async () => {
    await visitor.open(site.url);
    const processes = chromiumOf(server.pid);
    process.kill(processes[0], "SIGKILL");
    await untilGone(processes);
    await eventually(async () => assert.deepEqual(await visitor.sessions(), []));
    assert.equal((await visitor.open(site.url)).title, "Home");
  });
});

test("an idle session is saved if it has a name, and ends, and so does Chromium", async (t) => {
  const { app, server, site, visitor } = await startBrowsing({ ARCHITECT_BROWSER_IDLE_SECONDS: "1" });
  t.after(() => app.stop());
  // Only one action, since the session may end between two.
  const opening = visitor.open(site.page("<script>document.cookie = 'cart=6'</script>"), { session_name: "kept" });
  const processes = await eventually(() => {
    assert.notDeepEqual(chromiumOf(server.pid), []);
    return chromiumOf(server.pid);
  });
  await opening;
  await untilGone(processes);
  assert.deepEqual(await visitor.sessions(), []);
  const { cookies } = await visitor.act("cookies_get", { session_name: "kept" });
  assert.deepEqual(
    cookies.map(({ name, value }) => [name, value]),
    [["cart", "6"]],
  );
});
