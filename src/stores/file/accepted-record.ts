// The accepted version's mark is the entry .accepted[-PART].N of a file's archive. Each change takes the next N, which
// only one of several racing writers can get.
import { decodeMark, encodeMark, type MarkRecord } from "../accepted.ts";
import type { Archive } from "./archive.ts";

const ACCEPTED_ENTRY = /^\.accepted(?:-(\w+))?\.(\d+)$/;

const acceptedEntry = (part: string | undefined, generation: number) =>
  `.accepted${part ? `-${part}` : ""}.${generation}`;

/** Newest first. */
function generationsOf(archive: Archive, part: string | undefined): number[] {
  const matches = archive.entries().map((entry) => ACCEPTED_ENTRY.exec(entry));
  return matches.flatMap((match) => (match && match[1] === part ? [Number(match[2])] : [])).sort((a, b) => b - a);
}

export function readRecord(archive: Archive, part: string | undefined): { generation: number; record?: MarkRecord } {
  const [generation] = generationsOf(archive, part);
  if (generation === undefined) return { generation: 0 };
  const entry = acceptedEntry(part, generation);
  const bytes = archive.read(entry);
  // Another process has replaced it since the listing.
  if (!bytes && generationsOf(archive, part)[0] !== generation) return readRecord(archive, part);
  return { generation, record: decodeMark(`${bytes ?? ""}`.trim(), `${archive.path}/${entry}`) };
}

/** Whether any sync has accepted this version, which shows that it was in the file. */
export function isAccepted(archive: Archive, number: number): boolean {
  const matches = archive.entries().map((entry) => ACCEPTED_ENTRY.exec(entry));
  return matches.some((match) => match && readRecord(archive, match[1]).record?.version === `${number}`);
}

/** False if another writer has replaced the record of that generation first. */
export async function replaceRecord(archive: Archive, generation: number, record: MarkRecord, part?: string) {
  const ours = generation + 1;
  if (!(await archive.claim(acceptedEntry(part, ours), Buffer.from(`${encodeMark(record)}\n`)))) return false;
  // A slow writer can claim a number that others have used and removed.
  const [newest, ...outdated] = generationsOf(archive, part);
  for (const other of outdated) await archive.remove(acceptedEntry(part, other));
  return newest === ours;
}
