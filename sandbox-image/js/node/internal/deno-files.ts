import type { FileKind } from "architect:native";
import { withDenoErrors } from "./deno-errors.ts";
import { Stats } from "./fs-entries.ts";
import { request } from "./fs-operations.ts";
import { runAsync, runSync, type Task } from "./host-task.ts";
import { hostPath, type PathLike } from "./paths.ts";

interface Options {
  append?: boolean;
  create?: boolean;
  createNew?: boolean;
  recursive?: boolean;
  signal?: AbortSignal;
}

function flagsOf(kind: FileKind): object {
  return { isFile: kind === "file", isDirectory: kind === "directory", isSymlink: kind === "symlink" };
}

function* readFile(path: PathLike, options?: Options): Task<Uint8Array> {
  options?.signal?.throwIfAborted();
  return (yield* request("open", "fs_read", { path: hostPath(path) })).bytes;
}

function* readTextFile(path: PathLike, options?: Options): Task<string> {
  return new TextDecoder("utf-8", { ignoreBOM: true }).decode(yield* readFile(path, options));
}

function* writeFile(path: PathLike, data: Uint8Array, options: Options = {}): Task<void> {
  if (!(data instanceof Uint8Array)) throw new TypeError("The data must be a Uint8Array. For text, use writeTextFile.");
  options.signal?.throwIfAborted();
  if (options.create === false && !options.createNew) yield* describe("stat", path);
  const args = { path: hostPath(path), append: Boolean(options.append), exclusive: Boolean(options.createNew) };
  yield* request("open", "fs_write", args, data);
}

function writeTextFile(path: PathLike, text: string, options?: Options): Task<void> {
  return writeFile(path, new TextEncoder().encode(text), options);
}

function* describe(syscall: "stat" | "lstat", path: PathLike): Task<object> {
  const { value } = yield* request(syscall, "fs_stat", { path: hostPath(path), noFollow: syscall === "lstat" });
  const { size, mode } = new Stats(value);
  const mtime = new Date(value.mtimeMs);
  return { ...flagsOf(value.kind), size, mode, mtime, atime: null, birthtime: null, ctime: null };
}

function* listFolder(path: PathLike): Task<object[]> {
  const { value: entries } = yield* request("readdir", "fs_list", { path: hostPath(path) });
  return entries.map(({ name, kind }) => ({ name, ...flagsOf(kind) }));
}

function* mkdir(path: PathLike, options?: Options): Task<void> {
  yield* request("mkdir", "fs_mkdir", { path: hostPath(path), recursive: Boolean(options?.recursive) });
}

function* remove(path: PathLike, options?: Options): Task<void> {
  yield* request("remove", "fs_remove", { path: hostPath(path), recursive: Boolean(options?.recursive) });
}

function* rename(from: PathLike, to: PathLike): Task<void> {
  yield* request("rename", "fs_rename", { path: hostPath(from), to: hostPath(to) });
}

function* copyFile(from: PathLike, to: PathLike): Task<void> {
  yield* writeFile(to, yield* readFile(from));
}

const OPERATIONS: Record<string, (...args: never[]) => Task<unknown>> = {
  copyFile,
  lstat: (path: PathLike) => describe("lstat", path),
  mkdir,
  readFile,
  readTextFile,
  remove,
  rename,
  stat: (path: PathLike) => describe("stat", path),
  writeFile,
  writeTextFile,
};

/** The asynchronous form of a write also takes a ReadableStream. */
function acceptingStreams(write: (path: PathLike, data: never, options?: Options) => Task<void>): unknown {
  return async (path: PathLike, data: unknown, options?: Options): Promise<void> => {
    if (!Object(data)[Symbol.asyncIterator]) return runAsync(withDenoErrors(write(path, data as never, options)));
    await runAsync(withDenoErrors(writeTextFile(path, "", options)));
    const appending = { append: true, signal: options?.signal };
    for await (const chunk of data as AsyncIterable<never>)
      await runAsync(withDenoErrors(write(path, chunk, appending)));
  };
}

export const files: Record<string, unknown> = {
  async *readDir(path: PathLike): AsyncGenerator<object> {
    yield* await runAsync(withDenoErrors(listFolder(path)));
  },
  readDirSync: (path: PathLike): Iterable<object> => runSync(withDenoErrors(listFolder(path))).values(),
};
for (const [name, operation] of Object.entries(OPERATIONS)) {
  files[name] = async (...args: never[]): Promise<unknown> => runAsync(withDenoErrors(operation(...args)));
  files[`${name}Sync`] = (...args: never[]): unknown => runSync(withDenoErrors(operation(...args)));
}
files.writeFile = acceptingStreams(writeFile);
files.writeTextFile = acceptingStreams(writeTextFile);
