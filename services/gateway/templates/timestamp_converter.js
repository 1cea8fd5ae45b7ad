/** @type {Record<string, (date: Date) => string | number>} */
const FORMATS = {
  iso: (date) => date.toISOString(),
  unix: (date) => Math.floor(date.getTime() / 1000),
  unixMs: (date) => date.getTime(),
  date: (date) => date.toISOString().split("T")[0],
  time: (date) => date.toISOString().split("T")[1].slice(0, 8),
};

/** As seconds this is in the year 5138, and as milliseconds in 1973. */
const SMALLEST_MILLISECONDS = 1e11;

/** @param {string | number} input */
function parse(input) {
  if (input === "now") return new Date();
  if (!/^-?\d+(\.\d+)?$/.test(String(input))) return new Date(input);
  const number = Number(input);
  return new Date(Math.abs(number) < SMALLEST_MILLISECONDS ? number * 1000 : number);
}

/** @param {{ input: string | number, outputFormat?: string }} params */
export default function ({ input, outputFormat = "iso" }) {
  const date = parse(input);
  if (Number.isNaN(date.getTime())) throw new Error(`'${input}' is not a time. Give a date, Unix time or "now".`);
  return { input, format: outputFormat, result: FORMATS[outputFormat](date) };
}
