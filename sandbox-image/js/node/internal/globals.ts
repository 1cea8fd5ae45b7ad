export interface Timer {
  unref(): void;
}

/** The runtime's timers, which have Node's shape rather than the web's. */
export const timers = globalThis as unknown as {
  setTimeout(callback: () => void, delayMs?: number): Timer;
  clearTimeout(timer: Timer): void;
  setImmediate(callback: () => void): Timer;
  clearImmediate(timer: Timer): void;
};
