import type { WarningCode } from "../model/codes.ts";
import type { Content } from "../model/fields.ts";
import type { SourceFile } from "../model/material.ts";

interface Readable {
  /** Why a write would be refused, where a read can tell: a dry run then says so too. */
  unwritable?: string;
}

export interface Present extends Readable {
  state: "present";
  version: string;
  content: Content;
  /** When this version was written, where a read tells that. */
  writtenAt?: number;
  /** Where a store keeps text and bytes apart: this value is kept as bytes. */
  isBinary?: boolean;
  /** Of a certificate service: the ARN or id by which others name the certificate. */
  id?: string;
  /** Whether certcanon made this object or wrote this version. Undefined where the store cannot tell. */
  isOurs?: boolean;
  /** The controller that keeps this secret as it wants it, and would undo our writes. */
  controller?: string;
  /**
   * Only from a `peek` with `mayOmitContent`, and then `content` may be empty. Gives the whole snapshot, which costs no
   * call if the stored certificates are all among `known`, each as DER. With `mayRecord`, the store may note beside
   * the certificate what saves that call next time.
   */
  complete?(known: Buffer[], mayRecord?: boolean): Promise<Present>;
  /** It has a rollback's hold, where a read shows that at no cost. */
  hasHold?: boolean;
  /** Of a file: every user of the machine can read it. */
  isWorldReadable?: boolean;
}

/** No such secret, or one that has no version yet. */
export interface Absent extends Readable {
  state: "absent";
  /** It is deleted, but the store still lists it. */
  isDeleted?: boolean;
}

/** Disabled, deleted or being rotated: neither usable nor ours to replace. */
export interface Blocked {
  state: "blocked";
  /** Completes "the secret …", and says what to do. */
  reason: string;
  /** It is deleted, but the store still lists it. */
  isDeleted?: boolean;
}

export type Snapshot = Present | Absent | Blocked;

/** Who can read a file. What is left out stays as it is. */
export interface FileAccess {
  mode?: number;
  owner?: string | number;
  group?: string | number;
}

export interface ListOptions {
  /** A watch asked for this listing, so what the watch has seen is recent enough. */
  mayBeStale?: boolean;
  /** For a search for keys: also what is hidden, what is deleted but can be brought back, and companions in Kubernetes. */
  withDeleted?: boolean;
}

export interface WriteRequest {
  content: Content;
  /** The very object that `read` returned, so an adapter may keep more in it (an ARN, metadata). */
  base: Present | Absent;
  /** Others write this secret too: it is repaired in place, or only some of its fields are ours. */
  shared: boolean;
  contentType: string;
  /** Where a store keeps text and bytes apart: keep this value as bytes. */
  isBinary?: boolean;
  /** When the leaf in the value ends, for a store that keeps an expiry on each version. */
  expires?: number;
  access?: FileAccess;
  /** The value has a private key, and the one that it replaces has none. */
  addsKey?: boolean;
  /** Of a write in place: up to 180 of a-z and 0-9, which `AcceptedMarks.readSince` gives back. It may be empty. */
  note?: string;
}

/** Something that went wrong beside a write that was made. */
export interface StoreWarning {
  code: WarningCode;
  message: string;
}

export type WriteResult =
  /** Known to be current. `overtaken` lists foreign versions with other content that ours now hides. */
  | { outcome: "written"; version: string; overtaken?: string[]; id?: string; warnings?: StoreWarning[] }
  /** The secret is no longer at its base, and ours is not current. */
  | { outcome: "conflict" }
  /** The write may or may not have landed: only a read can tell. */
  | { outcome: "unknown" };

/** One version of a secret, without its value. */
export interface VersionInfo {
  version: string;
  writtenAt?: number;
  isCurrent: boolean;
  /** The listing shows that it was never current. */
  isStaged?: boolean;
  /** False once it is disabled, deleted or destroyed. */
  isReadable: boolean;
  /** The store will destroy it then, and can restore it until then. */
  destroyAt?: number;
  /** `removeVersion` could still do something to it. */
  isRemovable: boolean;
  /** Labels or aliases that somebody else gave it, such as AWSPENDING. */
  foreignLabels: string[];
}

/** The store has only disabled the version for now. */
export interface DelayedRemoval {
  destroyAt: number;
}

export interface Drop {
  version?: string;
  files: SourceFile[];
}

export interface WatchTarget {
  /** A secret or a folder. Of a pattern, the text before its first placeholder. */
  name: string;
  /** Marks a pattern: only names that come and go matter, down to this many `/` after `name`. */
  patternDepth?: number;
  /** What matters is which namespaces are chosen, and `name` is empty. */
  namespaces?: boolean;
  /** Takes a path within the folder, and tells whether its changes do not matter. */
  skip?(path: string): boolean;
}

export interface WatchListener {
  /** The target may have changed, and is ready to be read. */
  onChange(): void;
  /** Changes may now go unseen. The message says why, and what to do. */
  onError(message: string): void;
}

/** The version of a secret in place that certcanon last accepted. */
export interface AcceptedMark {
  version: string;
  /** Undefined once somebody has destroyed that version. It is the `current` object where that is the accepted one. */
  value?: Present;
  /** The version of a job's delivery that certcanon replaced, and may need again. */
  delivery?: string;
  /** What `sync/` keeps with the mark: up to 160 of a-z, 0-9 and -. It may be empty. */
  note: string;
  /** When the current version was written. It is given whenever that is not the accepted one. */
  currentWrittenAt?: number;
}

export interface NextMark {
  /** From a read, from `AcceptedMark.value`, or built from the version and content of a write that was just made. */
  value: Present;
  /** The current version, to keep it readable after it is replaced; or the earlier mark's `delivery`, to go on keeping it. */
  delivery?: Present | string;
  note: string;
}

export interface TracedVersion {
  value: Present;
  /** Set if certcanon wrote it in place: the version that the write was meant to replace, and the write's `note`. */
  sent?: { base: string; note: string };
}

/**
 * `part` is for a secret whose fields belong to several syncs: each has a mark of its own, under 8 hex digits. The mark
 * without a `part` is the one that Terraform reads.
 */
export interface AcceptedMarks {
  /** `current` is what `read` or `peek` just gave. Undefined means that there is no mark; a denial is an error. */
  read(name: string, current: Present, part?: string): Promise<AcceptedMark | undefined>;
  /** False when another process has changed the mark since `earlier` was read. A kill leaves the old mark or the new. */
  write(name: string, next: NextMark, earlier: AcceptedMark | undefined, part?: string): Promise<boolean>;
  /** The value of `mark.delivery`; undefined when it is gone. */
  readDelivery(name: string, mark: AcceptedMark, part?: string): Promise<Present | undefined>;
  /**
   * Where values or marks have no compare-and-swap: the latest readable versions after `since`, from `current` back.
   * It may give none if certcanon wrote none of them.
   */
  readSince?(name: string, current: Present, since: string | undefined): Promise<TracedVersion[]>;
}

export interface Versions {
  /** Every version that the store still knows of, newest first. */
  list(name: string): Promise<VersionInfo[]>;
  /** Undefined when that version is gone or disabled. */
  read(name: string, version: string): Promise<Present | undefined>;
  /** Does to an earlier version what `traits.removal` says. It throws rather than touch the current one. */
  remove(name: string, version: string): Promise<DelayedRemoval | undefined> | Promise<void>;
  /** Which of these older versions certcanon wrote `value` over. Undefined for another writer's version. */
  baseOf?(value: Present, older: string[]): string | undefined;
}

/** What certcanon records beside a secret. A mark outlasts the writes that follow, whoever makes them. */
export interface Marks {
  /** `current` is what `read` just gave. A hold that cannot be read is an error, and never undefined. */
  readHold(name: string, current: Present): Promise<string | undefined>;
  /** Where a hold outlasts the secret, as a deleted file's does. */
  readHoldOfAbsent?(name: string): Promise<string | undefined>;
  /** Sets a rollback's hold, or clears it. A hold is up to 170 of a-z, 0-9 and -. */
  writeHold(name: string, hold: string | undefined): Promise<void>;
  /** Absent where a secret cannot be kept in place. */
  accepted?: AcceptedMarks;
}

/** Ways to learn that a secret has changed, for less than the cost of reading it. */
export interface Changes {
  /** Where a read can be stale: a second look, as sure as the store allows, for a version newer than this one. */
  isSuperseded?(name: string, snapshot: Present): Promise<boolean>;
  /** Reads many secrets at once. It may be stale or leave names out, so no write rests on it. */
  peek?(names: string[], options?: { mayOmitContent?: boolean }): Promise<Map<string, Snapshot>>;
  /** A token that changes whenever what lies at `name`, or one of its marks, may have. */
  stamp?(name: string, skip?: (path: string) => boolean): Promise<string | undefined>;
  /** Reports every change after this call, and gives the function that ends the watch. */
  watch?(target: WatchTarget, listener: WatchListener): () => void;
}

export interface Access {
  /**
   * Asks the store which of these permissions we lack on `name`, and changes nothing. A permission is:
   * for Vault "CAPABILITY on data", "… on metadata" or "… on destroy"; for Google its own name; for Kubernetes a verb,
   * or "VERB on namespaces" or "VERB on leases", where the name "" or "NAMESPACE/" stands for every object.
   * Undefined where the store cannot tell, as Google cannot for a secret that does not exist.
   */
  missing(name: string, permissions: string[]): Promise<string[] | undefined>;
}

export interface Namespaces {
  /** The namespaces that the store's options choose. */
  list(options?: ListOptions): Promise<string[]>;
  /** Each NAMESPACE/NAME of this NAME in a namespace that is not chosen. */
  listUnchosen(name: string): Promise<string[]>;
}

export interface Files {
  /** All files under `name`, or the one file. `skip` gets paths within the folder. */
  readDrop(name: string, skip?: (path: string) => boolean): Promise<Drop | undefined>;
  /**
   * Does the part of a write that needs disk space, so that all parts of a set are ready before the first is replaced.
   * A `write` of the same value then only renames. Gives the function that cleans up, to be called in any case.
   */
  prepare?(name: string, request: WriteRequest): Promise<() => Promise<void>>;
  /** Corrects a file's mode and owner with no new version, and tells whether they were wrong. */
  fixAccess?(name: string, access: FileAccess, options: { dryRun?: boolean }): Promise<boolean>;
}

/**
 * Every store reads, writes and lists. The optional groups are capabilities: the core uses each one that a store has.
 * Calls throw `StoreError`, or `Refusal` (`too_large`, `unstorable`), with a message that is safe to log.
 * The caller adds the store's and the secret's name.
 */
export interface Store {
  read(name: string): Promise<Snapshot>;
  write(name: string, request: WriteRequest): Promise<WriteResult>;
  /** Every name that starts with `prefix`. A store with folders stops at the next `/`, and keeps it on a folder. */
  list(prefix: string, options?: ListOptions): Promise<string[]>;
  versions?: Versions;
  marks?: Marks;
  changes?: Changes;
  access?: Access;
  namespaces?: Namespaces;
  files?: Files;
  /** For a store that stays open across a reload of the config: reads its credentials again. */
  reload?(): Promise<void>;
  close?(): Promise<void>;
}

export type Sleep = (ms: number) => Promise<void>;

export interface StoreContext {
  /** The current value of a reference, such as Vault's `token`. */
  resolve(reference: string): Promise<string>;
  /** Replaces the waits of backoff and quota pacing, for tests and simulations. */
  sleep?: Sleep;
  /** Replaces the time of day, likewise. */
  now?(): number;
  /** Kept for the process's life, and shared by every store that reaches the same secrets, whatever its options. */
  memory?: Map<string, unknown>;
  /** The process serves requests and lives on, so no call may block it, and credentials are kept fresh. */
  isDaemon?: boolean;
}

/** Keeps replicas from writing to one store at the same time. */
export interface Lock {
  /** Runs `work` while this process has the store's lock. `lost` aborts if it can no longer be sure of that. */
  hold<T>(store: string, work: (lost: AbortSignal) => Promise<T>): Promise<T>;
}
