import { isIssuedBy } from "../../canon/certificates.ts";
import { label } from "../../config/references.ts";
import { areOfOneSet, type Destination, holdsPart, isPartOfSet } from "../../config/sync.ts";
import { type Fault, failed, isFault, toFault } from "../../model/fault.ts";
import type { Certificate } from "../../model/material.ts";
import type { OpenStore } from "../../stores/pool.ts";
import { callStore } from "../../stores/pool.ts";
import type { Assessment } from "../assess.ts";
import type { Decision, Write } from "../decide/decision.ts";
import type { DestinationState } from "../destinations/driver.ts";

/**
 * Takes back each part that we wrote over a newer set. It happens when our source lags, and another writer stores its
 * leaf between our last read and our write. Gives what became of each such part.
 */
export async function takeBackParts(
  made: Write[],
  latest: Assessment,
  open: OpenStore,
): Promise<Map<Destination, Fault>> {
  const faults = new Map<Destination, Fault>();
  for (const write of made.filter(({ destination }) => isPartOfSet(destination) && !holdsPart(destination, "leaf"))) {
    const { destination, request, payload } = write;
    const leaf = otherWritersLeaf(destination, latest, made);
    const state = latest.destinations.find((input) => input.destination === destination)?.state;
    if (!leaf || !state || isFault(state) || !replacedPartOf(leaf, write)) continue;
    const { snapshot } = state;
    if (snapshot.state === "absent" || request.base.state === "absent" || !payload.isHeldIn(snapshot.content)) continue;
    faults.set(destination, await restore(state, { ...request, content: request.base.content, base: snapshot }, open));
  }
  return faults;
}

/** The stored leaf of this part's set, where it is not ours and we may not replace it. */
function otherWritersLeaf(part: Destination, { decisions }: Assessment, made: Write[]): Certificate | undefined {
  // A stale read shows the very version that we have replaced, and that is nobody's newer set.
  const isReplaced = ({ destination, version }: Decision) =>
    made.some((write) => write.destination === destination && write.version === version);
  const refusals = decisions.filter(({ action, destination }) => action === "refuse" && areOfOneSet(destination, part));
  const withLeaf = refusals.filter((one) => holdsPart(one.destination, "leaf") && !isReplaced(one));
  return withLeaf.flatMap(({ stored }) => stored).find(({ leaf }) => leaf)?.leaf;
}

function replacedPartOf(leaf: Certificate, { stored, change }: Write): boolean {
  const isOurLeaf = change.about.kind === "certificate" && change.about.leaf.sha256 === leaf.sha256;
  if (isOurLeaf || change.reason !== "rotated") return false;
  return stored.some(
    ({ material: { keys, certificates } }) =>
      keys.some(({ spkiSha256 }) => spkiSha256 === leaf.spkiSha256) ||
      certificates.some((issuer) => isIssuedBy(leaf, issuer)),
  );
}

async function restore(
  { destination: { secret } }: DestinationState,
  request: Write["request"],
  open: OpenStore,
): Promise<Fault> {
  const result = await callStore(open, secret, (store) => store.write(secret.name, request)).catch(toFault);
  const ending =
    result.outcome === "written"
      ? `Our write was taken back, as version ${result.version}.`
      : "Our write could not be taken back, so the parts may no longer match until that writer's next pass.";
  return failed(
    `${label(secret)}: another writer stored a newer set while we wrote this part. ${ending} Bring this source up to date.`,
  );
}
