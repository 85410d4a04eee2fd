import { label } from "../../config/references.ts";
import { type Destination, isPartOfSet } from "../../config/sync.ts";
import { type Fault, isFault } from "../../model/fault.ts";
import { type Decision, isWrite, type Write, writeOf } from "../decide/decision.ts";
import type { DestinationInput } from "../destinations/driver.ts";
import type { Run } from "../engine.ts";
import type { MarkedResult } from "../in-place/write.ts";
import type { Change, Outcome } from "../result.ts";

/** A write that is known to have landed. */
export interface MadeWrite {
  write: Write;
  outcome: Outcome & Change;
  /** Absent where only a read showed it. Where a write goes back to earlier bytes, a stale read looks the same. */
  reply?: MarkedResult & { outcome: "written" };
  /** Of an undo: what was wrong. */
  cause?: Fault;
}

/** Where one destination's latest write stands. */
export type WriteState =
  | { status: "unsent" }
  | { status: "conflict" }
  | { status: "unconfirmed"; write: Write; reads: number; sends: number }
  | { status: "written" }
  | { status: "failed"; fault: Fault; mayHaveLanded: boolean };

/** What has become of one destination during a run. */
export interface Progress {
  state: WriteState;
  made: MadeWrite[];
  /** Each version of ours that landed on top of other writers' versions. */
  races: { version: string; overtaken: string[] }[];
  /** The latest decision that asked for a write. */
  wanted?: Decision;
  /** In place: the last write that landed, or may have, and that the mark was not moved to. */
  unmarked?: Write;
  /** It was found to be as the source asks already: an earlier run may have got that far. */
  wasInOrder?: boolean;
}

export const changesMaterial = ({ change }: Write): boolean =>
  change.reason === "created" || change.reason === "rotated";

/** The progress of a run's writes, across its rounds. */
export class WriteStates {
  hasBegun = false;
  readonly #all = new Map<Destination, Progress>();

  of(destination: Destination): Progress {
    const progress = this.#all.get(destination) ?? { state: { status: "unsent" }, made: [], races: [] };
    this.#all.set(destination, progress);
    return progress;
  }

  noteDecisions(decisions: Decision[]): void {
    for (const decision of decisions) {
      const { destination } = decision;
      if (writeOf(decision)) this.of(destination).wanted = decision;
      if (decision.action === "keep") this.of(destination).wasInOrder = true;
    }
  }

  /** Each read may confirm a write whose reply was lost. A destination that cannot be read is not asked again. */
  confirmFrom(inputs: DestinationInput[], run: Run): void {
    for (const { destination, state: read } of inputs) {
      if (isFault(read)) this.fail(destination, read);
      const state = this.#all.get(destination)?.state;
      if (isFault(read) || state?.status !== "unconfirmed") continue;
      state.reads++;
      const { snapshot } = read;
      if (snapshot.state === "absent" || !state.write.payload.isStoredIn(snapshot.content)) continue;
      const { version, id } = snapshot;
      this.#noteLanded(state.write, { outcome: "written", version, id, isUnmarked: Boolean(state.write.marking) }, run);
      const made = this.of(destination).made.at(-1);
      if (made?.write === state.write) made.reply = undefined;
    }
  }

  noteReply(write: Write, reply: MarkedResult | Fault, run: Run): void {
    const progress = this.of(write.destination);
    const { state } = progress;
    if (reply.outcome === "unknown" || reply.outcome === "written") {
      progress.unmarked = write.marking && (reply.outcome === "unknown" || reply.isUnmarked) ? write : undefined;
    }
    if (isFault(reply)) {
      // Without compare-and-swap a shared write is followed by a check, and that may be what failed.
      const { destination, request } = write;
      this.fail(destination, reply, request.shared && !destination.secret.store.traits.hasCompareAndSwap);
    } else if (reply.outcome === "written") {
      this.#noteLanded(write, reply, run);
    } else if (reply.outcome === "unknown") {
      const sends = state.status === "unconfirmed" ? state.sends + 1 : 1;
      progress.state = { status: "unconfirmed", write, reads: 0, sends };
    } else if (state.status !== "unconfirmed") {
      progress.state = { status: "conflict" };
    }
  }

  #noteLanded(write: Write, reply: MarkedResult & { outcome: "written" }, { engine, planned, options, listener }: Run) {
    const { destination, change, summaryOnceWritten: stored } = write;
    const progress = this.of(destination);
    progress.state = { status: reply.isUnmarked ? "conflict" : "written" };
    if (reply.overtaken?.length) progress.races.push({ version: reply.version, overtaken: reply.overtaken });
    if (!write.isStored) engine.writeRate.record(destination.secret);
    // New material in place counts once it is marked, and whoever marks it announces it.
    if (write.isSilent || (reply.isUnmarked && changesMaterial(write))) return;

    const { version, id } = reply;
    const outcome = { ...change, outcome: "written" as const, secret: label(destination.secret), version, id, stored };
    const cause =
      progress.wanted?.action === "refuse" && change.reason === "restored" ? progress.wanted.fault : undefined;
    progress.made.push({ write, outcome, reply, cause });
    listener.onWritten(planned.sync, outcome, options);
  }

  fail(destination: Destination, fault: Fault, mayHaveLanded = false): void {
    const progress = this.of(destination);
    const { status } = progress.state;
    if (status !== "failed")
      progress.state = { status: "failed", fault, mayHaveLanded: mayHaveLanded || status === "unconfirmed" };
  }

  faultOf(destination: Destination): Fault | undefined {
    const state = this.#all.get(destination)?.state;
    return state?.status === "failed" ? state.fault : undefined;
  }

  faults(): Map<Destination, Fault> {
    const failed = [...this.#all].flatMap(([one, { state }]) => (state.status === "failed" ? { one, state } : []));
    return new Map(failed.map(({ one, state }) => [one, state.fault]));
  }

  unmarked(): Write[] {
    return [...this.#all.values()].flatMap(({ unmarked }) => unmarked ?? []);
  }

  /** The decided writes that are still to be made. */
  pending(decisions: Decision[]): Write[] {
    const writes = decisions.flatMap((decision) => writeOf(decision) ?? []);
    return writes.filter((write) => !this.faultOf(write.destination) && !this.isMade(write));
  }

  /** Whether a write that was handed to `sendWrites` has neither landed nor failed. */
  isOpen(write: Write): boolean {
    const { status } = this.of(write.destination).state;
    if (status === "written") return !write.isSilent && !this.isMade(write);
    return status !== "failed";
  }

  /** A stale read can ask again for a write that we have just made. */
  isMade({ destination, payload, version, marking, isSilent }: Write): boolean {
    const made = this.#all.get(destination)?.made ?? [];
    const last = made.at(-1)?.write;
    if (!last || isSilent || !payload.isStoredIn(last.request.content)) return false;
    if (version === undefined || !(marking || isPartOfSet(destination))) return true;
    // At a version that we have not replaced, it was overwritten after our write.
    return made.some(({ write, reply }) => reply && write.version === version);
  }

  /** The latest write that was made to each destination. */
  made(): Write[] {
    return [...this.#all.values()].flatMap(({ made }) => made.at(-1)?.write ?? []);
  }

  hasSentParts(): boolean {
    const isSentPart = ({ state, wanted }: Progress) =>
      state.status !== "unsent" && wanted && isWrite(wanted) && isPartOfSet(wanted.destination);
    return this.hasBegun && [...this.#all.values()].some(isSentPart);
  }

  /** How often the latest unconfirmed write has been read for, if there is one. */
  readsSinceUnconfirmed(): number | undefined {
    const reads = [...this.#all.values()].flatMap(({ state }) => (state.status === "unconfirmed" ? state.reads : []));
    return reads.length ? Math.min(...reads) : undefined;
  }
}
