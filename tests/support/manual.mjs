// The Markdown pages, read with Prettier's parser.
import assert from "node:assert/strict";
import { readdir, readFile, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { format } from "prettier";
import { parsers } from "prettier/plugins/markdown";
import { ROOT } from "./app.mjs";

const withDescendants = (node) => [node, ...(node.children ?? []).flatMap(withDescendants)];
const plainText = (node) => node.value ?? (node.children ?? []).map(plainText).join("");

/** As GitHub makes them: a heading that comes again gets -1, -2 and so on. */
function anchorsOf(headings) {
  const slugs = headings.map((heading) =>
    plainText(heading)
      .toLowerCase()
      .replaceAll(/[^\p{L}\p{N}_ -]/gu, "")
      .replaceAll(" ", "-"),
  );
  return slugs.map((slug, index) => {
    const earlier = slugs.slice(0, index).filter((each) => each === slug).length;
    return earlier > 0 ? `${slug}-${earlier}` : slug;
  });
}

async function readPage(path) {
  const source = await readFile(join(ROOT, path), "utf8");
  const nodes = withDescendants(await parsers.markdown.parse(source));
  const all = (...types) => nodes.filter(({ type }) => types.includes(type));
  const place = (node) => `${path}:${node.position.start.line}`;
  return {
    path,
    source,
    anchors: anchorsOf(all("heading")),
    links: all("link", "image", "definition").map((node) => ({ url: node.url, place: place(node) })),
    blocks: all("code").map((node) => ({ language: node.lang, text: node.value, place: place(node) })),
    codeSpans: all("inlineCode").map((node) => ({ text: node.value, place: place(node) })),
    rows: all("tableRow").map((row) => row.children.map(plainText)),
  };
}

const docs = (await readdir(join(ROOT, "docs"))).filter((name) => name.endsWith(".md")).map((name) => `docs/${name}`);
const paths = ["README.md", "CHANGELOG.md", "examples/README.md", ...docs];

/** By path from the repository's root. */
export const pages = new Map(await Promise.all(paths.map(async (path) => [path, await readPage(path)])));

export function table(header, rows) {
  const line = (cells) => `| ${cells.map((cell) => cell.replaceAll("|", "\\|")).join(" | ")} |`;
  return [header, header.map(() => "---"), ...rows].map(line).join("\n");
}

const GENERATED = /(?<=<!-- Generated.*-->\n)[^]*(?=<!-- End of generated text\. -->)/;

/** Fails unless the generated part of a page is `markdown`. With UPDATE_DOCS=1 it writes that part instead. */
export async function assertGenerated(path, markdown) {
  const { source } = pages.get(path);
  assert.match(source, GENERATED);
  const wanted = `\n${await format(markdown, { parser: "markdown" })}\n`;
  const updated = source.replace(GENERATED, () => wanted);
  if (process.env.UPDATE_DOCS) return await writeFile(join(ROOT, path), updated);
  const advice = "Build, then write it again with: UPDATE_DOCS=1 node --test tests/docs-reference.test.mjs";
  assert.ok(source === updated, `${path} differs from the code. ${advice}`);
}
