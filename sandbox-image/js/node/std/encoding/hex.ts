import { type BytesLike, toBuffer } from "../../internal/bytes.ts";

export function encodeHex(data: BytesLike): string {
  return toBuffer(data).toString("hex");
}

export function decodeHex(text: string): Uint8Array {
  if (/[^\da-f]/i.test(text)) throw new TypeError("Cannot decode hex: it has an invalid character");
  if (text.length % 2 !== 0) throw new RangeError(`Cannot decode hex: its length of ${text.length} is odd`);
  return new Uint8Array(toBuffer(text, "hex"));
}
