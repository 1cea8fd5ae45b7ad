import { invalidType } from "./errors.ts";
import { loadUrl } from "./lazy.ts";

export type PathLike = string | URL | Uint8Array;

/** The path for the broker, which alone resolves relative paths, ".." and links. */
export function hostPath(path: PathLike): string {
  if (typeof path === "string") return path;
  if (path instanceof Uint8Array) return hostPath(new TextDecoder().decode(path));
  if (path instanceof URL) return loadUrl().fileURLToPath(path);
  throw invalidType("path", "of type string or an instance of Buffer or URL", path);
}
