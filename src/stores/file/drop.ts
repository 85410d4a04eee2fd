import { realpathSync } from "node:fs";
import { errorCode, Refusal } from "../../model/errors.ts";
import type { DropAttempt, Settling } from "../settle.ts";
import { readWhole, unlessMissing } from "./disk.ts";
import { fingerprint, isPlainlyUnchanged, type Listing, listFiles, type Skip } from "./listing.ts";
import type { Root } from "./root.ts";

export function listDrop(root: Root, name: string, skip?: Skip): Listing | undefined {
  function checkTarget(target: string, inner = ""): void {
    if (root.allows(target)) return;
    const fix = "Move the root up, or set `followOutside: true` on the store.";
    throw new Refusal("source_missing", `${inner || "it"} links to ${target}, outside the store's root. ${fix}`);
  }

  const path = root.pathOf(name);
  if (!name.includes("/")) return listFiles(path, { skip, checkTarget });
  // Any of the folders on the way could be a link.
  const target = unlessMissing(() => realpathSync.native(path));
  if (!target) return undefined;
  checkTarget(target);
  const listing = listFiles(target, { skip, checkTarget });
  return listing && { ...listing, hasLinks: listing.hasLinks || target !== path };
}

/**
 * Reads a drop if it has settled, and if its files are the same afterwards as before.
 * Links are then followed anew, so files never come from both sides of a Kubernetes `..data` swap.
 */
export function attemptDrop(list: () => Listing | undefined, { settleMs, settledFingerprint }: Settling): DropAttempt {
  try {
    const before = list();
    if (!before) return { state: "absent" };
    const waitMs = timeUntilSettled(before, settleMs);
    if (waitMs > 0 && fingerprint(before) !== settledFingerprint) {
      return { state: "unsettled", fingerprint: fingerprint(before), waitMs };
    }
    const files = before.files.map(({ name, path, stats }) => ({ name, bytes: readWhole(path, stats.size) }));
    // When a file is overwritten, ext4 shows it empty for a moment before it shows the new time.
    const read = { state: "read", files, mayBeInWrite: files.some(({ bytes }) => !bytes.length) } as const;
    if (isPlainlyUnchanged(before)) return read;
    const after = list();
    if (after && fingerprint(after) === fingerprint(before)) return read;
    return { state: "unsettled", fingerprint: fingerprint(before), waitMs: 0 };
  } catch (error) {
    if (errorCode(error) !== "ENOENT") throw error;
    return { state: "incomplete", path: (error as NodeJS.ErrnoException).path };
  }
}

/** A folder's time counts too: it shows a removal, and the arrival of a copy that kept its old date. */
function timeUntilSettled({ files, folders }: Listing, settleMs: number): number {
  // A file written just now can be a fraction of a millisecond ahead of Date.now().
  const now = Date.now() + 1;
  let newest = 0;
  for (const { stats } of files.concat(folders)) {
    if (stats.mtimeMs <= now) newest = Math.max(newest, stats.mtimeMs);
  }
  return newest + settleMs - now;
}
