// The parts of the npm packages that our code touches. @types/node would also declare globals that the worker lacks.

declare module "buffer/index.js" {
  export interface Buffer extends Uint8Array<ArrayBuffer> {
    toString(encoding?: string, start?: number, end?: number): string;
    write(text: string, ...rest: unknown[]): number;
  }
  export const Buffer: {
    prototype: Buffer;
    from(value: unknown, encodingOrOffset?: string | number, length?: number): Buffer;
    alloc(size: number): Buffer;
    concat(parts: Uint8Array[], length?: number): Buffer;
    byteLength(value: unknown, encoding?: string): number;
    isEncoding(encoding: unknown): boolean;
    isBuffer(value: unknown): value is Buffer;
  };
  export const SlowBuffer: unknown;
  export const INSPECT_MAX_BYTES: number;
  export const kMaxLength: number;
}

declare module "events/events.js" {
  class EventEmitter {
    on(name: string | symbol, listener: (...args: never[]) => void): this;
    once(name: string | symbol, listener: (...args: never[]) => void): this;
    removeListener(name: string | symbol, listener: (...args: never[]) => void): this;
    emit(name: string | symbol, ...args: unknown[]): boolean;
    listeners(name: string | symbol): unknown[];
    setMaxListeners(count: number): this;
    static defaultMaxListeners: number;
  }
  export = EventEmitter;
}

declare module "readable-stream/lib/stream.js" {
  import EventEmitter = require("events/events.js");

  class Stream extends EventEmitter {
    destroyed: boolean;
    destroy(error?: unknown): this;
  }
  namespace Stream {
    type Done = (error?: unknown) => void;
    interface Options {
      objectMode?: boolean;
      highWaterMark?: number;
      encoding?: string | null;
      defaultEncoding?: string;
      signal?: AbortSignal;
      autoDestroy?: boolean;
      construct?(done: Done): void;
      read?(size: number): void;
      write?(chunk: Uint8Array, encoding: string, done: Done): void;
      writev?(entries: { chunk: Uint8Array }[], done: Done): void;
      final?(done: Done): void;
      transform?(chunk: Uint8Array, encoding: string, done: Done): void;
      flush?(done: Done): void;
      destroy?(error: unknown, done: Done): void;
    }
    class Readable extends Stream {
      constructor(options?: Options);
      readableObjectMode: boolean;
      readableFlowing: boolean | null;
      push(chunk: unknown): boolean;
      pause(): this;
      resume(): this;
      [Symbol.asyncIterator](): AsyncIterator<unknown>;
    }
    class Writable extends Stream {
      constructor(options?: Options);
      writableEnded: boolean;
      write(chunk: unknown, done?: Done): boolean;
      end(done?: Done): this;
    }
    class Duplex extends Readable {
      writableEnded: boolean;
      write: Writable["write"];
      end(done?: Done): this;
    }
    class Transform extends Duplex {}
    function finished(stream: Stream, options: { readable?: boolean; writable?: boolean }, done: Done): () => void;
    const promises: object;
  }
  export = Stream;
}

declare module "string_decoder/lib/string_decoder.js" {
  export interface StringDecoder {
    encoding: string;
    write(bytes: ArrayBufferView | string): string;
    end(bytes?: ArrayBufferView | string): string;
  }
  export function StringDecoder(this: StringDecoder, encoding?: string): void;
}

declare module "path-browserify" {
  const path: {
    resolve(...parts: string[]): string;
    format(parts: { ext?: string }): string;
    parse(name: string): object;
    basename(name: string, suffix?: string): string;
    dirname(name: string): string;
    extname(name: string): string;
    isAbsolute(name: string): boolean;
    join(...parts: string[]): string;
    normalize(name: string): string;
    relative(from: string, to: string): string;
  };
  export = path;
}

declare module "util/util.js" {
  export const types: Record<string, (value: unknown) => boolean>;
  export const callbackify: unknown;
  export const inherits: unknown;
}

declare module "assert/build/assert.js" {
  const assert: { strict: object };
  export = assert;
}

declare module "url/url.js" {
  export function format(url: unknown): string;
  export const parse: unknown;
  export const resolve: unknown;
  export const resolveObject: unknown;
  export const Url: unknown;
}
