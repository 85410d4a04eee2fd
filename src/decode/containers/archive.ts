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
