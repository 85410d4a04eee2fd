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

/** The same table as CSV. An empty cell stays empty. */
export function drawCsv(headings: string[], rows: Cell[][]): string {
  return [headings, ...rows].map((row) => `${row.map(csvCell).join(",")}\n`).join("");
}

function csvCell(cell: Cell): string {
  if (typeof cell !== "string") return `${cell ?? ""}`;
  // An apostrophe keeps a spreadsheet from running a formula, also where it splits lines at semicolons.
  let text = printable(cell).replace(/(^|;)(?=[\s"]*[=+\-@＝＋－＠])/g, "$1'");
  if (wouldBeConverted(text)) text = `'${text}`;
  return /[",;]/.test(text) ? `"${text.replaceAll('"', '""')}"` : text;
}

/** A spreadsheet would round the serial 12e34 or 0123, and take the name 3-4 for a date. */
const wouldBeConverted = (text: string): boolean =>
  /^\d+(\.\d+|e\d+|([-/:]\d+){1,2})?$/i.test(text) && !/^(0|[1-9]\d{0,10})$/.test(text);
