import { type ReceiverOptions, syncMatcher } from "../config/notify.ts";
import { backoffMs } from "../model/backoff.ts";
import { toFault } from "../model/fault.ts";
import { counted } from "../model/text.ts";
import { idOf, isOfWrite, type NoticeData } from "./notice.ts";
import { type Delivery, deliveryKey } from "./outbox/document.ts";
import type { Outbox } from "./outbox/outbox.ts";
import { Pace } from "./pace.ts";
import { type Receiver, type ReceiverContext, Undelivered } from "./receiver.ts";
import { openReceiver } from "./receivers/receivers.ts";
import { Timer } from "./timer.ts";

/** An outage pauses the whole receiver, but a call that it rejected is retried by itself. */
const REJECTED_RETRY = { firstMs: 2000, longestMs: 300_000 };
/** How long a process that is ending waits for a receiver that takes nothing. With an outbox, nothing is lost by then. */
const PATIENCE_MS = { withOutbox: 2000, withoutOutbox: 10_000 };
/** Two, so that one sync whose command hangs does not keep the others' from running. */
const MOST_TIMEOUTS_AT_EXIT = 2;
/** From this many deliveries on, a write stands for the earlier ones of its destination. */
const MANY_DELIVERIES = 20_000;
const JOIN_FROM = 10;
const WARN_AGAIN_MS = 600_000;

export const receiverKey = (options: ReceiverOptions): string => `${options.type}-${idOf(options).slice(0, 8)}`;
export const receiverName = ({ type }: ReceiverOptions, index: number): string => `notify[${index}] (${type})`;

/** A key changes when its receiver's options are corrected. What it was owed then goes to the receivers of its type. */
export function queuesFor(queues: DeliveryQueue[], key: string, data: NoticeData): DeliveryQueue[] {
  const same = queues.filter((queue) => queue.key === key);
  return same.length ? same : queues.filter((queue) => key.startsWith(`${queue.options.type}-`) && queue.wants(data));
}

export interface QueueContext extends ReceiverContext {
  outbox: Outbox;
  isDaemon: boolean;
  /** Those of a sync's deliveries that need not wait for its writes. */
  sendable(queue: DeliveryQueue, sync: string, deliveries: Delivery[]): Delivery[];
  onTried(sync: string, queue: DeliveryQueue): void;
}

/** Sends one receiver what the outbox says that it is owed, with retries and at its pace. */
export class DeliveryQueue {
  /** Names the receiver in the outbox. It changes with any of its options. */
  readonly key: string;
  readonly name: string;
  readonly options: ReceiverOptions;
  readonly receiver: Receiver;
  readonly #context: QueueContext;
  readonly #isWanted: (sync: string) => boolean;
  readonly #timer: Timer;
  /** The keys of the deliveries that this process has taken on, by sync. A summary's sync is "". */
  readonly #bySync = new Map<string, Set<string>>();
  #size = 0;
  /** The syncs whose turn has come. Those that have only failed deliveries go last. */
  readonly #ready = { fresh: new Set<string>(), failed: new Set<string>() };
  readonly #sending = new Set<string>();
  readonly #calls = new Set<AbortController>();
  /** The deliveries that the receiver rejected, by key. Times are on the monotonic clock. */
  readonly #rejected = new Map<string, { attempts: number; notBefore: number }>();
  readonly #pace: Pace;
  #timeouts = 0;
  #state: "running" | "ending" | "stopped" = "running";
  #onChange: (() => void)[] = [];
  #warned?: { cause: string; at: number };

  constructor(options: ReceiverOptions, index: number, context: QueueContext) {
    this.key = receiverKey(options);
    this.name = receiverName(options, index);
    this.options = options;
    this.receiver = openReceiver(options, context);
    this.#context = context;
    this.#isWanted = syncMatcher(options.syncs);
    this.#pace = new Pace(context.clock, PATIENCE_MS[context.outbox.storage ? "withOutbox" : "withoutOutbox"]);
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

  /** Takes on a delivery, and stores it unless it is in the outbox already. It is sent after `release`. */
  add(delivery: Delivery): void {
    const { outbox } = this.#context;
    const { sync = "", secret } = delivery.notice.data;
    const key = deliveryKey(delivery);
    if (!outbox.get(key)) outbox.set(key, delivery);
    if (this.has(delivery)) return;
    if (this.#size >= MANY_DELIVERIES && isOfWrite(delivery.notice)) {
      const earlier = this.deliveriesOf(sync).filter(
        ({ notice }) => isOfWrite(notice) && notice.data.secret === secret,
      );
      for (const one of earlier) this.remove(one);
    }
    this.#bySync.set(sync, (this.#bySync.get(sync) ?? new Set<string>()).add(key));
    this.#size++;
  }

  has(delivery: Delivery): boolean {
    return this.#bySync.get(delivery.notice.data.sync ?? "")?.has(deliveryKey(delivery)) ?? false;
  }

  remove(delivery: Delivery): void {
    const key = deliveryKey(delivery);
    this.#context.outbox.set(key, undefined);
    this.#forget(delivery.notice.data.sync ?? "", key);
  }

  /** One that is no longer in the outbox was sent by another process. */
  deliveriesOf(sync: string): Delivery[] {
    const deliveries: Delivery[] = [];
    for (const key of this.#bySync.get(sync) ?? []) {
      const delivery = this.#context.outbox.get<Delivery>(key);
      if (delivery) deliveries.push(delivery);
      else this.#forget(sync, key);
    }
    return deliveries;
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
    const left = [...this.#bySync.keys()].flatMap((sync) => this.deliveriesOf(sync));
    const unexplained = left.filter((one) => !one.isUnconfirmed && !this.#rejected.has(deliveryKey(one)));
    if (!unexplained.length) return;
    const isWaiting = unexplained.every(({ set, failure }) => set !== undefined && !failure);
    const cause = isWaiting ? "It waits until a split set's key and certificate match" : "Check the receiver";
    this.#warn(`${counted(unexplained.length, "notification")} undelivered at exit. ${cause}.${this.#fate}`);
  }

  get #fate(): string {
    const { storage, hasFailed } = this.#context.outbox;
    if (!storage) return " With `outbox: false`, no later pass tries again.";
    return hasFailed ? " The outbox has failed too, so no later pass may know of it." : " The next pass tries again.";
  }

  get #readyCount(): number {
    return this.#ready.fresh.size + this.#ready.failed.size;
  }

  /** An ending process may try only a few of those that failed before, and each must get its turn. */
  #shuffledSyncs(): string[] {
    const syncs = [...this.#bySync.keys()];
    const start = Math.floor(this.#context.clock.random() * syncs.length);
    return [...syncs.slice(start), ...syncs.slice(0, start)];
  }

  #forget(sync: string, key: string): void {
    const keys = this.#bySync.get(sync);
    if (!keys?.delete(key)) return;
    this.#size--;
    this.#rejected.delete(key);
    if (!keys.size) this.#bySync.delete(sync);
  }

  #markReady(sync: string): void {
    const deliveries = this.deliveriesOf(sync);
    if (deliveries.length) this.#ready[deliveries.some(({ failure }) => !failure) ? "fresh" : "failed"].add(sync);
  }

  #retry(): void {
    const now = this.#context.clock.monotonic();
    for (const [key, { notBefore }] of this.#rejected) {
      const sync = this.#context.outbox.get<Delivery>(key)?.notice.data.sync ?? "";
      if (notBefore <= now) this.#markReady(sync);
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
      const all = [...this.#bySync.keys()].flatMap((sync) => this.#sendableOf(sync));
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
    const { clock, outbox } = this.#context;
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
        if (delivery.reminder) outbox.set(delivery.reminder.key, delivery.reminder.entry);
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
    const { clock, outbox, isDaemon } = this.#context;
    const now = clock.monotonic();
    for (const key of batch.map(deliveryKey)) {
      const stored = outbox.get<Delivery>(key);
      // Only the first failure is stored, so that a pass that fails again writes nothing.
      if (stored && !stored.failure) outbox.set(key, { ...stored, failure: message });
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
    if (!this.isCommand && this.#warned?.cause === message && now - this.#warned.at < WARN_AGAIN_MS) return;
    this.#warned = { cause: message, at: now };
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
