// The report of `scan --key`.
import { secretLabel } from "../config/references.ts";
import type { Estate } from "../estate/estate.ts";
import { KeySearch, type KeyVersion } from "../estate/key-search.ts";
import { emptyRow, type Row, rowsOf } from "../estate/rows.ts";
import { UsageError } from "../model/errors.ts";
import { counted, printable } from "../model/text.ts";
import type { Io } from "../system/io.ts";
import { printJson } from "./json.ts";
import { plainHash, type StoreOptions, scanStores, withStores } from "./scan-setup.ts";
import { drawTable } from "./table.ts";

interface KeyRow extends Row {
  versions: KeyVersion[];
}

/** Gives 0 only if no version contains the key, and none that could be brought back was left unsearched. */
export function scanForKey(
  targets: string[],
  options: StoreOptions & { key: string[]; json?: boolean },
  io: Io,
): Promise<number> {
  const hashes = new Set(options.key.map(parseHash));
  return withStores(options, async (stores) => {
    const search = new KeySearch(hashes, stores.finder);
    const estate = await scanStores(targets, stores, io, search);
    const rows = keyRowsOf(estate, search);
    const notes = search.keysOfCertificates.map(
      (key) => `The certificate's key is ${key}. Search by that hash once the certificate itself is destroyed.`,
    );
    if (options.json) printJson({ secrets: rows, notes }, io);
    else io.stdout.write(drawReport(rows, notes, estate.total));
    return rows.length ? 1 : 0;
  });
}

/** The text is not quoted in the error, since it may be the key itself. */
function parseHash(text: string): string {
  const hash = plainHash(text.trim());
  if (/^[0-9a-f]{64}$/.test(hash)) return hash;
  throw new UsageError("--key takes the SHA-256 of a public key or of its certificate, in hex. `inspect` prints both.");
}

/** The secrets with a copy come first. A secret that could not be searched has the problem `unreadable` or `locked`. */
function keyRowsOf(estate: Estate, search: KeySearch): KeyRow[] {
  const scanned = new Map(rowsOf(estate).map((row) => [row.secret, row]));
  const rows = new Map<string, KeyRow>();
  for (const { reference } of estate.unread) {
    const row = scanned.get(secretLabel(reference)) as Row;
    rows.set(row.secret, { ...row, versions: [] });
  }
  for (const { reference, versions, unsearched } of search.copies()) {
    const row = { ...(scanned.get(secretLabel(reference)) ?? emptyRow(reference, estate.syncIndex)), versions };
    for (const code of new Set(unsearched.map(({ code }) => code))) {
      if (row.problems.includes(code)) continue;
      row.problems.push(code);
      row.reasons.push(unsearched.flatMap((one) => (one.code === code ? one.reason : [])).join(" "));
    }
    rows.set(row.secret, row);
  }
  const hasCopy = ({ versions }: KeyRow) => Number(versions.length > 0);
  return [...rows.values()].sort((a, b) => hasCopy(b) - hasCopy(a) || (a.secret < b.secret ? -1 : 1));
}

function drawReport(rows: KeyRow[], notes: string[], total: number): string {
  const cells = rows.flatMap(({ secret, managedBy, versions }) =>
    versions.map(({ version, current, hasPrivateKey, writtenAt }) => [
      secret,
      version,
      current ? "yes" : "no",
      hasPrivateKey ? "yes" : "no",
      writtenAt,
      managedBy,
    ]),
  );
  const gaps = rows.flatMap(({ secret, problems, reasons }) =>
    problems.flatMap((code, index) =>
      code === "unreadable" || code === "locked" ? `${secret}: ${reasons[index]}` : [],
    ),
  );
  const holders = rows.filter(({ versions }) => versions.length > 0);
  const found = cells.length
    ? `The key is in ${counted(cells.length, "readable version")} of ${counted(holders.length, "secret")}, of ${total} searched.`
    : `No version that was read contains the key, in ${counted(total, "secret")}.`;
  const sections = [
    cells.length ? drawTable(["SECRET", "VERSION", "CURRENT", "PRIVATE KEY", "WRITTEN", "SYNC"], cells) : [],
    gaps.length ? ["Not searched, so a copy may be left in:", ...gaps] : [],
    notes,
    [found],
  ];
  const texts = sections.filter(({ length }) => length > 0).map((lines) => lines.map(printable).join("\n"));
  return `${texts.join("\n\n")}\n`;
}
