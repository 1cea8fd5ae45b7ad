import { abortError } from "../internal/errors.ts";
import { type Timer, timers } from "../internal/globals.ts";

interface TimerOptions {
  signal?: AbortSignal;
  ref?: boolean;
}

function wait(
  start: (fire: () => void) => Timer,
  clear: (timer: Timer) => void,
  { signal, ref }: TimerOptions = {},
): Promise<void> {
  return new Promise((resolve, reject) => {
    if (signal?.aborted) throw abortError(signal);
    const timer = start(() => {
      signal?.removeEventListener("abort", abort);
      resolve();
    });
    function abort(): void {
      clear(timer);
      reject(abortError(signal!));
    }
    signal?.addEventListener("abort", abort, { once: true });
    if (ref === false) timer.unref();
  });
}

async function setTimeout<Value>(delayMs?: number, value?: Value, options?: TimerOptions): Promise<Value | undefined> {
  await wait((fire) => timers.setTimeout(fire, delayMs), timers.clearTimeout, options);
  return value;
}

async function setImmediate<Value>(value?: Value, options?: TimerOptions): Promise<Value | undefined> {
  await wait(timers.setImmediate, timers.clearImmediate, options);
  return value;
}

async function* setInterval(delayMs = 1, value?: unknown, options?: TimerOptions): AsyncGenerator<unknown> {
  // Counted from the start, so that the time the consumer takes does not add up.
  for (let dueMs = performance.now() + delayMs; ; dueMs += delayMs) {
    yield await setTimeout(Math.max(Math.ceil(dueMs - performance.now()), 0), value, options);
  }
}

const scheduler = {
  wait: (delayMs: number, options?: TimerOptions): Promise<unknown> => setTimeout(delayMs, undefined, options),
  yield: (): Promise<unknown> => setImmediate(),
};

export = { setTimeout, setImmediate, setInterval, scheduler };
