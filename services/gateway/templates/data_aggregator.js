/** @param {number[]} data */
const sum = (data) => data.reduce((total, number) => total + number, 0);

/** @type {Record<string, (data: number[]) => number | null>} */
const OPERATIONS = {
  sum,
  avg: (data) => (data.length > 0 ? sum(data) / data.length : null),
  min: (data) => (data.length > 0 ? data.reduce((a, b) => Math.min(a, b)) : null),
  max: (data) => (data.length > 0 ? data.reduce((a, b) => Math.max(a, b)) : null),
  count: (data) => data.length,
};

/** @param {{ data: number[], operation: string }} params */
export default function ({ data, operation }) {
  return { operation, result: OPERATIONS[operation](data) };
}
