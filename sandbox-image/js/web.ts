// The Web APIs, from Deno's crates.
import { core, defineGlobal, defineLazyGlobal, ops } from "./core.ts";

type Script = Record<string, unknown>;

/** Loaded in the parent process, so that runs pay nothing for them. */
const SCRIPTS: Record<string, string[]> = {
  "deno_web/00_url.js": ["URL", "URLSearchParams"],
  "deno_web/01_dom_exception.js": ["DOMException"],
  "deno_web/02_event.js": ["CustomEvent", "ErrorEvent", "Event", "EventTarget", "MessageEvent", "ProgressEvent"],
  "deno_web/03_abort_signal.js": ["AbortController", "AbortSignal"],
  "deno_web/05_base64.js": ["atob", "btoa"],
  "deno_web/06_streams.js": [
    "ByteLengthQueuingStrategy",
    "CountQueuingStrategy",
    "ReadableByteStreamController",
    "ReadableStream",
    "ReadableStreamBYOBReader",
    "ReadableStreamBYOBRequest",
    "ReadableStreamDefaultController",
    "ReadableStreamDefaultReader",
    "TransformStream",
    "TransformStreamDefaultController",
    "WritableStream",
    "WritableStreamDefaultController",
    "WritableStreamDefaultWriter",
  ],
  "deno_web/08_text_encoding.js": ["TextDecoder", "TextDecoderStream", "TextEncoder", "TextEncoderStream"],
  "deno_web/09_file.js": ["Blob", "File"],
  "deno_web/13_message_port.js": ["structuredClone"],
  "deno_web/14_compression.js": ["CompressionStream", "DecompressionStream"],
  "deno_web/15_performance.js": ["performance"],
  "deno_crypto/00_crypto.js": ["Crypto", "CryptoKey", "SubtleCrypto", "crypto"],
  "deno_fetch/20_headers.js": ["Headers"],
  "deno_fetch/21_formdata.js": ["FormData"],
  "deno_fetch/23_request.js": ["Request"],
  "deno_fetch/23_response.js": ["Response"],
};

/** The errors that Deno's Rust throws by name. */
const DOM_EXCEPTIONS = [
  "DataCloneError",
  "DataError",
  "InvalidAccessError",
  "InvalidCharacterError",
  "InvalidStateError",
  "NotSupportedError",
  "OperationError",
  "QuotaExceededError",
  "SyntaxError",
  "TypeMismatchError",
];

const load = <Exports = Script>(script: string): Exports => core.loadExtScript(`ext:${script}`);

export function installWebApis(): void {
  for (const [script, names] of Object.entries(SCRIPTS)) {
    for (const name of names) defineGlobal(name, load(script)[name]);
  }
  defineLazyGlobal("URLPattern", () => load("deno_web/01_urlpattern.js").URLPattern);
  defineGlobal("self", globalThis);
  defineGlobal("global", globalThis);
  defineGlobal("navigator", {
    userAgent: "Architect",
    language: "en-US",
    languages: ["en-US"],
    hardwareConcurrency: 1,
  });
  load<{ setTimeOrigin(): void }>("deno_web/15_performance.js").setTimeOrigin();
  for (const name of DOM_EXCEPTIONS) {
    core.registerErrorBuilder(`DOMException${name}`, (message) => new DOMException(message, name));
  }

  // Deno's own would use a timer that the runner does not know of.
  AbortSignal.timeout = (milliseconds: number): AbortSignal => {
    const controller = new AbortController();
    const expire = (): void => controller.abort(new DOMException("The operation timed out.", "TimeoutError"));
    setTimeout(expire, milliseconds);
    return controller.signal;
  };
  Math.random = seededOnFirstUse();
}

/** Every run inherits the engine's random state. This generator (xoshiro128**) takes its seed within the run. */
function seededOnFirstUse(): () => number {
  const state = new Int32Array(4);
  const { imul } = Math;
  const rotate = (word: number, bits: number): number => (word << bits) | (word >>> (32 - bits));
  const next = (): number => {
    const output = imul(rotate(imul(state[1], 5), 7), 9);
    const shifted = state[1] << 9;
    state[2] ^= state[0];
    state[3] ^= state[1];
    state[1] ^= state[2];
    state[0] ^= state[3];
    state[2] ^= shifted;
    state[3] = rotate(state[3], 11);
    return output;
  };
  return function random(): number {
    if ((state[0] | state[1] | state[2] | state[3]) === 0) ops.op_random_bytes(new Uint8Array(state.buffer));
    return ((next() >>> 5) * 2 ** 26 + (next() >>> 6)) / 2 ** 53;
  };
}
