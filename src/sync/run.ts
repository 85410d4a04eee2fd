import type { PlannedSync } from "../config/plan.ts";
import { label } from "../config/references.ts";
import { GUARD_CODES } from "../model/codes.ts";
import { decide } from "./decide/decide.ts";
import type { Decision, Wanted, Write } from "./decide/decision.ts";
import { findWanted } from "./decide/wanted.ts";
import type { Engine, RunListener, RunOptions } from "./engine.ts";
import { readInputs, sourceFilesOf } from "./read/inputs.ts";
import type { Prefetch } from "./read/prefetch.ts";
import { callStore, Reader } from "./read/reader.ts";
import { emptyResult, type Fault, type RunResult, toFault, type Warning } from "./result.ts";
import { isConsistent, isFreshEnough, mustReadAgain, type Reading } from "./write/freshness.ts";
import { type HeldLocks, storeOf, withLocks } from "./write/locks.ts";
import { WriteProgress } from "./write/progress.ts";
import { SplitProgress } from "./write/split-progress.ts";
import { writeAll } from "./write/write-all.ts";

const MOST_ATTEMPTS = 8;
const FIRST_PAUSE_MS = 100;
const LONGEST_PAUSE_MS = 2000;
const PAUSED: Warning = {
  code: "paused",
  message: "it is paused, so no renewal is written. Remove `paused` to resume.",
};

/** A reading, and what was decided on it. */
export interface Assessment extends Reading {
  wanted: Wanted | Fault;
  decisions: Decision[];
  now: number;
}

/** One run of one sync: read, decide, write, and start over after a conflict or an unknown outcome. */
export class Run {
  readonly #engine: Engine;
  readonly #planned: PlannedSync;
  readonly #options: RunOptions;
  readonly #listener: RunListener;
  readonly #mode: "real" | "dry" | "paused";
  readonly #progress: WriteProgress;
  readonly #split = new SplitProgress();
  readonly #warnings = new Map<string, Warning>();
  readonly #sourceVersions = new Set<string>();
  #isWriting = false;
  #wasStopped = false;

  constructor(engine: Engine, planned: PlannedSync, options: RunOptions, listener: RunListener) {
    this.#engine = engine;
    this.#planned = planned;
    this.#options = options;
    this.#listener = listener;
    this.#mode = options.dryRun ? "dry" : "real";
    if (planned.sync.paused && !options.rollback) this.#mode = "paused";
    this.#progress = new WriteProgress((write, outcome) => {
      this.#split.noteWritten(write);
      engine.writeRate.record(write.destination.secret);
      listener.onWritten(planned.sync, outcome, options);
    });
  }

  async read(how: { prefetch?: Prefetch; locks?: HeldLocks } = {}): Promise<Reading> {
    const { pending, rollback } = this.#options;
    const reader = new Reader(this.#engine.open, { prefetch: how.prefetch, pending });
    const options = { faults: this.#progress.faults, skipSources: Boolean(rollback) };
    return { inputs: await readInputs(this.#planned, reader, options), reader, locks: how.locks };
  }

  async assess(reading: Reading): Promise<Assessment> {
    const { inputs } = reading;
    const { sync } = this.#planned;
    const { force, rollback } = this.#options;
    const now = this.#engine.clock.now();
    const wanted = await findWanted(sync, inputs, now, rollback?.material);
    const { decisions, warnings } = await decide({
      sync,
      wanted,
      now,
      force: force || Boolean(rollback),
      destinations: inputs.destinations,
      passwords: inputs.passwords,
      allowed: force ? GUARD_CODES : [...sync.allow, ...(rollback?.allowed ?? [])],
      recentWrites: ({ secret }) => this.#engine.writeRate.withinTheHour(secret),
    });
    for (const input of inputs.destinations) this.#progress.noteRead(input);
    this.#split.noteDecisions(decisions);
    for (const version of sourceFilesOf(inputs).versions) this.#sourceVersions.add(version);
    for (const warning of warnings) this.#warnings.set(warning.message, warning);
    return { ...reading, wanted, decisions, now };
  }

  /** Whether the assessment leaves nothing to write and nothing to read again. */
  isDone({ decisions, inputs }: Assessment): boolean {
    if (this.#mode === "paused" || this.#wasStopped) return true;
    return !this.#progress.pending(decisions).length && isConsistent(inputs);
  }

  /** Does whatever the first assessment calls for. */
  async finish(first: Assessment): Promise<RunResult> {
    const { sync } = this.#planned;
    const isDeletedMatch =
      sync.pattern !== undefined && sync.from.slice(0, 1).some((one) => first.reader.foundDeleted(one));
    if (isDeletedMatch) return { ...emptyResult(sync), isDeletedMatch };
    if (this.isDone(first)) return this.#result(first);
    if (this.#mode === "dry") return this.#result(mustReadAgain(first) ? await this.#assessAgain() : first);
    try {
      return this.#result(await this.#writeUntilDone(first));
    } finally {
      this.#engine.gate.leave(sync);
    }
  }

  async #assessAgain(locks?: HeldLocks): Promise<Assessment> {
    return this.assess(await this.read({ locks }));
  }

  async #writeUntilDone(first: Assessment): Promise<Assessment> {
    const { clock } = this.#engine;
    let assessment = first;
    for (let attempt = 0; attempt < MOST_ATTEMPTS && !this.isDone(assessment); attempt++) {
      assessment = await this.#attemptUnderLocks(assessment);
      if (this.isDone(assessment)) break;
      const doublings = this.#progress.readsSinceUnconfirmed ?? attempt;
      await clock.sleep(Math.min(FIRST_PAUSE_MS * 2 ** doublings, LONGEST_PAUSE_MS) * (1 + clock.random() / 2));
      assessment = await this.#assessAgain();
    }
    return assessment;
  }

  async #attemptUnderLocks(earlier: Assessment): Promise<Assessment> {
    const { lock } = this.#engine;
    if (!lock) return this.#attempt(earlier);
    const writes = this.#progress.pending(earlier.decisions);
    let latest = earlier;
    const failure = await withLocks(lock, writes, async (locks) => {
      latest = await this.#attempt(earlier, locks);
    });
    if (!failure) return latest;
    for (const { destination } of writes.filter((write) => storeOf(write) === failure.store)) {
      const message = `${label(destination.secret)}: ${failure.fault.message}`;
      this.#progress.faults.set(destination, { ...failure.fault, message });
    }
    return latest;
  }

  /** Makes the pending writes if the inputs are fresh enough, and gives the assessment that it went by. */
  async #attempt(earlier: Assessment, locks?: HeldLocks): Promise<Assessment> {
    const assessment = mustReadAgain(earlier, locks) ? await this.#assessAgain(locks) : earlier;
    const writes = this.#progress.pending(assessment.decisions);
    if (!(await this.#mayWriteOn(assessment, writes))) return assessment;
    if (!writes.length || !this.#beginWriting()) return assessment;
    await this.#listener.beforeWrite?.(this.#planned.sync, writes, this.#options);
    await writeAll(writes, async (write) => !locks?.areLost() && this.#send(write));
    return assessment;
  }

  /** A run that has begun to write is let finish. Any other gives way to a shutdown or a reload. */
  #beginWriting(): boolean {
    const { sync } = this.#planned;
    this.#isWriting ||= this.#listener.isCurrent?.(sync) !== false && this.#engine.gate.enter(sync);
    this.#wasStopped = !this.#isWriting;
    return this.#isWriting;
  }

  async #mayWriteOn(reading: Reading, writes: Write[]): Promise<boolean> {
    const { sync } = this.#planned;
    try {
      return await isFreshEnough(
        this.#options.rollback ? { ...sync, from: [] } : sync,
        reading,
        writes,
        this.#engine.open,
      );
    } catch (error) {
      for (const { destination, version } of writes) {
        if (version !== undefined) this.#progress.faults.set(destination, toFault(error));
      }
      return false;
    }
  }

  /** True only when the write is known to be current. */
  async #send(write: Write): Promise<boolean> {
    const { destination, request } = write;
    const { secret } = destination;
    if (this.#progress.isAwaitingConfirmation(destination)) return false;
    if (this.#progress.hasUsedUpSends(destination)) {
      this.#progress.giveUp(destination);
      return false;
    }
    this.#options.prefetch?.forget(secret);
    const sending = callStore(this.#engine.open, secret, (store) => store.write(secret.name, request));
    const result = await sending.catch(toFault);
    this.#progress.noteWrite(write, result);
    if (result.outcome !== "written") return false;
    for (const { code, message } of result.warnings ?? []) {
      this.#warnings.set(message, { code, message: `${label(secret)}: ${message}`, isAboutOneWrite: true });
    }
    return true;
  }

  #result({ decisions }: Assessment): RunResult {
    for (const { destination, request } of this.#progress.pending(decisions)) {
      if (this.#mode === "dry") this.#options.pending?.add(destination.secret, request.content);
    }
    return {
      sync: this.#planned.sync.name,
      destinations: decisions.map((decision) =>
        this.#split.explain(decision.destination, this.#progress.outcomeOf(decision, this.#mode), this.#progress),
      ),
      warnings: this.#mode === "paused" ? [PAUSED] : [...this.#warnings.values()],
      sourceVersions: [...this.#sourceVersions],
      wasStopped: this.#wasStopped,
    };
  }
}
