import { createHash } from "node:crypto";

/** @param {{ url: string }} params */
export default async function ({ url }) {
  const response = await fetch(url);
  if (!response.ok) throw new Error(`HTTP ${response.status} from ${url}`);
  const hash = createHash("sha256");
  for await (const chunk of response.body ?? []) hash.update(chunk);
  const sha256 = hash.digest("hex");
  const previous = await state.get(url);
  if (previous !== sha256) await state.set(url, sha256);
  return { changed: previous !== null && previous !== sha256, sha256, previous };
}
