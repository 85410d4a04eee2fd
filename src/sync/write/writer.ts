import { label } from "../../config/references.ts";
import { isPartOfSet, type Sync } from "../../config/sync.ts";
import { toFault } from "../../model/fault.ts";
import { callStore } from "../../stores/pool.ts";
import type { Assessment } from "../assess.ts";
import type { Decision, Write } from "../decide/decision.ts";
import type { Engine, RunListener, RunOptions } from "../engine.ts";
import type { Outcome, Warning } from "../result.ts";
import { isFreshEnough, mustReadAgain, type Reading } from "./freshness.ts";
import { type HeldLocks, storeOf, withLocks } from "./locks.ts";
import { WriteProgress } from "./progress.ts";
import { SplitProgress } from "./split-progress.ts";
import { writeAll } from "./write-all.ts";

type AssessAgain = (locks?: HeldLocks) => Promise<Assessment>;

/** Makes one run's writes: under the stores' locks, on inputs that are fresh enough, and never across a shutdown. */
export class Writer {
  readonly progress: WriteProgress;
  /** What the stores had to say about writes that were made. */
  readonly warnings: Warning[] = [];
  /** A shutdown or a reload came before the first write. */
  wasStopped = false;
  hasSentParts = false;
  readonly #engine: Engine;
  readonly #sync: Sync;
  readonly #options: RunOptions;
  readonly #listener: RunListener;
  readonly #split = new SplitProgress();
  #hasBegun = false;

  constructor(engine: Engine, sync: Sync, options: RunOptions, listener: RunListener) {
    this.#engine = engine;
    this.#sync = sync;
    this.#options = options;
    this.#listener = listener;
    this.progress = new WriteProgress((write, outcome) => {
      this.#split.noteWritten(write);
      engine.writeRate.record(write.destination.secret);
      listener.onWritten(sync, outcome, options);
    });
  }

  /** Each read may confirm a write whose reply was lost. */
  noteAssessment({ destinations, decisions }: Assessment): void {
    for (const input of destinations) this.progress.noteRead(input);
    this.#split.noteDecisions(decisions);
  }

  /** Sends the pending writes once, and gives the assessment that it went by. */
  async attempt(earlier: Assessment, assessAgain: AssessAgain): Promise<Assessment> {
    const { lock } = this.#engine;
    if (!lock) return this.#attemptUnder(undefined, earlier, assessAgain);
    const writes = this.progress.pending(earlier.decisions);
    let latest = earlier;
    const failure = await withLocks(lock, writes, async (locks) => {
      latest = await this.#attemptUnder(locks, earlier, assessAgain);
    });
    if (!failure) return latest;
    for (const { destination } of writes.filter((write) => storeOf(write) === failure.store)) {
      const message = `${label(destination.secret)}: ${failure.fault.message}`;
      this.progress.faults.set(destination, { ...failure.fault, message });
    }
    return latest;
  }

  end(): void {
    this.#engine.gate.leave(this.#sync);
  }

  outcomeOf(decision: Decision, mode: "real" | "dry" | "paused"): Outcome {
    return this.#split.explain(decision.destination, this.progress.outcomeOf(decision, mode), this.progress);
  }

  async #attemptUnder(
    locks: HeldLocks | undefined,
    earlier: Assessment,
    assessAgain: AssessAgain,
  ): Promise<Assessment> {
    const assessment = mustReadAgain(earlier, locks) ? await assessAgain(locks) : earlier;
    const writes = this.progress.pending(assessment.decisions);
    if (!writes.length || !(await this.#mayWriteOn(assessment, writes)) || !this.#begin()) return assessment;
    await this.#listener.beforeWrite?.(this.#sync, writes, this.#options);
    await writeAll(writes, async (write) => !locks?.areLost() && this.#send(write));
    return assessment;
  }

  async #mayWriteOn(reading: Reading, writes: Write[]): Promise<boolean> {
    const sources = this.#options.rollback ? [] : this.#sync.from;
    try {
      return await isFreshEnough(sources, reading, writes, this.#engine.open);
    } catch (error) {
      // A first write of a whole value rests on nothing that had to be confirmed, and goes ahead at the next attempt.
      const unconfirmed = writes.filter(
        ({ destination, version }) => version !== undefined || isPartOfSet(destination),
      );
      for (const { destination } of unconfirmed) this.progress.faults.set(destination, toFault(error));
      return false;
    }
  }

  /** A run that has begun to write is let finish. Any other gives way to a shutdown or a reload. */
  #begin(): boolean {
    this.#hasBegun ||= this.#listener.isCurrent?.(this.#sync) !== false && this.#engine.gate.enter(this.#sync);
    this.wasStopped = !this.#hasBegun;
    return this.#hasBegun;
  }

  /** True only when the write is known to be current. */
  async #send(write: Write): Promise<boolean> {
    const { destination, request } = write;
    const { secret } = destination;
    if (this.progress.isAwaitingConfirmation(destination)) return false;
    if (this.progress.hasUsedUpSends(destination)) {
      this.progress.giveUp(destination);
      return false;
    }
    this.hasSentParts ||= isPartOfSet(destination);
    this.#options.prefetch?.forget(secret);
    const sending = callStore(this.#engine.open, secret, (store) => store.write(secret.name, request));
    const result = await sending.catch(toFault);
    this.progress.noteWrite(write, result);
    if (result.outcome !== "written") return false;
    for (const { code, message } of result.warnings ?? []) {
      this.warnings.push({ code, message: `${label(secret)}: ${message}`, isAboutOneWrite: true });
    }
    return true;
  }
}
