// When an observation is fresh enough to write on: it agrees with itself, and no source, nor any part of a split set
// that is to be written, has changed since. `runSync` sees to it that it was read directly and under the locks.
import { label, type Reference, secretKey } from "../../config/references.ts";
import { isPartOfSet, setKeyOf } from "../../config/sync.ts";
import { isFault, toFault } from "../../model/fault.ts";
import { isSameContent } from "../../model/fields.ts";
import { callStore, type OpenStore } from "../../stores/pool.ts";
import type { Write } from "../decide/decision.ts";
import { contentOf, type DestinationState } from "../destinations/driver.ts";
import type { Run } from "../engine.ts";
import { replacementOf } from "../in-place/delivery.ts";
import { type Observation, sourceFilesOf } from "../read/observe.ts";
import type { WriteStates } from "./state.ts";

/** Where a store cannot tell, the writes that rest on its answer fail. */
export async function confirmFresh(
  { engine, planned, options }: Run,
  observation: Observation,
  writes: Write[],
  states: WriteStates,
): Promise<boolean> {
  if (!isConsistent(observation)) return false;
  const sources = options.rollback || !needsFreshSources(writes) ? [] : planned.sync.from;
  try {
    const superseded = await Promise.all(sources.map((source) => isSuperseded(source, observation, engine.open)));
    return !superseded.includes(true) && (await arePartsUnchanged(observation, writes, engine.open));
  } catch (error) {
    // A first write of a whole value rests on nothing that had to be confirmed, and goes ahead in the next round.
    for (const { destination, version } of writes) {
      if (version !== undefined || isPartOfSet(destination)) states.fail(destination, toFault(error));
    }
    return false;
  }
}

/**
 * A split set's parts are read one by one. If another writer rotates it in between, its new key beside the old leaf
 * looks like a wrong key, which a replica whose source lags would "repair".
 */
export async function arePartsUnchanged(
  { destinations }: Observation,
  writes: Write[],
  open: OpenStore,
): Promise<boolean> {
  const sets = new Set(writes.flatMap(({ destination }) => (isPartOfSet(destination) ? setKeyOf(destination) : [])));
  const parts = destinations.filter(({ destination }) => isPartOfSet(destination) && sets.has(setKeyOf(destination)));
  if (parts.length < 2) return true;
  const checks = parts.map(({ state }) => isFault(state) || isUnchanged(state, open));
  return !(await Promise.all(checks)).includes(false);
}

/** On a stale read, `--force` would find no delivery to accept, or miss a write that has just replaced it. */
export async function areInPlaceUnchanged({ destinations }: Observation, open: OpenStore): Promise<boolean> {
  const checks = destinations.map(({ state }) => isFault(state) || !state.mark || isUnchanged(state, open));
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
export function isConsistent(observation: Observation): boolean {
  return observation.destinations.every(({ destination: { secret }, state }) => {
    if (!secret.store.traits.hasFolders || isFault(state) || !state.mark || replacementOf(state)) return true;
    const secretName = label(secret);
    const asSource = sourceFilesOf(observation).files.find(({ name }) => name === secretName);
    const content = contentOf(state);
    return !asSource || (Buffer.isBuffer(content) && asSource.bytes.equals(content));
  });
}

/** A read that still shows the version which a write of ours replaced may be stale. */
export const showsBaseOf = (write: Write, { destinations }: Observation): boolean =>
  destinations.some(
    ({ destination, state }) =>
      destination === write.destination &&
      !isFault(state) &&
      state.snapshot.state === "present" &&
      state.snapshot.version === write.version,
  );

/**
 * A bundle or a key has no date to compare, so a stale source can pass every guard and take a destination back.
 * A first write has nothing to take back.
 */
const needsFreshSources = (writes: Write[]): boolean => writes.some(({ version }) => version !== undefined);

async function isSuperseded(
  source: Reference,
  { reader, destinations }: Observation,
  open: OpenStore,
): Promise<boolean> {
  // A source that is a destination too was read along with the others rather than after them, so it may be the older.
  const asDestination = destinations.find(({ destination }) => secretKey(destination.secret) === secretKey(source));
  if (asDestination && !isFault(asDestination.state)) return !(await isUnchanged(asDestination.state, open));
  return callStore(open, source, async (store) => {
    if (!store.changes?.isSuperseded) return false;
    const snapshot = await reader.snapshot(source);
    return snapshot.state === "present" && store.changes?.isSuperseded(source.name, snapshot);
  });
}
