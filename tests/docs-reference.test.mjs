// The manual's references are generated from the program, and its links and names lead somewhere.
import assert from "node:assert/strict";
import { existsSync, readdirSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { after, test } from "node:test";
import { App, ROOT } from "./support/app.mjs";
import { assertGenerated, pages, table } from "./support/manual.mjs";

const app = await App.create();
after(() => app.stop());

const settingsReference = await app.operate(["settings"]);
const openapi = JSON.parse(await app.operate(["openapi"]));
const actions = Object.entries(openapi.paths)
  .filter(([path]) => path.startsWith("/api/actions/"))
  .map(([, { post }]) => post);

function actionRow(action) {
  const { schema } = action.requestBody.content["application/json"];
  const { properties = {}, required = [] } = openapi.components.schemas[schema.$ref.split("/").at(-1)];
  const args = Object.keys(properties).map((name) => (required.includes(name) ? name : `${name}?`));
  const [summary] = action.description.split(/(?<=\.) (?=[A-Z])/);
  return [`\`${action.operationId}\``, args.map((name) => `\`${name}\``).join(" "), action["x-role"], summary];
}

test("the action reference is that of the catalog", async () => {
  const gateways = [...new Set(actions.map((action) => action["x-gateway"]))].filter(Boolean);
  const sections = [...gateways, null].map((gateway) => {
    const rows = actions.filter((action) => action["x-gateway"] === gateway).map(actionRow);
    // Padding every row to the longest would double the page.
    const unpadded = `<!-- prettier-ignore -->\n${table(["Action", "Arguments", "Role", "Does"], rows)}`;
    return `## ${gateway ?? "Not over MCP"}\n\n${unpadded}`;
  });
  await assertGenerated("docs/actions.md", sections.join("\n\n"));
});

test("the settings reference is what the program prints", async () => {
  const sections = settingsReference.split("\n\n").map((section) => {
    const settings = section.matchAll(/^ {2}(\w+)\n +(.+)\.\n +Default: (.+)$/gm);
    const rows = Array.from(settings, ([, name, meaning, fallback]) => [`\`${name}\``, fallback, meaning]);
    assert.equal(section.split("\n").length, 1 + 3 * rows.length, section);
    return `## ${section.split(":")[0]}\n\n${table(["Variable", "Default", "Meaning"], rows)}`;
  });
  await assertGenerated("docs/settings.md", sections.join("\n\n"));
});

test("every setting that the code or a page names is in the reference", () => {
  const namesIn = (text) => text.match(/\bARCHITECT_[A-Z_]*[A-Z]\b/g) ?? [];
  const sources = readdirSync(join(ROOT, "services"), { recursive: true }).filter((file) => file.endsWith(".rs"));
  const named = [
    ...sources.map((file) => readFileSync(join(ROOT, "services", file), "utf8")),
    ...Array.from(pages.values(), (page) => page.source),
  ].flatMap(namesIn);
  // Compose has variables of its own, which never reach the program.
  const known = new Set([settingsReference, readFileSync(join(ROOT, "compose.yaml"), "utf8")].flatMap(namesIn));
  assert.deepEqual(
    named.filter((name) => !known.has(name) && !known.has(name.replace(/_FILE$/, ""))),
    [],
  );
});

test("every link within the project leads to a file, and to a heading that it has", () => {
  const isBroken = (page, url) => {
    const [file, anchor] = url.split("#");
    const target = file ? join(dirname(page.path), file) : page.path;
    return anchor ? !pages.get(target)?.anchors.includes(anchor) : !existsSync(join(ROOT, target));
  };
  const broken = [...pages.values()].flatMap((page) =>
    page.links.filter(({ url }) => !/^https?:/.test(url) && isBroken(page, url)),
  );
  assert.deepEqual(broken, []);
});

test("the README links to every page of the manual", () => {
  const linked = pages.get("README.md").links.map(({ url }) => url);
  assert.deepEqual(
    [...pages.keys()].filter((path) => path.startsWith("docs/") && !linked.includes(path)),
    [],
  );
});

test("every command that a page names exists, in running text and in blocks that cannot be run too", async () => {
  const mentions = [...pages.values()].flatMap((page) => [
    ...page.codeSpans,
    ...page.blocks.filter(({ language }) => ["sh", "console"].includes(language)),
  ]);
  const command = /(?<=^|\$ |\$\(|-- |gateway )architect ((?:action |token |secret )?[a-z][\w-]*)/gm;
  const named = new Set(mentions.flatMap(({ text }) => Array.from(text.matchAll(command), (match) => match[1])));
  assert.ok(named.has("doctor") && named.has("action create_tool"));
  for (const words of named) await app.operate(["help", ...words.split(" ")]);
});
