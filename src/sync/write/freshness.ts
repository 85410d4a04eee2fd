// The one rule for when inputs are fresh enough to write on: they were read directly, under the locks that the writes
// need; they agree with themselves; and no source, nor any part of a split set that is written, has changed since.
import { label, type Reference, secretKey } from "../../config/references.ts";
import { areOfOneSet } from "../../config/sync.ts";
import { isFault } from "../../model/fault.ts";
import { isSameContent } from "../../model/fields.ts";
import type { OpenStore } from "../../stores/pool.ts";
import { callStore } from "../../stores/pool.ts";
import type { Write } from "../decide/decision.ts";
import { contentOf, type DestinationState } from "../destinations/driver.ts";
import { type SyncInputs, sourceFilesOf } from "../read/inputs.ts";
import type { Reader } from "../read/reader.ts";
import { type HeldLocks, storeOf } from "./locks.ts";

/** A sync's inputs, and how they were read. */
export interface Reading {
  inputs: SyncInputs;
  reader: Reader;
  /** The locks that were held meanwhile. */
  locks?: HeldLocks;
}

/** The part of the rule that needs no call. `locks` are the ones held now. */
export function mustReadAgain(reading: Reading, locks?: HeldLocks): boolean {
  return reading.reader.usedPrefetch || reading.locks !== locks || !isConsistent(reading.inputs);
}

/** The whole rule. Throws when a store cannot tell. */
export async function isFreshEnough(
  sources: Reference[],
  reading: Reading,
  writes: Write[],
  open: OpenStore,
): Promise<boolean> {
  const { locks } = reading;
  if (mustReadAgain(reading, locks)) return false;
  if (locks && !writes.every((write) => locks.stores.includes(storeOf(write)))) return false;
  const checks = sourcesToConfirm(sources, writes).map((source) => isSuperseded(source, reading, open));
  return !(await Promise.all(checks)).includes(true) && (await arePartsUnchanged(reading.inputs, writes, open));
}

/**
 * A split set's parts are read one by one. If another writer rotates it in between, its new key beside the old leaf
 * looks like a wrong key, which a replica whose source lags would "repair".
 */
export async function arePartsUnchanged(
  { destinations }: SyncInputs,
  writes: Write[],
  open: OpenStore,
): Promise<boolean> {
  const parts = destinations.filter((part) =>
    writes.some(({ destination }) => areOfOneSet(destination, part.destination)),
  );
  if (parts.length < 2) return true;
  const checks = parts.map(({ state }) => isFault(state) || isUnchanged(state, open));
  return !(await Promise.all(checks)).includes(false);
}

function isUnchanged({ destination: { secret }, snapshot }: DestinationState, open: OpenStore): Promise<boolean> {
  return callStore(open, secret, async (store) => {
    if (snapshot.state === "present" && store.changes?.isSuperseded)
      return !(await store.changes?.isSuperseded(secret.name, snapshot));
    const again = await store.read(secret.name);
    if (snapshot.state !== "present" || again.state !== "present") return again.state === snapshot.state;
    return isSameContent(again.content, snapshot.content);
  });
}

/** A file that is repaired in place is read twice, the second time once it has settled. Both must show the same. */
export function isConsistent(inputs: SyncInputs): boolean {
  return inputs.destinations.every(({ destination: { secret }, state }) => {
    if (!secret.store.traits.hasFolders || isFault(state)) return true;
    const secretName = label(secret);
    const asSource = sourceFilesOf(inputs).files.find(({ name }) => name === secretName);
    const content = contentOf(state);
    return !asSource || (Buffer.isBuffer(content) && asSource.bytes.equals(content));
  });
}

/**
 * A bundle or a key has no date to compare, so a stale source can pass every guard and take a destination back.
 * A first write has nothing to take back, and a write in place is tied to the version of its source already.
 */
function sourcesToConfirm(sources: Reference[], writes: Write[]): Reference[] {
  const replaced = writes.filter(({ version }) => version !== undefined).map(({ destination }) => destination.secret);
  return sources.filter((source) => replaced.some((secret) => secretKey(secret) !== secretKey(source)));
}

async function isSuperseded(source: Reference, { reader, inputs }: Reading, open: OpenStore): Promise<boolean> {
  // A source that is a destination too was read along with the others rather than after them, so it may be the older.
  const asDestination = inputs.destinations.find(
    ({ destination }) => secretKey(destination.secret) === secretKey(source),
  );
  if (asDestination && !isFault(asDestination.state)) return !(await isUnchanged(asDestination.state, open));
  return callStore(open, source, async (store) => {
    if (!store.changes?.isSuperseded) return false;
    const snapshot = await reader.snapshot(source);
    return snapshot.state === "present" && store.changes?.isSuperseded(source.name, snapshot);
  });
}
