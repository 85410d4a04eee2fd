// The guards that hold back a whole sync, and how far they reach when it has a copy in each of many namespaces.
import { groupBy } from "../../model/group.ts";
import type { Violation } from "../guards/guard.ts";
import { findViolations } from "../guards/guards.ts";
import { type Decision, isWrite, type Wanted } from "./decision.ts";
import { enforce, propose, type Situation } from "./situation.ts";

/** A sync's destinations in one namespace. */
interface Copy {
  decisions: Decision[];
  violations: Violation[];
}

/**
 * A destination that the config names outright can hold back the whole sync. A namespace's copy holds back only itself,
 * since whoever owns the namespace can put anything there.
 */
export function enforceSyncGuards(situation: Situation, wanted: Wanted, decisions: Decision[]): Decision[] {
  const named = decisions.filter(({ destination }) => destination.namespace === undefined);
  const byNamespace = groupBy(decisions, ({ destination: { namespace } }) => (namespace ? [namespace] : []));
  const copies = new Map<string | undefined, Copy>();
  for (const [namespace, own] of byNamespace) {
    const judged = [...own, ...named];
    const sync = { ...situation.sync, to: judged.map(({ destination }) => destination) };
    copies.set(namespace, { decisions: own, violations: violationsOf({ ...situation, sync }, wanted, judged) });
  }
  shareViolations([...copies.values()]);
  // An empty copy objects to nothing, but shows the guards that this is a first write.
  const namedOrEmpty = decisions.filter(({ destination, stored }) => !destination.namespace || !stored.length);
  const ofNamed = violationsOf(situation, wanted, namedOrEmpty);

  return decisions.map((decision) => {
    if (!isWrite(decision)) return decision;
    return enforce(decision, copies.get(decision.destination.namespace)?.violations ?? ofNamed, situation);
  });
}

function violationsOf(situation: Situation, wanted: Wanted, decisions: Decision[]): Violation[] {
  return findViolations("sync", propose(situation, wanted, decisions.filter(concernsTheSync)));
}

/**
 * Copies that contain the same and refuse alike get one message, so that a bad source is one problem. When there are such
 * copies and none takes the material, the source is the suspect, and namespaces without a copy do not get it either.
 */
function shareViolations(copies: Copy[]): void {
  const existing = copies.filter(exists);
  const refusing = existing.filter(({ violations }) => violations.length);
  let agreed: Violation[] | undefined;
  for (const [first, ...others] of groupBy(refusing, (copy) => [likenessOf(copy)]).values()) {
    if (!first || !others.length) continue;
    for (const other of others) other.violations = first.violations;
    agreed ??= first.violations;
  }
  if (!agreed || refusing.length < existing.length) return;
  for (const copy of copies) if (!exists(copy)) copy.violations = agreed;
}

const exists = ({ decisions }: Copy): boolean =>
  decisions.some((one) => one.action === "keep" || (concernsTheSync(one) && one.stored.length > 0));

function likenessOf({ decisions, violations }: Copy): string {
  const certificates = decisions.flatMap(({ stored }) => stored).flatMap(({ material }) => material.certificates);
  return JSON.stringify([certificates.map(({ sha256 }) => sha256), violations.map(({ code }) => code)]);
}

/** What is not ours to replace says nothing about the material that the other destinations should get. */
function concernsTheSync(decision: Decision): boolean {
  if (decision.action !== "refuse") return isWrite(decision);
  return decision.stored.length > 0 && decision.fault.code !== "foreign_content";
}
