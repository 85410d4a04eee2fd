// A job writes a leaf and the CAs beside it in one version, though each has a sync and a mark of its own.
import { isFault } from "../../model/fault.ts";
import type { PlannedSync } from "../../plan/planned.ts";
import type { OpenStore } from "../../stores/pool.ts";
import { observe } from "../read/observe.ts";
import { deliveryOf, haveSameSlots, type InPlace } from "./delivery.ts";

/** A sync's state in the secret that it shares. With `force`, a delivery that was refused is read too. */
async function sharedStateOf(planned: PlannedSync, open: OpenStore): Promise<InPlace | undefined> {
  const { destinations } = await observe(planned, open, { force: true, skipSources: true });
  const state = destinations.find(({ destination }) => planned.sharers?.has(destination))?.state;
  return state && !isFault(state) && state.mark ? (state as InPlace) : undefined;
}

const latestDelivery = (state: InPlace) => deliveryOf(state) ?? state.snapshot;

/** The leaf's state, if the job's latest CAs are those that it wrote with its latest leaf. */
async function deliveredTogether(leafSync: PlannedSync, caSync: PlannedSync, open: OpenStore) {
  const [leaf, cas] = await Promise.all([sharedStateOf(leafSync, open), sharedStateOf(caSync, open)]);
  if (!leaf || !cas) return undefined;
  return haveSameSlots(cas.destination, latestDelivery(leaf).content, latestDelivery(cas).content) ? leaf : undefined;
}

type Pair = [leafSync: PlannedSync, caSync: PlannedSync];

/** The deliveries that these syncs have half of. Forcing one half alone would leave a leaf beside another's CAs. */
export async function pairsAmong(syncs: PlannedSync[], open: OpenStore): Promise<Pair[]> {
  const pairs: Pair[] = [];
  for (const planned of syncs) {
    const [leafSync, caSync] = planned.leafBeside ? [planned.leafBeside, planned] : [planned, planned.casBeside];
    if (caSync && (await deliveredTogether(leafSync, caSync, open))) pairs.push([leafSync, caSync]);
  }
  return pairs;
}

/** Adds the missing halves, and keeps each leaf before its CAs. */
export const withPairs = (syncs: PlannedSync[], pairs: Pair[]): PlannedSync[] => [
  ...new Set(syncs.flatMap((planned) => pairs.find((pair) => pair.includes(planned)) ?? planned)),
];

/** Why the leaf that came with the latest CAs was undone, if it was. No other part of that delivery is then on its way. */
export async function verdictOnLeaf(leafSync: PlannedSync, caSync: PlannedSync, open: OpenStore) {
  const leaf = await deliveredTogether(leafSync, caSync, open);
  const verdict = leaf && deliveryOf(leaf) && leaf.mark.note.delivery;
  return verdict === "pending" ? undefined : verdict;
}
