import type { Buffer as Bytes } from "buffer/index.js";
import { Buffer } from "../buffer.ts";
import { invalidType } from "./errors.ts";

export type { Bytes };
export type BytesLike = string | ArrayBufferView | ArrayBuffer;

/** A Buffer of the encoded string, or over the same memory as the binary data. */
export function toBuffer(data: unknown, encoding?: string | null): Bytes {
  if (typeof data === "string") return Buffer.from(data, Buffer.isEncoding(encoding) ? encoding! : "utf8");
  if (ArrayBuffer.isView(data)) return Buffer.from(data.buffer, data.byteOffset, data.byteLength);
  if (data instanceof ArrayBuffer) return Buffer.from(data);
  throw invalidType("data", "of type string or an instance of Buffer, TypedArray, or DataView", data);
}

/** Text when the caller named an encoding, otherwise a Buffer. */
export function encodeOutput(bytes: Uint8Array, encoding?: string | null): Bytes | string {
  return encoding && encoding !== "buffer" ? toBuffer(bytes).toString(encoding) : toBuffer(bytes);
}
