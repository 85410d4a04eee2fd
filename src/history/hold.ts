import { type Canonical, canonicalize } from "../canon/canonical.ts";
import { label } from "../config/references.ts";
import type { Sync } from "../config/sync.ts";
import { Refusal } from "../model/errors.ts";
import { type Fault, isFault, toError, toFault } from "../model/fault.ts";
import type { Material } from "../model/material.ts";
import { listed } from "../model/text.ts";
import type { PlannedSync } from "../plan/plan.ts";
import { callStore } from "../stores/pool.ts";
import { decodeInputs, findWanted } from "../sync/decide/wanted.ts";
import type { DestinationInput } from "../sync/destinations/driver.ts";
import { holdOf, materialId } from "../sync/destinations/identity.ts";
import type { Engine } from "../sync/engine.ts";
import { withHolds } from "../sync/read/marks.ts";
import { observe } from "../sync/read/observe.ts";
import type { Rollback } from "./rollback.ts";

/** A mark, and the destinations that are to get it. */
export interface Hold {
  mark: string;
  destinations: DestinationInput[];
}

/** Whether some destination has this material's mark. It throws if that cannot be known. */
export async function isOnHold(planned: PlannedSync, material: Material, { open, clock }: Engine): Promise<boolean> {
  const canonical = canonicalOf(material, planned.sync, clock.now());
  const inputs = await observe(planned, open, { skipSources: true });
  const destinations = await withHolds(inputs.destinations, open);
  if (destinations.some(({ hold }) => hold?.state === "held" && hold.ids.includes(materialId(canonical)))) return true;
  const fault = destinations.map(({ state, hold }) => (hold?.state === "unknown" ? hold.fault : state)).find(isFault);
  if (fault) throw toError(fault);
  return false;
}

/**
 * The hold on what a rollback is about to take back. That is what the source has or, where the source has nothing else
 * than the material to go back to, what was current. Undefined if both are that material.
 */
export async function findHold(
  planned: PlannedSync,
  { earlier, current }: Rollback,
  { open, clock }: Engine,
): Promise<Hold | undefined> {
  const { sync } = planned;
  const now = clock.now();
  const inputs = await observe(planned, open);
  // A mark names the leaf alone, so a chain that would have to be fetched to reach `trust` is left unchecked.
  const decoded = await decodeInputs(sync.fetchIssuers ? { ...sync, trust: [] } : sync, inputs);
  const inSource = findWanted(sync, decoded, now);
  const markOf = (material: Material) => materialId(canonicalOf(material, sync, now));
  const candidates = [isFault(inSource) ? undefined : materialId(inSource.canonical), current && markOf(current)];
  const mark = candidates.find((candidate) => candidate && candidate !== markOf(earlier));
  return mark ? { mark: holdOf([mark]), destinations: inputs.destinations } : undefined;
}

/** Marks the destinations, so that no replica writes the held material again. Gives the secrets that it marked. */
export async function placeHold(sync: Sync, { mark, destinations }: Hold, { open }: Engine): Promise<string[]> {
  const marked: string[] = [];
  for (const { destination, state } of destinations) {
    const { secret } = destination;
    if (isFault(state) || state.snapshot.state === "absent") continue;
    try {
      await callStore(open, secret, async (store) => {
        await store.marks?.writeHold(secret.name, mark);
        if (store.marks) marked.push(label(secret));
      });
    } catch (error) {
      throw unfinishedHold(toFault(error), marked);
    }
  }
  if (marked.length) return marked;
  throw new Refusal("unstorable", `no destination of "${sync.name}" can keep a hold. Set \`paused: true\` instead.`);
}

function unfinishedHold(fault: Fault, marked: string[]): Error {
  const state = marked.length
    ? `Nothing was rolled back, but the hold stays on ${listed(marked)}`
    : "Nothing was rolled back";
  const cure = "Run it again once that is cured, or set `paused: true` and roll back without --hold";
  return toError({ ...fault, message: `${fault.message} ${state}. ${cure}.` });
}

const canonicalOf = (material: Material, sync: Sync, now: number): Canonical =>
  canonicalize(material, { ...sync, trust: undefined, now });
