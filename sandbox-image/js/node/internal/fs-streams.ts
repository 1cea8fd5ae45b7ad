import type Stream from "readable-stream/lib/stream.js";
import { Buffer } from "../buffer.ts";
import { toBuffer } from "./bytes.ts";
import { appendFile, type Options, optionsOf, request, writeFile } from "./fs-operations.ts";
import { runAsync } from "./host-task.ts";
import { loadStream } from "./lazy.ts";
import { hostPath, type PathLike } from "./paths.ts";

interface StreamOptions extends Options {
  flags?: string;
  start?: number;
  end?: number;
  highWaterMark?: number;
}

const CHUNK_BYTES = 64 * 1024;

function close(this: Stream & Partial<Stream.Writable>, callback?: Stream.Done): void {
  if (callback) loadStream().finished(this, {}, () => callback());
  if (!this.end) this.destroy();
  else if (!this.writableEnded) this.end();
}

function announceOpen(stream: Stream): void {
  stream.emit("open");
  stream.emit("ready");
}

export function createReadStream(target: PathLike, options?: StreamOptions | string): Stream.Readable {
  const { encoding, signal, start = 0, end = Infinity, highWaterMark = CHUNK_BYTES } = optionsOf(options);
  const path = hostPath(target);
  const { Readable } = loadStream();
  const stream = Object.assign(new Readable({ encoding, signal, highWaterMark, construct, read }), {
    path,
    bytesRead: 0,
    close,
  });

  function construct(done: Stream.Done): void {
    runAsync(request("open", "fs_read", { path, length: 0 })).then(() => {
      done();
      announceOpen(stream);
    }, done);
  }

  function read(size: number): void {
    const offset = start + stream.bytesRead;
    const length = Math.min(size, end + 1 - offset);
    if (length <= 0) return void stream.push(null);
    runAsync(request("read", "fs_read", { path, offset, length })).then(
      ({ bytes }) => {
        stream.bytesRead += bytes.length;
        stream.push(bytes.length > 0 ? toBuffer(bytes) : null);
      },
      (error) => stream.destroy(error),
    );
  }
  return stream;
}

export function createWriteStream(target: PathLike, options?: StreamOptions | string): Stream.Writable {
  const { encoding, signal, flags = "w", highWaterMark = CHUNK_BYTES } = optionsOf(options);
  const path = hostPath(target);
  const { Writable } = loadStream();
  const writable = new Writable({ defaultEncoding: encoding ?? "utf8", signal, highWaterMark, construct, writev });
  const stream = Object.assign(writable, { path, bytesWritten: 0, close });

  function construct(done: Stream.Done): void {
    runAsync(writeFile(path, "", { flag: flags })).then(() => {
      done();
      announceOpen(stream);
    }, done);
  }

  function writev(entries: { chunk: Uint8Array }[], done: Stream.Done): void {
    const bytes = Buffer.concat(entries.map(({ chunk }) => chunk));
    runAsync(appendFile(path, bytes)).then(() => {
      stream.bytesWritten += bytes.length;
      done();
    }, done);
  }
  return stream;
}
