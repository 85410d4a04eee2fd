import { type Destination, isPartOfSet } from "../config/sync.ts";
import { type Fault, isFault } from "../model/fault.ts";
import type { PlannedSync } from "../plan/plan.ts";
import { type Assessment, assess } from "./assess.ts";
import type { Decision, Wanted } from "./decide/decision.ts";
import { decodeInputs, findWanted } from "./decide/wanted.ts";
import { holdsDeniedKey } from "./denied-keys.ts";
import { pinIdentityOf } from "./destinations/identity.ts";
import type { Engine, RunListener, RunOptions } from "./engine.ts";
import { withMissingIssuers } from "./issuers/complete.ts";
import { readInputs, sourceFilesOf } from "./read/inputs.ts";
import type { Prefetch } from "./read/prefetch.ts";
import { Reader } from "./read/reader.ts";
import { emptyResult, type Outcome, type RunResult, type Warning } from "./result.ts";
import { needsUpkeep, withUpkeep } from "./upkeep.ts";
import { arePartsUnchanged, isConsistent, mustReadAgain, type Reading } from "./write/freshness.ts";
import type { HeldLocks } from "./write/locks.ts";
import { takeBackParts } from "./write/take-back.ts";
import { Writer } from "./write/writer.ts";

const MOST_ATTEMPTS = 8;
const FIRST_PAUSE_MS = 100;
const LONGEST_PAUSE_MS = 2000;
const PAUSED: Warning = {
  code: "paused",
  message: "it is paused, so no renewal is written. Remove `paused` to resume.",
};

/** One run of one sync: read, decide, write, and start over after a conflict or an unknown outcome. */
export class Run {
  readonly #engine: Engine;
  readonly #planned: PlannedSync;
  readonly #options: RunOptions;
  readonly #mode: "real" | "dry" | "paused";
  readonly #writer: Writer;
  readonly #warnings = new Map<string, Warning>();
  /** The latest material that the sources gave, and their versions then. */
  #lastWanted?: { wanted: Wanted | Fault; versions: string[] };
  /** The source versions that our own writes in place have replaced. */
  readonly #repairedVersions = new Set<string>();

  constructor(engine: Engine, planned: PlannedSync, options: RunOptions, listener: RunListener) {
    this.#engine = engine;
    this.#planned = planned;
    this.#options = options;
    this.#mode = options.dryRun ? "dry" : "real";
    if (planned.sync.paused && !options.rollback) this.#mode = "paused";
    this.#writer = new Writer(engine, planned.sync, options, listener);
  }

  async read({ prefetch, locks }: { prefetch?: Prefetch; locks?: HeldLocks } = {}): Promise<Reading> {
    const { pending, rollback } = this.#options;
    const reader = new Reader(this.#engine.open, { prefetch, pending });
    const options = { faults: this.#writer.progress.faults, skipSources: Boolean(rollback) };
    return { inputs: await readInputs(this.#planned, reader, options), reader, locks };
  }

  async assess(reading: Reading): Promise<Assessment> {
    const { sync } = this.#planned;
    const now = this.#engine.clock.now();
    const { inputs } = reading;
    const decoded = await decodeInputs(sync, inputs, this.#options.rollback?.material);
    const completed = await withMissingIssuers({ sync, inputs, decoded }, this.#options, this.#engine);
    const found = findWanted(sync, completed, now);
    // A source that breaks while a split set is half written must not leave it so. The set is finished as it was begun.
    if (!this.#lastWanted || !isFault(found) || !this.#writer.hasSentParts) {
      this.#lastWanted = { wanted: found, versions: sourceFilesOf(inputs).versions };
    }
    const assessment = await assess(
      { sync, reading, wanted: this.#lastWanted.wanted, now },
      this.#options,
      this.#engine,
    );
    this.#writer.noteAssessment(assessment);
    for (const warning of assessment.warnings) this.#warnings.set(warning.message, warning);
    return assessment;
  }

  /** Whether the assessment leaves nothing to write and nothing to read again. */
  isDone({ decisions, inputs }: Assessment): boolean {
    if (this.#mode === "paused" || this.#writer.wasStopped) return true;
    return !this.#writer.progress.pending(decisions).length && isConsistent(inputs);
  }

  /** Does whatever the first assessment calls for. */
  async finish(first: Assessment): Promise<RunResult> {
    const { sync } = this.#planned;
    const [source] = sync.from;
    const isOnlyMatched = sync.pattern && !this.#options.named?.includes(sync.name);
    if (isOnlyMatched && source && first.reader.foundDeleted(source)) {
      return { ...emptyResult(sync), isDeletedMatch: true };
    }

    let assessment = first;
    let takenBack: Map<Destination, Fault> | undefined;
    if (this.#mode === "dry" && !this.isDone(first) && mustReadAgain(first)) assessment = await this.#assessAgain();
    if (this.#mode === "real" && !this.isDone(first)) {
      try {
        assessment = await this.#writeUntilDone(first);
        takenBack = await takeBackParts(this.#writer.progress.made, assessment, this.#engine.open);
      } finally {
        this.#writer.end();
      }
    }
    const result = this.#result(assessment, takenBack);
    if (this.#mode === "paused" || result.wasStopped || !needsUpkeep(sync, assessment)) return result;
    return withUpkeep({ sync, assessment, result, options: this.#options, engine: this.#engine });
  }

  async #assessAgain(locks?: HeldLocks): Promise<Assessment> {
    return this.assess(await this.read({ locks }));
  }

  async #writeUntilDone(first: Assessment): Promise<Assessment> {
    const { clock } = this.#engine;
    let assessment = first;
    for (let attempt = 0; attempt < MOST_ATTEMPTS; attempt++) {
      if (!this.isDone(assessment)) assessment = await this.#attempt(assessment);
      if (this.isDone(assessment) && !this.#hasWrittenSplitSet()) break;
      if (this.isDone(assessment)) {
        // Another writer may have changed one part while we wrote the next.
        assessment = await this.#assessAgain();
        if (this.isDone(assessment) && (await this.#isSetConfirmed(assessment))) break;
      }
      const doublings = this.#writer.progress.readsSinceUnconfirmed ?? attempt;
      await clock.sleep(Math.min(FIRST_PAUSE_MS * 2 ** doublings, LONGEST_PAUSE_MS) * (1 + clock.random() / 2));
      assessment = await this.#assessAgain();
    }
    return assessment;
  }

  async #attempt(earlier: Assessment): Promise<Assessment> {
    const assessment = await this.#writer.attempt(earlier, (locks) => this.#assessAgain(locks));
    for (const { version = "", request } of this.#writer.progress.made) {
      if (request.shared && this.#lastWanted?.versions.includes(version)) this.#repairedVersions.add(version);
    }
    return assessment;
  }

  #hasWrittenSplitSet(): boolean {
    const { made } = this.#writer.progress;
    return (
      made.some(({ destination }) => isPartOfSet(destination)) && this.#planned.sync.to.filter(isPartOfSet).length > 1
    );
  }

  /** A store that cannot tell has failed no write, so the run ends as its writes did. */
  #isSetConfirmed({ inputs }: Assessment): Promise<boolean> {
    return arePartsUnchanged(inputs, this.#writer.progress.made, this.#engine.open).catch(() => true);
  }

  #result(assessment: Assessment, takenBack?: Map<Destination, Fault>): RunResult {
    const { decisions } = assessment;
    if (this.#mode === "dry") {
      for (const { destination, request } of this.#writer.progress.pending(decisions)) {
        this.#options.pending?.add(destination.secret, request.content);
      }
    }
    return {
      sync: this.#planned.sync.name,
      destinations: decisions.map((decision) =>
        this.#outcomeOf(decision, assessment, takenBack?.get(decision.destination)),
      ),
      warnings: this.#mode === "paused" ? [PAUSED] : [...this.#warnings.values(), ...this.#writer.warnings],
      sourceVersions: [...new Set([...(this.#lastWanted?.versions ?? []), ...this.#repairedVersions])],
      wasStopped: this.#writer.wasStopped,
    };
  }

  #outcomeOf(decision: Decision, { wanted }: Assessment, takenBack?: Fault): Outcome {
    const { destination, version, stored } = decision;
    const outcome = this.#writer.outcomeOf(decision, this.#mode);
    if (takenBack) return { secret: outcome.secret, ...takenBack };
    if (outcome.outcome !== "written" && holdsDeniedKey(this.#planned.sync, stored))
      return { ...outcome, holdsDeniedKey: true };
    const isAdopted = decision.action === "keep" && (destination.adopt || destination.pin);
    if (!isAdopted || version === undefined || isFault(wanted)) return outcome;
    return { ...outcome, pin: { version, identity: pinIdentityOf(wanted.canonical, destination) } };
  }
}
