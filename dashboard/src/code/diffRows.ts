import { diffArrays } from "diff";

/** Line numbers start at 1. A removed line has only `before`, and an added one only `after`. */
export interface DiffRow {
  before?: number;
  after?: number;
  change?: "added" | "removed";
}

export interface Stretch {
  rows: DiffRow[];
  /** It is unchanged, and far enough from any change. */
  canFold: boolean;
}

const CONTEXT_LINES = 3;
const MIN_FOLDED_LINES = 8;
const PATIENCE_MS = 500;

export function diffRows(oldLines: string[], newLines: string[]): DiffRow[] {
  const parts = diffArrays(oldLines, newLines, { timeout: PATIENCE_MS }) ?? [
    { value: oldLines, removed: true, added: false },
    { value: newLines, removed: false, added: true },
  ];
  let [before, after] = [0, 0];
  return parts.flatMap(({ value, added, removed }) =>
    value.map((): DiffRow => {
      if (added) return { after: ++after, change: "added" };
      return removed ? { before: ++before, change: "removed" } : { before: ++before, after: ++after };
    }),
  );
}

export function stretchesOf(rows: DiffRow[]): Stretch[] {
  const stretches: Stretch[] = [];
  rows.forEach((row, index) => {
    const canFold = !rows
      .slice(Math.max(0, index - CONTEXT_LINES), index + CONTEXT_LINES + 1)
      .some(({ change }) => change);
    const last = stretches.at(-1);
    if (last?.canFold === canFold) last.rows.push(row);
    else stretches.push({ rows: [row], canFold });
  });
  return stretches.map((each) => ({ ...each, canFold: each.canFold && each.rows.length >= MIN_FOLDED_LINES }));
}
