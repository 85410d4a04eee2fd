import { randomUUID } from "node:crypto";
import { linkSync, mkdirSync, readdirSync, renameSync, rmSync, type Stats, utimesSync } from "node:fs";
import { dirname } from "node:path";
import { errorCode } from "../../model/errors.ts";
import { type Flush, flushFolder, readWhole, statOrNothing, unlessMissing, writeDurably } from "./disk.ts";
import type { Root } from "./root.ts";

export const HOLD_ENTRY = ".hold";
const TEMPORARY_PREFIX = ".certcanon-";
const ABANDONED_AFTER_MS = 600_000;

export const isVersion = (text: string): boolean => /^[1-9]\d*$/.test(text);
/** What lies in .versions, such as the default outbox, is certcanon's own record and no secret of the user's. */
export const isOwnRecord = (name: string): boolean => name.startsWith(".versions/");
export const temporaryName = (): string => `${TEMPORARY_PREFIX}${randomUUID()}`;

/** Whether a file of an unfinished write is so old that its writer must be dead. */
export const isAbandoned = ({ mtimeMs }: Stats): boolean => mtimeMs < Date.now() - ABANDONED_AFTER_MS;

/** A value that is staged in the archive, or the empty marker of one that is staged beside the file. */
interface Temporary {
  path: string;
  stats: Stats;
  besideFile: string;
}

/** The private folder ROOT/.versions/NAME. It keeps all that the file ROOT/NAME has contained, as 1, 2 and so on. */
export class Archive {
  readonly path: string;
  readonly #file: string;
  readonly #flush: Flush;

  constructor(root: Root, name: string, flush: Flush) {
    this.path = `${root.path}/.versions/${name}`;
    this.#file = root.pathOf(name);
    // A record's versions only settle races between live processes, so they need not survive a loss of power.
    this.#flush = isOwnRecord(name) ? () => {} : flush;
  }

  create(): void {
    mkdirSync(this.path, { recursive: true, mode: 0o700 });
  }

  /** Newest first. */
  numbers(entries = this.entries()): number[] {
    return entries
      .filter(isVersion)
      .map(Number)
      .sort((a, b) => b - a);
  }

  stat(entry: number | string): Stats | undefined {
    return statOrNothing(`${this.path}/${entry}`);
  }

  read(entry: number | string, expectedSize?: number): Buffer | undefined {
    return unlessMissing(() => readWhole(`${this.path}/${entry}`, expectedSize));
  }

  contains(number: number, bytes: Buffer): boolean {
    return number > 0 && this.read(number, bytes.length)?.equals(bytes) === true;
  }

  /** Adds an entry. A hard link fails where the name is taken, so of several racing processes one gets true. */
  async claim(entry: number | string, bytes: Buffer, writtenAt?: Date): Promise<boolean> {
    const path = `${this.path}/${entry}`;
    try {
      await this.#stage(bytes, (staged) => {
        linkSync(staged, path);
        if (writtenAt) utimesSync(path, writtenAt, writtenAt);
      });
      return true;
    } catch (error) {
      // ENOENT: a prune took the staged file for a leftover.
      if (errorCode(error) === "EEXIST" || errorCode(error) === "ENOENT") return false;
      throw error;
    }
  }

  /** Creates or replaces an entry, atomically. */
  put(entry: number | string, bytes: Buffer): Promise<void> {
    return this.#stage(bytes, (staged) => renameSync(staged, `${this.path}/${entry}`));
  }

  async remove(entry: number | string): Promise<void> {
    rmSync(`${this.path}/${entry}`, { force: true });
    await flushFolder(this.path, this.#flush);
  }

  /** The temporary files of writes that are under way or died. */
  temporaries(): Temporary[] {
    const names = this.entries().filter((entry) => entry.startsWith(TEMPORARY_PREFIX));
    return names.flatMap((name) => {
      const stats = this.stat(name);
      return stats ? [{ stats, path: `${this.path}/${name}`, besideFile: `${dirname(this.#file)}/${name}` }] : [];
    });
  }

  removeAbandoned(): void {
    for (const { stats, path, besideFile } of this.temporaries()) {
      if (!isAbandoned(stats)) continue;
      rmSync(besideFile, { force: true });
      rmSync(path, { force: true });
    }
  }

  /** Removes every temporary file that could contain a key. A write that is under way loses its own, and starts over. */
  removeStaged(): void {
    this.removeAbandoned();
    for (const { stats, path, besideFile } of this.temporaries()) {
      rmSync(stats.size ? path : besideFile, { force: true });
    }
  }

  async #stage(bytes: Buffer, giveName: (staged: string) => void): Promise<void> {
    const staged = `${this.path}/${temporaryName()}`;
    try {
      await writeDurably(staged, bytes, this.#flush);
      giveName(staged);
    } finally {
      rmSync(staged, { force: true });
    }
    await flushFolder(this.path, this.#flush);
  }

  entries(): string[] {
    return unlessMissing(() => readdirSync(this.path)) ?? [];
  }
}

/** As `Root.list`, but of the files that have an archive, whether or not they still exist. */
export function archivedNames(root: Root, prefix: string): string[] {
  const entriesOf = (name: string) =>
    unlessMissing(() => readdirSync(`${root.path}/.versions/${name}`, { withFileTypes: true })) ?? [];
  const folder = prefix.slice(0, prefix.lastIndexOf("/") + 1);
  const names = entriesOf(folder)
    .filter((entry) => entry.isDirectory() && !entry.name.startsWith("."))
    .map(({ name }) => folder + name);
  return names
    .filter((name) => name.startsWith(prefix))
    .flatMap((name) => {
      const entries = entriesOf(name);
      const hasVersions = entries.some((entry) => entry.isFile() && isVersion(entry.name));
      const hasFolders = entries.some((entry) => entry.isDirectory());
      return [...(hasVersions ? [name] : []), ...(hasFolders ? [`${name}/`] : [])];
    });
}
