import { extname, join } from "jsr:@std/path@1";
import { encodeBase64 } from "jsr:@std/encoding@1/base64";

const TYPES = { ".png": "image/png", ".svg": "image/svg+xml", ".txt": "text/plain" } as const satisfies Record<
  string,
  string
>;

export default async function inlineAsset({ dir, file }: { dir: string; file: string }) {
  const bytes = await Deno.readFile(join(dir, file));
  const type = TYPES[extname(file) as keyof typeof TYPES] ?? "application/octet-stream";
  return { bytes: bytes.byteLength, url: `data:${type};base64,${encodeBase64(bytes)}` };
}
