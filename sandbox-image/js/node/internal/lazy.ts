// A run compiles only what it requires, so whatever is heavy is required when it is first used.
declare const require: <Exports>(specifier: string) => Exports;

export const loadStream = (): typeof import("../stream.ts") => require("../stream.ts");
export const loadProcess = (): typeof import("../process.ts") => require("../process.ts");
export const loadUrl = (): typeof import("../url.ts") => require("../url.ts");
export const loadCiphers = (): typeof import("../crypto/ciphers.ts") => require("../crypto/ciphers.ts");
export const loadReadlinePromises = (): object => require("../readline/promises.ts");

/** Adds a property that is loaded on each read until something assigns to it. */
export function defineLazy(target: object, name: string, load: () => unknown, enumerable = true): void {
  Object.defineProperty(target, name, {
    configurable: true,
    enumerable,
    get: load,
    set(value: unknown): void {
      Object.defineProperty(target, name, { value, writable: true });
    },
  });
}

/** Re-exports globals without touching them, since the runtime may build them on demand. */
export function withGlobals<Exports extends object>(exports: Exports, names: string[]): Exports {
  for (const name of names) defineLazy(exports, name, () => Reflect.get(globalThis, name));
  return exports;
}
