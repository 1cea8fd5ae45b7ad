/** Set by `bundle.mjs`. */
declare const TARGET_PROCESSOR: string;

/** As Rust and Deno name it. */
export const processor: string = TARGET_PROCESSOR;
/** As Node does. */
export const arch: string = { x86_64: "x64", aarch64: "arm64" }[processor] ?? processor;
