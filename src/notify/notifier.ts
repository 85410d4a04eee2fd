import { dirname } from "node:path";
import PQueue from "p-queue";
import type { Config } from "../config/config.ts";
import { placesOf } from "../config/outbox.ts";
import type { Sync } from "../config/sync.ts";
import { counted } from "../model/text.ts";
import type { ChangeEvent, Emit, Event, Sink } from "../report/event.ts";
import type { Connection } from "../sync/connect.ts";
import type { Write } from "../sync/decide/decision.ts";
import type { RunLane, RunOptions } from "../sync/engine.ts";
import type { RunResult } from "../sync/result.ts";
import { type Clock, endsWithin } from "../system/clock.ts";
import { post as postOverHttp } from "./http.ts";
import { nameSummaries, takeOverLeftovers } from "./leftovers.ts";
import { isOfWrite, syncNotice } from "./notice.ts";
import type { Delivery } from "./outbox/document.ts";
import { EarlierPlaces } from "./outbox/earlier-places.ts";
import { FILE_SET } from "./outbox/intent.ts";
import { Outbox } from "./outbox/outbox.ts";
import { Owner } from "./outbox/owner.ts";
import { owedProblem } from "./owed.ts";
import { PendingWrites } from "./pending-writes.ts";
import { GRACE_MS, NotificationQueue } from "./queue.ts";
import type { Post } from "./receiver.ts";
import { type Checked, remind } from "./reminders.ts";
import { Sender, type SenderContext } from "./sender.ts";
import { Timer } from "./timer.ts";

/** How long deliveries wait for destinations to show whether a write was made. */
const SETTLE_MS = 10_000;
const AFTER_RELOAD_MS = 1000;
/** How long the last deliveries get once a signal has asked the process to end. */
const AFTER_SIGNAL_MS = 3000;

/** Turns writes and problems into deliveries, and decides when each may be sent. */
export class Notifier implements Sink {
  readonly #clock: Clock;
  readonly #emit: Emit;
  readonly #isDaemon: boolean;
  readonly #queue: NotificationQueue;
  readonly #outbox?: Outbox;
  readonly #earlierPlaces?: EarlierPlaces;
  readonly #senders: Sender[];
  readonly #pending: PendingWrites;
  readonly #reviewTimer: Timer;
  #firstRead?: Promise<void>;
  /** What has happened since the last pass ended. */
  #results = new Map<string, RunResult>();
  #checks: Checked[] = [];
  /** The syncs that wrote in a pass that has not ended, with its trigger. A pipeline waits for the pass. */
  readonly #inPass = new Map<string, string>();
  /** The syncs whose run has ended, and whose intents are being settled. */
  readonly #settling = new Map<string, Promise<unknown>>();
  /** The syncs for which `delivery_owed` stands. */
  readonly #failing = new Set<string>();
  readonly #commandsTried = new Set<string>();
  #lastReview: Promise<void> = Promise.resolve();
  #isReviewWaiting = false;
  #isSignalled = false;
  #onSignal = () => {};
  readonly #signalled = new Promise<void>((resolve) => {
    this.#onSignal = resolve;
  });

  constructor(config: Config, connection: Connection, emit: Emit, post: Post = postOverHttp) {
    const { clock } = connection;
    this.#clock = clock;
    this.#emit = emit;
    this.#isDaemon = Boolean(connection.isDaemon);
    const isBusy = () => this.#inPass.size > 0 || this.#senders.some(({ isSending }) => isSending);
    const queue = new NotificationQueue(clock);
    const outbox =
      config.outbox && new Outbox({ place: config.outbox, config, engine: connection, emit, queue, isBusy });
    const context: SenderContext = {
      clock,
      emit,
      post,
      queue,
      outbox,
      isDaemon: this.#isDaemon,
      folder: dirname(config.file),
      resolve: async (text) => (config.secrets.has(text) ? connection.token(text) : text),
      sendable: (sender, sync, deliveries) => this.#sendable(sender, sync, deliveries),
      onTried: (sync, { isCommand }) => {
        if (isCommand) this.#commandsTried.add(sync);
        this.#reportOwed(sync);
      },
    };
    const all = (config.notify ?? []).map((options, index) => new Sender(options, index, context));
    const senders = all.filter((sender) => all.find(({ key }) => key === sender.key) === sender);
    this.#queue = queue;
    this.#outbox = outbox;
    this.#earlierPlaces = outbox && new EarlierPlaces({ config, engine: connection, queue, outbox });
    this.#senders = senders;
    this.#pending = new PendingWrites({ config, engine: connection, queue, senders });
    this.#reviewTimer = new Timer(clock, () => this.#reviewSoon());
  }

  get hasFailed(): boolean {
    return this.#outbox?.hasFailed ?? false;
  }

  async beforeWrite(sync: Sync, writes: Write[], options: RunOptions, lane?: RunLane): Promise<void> {
    if (!this.#senders.some((sender) => sender.wants({ event: "written", sync: sync.name }))) return;
    this.#pending.beginRun(sync.name);
    this.#inPass.set(sync.name, options.trigger);
    await (this.#firstRead ?? this.#read());
    const keys = this.#pending.record(sync, writes, options);
    const outbox = this.#outbox;
    if (!outbox || keys.every((key) => outbox.isStored(key))) return;
    const saved = outbox.saveBeforeWrite(lane?.batchSize ?? 1);
    await (lane?.waitForOutbox(saved) ?? saved);
  }

  emit(event: Event): void {
    if (event.type === "written" && this.#pending.isWriting(event.sync)) this.#pending.noteWritten(event);
    if (event.type === "finished") this.#runEnded(event.result, event.writes);
    if (event.type === "problems" && event.check === "run") this.#checks.push(event);
    // Endpoints are checked between passes.
    if (event.type === "problems" && event.check === "endpoints") this.#endpointsChecked(event);
    // A reload starts no pass unless it changes a sync, and the notifier before this one may have left something.
    if (event.type === "reloaded") this.#reviewTimer.within(AFTER_RELOAD_MS);
    if (event.type === "pass" && !event.dryRun) this.#passEnded(event.trigger);
    if (event.type === "stopping" || event.type === "stopped") {
      this.#isSignalled = true;
      this.#onSignal();
    }
  }

  /**
   * Runs the commands that the sync is owed, unless this is a dry run. True if one is still owed, or may be. Where no
   * outbox could have recorded a failure, they are run once to find out, unless `onlyIfKnown` is set.
   */
  async owesCommand(sync: string, { dryRun = false, onlyIfKnown = false } = {}): Promise<boolean> {
    const commands = this.#senders.filter((sender) => sender.isCommand && sender.wants({ event: "written", sync }));
    if (!commands.length) return false;
    await (dryRun ? this.#outbox?.read() : this.#read());
    const isUnknown = !this.#outbox?.hadEntries && !this.#commandsTried.has(sync) && !this.#queue.owesCommand(sync);
    if (isUnknown && !dryRun && !onlyIfKnown) {
      const notice = syncNotice("unknown", sync, this.#clock.now());
      for (const sender of commands) sender.add({ notice });
    }
    if (!dryRun && this.#queue.owesCommand(sync)) {
      await this.#settle(sync);
      for (const sender of commands) sender.release([sync]);
      await Promise.all(commands.map((sender) => sender.tried(sync)));
    }
    return this.#outbox?.isFailing || this.#queue.owesCommand(sync);
  }

  /** Takes over what the config before a reload left in its outbox, if that is another. */
  async takeOverFrom(earlier: Config): Promise<void> {
    if (!earlier.outbox) return;
    await this.#read();
    await this.#earlierPlaces?.takeFrom(placesOf(earlier.outbox), new Owner(earlier));
    this.#reviewSoon();
  }

  async drain(): Promise<void> {
    this.#reviewTimer.close();
    const sent = Promise.all([this.#lastReview, ...this.#settling.values()]).then(() => {
      this.#inPass.clear();
      return Promise.all(this.#senders.map((sender) => sender.drain()));
    });
    await Promise.race([sent, this.#signalled.then(() => endsWithin(this.#clock, AFTER_SIGNAL_MS, sent))]);
    for (const sender of this.#senders) sender.stop();
    // After a reload of the config, the next notifier reports what still fails.
    for (const sync of this.#isSignalled ? [] : this.#failing) {
      this.#emit({ type: "checked", check: "deliveries", sync, problems: [] });
    }
    await this.#outbox?.close();
  }

  #read(): Promise<void> {
    const read = Promise.resolve(this.#outbox?.read()).then(() =>
      takeOverLeftovers(this.#queue, this.#senders, this.#clock.now()),
    );
    this.#firstRead ??= read;
    return read;
  }

  #runEnded(result: RunResult, writes: ChangeEvent[]): void {
    const { sync } = result;
    this.#results.set(sync, result);
    if (!this.#pending.isWriting(sync)) {
      if (!writes.length) return;
      // A run that began before a reload of the config recorded its writes with the notifier before this one.
      for (const write of writes) this.#pending.noteWritten(write);
    }
    this.#pending.endRun(result);
    this.#pending.describeBacklog(result);
    const release = () => {
      for (const sender of this.#senders) if (sender.receiver.takes !== "pass") sender.release([sync]);
    };
    if (this.#queue.intentsOf(sync).length) this.#settle(sync).then(release);
    else release();
  }

  async #settle(sync: string, result = this.#results.get(sync)): Promise<void> {
    const settling =
      this.#settling.get(sync) ??
      endsWithin(this.#clock, SETTLE_MS, this.#pending.settle(sync, result)).then(() => this.#settling.delete(sync));
    this.#settling.set(sync, settling);
    await settling;
  }

  #passEnded(trigger: string): void {
    for (const [sync, own] of this.#inPass) if (own === trigger) this.#inPass.delete(sync);
    // What a rollback refuses is for whoever ran it.
    if (trigger === "rollback") this.#checks = [];
    this.#reviewSoon();
  }

  #endpointsChecked(checked: Checked): void {
    this.#checks.push(checked);
    if (checked.problems.length) this.#reviewSoon();
  }

  /** Passes that end during a review share the next one. */
  #reviewSoon(): void {
    if (this.#isReviewWaiting) return;
    this.#isReviewWaiting = true;
    this.#lastReview = this.#lastReview.then(() => {
      this.#isReviewWaiting = false;
      return this.#review();
    });
  }

  /** After a pass: reads the outbox once, takes over what others left, and sends all that need not wait. */
  async #review(): Promise<void> {
    await this.#read();
    const [results, checks] = [this.#results, this.#checks];
    this.#results = new Map();
    this.#checks = [];
    // With no memory, every pass would send the same problems.
    if (this.#isDaemon || this.#outbox?.wasRead) this.#remind(checks);
    await this.#sendWhatIsOwed(results);
    if (await this.#earlierPlaces?.search([...results.values()])) await this.#sendWhatIsOwed(results);
    if (this.#queue.isWaitingForOthers || this.#outbox?.isFailing) this.#reviewTimer.within(GRACE_MS);
  }

  async #sendWhatIsOwed(results: Map<string, RunResult>): Promise<void> {
    takeOverLeftovers(this.#queue, this.#senders, this.#clock.now());
    for (const result of results.values()) this.#pending.describeBacklog(result);
    nameSummaries(this.#senders, [...results.values()], this.#clock.now());
    const isUnsettled = (sync: string) => this.#queue.intentsOf(sync).length && !this.#pending.isWriting(sync);
    const settles = this.#queue.syncs.filter(isUnsettled).map((sync) => () => this.#settle(sync, results.get(sync)));
    await endsWithin(this.#clock, SETTLE_MS, new PQueue({ concurrency: 16 }).addAll(settles));
    for (const sender of this.#senders) sender.release();
    for (const sync of this.#failing) this.#reportOwed(sync);
  }

  #remind(checks: Checked[]): void {
    const parts = { queue: this.#queue, senders: this.#senders, maxBytes: this.#outbox?.storage.maxBytes };
    const unsent = remind(checks, parts, this.#clock.now());
    if (!unsent) return;
    const message = `the outbox cannot remember ${counted(unsent, "more problem")}, so only the log has them. Fix those that were sent.`;
    this.#emit({ type: "warning", code: "notify_failed", message });
  }

  /** A write waits for the end of its run, and while a key and its certificate do not match. Nothing else delays it. */
  #sendable({ receiver, isCommand }: Sender, sync: string, deliveries: Delivery[]): Delivery[] {
    const halfWritten = this.#pending.halfWrittenSets(sync, deliveries);
    const isRunning = this.#pending.isWriting(sync) || this.#settling.has(sync);
    // A command reads the files, whichever destination it runs for. It also needs a sync's name, which a summary lacks.
    const cannotRun = isCommand && (!sync || [...halfWritten].some((set) => set.startsWith(FILE_SET)));
    const mustWait = isRunning || cannotRun || (receiver.takes === "pass" && this.#inPass.has(sync));
    return deliveries.filter(
      ({ notice, set = "", isUnconfirmed }) =>
        !isOfWrite(notice) || !(mustWait || isUnconfirmed || halfWritten.has(set)),
    );
  }

  /** A single pass has logged the failure already, and `status` reads it from the outbox. */
  #reportOwed(sync: string): void {
    if (!this.#isDaemon) return;
    const problems = this.#senders.flatMap((sender) => {
      const failure = sender.deliveriesOf(sync).find((delivery) => delivery.failure)?.failure;
      return failure ? owedProblem(sync, sender.name, failure) : [];
    });
    if (problems.length) this.#failing.add(sync);
    else if (!this.#failing.delete(sync)) return;
    this.#emit({ type: "checked", check: "deliveries", sync, problems });
  }
}
