import { callSync } from "architect:native";

const variables: Record<string, string> = {};
let isLoaded = false;

function loaded(): Record<string, string> {
  if (!isLoaded) {
    Object.assign(variables, callSync("env_list", {}).value);
    isLoaded = true;
  }
  return variables;
}

/** Asks the broker on first use. Changes stay within the run. */
export const env: Record<string, string | undefined> = new Proxy(variables, {
  get: (_target, name) => Reflect.get(loaded(), name),
  set: (_target, name, value) => Reflect.set(loaded(), name, String(value)),
  has: (_target, name) => Reflect.has(loaded(), name),
  deleteProperty: (_target, name) => Reflect.deleteProperty(loaded(), name),
  ownKeys: () => Reflect.ownKeys(loaded()),
  getOwnPropertyDescriptor: (_target, name) => Reflect.getOwnPropertyDescriptor(loaded(), name),
});
