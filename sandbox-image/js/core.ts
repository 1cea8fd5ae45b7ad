// What deno_core and the worker's Rust give this runtime. `main.ts` removes it from the tool's reach.

type Handle = object;

interface Ops {
  op_send(kind: number, id: number, text: string, bytes: Uint8Array): void;
  op_has_frame(): boolean;
  op_receive(): [kind: number, id: number, text: string, byteLength: number];
  op_receive_bytes(into: Uint8Array): void;
  op_random_bytes(into: Uint8Array): void;
  op_node_module_source(name: string): string | null;
  op_digest_new(name: string, key: Uint8Array | null): Handle;
  op_digest_update(hasher: Handle, data: Uint8Array): void;
  op_digest_output(hasher: Handle): Uint8Array;
  op_digest_copy(hasher: Handle): Handle;
  op_sqlite_open(image: Uint8Array): Handle;
  op_sqlite_exec(database: Handle, sql: string): void;
  op_sqlite_query(database: Handle, sql: string, paramsJson: string): string;
  op_compression_new(format: string, isDecoder: boolean): Handle;
  op_compression_write(codec: Handle, chunk: Uint8Array): Uint8Array;
  op_compression_finish(codec: Handle, reportErrors: boolean): Uint8Array;
}

interface Core {
  ops: Ops;
  loadExtScript<Exports>(specifier: string): Exports;
  evalContext(source: string, specifier: string): [result: unknown, error: { thrown: unknown } | null];
  registerErrorBuilder(className: string, build: (message: string) => Error): void;
  setUnhandledPromiseRejectionHandler(handle: (promise: Promise<unknown>, reason: unknown) => boolean): void;
  setReportExceptionCallback(report: (error: unknown) => void): void;
}

export const core: Core = (globalThis as unknown as { Deno: { core: Core } }).Deno.core;
export const ops: Ops = { ...core.ops };

/** Defines a global as Web IDL does: writable, configurable and not enumerable. */
export function defineGlobal(name: string, value: unknown): void {
  Object.defineProperty(globalThis, name, { value, writable: true, configurable: true, enumerable: false });
}

/** The same, for a value that costs time and that most runs never use. */
export function defineLazyGlobal(name: string, load: () => unknown): void {
  const settle = (value: unknown): unknown => {
    defineGlobal(name, value);
    return value;
  };
  Object.defineProperty(globalThis, name, { get: () => settle(load()), set: settle, configurable: true });
}
