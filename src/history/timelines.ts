import type { Destination, Sync } from "../config/sync.ts";
import { type Fault, isFault, toFault } from "../model/fault.ts";
import { earlierVersions } from "../stores/earlier-versions.ts";
import type { OpenStore } from "../stores/pool.ts";
import { callStore } from "../stores/pool.ts";
import type { Present } from "../stores/store.ts";
import type { DestinationState, InspectOptions, StoredValue } from "../sync/destinations/driver.ts";
import { driverOf } from "../sync/destinations/drivers.ts";
import type { Engine } from "../sync/engine.ts";
import { observe } from "../sync/read/observe.ts";

/** What one version of a destination holds. */
export interface StoredVersion {
  /** Undefined stands for the current version of a destination that does not exist. */
  version?: string;
  stored: StoredValue[];
}

export interface Timeline {
  destination: Destination;
  /** The readable versions, the current one first. */
  versions: StoredVersion[];
  hasHistory: boolean;
  /** Why its versions could not be read. */
  fault?: Fault;
}

/** Reads up to `depth` earlier versions of each destination, with no permission beyond what `rollback` has always had. */
export async function readTimelines(
  sync: Sync,
  depth: number,
  { open, clock }: Pick<Engine, "open" | "clock">,
): Promise<Timeline[]> {
  const planned = { sync, after: [], shardKey: sync.name };
  const { destinations, passwords } = await observe(planned, open, { skipSources: true });
  const options = { passwords, leafIsCa: true, now: clock.now() };
  const timelines: Timeline[] = [];
  for (const { destination, state } of destinations) {
    const read = isFault(state) ? state : await readTimeline(state, depth, options, open).catch(toFault);
    timelines.push(isFault(read) ? { destination, versions: [], hasHistory: false, fault: read } : read);
  }
  return timelines;
}

async function readTimeline(
  state: DestinationState,
  depth: number,
  options: InspectOptions,
  open: OpenStore,
): Promise<Timeline> {
  const { destination } = state;
  const earlier = await readEarlier(destination, depth, open);
  const versions: StoredVersion[] = [];
  for (const snapshot of [state.snapshot, ...(earlier ?? [])]) {
    const stored = await driverOf(destination).inspect({ ...state, snapshot }, options);
    versions.push({ version: snapshot.state === "present" ? snapshot.version : undefined, stored });
  }
  return { destination, versions, hasHistory: earlier !== undefined };
}

function readEarlier({ secret }: Destination, depth: number, open: OpenStore): Promise<Present[] | undefined> {
  return callStore(open, secret, async (store) => {
    if (!store.versions) return undefined;
    const versions: Present[] = [];
    for await (const version of earlierVersions(store, secret.name)) {
      versions.push(version);
      if (versions.length === depth) break;
    }
    return versions;
  });
}
