// What can be done with the versions of a file, beside adding one.
import type { Stats } from "node:fs";
import { Refusal, StoreError } from "../../model/errors.ts";
import type { Present, VersionInfo } from "../store.ts";
import { isAbandoned, isVersion } from "./archive.ts";
import { statOrNothing } from "./disk.ts";
import type { PresentFile, SecretFile } from "./secret-file.ts";

/** Stands in the list of versions for the temporary files of writes that died, so that a prune finds them. */
const UNFINISHED = "unfinished";

export function listVersions(file: SecretFile): VersionInfo[] {
  const current = currentOf(file);
  const currentNumber = Number(current?.version ?? Infinity);
  const numbers = file.archive.numbers();
  if (current && !numbers.includes(currentNumber)) numbers.unshift(currentNumber);

  const versions: VersionInfo[] = [];
  for (const number of numbers) {
    const isCurrent = number === currentNumber;
    let stats = file.archive.stat(number);
    if (isCurrent) stats ??= statOrNothing(file.path);
    if (!stats || (!stats.size && !isCurrent)) continue;
    const isRemovable = mayRemove(number, stats, current);
    versions.push({ ...describe(`${number}`, stats), isCurrent, isReadable: true, isRemovable });
  }
  const leftover = file.archive.temporaries().find(({ stats }) => isAbandoned(stats));
  if (leftover) {
    versions.push({ ...describe(UNFINISHED, leftover.stats), isCurrent: false, isReadable: false, isRemovable: true });
  }
  return versions;
}

export function readVersion(file: SecretFile, version: string): Present | undefined {
  if (!isVersion(version)) return undefined;
  const content = file.archive.read(version);
  if (content?.length) return { state: "present", version, content };
  const current = currentOf(file);
  return current?.version === version ? current : undefined;
}

/** Gives the highest version's number. Passed to the next removal, it saves that one from listing the archive again. */
export async function removeVersion(file: SecretFile, version: string, knownNewest = 0): Promise<number> {
  const { archive } = file;
  if (statOrNothing(archive.path) && !file.root.allowsTargetOf(archive.path)) {
    throw new Refusal("unstorable", "its versions link outside the store's root. Set `followOutside: true`.");
  }
  // The current version is never more than one below the highest.
  if (isVersion(version) && Number(version) < knownNewest - 1 && archive.stat(knownNewest)) {
    await archive.remove(version);
    return knownNewest;
  }

  const current = currentOf(file);
  if (version === current?.version) throw new StoreError(`version ${version} is the current one, so it stays.`);
  const stats = isVersion(version) ? archive.stat(version) : undefined;
  if (stats && !mayRemove(Number(version), stats, current)) {
    throw new StoreError(`version ${version} is about to become the current one, so it stays.`);
  }

  // Any of them can be a copy of this version.
  archive.removeStaged();
  const [newest = 0] = archive.numbers();
  // The highest number is emptied rather than removed, so that the next version does not get it again.
  if (stats && Number(version) === newest) await archive.put(version, Buffer.alloc(0));
  else if (stats) await archive.remove(version);
  return newest;
}

/** A version that is ahead of the file belongs to a write that is under way, unless that write has died. */
function mayRemove(number: number, stats: Stats, current?: PresentFile): boolean {
  if (!current) return true;
  const currentNumber = Number(current.version);
  return number < currentNumber || (number > currentNumber && isAbandoned(stats));
}

function currentOf(file: SecretFile): PresentFile | undefined {
  const snapshot = file.read();
  return snapshot.state === "present" ? snapshot : undefined;
}

const describe = (version: string, { mtime }: Stats) => ({ version, writtenAt: mtime.getTime(), foreignLabels: [] });
