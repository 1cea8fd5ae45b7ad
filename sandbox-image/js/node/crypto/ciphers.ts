// A bundle of its own, so that a run that only hashes does not compile the ciphers.
import { equalBytes } from "@noble/ciphers/utils.js";
import type Stream from "readable-stream/lib/stream.js";
import { Buffer } from "../buffer.ts";
import { type Bytes, type BytesLike, encodeOutput, toBuffer } from "../internal/bytes.ts";
import { type Algorithm, ALGORITHMS, type Settings } from "../internal/cipher-algorithms.ts";
import { type CodedError, codedError } from "../internal/errors.ts";
import { lazyStreamClass } from "../internal/lazy-stream.ts";

const BLOCK_LENGTH = 16;
const FULL_TAG_LENGTH = 16;
const NOT_AUTHENTIC = "Unsupported state or unable to authenticate data";

/** Callers may reuse or wipe their buffers before `final`. */
const copyOf = (data: BytesLike, encoding?: string): Uint8Array => new Uint8Array(toBuffer(data, encoding));

const invalidState = (operation: string): CodedError =>
  codedError("ERR_CRYPTO_INVALID_STATE", `Invalid state for operation ${operation}`);
const invalidTag = (length: number): CodedError =>
  codedError("ERR_CRYPTO_INVALID_AUTH_TAG", `Invalid authentication tag length: ${length}`, TypeError);
const partialBlock = (): CodedError => codedError("ERR_OSSL_WRONG_FINAL_BLOCK_LENGTH", "wrong final block length");

/** Collects its input, and gives all the output from `final`. */
abstract class BufferedCipher extends lazyStreamClass("Transform") {
  protected readonly algorithm: Algorithm;
  protected readonly settings: Settings;
  protected readonly tagLength?: number;
  protected readonly isAuthenticated: boolean;
  protected tag?: Uint8Array;
  #chunks: Uint8Array[] | null = [];

  constructor(name: string, key: BytesLike, iv: BytesLike | null, options?: { authTagLength?: number }) {
    super();
    const algorithm = ALGORITHMS.get(String(name).toLowerCase());
    if (!algorithm) {
      throw codedError("ERR_CRYPTO_UNKNOWN_CIPHER", `Unknown cipher ${name}. Use one of ${getCiphers().join(", ")}.`);
    }
    this.algorithm = algorithm;
    this.settings = { key: copyOf(key), iv: copyOf(iv ?? ""), associatedData: new Uint8Array(), isPadded: true };
    this.isAuthenticated = algorithm.tagLengths.length > 0;
    this.tagLength = this.isAuthenticated ? options?.authTagLength : undefined;
    if (this.settings.key.length !== algorithm.keyLength) {
      throw codedError("ERR_CRYPTO_INVALID_KEYLEN", "Invalid key length", RangeError);
    }
    if (!algorithm.acceptsIv(this.settings.iv.length)) {
      throw codedError("ERR_CRYPTO_INVALID_IV", "Invalid initialization vector", TypeError);
    }
    if (this.tagLength !== undefined && !algorithm.tagLengths.includes(this.tagLength))
      throw invalidTag(this.tagLength);
  }

  protected abstract convert(input: Uint8Array): Uint8Array;

  update(data: BytesLike, inputEncoding?: string, outputEncoding?: string): Bytes | string {
    if (!this.#chunks) throw invalidState("update");
    this.#chunks.push(copyOf(data, inputEncoding));
    return encodeOutput(new Uint8Array(), outputEncoding);
  }

  final(outputEncoding?: string): Bytes | string {
    if (!this.#chunks) throw invalidState("final");
    const input = Buffer.concat(this.#chunks);
    this.#chunks = null;
    return encodeOutput(this.convert(input), outputEncoding);
  }

  setAAD(data: BytesLike, options?: { encoding?: string }): this {
    if (!this.isAuthenticated || !this.#chunks) throw invalidState("setAAD");
    this.settings.associatedData = Buffer.concat([this.settings.associatedData, toBuffer(data, options?.encoding)]);
    return this;
  }

  setAutoPadding(isPadded = true): this {
    this.settings.isPadded = Boolean(isPadded);
    return this;
  }

  /** The ciphertext and its full tag. */
  protected seal(plaintext: Uint8Array): [Uint8Array, Uint8Array] {
    const sealed = this.algorithm.open(this.settings).encrypt(plaintext);
    return [sealed.subarray(0, -FULL_TAG_LENGTH), sealed.subarray(-FULL_TAG_LENGTH)];
  }

  _transform(chunk: Uint8Array, _encoding: string, done: Stream.Done): void {
    this.update(chunk);
    done();
  }

  _flush(done: (error: unknown, output?: unknown) => void): void {
    let output: Bytes | string;
    try {
      output = this.final();
    } catch (error) {
      return done(error);
    }
    done(null, output);
  }
}

export class Cipheriv extends BufferedCipher {
  getAuthTag(): Bytes {
    if (!this.tag) throw invalidState("getAuthTag");
    return Buffer.from(this.tag.subarray(0, this.tagLength));
  }

  protected convert(plaintext: Uint8Array): Uint8Array {
    if (this.isAuthenticated) {
      const [ciphertext, tag] = this.seal(plaintext);
      this.tag = tag;
      return ciphertext;
    }
    try {
      return this.algorithm.open(this.settings).encrypt(plaintext);
    } catch (error) {
      throw plaintext.length % BLOCK_LENGTH === 0 ? error : partialBlock();
    }
  }
}

export class Decipheriv extends BufferedCipher {
  setAuthTag(data: BytesLike, encoding?: string): this {
    if (!this.isAuthenticated || this.tag) throw invalidState("setAuthTag");
    const tag = copyOf(data, encoding);
    // A short tag is easier to forge, so it counts only where authTagLength asked for it.
    if (tag.length !== (this.tagLength ?? FULL_TAG_LENGTH)) throw invalidTag(tag.length);
    this.tag = tag;
    return this;
  }

  protected convert(ciphertext: Uint8Array): Uint8Array {
    if (this.isAuthenticated) return this.#unseal(ciphertext);
    try {
      return this.algorithm.open(this.settings).decrypt(ciphertext);
    } catch {
      throw ciphertext.length % BLOCK_LENGTH === 0 ? codedError("ERR_OSSL_BAD_DECRYPT", "bad decrypt") : partialBlock();
    }
  }

  #unseal(ciphertext: Uint8Array): Uint8Array {
    const { tag = new Uint8Array() } = this;
    try {
      if (tag.length === FULL_TAG_LENGTH) {
        return this.algorithm.open(this.settings).decrypt(Buffer.concat([ciphertext, tag]));
      }
      // The library checks only full tags. These are stream ciphers, so sealing twice recomputes the tag.
      const [plaintext] = this.seal(ciphertext);
      if (tag.length > 0 && equalBytes(this.seal(plaintext)[1].subarray(0, tag.length), tag)) return plaintext;
    } catch (cause) {
      throw new Error(NOT_AUTHENTIC, { cause });
    }
    throw new Error(NOT_AUTHENTIC);
  }
}

export function getCiphers(): string[] {
  return [...ALGORITHMS.keys()].toSorted();
}
