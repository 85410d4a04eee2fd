// In place, a job's write is the source, so no guard sees what it replaced. The pinned version still shows that.
import type { CertificateSet } from "../../canon/canonical.ts";
import { compareAge, named } from "../../canon/certificates.ts";
import { buildChain } from "../../canon/chain.ts";
import { label } from "../../config/references.ts";
import { isFault } from "../../model/fault.ts";
import { isoTime } from "../../model/text.ts";
import type { StoredValue } from "../destinations/driver.ts";
import { driverOf } from "../destinations/drivers.ts";
import type { Warning } from "../result.ts";
import type { Wanted } from "./decision.ts";
import type { Situation } from "./situation.ts";

export async function behindPinWarnings(situation: Situation, { canonical }: Wanted): Promise<Warning[]> {
  if (canonical.kind !== "certificate") return [];
  const { destinations, passwords, now } = situation;
  const warnings: Warning[] = [];
  for (const { destination, state } of destinations) {
    if (isFault(state) || !state.outdatedPin) continue;
    const options = { passwords, leafIsCa: canonical.leaf.isCa, now };
    const pinned = await driverOf(destination).inspect({ ...state, snapshot: state.outdatedPin }, options);
    const loss = describeLoss(canonical, pinned);
    if (!loss) continue;
    const message =
      `${label(destination.secret)} has fallen behind its pinned version ${state.outdatedPin.version}: ${loss}. ` +
      "Store the right set again or, if this is meant, pin the current version, which `status` prints.";
    warnings.push({ code: "behind_pin", message });
  }
  return warnings;
}

function describeLoss(set: CertificateSet, pinned: StoredValue[]): string | undefined {
  const { leaf } = set;
  const pinnedLeaf = pinned.find((value) => value.leaf)?.leaf;
  if (pinnedLeaf && compareAge(leaf, pinnedLeaf) < 0) {
    return `${named(leaf)}, from ${isoTime(leaf.notBefore)}, is older than the one from ${isoTime(pinnedLeaf.notBefore)}`;
  }
  const { length } = set.chain();
  // A renewal may well have a shorter chain, but not none.
  if (length > 0 && pinnedLeaf?.sha256 !== leaf.sha256) return undefined;
  const certificates = pinned.flatMap(({ material }) => material.certificates);
  const missing = buildChain(leaf, certificates)[length];
  return missing && `the chain of ${named(leaf)} no longer goes on to "${missing.subject}"`;
}
