import type { FileKind, HostCalls, HostReply } from "architect:native";
import { type Bytes, encodeOutput, toBuffer } from "./bytes.ts";
import { abortError, codedError, errorCode } from "./errors.ts";
import { constants, Dirent, Stats } from "./fs-entries.ts";
import { ask, type Task } from "./host-task.ts";
import { hostPath, type PathLike } from "./paths.ts";

export interface Options {
  encoding?: string | null;
  flag?: string;
  force?: boolean;
  recursive?: boolean;
  signal?: AbortSignal;
  throwIfNoEntry?: boolean;
  withFileTypes?: boolean;
}
type FileOp = Extract<keyof HostCalls, `fs_${string}`>;

export function optionsOf<Given extends Options>(given?: Given | string | null): Partial<Given> {
  const options = (typeof given === "string" ? { encoding: given } : (given ?? {})) as Partial<Given>;
  if (options.signal?.aborted) throw abortError(options.signal);
  return options;
}

/** A request whose failure carries the fields that Node's errors have. */
export function* request<Op extends FileOp>(
  syscall: string,
  op: Op,
  args: HostCalls[Op]["args"],
  bytes?: Uint8Array,
): Task<HostReply<HostCalls[Op]["value"]>> {
  try {
    return yield* ask(op, args, bytes);
  } catch (error) {
    throw Object.assign(error as Error, { syscall, path: args.path });
  }
}

function systemError(code: string, reason: string, syscall: string, path: string): Error {
  return Object.assign(codedError(code, `${code}: ${reason}, ${syscall} '${path}'`), { syscall, path });
}

/** Undefined when it cannot be told: the request that follows then reports why, or needs no right to read. */
function* kindOf(path: string): Task<FileKind | undefined> {
  try {
    return (yield* ask("fs_stat", { path, noFollow: true })).value.kind;
  } catch {
    return undefined;
  }
}

function* readFile(path: PathLike, options?: Options | string): Task<Bytes | string> {
  const { encoding } = optionsOf(options);
  return encodeOutput((yield* request("open", "fs_read", { path: hostPath(path) })).bytes, encoding);
}

export function* writeFile(path: PathLike, data: unknown, options?: Options | string): Task<void> {
  const { encoding, flag = "w" } = optionsOf(options);
  if (!/^[wa][xs]?\+?$/.test(flag)) {
    throw codedError("ERR_INVALID_ARG_VALUE", `The flag must be "w", "wx", "a" or "ax". Received ${flag}`, TypeError);
  }
  const args = { path: hostPath(path), append: flag.includes("a"), exclusive: flag.includes("x") };
  yield* request("open", "fs_write", args, toBuffer(data, encoding));
}

export function appendFile(path: PathLike, data: unknown, options?: Options | string): Task<void> {
  return writeFile(path, data, { flag: "a", ...optionsOf(options) });
}

function* readdir(path: PathLike, options?: Options | string): Task<(Dirent | string)[]> {
  const { recursive, withFileTypes } = optionsOf(options);
  const root = typeof path === "string" ? path : hostPath(path);
  const found: (Dirent | string)[] = [];
  const prefixes = [""];
  for (const prefix of prefixes) {
    const folder = prefix === "" ? root : `${root.replace(/\/$/, "")}/${prefix.slice(0, -1)}`;
    const { value: entries } = yield* request("scandir", "fs_list", { path: hostPath(folder) });
    for (const { name, kind } of entries.sort((left, right) => (left.name < right.name ? -1 : 1))) {
      found.push(withFileTypes ? new Dirent(kind, name, folder) : prefix + name);
      if (recursive && kind === "directory") prefixes.push(`${prefix}${name}/`);
    }
  }
  return found;
}

function* describe(syscall: "stat" | "lstat", path: PathLike, options?: Options): Task<Stats | undefined> {
  try {
    return new Stats(
      (yield* request(syscall, "fs_stat", { path: hostPath(path), noFollow: syscall === "lstat" })).value,
    );
  } catch (error) {
    if (options?.throwIfNoEntry === false && errorCode(error) === "ENOENT") return undefined;
    throw error;
  }
}

function* mkdir(path: PathLike, options?: Options): Task<void> {
  yield* request("mkdir", "fs_mkdir", { path: hostPath(path), recursive: Boolean(options?.recursive) });
}

function* mkdtemp(prefix: string): Task<string> {
  const path = prefix + crypto.randomUUID().slice(0, 6);
  yield* mkdir(path);
  return path;
}

function* rename(from: PathLike, to: PathLike): Task<void> {
  yield* request("rename", "fs_rename", { path: hostPath(from), to: hostPath(to) });
}

function* rm(target: PathLike, options?: Options): Task<void> {
  const path = hostPath(target);
  const recursive = Boolean(options?.recursive);
  if (!recursive && (yield* kindOf(path)) === "directory") {
    throw systemError("ERR_FS_EISDIR", "path is a directory", "rm", path);
  }
  try {
    yield* request("rm", "fs_remove", { path, recursive });
  } catch (error) {
    if (!options?.force || errorCode(error) !== "ENOENT") throw error;
  }
}

function* rmdir(target: PathLike, options?: Options): Task<void> {
  const path = hostPath(target);
  const kind = yield* kindOf(path);
  if (kind && kind !== "directory") throw systemError("ENOTDIR", "not a directory", "rmdir", path);
  yield* request("rmdir", "fs_remove", { path, recursive: Boolean(options?.recursive) });
}

function* unlink(target: PathLike): Task<void> {
  const path = hostPath(target);
  if ((yield* kindOf(path)) === "directory") {
    throw systemError("EISDIR", "illegal operation on a directory", "unlink", path);
  }
  yield* request("unlink", "fs_remove", { path });
}

function* copyFile(from: PathLike, to: PathLike, mode = 0): Task<void> {
  yield* writeFile(to, yield* readFile(from), { flag: mode & constants.COPYFILE_EXCL ? "wx" : "w" });
}

/** Checks only that the path can be seen: whether it may be written is known when writing. */
export function* access(path: PathLike): Task<void> {
  yield* request("access", "fs_stat", { path: hostPath(path) });
}

export const operations: Record<string, (...args: never[]) => Task<unknown>> = {
  access,
  appendFile,
  copyFile,
  lstat: (path: PathLike, options?: Options) => describe("lstat", path, options),
  mkdir,
  mkdtemp,
  readdir,
  readFile,
  rename,
  rm,
  rmdir,
  stat: (path: PathLike, options?: Options) => describe("stat", path, options),
  unlink,
  writeFile,
};
