// Timers. The runner does the waiting, so that it knows which runs are computing and which are not.

type Callback = (...args: unknown[]) => void;

const now: () => number = () => performance.now();

/** Latest first, so that the next one comes off the end. */
const queue: Timer[] = [];
const byId = new Map<number, Timer>();
let lastId = 0;

/** Node's kind of handle, which also works as the Web's number. */
class Timer {
  readonly id: number = ++lastId;
  dueAt = 0;

  constructor(
    readonly fire: () => void,
    readonly delayMs: number,
    readonly repeats: boolean,
  ) {}

  refresh(): this {
    clear(this);
    this.dueAt = now() + this.delayMs;
    let [low, high] = [0, queue.length];
    while (low < high) {
      const middle = (low + high) >>> 1;
      if (queue[middle].dueAt > this.dueAt) low = middle + 1;
      else high = middle;
    }
    queue.splice(low, 0, this);
    byId.set(this.id, this);
    return this;
  }

  // A run ends when its tool returns, whatever timers are left, so these change nothing.
  ref(): this {
    return this;
  }

  unref(): this {
    return this;
  }

  hasRef(): boolean {
    return true;
  }

  [Symbol.toPrimitive](): number {
    return this.id;
  }
}

function schedule(callback: Callback, delay: unknown, args: unknown[], repeats: boolean): Timer {
  if (typeof callback !== "function") throw new TypeError("A timer needs a function to call.");
  const delayMs = Math.min(Math.max(Number(delay) || 0, repeats ? 1 : 0), 2 ** 31);
  return new Timer(() => callback(...args), delayMs, repeats).refresh();
}

function clear(handle?: Timer | number): void {
  const timer = byId.get(Number(handle));
  if (timer === undefined) return;
  byId.delete(timer.id);
  queue.splice(queue.lastIndexOf(timer), 1);
}

export const timerGlobals = {
  setTimeout: (callback: Callback, delay?: number, ...args: unknown[]): Timer => schedule(callback, delay, args, false),
  setInterval: (callback: Callback, delay?: number, ...args: unknown[]): Timer => schedule(callback, delay, args, true),
  setImmediate: (callback: Callback, ...args: unknown[]): Timer => schedule(callback, 0, args, false),
  clearTimeout: clear,
  clearInterval: clear,
  clearImmediate: clear,
};

/** Milliseconds until the next timer, if there is one. */
export function nextTimerIn(): number | undefined {
  return queue.length === 0 ? undefined : Math.max(0, Math.ceil(queue[queue.length - 1].dueAt - now()));
}

export function fireNextTimer(): void {
  const timer = queue[queue.length - 1];
  if (timer.repeats) timer.refresh();
  else clear(timer);
  timer.fire();
}
