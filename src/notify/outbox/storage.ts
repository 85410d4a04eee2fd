import type { Reference } from "../../config/references.ts";
import { backoffMs } from "../../model/backoff.ts";
import { StoreError } from "../../model/errors.ts";
import type { Content } from "../../model/fields.ts";
import { MIB } from "../../model/limits.ts";
import { HOUR } from "../../model/text.ts";
import type { Absent, Present, Store } from "../../stores/store.ts";
import type { Engine } from "../../sync/engine.ts";
import { EMPTY, notAnOutbox, type OutboxDocument, type Owners, parse, serialize } from "./document.ts";

/** Where a store keeps fields, the one that is the outbox. */
const FIELD = "outbox";
const MOST_ATTEMPTS = 30;
const STALE_ATTEMPTS = 3;
const RETRY = { firstMs: 10, longestMs: 400 };
const KEPT_VERSIONS = 3;
const PRUNE_EVERY = 16;
/** Two saves a minute for a day fit in this many further secrets. */
const FURTHER_SECRETS = 40;
/** Shares of a day's versions. The first secret keeps some for pointing to the secret that is in use. */
const SHARE = { first: 0.4, further: 0.9, rested: 0.2 };

/** One secret of the outbox, as it was read. */
interface Secret {
  number: number;
  snapshot: Present | Absent;
  document: OutboxDocument;
}

/** The latest document, and the secret that takes the next one. */
interface Position {
  latest: OutboxDocument;
  first: Secret;
  target: Secret;
}

/**
 * The outbox's secret. Where a store takes only so many versions a day, the last one names a further secret, NAME-1
 * and so on, in which the outbox continues until the first has room again.
 */
export class OutboxStorage {
  /** Where a value is a field, the store counts it as escaped JSON together with its metadata. */
  readonly maxBytes: number;
  readonly #reference: Reference;
  readonly #engine: Pick<Engine, "open" | "clock" | "lock">;
  /** Saves parsing the same value again: that of the first secret, and that of the further one that was last used. */
  readonly #known: Partial<Record<"first" | "further", { bytes: Buffer; document: OutboxDocument }>> = {};
  #revision = 0;
  #unpruned = 0;
  #pruning: Promise<void> = Promise.resolve();

  constructor(reference: Reference, engine: Pick<Engine, "open" | "clock" | "lock">) {
    const { maxBytes, valueType } = reference.store.traits;
    this.#reference = reference;
    this.#engine = engine;
    this.maxBytes = valueType === "bytes" ? Math.min(maxBytes, MIB) - 1024 : MIB / 2;
  }

  async read(): Promise<Owners> {
    return (await this.#find()).latest.owners;
  }

  /** Applies `change`, again after each lost race, and gives what is then stored. No change is no write. */
  update(change: (owners: Owners) => Owners): Promise<Owners> {
    const { lock } = this.#engine;
    const { name, traits } = this.#reference.store;
    if (!lock || traits.hasCompareAndSwap) return this.#update(change);
    // Not the store's own lock: the runs that wait for this update may have that one.
    return lock.hold(`${name}-outbox`, () => this.#update(change));
  }

  /** Destroys the outbox's earlier versions, where the store can and allows it. They are of no use to anybody. */
  prune(): Promise<void> {
    if (!this.#unpruned || this.#reference.store.traits.removal !== "destroyed") return this.#pruning;
    this.#unpruned = 0;
    this.#pruning = this.#pruning.then(() => this.#removeEarlier()).catch(() => {});
    return this.#pruning;
  }

  async #removeEarlier(): Promise<void> {
    const { name } = this.#reference;
    const { versions } = await this.#open();
    for (const { version, isCurrent, isRemovable } of (await versions?.list(name))?.slice(KEPT_VERSIONS) ?? []) {
      if (isRemovable && !isCurrent) await versions?.remove(name, version);
    }
  }

  async #update(change: (owners: Owners) => Owners): Promise<Owners> {
    const { clock } = this.#engine;
    for (let attempt = 0; attempt < MOST_ATTEMPTS; attempt++) {
      if (attempt) await clock.sleep(backoffMs(RETRY, attempt, clock.random()));
      const { latest, first, target } = await this.#find();
      if (await this.#isSuperseded(target)) continue;
      const owners = change(latest.owners);
      if (areEqual(owners, latest.owners)) return latest.owners;
      const revision = latest.revision + 1;
      const overtaken = await this.#write(target, { revision, owners, next: this.#nextAfter(target, first) });
      if (!overtaken) continue;
      this.#revision = revision;
      if (overtaken.length) return this.#restore(overtaken, latest.owners);
      if (target.number && target.number !== first.document.next && this.#shareUsed(first) < SHARE.further) {
        // Readers then skip the secrets in between. If this loses a race, they still find their way.
        await this.#write(first, { revision: latest.revision, owners: latest.owners, next: target.number });
      }
      return owners;
    }
    throw new StoreError("it changed before each attempt to write it. Give some of its writers another outbox.");
  }

  /** With no compare-and-swap, our write can hide another process's. This adds what those versions added. */
  async #restore(overtaken: string[], before: Owners): Promise<Owners> {
    const { versions } = await this.#open();
    const values = await Promise.all(overtaken.map((version) => versions?.read(this.#reference.name, version)));
    const hidden = values.flatMap((value) => (value ? Object.entries(parse(bytesOf(value.content)).owners) : []));
    return this.#update((stored) => {
      const owners = { ...stored };
      for (const [owner, entries] of hidden) {
        const added = Object.entries(entries).filter(([key]) => !before[owner]?.[key]);
        owners[owner] = { ...Object.fromEntries(added), ...owners[owner] };
      }
      return owners;
    });
  }

  /** Reads again if it finds less than it has seen before. A revision that stays lower means that somebody reset it. */
  async #find(): Promise<Position> {
    for (let attempt = 1; ; attempt++) {
      const position = await this.#follow();
      if (position.latest.revision >= this.#revision || attempt > STALE_ATTEMPTS) {
        this.#revision = position.latest.revision;
        return position;
      }
      await this.#engine.clock.sleep(backoffMs(RETRY, attempt));
    }
  }

  async #follow(): Promise<Position> {
    const first = await this.#read(0);
    let latest = first.document;
    let target = first;
    while (latest.next !== undefined) {
      target = latest.next ? await this.#read(latest.next) : first;
      // That secret has not been written since it was named.
      if (target.document.revision <= latest.revision) break;
      latest = target.document;
    }
    return { latest, first, target };
  }

  /** Which secret takes over after this write, if one must. */
  #nextAfter(target: Secret, first: Secret): number | undefined {
    if (target.number && this.#shareUsed(first) < SHARE.rested) return 0;
    if (this.#shareUsed(target) < (target.number ? SHARE.further : SHARE.first)) return undefined;
    return (target.number % FURTHER_SECRETS) + 1;
  }

  #shareUsed({ document }: Secret): number {
    const { versionsPerDay = Number.POSITIVE_INFINITY } = this.#reference.store.traits;
    return Object.values(this.#lastDay(document)).reduce((sum, count) => sum + count, 0) / versionsPerDay;
  }

  #lastDay({ saves = {} }: OutboxDocument): Record<string, number> {
    const firstHour = Math.floor(this.#engine.clock.now() / HOUR) - 24;
    return Object.fromEntries(Object.entries(saves).filter(([hour]) => Number(hour) >= firstHour));
  }

  /** With compare-and-swap, the write itself finds that out. */
  async #isSuperseded({ snapshot }: Secret): Promise<boolean> {
    if (this.#reference.store.traits.hasCompareAndSwap || snapshot.state === "absent") return false;
    return (await (await this.#open()).changes?.isSuperseded?.(this.#reference.name, snapshot)) ?? false;
  }

  /** Gives the versions that the write overtook; undefined unless it is known to be current. */
  async #write(secret: Secret, document: OutboxDocument): Promise<string[] | undefined> {
    const { traits } = this.#reference.store;
    if (traits.versionsPerDay) {
      const saves = this.#lastDay(secret.document);
      const hour = Math.floor(this.#engine.clock.now() / HOUR);
      document.saves = { ...saves, [hour]: (saves[hour] ?? 0) + 1 };
    }
    const bytes = serialize(document, this.maxBytes);
    const content = traits.valueType === "bytes" ? bytes : new Map([[FIELD, { bytes }]]);
    // Only of a shared secret does a store without compare-and-swap report the versions that our write hid.
    const shared = !traits.hasCompareAndSwap;
    const request = { content, base: secret.snapshot, shared, contentType: "application/json" };
    const result = await (await this.#open()).write(this.#nameOf(secret.number), request);
    if (result.outcome !== "written") return undefined;
    this.#known[secret.number ? "further" : "first"] = { bytes, document };
    if (++this.#unpruned >= PRUNE_EVERY) this.prune();
    return result.overtaken ?? [];
  }

  async #read(number: number): Promise<Secret> {
    const snapshot = await (await this.#open()).read(this.#nameOf(number));
    if (snapshot.state === "blocked") throw new StoreError(`it ${snapshot.reason}`);
    if (snapshot.state === "absent") return { number, snapshot, document: EMPTY };
    const bytes = bytesOf(snapshot.content);
    const which = number ? "further" : "first";
    const known = this.#known[which];
    const document = known?.bytes.equals(bytes) ? known.document : parse(bytes);
    this.#known[which] = { bytes, document };
    return { number, snapshot, document };
  }

  #nameOf(number: number): string {
    return number ? `${this.#reference.name}-${number}` : this.#reference.name;
  }

  #open(): Promise<Store> {
    return this.#engine.open(this.#reference.store);
  }
}

/** Most saves add an entry, which shows without serializing anything. */
function areEqual(owners: Owners, earlier: Owners): boolean {
  const hasNewKey = Object.entries(owners).some(([name, entries]) =>
    Object.keys(entries).some((key) => !earlier[name]?.[key]),
  );
  return !hasNewKey && JSON.stringify(owners) === JSON.stringify(earlier);
}

function bytesOf(content: Content): Buffer {
  if (Buffer.isBuffer(content)) return content;
  if ([...content.keys()].some((field) => field !== FIELD)) throw notAnOutbox();
  return content.get(FIELD)?.bytes ?? Buffer.alloc(0);
}
