/** @param {{ query: string, values?: unknown[], limit?: number }} params */
export default async function ({ query, values = [], limit = 100 }) {
  const rows = await sql("DATABASE_URL", query, values);
  return { count: rows.length, rows: rows.slice(0, limit) };
}
