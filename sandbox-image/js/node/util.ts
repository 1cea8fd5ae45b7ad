import * as native from "architect:native";
import { callbackify, inherits, types } from "util/util.js";
import { PROMISIFY_CUSTOM } from "./internal/callbacks.ts";
import { invalidType } from "./internal/errors.ts";
import { withGlobals } from "./internal/lazy.ts";

declare const require: <Exports>(specifier: string) => Exports;

type AnyFunction = ((...args: unknown[]) => unknown) & { [PROMISIFY_CUSTOM]?: AnyFunction };
type InspectOptions = { depth?: number | null; breakLength?: number; compact?: boolean };

const loadTimers = (): Record<string, AnyFunction> => require("./timers/promises.ts");

/** The package's version does not know Node's registered symbol, nor the timers. */
function promisify(original: AnyFunction): AnyFunction {
  if (typeof original !== "function") throw invalidType("original", "of type function", original);
  const timerName = ["setTimeout", "setImmediate"].find((name) => Reflect.get(globalThis, name) === original);
  const custom = timerName ? loadTimers()[timerName] : original[PROMISIFY_CUSTOM];
  if (custom) return custom;
  function promisified(this: unknown, ...args: unknown[]): Promise<unknown> {
    return new Promise((resolve, reject) => {
      original.call(this, ...args, (error: unknown, value: unknown) => (error ? reject(error) : resolve(value)));
    });
  }
  return Object.defineProperty(promisified, PROMISIFY_CUSTOM, { value: promisified });
}
promisify.custom = PROMISIFY_CUSTOM;

function inspect(value: unknown, options?: InspectOptions | boolean, legacyDepth: number | null = 2): string {
  const { depth = legacyDepth, ...rest }: InspectOptions = typeof options === "object" && options ? options : {};
  return native.inspect(value, { ...rest, depth: depth ?? Infinity });
}
inspect.custom = Symbol.for("nodejs.util.inspect.custom");
inspect.defaultOptions = {};

function isDeepStrictEqual(left: unknown, right: unknown): boolean {
  const comparisons = require<{
    isDeepStrictEqual: typeof isDeepStrictEqual;
  }>("assert/build/internal/util/comparisons.js");
  return comparisons.isDeepStrictEqual(left, right);
}

function parseArgs(config?: object): object {
  return require<{ parseArgs: typeof parseArgs }>("@pkgjs/parseargs").parseArgs(config);
}

function stripVTControlCharacters(text: string): string {
  // oxlint-disable-next-line no-control-regex -- control characters are what it removes
  return text.replace(/\x1b\][^\x07\x1b]*(?:\x07|\x1b\\)|(?:\x1b\[|\x9b)[0-?]*[ -/]*[@-~]/g, "");
}

const debuglog = (): (() => void) => Object.assign(() => {}, { enabled: false });

const util = {
  callbackify,
  debug: debuglog,
  debuglog,
  deprecate: <Value>(deprecated: Value): Value => deprecated,
  format: (...args: unknown[]): string => native.format(args),
  formatWithOptions: (_options: unknown, ...args: unknown[]): string => native.format(args),
  inherits,
  inspect,
  isArray: Array.isArray,
  isDeepStrictEqual,
  parseArgs,
  promisify,
  stripVTControlCharacters,
  // Output never goes to a terminal, and Node then leaves text unstyled too.
  styleText: (_style: unknown, text: string): string => text,
  // The package's versions of these throw.
  types: {
    ...types,
    isProxy: (): boolean => false,
    isExternal: (): boolean => false,
    isModuleNamespaceObject: (value: unknown): boolean => Object.prototype.toString.call(value) === "[object Module]",
  },
};
withGlobals(util, ["TextEncoder", "TextDecoder"]);

export = util;
