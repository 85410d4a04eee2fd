// Reads secrets, and keeps those that contain material. Nothing is kept of any other.
import PQueue from "p-queue";
import type { Reference } from "../config/references.ts";
import type { Stored } from "../inspect/fit.ts";
import { type Survey, surveySecret } from "../inspect/survey.ts";
import { StoreError } from "../model/errors.ts";
import { toFault } from "../model/fault.ts";
import type { OpenStore } from "../stores/pool.ts";
import type { StoreEntry } from "../stores/registry.ts";
import type { Present, Snapshot, Store } from "../stores/store.ts";
import type { PasswordFinder, Passwords } from "./passwords.ts";
import type { Unread } from "./targets.ts";

/** Enough to keep several batch calls in flight, and few enough to fit in memory. */
const BATCH_SIZE = 200;

/** A secret that contains material. */
export interface Secret extends Survey {
  reference: Reference;
  snapshot: Present;
  /** The passwords that opened something in it. */
  passwords: Passwords;
}

export interface ReadOptions {
  open: OpenStore;
  finder: PasswordFinder;
  concurrency: number;
  onRead(): void;
  /** Further work on each secret, whatever its current version contains. It must not throw. */
  visit?(store: Store, reference: Reference, current: Secret | undefined): Promise<void>;
}

export const storedOf = ({ reference, snapshot: { content, isBinary } }: Secret): Stored => ({
  content,
  isBinary,
  storesBinary: reference.store.traits.storesBinary,
});

export async function surveySnapshot(reference: Reference, snapshot: Present, finder: PasswordFinder): Promise<Secret> {
  let passwords: Passwords = new Map();
  let survey = await surveySecret(snapshot.content, []);
  if (survey.values.some(({ refusal }) => refusal === "bad_password")) {
    passwords = await finder.for(reference, snapshot.content);
    if (passwords.size) survey = await surveySecret(snapshot.content, [...passwords.keys()]);
  }
  const used = [...passwords].filter(([password]) => survey.values.some((value) => value.password === password));
  return { ...survey, reference, snapshot, passwords: new Map(used) };
}

export async function readSecrets(
  entry: StoreEntry,
  names: string[],
  { open, finder, concurrency, onRead, visit }: ReadOptions,
): Promise<{ secrets: Secret[]; unread: Unread[] }> {
  const secrets: Secret[] = [];
  const unread: Unread[] = [];
  if (!names.length) return { secrets, unread };
  const store = await open(entry);

  async function readOne(name: string, peeked: Snapshot | undefined): Promise<void> {
    const reference = { store: entry, name };
    let secret: Secret | undefined;
    try {
      const snapshot = peeked ?? (await store.read(name));
      if (snapshot.state === "blocked") throw new StoreError(`it ${snapshot.reason}`);
      if (snapshot.state === "absent" && snapshot.isDeleted) throw new StoreError("it is deleted.");
      secret = snapshot.state === "present" ? await surveySnapshot(reference, snapshot, finder) : undefined;
      if (secret?.values.length) secrets.push(secret);
    } catch (error) {
      unread.push({ reference, reason: toFault(error).message });
    }
    await visit?.(store, reference, secret);
    onRead();
  }

  const queue = new PQueue({ concurrency });
  for (let start = 0; start < names.length; start += BATCH_SIZE) {
    const batch = names.slice(start, start + BATCH_SIZE);
    // What a failed batch leaves out is read directly, and that read reports its own fault.
    const peeked = await store.changes?.peek?.(batch).catch(() => undefined);
    await queue.addAll(batch.map((name) => () => readOne(name, peeked?.get(name))));
  }
  return { secrets: secrets.sort(byName), unread: unread.sort(byName) };
}

const byName = (a: { reference: Reference }, b: { reference: Reference }): number =>
  a.reference.name < b.reference.name ? -1 : 1;
