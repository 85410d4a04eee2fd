import { label } from "../../config/references.ts";
import type { Sync } from "../../config/sync.ts";
import { toFault } from "../../model/fault.ts";
import type { ChangeEvent, Emit } from "../../report/event.ts";
import type { Write } from "../../sync/decide/decision.ts";
import type { RunOptions } from "../../sync/engine.ts";
import type { RunResult } from "../../sync/result.ts";
import { type Clock, endsWithin } from "../../system/clock.ts";
import type { Notice } from "../notice.ts";
import type { ToldByKey } from "../reminders.ts";
import type { Route } from "../route.ts";
import { Timer } from "../timer.ts";
import { Gathering } from "./gathering.ts";
import { intentOf } from "./intent.ts";
import { Ledger, type LedgerParts } from "./ledger.ts";

/** The longest that a write, a notification or the end of the process waits for the outbox. */
const PATIENCE_MS = 10_000;
const ALL_TAKEN_MS = 100;
const SAVE_EVERY_MS = 5000;
const RATIONED_SAVE_EVERY_MS = 300_000;
const THRIFTY_QUIET_MS = 3_600_000;
const WARN_AGAIN_MS = 600_000;
const TOLD_BYTES = 256;

interface OutboxParts extends Omit<LedgerParts, "warn"> {
  emit: Emit;
  isDaemon: boolean;
}

/** Decides when the outbox is read and saved. Whatever goes wrong with it is a warning, and holds back no write. */
export class Outbox {
  readonly #parts: OutboxParts;
  readonly #clock: Clock;
  readonly #ledger: Ledger;
  readonly #saveTimer: Timer;
  readonly #quietTimer: Timer;
  readonly #gathering: Gathering;
  #lastTurn: Promise<unknown> = Promise.resolve();
  /** A save that has not begun, and so will hold all that is known by now. */
  #nextSave?: Promise<void>;
  #isFailing = false;
  #warned?: { cause: string; at: number };

  constructor(parts: OutboxParts) {
    this.#parts = parts;
    this.#clock = parts.engine.clock;
    this.#ledger = new Ledger({ ...parts, warn: (cause) => this.warn(cause) });
    this.#gathering = new Gathering(this.#clock, Math.ceil(0.75 * parts.config.concurrency));
    this.#saveTimer = new Timer(this.#clock, () => this.#saveIfChanged());
    this.#quietTimer = new Timer(this.#clock, () => this.#endBurst());
  }

  get told(): ToldByKey {
    return this.#ledger.document.told;
  }

  /** How many problems it can remember having told. */
  get roomForTold(): number {
    return Math.floor(this.#ledger.storage.maxBytes / TOLD_BYTES);
  }

  /** Whether a later look could find work, even with no pass. */
  get needsAnotherLook(): boolean {
    return this.#isFailing || this.#ledger.hasRecentEntries;
  }

  /** Records writes that are about to be sent. Runs that ask at about the same time share one save. */
  async record(sync: Sync, writes: Write[], options: RunOptions, routes: Route[]): Promise<void> {
    const { intents, burst } = this.#ledger;
    const now = this.#clock.now();
    const to = routes.map(({ key }) => key);
    intents.add(
      sync.name,
      writes.map((write) => intentOf(sync, write, options, to, now)),
    );
    this.#quietTimer.cancel();
    if (routes.every((route) => burst.covers(route, now))) return;
    // Each of thousands of writes would otherwise sit out the same failure.
    if (this.#isFailing) return this.#saveTimer.within(SAVE_EVERY_MS);
    intents.noteReplacing(writes);
    if (burst.saves > 0) await this.#gathering.join();
    if (!this.#nextSave) burst.saves++;
    await this.#waitFor(this.#save());
  }

  noteWritten(write: ChangeEvent, routes: Route[]): void {
    this.#ledger.intents.noteWritten(write);
    for (const route of routes) this.#ledger.burst.heard.add(route);
    this.#saveSoon();
  }

  noteResult(result: RunResult): void {
    this.#ledger.intents.noteResult(result);
  }

  noteTaken(route: Route, notices: Notice[]): void {
    this.#ledger.debts.noteTaken(route, notices);
    this.#saveSoon();
  }

  /** Reads the outbox once, and hands the receivers what others left. False if it could not be read. */
  async look(): Promise<boolean> {
    const ledger = this.#ledger;
    let wasRead = false;
    const read = async () => {
      await ledger.read();
      wasRead = true;
    };
    await this.#waitFor(this.#inTurn(read));
    await endsWithin(this.#clock, PATIENCE_MS, ledger.recover());
    return wasRead;
  }

  /** To be called once the receivers have been handed all that a pass gave. */
  passEnded(): void {
    const { intents, isThrifty } = this.#ledger;
    if (intents.isWriting) return;
    // With few versions left, a daemon keeps its open summaries for the passes to come.
    if (!isThrifty || !this.#parts.isDaemon) this.#ledger.endBurst();
    else if (this.#ledger.burst.heard.size) this.#quietTimer.within(THRIFTY_QUIET_MS);
    this.#saveSoon();
  }

  /** Saves what is still owed, and leaves no timer behind. */
  async close(): Promise<void> {
    this.#saveTimer.close();
    this.#quietTimer.close();
    // A run that is still writing relies on the open summaries.
    if (!this.#ledger.intents.isWriting) this.#ledger.endBurst();
    const lastSave = this.#lastTurn.then(() => (this.#ledger.isChanged ? this.#save() : undefined));
    await this.#waitFor(lastSave.then(() => this.#ledger.storage.prune()));
  }

  warn(cause: string): void {
    const at = this.#clock.monotonic();
    if (this.#warned?.cause === cause && at - this.#warned.at < WARN_AGAIN_MS) return;
    this.#warned = { cause, at };
    const failure = `the outbox ${label(this.#parts.reference)} failed: ${cause.replace(/\.?$/, ".")}`;
    const message = `${failure} Certificates are written all the same, but a notification may be lost.`;
    this.#parts.emit({ type: "warning", code: "outbox_failed", message });
  }

  #endBurst(): void {
    this.#ledger.endBurst();
    this.#saveSoon();
  }

  /** Until then the outbox says more than is owed, which at worst repeats a notification. */
  #saveSoon(): void {
    const { routes, reference } = this.#parts;
    const isAllTaken = !this.#ledger.intents.isWriting && routes.every(({ isIdle }) => isIdle);
    if (isAllTaken && !this.#isFailing) this.#saveTimer.within(ALL_TAKEN_MS);
    else this.#saveTimer.within(reference.store.traits.versionsPerDay ? RATIONED_SAVE_EVERY_MS : SAVE_EVERY_MS);
  }

  async #saveIfChanged(): Promise<void> {
    await this.#lastTurn;
    if (this.#ledger.burst.isCovering(this.#clock.now()) || !this.#ledger.isChanged) return;
    await this.#save();
  }

  #save(): Promise<void> {
    this.#nextSave ??= this.#inTurn(() => {
      this.#nextSave = undefined;
      return this.#ledger.save();
    });
    return this.#nextSave;
  }

  #inTurn(work: () => Promise<void>): Promise<void> {
    const turn = this.#lastTurn.then(work).then(
      () => {
        this.#isFailing = false;
      },
      (error) => this.#fail(toFault(error).message),
    );
    this.#lastTurn = turn;
    return turn;
  }

  async #waitFor(work: Promise<unknown>): Promise<void> {
    if (await endsWithin(this.#clock, PATIENCE_MS, work)) return;
    this.#fail(`it did not answer within ${PATIENCE_MS / 1000} s. Check its store.`);
  }

  #fail(cause: string): void {
    this.#isFailing = true;
    this.warn(cause);
  }
}
