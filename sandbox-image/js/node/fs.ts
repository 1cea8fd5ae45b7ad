import { PROMISIFY_CUSTOM, withCallback } from "./internal/callbacks.ts";
import { unavailable } from "./internal/errors.ts";
import { constants, Dirent, Stats } from "./internal/fs-entries.ts";
import { access, appendFile, operations, type Options, optionsOf, writeFile } from "./internal/fs-operations.ts";
import { createReadStream, createWriteStream } from "./internal/fs-streams.ts";
import { runAsync, runSync, type Task } from "./internal/host-task.ts";
import type { PathLike } from "./internal/paths.ts";

const NOT_BROKERED = [
  "chmod",
  "chown",
  "cp",
  "glob",
  "link",
  "open",
  "opendir",
  "readlink",
  "realpath",
  "symlink",
  "truncate",
  "utimes",
];
const ADVICE = `Use ${Object.keys(operations).join(", ")}, createReadStream or createWriteStream.`;

function* checkExists(path: PathLike): Task<boolean> {
  try {
    yield* access(path);
    return true;
  } catch {
    return false;
  }
}

function exists(path: PathLike, callback: (found: boolean) => void): void {
  void runAsync(checkExists(path)).then(callback);
}
Object.assign(exists, { [PROMISIFY_CUSTOM]: (path: PathLike): Promise<boolean> => runAsync(checkExists(path)) });

/** The promise form also takes streams and other iterables. */
async function writeFileOrChunks(path: PathLike, data: unknown, options?: Options | string): Promise<void> {
  const isObject = typeof data === "object" && data !== null && !ArrayBuffer.isView(data);
  if (!isObject || !(Symbol.asyncIterator in data || Symbol.iterator in data)) {
    return runAsync(writeFile(path, data, options));
  }
  const { encoding, signal } = optionsOf(options);
  // The file is opened by the first chunk, so that the source has a listener for its errors from the start.
  let isOpen = false;
  for await (const chunk of data as AsyncIterable<unknown>) {
    await runAsync(isOpen ? appendFile(path, chunk, { encoding, signal }) : writeFile(path, chunk, options));
    isOpen = true;
  }
  if (!isOpen) await runAsync(writeFile(path, "", options));
}

const promises: Record<string, unknown> = { ...unavailable("fs", [...NOT_BROKERED, "watch"], ADVICE), constants };
const fs = {
  ...unavailable("fs", [...NOT_BROKERED.flatMap((name) => [name, `${name}Sync`]), "watch"], ADVICE),
  constants,
  promises,
  Dirent,
  Stats,
  createReadStream,
  createWriteStream,
  exists,
  existsSync: (path: PathLike): boolean => runSync(checkExists(path)),
};

for (const [name, operation] of Object.entries(operations)) {
  const promised = async (...args: never[]): Promise<unknown> => runAsync(operation(...args));
  promises[name] = promised;
  Object.assign(fs, {
    [name]: withCallback(promised),
    [`${name}Sync`]: (...args: never[]): unknown => runSync(operation(...args)),
  });
}
promises.writeFile = writeFileOrChunks;

export = fs;
