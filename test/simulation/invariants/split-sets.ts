// A chain, a certificate and a key in separate secrets are one thing.
import { at, outcomeAfter, publicationsOf, resultAfter, stateAt } from "../history.ts";
import { formatsOf, isSplitPart, partsOf } from "../scenarios/destinations.ts";
import { setbacksOf, wayOf } from "./going-back.ts";

const splitPartsOf = ({ scenario }) => scenario.destinations.filter(isSplitPart);
const containsLeaf = (one) => formatsOf(one).some((format) => format === "fullchain" || format === "certificate");

/** For each value that these destinations contain at this step, the renewals that it is part of. */
function agesAt(history, destinations, step) {
  const parts = destinations.flatMap((one) => partsOf(one, stateAt(history, one, step).value));
  return parts.filter(({ text }) => text !== undefined).map(history.scenario.renewalsOf);
}

function matchAt(history, step, parts = splitPartsOf(history)) {
  const ages = agesAt(history, parts, step);
  return history.scenario.leaves.some((_renewal, age) => ages.every((candidates) => candidates.includes(age)));
}

/**
 * A renewal's chain is written first. Until its certificate follows, a replica with the older material cannot tell
 * that from a set that a crash left apart, and rightly makes the parts match again.
 */
export function restoresMatch(history, { step, destination }) {
  const withLeaf = splitPartsOf(history).filter(containsLeaf);
  // The key is written last, so a chain that is put back to the stored leaf's may not yet match every part.
  const isChain = formatsOf(destination).every((format) => format === "chain");
  return matchAt(history, step, isChain && withLeaf.length ? [destination, ...withLeaf] : undefined);
}

/** A refusal by itself says that the last good version was kept, so it has to say more. */
const hasFailed = (result) =>
  result.destinations.some(({ outcome, message }) => outcome === "failed" || /no longer match/.test(message));
const hasSucceeded = (result) => result.destinations.every(({ code }) => !code);

/** Whether a run or a command failed, a process died or a write landed late between two steps. */
function wasDisturbed({ steps, results, exits }, from, to) {
  const isBetween = ({ step }) => step >= from && step <= to;
  if (steps.filter(isBetween).some(({ fault, isLate, write }) => fault === "crash" || (isLate && write))) return true;
  return exits.filter(isBetween).some(({ status }) => status !== 0) || results.filter(isBetween).some(hasFailed);
}

export const SPLIT_SETS = {
  "once all runs have ended without a failure, the parts of a split set match": (history) => {
    if (!splitPartsOf(history).length) return [];
    let apartSince = 0;
    for (const { step, write, isAtRest } of history.steps) {
      if (write) apartSince = matchAt(history, step) ? 0 : apartSince || step;
      if (isAtRest && apartSince && !wasDisturbed(history, apartSince, step)) {
        return [`step ${step}, apart since step ${apartSince}`];
      }
    }
    return [];
  },

  "a pass makes the parts match after a rollback, also one that was cut off": (history) => {
    const fix = history.steps.find(({ isFix }) => isFix);
    return fix && !matchAt(history, fix.step - 1) ? [`step ${fix.step - 1}`] : [];
  },

  "no part of a split set goes back in a run that reports success": (history) =>
    setbacksOf(history)
      .filter((one) => isSplitPart(one.destination) && !one.isLate && !wayOf(history, one))
      .filter((one) => !restoresMatch(history, one))
      .filter((one) => {
        const result = resultAfter(history, one);
        return result && hasSucceeded(result);
      })
      .map(at),

  "a run that leaves a key behind its certificate says so": (history) => {
    const key = splitPartsOf(history).find((one) => formatsOf(one).includes("private_key"));
    if (!key) return [];
    return publicationsOf(history)
      .filter(({ destination, isLate }) => containsLeaf(destination) && !isLate)
      .filter((one) => {
        const result = resultAfter(history, one);
        if (!result || outcomeAfter(history, one, key).outcome !== "failed") return false;
        const [[keyAge] = [-1]] = agesAt(history, [key], result.step);
        // A rollback may have taken the certificate back by then.
        const leafAge = Math.min(
          ...[one.step, result.step].map((step) => agesAt(history, [one.destination], step)[0][0]),
        );
        return keyAge < leafAge && !result.destinations.some(({ message }) => /no longer match/.test(message));
      })
      .map(at);
  },
};
