import { basename } from "node:path";
import { type Row, rowsOf } from "../estate/rows.ts";
import { PROBLEM_CODES } from "../estate/sets.ts";
import { counted, printable } from "../model/text.ts";
import type { Io } from "../system/io.ts";
import { printJson } from "./json.ts";
import { commandLine, type StoreOptions, scanStores, withStores } from "./scan-setup.ts";
import { drawTable } from "./table.ts";

const WIDEST_CELL = 44;

export async function scan(targets: string[], options: StoreOptions & { json?: boolean }, io: Io): Promise<number> {
  const estate = await withStores(options, (stores) => scanStores(targets, stores, io));
  const rows = rowsOf(estate);
  if (options.json) {
    printJson({ secrets: rows }, io);
  } else {
    const sections = [table(rows), reasons(rows), [summary(rows, estate.total), ...nextStep(rows, targets, options)]];
    const texts = sections.filter(({ length }) => length > 0).map((lines) => lines.map(printable).join("\n"));
    io.stdout.write(`${texts.join("\n\n")}\n`);
  }
  return rows.some(({ problems }) => problems.length > 0) ? 1 : 0;
}

function table(rows: Row[]): string[] {
  if (!rows.length) return [];
  const cut = (text: string | null) =>
    text && text.length > WIDEST_CELL ? `${text.slice(0, WIDEST_CELL - 1)}…` : text;
  const cells = rows.map(({ secret, problems, names, subject, notAfter, canonical, managedBy, layout }) => [
    secret,
    problems.join(", ") || null,
    cut(names.length > 1 ? `${names[0]} +${names.length - 1}` : (names[0] ?? subject)),
    notAfter?.slice(0, 10),
    canonical ? "yes" : "no",
    managedBy,
    cut(layout),
  ]);
  return drawTable(["SECRET", "PROBLEMS", "FOR", "EXPIRES", "CANONICAL", "SYNC", "LAYOUT"], cells);
}

const reasons = (rows: Row[]): string[] =>
  rows.flatMap(({ secret, reasons }) => reasons.map((reason) => `${secret}: ${reason}`));

function summary(rows: Row[], total: number): string {
  const found = rows.filter(({ kind }) => kind !== null);
  const managed = found.filter(({ managedBy }) => managedBy !== null);
  const problems = PROBLEM_CODES.flatMap((code) => {
    const { length } = rows.filter(({ problems }) => problems.includes(code));
    return length ? `${length} ${code}` : [];
  });
  return (
    `Of ${counted(total, "secret")}, ${found.length} with certificate material and ${managed.length} kept by a sync. ` +
    `Problems: ${problems.join(", ") || "none"}.`
  );
}

function nextStep(rows: Row[], targets: string[], { config, passwordEnv, passwordFrom = [] }: StoreOptions): string[] {
  const isSound = ({ problems }: Row) => problems.every((code) => code === "expiring");
  if (rows.some((row) => isSound(row) && row.managedBy === null)) {
    const passwords = [
      ...passwordEnv.flatMap((variable) => ["--password-env", variable]),
      ...passwordFrom.flatMap((reference) => ["--password-from", reference]),
    ];
    // The shell would empty the config before it is read.
    const output = basename(config) === "certcanon.yaml" ? "adopted.yaml" : "certcanon.yaml";
    return [`To adopt the sound ones: ${commandLine("init", "-c", config, ...passwords, ...targets)} > ${output}`];
  }
  const worst = rows.find(({ kind, problems }) => kind !== null && problems.length > 0);
  return worst ? [`To look at the worst: ${commandLine("inspect", "-c", config, worst.secret)}`] : [];
}
