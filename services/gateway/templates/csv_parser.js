import Papa from "npm:papaparse@5";

/** @param {{ csv: string, limit?: number }} params */
export default function ({ csv, limit = 100 }) {
  const { data, errors, meta } = Papa.parse(csv, { header: true, dynamicTyping: true, skipEmptyLines: true });
  // A single column has no delimiter to detect.
  const problem = errors.find((/** @type {{ type: string }} */ error) => error.type !== "Delimiter");
  if (problem) throw new Error(`Row ${problem.row + 1}: ${problem.message}`);
  return { columns: meta.fields, count: data.length, rows: data.slice(0, limit) };
}
