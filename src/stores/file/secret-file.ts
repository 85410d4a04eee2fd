import { closeSync, constants, lstatSync, openSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { dirname } from "node:path";
import { errorCode, Refusal, StoreError } from "../../model/errors.ts";
import type { Absent, Blocked, FileAccess, Present, WriteRequest, WriteResult } from "../store.ts";
import { isAccepted } from "./accepted-record.ts";
import { type Access, changeAccess, hasAccess, makeFolder, resolveAccess, setUpAccess } from "./access.ts";
import { Archive, HOLD_ENTRY, isOwnRecord, temporaryName } from "./archive.ts";
import { checkLimits, type Flush, flushFolder, readWhole, statOrNothing, unlessMissing, writeDurably } from "./disk.ts";
import type { Root } from "./root.ts";

const IS_A_SYMLINK = "it is a symlink. Name the file that it points to.";
const CONFLICT: WriteResult = { outcome: "conflict" };

export interface PresentFile extends Present {
  content: Buffer;
}

export interface Change extends Pick<WriteRequest, "access" | "addsKey"> {
  /** What the file must still contain. Undefined if it must not exist. */
  base: Buffer | undefined;
  bytes: Buffer;
}

export interface Prepared {
  temporary: string;
  /** The number of the new version. Undefined if another writer came first. */
  number: number | undefined;
}

/** The file ROOT/NAME, as a secret with versions. */
export class SecretFile {
  readonly root: Root;
  readonly path: string;
  readonly archive: Archive;
  readonly #name: string;
  readonly #flush: Flush;

  constructor(root: Root, name: string, flush: Flush) {
    this.root = root;
    this.path = root.pathOf(name);
    this.archive = new Archive(root, name, flush);
    this.#name = name;
    this.#flush = flush;
  }

  read(): PresentFile | Absent | Blocked {
    const entry = statOrNothing(this.path, lstatSync);
    const isLink = entry?.isSymbolicLink();
    const stats = isLink ? statOrNothing(this.path) : entry;
    const unwritable = isLink ? IS_A_SYMLINK : undefined;
    if (!stats) {
      this.#checkFolders();
      return { state: "absent", unwritable };
    }
    if (!stats.isFile()) return { state: "blocked", reason: "is a folder or a device. Name a file." };
    if (isLink || this.#name.includes("/")) this.#checkTarget();
    checkLimits("", stats.size);
    const content = readWhole(this.path, stats.size);
    const isWorldReadable = (stats.mode & constants.S_IROTH) !== 0 && isOpenToAll(dirname(this.path));
    const entries = this.archive.entries();
    const newest = this.archive.numbers(entries)[0] ?? 0;
    const number = this.#numberOf(content, newest);
    const hasHold = entries.includes(HOLD_ENTRY) || undefined;
    const facts = {
      hasHold,
      writtenAt: Math.floor(stats.mtimeMs),
      isOurs: number <= newest,
      unwritable,
      isWorldReadable,
    };
    return { state: "present", content, version: `${number}`, ...facts };
  }

  /** Stages, archives, then publishes. Whenever it dies, the file is whole and a repeat adds no second version. */
  async replace(change: Change, prepared?: Prepared): Promise<WriteResult> {
    const { temporary, number: archived } = prepared ?? (await this.prepare(change));
    try {
      // Another process that prepared the same bytes may have discarded the version that both shared.
      const isGone = prepared && archived && !this.archive.contains(archived, change.bytes);
      const number = isGone ? await this.#addVersion(change.base, change.bytes) : archived;
      if (!number) return CONFLICT;
      if (await this.#publish(this.#besideFile(temporary), change.base))
        return { outcome: "written", version: `${number}` };
      // Where a job came first, our version was never live. Another process of ours may still publish the same one.
      const isOvertaken = !this.#contains(change.base) && !this.#contains(change.bytes);
      if (isOvertaken && this.archive.numbers()[0] === number && this.archive.contains(number, change.bytes))
        await this.archive.remove(number);
      return CONFLICT;
    } finally {
      this.#removeTemporary(temporary);
    }
  }

  /** Stages and archives. */
  async prepare({ base, bytes, access: wanted, addsKey }: Change): Promise<Prepared> {
    if (statOrNothing(this.path, lstatSync)?.isSymbolicLink()) throw new Refusal("unstorable", IS_A_SYMLINK);
    const access = resolveAccess(wanted);
    const replaced = statOrNothing(this.path);
    // A mode that suited a placeholder or a public certificate was not chosen for a key.
    if (replaced && addsKey) access.mode ??= replaced.mode & ~constants.S_IRWXO;
    this.#makeFolders(access);
    await this.#removeUnpublished(base, bytes);
    this.archive.removeAbandoned();

    // Staged beside the file, since a rename cannot cross mounts. The marker lets a later write find a leftover.
    const temporary = temporaryName();
    writeFileSync(`${this.archive.path}/${temporary}`, "", { flag: "wx", mode: 0o600 });
    try {
      await writeDurably(this.#besideFile(temporary), bytes, this.#flush, (file) =>
        setUpAccess(file, access, replaced),
      );
      return { temporary, number: await this.#addVersion(base, bytes) };
    } catch (error) {
      this.#removeTemporary(temporary);
      throw error;
    }
  }

  /** Undoes `prepare`. A version that was never in the file must not stay, or a rollback could go to it. */
  async discard({ temporary, number }: Prepared): Promise<void> {
    this.#removeTemporary(temporary);
    const current = this.read();
    const isPublished = current.state === "present" && Number(current.version) >= (number ?? 0);
    if (number && !isPublished) await this.archive.remove(number);
  }

  /**
   * A write that died after archiving left a version ahead of the file, which the next one would make look as if it had
   * been live. Its temporary file tells that from a file that somebody set back to the value before.
   */
  async #removeUnpublished(base: Buffer | undefined, bytes: Buffer): Promise<void> {
    if (!this.archive.temporaries().length) return;
    const [newest] = this.archive.numbers();
    if (!newest || !base || this.archive.contains(newest, bytes) || this.#numberOf(base, newest) >= newest) return;
    // Should its writer be alive, it must not publish under a number that we reuse.
    this.#stopOtherWriters();
    if (this.#contains(base)) await this.archive.remove(newest);
  }

  /** Without its staged file, a writer cannot rename. */
  #stopOtherWriters(ownStaged?: string): void {
    for (const { besideFile } of this.archive.temporaries()) {
      if (besideFile !== ownStaged) rmSync(besideFile, { force: true });
    }
  }

  #besideFile(temporary: string): string {
    return `${dirname(this.path)}/${temporary}`;
  }

  #removeTemporary(temporary: string): void {
    rmSync(this.#besideFile(temporary), { force: true });
    rmSync(`${this.archive.path}/${temporary}`, { force: true });
  }

  /** Tells whether the access was wrong. */
  fixAccess(wanted: FileAccess, isDryRun: boolean): boolean {
    const access = resolveAccess(wanted);
    const stats = statOrNothing(this.path);
    if (!stats?.isFile() || hasAccess(stats, access)) return false;
    if (lstatSync(this.path).isSymbolicLink()) throw new Refusal("unstorable", IS_A_SYMLINK);
    this.#checkTarget();
    if (isDryRun) return true;
    const file = openSync(this.path, constants.O_RDONLY | constants.O_NOFOLLOW);
    try {
      changeAccess(file, access);
    } finally {
      closeSync(file);
    }
    return true;
  }

  /** Archives a value that another writer put in the file, with the time at which it was written. */
  archiveCurrent(number: number, content: Buffer): Promise<boolean> {
    return this.archive.claim(number, content, statOrNothing(this.path)?.mtime);
  }

  /** The number of what the file contains. Another writer's value has the number that it will be archived under. */
  #numberOf(current: Buffer, newest: number): number {
    if (this.archive.contains(newest, current)) return newest;
    // The newest version is ahead of the file while a write is between archiving and publishing, or if it died there.
    // An accepted one was published, so then a job has stored the value before it again.
    const isAhead = this.archive.contains(newest - 1, current) && !isAccepted(this.archive, newest);
    return isAhead ? newest - 1 : newest + 1;
  }

  /** Gives the number under which `bytes` are archived; undefined if another writer came first. */
  async #addVersion(base: Buffer | undefined, bytes: Buffer): Promise<number | undefined> {
    let newest = this.archive.numbers()[0] ?? 0;
    if (!this.#contains(base)) return undefined;
    if (base && this.#numberOf(base, newest) > newest) {
      newest++;
      if (!(await this.archiveCurrent(newest, base))) return undefined;
    } else if (this.archive.contains(newest, bytes)) {
      return newest;
    }
    return (await this.archive.claim(newest + 1, bytes)) ? newest + 1 : undefined;
  }

  async #publish(staged: string, base: Buffer | undefined): Promise<boolean> {
    // Two writers could both pass the check below and both rename.
    this.#stopOtherWriters(staged);
    if (!this.#contains(base)) return false;
    try {
      renameSync(staged, this.path);
    } catch (error) {
      // Another writer came first, or a prune took the staged file for a leftover.
      if (errorCode(error) === "ENOENT") return false;
      throw error;
    }
    await flushFolder(dirname(this.path), this.#flush);
    return true;
  }

  #contains(expected: Buffer | undefined): boolean {
    if (!expected) return !statOrNothing(this.path);
    return unlessMissing(() => readWhole(this.path, expected.length))?.equals(expected) === true;
  }

  /** Under a file, nothing can be found or made. That must not look like a secret, or an outbox, that is merely absent. */
  #checkFolders(): void {
    const folders = [this.root.path, ...(isOwnRecord(this.#name) ? [dirname(this.path)] : [])];
    const file = folders.find((path) => statOrNothing(path)?.isFile());
    if (file) throw new StoreError(`${file} is a file. Put the folder back, or correct \`root\`.`);
  }

  #checkTarget(): void {
    if (this.root.allowsTargetOf(this.path)) return;
    throw new Refusal("unstorable", "it links outside the store's root. Set `followOutside: true` to allow that.");
  }

  #makeFolders(access: Access): void {
    makeFolder(this.root.path, access);
    let existing = dirname(this.path);
    while (!statOrNothing(existing)) existing = dirname(existing);
    if (!this.root.allowsTargetOf(existing)) {
      throw new Refusal("unstorable", "its folder links outside the store's root. Set `followOutside: true`.");
    }
    // First, so that .versions is private even when the file itself lies in it.
    this.archive.create();
    makeFolder(dirname(this.path), access);
  }
}

/** A file's own mode lets nobody in who cannot pass through every folder above it. */
function isOpenToAll(folder: string): boolean {
  const mode = statOrNothing(folder)?.mode ?? 0;
  return (mode & constants.S_IXOTH) !== 0 && (folder === dirname(folder) || isOpenToAll(dirname(folder)));
}
