import { keepsChain, keepsCrossSign } from "./chain.ts";
import { consumersTakeValue, formatKeepsKey, keepsKeyFirst, keepsPassword, respectsHold } from "./destination.ts";
import { type Comparison, type Guard, type Proposal, type Regression, storedSetOf, type Violation } from "./guard.ts";
import { avoidsDeniedKey, hasKeyOfItsOwn } from "./leaf.ts";
import {
  keepsCasOfOthers,
  keepsExtras,
  keepsPair,
  replacesOwnCopy,
  replacesOwnPart,
  replacesOwnValue,
} from "./ownership.ts";
import { CHECKS_OF_NEW_MATERIAL, COMPARISONS } from "./regressions.ts";
import { storeTakesValue, writesRarely } from "./store.ts";

const withFix = ({ code, message, fix }: Regression): Violation => ({ code, message: `${message}. ${fix}.` });

const onNewMaterial = (check: (proposal: Proposal) => Regression[]): Guard => ({
  scope: "sync",
  check: (proposal) => check(proposal).map(withFix),
});

const onEachStoredValue = (compare: (comparison: Comparison) => Regression[]): Guard => ({
  scope: "sync",
  check: (proposal, { secret, stored: values }, set) =>
    values.flatMap((stored) => compare({ ...proposal, settings: proposal.sync, secret, stored, set })).map(withFix),
});

/** Some stores take no empty value. Where a chain was lost, that loss is the cause, and not the store. */
const keepsChainInItsSecret: Guard = {
  scope: "destination",
  check(proposal, replacement, set) {
    const content = replacement.request?.content;
    const isEmpty = Buffer.isBuffer(content) && content.length === 0;
    return isEmpty && storeTakesValue.check(proposal, replacement, set).length
      ? onEachStoredValue(keepsChain).check(proposal, replacement, set)
      : [];
  },
};

/** A refusal names the first violation that is not lifted, so the more basic causes come first. */
const GUARDS: Guard[] = [
  avoidsDeniedKey,
  keepsChainInItsSecret,
  storeTakesValue,
  consumersTakeValue,
  replacesOwnValue,
  replacesOwnCopy,
  keepsExtras,
  keepsPair,
  keepsKeyFirst,
  keepsPassword,
  keepsCrossSign,
  respectsHold,
  writesRarely,
  ...CHECKS_OF_NEW_MATERIAL.map(onNewMaterial),
  hasKeyOfItsOwn,
  replacesOwnPart,
  formatKeepsKey,
  ...COMPARISONS.map(onEachStoredValue),
  keepsCasOfOthers,
];

export function findViolations(scope: Guard["scope"], proposal: Proposal): Violation[] {
  const guards = GUARDS.filter((guard) => guard.scope === scope);
  const set = storedSetOf(proposal);
  return proposal.replacements.flatMap((one) => guards.flatMap((guard) => guard.check(proposal, one, set)));
}
