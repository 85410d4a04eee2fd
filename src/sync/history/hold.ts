import { canonicalize } from "../../canon/canonical.ts";
import type { PlannedSync } from "../../config/plan.ts";
import { label } from "../../config/references.ts";
import { Refusal } from "../../model/errors.ts";
import type { Material } from "../../model/material.ts";
import { decodeInputs, findWanted } from "../decide/wanted.ts";
import { holdMarkOf } from "../destinations/identity.ts";
import type { Engine } from "../engine.ts";
import { readInputs } from "../read/inputs.ts";
import { callStore, Reader } from "../read/reader.ts";
import { isFault } from "../result.ts";

/**
 * Marks a sync's destinations, so that no replica writes again what a rollback is about to take back. That is what the
 * source has or, where the source has nothing else than the material to go back to, what was current.
 * Gives the secrets that it marked.
 */
export async function placeHold(
  planned: PlannedSync,
  { earlier, current }: { earlier: Material; current?: Material },
  { open, clock }: Engine,
): Promise<string[]> {
  const { sync } = planned;
  const now = clock.now();
  const inputs = await readInputs(planned, new Reader(open));
  // A mark names the leaf alone, so a chain that would have to be fetched to reach `trust` is left unchecked.
  const decoded = await decodeInputs(sync.fetchIssuers ? { ...sync, trust: [] } : sync, inputs);
  const inSource = findWanted(sync, decoded, now);
  const markOf = (material: Material) => holdMarkOf(canonicalize(material, { ...sync, trust: undefined, now }));
  const candidates = [isFault(inSource) ? undefined : holdMarkOf(inSource.canonical), current && markOf(current)];
  const mark = candidates.find((candidate) => candidate && candidate !== markOf(earlier));
  if (!mark) return [];

  const marked: string[] = [];
  for (const { destination, state } of inputs.destinations) {
    const { secret } = destination;
    if (isFault(state) || state.snapshot.state === "absent") continue;
    await callStore(open, secret, async (store) => {
      await store.writeHold?.(secret.name, mark);
      if (store.writeHold) marked.push(label(secret));
    });
  }
  if (marked.length) return marked;
  throw new Refusal("unstorable", `no destination of "${sync.name}" can keep a hold. Set \`paused: true\` instead.`);
}
