import { type Database, openDatabase } from "architect:native";
import { codedError } from "./internal/errors.ts";
import { hostPath, type PathLike } from "./internal/paths.ts";
import { openFileCopy } from "./internal/sqlite-file.ts";
import { fromSqlValue, toSqlValue, type Value } from "./internal/sqlite-values.ts";

type Row = Record<string, Value> | Value[];
type Answer = ReturnType<Database["query"]>;

interface Options {
  enableForeignKeyConstraints?: boolean;
  open?: boolean;
  readBigInts?: boolean;
  returnArrays?: boolean;
}

const DISPOSE: symbol = Symbol.dispose ?? Symbol.for("Symbol.dispose");

function withSqliteCode<Result>(work: () => Result): Result {
  try {
    return work();
  } catch (error) {
    throw "code" in (error as Error) ? error : Object.assign(error as Error, { code: "ERR_SQLITE_ERROR" });
  }
}

class StatementSync {
  readonly #connection: () => Database;
  #readsBigInts: boolean;
  #returnsArrays: boolean;
  #allowsUnknownNames = false;

  constructor(
    connection: () => Database,
    readonly sourceSQL: string,
    options: Options,
  ) {
    this.#connection = connection;
    this.#readsBigInts = Boolean(options.readBigInts);
    this.#returnsArrays = Boolean(options.returnArrays);
  }

  run(...values: unknown[]): { changes: Value; lastInsertRowid: Value } {
    const { changes, lastInsertRowid } = this.#query(values);
    return {
      changes: fromSqlValue(changes, this.#readsBigInts),
      lastInsertRowid: fromSqlValue(lastInsertRowid, this.#readsBigInts || typeof lastInsertRowid === "object"),
    };
  }

  get(...values: unknown[]): Row | undefined {
    return this.iterate(...values).next().value;
  }

  all(...values: unknown[]): Row[] {
    return [...this.iterate(...values)];
  }

  iterate(...values: unknown[]): Generator<Row, undefined> {
    return this.#rowsOf(this.#query(values));
  }

  setReadBigInts(isEnabled: boolean): void {
    this.#readsBigInts = isEnabled;
  }

  setReturnArrays(isEnabled: boolean): void {
    this.#returnsArrays = isEnabled;
  }

  setAllowUnknownNamedParameters(isEnabled: boolean): void {
    this.#allowsUnknownNames = isEnabled;
  }

  /** Names without their prefix are always accepted. */
  setAllowBareNamedParameters(): void {}

  *#rowsOf({ columns, rows }: Answer): Generator<Row, undefined> {
    for (const row of rows) {
      const cells = row.map((cell) => fromSqlValue(cell, this.#readsBigInts));
      if (this.#returnsArrays) yield cells;
      else yield Object.setPrototypeOf(Object.fromEntries(columns.map((name, index) => [name, cells[index]])), null);
    }
  }

  /** A misspelt name would otherwise leave its parameter NULL. */
  #hasParameter(name: string): boolean {
    const names: string[] = this.sourceSQL.match(/[:@$][\w$\u0080-\uffff]+/g) ?? [];
    if (names.some((known) => known === name || known.slice(1) === name)) return true;
    if (this.#allowsUnknownNames) return false;
    throw codedError("ERR_INVALID_STATE", `Unknown named parameter '${name}'`);
  }

  #query(values: unknown[]): Answer {
    const [first] = values;
    const hasNames = typeof first === "object" && first !== null && !ArrayBuffer.isView(first);
    const named = Object.entries(hasNames ? first : {})
      .filter(([name]) => this.#hasParameter(name))
      .map(([name, value]) => [name, toSqlValue(value, name)]);
    const positional = values.slice(hasNames ? 1 : 0).map((value, index) => toSqlValue(value, index + 1));
    return withSqliteCode(() => this.#connection().query(this.sourceSQL, positional, Object.fromEntries(named)));
  }
}

class DatabaseSync {
  readonly #path: string;
  readonly #options: Options;
  #database?: Database;

  constructor(path: PathLike, options: Options = {}) {
    this.#path = hostPath(path);
    this.#options = options;
    if (options.open !== false) this.open();
  }

  get isOpen(): boolean {
    return this.#database !== undefined;
  }

  open(): void {
    if (this.isOpen) throw codedError("ERR_INVALID_STATE", "database is already open");
    const isInMemory = this.#path === ":memory:" || this.#path === "";
    this.#database = withSqliteCode(() => (isInMemory ? openDatabase() : openFileCopy(this.#path)));
    this.exec(`PRAGMA foreign_keys = ${this.#options.enableForeignKeyConstraints !== false}`);
  }

  exec(sql: string): void {
    withSqliteCode(() => this.#connection().exec(sql));
  }

  prepare(sql: string, options?: Options): StatementSync {
    const connection = this.#connection();
    // EXPLAIN compiles without running, so that a mistake is reported here, as in Node.
    if (!/\bexplain\b/i.test(sql)) withSqliteCode(() => connection.query(`EXPLAIN ${sql}`, [], {}));
    return new StatementSync(() => this.#connection(), sql, { ...this.#options, ...options });
  }

  close(): void {
    this.#connection();
    this.#database = undefined;
  }

  [DISPOSE](): void {
    this.#database = undefined;
  }

  #connection(): Database {
    if (!this.#database) throw codedError("ERR_INVALID_STATE", "database is not open");
    return this.#database;
  }
}

export = { DatabaseSync, StatementSync };
