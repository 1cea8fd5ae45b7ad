// The last frame of a run. The worker exits as soon as it has sent one.
import { Kind, send } from "./channel.ts";
import { inspect } from "./console.ts";

const MAX_MESSAGE_CHARS = 32 * 1024;
/** How V8 and QuickJS say that the memory cap stopped an allocation. */
const OUT_OF_MEMORY =
  /^(Array buffer allocation failed|out of memory|(WebAssembly|\w*ArrayBuffer).*(Out of memory|could not allocate))/;
const { stringify } = JSON;

export function succeed(json: string): void {
  send(Kind.Done, json);
}

export function describe(thrown: unknown): string {
  if (!(thrown instanceof Error)) return typeof thrown === "string" ? thrown : inspect(thrown);
  const text = thrown.name === "Error" && thrown.message ? `${thrown.message}` : `${thrown.name}: ${thrown.message}`;
  return thrown.cause instanceof Error && !text.includes(thrown.cause.message)
    ? `${text} (caused by ${thrown.cause.message})`
    : text;
}

export function fail(thrown?: unknown): never {
  if (thrown instanceof Error && thrown.name !== "Error" && OUT_OF_MEMORY.test(thrown.message))
    send(Kind.OutOfMemory, "");
  const message = describe(thrown).slice(0, MAX_MESSAGE_CHARS).toWellFormed();
  const stack = thrown instanceof Error ? `${thrown.stack}`.slice(-MAX_MESSAGE_CHARS).toWellFormed() : "";
  send(Kind.Failed, stringify({ message, stack }));
  throw thrown;
}
