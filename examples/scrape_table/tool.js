import { load } from "npm:cheerio@1";

/** @param {{ url: string, selector?: string }} params */
export default async function ({ url, selector = "table" }) {
  const response = await fetch(url);
  if (!response.ok) throw new Error(`HTTP ${response.status} from ${url}`);
  const $ = load(await response.text());
  const table = $(selector).first();
  if (table.length === 0) throw new Error(`Nothing on the page matches '${selector}'.`);

  /** @param {unknown} cell */
  const textOf = (cell) => $(cell).text().replace(/\s+/g, " ").trim();
  const [headings, ...rows] = Array.from(table.find("tr"), (row) => Array.from($(row).children("th, td"), textOf));
  return rows.map((cells) => Object.fromEntries(headings.map((heading, index) => [heading, cells[index] ?? null])));
}
