import { createHash } from "node:crypto";

/** @param {{ url: string, sha256: string }} params */
export default async function ({ url, sha256 }) {
  const response = await fetch(url);
  if (!response.ok) throw new Error(`HTTP ${response.status} from ${url}`);
  const hash = createHash("sha256");
  let bytes = 0;
  for await (const chunk of response.body ?? []) {
    hash.update(chunk);
    bytes += chunk.length;
  }
  const actual = hash.digest("hex");
  return { matches: actual === sha256.toLowerCase(), bytes, actual };
}
