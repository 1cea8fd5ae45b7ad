/** What the runtime offers to the `node:` modules. Tools cannot import it. */
declare module "architect:native" {
  export type DigestName = "md5" | "sha1" | "sha224" | "sha256" | "sha384" | "sha512" | "sha3-256" | "sha3-512";

  export interface Digest {
    update(data: Uint8Array): void;
    /** The digest of everything so far. The state stays usable. */
    digest(): Uint8Array;
    copy(): Digest;
  }
  /** A hash, or an HMAC when `key` is given. */
  export function createDigest(name: DigestName, key?: Uint8Array): Digest;

  export type CodecFormat = "gzip" | "deflate" | "deflate-raw" | "brotli";
  /** Both methods throw a TypeError on corrupt input. */
  export interface Codec {
    write(chunk: Uint8Array): Uint8Array;
    finish(): Uint8Array;
  }
  export function createCodec(format: CodecFormat, direction: "compress" | "decompress"): Codec;

  /** Deno's formatters, which `console` uses too. */
  export function inspect(
    value: unknown,
    options?: { depth?: number; breakLength?: number; compact?: boolean },
  ): string;
  export function format(args: unknown[]): string;

  /** As JSON. A BLOB is `{hex}`, and an integer that a number cannot hold exactly is `{bigint}`, in decimal. */
  export type SqlValue = null | number | string | { hex: string } | { bigint: string };
  /** SQLite, in the run's own memory. Every method throws an Error with SQLite's message. */
  export interface Database {
    /** Any number of statements. */
    exec(sql: string): void;
    /** One statement. Names are given with their prefix (`:id`), or without. */
    query(
      sql: string,
      positional: SqlValue[],
      named: Record<string, SqlValue>,
    ): { columns: string[]; rows: SqlValue[][]; changes: number; lastInsertRowid: SqlValue };
  }
  /** An empty database or, given the bytes of a database file, a copy of it. */
  export function openDatabase(image?: Uint8Array): Database;

  export type FileKind = "file" | "directory" | "symlink" | "other";
  export interface FileStat {
    kind: FileKind;
    size: number;
    mtimeMs: number;
    mode: number;
  }

  /** Requests to the broker: each has arguments and a value, and may carry bytes either way. */
  export interface HostCalls {
    /** Replies with the file's bytes. Without `length` it reads to the end. */
    fs_read: { args: { path: string; offset?: number; length?: number }; value: null };
    fs_write: { args: { path: string; append?: boolean; exclusive?: boolean }; value: null };
    fs_list: { args: { path: string }; value: { name: string; kind: FileKind }[] };
    fs_stat: { args: { path: string; noFollow?: boolean }; value: FileStat };
    fs_mkdir: { args: { path: string; recursive?: boolean }; value: null };
    fs_rename: { args: { path: string; to: string }; value: null };
    /** Removes a file or an empty folder; with `recursive`, a whole folder. */
    fs_remove: { args: { path: string; recursive?: boolean }; value: null };
    /**
     * Runs a program, with no shell. The bytes sent are its stdin; the bytes returned are stdout, then stderr.
     * A program killed by signal N has code 128 + N.
     */
    exec: {
      args: { command: string; args: string[]; cwd?: string; env?: Record<string, string>; timeoutMs?: number };
      value: { code: number; stdoutLength: number };
    };
    /** What relative paths start from. */
    cwd: { args: Record<string, never>; value: string };
    env_get: { args: { name: string }; value: string | null };
    /** Every variable that the tool may read; empty without an `env` capability. */
    env_list: { args: Record<string, never>; value: Record<string, string> };
  }

  export interface HostReply<Value> {
    value: Value;
    bytes: Uint8Array;
  }
  /** Fails with an Error whose `code` is an errno name such as "ENOENT", or "ERR_ACCESS_DENIED" for a refusal. */
  export function call<Op extends keyof HostCalls>(
    op: Op,
    args: HostCalls[Op]["args"],
    bytes?: Uint8Array,
  ): Promise<HostReply<HostCalls[Op]["value"]>>;
  /** As `call`, but blocks the run until the answer arrives. */
  export function callSync<Op extends keyof HostCalls>(
    op: Op,
    args: HostCalls[Op]["args"],
    bytes?: Uint8Array,
  ): HostReply<HostCalls[Op]["value"]>;

  /** Ends the run: code 0 with the result `null`, any other as a failure. */
  export function exit(code: number): never;
}
