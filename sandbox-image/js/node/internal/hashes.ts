import { createDigest, type Digest, type DigestName } from "architect:native";
import type Stream from "readable-stream/lib/stream.js";
import { type Bytes, type BytesLike, encodeOutput, toBuffer } from "./bytes.ts";
import { codedError } from "./errors.ts";
import { lazyStreamClass } from "./lazy-stream.ts";

export const DIGEST_NAMES: DigestName[] = [
  "md5",
  "sha1",
  "sha224",
  "sha256",
  "sha3-256",
  "sha3-512",
  "sha384",
  "sha512",
];

/** Takes OpenSSL's spellings too, such as "SHA-256" and "RSA-SHA256". */
export function startDigest(algorithm: string, key?: BytesLike): Digest {
  const spelling = String(algorithm)
    .toLowerCase()
    .replace(/^rsa-/, "")
    .replace(/^sha2?-/, "sha");
  const name = DIGEST_NAMES.find((known) => known === spelling);
  if (!name) {
    const message = `Digest method not supported: ${algorithm}. Use one of ${DIGEST_NAMES.join(", ")}`;
    throw codedError("ERR_CRYPTO_INVALID_DIGEST", message);
  }
  return createDigest(name, key === undefined ? undefined : toBuffer(key));
}

/** A hash or an HMAC. */
export class Hash extends lazyStreamClass("Transform") {
  declare push: Stream.Readable["push"];
  #state: Digest | undefined;

  constructor(state: Digest) {
    super();
    this.#state = state;
  }

  #openState(): Digest {
    if (!this.#state) throw codedError("ERR_CRYPTO_HASH_FINALIZED", "Digest already called");
    return this.#state;
  }

  update(data: BytesLike, encoding?: string): this {
    this.#openState().update(toBuffer(data, encoding));
    return this;
  }

  digest(encoding?: string): Bytes | string {
    const digest = this.#openState().digest();
    this.#state = undefined;
    return encodeOutput(digest, encoding);
  }

  copy(): Hash {
    return new Hash(this.#openState().copy());
  }

  _transform(chunk: Uint8Array, _encoding: string, done: Stream.Done): void {
    this.update(chunk);
    done();
  }

  _flush(done: Stream.Done): void {
    if (this.#state) this.push(toBuffer(this.#state.digest()));
    done();
  }
}
