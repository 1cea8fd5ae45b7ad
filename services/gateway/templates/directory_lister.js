/** @param {{ path: string }} params */
export default async function ({ path }) {
  const files = (await fs.readdir(path)).toSorted();
  return { path, files, count: files.length };
}
