import { DAY } from "../model/text.ts";
import type { RunResult } from "../sync/result.ts";
import type { Clock } from "../system/clock.ts";
import { currentNotice, type NoticeData, syncNotice } from "./notice.ts";
import type { Backlog, Delivery } from "./outbox/document.ts";
import { summary } from "./outbox/fit.ts";
import type { Outbox } from "./outbox/outbox.ts";
import { isInOrder, type PendingWrites } from "./pending-writes.ts";
import { type DeliveryQueue, queuesFor } from "./queue.ts";

/** A process that runs beside this one has this long to deliver what it recorded. */
export const GRACE_MS = 30_000;

interface Parts {
  clock: Clock;
  outbox: Outbox;
  queues: DeliveryQueue[];
  pending: PendingWrites;
}

/** Takes over what other processes left in the outbox. */
export class Leftovers {
  readonly #parts: Parts;
  /** When each entry that is not taken over yet was first seen, on the monotonic clock. Undefined before the first look. */
  #seenAt?: Map<string, number>;

  constructor(parts: Parts) {
    this.#parts = parts;
  }

  get isWaiting(): boolean {
    return Boolean(this.#seenAt?.size);
  }

  /** Takes all that the first read finds, and later whatever has failed or stayed too long. */
  takeOver(): void {
    const { clock, outbox, pending, queues } = this.#parts;
    if (!outbox.wasRead) return;
    const now = clock.monotonic();
    const waiting = new Map<string, number>();
    for (const [key, entry] of outbox.entries()) {
      if (entry.kind === "reminder" || entry.kind === "announced") continue;
      if (entry.kind === "intent" && pending.follows(key, entry)) continue;
      if (entry.kind === "delivery" && queues.some((queue) => queue.has(entry))) continue;
      const seenAt = this.#seenAt ? (this.#seenAt.get(key) ?? now) : Number.NEGATIVE_INFINITY;
      if (now - seenAt < GRACE_MS && (entry.kind === "intent" || !entry.failure)) waiting.set(key, seenAt);
      else if (entry.kind === "intent") pending.follow(key, entry);
      else if (entry.kind === "delivery") this.#takeDelivery(key, entry);
      else this.#takeBacklog(key, entry);
    }
    this.#seenAt = waiting;
  }

  /** Where only a sync's name was kept, a run shows what its destinations now contain. */
  describe({ sync, destinations }: RunResult): void {
    const { clock, queues } = this.#parts;
    for (const queue of queues) {
      for (const delivery of queue.deliveriesOf(sync).filter(({ notice }) => isNameOnly(notice.data))) {
        if (delivery.isUnconfirmed && destinations.some(({ outcome }) => outcome === "failed")) continue;
        queue.remove(delivery);
        const confirmed = { ...delivery, isUnconfirmed: undefined };
        for (const outcome of destinations.filter((one) => one.outcome === "unchanged")) {
          queue.add({ ...confirmed, notice: currentNotice(sync, outcome, clock.now()) });
        }
        if (!destinations.every(isInOrder)) queue.add(confirmed);
      }
    }
  }

  /** A command needs a sync's name, so it runs for each in place of a summary. */
  nameSummaries(syncs: string[]): void {
    const { clock, queues } = this.#parts;
    for (const queue of queues.filter(({ isCommand }) => isCommand)) {
      const wanted = () => syncs.filter((sync) => queue.wants({ event: "written", sync }));
      for (const delivery of queue.deliveriesOf("").filter(() => wanted().length)) {
        queue.remove(delivery);
        for (const sync of wanted())
          queue.add({ ...delivery, notice: syncNotice(delivery.notice.id, sync, clock.now()) });
      }
    }
  }

  #takeDelivery(key: string, delivery: Delivery): void {
    const { clock, outbox, queues } = this.#parts;
    const takers = queuesFor(queues, delivery.receiver, delivery.notice.data);
    const [same] = takers.filter((queue) => queue.key === delivery.receiver);
    if (same) {
      same.add(delivery);
      return;
    }
    for (const queue of takers) queue.add({ ...delivery, receiver: queue.key, failure: undefined });
    // During a rollout, another replica may have a receiver that this config lacks.
    if (takers.length || Math.abs(clock.now() - delivery.notice.at) > DAY) outbox.set(key, undefined);
  }

  #takeBacklog(key: string, { receiver, syncs, failure, isUnconfirmed }: Backlog): void {
    const { clock, outbox, queues } = this.#parts;
    for (const sync of syncs) {
      const notice = sync ? syncNotice(key, sync, clock.now()) : summary(key, receiver, 1, clock.now()).notice;
      for (const queue of queuesFor(queues, receiver, notice.data)) {
        queue.add({ kind: "delivery", receiver: queue.key, notice, failure, isUnconfirmed });
      }
    }
    outbox.set(key, undefined);
  }
}

const isNameOnly = ({ event, secret }: NoticeData): boolean => event === "written" && secret === undefined;
