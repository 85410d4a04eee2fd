import { label } from "../../config/references.ts";
import { areOfOneSet, isPartOfSet } from "../../config/sync.ts";
import { isFault } from "../../model/fault.ts";
import type { DestinationInput } from "../destinations/driver.ts";
import type { Warning } from "../result.ts";
import { type Decision, isShrinking, isWrite, refuse } from "./decision.ts";
import { decideDestination } from "./destination.ts";
import { unknownHoldsOf } from "./holds.ts";
import { enforce, propose, type Situation } from "./situation.ts";
import { enforceSyncGuards } from "./sync-guards.ts";
import { standingWarnings } from "./warnings.ts";
import { writeWarnings } from "./write-warnings.ts";

/** Decides each destination of a sync. It does no I/O, so real and dry runs cannot differ. */
export async function decide(situation: Situation): Promise<{ decisions: Decision[]; warnings: Warning[] }> {
  const { wanted, destinations } = situation;
  const alone = await Promise.all(destinations.map((input) => decideDestination(situation, input)));
  if (isFault(wanted)) return { decisions: alone, warnings: [] };
  const warnings = standingWarnings(situation, wanted);
  if (!alone.some(isWrite)) return { decisions: alone, warnings };

  const guarded = enforceSyncGuards(situation, wanted, alone).map((decision) => {
    const violation = (isWrite(decision) || isShrinking(decision)) && situation.outOfOrder?.get(decision.destination);
    return violation ? enforce(decision, [violation], situation) : decision;
  });
  const decisions = keepPartsTogether(situation.onHold ? waitForUnknownHolds(destinations, guarded) : guarded);
  const writes = decisions.filter(isWrite);
  if (writes.length) warnings.push(...writeWarnings(propose(situation, wanted, writes)));
  return { decisions, warnings };
}

function waitForUnknownHolds(inputs: DestinationInput[], decisions: Decision[]): Decision[] {
  const whyWaiting = unknownHoldsOf(inputs);
  return decisions.map((decision, index) => {
    const fault = isWrite(decision) && whyWaiting(inputs[index] as DestinationInput);
    return fault ? refuse(decision, fault) : decision;
  });
}

/** While one part of a split set cannot be written, the others must not change either. */
export function keepPartsTogether(decisions: Decision[]): Decision[] {
  const refusals = decisions.filter((one) => one.action === "refuse");
  const blockers = refusals.filter(({ destination }) => isPartOfSet(destination));
  return decisions.map((decision) => {
    if (!isWrite(decision)) return decision;
    const blocker = blockers.find(({ destination }) => areOfOneSet(destination, decision.destination));
    if (!blocker) return decision;
    const other = label(blocker.destination.secret);
    const message = `${label(decision.destination.secret)} is not written, since it must match ${other}. Fix the error on ${other} first.`;
    return refuse(decision, { ...blocker.fault, message });
  });
}
