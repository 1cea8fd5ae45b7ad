/** @param {{ path: string }} params */
export default async function ({ path }) {
  return { content: await fs.readFile(path), path };
}
