import PQueue from "p-queue";
import type { Config } from "../config/config.ts";
import { label } from "../config/references.ts";
import type { Sync } from "../config/sync.ts";
import { DAY } from "../model/text.ts";
import type { ChangeEvent } from "../report/event.ts";
import type { Write } from "../sync/decide/decision.ts";
import type { Engine, RunOptions } from "../sync/engine.ts";
import type { Outcome, RunResult } from "../sync/result.ts";
import { currentNotice, idOf, type Notice, type NoticeData, writeNotice } from "./notice.ts";
import type { Announced, Delivery, Intent } from "./outbox/document.ts";
import { findWrite, intentKey, intentOf, isResultOf, noticeOf } from "./outbox/intent.ts";
import type { NotificationQueue } from "./queue.ts";
import { type Sender, sendersOf } from "./sender.ts";

/** How long a write that has not shown up is still looked for. */
const KEPT_MS = { waiting: DAY, unclear: 900_000, passed: 0 };

interface Parts {
  config: Config;
  engine: Engine;
  queue: NotificationQueue;
  senders: Sender[];
}

/** Records each write as an intent before it is made, and turns the intent into deliveries once it is known to be. */
export class PendingWrites {
  readonly #parts: Parts;
  readonly #maySyncsShareSecrets: boolean;
  /** The writes of each run that is under way, those that are no news included. */
  readonly #runs = new Map<string, Intent[]>();

  constructor(parts: Parts) {
    this.#parts = parts;
    const sharers = parts.config.syncs.filter(({ to }) => to.some(({ sharesSecret }) => sharesSecret));
    this.#maySyncsShareSecrets = sharers.length > 1;
  }

  /** Whether the sync is in the middle of its writes. */
  isWriting(sync: string): boolean {
    return this.#runs.has(sync);
  }

  beginRun(sync: string): void {
    if (!this.#runs.has(sync)) this.#runs.set(sync, []);
  }

  /** Gives the keys of the intents that must be stored before these writes are made. */
  record(sync: Sync, writes: Write[], options: RunOptions): string[] {
    const { engine, queue } = this.#parts;
    const now = engine.clock.now();
    this.#settleReplaced(sync.name, writes);
    const keys: string[] = [];
    for (const write of writes) {
      const intent = intentOf(sync, write, options, now);
      intent.to = this.#receiversOf(intent.data, intent.digest);
      this.#runs.get(sync.name)?.push(intent);
      if (!intent.to.length) continue;
      const key = intentKey(intent);
      const known = queue.get<Intent>(key);
      // A write that fails on every pass must not cost a version of the outbox on every pass.
      const isFresh = known && Math.abs(now - known.at) < KEPT_MS.waiting / 2;
      if (!isFresh || known.to.join() !== intent.to.join() || known.set !== intent.set) queue.set(key, intent);
      queue.claim(key);
      keys.push(key);
    }
    return keys;
  }

  noteWritten(event: ChangeEvent): void {
    const { sync, outcome } = event;
    const notice = writeNotice(event, this.#parts.engine.clock.now());
    const isAlike = ({ data }: Intent) =>
      ["secret", "sha256", "reason"].every((field) => data[field] === notice.data[field]);
    const tries = (this.#runs.get(sync) ?? []).filter(isAlike);
    const made = tries.findLast(({ base }) => base === outcome.previousVersion) ?? tries.at(-1);
    this.#owe(notice, made?.to ?? this.#receiversOf(notice.data), made);
    // Tries over other versions may be recorded too. This notice stands for them.
    for (const intent of tries) if (intent.digest === made?.digest) this.#parts.queue.delete(intentKey(intent));
  }

  endRun({ sync, destinations }: RunResult): void {
    const own = this.#runs.get(sync) ?? [];
    this.#runs.delete(sync);
    const unchanged = new Set(
      destinations.filter(({ outcome }) => outcome === "unchanged").map(({ secret }) => secret),
    );
    // Another process won the race to make this write. It clears the intent, which may be the one that it relies on.
    for (const intent of own)
      if (unchanged.has(intent.data.secret ?? "")) this.#parts.queue.leaveToOthers(intentKey(intent));
  }

  /** Reads the destinations of a sync's intents, unless `result` shows that nothing has happened there. */
  async settle(sync: string, result: RunResult | undefined): Promise<void> {
    const { queue, senders } = this.#parts;
    const outcomes = new Map(result?.destinations.map((outcome) => [outcome.secret, outcome]));
    const checks = queue.intentsOf(sync).map(([key, intent]) => async () => {
      const version = outcomes.get(intent.data.secret ?? "")?.version;
      const isAtBase = version !== undefined && version === intent.base && !intent.mark;
      // A destination that cannot be read is reported by its sync, and its intent stays.
      await this.#settleOne(key, intent, isAtBase).catch(() => {});
    });
    await new PQueue({ concurrency: 8 }).addAll(checks);

    // A set is whole once a run has found all of its parts in order: those that were written, and those that were not.
    const unwritten = this.isWriting(sync) ? [] : queue.intentsOf(sync);
    const written = senders.flatMap((sender) => sender.deliveriesOf(sync));
    const parts = [...unwritten.map(([, intent]) => intent), ...written.map(({ set, notice }) => ({ set, ...notice }))];
    const inDoubt = new Set(
      parts.filter(({ data }) => !isInOrder(outcomes.get(data.secret ?? ""))).map(({ set }) => set),
    );
    for (const [key, intent] of unwritten) {
      if (intent.set !== undefined && !inDoubt.has(intent.set)) queue.set(key, { ...intent, set: undefined });
    }
  }

  /** Where the outbox had room for only a sync's name, a run shows what its destinations now contain. */
  describeBacklog({ sync, destinations }: RunResult): void {
    const { engine, senders } = this.#parts;
    for (const sender of senders) {
      for (const delivery of sender.deliveriesOf(sync).filter(({ notice }) => isNameOnly(notice.data))) {
        if (delivery.isUnconfirmed && destinations.some(({ outcome }) => outcome === "failed")) continue;
        sender.remove(delivery);
        const confirmed = { ...delivery, isUnconfirmed: undefined };
        for (const outcome of destinations.filter((one) => one.outcome === "unchanged")) {
          sender.add({ ...confirmed, notice: this.#withOwnId(currentNotice(sync, outcome, engine.clock.now())) });
        }
        if (!destinations.every(isInOrder)) sender.add(confirmed);
      }
    }
  }

  /** The sync's split sets in which one of these writes is made, while another part of the same certificate is not. */
  halfWrittenSets(sync: string, deliveries: Delivery[]): Set<string> {
    const parts = deliveries.filter(({ set }) => set !== undefined);
    if (!parts.length) return new Set();
    const nameOf = (set: string | undefined, { sha256 }: NoticeData) => JSON.stringify([set, sha256]);
    const intents = this.#parts.queue.intentsOf(sync, { ofAnyProcess: true });
    const unwritten = new Set(intents.map(([, { set, data }]) => nameOf(set, data)));
    return new Set(parts.flatMap(({ set = "", notice }) => (unwritten.has(nameOf(set, notice.data)) ? set : [])));
  }

  async #settleOne(key: string, intent: Intent, isAtBase: boolean): Promise<void> {
    const { config, engine, queue, senders } = this.#parts;
    const sync = intent.data.sync ?? "";
    const entry = config.stores.get(intent.store);
    const finding = entry && !isAtBase ? await findWrite(intent, await engine.open(entry), entry.traits) : "waiting";
    // A run that began meanwhile may rely on this very intent.
    if (this.isWriting(sync) || !queue.get(key)) return;
    if (typeof finding !== "string") {
      this.#owe(noticeOf(intent, finding), intent.to, intent);
      queue.delete(key);
      return;
    }
    const isWaitedFor = () => senders.some((sender) => this.halfWrittenSets(sync, sender.deliveriesOf(sync)).size);
    const isOld = Math.abs(engine.clock.now() - intent.at) >= KEPT_MS[finding];
    if (isOld && (finding !== "waiting" || intent.set === undefined || !isWaitedFor())) queue.delete(key);
  }

  /** A store with no history forgets a write once the next one is made, so look at what the next one replaces. */
  #settleReplaced(sync: string, writes: Write[]): void {
    const { queue } = this.#parts;
    const earlier = queue.intentsOf(sync);
    if (!earlier.length) return;
    const bySecret = new Map(writes.map((write) => [label(write.destination.secret), write]));
    for (const [key, intent] of earlier) {
      const write = bySecret.get(intent.data.secret ?? "");
      const replaced = write?.marking ? write.marking.mark.accepted : write?.request.base;
      // A repair in place has the accepted bytes whether it was made or not.
      if (!write || replaced?.state !== "present" || (intent.mark && intent.data.reason === "restored")) continue;
      if (!isResultOf(intent, replaced, write.destination.secret.store.traits)) continue;
      this.#owe(noticeOf(intent, replaced), intent.to, intent);
      queue.delete(key);
    }
  }

  /**
   * A repair is news only for programs, and only if its bytes are not those last announced. An undo always is, since the
   * job may have had its bad value loaded. Chat hears of that as a refusal.
   */
  #receiversOf(data: NoticeData, digest?: string): string[] {
    const senders = this.#parts.senders.filter((sender) => sender.wants(data));
    if (data.reason !== "restored" && data.reason !== "reformatted") return senders.map(({ key }) => key);
    const last = this.#parts.queue.get<Announced>(announcedKey(data));
    const isSame = !data.undo && (last ? last.digest === digest : data.reason === "restored");
    return senders.filter(({ receiver }) => !isSame && !receiver.isChat).map(({ key }) => key);
  }

  /** A write's id comes from its secret and version, but one version can have the fields of several syncs. */
  #withOwnId(notice: Notice): Notice {
    return this.#maySyncsShareSecrets ? { ...notice, id: idOf(notice.id, notice.data.sync) } : notice;
  }

  #owe(notice: Notice, to: string[], intent?: Intent): void {
    const { queue } = this.#parts;
    const senders = to.flatMap((key) => sendersOf(this.#parts.senders, key, notice.data));
    for (const sender of senders) sender.add({ notice: this.#withOwnId(notice), set: intent?.set });
    if (senders.every(({ receiver }) => receiver.isChat)) return;
    if (intent) queue.set(announcedKey(notice.data), { kind: "announced", digest: intent.digest });
    else queue.delete(announcedKey(notice.data));
  }
}

const announcedKey = ({ sync, secret }: NoticeData): string => `announced ${idOf(sync, secret).slice(0, 12)}`;

const isNameOnly = ({ event, secret }: NoticeData): boolean => event === "written" && secret === undefined;

const isInOrder = (found?: Outcome): boolean => found?.outcome === "unchanged" || found?.outcome === "written";
