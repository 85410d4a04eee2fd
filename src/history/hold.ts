// The hold with which a rollback keeps out what it took back.
import { label } from "../config/references.ts";
import type { Sync } from "../config/sync.ts";
import { Refusal } from "../model/errors.ts";
import { type Fault, toError, toFault } from "../model/fault.ts";
import { listed } from "../model/text.ts";
import { callStore } from "../stores/pool.ts";
import { MOST_HELD, nextHold } from "../sync/destinations/identity.ts";
import type { Engine } from "../sync/engine.ts";
import type { Lineage } from "../sync/versions/lineage.ts";
import { heldIn } from "../sync/versions/timelines.ts";

/**
 * The ids to hold once the destinations are back at `target`: what the source has, all that the rollback passes over,
 * and what is on hold already. Where a hold has no room for all, those that could come back soonest are first.
 */
export function idsToHold(
  lineages: Lineage[],
  target: string,
  sourceId: string | undefined,
  isHalfDone = false,
): string[] {
  const stillAccepted = new Set(
    lineages.flatMap(({ accepted }) => (accepted.includes(target) ? accepted.slice(accepted.indexOf(target)) : [])),
  );
  const current = lineages.flatMap(({ versions }) => versions.find(({ isCurrent }) => isCurrent)?.id ?? []);
  const newer = lineages.flatMap(({ versions, versionOf, states }) => {
    const reached = versionOf.get(target) ?? versions.find(({ id }) => id === target);
    const passed = versions.slice(0, reached ? versions.indexOf(reached) : 0);
    return passed.map((version) => ({ id: version.id, wasLive: states.get(version) === "accepted" }));
  });
  const passedOver = (wasLive: boolean) =>
    newer.flatMap((one) => (one.id && one.wasLive === wasLive && !stillAccepted.has(one.id) ? one.id : []));
  // A secret in place can have had its accepted bytes restored since a delivery that is still waiting.
  const waiting = lineages.flatMap(
    ({ state, versions }) => versions.find(({ version }) => version === state?.mark?.delivery?.version)?.id ?? [],
  );
  const ids = new Set(
    [sourceId ?? [], current, waiting, passedOver(true), lineages.flatMap(heldIn), passedOver(false)].flat(),
  );
  ids.delete(target);
  // A guard keeps out a leaf without its key or chain. The same leaf is welcome once its job delivers it whole.
  const known = lineages.flatMap((lineage) => [...lineage.accepted, ...heldIn(lineage)]);
  for (const id of isHalfDone ? current : []) if (!known.includes(id)) ids.delete(id);
  return [...ids].slice(0, MOST_HELD);
}

/** Marks the destinations, so that no replica writes the held material again. Gives the secrets that have the hold. */
export async function placeHold(sync: Sync, ids: string[], lineages: Lineage[], { open }: Engine): Promise<string[]> {
  const marked: string[] = [];
  for (const lineage of lineages.filter(({ state }) => state?.snapshot.state === "present")) {
    const { secret } = lineage.destination;
    const isPlaced = heldIn(lineage).toSorted().join() === ids.toSorted().join();
    try {
      await callStore(open, secret, async ({ marks }) => {
        if (!isPlaced) await marks?.writeHold(secret.name, nextHold(lineage.hold, ids));
        if (marks) marked.push(label(secret));
      });
    } catch (error) {
      throw unfinishedHold(toFault(error), marked);
    }
  }
  if (marked.length || sync.paused) return marked;
  throw new Refusal("unstorable", `no destination of "${sync.name}" can keep a hold. Set \`paused: true\` instead.`);
}

/** A hold that cannot be read may contain anything, so nothing can be chosen or added to it. */
export function requireHolds(lineages: Lineage[]): void {
  for (const { hold } of lineages) {
    if (hold?.state === "unknown") throw unfinishedHold(hold.fault, []);
  }
}

function unfinishedHold(fault: Fault, marked: string[]): Error {
  const state = marked.length
    ? `Nothing was rolled back, but the hold stays on ${listed(marked)}`
    : "Nothing was rolled back";
  const fix = "Fix that and run it again, or set `paused: true` and roll back with --no-hold and --to";
  return toError({ ...fault, message: `${fault.message.replace(/\.?$/, ".")} ${state}. ${fix}.` });
}
