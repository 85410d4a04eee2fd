import { label } from "../../config/references.ts";
import type { Destination, Sync } from "../../config/sync.ts";
import { GUARD_CODES, type GuardCode, type RefusalCode } from "../../model/codes.ts";
import { type Fault, refused } from "../../model/fault.ts";
import type { Content } from "../../model/fields.ts";
import { listed } from "../../model/text.ts";
import type { DestinationInput } from "../destinations/driver.ts";
import type { Proposal, Replacement, Violation } from "../guards/guard.ts";
import { type Decision, isWrite, refuse, type Wanted } from "./decision.ts";

/** All that a sync's decisions rest on. */
export interface Situation extends Pick<Proposal, "hasPublicIssuer" | "revoked" | "earlierLeaves" | "deniedKeys"> {
  sync: Sync;
  destinations: DestinationInput[];
  wanted: Wanted | Fault;
  passwords: string[];
  /** Where a rollback has put the wanted material on hold. Absent until the holds have been read. */
  onHold?: ReadonlySet<Destination>;
  /** The writes that would break the order of a CA rotation. */
  outOfOrder?: ReadonlyMap<Destination, Violation>;
  /** The bundle is a leaf's chain that changes with that leaf, so `would_shrink` does not apply. */
  followsLeaf?: boolean;
  force?: boolean;
  /** The material is what the destinations contained before. */
  isRollback?: boolean;
  /** Of a rollback in place: the secret as it was then. */
  earlierContent?: Content;
  /** The guards that are lifted. */
  allowed: readonly GuardCode[];
  /** How often this process wrote a destination within the hour. */
  recentWrites(destination: Destination): number;
  now: number;
}

/** Puts decisions before the guards. */
export function propose(situation: Situation, wanted: Wanted, decisions: Decision[]): Proposal {
  const { sync, now, onHold, isRollback, recentWrites, hasPublicIssuer, revoked, earlierLeaves, deniedKeys } =
    situation;
  const replacements = decisions.map(
    (decision): Replacement => ({
      destination: decision.destination,
      secret: label(decision.destination.secret),
      stored: decision.stored,
      request: isWrite(decision) ? decision.request : undefined,
      reason: isWrite(decision) ? decision.change.reason : undefined,
      isOnHold: onHold?.has(decision.destination),
      recentWrites: recentWrites(decision.destination),
    }),
  );
  return { ...wanted, sync, now, isRollback, hasPublicIssuer, revoked, earlierLeaves, deniedKeys, replacements };
}

/** Turns a decision into a refusal at the first violation that is not lifted. */
export function enforce(
  decision: Decision,
  found: Violation[],
  { sync, allowed, isRollback, followsLeaf }: Situation,
): Decision {
  const lifted = new Set(isWrite(decision) ? decision.change.lifted : []);
  const violations = found.filter(({ code }) => code !== "would_shrink" || !followsLeaf);
  for (const { code, message } of violations) {
    const guard = GUARD_CODES.find((liftable) => liftable === code);
    if (!guard) return refuse(decision, refused(code, message));
    if (!allowed.includes(guard)) {
      const howToLift = isRollback
        ? `To roll back anyway, put ${code} in the sync's \`allow\` in the config, and take it out afterwards.`
        : howToForce(sync);
      const isNext = (other: RefusalCode) => other !== code && !allowed.some((one) => one === other);
      const others = [...new Set(violations.map((one) => one.code).filter(isNext))];
      const also = others.length ? ` It would also be refused as ${listed(others)}.` : "";
      return { ...refuse(decision, refused(code, `${message}${also} ${howToLift}`)), cause: message };
    }
    lifted.add(guard);
  }
  return isWrite(decision) ? { ...decision, change: { ...decision.change, lifted: [...lifted] } } : decision;
}

/** A command in a message is there to be pasted, so text that a shell would interpret is left out. */
export const pastable = (text: string, placeholder: string): string => (/^[\w./-]+$/.test(text) ? text : placeholder);

export function howToForce({ name }: Sync): string {
  return `To write it anyway, sync once with \`--only ${pastable(name, "NAME")} --force\`.`;
}
