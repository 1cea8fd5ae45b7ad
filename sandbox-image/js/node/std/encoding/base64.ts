import { type BytesLike, toBuffer } from "../../internal/bytes.ts";

export function encodeBase64(data: BytesLike): string {
  return toBuffer(data).toString("base64");
}

/** Through `atob`, which rejects the stray characters that Buffer would skip. */
export function decodeBase64(text: string): Uint8Array {
  return new Uint8Array(toBuffer(atob(text), "latin1"));
}
