/** @param {{ path: string, content: string }} params */
export default async function ({ path, content }) {
  const bytes = new TextEncoder().encode(content);
  await fs.writeFile(path, bytes);
  return { success: true, path, bytesWritten: bytes.length };
}
