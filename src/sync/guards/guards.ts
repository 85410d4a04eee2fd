import { keepsBundle } from "./bundle.ts";
import { keepsChain, leafHasItsIssuer } from "./chain.ts";
import { consumersTakeValue } from "./consumer.ts";
import type { Guard, Proposal, Violation } from "./guard.ts";
import { keepsKey, keepsPair, keepsPassword, replacesOwnKey } from "./key.ts";
import { leafIsValid, leafSucceedsStored } from "./leaf.ts";
import { keepsExtras, keepsKeystoreEntries, keepsOtherSites, replacesOwnValue } from "./ownership.ts";
import { respectsHold } from "./rollback.ts";
import { storeTakesValue, writesRarely } from "./store.ts";

/** A refusal names the first violation that is not lifted, so the more basic causes come first. */
const GUARDS: Guard[] = [
  storeTakesValue,
  consumersTakeValue,
  replacesOwnValue,
  keepsExtras,
  keepsKeystoreEntries,
  keepsPair,
  keepsOtherSites,
  keepsPassword,
  respectsHold,
  writesRarely,
  leafIsValid,
  leafHasItsIssuer,
  replacesOwnKey,
  keepsBundle,
  leafSucceedsStored,
  keepsChain,
  keepsKey,
];

export function findViolations(scope: Guard["scope"], proposal: Proposal): Violation[] {
  const guards = GUARDS.filter((guard) => guard.scope === scope);
  return proposal.replacements.flatMap((replacement) => guards.flatMap((guard) => guard.check(proposal, replacement)));
}
