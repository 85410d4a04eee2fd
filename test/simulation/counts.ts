// What a schedule came across, to show that the invariants had something to judge.
import { publicationsOf, resultAfter } from "./history.ts";
import { setbacksOf, wayOf } from "./invariants/going-back.ts";
import { returnsOf, wayPastHold } from "./invariants/holds.ts";
import { restoresMatch } from "./invariants/split-sets.ts";
import { isSplitPart } from "./scenarios/destinations.ts";

/** A name for each thing that happened, as often as it did. */
export function encountersOf(history) {
  const { steps, lines, replies, leases } = history;
  const met = [`schedules: ${history.scenario.name}`];
  for (const { store, fault, isLate, isTimer, isForLease } of steps) {
    met.push("steps");
    if (fault) met.push(`fault: ${[isForLease ? "lease" : store, fault].filter(Boolean).join(" ")}`);
    if (isLate && store) met.push("fault: missed deadline");
    if (isTimer) met.push("timers");
  }
  for (const { event, code, msg, trigger, reason } of lines) {
    met.push(`logged: ${event === "cleared" ? event : (code ?? event)}`);
    if (event === "written") met.push(`written because: ${reason}`);
    if (event === "pass") met.push(`pass: ${trigger}`);
    for (const words of msg.match(/overtook|no longer match|never confirmed/g) ?? []) met.push(`logged: ${words}`);
  }
  for (const { status, json } of replies) met.push(`reply: ${status}${json.sourceVersion ? " to a version" : ""}`);
  for (const { record } of leases.slice(-1)) {
    if (record.spec.leaseTransitions) met.push("schedules in which a Lease changed hands");
  }
  for (const { destination } of publicationsOf(history)) {
    met.push("writes", `written to: ${destination.store}${isSplitPart(destination) ? ", split" : ""}`);
    met.push(`written as: ${destination.entry.fields ? "fields" : (destination.entry.format ?? "a set")}`);
  }
  for (const { destination } of history.removals) met.push(`pruned on: ${destination.store}`);
  for (const { isLate } of history.certificates.slice(1)) met.push(`copies in ACM${isLate ? ", late" : ""}`);
  for (const setback of setbacksOf(history))
    met.push(`went back: ${wayOf(history, setback) ?? otherWay(history, setback)}`);
  for (const [{ store }, marks] of history.accepted) met.push(...marks.map(() => `accepted on: ${store}`));
  for (const { data } of history.notices) met.push(`announced: ${data.reason}`);
  for (const { status, by } of history.exits) met.push(`${by.argv[0]} exits with ${status}`);
  for (const one of returnsOf(history)) met.push(`past a hold: ${wayPastHold(history, one) ?? "against an invariant"}`);
  return met;
}

function otherWay(history, setback) {
  if (!isSplitPart(setback.destination)) return "against an invariant";
  if (restoresMatch(history, setback)) return "a part of a split set that was ahead of the others";
  if (setback.isLate || !resultAfter(history, setback)) return "a part of a split set, whose writer died or gave up";
  return "a part of a split set, from a source that lags or was stale";
}
