import PQueue from "p-queue";
import type { Endpoint } from "../config/endpoints.ts";
import type { Sync } from "../config/sync.ts";
import { toFault } from "../model/fault.ts";
import type { Emit, Event, Sink } from "../report/event.ts";
import { notServed } from "../report/problem.ts";
import { checkEndpoint, type EndpointCheck } from "../serving/check.ts";
import { readStoredSet, type StoredSet, whenWritten } from "../serving/stored-set.ts";
import type { Engine } from "../sync/engine.ts";

const SYNCS_AT_ONCE = 8;
const SHORTEST_PAUSE_MS = 2000;
const LONGEST_PAUSE_MS = 3_600_000;

interface Parts {
  engine: Engine;
  emit: Emit;
  /** A sync of this shard, as the config has it now. */
  findSync(name: string): Sync | undefined;
}

/** When the stored leaf came there. */
interface Rotation {
  sha256: string;
  at: number;
  /** Until its store has been asked, `at` is when this process first saw the leaf. */
  isDated: boolean;
}

/** What is kept of one sync between its checks. */
interface Tracked {
  rotation?: Rotation;
  /** The endpoints that are past their grace. A further rotation gives them no new one. */
  overdue: Set<string>;
  isChecking?: boolean;
  isDue?: boolean;
  cancelTimer?(): void;
}

const keyOf = ({ address, serverName }: Endpoint): string => `${address} ${serverName}`;

/**
 * Checks a sync's endpoints after each of its runs, and so on the schedule, after a write and after a reload.
 * No run waits for a check.
 */
export class EndpointChecks implements Sink {
  readonly #parts: Parts;
  readonly #queue = new PQueue({ concurrency: SYNCS_AT_ONCE });
  readonly #tracked = new Map<string, Tracked>();
  #isStopped = false;

  constructor(parts: Parts) {
    this.#parts = parts;
  }

  emit(event: Event): void {
    if (event.type === "finished") this.#request(event.result.sync);
    if (event.type === "forgotten" || event.type === "removed") this.#forget(event.sync);
  }

  stop(): void {
    this.#isStopped = true;
    this.#queue.clear();
    for (const { cancelTimer } of this.#tracked.values()) cancelTimer?.();
    this.#tracked.clear();
  }

  #request(name: string): void {
    if (this.#isStopped || !this.#parts.findSync(name)?.serves.length) {
      this.#forget(name);
      return;
    }
    const tracked = this.#tracked.get(name) ?? { overdue: new Set<string>() };
    this.#tracked.set(name, tracked);
    tracked.cancelTimer?.();
    tracked.isDue = true;
    if (tracked.isChecking) return;
    tracked.isChecking = true;
    this.#queue.add(async () => {
      tracked.isDue = false;
      await this.#check(name, tracked).catch((error) => {
        const { outcome, code, message } = toFault(error);
        this.#parts.emit({ type: outcome, code, message, sync: name });
      });
      tracked.isChecking = false;
      if (tracked.isDue && this.#tracked.get(name) === tracked) this.#request(name);
    });
  }

  #forget(name: string): void {
    const tracked = this.#tracked.get(name);
    if (!tracked) return;
    this.#tracked.delete(name);
    tracked.cancelTimer?.();
    this.#report(name, tracked, []);
  }

  async #check(name: string, tracked: Tracked): Promise<void> {
    const { engine, findSync } = this.#parts;
    const sync = findSync(name);
    // What keeps a destination from being read is reported by the sync's own run.
    const set = sync && (await readStoredSet(sync, engine)).set;
    if (!set) return;
    const checks = await Promise.all(sync.serves.map((endpoint) => checkEndpoint(endpoint, set, engine.clock)));
    const unserved = checks.filter(({ state }) => state !== "current").map(({ endpoint }) => endpoint);
    const rotation = await this.#rotationOf(set, tracked, { needsDate: unserved.length > 0 });
    // A rotation between the read and the handshake makes an endpoint look stale that is in fact ahead.
    const isNewlyStale = checks.some(
      ({ state, endpoint }) => state === "stale" && !tracked.overdue.has(keyOf(endpoint)),
    );
    if (isNewlyStale && (await readStoredSet(sync, engine)).set?.leaf.sha256 !== set.leaf.sha256) {
      tracked.isDue = true;
      return;
    }
    if (this.#tracked.get(name) !== tracked || findSync(name)?.settings !== sync.settings) return;

    const age = engine.clock.now() - rotation.at;
    const isOverdue = (endpoint: Endpoint) => age >= endpoint.graceMs || tracked.overdue.has(keyOf(endpoint));
    const inGrace = unserved.filter((endpoint) => !isOverdue(endpoint));
    tracked.overdue = new Set(unserved.filter(isOverdue).map(keyOf));
    this.#report(name, tracked, checks);
    if (!inGrace.length) return;

    // Soon at first, since a reload takes moments, and at the latest when a grace ends, whatever the schedule is.
    const untilOverdue = Math.min(...inGrace.map(({ graceMs }) => graceMs - age));
    const pause = Math.min(Math.max(age, SHORTEST_PAUSE_MS), untilOverdue, LONGEST_PAUSE_MS);
    tracked.cancelTimer = engine.clock.after(pause, () => this.#request(name));
  }

  /** The store's own time of the write outlasts a restart. It costs a call, so it is asked for only when it matters. */
  async #rotationOf(set: StoredSet, tracked: Tracked, { needsDate }: { needsDate: boolean }): Promise<Rotation> {
    const { open, clock } = this.#parts.engine;
    const { sha256 } = set.leaf;
    if (tracked.rotation?.sha256 !== sha256) tracked.rotation = { sha256, at: clock.now(), isDated: false };
    const { rotation } = tracked;
    if (needsDate && !rotation.isDated) {
      rotation.at = Math.min(rotation.at, (await whenWritten(set, open)) ?? Infinity);
      rotation.isDated = true;
    }
    return rotation;
  }

  #report(sync: string, { overdue }: Tracked, checks: EndpointCheck[]): void {
    const { engine, emit } = this.#parts;
    const isOverdue = ({ endpoint }: EndpointCheck) => overdue.has(keyOf(endpoint));
    const endpoints = checks.map((check) => ({
      address: check.endpoint.address,
      state: check.state,
      isOverdue: isOverdue(check),
    }));
    emit({ type: "endpoints", sync, endpoints });
    const problems = checks.filter(isOverdue).map((check) => notServed(sync, check, engine.clock.now()));
    emit({ type: "checked", check: "endpoints", sync, problems });
  }
}
