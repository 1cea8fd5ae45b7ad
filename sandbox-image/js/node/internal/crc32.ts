import { type BytesLike, toBuffer } from "./bytes.ts";

const POLYNOMIAL = 0xedb88320;
let table: Uint32Array | undefined;

function remainderOf(byte: number): number {
  let remainder = byte;
  for (let bit = 0; bit < 8; bit++) remainder = (remainder >>> 1) ^ (remainder & 1 ? POLYNOMIAL : 0);
  return remainder;
}

export function crc32(data: BytesLike, initial = 0): number {
  const remainders = (table ??= Uint32Array.from({ length: 256 }, (_, byte) => remainderOf(byte)));
  return ~toBuffer(data).reduce((sum, byte) => remainders[(sum ^ byte) & 0xff] ^ (sum >>> 8), ~initial) >>> 0;
}
