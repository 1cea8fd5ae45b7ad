import EventEmitter = require("events/events.js");
import { abortError } from "./internal/errors.ts";

type Source = EventEmitter | EventTarget;
type Listener = (...args: unknown[]) => void;

interface WaitOptions {
  signal?: AbortSignal;
  close?: string[];
}

/** Returns the function that removes the listener. */
function listen(source: Source, name: string, listener: Listener): () => void {
  if ("on" in source) {
    source.on(name, listener);
    return () => source.removeListener(name, listener);
  }
  source.addEventListener(name, listener);
  return () => source.removeEventListener(name, listener);
}

function on(source: Source, name: string, { signal, close = [] }: WaitOptions = {}): AsyncIterableIterator<unknown[]> {
  if (signal?.aborted) throw abortError(signal);
  const received: unknown[][] = [];
  const waiting: (() => void)[] = [];
  const failures: unknown[] = [];
  let isStopped = false;

  function stop(): void {
    isStopped = true;
    for (const remove of removers) remove();
    for (const wake of waiting.splice(0)) wake();
  }
  function fail(error: unknown): void {
    failures.push(error);
    stop();
  }
  function receive(...args: unknown[]): void {
    received.push(args);
    waiting.shift()?.();
  }

  const removers = [listen(source, name, receive), ...close.map((closer) => listen(source, closer, stop))];
  if (name !== "error" && "on" in source) removers.push(listen(source, "error", fail));
  if (signal) removers.push(listen(signal, "abort", () => fail(abortError(signal))));

  return {
    async next() {
      while (received.length === 0 && !isStopped) await new Promise<void>((wake) => waiting.push(wake));
      if (received.length > 0) return { done: false, value: received.shift()! };
      if (failures.length > 0) throw failures.shift();
      return { done: true, value: undefined };
    },
    async return() {
      stop();
      return { done: true, value: undefined };
    },
    [Symbol.asyncIterator]() {
      return this;
    },
  };
}

function once(source: Source, name: string, { signal }: WaitOptions = {}): Promise<unknown[]> {
  return new Promise((resolve, reject) => {
    if (signal?.aborted) throw abortError(signal);
    const removers: (() => void)[] = [];
    function settleOn(target: Source, event: string, settle: Listener): void {
      const remove = listen(target, event, (...args) => {
        for (const removeOne of removers) removeOne();
        settle(...args);
      });
      removers.push(remove);
    }
    settleOn(source, name, (...args) => resolve(args));
    if (name !== "error" && "on" in source) settleOn(source, "error", reject);
    if (signal) settleOn(signal, "abort", () => reject(abortError(signal)));
  });
}

function setMaxListeners(count: number, ...sources: Source[]): void {
  if (sources.length === 0) EventEmitter.defaultMaxListeners = count;
  for (const source of sources) if ("on" in source) source.setMaxListeners(count);
}

function getEventListeners(emitter: EventEmitter, name: string): unknown[] {
  return emitter.listeners(name);
}

Object.assign(EventEmitter, { on, once, setMaxListeners, getEventListeners });

export = EventEmitter;
