import { errorCode } from "./errors.ts";
import type { Task } from "./host-task.ts";

const NAMES_BY_CODE: Record<string, string> = {
  EACCES: "PermissionDenied",
  EBUSY: "Busy",
  ECONNREFUSED: "ConnectionRefused",
  ECONNRESET: "ConnectionReset",
  EEXIST: "AlreadyExists",
  EINTR: "Interrupted",
  EISDIR: "IsADirectory",
  ELOOP: "FilesystemLoop",
  ENOENT: "NotFound",
  ENOTDIR: "NotADirectory",
  EPERM: "PermissionDenied",
  EPIPE: "BrokenPipe",
  EROFS: "PermissionDenied",
  ERR_ACCESS_DENIED: "NotCapable",
  ETIMEDOUT: "TimedOut",
};

const OTHER_NAMES = `AddrInUse AddrNotAvailable BadResource ConnectionAborted Http InvalidData NetworkUnreachable
  NotConnected NotSupported UnexpectedEof WouldBlock WriteZero`.split(/\s+/);

function errorClass(name: string): typeof Error {
  const { [name]: Kind } = { [name]: class extends Error {} };
  Kind.prototype.name = name;
  return Kind as typeof Error;
}

export const errors: Record<string, typeof Error> = Object.fromEntries(
  [...Object.values(NAMES_BY_CODE), ...OTHER_NAMES].map((name) => [name, errorClass(name)]),
);

/** Changes the class of a failure in place, which keeps its code and its stack. */
export function* withDenoErrors<Result>(task: Task<Result>): Task<Result> {
  try {
    return yield* task;
  } catch (error) {
    const name = NAMES_BY_CODE[errorCode(error) ?? ""];
    throw name ? Object.setPrototypeOf(error, errors[name].prototype) : error;
  }
}
