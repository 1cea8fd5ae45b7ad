import type Stream from "readable-stream/lib/stream.js";
import { loadStream } from "./lazy.ts";

const STATE_NAMES = ["_readableState", "_writableState"];

/** A base class that turns into a stream, loading `stream`, only when a member that it lacks is read. */
export function lazyStreamClass(kind: "Transform" | "Writable", options?: Stream.Options): new () => object {
  class LazyStream {}

  function inheritFromStream(): object {
    const parent = loadStream()[kind].prototype;
    Object.setPrototypeOf(LazyStream.prototype, parent);
    return parent;
  }

  for (const name of STATE_NAMES) {
    Object.defineProperty(LazyStream.prototype, name, {
      get(this: object): unknown {
        inheritFromStream();
        for (const state of STATE_NAMES) Object.defineProperty(this, state, { value: undefined, writable: true });
        Reflect.apply(loadStream()[kind], this, [options]);
        return Reflect.get(this, name);
      },
    });
  }

  const tripwire: ProxyHandler<object> = {
    get(target, key, receiver): unknown {
      const isProbe = key === "then" || key in target || (typeof key === "symbol" && key !== Symbol.asyncIterator);
      return Reflect.get(isProbe ? target : inheritFromStream(), key, receiver);
    },
    getPrototypeOf: inheritFromStream,
  };
  Object.setPrototypeOf(LazyStream.prototype, new Proxy({}, tripwire));
  return LazyStream;
}
