import { label } from "../../config/references.ts";
import { areOfOneSet, type Destination, holdsPart, isPartOfSet } from "../../config/sync.ts";
import { isFault } from "../../model/fault.ts";
import { listed } from "../../model/text.ts";
import { type Decision, isWrite, type Write } from "../decide/decision.ts";
import type { Outcome } from "../result.ts";
import type { WriteProgress } from "./progress.ts";

const changesMaterial = ({ change }: Write): boolean => change.reason === "created" || change.reason === "rotated";

/** Follows the parts of a split set through a run, to say when a failure has left them out of step. */
export class SplitProgress {
  /** Parts that were found to need other material, and not just other bytes. */
  readonly #outdated = new Set<Destination>();
  /** Parts that were found to hold the source's leaf already: an earlier run may have got that far. */
  readonly #withCurrentLeaf = new Set<Destination>();
  /** Parts that this run gave new material, in order, each with the leaf that it was for. */
  readonly #written: { part: Destination; leaf: string }[] = [];

  noteDecisions(decisions: Decision[]): void {
    for (const decision of decisions) {
      const { destination } = decision;
      if (!isPartOfSet(destination)) continue;
      if (isWrite(decision) && changesMaterial(decision)) this.#outdated.add(destination);
      if (decision.action === "keep" && holdsPart(destination, "leaf")) this.#withCurrentLeaf.add(destination);
    }
  }

  noteWritten(write: Write): void {
    const { destination } = write;
    const { about } = write.change;
    if (!isPartOfSet(destination) || !changesMaterial(write) || about.kind !== "certificate") return;
    this.#written.push({ part: destination, leaf: about.leaf.sha256 });
  }

  /** The outcome, whose message says so if this part stayed behind another. */
  explain(part: Destination, outcome: Outcome, progress: WriteProgress): Outcome {
    if (!isFault(outcome) || !this.#outdated.has(part)) return outcome;
    const surelyAhead = this.#aheadOf(part);
    const maybeAhead = [...this.#outdated].filter((other) => other !== part && progress.isUnconfirmed(other));
    const ahead = surelyAhead.length ? surelyAhead : maybeAhead;
    if (!ahead.length) return outcome;
    const verb = surelyAhead.length && !progress.isUnconfirmed(part) ? "no longer match" : "may no longer match";
    const others = listed(ahead.map(({ secret }) => label(secret)));
    const mismatch = `The parts ${verb}: ${outcome.secret} is behind ${others} until a pass writes it.`;
    return { ...outcome, message: `${outcome.message.replace(/\.?$/, ".")} ${mismatch}` };
  }

  /** A run can go on to a second renewal, so a part that it has written can fall behind again. */
  #aheadOf(part: Destination): Destination[] {
    const own = this.#written.findLastIndex((written) => written.part === part);
    const later = this.#written.slice(own + 1).filter(({ leaf }) => leaf !== this.#written[own]?.leaf);
    const ahead = later.map((written) => written.part);
    if (holdsPart(part, "key")) ahead.push(...this.#withCurrentLeaf);
    return [...new Set(ahead)].filter((other) => other !== part && areOfOneSet(other, part));
  }
}
