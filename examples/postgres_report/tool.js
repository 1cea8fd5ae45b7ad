const TABLES = `
  SELECT t.relname AS name, EXISTS (SELECT FROM pg_index WHERE indrelid = t.oid AND indisprimary) AS has_key
  FROM pg_class t JOIN pg_namespace n ON n.oid = t.relnamespace
  WHERE n.nspname = $1 AND t.relkind IN ('r', 'p')
  ORDER BY 1`;

// An index serves a foreign key if it starts with the key's columns.
const UNINDEXED_KEYS = `
  SELECT t.relname AS table, k.conname AS key
  FROM pg_constraint k JOIN pg_class t ON t.oid = k.conrelid JOIN pg_namespace n ON n.oid = t.relnamespace
  WHERE n.nspname = $1 AND k.contype = 'f' AND NOT EXISTS (
    SELECT FROM pg_index WHERE indrelid = t.oid AND (indkey::int2[])[0:cardinality(k.conkey) - 1] @> k.conkey)
  ORDER BY 1, 2`;

/** @param {{ schema?: string }} params */
export default async function ({ schema = "public" }) {
  const tables = await sql("REPORTS_DB", TABLES, [schema]);
  return {
    tables: tables.length,
    withoutPrimaryKey: tables.filter((table) => !table.has_key).map((table) => table.name),
    unindexedForeignKeys: await sql("REPORTS_DB", UNINDEXED_KEYS, [schema]),
  };
}
