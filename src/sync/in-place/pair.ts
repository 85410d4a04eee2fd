// A job writes a leaf and the CAs beside it in one version, though each has a sync and a mark of its own.
import { isFault } from "../../model/fault.ts";
import type { PlannedSync } from "../../plan/planned.ts";
import type { OpenStore } from "../../stores/pool.ts";
import type { Run } from "../engine.ts";
import { observe } from "../read/observe.ts";
import { deliveryOf, haveSameSlots, type InPlace, isAcceptedCurrent } from "./delivery.ts";

/** A sync's state in the secret that it shares. With `force`, a delivery that was refused is read too. */
export async function sharedStateOf(planned: PlannedSync, open: OpenStore): Promise<InPlace | undefined> {
  const { destinations } = await observe(planned, open, { force: true, skipSources: true });
  const state = destinations.find(({ destination }) => planned.sharers?.has(destination))?.state;
  return state && !isFault(state) && state.mark ? (state as InPlace) : undefined;
}

const latestDelivery = (state: InPlace) => deliveryOf(state) ?? state.snapshot;

/** The leaf's state, if the job's latest CAs are those that it wrote with its latest leaf. */
export async function deliveredTogether(leafSync: PlannedSync, caSync: PlannedSync, open: OpenStore) {
  const [leaf, cas] = await Promise.all([sharedStateOf(leafSync, open), sharedStateOf(caSync, open)]);
  if (!leaf || !cas) return undefined;
  return haveSameSlots(cas.destination, latestDelivery(leaf).content, latestDelivery(cas).content) ? leaf : undefined;
}

/** A job has changed the leaf or its key, and no pass has accepted or undone that yet. */
export async function isUnderWay(leafSync: PlannedSync, open: OpenStore): Promise<boolean> {
  const leaf = await sharedStateOf(leafSync, open);
  return Boolean(leaf?.mark.accepted && !isAcceptedCurrent(leaf));
}

/** Adds the other half of each delivery, the leaf before its CAs. Forcing one half would leave a leaf beside another's CAs. */
export async function withOtherHalves(syncs: PlannedSync[], open: OpenStore): Promise<PlannedSync[]> {
  const whole: PlannedSync[] = [];
  for (const planned of syncs) {
    for (const leafSync of planned.leavesBeside ?? [planned]) {
      const cas: PlannedSync[] = [];
      for (const caSync of leafSync.casBeside ?? [])
        if (await deliveredTogether(leafSync, caSync, open)) cas.push(caSync);
      if (leafSync === planned || cas.includes(planned)) whole.push(leafSync, ...cas);
    }
    whole.push(planned);
  }
  // CAs that several leaves share come after the last of them.
  return whole.filter((one, index) => index === (one.leavesBeside ? whole.lastIndexOf(one) : whole.indexOf(one)));
}

/** Whether these CAs came in the very version whose leaf was refused. The same CAs in a later write stand by themselves. */
export async function cameWithRefusedLeaf(leafSync: PlannedSync, run: Run): Promise<boolean> {
  if ((await verdictOnLeaf(leafSync, run)) !== "refused") return false;
  if (run.leafDecision) return true;
  const { open } = run.engine;
  const [leaf, cas] = await Promise.all([sharedStateOf(leafSync, open), sharedStateOf(run.planned, open)]);
  return Boolean(leaf && cas && latestDelivery(leaf).version === latestDelivery(cas).version);
}

/** Why the leaf that came with the latest CAs was undone, if it was. No other part of that delivery is then on its way. */
export async function verdictOnLeaf(leafSync: PlannedSync, { planned, engine, leafDecision }: Run) {
  if (leafDecision?.action === "refuse" && leafSync.sync.to.includes(leafDecision.destination)) {
    return leafDecision.repair?.marking?.after.note.delivery === "early" ? "early" : "refused";
  }
  const leaf = await deliveredTogether(leafSync, planned, engine.open);
  const verdict = leaf && deliveryOf(leaf) && leaf.mark.note.delivery;
  return verdict === "pending" ? undefined : verdict;
}
