import { Buffer, INSPECT_MAX_BYTES, kMaxLength, SlowBuffer } from "buffer/index.js";
import { isBase64Url, toBase64Url } from "./internal/base64url.ts";
import { withGlobals } from "./internal/lazy.ts";

type Method = (this: Buffer, ...args: unknown[]) => unknown;

const MAX_STRING_LENGTH = 2 ** 29 - 24;
const { from, byteLength, isEncoding } = Buffer;
const { toString, write } = Buffer.prototype;
const methods = Buffer.prototype as unknown as Record<string, Method>;

let encoder: TextEncoder | undefined;
let decoder: TextDecoder | undefined;
const encodeUtf8 = (text: string): Uint8Array => (encoder ??= new TextEncoder()).encode(text);
const decodeUtf8 = (bytes: Uint8Array): string =>
  (decoder ??= new TextDecoder("utf-8", { ignoreBOM: true })).decode(bytes);

const namesUtf8 = (encoding: unknown): boolean => typeof encoding !== "string" || /^(utf-?8)?$/i.test(encoding);
const viewOf = (bytes: Uint8Array): Buffer => from(bytes.buffer, bytes.byteOffset, bytes.byteLength);

/** The package's base64 decoder already reads both alphabets. */
const decodableAs = <Value>(encoding: Value): Value | "base64" => (isBase64Url(encoding) ? "base64" : encoding);

function encodeBase64(bytes: Uint8Array): string {
  return typeof bytes.toBase64 === "function" ? bytes.toBase64() : toString.call(viewOf(bytes), "base64");
}

Buffer.isEncoding = (encoding) => isBase64Url(encoding) || isEncoding(encoding);

Buffer.from = (value, encodingOrOffset, length) =>
  typeof value === "string" && namesUtf8(encodingOrOffset)
    ? viewOf(encodeUtf8(value))
    : from(value, decodableAs(encodingOrOffset), length);

Buffer.byteLength = (value, encoding) =>
  typeof value === "string" && namesUtf8(encoding)
    ? encodeUtf8(value).length
    : byteLength(value, decodableAs(encoding));

Buffer.prototype.write = function (this: Buffer, text, ...rest): number {
  return write.call(this, text, ...rest.map(decodableAs));
};

Buffer.prototype.toString = function (this: Buffer, encoding?: string, start = 0, end = this.length): string {
  const first = Math.min(Math.max(Math.trunc(start) || 0, 0), this.length);
  const last = Math.min(Math.max(Math.trunc(end) || 0, first), this.length);
  const bytes = new Uint8Array(this.buffer, this.byteOffset + first, last - first);
  if (namesUtf8(encoding)) return decodeUtf8(bytes);
  if (isBase64Url(encoding)) return toBase64Url(encodeBase64(bytes));
  if (encoding === "base64") return encodeBase64(bytes);
  if (encoding === "hex" && typeof bytes.toHex === "function") return bytes.toHex();
  return toString.call(this, encoding, first, last);
};

// Node takes a plain Uint8Array wherever the package insists on a Buffer.
for (const name of ["copy", "equals", "fill", "indexOf", "lastIndexOf"]) {
  const method = methods[name];
  methods[name] = function (value, ...rest): unknown {
    return method.call(this, value instanceof Uint8Array ? viewOf(value) : value, ...rest);
  };
}

for (const name of ["readBigUInt64BE", "readBigUInt64LE", "writeBigUInt64BE", "writeBigUInt64LE"]) {
  methods[name.replace("UInt", "Uint")] = methods[name];
}

function isUtf8(bytes: Uint8Array | ArrayBuffer): boolean {
  try {
    new TextDecoder("utf-8", { fatal: true }).decode(bytes);
    return true;
  } catch {
    return false;
  }
}

function isAscii(bytes: Uint8Array | ArrayBuffer): boolean {
  return new Uint8Array(bytes).every((byte) => byte < 0x80);
}

const buffer = {
  Buffer,
  SlowBuffer,
  INSPECT_MAX_BYTES,
  kMaxLength,
  kStringMaxLength: MAX_STRING_LENGTH,
  constants: { MAX_LENGTH: kMaxLength, MAX_STRING_LENGTH },
  isUtf8,
  isAscii,
};
withGlobals(buffer, ["Blob", "File", "atob", "btoa"]);

export = buffer;
