import { label, secretKey } from "../../config/references.ts";
import { type Destination, isPartOfSet } from "../../config/sync.ts";
import { type Fault, failed, isFault } from "../../model/fault.ts";
import { listed } from "../../model/text.ts";
import type { WriteResult } from "../../stores/store.ts";
import { type Decision, isWrite, type Write } from "../decide/decision.ts";
import type { DestinationInput } from "../read/inputs.ts";
import type { Change, Outcome } from "../result.ts";

/** A write that timed out may still land. It gets this many reads to show itself before it is sent again. */
const READS_BEFORE_RESEND = 2;
/** A store that leaves this many writes of one destination unconfirmed is left alone until the next pass. */
const MOST_UNCONFIRMED = 2;

type OnWritten = (write: Write, outcome: Outcome & Change) => void;

const baseOf = ({ destination, version }: Write): string => `${secretKey(destination.secret)} ${version}`;

/** What has become of each destination during one run, across its attempts. */
export class WriteProgress {
  /** Destinations that failed, and are not asked again. */
  readonly faults = new Map<Destination, Fault>();
  readonly #written = new Map<Destination, { write: Write; outcome: Outcome }>();
  readonly #unconfirmed = new Map<Destination, { write: Write; reads: number; sends: number }>();
  /** Races that hid another writer's version. No later write of the run undoes that. */
  readonly #races = new Map<Destination, string[]>();
  /**
   * The secrets and versions that a store has said this run replaced. A read is no such proof: where a write goes back
   * to earlier bytes, a stale read looks the same.
   */
  readonly #replaced = new Set<string>();
  readonly #onWritten: OnWritten;

  constructor(onWritten: OnWritten) {
    this.#onWritten = onWritten;
  }

  noteRead({ destination, state }: DestinationInput): void {
    if (isFault(state)) {
      this.faults.set(destination, state);
      return;
    }
    const unconfirmed = this.#unconfirmed.get(destination);
    if (!unconfirmed) return;
    unconfirmed.reads++;
    const { snapshot } = state;
    if (snapshot.state === "present" && unconfirmed.write.payload.isHeldIn(snapshot.content)) {
      this.#noteWritten(unconfirmed.write, { outcome: "written", version: snapshot.version, id: snapshot.id });
    }
  }

  noteWrite(write: Write, result: WriteResult | Fault): void {
    const { destination } = write;
    if (isFault(result)) {
      this.faults.set(destination, result);
      // The run went on to newer material, so an earlier write no longer says how it ends.
      this.#written.delete(destination);
    } else if (result.outcome === "unknown") {
      const sends = (this.#unconfirmed.get(destination)?.sends ?? 0) + 1;
      this.#unconfirmed.set(destination, { write, reads: 0, sends });
    } else if (result.outcome === "written") {
      this.#replaced.add(baseOf(write));
      this.#noteWritten(write, result);
    }
  }

  #noteWritten(write: Write, { version, id, overtaken = [] }: WriteResult & { outcome: "written" }): void {
    const { destination, change, summaryOnceWritten } = write;
    const secret = label(destination.secret);
    const outcome: Outcome & Change = {
      ...change,
      outcome: "written",
      secret,
      version,
      id,
      stored: summaryOnceWritten,
    };
    if (overtaken.length) {
      const race = `our version ${version} overtook version ${listed(overtaken)}`;
      this.#races.set(destination, [...(this.#races.get(destination) ?? []), race]);
    }
    this.#unconfirmed.delete(destination);
    this.#written.set(destination, { write, outcome });
    this.#onWritten(write, outcome);
  }

  /** A write that timed out may still land. Send no other until reads have shown that it did not. */
  isAwaitingConfirmation(destination: Destination): boolean {
    const unconfirmed = this.#unconfirmed.get(destination);
    return unconfirmed !== undefined && unconfirmed.reads < READS_BEFORE_RESEND;
  }

  hasUsedUpSends(destination: Destination): boolean {
    return (this.#unconfirmed.get(destination)?.sends ?? 0) >= MOST_UNCONFIRMED;
  }

  giveUp(destination: Destination): void {
    this.faults.set(destination, this.#whyUnwritten(destination));
  }

  /** How often the latest unconfirmed write has been read for, if there is one. */
  get readsSinceUnconfirmed(): number | undefined {
    const awaited = [...this.#unconfirmed].filter(([destination]) => !this.faults.has(destination));
    return awaited.length ? Math.min(...awaited.map(([, { reads }]) => reads)) : undefined;
  }

  isUnconfirmed(destination: Destination): boolean {
    return this.#unconfirmed.has(destination);
  }

  /** The decided writes that are still to be made. A stale read can ask again for one that we have just made. */
  pending(decisions: Decision[]): Write[] {
    return decisions.filter(isWrite).filter((write) => !this.#isMade(write) && !this.faults.has(write.destination));
  }

  #isMade(write: Write): boolean {
    const { destination, payload, version } = write;
    const made = this.#written.get(destination)?.write;
    if (!made || !payload.isHeldIn(made.request.content)) return false;
    // A part at a version that we have not replaced was overwritten after our write, and would no longer match.
    return !isPartOfSet(destination) || version === undefined || this.#replaced.has(baseOf(write));
  }

  /** The latest write that was made to each destination. */
  get made(): Write[] {
    return [...this.#written.values()].map(({ write }) => write);
  }

  /** How a destination ends, given the last decision on it. */
  outcomeOf(decision: Decision, mode: "real" | "dry" | "paused"): Outcome {
    const { destination, version, summary } = decision;
    const state = { secret: label(destination.secret), version, stored: summary };
    if (mode === "paused") return { ...state, outcome: "paused" };
    const written = this.#written.get(destination)?.outcome;
    const races = this.#races.get(destination);
    if (races) {
      const message =
        `${state.secret}: ${races.join(", and ")}, which another writer added meanwhile. ` +
        "Put what that version holds into the source, and keep to one writer for this secret.";
      return { ...state, version: written?.version, stored: written?.stored, ...failed(message) };
    }
    if (written && (!isWrite(decision) || this.#isMade(decision))) return written;
    const fault = this.faults.get(destination);
    if (fault) return { ...state, ...fault };
    if (decision.action === "refuse") return { ...state, ...decision.fault };
    if (decision.action === "keep") return { ...state, outcome: "unchanged" };
    if (mode === "dry") return { ...state, ...decision.change, outcome: "would_write" };
    return { ...state, ...this.#whyUnwritten(destination) };
  }

  #whyUnwritten(destination: Destination): Fault {
    const cause = this.#unconfirmed.has(destination)
      ? "the store never confirmed the write. Check the way to it"
      : "it changed before each attempt to write it, or its source did. Find the other writer";
    return failed(`${label(destination.secret)}: ${cause}; the next pass tries again.`);
  }
}
