import { label } from "../../config/references.ts";
import { areOfOneSet, isPartOfSet } from "../../config/sync.ts";
import { isFault } from "../../model/fault.ts";
import type { Warning } from "../result.ts";
import { behindPinWarnings } from "./behind-pin.ts";
import { type Decision, isWrite, refuse } from "./decision.ts";
import { decideDestination } from "./destination.ts";
import { propose, type Situation } from "./situation.ts";
import { enforceSyncGuards } from "./sync-guards.ts";
import { standingWarnings, writeWarnings } from "./warnings.ts";

/** Decides each destination of a sync. It does no I/O, so real and dry runs cannot differ. */
export async function decide(situation: Situation): Promise<{ decisions: Decision[]; warnings: Warning[] }> {
  const { wanted } = situation;
  const alone = await decideEach(situation);
  if (isFault(wanted)) return { decisions: alone, warnings: [] };
  const warnings = [...standingWarnings(situation, wanted, alone), ...(await behindPinWarnings(situation, wanted))];
  if (!alone.some(isWrite)) return { decisions: alone, warnings };

  const decisions = keepPartsTogether(enforceSyncGuards(situation, wanted, alone));
  const rendered = decisions.filter(isWrite).filter(({ change }) => change.reason !== "restored");
  if (rendered.length) warnings.push(...writeWarnings(propose(situation, wanted, rendered)));
  return { decisions, warnings };
}

/** What an earlier release stored stays until something else changes, and a split set changes as one thing. */
async function decideEach(situation: Situation): Promise<Decision[]> {
  const { destinations, force, isRollback } = situation;
  const decisions = await Promise.all(
    destinations.map((input) => decideDestination(situation, input, { mayKeepEarlier: !force && !isRollback })),
  );
  if (!decisions.some((decision) => isWrite(decision) && isPartOfSet(decision.destination))) return decisions;
  return Promise.all(
    destinations.map((input, index) => {
      const decision = decisions[index] as Decision;
      const isEarlierPart = decision.action === "keep" && decision.isEarlierResult && isPartOfSet(input.destination);
      return isEarlierPart ? decideDestination(situation, input, { mayKeepEarlier: false }) : decision;
    }),
  );
}

/** While one part of a split set cannot be written, the others must not change either. */
function keepPartsTogether(decisions: Decision[]): Decision[] {
  const blockers = decisions
    .filter((one) => one.action === "refuse")
    .filter(({ destination }) => isPartOfSet(destination));
  return decisions.map((decision) => {
    if (!isWrite(decision)) return decision;
    const blocker = blockers.find(({ destination }) => areOfOneSet(destination, decision.destination));
    if (!blocker) return decision;
    const message =
      `${label(decision.destination.secret)} is held back together with ${label(blocker.destination.secret)}, ` +
      `which it must match. Cure that secret's ${blocker.fault.code}.`;
    return refuse(decision, { ...blocker.fault, message });
  });
}
