import { LIMITS, MIB } from "../../model/limits.ts";
import { printable } from "../../model/text.ts";
import type { DecodeContext } from "../context.ts";

/** A file in a zip or tar archive. */
export interface ArchivedFile {
  context: DecodeContext;
  extract(): Buffer | Promise<Buffer>;
}

const LONGEST_NAME_SHOWN = 200;

/** Folders, and the resource forks that macOS adds, are no files. */
export const isFileName = (name: string): boolean => !/[/\\]$|(^|[/\\])(__MACOSX[/\\]|\._)/.test(name);

export const contextOfFile = (name: string, archive: DecodeContext): DecodeContext =>
  archive.archivedFile(printable(name.slice(0, LONGEST_NAME_SHOWN)));

/** An archive that is small on disk can contain a large file, such as a rotated log, so the message speaks of unpacking. */
export function checkUnpackedSize(size: number, file: DecodeContext): void {
  if (size <= LIMITS.fileBytes) return;
  const limit = `the limit of ${LIMITS.fileBytes / MIB} MiB a file`;
  throw file.refusal("too_large", `unpacks to more than ${limit}. Remove the archive, or \`exclude\` it.`);
}
