import { chmodSync, fchmodSync, fchownSync, fstatSync, mkdirSync, readFileSync, type Stats, statSync } from "node:fs";
import { dirname } from "node:path";
import { errorCode, StoreError } from "../../model/errors.ts";
import type { FileAccess } from "../store.ts";
import { unlessMissing } from "./disk.ts";

const PERMISSION_BITS = 0o7777;
const PASS_BITS = 0o011;
const UNCHANGED = -1;

/** A `FileAccess` with its names looked up. */
export interface Access {
  mode?: number;
  uid?: number;
  gid?: number;
}

export function resolveAccess({ mode, owner, group }: FileAccess = {}): Access {
  return { mode, uid: idOf(owner, "owner", "/etc/passwd"), gid: idOf(group, "group", "/etc/group") };
}

/** Node has no call that looks up an account, so those of a directory service must be given by number. */
function idOf(name: string | number | undefined, option: string, table: string): number | undefined {
  if (typeof name !== "string") return name;
  const lines = unlessMissing(() => readFileSync(table, "utf8").split("\n")) ?? [];
  const id = lines.map((line) => line.split(":")).find(([account]) => account === name)?.[2] ?? name;
  if (/^\d{1,10}$/.test(id) && Number(id) < 2 ** 32 - 1) return Number(id);
  throw new StoreError(`its \`${option}\` is not in ${table}. Correct the name, or give the number.`);
}

export function hasAccess(stats: Stats, { uid = stats.uid, gid = stats.gid, mode }: Access): boolean {
  return uid === stats.uid && gid === stats.gid && (mode === undefined || mode === (stats.mode & PERMISSION_BITS));
}

/** Gives a new, private file the access that is asked for, and otherwise that of the file that it will replace. */
export function setUpAccess(file: number, access: Access, replaced?: Stats): void {
  if (replaced) {
    // Only root may give a file away, but its group is often enough to keep its readers.
    if (access.gid === undefined) tryChown(file, UNCHANGED, replaced.gid);
    if (access.uid === undefined) tryChown(file, replaced.uid, UNCHANGED);
  }
  chown(file, access);
  const mode = access.mode ?? replaced?.mode;
  if (mode !== undefined) fchmodSync(file, mode & PERMISSION_BITS);
}

/** Changes a file that is in use. On the way, nobody can read it who could neither before nor afterwards. */
export function changeAccess(file: number, access: Access): void {
  const before = fstatSync(file).mode & PERMISSION_BITS;
  const { mode = before } = access;
  fchmodSync(file, before & mode);
  try {
    chown(file, access);
  } catch (error) {
    fchmodSync(file, before);
    throw error;
  }
  fchmodSync(file, mode);
}

/** The folders that this process created and not everybody may pass through, each with its `identityOf`. */
const closedFolders = new Map<string, string>();

/**
 * Creates what is missing of a folder. Whatever the umask, the readers that `access` names can pass through those that
 * this process created, even if it created them for a private file.
 */
export function makeFolder(path: string, { mode = 0, uid, gid }: Access = {}): void {
  const firstCreated = mkdirSync(path, { recursive: true });
  for (const folder of foldersUpFrom(path)) {
    if (!firstCreated || folder.length < firstCreated.length) break;
    const stats = statSync(folder);
    if ((stats.mode & PASS_BITS) !== PASS_BITS) closedFolders.set(folder, identityOf(stats));
  }
  const hasOtherReaders = uid !== undefined || gid !== undefined || (mode & 0o077) !== 0;
  if (!hasOtherReaders) return;
  for (const folder of foldersUpFrom(path).filter((one) => closedFolders.has(one))) {
    const stats = statSync(folder);
    // Everybody may pass, since a folder can come to contain files for several groups. That lets nobody list it.
    if (closedFolders.get(folder) === identityOf(stats)) chmodSync(folder, stats.mode | PASS_BITS);
    closedFolders.delete(folder);
  }
}

const foldersUpFrom = (path: string): string[] =>
  path === dirname(path) ? [] : [path, ...foldersUpFrom(dirname(path))];

/** It differs once somebody has replaced the folder, or changed its access. */
const identityOf = ({ ino, mode, uid, gid }: Stats): string => [ino, mode, uid, gid].join();

function chown(file: number, { uid = UNCHANGED, gid = UNCHANGED }: Access): void {
  if (uid === UNCHANGED && gid === UNCHANGED) return;
  try {
    fchownSync(file, uid, gid);
  } catch (error) {
    // EINVAL is the answer for an id that the container's user namespace does not map.
    if (errorCode(error) !== "EPERM" && errorCode(error) !== "EINVAL") throw error;
    const fix = "Run as root, or name no `owner` and a `group` that certcanon's user is in.";
    throw new StoreError(`this process may not set that \`owner\` or \`group\` (${errorCode(error)}). ${fix}`);
  }
}

function tryChown(file: number, uid: number, gid: number): void {
  try {
    fchownSync(file, uid, gid);
  } catch {
    // Nobody asked for this owner or group, so the file may stay ours.
  }
}
