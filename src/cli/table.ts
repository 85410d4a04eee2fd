import { printable } from "../model/text.ts";

type Cell = string | number | null | undefined;

/** The lines of a table with aligned columns. An empty cell shows a dash. */
export function drawTable(headings: string[], rows: Cell[][]): string[] {
  const cells = [headings, ...rows.map((row) => row.map((cell) => printable(`${cell ?? "-"}`)))];
  const widths = headings.map((_, column) => cells.reduce((most, row) => Math.max(most, row[column]?.length ?? 0), 0));
  return cells.map((row) =>
    row
      .map((cell, column) => cell.padEnd(widths[column] ?? 0))
      .join("  ")
      .trimEnd(),
  );
}

/** A cloud's version ids are too long for a column. */
export const shortVersion = (version: string): string => (version.length > 12 ? `${version.slice(0, 8)}…` : version);
