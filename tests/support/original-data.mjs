// A data folder as Architect MCP 1.0.0 leaves it: every row is still in the write-ahead log.
import { createCipheriv, createHash, randomBytes } from "node:crypto";
import { fill } from "./files.mjs";
import { outputOf } from "./system.mjs";

const WHEN = "2025-03-01T09:30:00.000Z";
const TIMES = "created_at, updated_at";

const TABLES = {
  tools: `name, description, code, schema, capabilities, category, tags, dependencies, version, author, ${TIMES},
    deprecated, failing_since, rate_limit, cache_config, retry_config, tests, imports, returns_schema, timeout_ms`,
  tool_versions: "id, tool_name, version, tool_snapshot, saved_at",
  permissions: "tool_name, tool_version, approved_capabilities, approved_at, code_hash",
  secrets: `name, encrypted_value, iv, ${TIMES}`,
  memory: `store_key, namespace, key, value, ${TIMES}, expires_at`,
  schedules: "id, tool_name, cron, params, enabled, last_run, next_run, created_at",
  webhooks: "id, tool_name, path, method, secret, enabled, created_at",
  pipelines: `name, description, steps, ${TIMES}`,
  aliases: "alias, target_tool, preset_params, description, created_at",
  personas: `name, description, tools, system_prompt, ${TIMES}`,
  resources: `uri, name, description, mime_type, content, ${TIMES}`,
  prompts: `name, description, arguments, template, ${TIMES}`,
  marketplace_local: "id, tool_name, description, author, version, category, tags, exported_tool, exported_at",
  marketplace_peers: "url, label, added_at",
  execution_stats: "tool_name, total_calls, successful_calls, failed_calls, total_duration_ms, last_executed_at",
  audit_log: "id, timestamp, action, tool_name, details, duration_ms",
};
const INTEGERS = /^(version|tool_version|deprecated|enabled|\w+_ms|\w+_calls)$/;

// Leaving without closing the database keeps SQLite from moving the log into it.
const WRITE_AND_LEAVE = `import os, sqlite3, sys
database = sqlite3.connect(sys.argv[1])
database.executescript("PRAGMA journal_mode=WAL; PRAGMA wal_autocheckpoint=0;" + sys.stdin.buffer.read().decode())
os._exit(0)`;

function literal(value) {
  if (value === undefined || value === null) return "NULL";
  if (typeof value === "number") return `${value}`;
  return `'${(typeof value === "string" ? value : JSON.stringify(value)).replaceAll("'", "''")}'`;
}

function tableSql(table, rows, without) {
  const columns = TABLES[table].split(/,\s+/).filter((column) => !without.includes(column));
  const isInteger = (column) =>
    table !== "marketplace_local" && (INTEGERS.test(column) || typeof rows[0]?.[column] === "number");
  const declared = columns.map((column) => `${column} ${isInteger(column) ? "INTEGER" : "TEXT"}`);
  const valueOf = (row, column) => row[column] ?? (/(?<!expires)_at$/.test(column) ? WHEN : null);
  const inserts = rows.map(
    (row) => `INSERT INTO ${table} VALUES (${columns.map((each) => literal(valueOf(row, each)))});`,
  );
  return `CREATE TABLE ${table} (${declared}, PRIMARY KEY (${columns[0]})); ${inserts.join("\n")}`;
}

/** Writes `rows` (table to rows) and `files`. An older version's schema is had by naming tables or columns in `without`. */
export async function writeOriginalData(folder, rows, { files = {}, without = [] } = {}) {
  await fill(folder, files);
  const tables = Object.keys(TABLES).filter((table) => !without.includes(table));
  const input = tables.map((table) => tableSql(table, rows[table] ?? [], without)).join("\n");
  await outputOf("python3", ["-c", WRITE_AND_LEAVE, `${folder}/architect.db`], { input });
  return folder;
}

export function grantRow({ name, version, capabilities, code }) {
  const code_hash = createHash("sha256").update(`${code}\0[]`).digest("hex");
  return { tool_name: name, tool_version: version, approved_capabilities: capabilities, code_hash };
}

/** AES-256-GCM with the original's 16-byte nonce. */
export function secretRow(key, name, value) {
  const nonce = randomBytes(16);
  const cipher = createCipheriv("aes-256-gcm", key, nonce);
  const sealed = Buffer.concat([cipher.update(value), cipher.final()]).toString("hex");
  return { name, encrypted_value: `${sealed}:${cipher.getAuthTag().toString("hex")}`, iv: nonce.toString("hex") };
}

export const memoryRow = (namespace, key, value, more) => ({
  store_key: `${namespace}::${key}`,
  namespace,
  key,
  value,
  ...more,
});
