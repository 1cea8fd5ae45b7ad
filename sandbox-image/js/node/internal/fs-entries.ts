import type { FileKind, FileStat } from "architect:native";

export const constants = {
  F_OK: 0,
  X_OK: 1,
  W_OK: 2,
  R_OK: 4,
  COPYFILE_EXCL: 1,
  S_IFMT: 0o170000,
  S_IFREG: 0o100000,
  S_IFDIR: 0o040000,
  S_IFLNK: 0o120000,
};

const TYPE_BITS: Record<FileKind, number> = {
  file: constants.S_IFREG,
  directory: constants.S_IFDIR,
  symlink: constants.S_IFLNK,
  other: 0,
};

class Entry {
  readonly #kind: FileKind;

  constructor(kind: FileKind) {
    this.#kind = kind;
  }

  isFile(): boolean {
    return this.#kind === "file";
  }
  isDirectory(): boolean {
    return this.#kind === "directory";
  }
  isSymbolicLink(): boolean {
    return this.#kind === "symlink";
  }
  isBlockDevice(): boolean {
    return false;
  }
  isCharacterDevice(): boolean {
    return false;
  }
  isFIFO(): boolean {
    return false;
  }
  isSocket(): boolean {
    return false;
  }
}

export class Dirent extends Entry {
  constructor(
    kind: FileKind,
    readonly name: string,
    readonly parentPath: string,
  ) {
    super(kind);
  }

  get path(): string {
    return this.parentPath;
  }
}

export class Stats extends Entry {
  readonly size: number;
  readonly mode: number;

  constructor({ kind, size, mode, mtimeMs }: FileStat) {
    super(kind);
    this.size = size;
    this.mode = mode | TYPE_BITS[kind];
    // The broker reports one time, which stands in for the others.
    for (const name of ["atime", "mtime", "ctime", "birthtime"]) {
      Object.assign(this, { [name]: new Date(mtimeMs), [`${name}Ms`]: mtimeMs });
    }
  }
}
