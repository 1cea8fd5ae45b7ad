export const formatCount = (count: number): string => count.toLocaleString("en");

export const plural = (count: number, noun: string): string => `${formatCount(count)} ${noun}${count === 1 ? "" : "s"}`;

export const formatShare = (part: number, whole: number): string =>
  whole === 0 ? "–" : `${Number(((100 * part) / whole).toFixed(1))}%`;

export const formatJson = (value: unknown): string => JSON.stringify(value ?? null, null, 2);

export function formatDuration(ms: number): string {
  if (ms < 1000) return `${Number(ms.toFixed(ms < 10 ? 1 : 0))} ms`;
  if (ms < 60_000) return `${Number((ms / 1000).toFixed(1))} s`;
  return `${Math.floor(ms / 60_000)} min ${Math.floor(ms / 1000) % 60} s`;
}

/** "needs_approval" becomes "Needs approval". */
export const inWords = (name: string): string => name.charAt(0).toUpperCase() + name.slice(1).replaceAll("_", " ");

export const linesOf = (text: string): string[] =>
  text
    .split("\n")
    .map((line) => line.trim())
    .filter(Boolean);

export function parseJson<Value>(label: string, text: string): Value {
  try {
    return JSON.parse(text);
  } catch (cause) {
    throw new Error(`${label} is not valid JSON: ${(cause as Error).message}`, { cause });
  }
}
