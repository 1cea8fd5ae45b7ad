// What MCP adds to saved resources and prompts: bytes, templates, attachments, completion and notifications.
import assert from "node:assert/strict";
import { after, before, describe, test } from "node:test";
import { App } from "./support/app.mjs";
import { setSecret } from "./support/function-tools.mjs";
import { REVISIONS } from "./support/protocol.mjs";
import { eventually } from "./support/system.mjs";

const BYTES = Buffer.from(Array.from({ length: 100 }, (_, index) => 255 - index)).toString("base64");

let app, client;
before(async () => {
  app = await App.create();
  await app.serve();
  app.agent = await app.connectHttp();
  ({ client } = app.agent);
});
after(() => app.stop());

const resource = (uri, content, more) => ({ uri, name: "Example", description: "For a test", content, ...more });
const saveResource = (...fields) => app.agent.act("store", "create_resource", resource(...fields));
const refusalOf = (...fields) => app.agent.refusal("store", "create_resource", resource(...fields));
const savePrompt = (prompt) =>
  app.agent.act("store", "create_prompt", { description: "For a test", template: "Go", ...prompt });
const read = async (uri) => (await client.readResource({ uri })).contents[0];

describe("resources", () => {
  test("bytes are served as a blob, even if their base64 came in lines", async () => {
    const uri = "files://noise";
    await saveResource(uri, `${BYTES.slice(0, 76)}\r\n${BYTES.slice(76)}\n`, { base64: true });
    assert.deepEqual(await read(uri), { uri, mimeType: "application/octet-stream", blob: BYTES });
    assert.match(await refusalOf(uri, "not base64!", { base64: true }), /not base64/);
  });

  test("a template is listed apart, and filled from the URI that is read", async () => {
    const uriTemplate = "teams://{team}/a.b/{who}";
    await saveResource(uriTemplate, "{{who}} of {{team}}, {{other}}");
    await saveResource("teams://red/a.b/Bob", "Saved by itself");
    assert.deepEqual((await client.listResourceTemplates()).resourceTemplates, [
      { uriTemplate, name: "Example", description: "For a test", mimeType: "text/plain" },
    ]);
    assert.ok((await client.listResources()).resources.every(({ uri }) => !uri.includes("{")));

    const uri = "teams://red/a.b/Zo%C3%AB";
    assert.deepEqual(await read(uri), { uri, mimeType: "text/plain", text: "Zoë of red, {{other}}" });
    assert.equal((await read("teams://red/a.b/Bob")).text, "Saved by itself");
    for (const misfit of ["teams://red/axb/Ada", "teams://red/a.b/", "teams://red/a.b/Ada/more"]) {
      await assert.rejects(read(misfit), { message: /not found/, data: { uri: misfit } });
    }
    await app.agent.act("store", "delete_resource", { uri: uriTemplate });
    await assert.rejects(read(uri), /not found/);
  });

  test("braces that hold no plain name are refused", async () => {
    for (const uri of ["files://all/{+path}", "files://all/{open", "files://all/{}"]) {
      assert.match(await refusalOf(uri, "x"), /Braces in a uri/);
    }
  });
});

describe("prompts", () => {
  test("resources go before the text, each in the form that suits its type", async () => {
    await saveResource("files://logo", BYTES, { base64: true, mime_type: "image/png" });
    await saveResource("notes://style", "Be brief.");
    await savePrompt({ name: "review", arguments: [{ name: "guide" }], resources: ["files://logo", "{{guide}}"] });
    const blocks = async (args) =>
      (await client.getPrompt({ name: "review", arguments: args })).messages.map(({ content }) => content);

    const image = { type: "image", mimeType: "image/png", data: BYTES };
    const guide = { type: "resource", resource: { uri: "notes://style", mimeType: "text/plain", text: "Be brief." } };
    const text = { type: "text", text: "Go" };
    assert.deepEqual(await blocks({ guide: "notes://style" }), [image, guide, text]);
    assert.deepEqual(await blocks({}), [image, text]);
    await assert.rejects(blocks({ guide: "notes://absent" }), /'notes:\/\/absent' not found/);
  });

  test("values that would swell the text past the limit are refused", async () => {
    await savePrompt({ name: "echo", template: "{{word}}".repeat(1000), arguments: [{ name: "word" }] });
    await assert.rejects(client.getPrompt({ name: "echo", arguments: { word: "x".repeat(10_000) } }), /would add over/);
  });

  test("an argument is completed from its suggestions, a hundred at most, and never to a secret", async () => {
    const numbers = Array.from({ length: 150 }, (_, number) => `${number}`);
    const cities = { name: "city", suggestions: ["Paris", "Parma", "Oslo", "key-7d41c09b"] };
    await savePrompt({ name: "trip", arguments: [cities, { name: "days", suggestions: numbers }, { name: "note" }] });
    await setSecret(app, "KEY", "key-7d41c09b");
    const complete = async (name, value) =>
      (await client.complete({ ref: { type: "ref/prompt", name: "trip" }, argument: { name, value } })).completion;

    assert.deepEqual(await complete("city", "par"), { values: ["Paris", "Parma"], total: 2, hasMore: false });
    assert.deepEqual(await complete("days", ""), { values: numbers.slice(0, 100), total: 150, hasMore: true });
    assert.deepEqual((await complete("note", "")).values, []);
    assert.deepEqual((await complete("city", "key-7")).values, []);
  });
});

describe("notifications", () => {
  async function connect(t, connection, clientOptions) {
    const { client: listener } = await app[connection]({ clientOptions });
    t.after(() => listener.close());
    return listener;
  }

  for (const [revision, options] of Object.entries(REVISIONS)) {
    for (const connection of ["connectStdio", "connectHttp"]) {
      const way = `${connection.slice("connect".length)}, ${revision}`;
      const name = way.replaceAll(/\W+/g, "_").toLowerCase();

      test(`a client is told of a new prompt or resource (${way})`, async (t) => {
        const seen = new Set();
        const onChanged = (error, items) => items?.forEach((item) => seen.add(item.uri ?? item.name));
        const listChanged = { prompts: { debounceMs: 0, onChanged }, resources: { debounceMs: 0, onChanged } };
        await connect(t, connection, { ...options, listChanged });
        await savePrompt({ name });
        await eventually(() => assert.ok(seen.has(name)));
        await saveResource(`news://${name}`, "New");
        await eventually(() => assert.ok(seen.has(`news://${name}`)));
      });

      if (revision === "2025-11-25" && connection === "connectHttp") {
        test(`subscribing is neither advertised nor accepted where there is no session (${way})`, async (t) => {
          const listener = await connect(t, connection, options);
          assert.equal(listener.getServerCapabilities().resources.subscribe, false);
          await assert.rejects(listener.subscribeResource({ uri: "notes://any" }), /2026-07-28|not support/);
        });
        continue;
      }

      test(`a subscriber is told which resource was changed or deleted (${way})`, async (t) => {
        const [listener, updates] = [await connect(t, connection, options), []];
        listener.setNotificationHandler("notifications/resources/updated", ({ params }) => updates.push(params.uri));
        const uris = ["a", "b"].map((letter) => `watched://${name}/${letter}`);
        if (revision === "2026-07-28") await listener.listen({ resourceSubscriptions: uris });
        else for (const uri of uris) await listener.subscribeResource({ uri });

        await saveResource(uris[0], "First");
        // A listen stream's first report names them all.
        const firstReport = revision === "2026-07-28" ? uris : [uris[0]];
        await eventually(() => assert.deepEqual(updates.toSorted(), firstReport));
        updates.length = 0;

        await saveResource(uris[1], "First");
        await eventually(() => assert.deepEqual(updates, [uris[1]]));
        await app.agent.act("store", "delete_resource", { uri: uris[0] });
        await eventually(() => assert.deepEqual(updates, [uris[1], uris[0]]));
      });
    }
  }

  test("a client that has unsubscribed is told no more", async (t) => {
    const [listener, updates] = [await connect(t, "connectStdio", REVISIONS["2025-11-25"]), []];
    listener.setNotificationHandler("notifications/resources/updated", ({ params }) => updates.push(params.uri));
    const [dropped, kept] = ["notes://dropped", "notes://kept"];
    for (const uri of [dropped, kept]) await listener.subscribeResource({ uri });
    await listener.unsubscribeResource({ uri: dropped });
    for (const uri of [dropped, kept]) await saveResource(uri, "New");
    await eventually(() => assert.ok(updates.includes(kept)));
    assert.deepEqual(updates, [kept]);
  });
});
