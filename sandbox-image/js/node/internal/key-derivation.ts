import type { Digest } from "architect:native";
import { Buffer } from "../buffer.ts";
import { type Bytes, type BytesLike, toBuffer } from "./bytes.ts";
import { checkInteger } from "./errors.ts";
import { startDigest } from "./hashes.ts";

declare const require: (specifier: string) => typeof import("@noble/hashes/scrypt.js");

const MAX_INT32 = 2 ** 31 - 1;

function authenticate(keyed: Digest, ...parts: Uint8Array[]): Uint8Array {
  const state = keyed.copy();
  for (const part of parts) state.update(part);
  return state.digest();
}

export function pbkdf2Sync(
  password: BytesLike,
  salt: BytesLike,
  iterations: number,
  length: number,
  algorithm: string,
): Bytes {
  checkInteger("iterations", iterations, 1, MAX_INT32);
  checkInteger("keylen", length, 0, MAX_INT32);
  const keyed = startDigest(algorithm, toBuffer(password));
  const key = Buffer.alloc(length);
  const blockNumber = new DataView(new ArrayBuffer(4));
  for (let offset = 0; offset < length;) {
    blockNumber.setUint32(0, blockNumber.getUint32(0) + 1);
    let link = authenticate(keyed, toBuffer(salt), toBuffer(blockNumber));
    const size = Math.min(link.length, length - offset);
    for (let round = 0; round < iterations; round++) {
      if (round > 0) link = authenticate(keyed, link);
      for (let index = 0; index < size; index++) key[offset + index] ^= link[index];
    }
    offset += size;
  }
  return key;
}

export function hkdfSync(
  algorithm: string,
  secret: BytesLike,
  salt: BytesLike,
  info: BytesLike,
  length: number,
): ArrayBuffer {
  const extracted = authenticate(startDigest(algorithm, toBuffer(salt)), toBuffer(secret));
  checkInteger("length", length, 0, 255 * extracted.length);
  const keyed = startDigest(algorithm, extracted);
  const blocks: Uint8Array[] = [];
  while (blocks.length * extracted.length < length) {
    const previous = blocks.at(-1) ?? new Uint8Array();
    blocks.push(authenticate(keyed, previous, toBuffer(info), Uint8Array.of(blocks.length + 1)));
  }
  return Buffer.concat(blocks, length).buffer;
}

type ScryptOptions = Partial<Record<"N" | "r" | "p" | "cost" | "blockSize" | "parallelization", number>>;

export function scryptSync(password: BytesLike, salt: BytesLike, length: number, options: ScryptOptions = {}): Bytes {
  const { cost = 16384, blockSize = 8, parallelization = 1, N = cost, r = blockSize, p = parallelization } = options;
  const { scrypt } = require("@noble/hashes/scrypt.js");
  return toBuffer(scrypt(toBuffer(password), toBuffer(salt), { N, r, p, dkLen: length }));
}
