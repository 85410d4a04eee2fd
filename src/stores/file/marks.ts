// A file's marks lie beside its versions, in ROOT/.versions/NAME. No secret's name starts with a dot.
// A hold is the entry .hold, with {"layout":1,"mark":"…"}.
import { StoreError } from "../../model/errors.ts";
import { type MarkRecord, mayReplace, recordOf } from "../accepted.ts";
import type { AcceptedMark, NextMark, Present } from "../store.ts";
import { readRecord, replaceRecord } from "./accepted-record.ts";
import { makeFolder } from "./access.ts";
import { type Archive, HOLD_ENTRY } from "./archive.ts";
import { statOrNothing } from "./disk.ts";
import type { SecretFile } from "./secret-file.ts";
import { readVersion } from "./versions.ts";

const LAYOUT = 1;

export function readHold(archive: Archive): string | undefined {
  const bytes = archive.stat(HOLD_ENTRY) && archive.read(HOLD_ENTRY);
  if (!bytes) return undefined;
  const { layout, mark } = parse(bytes);
  if (layout === LAYOUT && typeof mark === "string") return mark;
  const fix = "Upgrade certcanon, or remove that file to lift the hold.";
  throw new StoreError(`${archive.path}/${HOLD_ENTRY} is damaged, or a later release wrote it. ${fix}`);
}

export async function writeHold({ root, archive }: SecretFile, mark: string | undefined): Promise<void> {
  if (mark === undefined) {
    if (archive.stat(HOLD_ENTRY)) await archive.remove(HOLD_ENTRY);
    return;
  }
  makeFolder(root.path);
  archive.create();
  await archive.put(HOLD_ENTRY, Buffer.from(`${JSON.stringify({ layout: LAYOUT, mark })}\n`));
}

function parse(bytes: Buffer): { layout?: unknown; mark?: unknown } {
  try {
    return JSON.parse(bytes.toString()) ?? {};
  } catch {
    return {};
  }
}

/** Without `value` where `current` is the accepted version: the caller has that already. */
export function readAccepted(file: SecretFile, current: string, part?: string): AcceptedMark | undefined {
  const { record } = readRecord(file.archive, part);
  if (!record || record.version === current) return record;
  // `cp -p` and `mv` keep a file's modification time, but no program can set its change time.
  const currentWrittenAt = Math.floor(statOrNothing(file.path)?.ctimeMs ?? Date.now());
  return { ...record, value: readVersion(file, record.version), currentWrittenAt };
}

export async function writeAccepted(
  file: SecretFile,
  next: NextMark,
  earlier: MarkRecord | undefined,
  part?: string,
): Promise<boolean> {
  const { archive } = file;
  const { generation, record } = readRecord(archive, part);
  if (!mayReplace(record, recordOf(next), earlier)) return false;
  archive.create();
  if (next.value.version !== record?.version && !(await keep(file, next.value))) return false;
  if (typeof next.delivery === "object" && !(await keep(file, next.delivery))) return false;
  return replaceRecord(archive, generation, recordOf(next), part);
}

/** Archives a job's value before the job can overwrite it. False if its number has gone to another value. */
async function keep(file: SecretFile, { version, content }: Present): Promise<boolean> {
  const number = Number(version);
  if (!file.archive.stat(number)) await file.archiveCurrent(number, content as Buffer);
  return file.archive.contains(number, content as Buffer);
}
