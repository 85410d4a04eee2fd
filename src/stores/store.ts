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
  /** Where a store keeps text and bytes apart: this value is kept as bytes. */
  isBinary?: boolean;
  /** Of a certificate service: the ARN or id by which others name the certificate. */
  id?: string;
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
  /** False once it is disabled, deleted or destroyed. */
  isReadable: boolean;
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

/**
 * The optional methods are capabilities: the core uses each one that a store has.
 * Calls throw `StoreError`, or `Refusal` (`too_large`, `unstorable`), with a message that is safe to log.
 * The caller adds the store's and the secret's name.
 */
export interface Store {
  read(name: string): Promise<Snapshot>;
  write(name: string, request: WriteRequest): Promise<WriteResult>;
  /** Every name that starts with `prefix`. A store with folders stops at the next `/`, and keeps it on a folder. */
  list(prefix: string, options?: ListOptions): Promise<string[]>;
  /** Where a source can be a folder: all files under `name`, or the one file. `skip` gets paths within the folder. */
  readDrop?(name: string, skip: (path: string) => boolean): Promise<Drop | undefined>;
  /** The readable versions before the current one, newest first. */
  history?(name: string): AsyncIterable<Present>;
  /** Every version that the store still knows of, newest first. */
  listVersions?(name: string): Promise<VersionInfo[]>;
  /** Undefined when that version is gone or disabled. */
  readVersion?(name: string, version: string): Promise<Present | undefined>;
  /** Does to an earlier version what `traits.removal` says. It throws rather than touch the current one. */
  removeVersion?(name: string, version: string): Promise<DelayedRemoval | undefined> | Promise<void>;
  /** Where a store drops old versions by itself: keeps this one. Asking again changes nothing. */
  retainVersion?(name: string, version: string): Promise<void>;
  /**
   * The mark that `writeHold` left, read with no permission beyond a sync's. `current` is what `read` just gave.
   * Those permissions may only allow asking whether a given mark is there, so `expected` is the one that matters.
   */
  readHold?(name: string, current: Present, expected: string): Promise<string | undefined>;
  /** Marks a secret, or clears its mark. A mark is up to 63 of a-z, 0-9 and -, and outlasts the writes that follow. */
  writeHold?(name: string, mark: string | undefined): Promise<void>;
  /** With `traits.hasNamespaces`: the namespaces that the store's options choose. */
  listNamespaces?(options?: ListOptions): Promise<string[]>;
  /** With `traits.hasNamespaces`: each NAMESPACE/NAME of this NAME in a namespace that is not chosen. */
  listUnchosen?(name: string): Promise<string[]>;
  /** Where a read can be stale: a second look, as sure as the store allows, for a version newer than this one. */
  isSuperseded?(name: string, snapshot: Present): Promise<boolean>;
  /** A cheap look at many secrets. It may be stale or leave names out, so no write rests on it. */
  peek?(names: string[]): Promise<Map<string, Snapshot>>;
  /** A token, far cheaper than a read, that changes whenever what lies at `name` may have. */
  stamp?(name: string, skip?: (path: string) => boolean): Promise<string | undefined>;
  /** Tells of every change after this call, and gives the function that ends the watch. */
  watch?(target: WatchTarget, listener: WatchListener): () => void;
  /** With `traits.takesAccess`: puts a file's access right with no new version, and tells whether it was wrong. */
  fixAccess?(name: string, access: FileAccess, options: { dryRun?: boolean }): Promise<boolean>;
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
  /** The process serves requests and lives on, so no call may block it, and credentials are kept fresh. */
  isDaemon?: boolean;
}

/** Keeps replicas from writing to one store at the same time. */
export interface Lock {
  /** Runs `work` while this process holds the store's lock. `lost` aborts if it can no longer be sure of that. */
  hold<T>(store: string, work: (lost: AbortSignal) => Promise<T>): Promise<T>;
}
