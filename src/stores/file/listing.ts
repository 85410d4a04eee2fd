import { lstatSync, readdirSync, realpathSync, type Stats, statSync } from "node:fs";
import { checkLimits, statOrNothing } from "./disk.ts";

/** Some file systems keep whole seconds, so a younger file could change again and keep its times. */
const TIMESTAMP_GRAIN_MS = 2000;

/** Takes a path within a folder, and tells whether it is no part of the source. */
export type Skip = (path: string) => boolean;

export interface Entry {
  /** The path within the folder. It is empty for the folder itself, and when the source is one file. */
  name: string;
  /** Of a symlink, its target. */
  path: string;
  stats: Stats;
}

export interface Listing {
  files: Entry[];
  folders: Entry[];
  hasLinks: boolean;
}

export interface ListingOptions {
  skip?: Skip;
  /** Throws for a symlink's target that must not be read. */
  checkTarget?: (target: string, name: string) => void;
}

/** The file at `top`, or all files under that folder, within the limits of a source. */
export function listFiles(top: string, { skip, checkTarget }: ListingOptions = {}): Listing | undefined {
  const listing: Listing = { files: [], folders: [], hasLinks: false };
  let foldersSeen: Set<string> | undefined;
  let bytes = 0;

  function add(name: string, path: string, stats: Stats): void {
    if (stats.isSymbolicLink()) {
      const target = realpathSync.native(path);
      checkTarget?.(target, name);
      listing.hasLinks = true;
      add(name, target, statSync(target));
    } else if (stats.isFile()) {
      listing.files.push({ name, path, stats });
      bytes += stats.size;
      checkLimits(name, stats.size, bytes, listing.files.length);
    } else if (stats.isDirectory()) {
      addFolder(name, path, stats);
    }
  }

  function addFolder(name: string, path: string, stats: Stats): void {
    // A folder that two links reach is read once, which also ends a loop.
    const id = `${stats.dev}:${stats.ino}`;
    foldersSeen ??= new Set();
    if (foldersSeen.has(id)) return;
    foldersSeen.add(id);
    listing.folders.push({ name, path, stats });
    for (const entry of readdirSync(path).sort()) {
      const innerName = name ? `${name}/${entry}` : entry;
      if (entry.startsWith(".") || skip?.(innerName)) continue;
      const innerPath = `${path}/${entry}`;
      add(innerName, innerPath, lstatSync(innerPath));
    }
  }

  const stats = statOrNothing(top, lstatSync);
  if (!stats || (stats.isSymbolicLink() && !statOrNothing(top))) return undefined;
  add("", top, stats);
  return listing;
}

/** Changes whenever a listed file does. It leaves out the folders' times, which skipped files change too. */
export const fingerprint = ({ files }: Listing): string =>
  files.map(({ name, stats }) => `${name},${stats.ino},${stats.size},${stats.mtimeMs},${stats.ctimeMs}`).join("\0");

/** Whether its times are too recent to show a further change. */
export const isFresh = ({ stats }: Pick<Entry, "stats">): boolean => stats.ctimeMs > Date.now() - TIMESTAMP_GRAIN_MS;

/** A quick look that reads no folder. False means only that it takes a new listing to tell. */
export function isPlainlyUnchanged({ files, folders, hasLinks }: Listing): boolean {
  return !hasLinks && !folders.some(isFresh) && files.every(hasSameStats) && folders.every(hasSameStats);
}

function hasSameStats({ path, stats }: Entry): boolean {
  const { ino, size, mtimeMs, ctimeMs } = lstatSync(path);
  return ino === stats.ino && size === stats.size && mtimeMs === stats.mtimeMs && ctimeMs === stats.ctimeMs;
}
