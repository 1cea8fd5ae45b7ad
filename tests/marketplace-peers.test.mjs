// The local marketplace, and other installations that read it.
import assert from "node:assert/strict";
import { test } from "node:test";
import { hasValidSignature, makeEntry, makeExport, makeOriginalExport, newSigner } from "./support/exports.mjs";
import { installationFor } from "./support/marketplace.mjs";
import { loopbackServer } from "./support/system.mjs";

async function offering(t, definition) {
  const app = await installationFor(t, []);
  await app.install(definition);
  return [app, await app.share("marketplace_export", { name: definition.name, author: "tester" })];
}

test("the local marketplace keeps a tool after it is deleted, and gives it back without its approval", async (t) => {
  const [app, listing] = await offering(t, { name: "kept", code: "return 'kept';", capabilities: ["env:LANG"] });
  const { id } = listing;
  assert.deepEqual((await app.share("marketplace_list")).entries, [listing]);
  assert.match(await app.refuse("marketplace_import", { id }), /overwrite/);

  await app.agent.act("tool", "delete_tool", { name: "kept" });
  const imported = await app.share("marketplace_import", { id });
  assert.deepEqual([imported.status, imported.signer.trust], ["needs_approval", "trusted"]);

  await app.share("marketplace_delete", { id });
  assert.deepEqual((await app.share("marketplace_list")).entries, []);
  for (const action of ["marketplace_import", "marketplace_delete"])
    assert.match(await app.refuse(action, { id }), /entry/i);
});

test("the original's routes list and install local entries, for those who may", async (t) => {
  const [app, { id }] = await offering(t, { name: "routed", code: "return 'routed';" });
  await app.agent.act("tool", "delete_tool", { name: "routed" });
  await app.untilListening();
  const as = async (role) => ({ authorization: `Bearer ${await app.token(role)}`, "content-type": "application/json" });
  assert.equal((await fetch(`${app.url}/api/marketplace`)).status, 401);
  const [entry] = await (await fetch(`${app.url}/api/marketplace`, { headers: await as("viewer") })).json();
  assert.deepEqual([entry.id, hasValidSignature(entry.exportedTool)], [id, true]);

  const install = (headers) =>
    fetch(`${app.url}/api/marketplace/install`, { method: "POST", headers, body: JSON.stringify({ id }) });
  assert.equal((await install(await as("viewer"))).status, 403);
  assert.equal((await install(await as("admin"))).status, 200);
  assert.equal(await app.agent.call("routed"), "routed");
});

test("a tool that holds a secret is not offered to peers", async (t) => {
  const app = await installationFor(t, []);
  await app.agent.create({ name: "leaky", code: "return 'pasted-by-mistake'.length;" });
  await app.human("set_secret", { name: "PASTED", value: "pasted-by-mistake" });
  assert.match(await app.refuse("marketplace_export", { name: "leaky", author: "tester" }), /stored secret/);
});

test("a person adds a peer with its read-only token, and its tools install and update until that is revoked", async (t) => {
  const [peer, { id, signer }] = await offering(t, { name: "shared", code: "return 1;", capabilities: ["env:LANG"] });
  const app = await installationFor(t, []);
  const args = { url: `${peer.url}/`, label: "Next door", token: await peer.token("peer", "neighbour") };
  assert.match(await app.refuse("add_marketplace_peer", args), /admin|person/);
  for (const [action, given] of [["marketplace_delete", { id }], ["list_tools"], ["list_memory"]]) {
    assert.equal((await peer.post(args.token, action, given)).status, 403, action);
  }
  await assert.rejects(peer.connectHttp({ token: args.token }));
  assert.match(await app.humanFailure("add_marketplace_peer", { ...args, url: "http://peer.invalid" }), /https/);

  await app.human("add_marketplace_peer", args);
  const { peers } = await app.share("list_marketplace_peers");
  assert.deepEqual([peers[0].url, peers[0].label], [peer.url, "Next door"]);
  assert.ok(!JSON.stringify([peers, await app.human("get_audit_logs")]).includes(args.token));

  const [offer] = (await app.browse()).entries;
  assert.deepEqual([offer.id, offer.marketplace, offer.signer], [id, peer.url, signer]);
  assert.equal((await app.share("marketplace_install", { id })).status, "needs_approval");
  await app.approve("shared");
  assert.equal(await app.agent.call("shared"), 1);

  await peer.agent.act("tool", "update_tool", { name: "shared", code: "return 2;" });
  await peer.share("marketplace_export", { name: "shared", author: "tester" });
  const [{ available }] = (await app.share("marketplace_updates")).updates;
  assert.deepEqual([available.version, available.installed], ["2", "update_available"]);

  await peer.human("revoke_token", { name: "neighbour" });
  assert.match(await app.refuse("marketplace_install", { id: available.id, overwrite: true }), /token/);
  await app.human("remove_marketplace_peer", { url: peer.url });
  assert.deepEqual(await app.browseIds(), []);
});

test("a peer that runs the original can be installed from, and a bad peer or entry hides no other", async (t) => {
  const app = await installationFor(t, []);
  const tampered = makeEntry(makeExport({ name: "tampered" }, newSigner()));
  tampered.exportedTool.tool.code = "return 'evil';";
  const old = makeEntry(makeOriginalExport({ name: "old" }), { id: "old_1740821400000" });
  const original = await loopbackServer(app, () => [null, tampered, old]);
  const elsewhere = await loopbackServer(app, () => []);
  let misbehave = (response) => response.end("[]");
  const bad = await loopbackServer(app, (_, response) => void misbehave(response));
  await app.human("add_marketplace_peer", { url: bad.url, token: "for-that-peer-alone" });
  await app.human("add_marketplace_peer", { url: original.url });

  for (misbehave of [
    (response) => response.end("<html>"),
    (response) => response.writeHead(500).end(),
    (response) => response.destroy(),
    (response) => response.writeHead(302, { location: `${elsewhere.url}/api/marketplace` }).end(),
  ]) {
    assert.deepEqual(await app.browseIds({ refresh: true }), [old.id]);
  }
  assert.ok([...original.requests, ...elsewhere.requests].every(({ headers }) => !headers.authorization));
  assert.equal(
    (await app.share("marketplace_install", { id: old.id, marketplace: original.url })).signer.trust,
    "unsigned",
  );
  assert.equal(await app.agent.call("old"), 1);
});
