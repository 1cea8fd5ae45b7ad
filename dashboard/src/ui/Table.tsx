import type { Key, ReactNode } from "react";

export interface Column<Row> {
  header: string;
  cell: (row: Row) => ReactNode;
  /** "wide" takes the spare room. "actions" has no visible header. */
  kind?: "wide" | "number" | "actions";
}

interface TableProps<Row> {
  rows: Row[];
  columns: Column<Row>[];
  /** Needed where rows hold state, or move. */
  rowKey?: (row: Row) => Key;
  empty?: ReactNode;
}

export function Table<Row>({ rows, columns, rowKey, empty }: TableProps<Row>): ReactNode {
  if (rows.length === 0) return empty;
  return (
    <table className="table">
      <thead>
        <tr>
          {columns.map(({ header, kind }) => (
            <th key={header} scope="col" className={kind}>
              <span className={kind === "actions" ? "visually-hidden" : undefined}>{header}</span>
            </th>
          ))}
        </tr>
      </thead>
      <tbody>
        {rows.map((row, index) => (
          <tr key={rowKey?.(row) ?? index}>
            {columns.map(({ header, kind, cell }) => (
              <td key={header} className={kind} data-label={header}>
                {cell(row)}
              </td>
            ))}
          </tr>
        ))}
      </tbody>
    </table>
  );
}
