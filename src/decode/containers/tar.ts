// Reads ustar, pax, GNU and V7 tar. Nothing is written to disk, so names are only shown and links are not followed.
import type { DecodeContext } from "../context.ts";
import { isTarHeader, TAR_BLOCK } from "../magic.ts";
import { type ArchivedFile, checkUnpackedSize, contextOfFile, isFileName } from "./archive.ts";

interface Entry {
  name: string;
  type: string;
  content: Buffer;
}

const FILE_TYPES = ["0", "\0", "7"];
const TYPE = { symlink: "2", pax: "x", solarisPax: "X", gnuLongName: "L", gnuLongLink: "K", gnuSparse: "S" };
const EMPTY_BLOCK = Buffer.alloc(TAR_BLOCK);

/** The files of an archive. All count against the limits before any is read. */
export function listTarFiles(tar: Buffer, context: DecodeContext): ArchivedFile[] {
  const entries = context.parse("tar archive", () => readEntries(tar, context));
  // `tar --update` appends a new copy of a file. Extracting gives the last copy, so the earlier ones are stale.
  const latest = new Map(entries.filter(({ type }) => FILE_TYPES.includes(type)).map((entry) => [entry.name, entry]));
  const files: ArchivedFile[] = [];
  let spent = 0;
  for (const entry of entries) {
    const { name, type, content } = entry;
    if (!isFileName(name)) continue;
    const file = contextOfFile(name, context);
    if (type === TYPE.gnuSparse) throw file.unsupported("tar's sparse format", "Pack it again without --sparse");
    if (type === TYPE.symlink) file.skip("a symbolic link");
    if (!FILE_TYPES.includes(type)) continue;
    if (latest.get(name) !== entry) {
      file.skip("an earlier copy of this file");
      continue;
    }
    checkUnpackedSize(content.length, file);
    file.spendFile(content.length);
    spent += content.length;
    files.push({ context: file, extract: () => content });
  }
  // Headers, padding and skipped entries count too, or many archives of nothing could each be inflated to the limit.
  context.spend("bytes", tar.length - spent);
  return files;
}

function readEntries(tar: Buffer, context: DecodeContext): Entry[] {
  const entries: Entry[] = [];
  /** What a pax or GNU header says of the entry that follows it. */
  let next: Overrides = {};
  let isEnded = false;
  let at = 0;
  while (at + TAR_BLOCK <= tar.length) {
    const header = tar.subarray(at, at + TAR_BLOCK);
    at += TAR_BLOCK;
    // Empty blocks end an archive, but another may have been appended after them.
    isEnded = header.equals(EMPTY_BLOCK);
    if (isEnded) continue;
    context.spend("parts");
    if (!isTarHeader(header)) throw new RangeError("bad checksum");
    const size = next.size ?? Number.parseInt(field(header, 124, 12) || "0", 8);
    if (!(size >= 0 && at + size <= tar.length)) throw new RangeError("entry runs past the end");
    const type = header.toString("latin1", 156, 157);
    const content = tar.subarray(at, at + size);
    at += TAR_BLOCK * Math.ceil(size / TAR_BLOCK);

    if (type === TYPE.pax || type === TYPE.solarisPax) {
      next = { ...next, ...readPax(content, context) };
    } else if (type === TYPE.gnuLongName) {
      next = { ...next, name: field(content, 0, size) };
    } else if (type !== TYPE.gnuLongLink) {
      entries.push({ name: next.name ?? nameOf(header), type: next.type ?? type, content });
      next = {};
    }
  }
  // Without the empty block, a file that was cut between two entries would pass for a whole one.
  if (!isEnded || /[^\0\s]/.test(tar.toString("latin1", at))) throw new RangeError("no end of archive");
  return entries;
}

/** Text that ends at its first NUL. */
function field(bytes: Buffer, start: number, length: number): string {
  const padded = bytes.subarray(start, start + length);
  return padded.toString("utf8", 0, padded.includes(0) ? padded.indexOf(0) : length);
}

/** Only ustar has the prefix field. GNU keeps times there. */
function nameOf(header: Buffer): string {
  const prefix = field(header, 257, 6) === "ustar" ? field(header, 345, 155) : "";
  const name = field(header, 0, 100);
  return prefix ? `${prefix}/${name}` : name;
}

interface Overrides {
  name?: string;
  size?: number;
  type?: string;
}

/** Each record is `LENGTH KEY=VALUE\n`, and its length counts the whole record. */
function readPax(records: Buffer, context: DecodeContext): Overrides {
  const overrides: Overrides = {};
  for (let at = 0; at < records.length && records[at] !== 0; ) {
    context.spend("parts");
    const length = Number.parseInt(records.toString("latin1", at, at + 12), 10);
    if (!(length > 0)) throw new RangeError("bad pax record");
    const [, key, value = ""] = /^\d+ ([^=]*)=(.*)\n$/s.exec(records.toString("utf8", at, at + length)) ?? [];
    if (key === "path") overrides.name = value;
    if (key === "size") overrides.size = Number.parseInt(value, 10);
    if (key?.startsWith("GNU.sparse.")) overrides.type = TYPE.gnuSparse;
    at += length;
  }
  return overrides;
}
