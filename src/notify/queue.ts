// The one place where an unsent notification can be. It enters as an intent before its write is made, becomes a
// delivery for each receiver once the write is known to be current, and leaves when that receiver has taken it.
import type { Clock } from "../system/clock.ts";
import { isOfWrite } from "./notice.ts";
import type { Delivery, Entries, Entry, Intent } from "./outbox/document.ts";

/** A process that runs beside this one has this long to deliver what it recorded. */
export const GRACE_MS = 30_000;

/** What one config owes, and what it remembers of earlier notifications. The outbox keeps a stored copy. */
export class NotificationQueue {
  /** Called for each change that this process makes. */
  onChange: (key: string) => void = () => {};
  readonly #clock: Clock;
  readonly #entries: Entries = new Map();
  /** The keys of the intents and deliveries. A summary's sync is "". */
  readonly #bySync = new Map<string, Set<string>>();
  /** The entries that another process may be working on, with the monotonic time until which they are left to it. */
  readonly #leftToOthers = new Map<string, number>();

  constructor(clock: Clock) {
    this.#clock = clock;
  }

  get entries(): ReadonlyMap<string, Entry> {
    return this.#entries;
  }

  /** The syncs that have an intent or a delivery. */
  get syncs(): string[] {
    return [...this.#bySync.keys()];
  }

  get isWaitingForOthers(): boolean {
    return this.#leftToOthers.size > 0;
  }

  get<Kind extends Entry>(key: string): Kind | undefined {
    return this.#entries.get(key) as Kind | undefined;
  }

  /** The intents that this process follows up, or those of every process. */
  intentsOf(sync: string, { ofAnyProcess = false } = {}): [key: string, intent: Intent][] {
    const intents: [string, Intent][] = [];
    for (const key of this.#bySync.get(sync) ?? []) {
      const entry = this.#entries.get(key);
      if (entry?.kind === "intent" && (ofAnyProcess || !this.#leftToOthers.has(key))) intents.push([key, entry]);
    }
    return intents;
  }

  /** The deliveries that this process is to send, oldest first. */
  deliveriesOf(sync: string, receiver: string): Delivery[] {
    const deliveries: Delivery[] = [];
    for (const key of this.#bySync.get(sync) ?? []) {
      const entry = this.#entries.get(key);
      if (entry?.kind === "delivery" && entry.receiver === receiver && !this.#leftToOthers.has(key))
        deliveries.push(entry);
    }
    return deliveries;
  }

  /** Whether any process has yet to run a command for a write of the sync. */
  owesCommand(sync: string): boolean {
    const isCommand = (receiver: string) => receiver.startsWith("command-");
    return [...this.#entries.values()].some((entry) => {
      if (entry.kind === "intent") return entry.data.sync === sync && entry.to.some(isCommand);
      if (entry.kind === "backlog") return entry.syncs.includes(sync) && isCommand(entry.receiver);
      if (entry.kind !== "delivery") return false;
      return isOfWrite(entry.notice) && (entry.notice.data.sync ?? sync) === sync && isCommand(entry.receiver);
    });
  }

  set(key: string, entry: Entry): void {
    // Deleted first, so that the entries stay in the order of their last change.
    this.#entries.delete(key);
    this.#put(key, entry);
    this.claim(key);
    this.onChange(key);
  }

  delete(key: string): void {
    if (this.#remove(key)) this.onChange(key);
  }

  /** Takes up a change that another process stored. Undefined deletes. */
  load(key: string, entry: Entry | undefined, graceMs: number): void {
    if (!entry) {
      this.#remove(key);
      return;
    }
    const isOwed = entry.kind === "intent" || entry.kind === "delivery" || entry.kind === "backlog";
    const isNew = !this.#entries.has(key);
    this.#put(key, entry);
    if (isOwed && isNew) this.leaveToOthers(key, graceMs);
  }

  leaveToOthers(key: string, graceMs = GRACE_MS): void {
    if (this.#entries.has(key)) this.#leftToOthers.set(key, this.#clock.monotonic() + graceMs);
  }

  claim(key: string): void {
    this.#leftToOthers.delete(key);
  }

  /** Claims what other processes have failed to send or kept for too long, and gives the keys of all that is now ours. */
  claimLeftovers(): string[] {
    const now = this.#clock.monotonic();
    for (const [key, until] of this.#leftToOthers) {
      if (until <= now || this.get<Delivery>(key)?.failure) this.claim(key);
    }
    return [...this.#entries.keys()].filter((key) => !this.#leftToOthers.has(key));
  }

  #put(key: string, entry: Entry): void {
    this.#entries.set(key, entry);
    const sync = syncOf(entry);
    if (sync !== undefined) this.#bySync.set(sync, (this.#bySync.get(sync) ?? new Set<string>()).add(key));
  }

  #remove(key: string): boolean {
    const sync = syncOf(this.#entries.get(key));
    if (sync !== undefined) {
      const keys = this.#bySync.get(sync);
      keys?.delete(key);
      if (!keys?.size) this.#bySync.delete(sync);
    }
    this.#leftToOthers.delete(key);
    return this.#entries.delete(key);
  }
}

function syncOf(entry: Entry | undefined): string | undefined {
  if (entry?.kind === "intent") return entry.data.sync ?? "";
  return entry?.kind === "delivery" ? (entry.notice.data.sync ?? "") : undefined;
}
