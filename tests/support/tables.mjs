// Every row of one of Architect's databases, in a form that is the same for SQLite and PostgreSQL.
import { join } from "node:path";
import { outputOf } from "./system.mjs";

const DUMP = `import json, sqlite3, sys
database = sqlite3.connect(sys.argv[1], timeout=30)
database.row_factory = sqlite3.Row
database.execute("BEGIN")
names = [row[0] for row in database.execute("SELECT name FROM sqlite_master WHERE type = 'table'")]
tables = {name: [dict(row) for row in database.execute(f"SELECT * FROM {name}")] for name in names}
print(json.dumps(tables, default=lambda blob: "\\\\x" + blob.hex()))`;

/** Without each database's own bookkeeping, and with rows in a fixed order. */
function comparable(tables) {
  const sorted = (rows) => rows.toSorted((a, b) => (JSON.stringify(a) < JSON.stringify(b) ? -1 : 1));
  const ours = Object.entries(tables).filter(([name]) => !/^(sqlite_|_sqlx)/.test(name));
  return Object.fromEntries(ours.map(([name, rows]) => [name, sorted(rows)]));
}

export async function tablesInFile(path) {
  const stdout = await outputOf("python3", ["-c", DUMP, path]);
  return comparable(JSON.parse(stdout));
}

/** For an app from `createOn`. */
export async function tablesOf(app) {
  if (!app.env.ARCHITECT_DATABASE_URL) return await tablesInFile(join(app.dataDir, "architect.db"));
  const names = (await app.runSql("SELECT tablename FROM pg_tables WHERE schemaname = 'public'")).split("\n");
  const pairs = names.map((name) => `'${name}', (SELECT coalesce(json_agg(whole), '[]') FROM ${name} whole)`);
  return comparable(JSON.parse(await app.runSql(`SELECT json_build_object(${pairs})`)));
}
