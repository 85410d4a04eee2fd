// A lone key that fits no stored leaf is another site's, or was left behind by a run that died. History tells which.
import { hasPart } from "../../config/sync.ts";
import { isFault } from "../../model/fault.ts";
import type { OpenStore } from "../../stores/pool.ts";
import type { Decision, Wanted } from "../decide/decision.ts";
import type { Situation } from "../decide/situation.ts";
import { storedValuesOf } from "../destinations/drivers.ts";

const MOST_EARLIER_LEAVES = 10;

/** Whether a lone key would be replaced that fits neither the new leaf nor a stored one. */
export function hasUnknownKey({ canonical }: Wanted, decisions: Decision[]): boolean {
  if (canonical.kind !== "certificate") return false;
  const values = decisions.flatMap(({ action, stored }) => (action === "keep" ? [] : stored));
  const known = new Set([canonical.leaf, ...values.flatMap(({ leaf }) => leaf ?? [])].map((one) => one.spkiSha256));
  const loneKeys = values.flatMap(({ slot, material }) => (slot.format.parts.leaf ? [] : material.keys));
  return loneKeys.some(({ spkiSha256 }) => !known.has(spkiSha256));
}

/** The keys of the leaves that a sync's split sets stored lately. Undefined where no store has their history. */
export async function readEarlierKeys({ destinations, passwords, now }: Situation, open: OpenStore) {
  let keys: Set<string> | undefined;
  for (const { destination, state } of destinations) {
    if (isFault(state) || state.snapshot.state !== "present") continue;
    if (!hasPart(destination, "leaf") || hasPart(destination, "key")) continue;
    const { name, store } = destination.secret;
    const { versions } = await open(store);
    if (!versions) continue;
    const listed = await versions.list(name);
    // The leaf that a key was left behind by may have been pruned.
    if (listed[1]?.isReadable === false) continue;
    keys ??= new Set();
    const recent = listed.filter(({ isReadable }) => isReadable).slice(0, MOST_EARLIER_LEAVES);
    for (const { version } of recent) {
      const snapshot = await versions.read(name, version);
      const input = snapshot && { destination, state: { ...state, snapshot, mark: undefined } };
      const values = input ? await storedValuesOf(input, { passwords, leafIsCa: true, now }) : [];
      for (const { leaf } of values) if (leaf) keys.add(leaf.spkiSha256);
    }
  }
  return keys;
}
