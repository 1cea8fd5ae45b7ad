import { marked } from "npm:marked";

export default async function ({ dir }: { dir: string }) {
  const built: string[] = [];
  await Deno.mkdir(`${dir}/html`, { recursive: true });
  for await (const entry of Deno.readDir(dir)) {
    if (!entry.isFile || !entry.name.endsWith(".md")) continue;
    const name = entry.name.replace(/\.md$/, ".html");
    await Deno.writeTextFile(
      `${dir}/html/${name}`,
      await marked.parse(await Deno.readTextFile(`${dir}/${entry.name}`)),
    );
    built.push(name);
  }
  let hasIndex = true;
  try {
    await Deno.stat(`${dir}/html/index.html`);
  } catch (error) {
    if (!(error instanceof Deno.errors.NotFound)) throw error;
    hasIndex = false;
  }
  return { built: built.sort(), hasIndex };
}
