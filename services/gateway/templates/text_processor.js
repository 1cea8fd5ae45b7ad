/** @type {Record<string, (text: string) => string | { count: number }>} */
const OPERATIONS = {
  uppercase: (text) => text.toUpperCase(),
  lowercase: (text) => text.toLowerCase(),
  reverse: (text) =>
    Array.from(new Intl.Segmenter().segment(text), ({ segment }) => segment)
      .toReversed()
      .join(""),
  trim: (text) => text.trim(),
  wordcount: (text) => ({ count: text.match(/\S+/g)?.length ?? 0 }),
  linecount: (text) => ({ count: text.split("\n").length }),
};

/** @param {{ text: string, operation: string }} params */
export default function ({ text, operation }) {
  return OPERATIONS[operation](text);
}
