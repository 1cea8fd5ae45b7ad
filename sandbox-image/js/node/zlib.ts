import { type Codec, createCodec } from "architect:native";
import type Stream from "readable-stream/lib/stream.js";
import { Buffer } from "./buffer.ts";
import { type Bytes, type BytesLike, toBuffer } from "./internal/bytes.ts";
import { withCallback } from "./internal/callbacks.ts";
import { crc32 } from "./internal/crc32.ts";
import { codedError } from "./internal/errors.ts";
import { loadStream } from "./internal/lazy.ts";

type OpenCodec = () => Codec;

const GZIP_FIRST_BYTE = 0x1f;

/** Tuning options that use these are accepted, and have no effect. */
const constants = {
  Z_NO_FLUSH: 0,
  Z_PARTIAL_FLUSH: 1,
  Z_SYNC_FLUSH: 2,
  Z_FULL_FLUSH: 3,
  Z_FINISH: 4,
  Z_NO_COMPRESSION: 0,
  Z_BEST_SPEED: 1,
  Z_BEST_COMPRESSION: 9,
  Z_DEFAULT_COMPRESSION: -1,
  Z_DEFAULT_STRATEGY: 0,
  BROTLI_PARAM_MODE: 0,
  BROTLI_PARAM_QUALITY: 1,
  BROTLI_PARAM_LGWIN: 2,
  BROTLI_PARAM_SIZE_HINT: 5,
  BROTLI_MODE_GENERIC: 0,
  BROTLI_MODE_TEXT: 1,
  BROTLI_MIN_QUALITY: 0,
  BROTLI_MAX_QUALITY: 11,
  BROTLI_DEFAULT_QUALITY: 11,
};

function openUnzip(): Codec {
  let codec: Codec | undefined;
  const codecFor = (firstByte?: number): Codec =>
    (codec ??= createCodec(firstByte === GZIP_FIRST_BYTE ? "gzip" : "deflate", "decompress"));
  return {
    write: (chunk) => (chunk.length === 0 ? chunk : codecFor(chunk[0]).write(chunk)),
    finish: () => codecFor().finish(),
  };
}

const CODECS: Record<string, OpenCodec> = {
  gzip: () => createCodec("gzip", "compress"),
  gunzip: () => createCodec("gzip", "decompress"),
  deflate: () => createCodec("deflate", "compress"),
  inflate: () => createCodec("deflate", "decompress"),
  deflateRaw: () => createCodec("deflate-raw", "compress"),
  inflateRaw: () => createCodec("deflate-raw", "decompress"),
  brotliCompress: () => createCodec("brotli", "compress"),
  brotliDecompress: () => createCodec("brotli", "decompress"),
  unzip: openUnzip,
};

/** Feeds a chunk to the codec, or finishes it when there is none. */
function advance(codec: Codec, chunk?: Uint8Array): Bytes {
  try {
    return toBuffer(chunk ? codec.write(chunk) : codec.finish());
  } catch (error) {
    throw error instanceof TypeError ? codedError("Z_DATA_ERROR", error.message) : error;
  }
}

function convert(codec: Codec, data: BytesLike, maxLength = Infinity): Bytes {
  const output = Buffer.concat([advance(codec, toBuffer(data)), advance(codec)]);
  if (output.length <= maxLength) return output;
  throw codedError("ERR_BUFFER_TOO_LARGE", `Cannot create a Buffer larger than ${maxLength} bytes`, RangeError);
}

function createTransform(codec: Codec): Stream.Transform {
  function step(done: Stream.Done, chunk?: Uint8Array): void {
    let output: Bytes;
    try {
      output = advance(codec, chunk);
    } catch (error) {
      return done(error);
    }
    if (output.length > 0) transform.push(output);
    done();
  }
  const { Transform } = loadStream();
  const transform = new Transform({
    transform: (chunk, _encoding, done) => step(done, chunk),
    flush: (done) => step(done),
  });
  return transform;
}

const zlib: Record<string, unknown> = { ...constants, constants, crc32 };
for (const [name, open] of Object.entries(CODECS)) {
  const convertSync = (data: BytesLike, options?: { maxOutputLength?: number }): Bytes =>
    convert(open(), data, options?.maxOutputLength);
  zlib[name] = withCallback(convertSync);
  zlib[`${name}Sync`] = convertSync;
  zlib[`create${name[0].toUpperCase()}${name.slice(1)}`] = (): Stream.Transform => createTransform(open());
}

export = zlib;
