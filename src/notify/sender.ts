import { type ReceiverOptions, syncMatcher } from "../config/notify.ts";
import { backoffMs } from "../model/backoff.ts";
import { toFault } from "../model/fault.ts";
import { counted } from "../model/text.ts";
import { isOfWrite, type NoticeData } from "./notice.ts";
import { type Delivery, deliveryKey } from "./outbox/document.ts";
import type { Outbox } from "./outbox/outbox.ts";
import { Pace } from "./pace.ts";
import type { NotificationQueue } from "./queue.ts";
import {
  type Receiver,
  type ReceiverContext,
  receiverKey,
  receiverName,
  receiversOf,
  Undelivered,
} from "./receiver.ts";
import { openReceiver } from "./receivers/receivers.ts";
import { RepeatFilter, Timer } from "./timer.ts";

/** An outage pauses the whole receiver, but a call that it rejected is retried by itself. */
const REJECTED_RETRY = { firstMs: 2000, longestMs: 300_000 };
/** How long shutdown waits for a failing receiver. With an outbox, nothing is lost by then. */
const OUTAGE_MS = { withOutbox: 2000, withoutOutbox: 10_000 };
/** Two, so that one sync whose command hangs does not keep the others' from running. */
const MOST_TIMEOUTS_AT_EXIT = 2;
/** From this many entries on, a write stands for the earlier ones of its destination. */
const MANY_ENTRIES = 20_000;
const JOIN_FROM = 10;
/** The calls of a burst share one read of their token. */
const TOKEN_KEPT_MS = 250;

/** The senders of what is owed to the receiver `key`. Under other options than it was owed with, they must still want it. */
export const sendersOf = (senders: Sender[], key: string, data: NoticeData): Sender[] =>
  receiversOf(senders, key).filter((sender) => sender.key === key || sender.wants(data));

export interface SenderContext extends ReceiverContext {
  queue: NotificationQueue;
  outbox?: Outbox;
  isDaemon: boolean;
  /** Those of a sync's deliveries that need not wait for its writes. */
  sendable(sender: Sender, sync: string, deliveries: Delivery[]): Delivery[];
  onTried(sync: string, sender: Sender): void;
}

/** Sends one receiver its deliveries in the queue, with retries and at its pace. */
export class Sender {
  readonly key: string;
  readonly name: string;
  readonly options: ReceiverOptions;
  readonly receiver: Receiver;
  readonly #context: SenderContext;
  readonly #isWanted: (sync: string) => boolean;
  readonly #timer: Timer;
  /** The syncs whose turn has come. Those that have only failed deliveries go last. */
  readonly #ready = { fresh: new Set<string>(), failed: new Set<string>() };
  readonly #sending = new Set<string>();
  readonly #calls = new Set<AbortController>();
  /** The deliveries that the receiver rejected, by key. Times are on the monotonic clock. */
  readonly #rejected = new Map<string, { attempts: number; notBefore: number }>();
  readonly #pace: Pace;
  readonly #warnings: RepeatFilter;
  readonly #tokens = new Map<string, { value: Promise<string>; readAt: number }>();
  #timeouts = 0;
  #state: "running" | "ending" | "stopped" = "running";
  #onChange: (() => void)[] = [];

  constructor(options: ReceiverOptions, index: number, context: SenderContext) {
    this.key = receiverKey(options);
    this.name = receiverName(options, index);
    this.options = options;
    this.receiver = openReceiver(options, { ...context, resolve: (text) => this.#resolve(text) });
    this.#context = context;
    this.#isWanted = syncMatcher(options.syncs);
    this.#pace = new Pace(context.clock, OUTAGE_MS[context.outbox ? "withOutbox" : "withoutOutbox"]);
    this.#warnings = new RepeatFilter(context.clock);
    this.#timer = new Timer(context.clock, () => this.#retry());
  }

  wants({ event, sync }: Pick<NoticeData, "event" | "sync">): boolean {
    const events: string[] = this.options.events;
    return events.includes(event === "summary" ? "written" : event) && (sync === undefined || this.#isWanted(sync));
  }

  get isCommand(): boolean {
    return this.options.type === "command";
  }

  get isSending(): boolean {
    return this.#calls.size > 0 || (!this.#pace.isFailing && this.#readyCount > 0);
  }

  /** Queues a delivery to this receiver, or claims it if it is queued already. It is sent after `release`. */
  add(given: Omit<Delivery, "kind" | "receiver">): void {
    const { queue } = this.#context;
    const delivery: Delivery = { ...given, kind: "delivery", receiver: this.key };
    const { sync = "", secret } = delivery.notice.data;
    const key = deliveryKey(delivery);
    if (queue.get(key)) {
      queue.claim(key);
      return;
    }
    if (queue.entries.size >= MANY_ENTRIES && isOfWrite(delivery.notice)) {
      const earlier = this.deliveriesOf(sync).filter(
        ({ notice }) => isOfWrite(notice) && notice.data.secret === secret,
      );
      for (const one of earlier) this.remove(one);
    }
    queue.set(key, delivery);
  }

  remove(delivery: Delivery): void {
    const key = deliveryKey(delivery);
    this.#context.queue.delete(key);
    this.#rejected.delete(key);
  }

  deliveriesOf(sync: string): Delivery[] {
    return this.#context.queue.deliveriesOf(sync, this.key);
  }

  /** Sends what these syncs are owed, as far as it need not wait. */
  release(syncs: Iterable<string> = this.#shuffledSyncs()): void {
    if (!this.#calls.size && !this.#readyCount) this.#pace.start();
    for (const sync of syncs) this.#markReady(sync);
    this.#sendMore();
  }

  /** Resolves once what the sync is owed has been tried, or cannot be for now. */
  async tried(sync: string): Promise<void> {
    const isDue = () => this.#sending.has(sync) || this.#ready.fresh.has(sync) || this.#ready.failed.has(sync);
    while (isDue() && this.#calls.size) await this.#nextChange();
  }

  /** Goes on while the receiver takes deliveries. What it rejected is left for the next pass. */
  async drain(): Promise<void> {
    this.#state = this.#pace.hurry() ? "ending" : "stopped";
    this.release();
    while (this.#calls.size || (this.#readyCount && this.#state === "ending")) await this.#nextChange();
  }

  /** Ends every call and timer, and reports what is left. */
  stop(): void {
    this.#state = "stopped";
    this.#timer.close();
    for (const call of this.#calls) call.abort();
    this.#sendMore();
    const left = this.#context.queue.syncs.flatMap((sync) => this.deliveriesOf(sync));
    const unexplained = left.filter((one) => !one.isUnconfirmed && !this.#rejected.has(deliveryKey(one)));
    if (!unexplained.length) return;
    const isWaiting = unexplained.every(({ set, failure }) => set !== undefined && !failure);
    const cause = isWaiting ? "It waits until a split set's key and certificate match" : "Check the receiver";
    this.#warn(`${counted(unexplained.length, "notification")} undelivered at exit. ${cause}.${this.#fate}`);
  }

  get #fate(): string {
    const { outbox } = this.#context;
    if (!outbox) return " With `outbox: false`, no later pass tries again.";
    return outbox.isFailing
      ? " The outbox has failed too, so no later pass may know of it."
      : " The next pass tries again.";
  }

  get #readyCount(): number {
    return this.#ready.fresh.size + this.#ready.failed.size;
  }

  /** An ending process may try only a few of those that failed before, and each must get its turn. */
  #shuffledSyncs(): string[] {
    const { syncs } = this.#context.queue;
    const start = Math.floor(this.#context.clock.random() * syncs.length);
    return [...syncs.slice(start), ...syncs.slice(0, start)];
  }

  #resolve(text: string): Promise<string> {
    const now = this.#context.clock.monotonic();
    const known = this.#tokens.get(text);
    if (known && now - known.readAt < TOKEN_KEPT_MS) return known.value;
    const value = this.#context.resolve(text);
    this.#tokens.set(text, { value, readAt: now });
    return value;
  }

  #markReady(sync: string): void {
    const deliveries = this.deliveriesOf(sync);
    if (deliveries.length) this.#ready[deliveries.some(({ failure }) => !failure) ? "fresh" : "failed"].add(sync);
  }

  #retry(): void {
    const now = this.#context.clock.monotonic();
    for (const [key, { notBefore }] of this.#rejected) {
      const delivery = this.#context.queue.get<Delivery>(key);
      // Another process has sent it.
      if (!delivery) this.#rejected.delete(key);
      else if (notBefore <= now) this.#markReady(delivery.notice.data.sync ?? "");
      else if (this.#context.isDaemon) this.#timer.within(notBefore - now);
    }
    this.#sendMore();
  }

  #sendMore(): void {
    if (this.#state === "ending" && this.#timeouts >= MOST_TIMEOUTS_AT_EXIT) this.#state = "stopped";
    while (this.#state !== "stopped" && this.#readyCount && this.#calls.size < (this.receiver.concurrency ?? 1)) {
      const { waitMs } = this.#pace;
      if (waitMs > 0) {
        this.#timer.within(waitMs);
        break;
      }
      const batch = this.#takeBatch();
      if (batch.length) this.#send(batch);
    }
    for (const resolve of this.#onChange.splice(0)) resolve();
  }

  #nextChange(): Promise<void> {
    return new Promise((resolve) => this.#onChange.push(resolve));
  }

  /** The deliveries for the next call. */
  #takeBatch(): Delivery[] {
    const { takes, fits } = this.receiver;
    const { fresh, failed } = this.#ready;
    if (takes === "pass") {
      fresh.clear();
      failed.clear();
      const all = this.#context.queue.syncs.flatMap((sync) => this.#sendableOf(sync));
      return all.some((delivery) => this.#isDue(delivery)) ? all : [];
    }
    const mayJoin = fits && this.#readyCount >= JOIN_FROM;
    const ready = fresh.size ? fresh : failed;
    const batch: Delivery[] = [];
    for (const sync of ready) {
      const next = this.#sending.has(sync) ? [] : this.#nextOf(sync);
      if (batch.length && !(mayJoin && fits([...batch, ...next].map(({ notice }) => notice)))) break;
      ready.delete(sync);
      batch.push(...next);
    }
    return batch;
  }

  #nextOf(sync: string): Delivery[] {
    const sendable = this.#sendableOf(sync);
    const first = sendable.find((delivery) => this.#isDue(delivery));
    if (!first) return [];
    const takesAllWrites = this.receiver.takes === "sync" && isOfWrite(first.notice);
    return takesAllWrites ? sendable.filter(({ notice }) => isOfWrite(notice)) : [first];
  }

  #sendableOf(sync: string): Delivery[] {
    return this.#context.sendable(this, sync, this.deliveriesOf(sync));
  }

  #isDue(delivery: Delivery): boolean {
    return (this.#rejected.get(deliveryKey(delivery))?.notBefore ?? 0) <= this.#context.clock.monotonic();
  }

  async #send(batch: Delivery[]): Promise<void> {
    const { clock, queue } = this.#context;
    const syncs = new Set(batch.map(({ notice }) => notice.data.sync ?? ""));
    const call = new AbortController();
    const cancelDeadline = clock.after(this.options.timeoutSeconds * 1000, () => call.abort());
    this.#calls.add(call);
    for (const sync of syncs) this.#sending.add(sync);
    try {
      const notices = batch.map(({ notice }) => notice);
      await this.receiver.deliver(notices, call.signal);
      this.#pace.noteSuccess(this.receiver.spacingMs);
      for (const delivery of batch) {
        if (delivery.reminder) queue.set(delivery.reminder.key, delivery.reminder.entry);
        this.remove(delivery);
      }
    } catch (error) {
      const failure = error instanceof Undelivered ? error : new Undelivered(toFault(error).message);
      if (call.signal.aborted && failure.details.isRejected) this.#timeouts++;
      // A call that `stop` cut short says nothing about the receiver.
      if (this.#state !== "stopped") this.#noteFailure(batch, failure);
    }
    cancelDeadline();
    this.#calls.delete(call);
    for (const sync of syncs) {
      this.#sending.delete(sync);
      this.#markReady(sync);
      this.#context.onTried(sync, this);
    }
    this.#sendMore();
  }

  #noteFailure(batch: Delivery[], { message, details }: Undelivered): void {
    const { clock, queue, isDaemon } = this.#context;
    const now = clock.monotonic();
    for (const key of batch.map(deliveryKey)) {
      const stored = queue.get<Delivery>(key);
      // Only the first failure is stored, so that a pass that fails again writes nothing.
      if (stored && !stored.failure) queue.set(key, { ...stored, failure: message });
      if (!details.isRejected) continue;
      const attempts = this.#rejected.get(key)?.attempts ?? 0;
      const waitMs = isDaemon ? backoffMs(REJECTED_RETRY, attempts) : Number.POSITIVE_INFINITY;
      this.#rejected.set(key, { attempts: attempts + 1, notBefore: now + waitMs });
      if (isDaemon) this.#timer.within(waitMs);
    }
    if (!details.isRejected) {
      if (!this.#pace.noteFailure(details.retryAfterMs)) return;
      if (this.#state === "ending") this.#state = "stopped";
    }
    // Each command's failure is about its own sync, while a server gives the same answer for all.
    if (!this.isCommand && this.#warnings.isRepeat(message)) return;
    const { event, sync } = (batch[0] as Delivery).notice.data;
    const fate = details.isRejected && !isDaemon ? this.#fate : "";
    this.#warn(`the notification "${event}" was not delivered: ${message}${describeDetails(details)}${fate}`, sync);
  }

  #warn(cause: string, sync?: string): void {
    this.#context.emit({ type: "warning", code: "notify_failed", message: `${this.name}: ${cause}`, sync });
  }
}

function describeDetails({ retryAfterMs, output }: Undelivered["details"]): string {
  if (retryAfterMs) return ` It asked for a wait of ${counted(Math.ceil(retryAfterMs / 1000), "second")}.`;
  return output ? ` It printed: ${output}` : "";
}
