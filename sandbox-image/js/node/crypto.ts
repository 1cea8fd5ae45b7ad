import type { Cipheriv, Decipheriv } from "./crypto/ciphers.ts";
import { type Bytes, type BytesLike, encodeOutput, toBuffer } from "./internal/bytes.ts";
import { withCallback } from "./internal/callbacks.ts";
import { codedError, invalidType, unavailable } from "./internal/errors.ts";
import { DIGEST_NAMES, Hash, startDigest } from "./internal/hashes.ts";
import { hkdfSync, pbkdf2Sync, scryptSync } from "./internal/key-derivation.ts";
import { defineLazy, loadCiphers } from "./internal/lazy.ts";
import { randomBytes, randomFillSync, randomInt } from "./internal/random.ts";

type CipherArguments = ConstructorParameters<typeof Cipheriv>;

const LEFT_TO_WEB_CRYPTO = [
  "createDiffieHellman",
  "createECDH",
  "createPrivateKey",
  "createPublicKey",
  "createSecretKey",
  "createSign",
  "createVerify",
  "diffieHellman",
  "generateKey",
  "generateKeyPair",
  "generateKeyPairSync",
  "generateKeySync",
  "privateDecrypt",
  "privateEncrypt",
  "publicDecrypt",
  "publicEncrypt",
  "sign",
  "verify",
  "KeyObject",
  "X509Certificate",
];

function hash(algorithm: string, data: BytesLike, encoding = "hex"): Bytes | string {
  const state = startDigest(algorithm);
  state.update(toBuffer(data));
  return encodeOutput(state.digest(), encoding);
}

function timingSafeEqual(left: ArrayBufferView | ArrayBuffer, right: ArrayBufferView | ArrayBuffer): boolean {
  const [leftBytes, rightBytes] = [left, right].map((input) => {
    if (typeof input === "string") throw invalidType("buffer", "an instance of Buffer, TypedArray, or DataView", input);
    return toBuffer(input);
  });
  if (leftBytes.length !== rightBytes.length) {
    throw codedError("ERR_CRYPTO_TIMING_SAFE_EQUAL_LENGTH", "Input buffers must have the same byte length", RangeError);
  }
  return leftBytes.reduce((difference, byte, index) => difference | (byte ^ rightBytes[index]), 0) === 0;
}

function withOptionalCallback<Args extends unknown[]>(work: (...args: Args) => unknown): (...args: Args) => unknown {
  return (...args) => (typeof args.at(-1) === "function" ? withCallback(work)(...args) : work(...args));
}

const nodeCrypto = {
  ...unavailable("crypto", LEFT_TO_WEB_CRYPTO, "Use crypto.subtle (Web Crypto) instead."),
  Hash,
  Hmac: Hash,
  createHash: (algorithm: string): Hash => new Hash(startDigest(algorithm)),
  createHmac: (algorithm: string, key: BytesLike, options?: { encoding?: string }): Hash =>
    new Hash(startDigest(algorithm, toBuffer(key, options?.encoding))),
  hash,
  getHashes: (): string[] => [...DIGEST_NAMES],
  createCipheriv: (...args: CipherArguments): Cipheriv => new (loadCiphers().Cipheriv)(...args),
  createDecipheriv: (...args: CipherArguments): Decipheriv => new (loadCiphers().Decipheriv)(...args),
  getCiphers: (): string[] => loadCiphers().getCiphers(),
  timingSafeEqual,
  randomBytes: withOptionalCallback(randomBytes),
  randomInt: withOptionalCallback(randomInt),
  randomFill: withCallback(randomFillSync),
  randomFillSync,
  randomUUID: (): string => crypto.randomUUID(),
  getRandomValues: (target: Uint8Array<ArrayBuffer>): Uint8Array => crypto.getRandomValues(target),
  pbkdf2: withCallback(pbkdf2Sync),
  pbkdf2Sync,
  hkdf: withCallback(hkdfSync),
  hkdfSync,
  scrypt: withCallback(scryptSync),
  scryptSync,
};
defineLazy(nodeCrypto, "webcrypto", () => crypto);
defineLazy(nodeCrypto, "subtle", () => crypto.subtle);

export = nodeCrypto;
