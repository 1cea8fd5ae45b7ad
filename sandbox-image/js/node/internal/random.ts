import { Buffer } from "../buffer.ts";
import { type Bytes, toBuffer } from "./bytes.ts";
import { checkInteger } from "./errors.ts";

/** The most that `getRandomValues` gives in one call. */
const QUOTA_BYTES = 65536;
const INT_RANGE = 2 ** 48;

export function randomFillSync<Target extends ArrayBufferView | ArrayBuffer>(
  target: Target,
  offset = 0,
  size?: number,
): Target {
  const bytes = toBuffer(target);
  const elementBytes = (target as Partial<Uint8Array>).BYTES_PER_ELEMENT ?? 1;
  const capacity = bytes.length / elementBytes;
  checkInteger("offset", offset, 0, capacity);
  size ??= capacity - offset;
  checkInteger("size", size, 0, capacity - offset);
  const end = (offset + size) * elementBytes;
  for (let start = offset * elementBytes; start < end; start += QUOTA_BYTES) {
    crypto.getRandomValues(new Uint8Array(bytes.buffer, bytes.byteOffset + start, Math.min(QUOTA_BYTES, end - start)));
  }
  return target;
}

export function randomBytes(size: number): Bytes {
  checkInteger("size", size, 0, 2 ** 31 - 1);
  return randomFillSync(Buffer.alloc(size));
}

export function randomInt(first: number, second?: number): number {
  const [min, max] = second === undefined ? [0, first] : [first, second];
  checkInteger("min", min, Number.MIN_SAFE_INTEGER, Number.MAX_SAFE_INTEGER);
  checkInteger("max", max, min + 1, Math.min(min + INT_RANGE - 1, Number.MAX_SAFE_INTEGER));
  const range = max - min;
  for (;;) {
    const draw = randomBytes(6).reduce((sum, byte) => sum * 256 + byte, 0);
    // Draws from the last, incomplete cycle would favour low values.
    if (draw < INT_RANGE - (INT_RANGE % range)) return min + (draw % range);
  }
}
