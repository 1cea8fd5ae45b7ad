// QuickJS has no locale data, and its stand-ins answer wrongly. A tool is better served by an error.
import { defineGlobal } from "./core.ts";

const LOCALE_METHODS: [object, string[]][] = [
  [Number.prototype, ["toLocaleString"]],
  [BigInt.prototype, ["toLocaleString"]],
  [Date.prototype, ["toLocaleString", "toLocaleDateString", "toLocaleTimeString"]],
  [String.prototype, ["localeCompare", "toLocaleLowerCase", "toLocaleUpperCase"]],
];

/** A plain function, so that it can be called with `new`. */
function refusal(name: string): () => never {
  return function () {
    throw new TypeError(`${name} needs locale data, which this QuickJS build of Architect lacks. Use the V8 build.`);
  };
}

export function refuseLocales(): void {
  for (const [prototype, names] of LOCALE_METHODS) {
    for (const name of names) Object.defineProperty(prototype, name, { value: refusal(name) });
  }
  const member = (_: object, name: string | symbol): unknown =>
    typeof name === "string" ? refusal(`Intl.${name}`) : undefined;
  defineGlobal("Intl", new Proxy({}, { get: member }));
}
