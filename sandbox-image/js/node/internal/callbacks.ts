import { invalidType } from "./errors.ts";

export const PROMISIFY_CUSTOM: unique symbol = Symbol.for("nodejs.util.promisify.custom");

/** The form of `work` that takes a callback as its last argument. */
export function withCallback<Args extends unknown[]>(work: (...args: Args) => unknown): (...args: unknown[]) => void {
  return (...args) => {
    const callback = args.pop();
    if (typeof callback !== "function") throw invalidType("callback", "of type function", callback);
    // Called outside the promise chain, so that a throwing callback is an uncaught exception, as in Node.
    new Promise((resolve) => resolve(work(...(args as Args)))).then(
      (value) => queueMicrotask(() => callback(null, value)),
      (error) => queueMicrotask(() => callback(error)),
    );
  };
}
