import { type BytesLike, toBuffer } from "../../internal/bytes.ts";
import { decodeBase64 } from "./base64.ts";

export function encodeBase64Url(data: BytesLike): string {
  return toBuffer(data).toString("base64url");
}

export function decodeBase64Url(text: string): Uint8Array {
  if (!/^[\w-]*={0,2}$/.test(text)) throw new TypeError("Cannot decode base64url: it has an invalid character");
  return decodeBase64(text.replaceAll("-", "+").replaceAll("_", "/"));
}
