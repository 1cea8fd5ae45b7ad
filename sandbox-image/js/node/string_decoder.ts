import { StringDecoder as BufferDecoder } from "string_decoder/lib/string_decoder.js";
import { isBase64Url, toBase64Url } from "./internal/base64url.ts";
import { toBuffer } from "./internal/bytes.ts";

/** Adds base64url and input other than Buffers. Not a class, because packages inherit from it with `call`. */
function StringDecoder(this: BufferDecoder, encoding?: string): void {
  const isUrlSafe = isBase64Url(encoding);
  BufferDecoder.call(this, isUrlSafe ? "base64" : encoding);
  const { write, end } = this;
  const respell = (text: string): string => (isUrlSafe ? toBase64Url(text) : text);
  this.write = (bytes) => (typeof bytes === "string" ? bytes : respell(write.call(this, toBuffer(bytes))));
  this.end = (bytes) => (bytes === undefined ? "" : this.write(bytes)) + respell(end.call(this));
}
StringDecoder.prototype = BufferDecoder.prototype;

export = { StringDecoder };
