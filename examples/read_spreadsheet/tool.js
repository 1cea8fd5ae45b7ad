import { read, utils } from "npm:xlsx@0.18";

/** @param {{ path: string, sheet?: string, limit?: number }} params */
export default async function ({ path, sheet, limit = 100 }) {
  const { SheetNames: sheets, Sheets } = read(await fs.readBytes(path), { cellDates: true });
  const name = sheet ?? sheets[0];
  if (!sheets.includes(name)) throw new Error(`There is no sheet '${name}'. The sheets are: ${sheets.join(", ")}`);
  const rows = utils.sheet_to_json(Sheets[name], { defval: null });
  return { sheets, count: rows.length, rows: rows.slice(0, limit) };
}
