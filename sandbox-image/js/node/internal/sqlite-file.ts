// A database file is opened as a copy in memory, which must neither lose a write nor give stale rows.
import { callSync, type Database, openDatabase } from "architect:native";
import { type CodedError, codedError, errorCode } from "./errors.ts";

const ADVICE =
  "node:sqlite reads a copy of an existing file. To create, change or share a database, use the global sql() with an sql:write capability.";
const WRITE_VERSION_OFFSET = 18;
const WAL_VERSION = 2;

const refusal = (reason: string): CodedError => codedError("ERR_SQLITE_ERROR", `${reason} ${ADVICE}`);

/** "unknown" if the log's place is not granted, or is beside the target of a link. */
function logState(path: string): "empty" | "pending" | "unknown" {
  try {
    if (callSync("fs_stat", { path, noFollow: true }).value.kind === "symlink") return "unknown";
    return callSync("fs_stat", { path: `${path}-wal` }).value.size > 0 ? "pending" : "empty";
  } catch (error) {
    return errorCode(error) === "ENOENT" ? "empty" : "unknown";
  }
}

function readImage(path: string): Uint8Array {
  try {
    return callSync("fs_read", { path }).bytes;
  } catch (error) {
    if (errorCode(error) === "ENOENT") throw refusal(`The database file ${path} does not exist.`);
    throw Object.assign(error as Error, { message: `${(error as Error).message} ${ADVICE}` });
  }
}

function refusingWrites<Result>(sql: string, run: () => Result): Result {
  if (/\bpragma\b[^]*\bquery_only\b/i.test(sql)) throw refusal("PRAGMA query_only must stay on.");
  try {
    return run();
  } catch (error) {
    throw (error as Error).message.includes("readonly database") ? refusal("This database is read-only.") : error;
  }
}

export function openFileCopy(path: string): Database {
  const log = logState(path);
  if (log === "pending") throw refusal(`${path}-wal holds changes that a copy would miss.`);
  const image = readImage(path);
  if (log === "unknown" && image[WRITE_VERSION_OFFSET] === WAL_VERSION) {
    throw refusal(`${path} may have newer rows in a -wal file, which cannot be checked from here.`);
  }
  const copy = openDatabase(image);
  copy.exec("PRAGMA query_only = ON");
  return {
    exec: (sql) => refusingWrites(sql, () => copy.exec(sql)),
    query: (sql, ...values) => refusingWrites(sql, () => copy.query(sql, ...values)),
  };
}
