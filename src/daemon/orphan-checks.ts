import { toFault } from "../model/fault.ts";
import { groupBy } from "../model/group.ts";
import { isInShard, type Shard } from "../plan/plan.ts";
import type { Emit, Event, Sink } from "../report/event.ts";
import { findOrphans, type SearchScope } from "../report/orphans.ts";
import type { Engine } from "../sync/engine.ts";

/** A search lists whole stores, which is too costly for every pass. */
const SEARCH_EVERY_MS = 3_600_000;

interface Parts {
  engine: Engine;
  emit: Emit;
  /** Undefined while a pattern has not been listed yet, when all its destinations would look like orphans. */
  scope(): SearchScope | undefined;
  shard?: Shard;
}

/** Searches for orphans after the first pass, hourly, and when a reload or a lost or returning source changes them. */
export class OrphanChecks implements Sink {
  readonly #parts: Parts;
  /** The syncs that had problems at the last search. */
  #reported: string[] = [];
  #orphanedSecrets = new Set<string>();
  #dueAt = -Infinity;
  #isSearching = false;

  constructor(parts: Parts) {
    this.#parts = parts;
  }

  emit(event: Event): void {
    const isRenewedAgain =
      event.type === "finished" && event.result.destinations.some(({ secret }) => this.#orphanedSecrets.delete(secret));
    const isFirstPass = event.type === "pass" && event.trigger === "start";
    if (isRenewedAgain || isFirstPass || event.type === "removed" || event.type === "reloaded") this.#dueAt = -Infinity;
    if (event.type === "pass" || event.type === "removed") this.#searchWhileDue();
  }

  async #searchWhileDue(): Promise<void> {
    const { engine, emit } = this.#parts;
    if (this.#isSearching) return;
    this.#isSearching = true;
    while (engine.clock.monotonic() >= this.#dueAt && !engine.gate.isClosed) {
      const scope = this.#parts.scope();
      if (!scope) break;
      this.#dueAt = engine.clock.monotonic() + SEARCH_EVERY_MS;
      await this.#search(scope).catch((error) => {
        const { outcome, code, message } = toFault(error);
        emit({ type: outcome, code, message });
      });
    }
    this.#isSearching = false;
  }

  async #search(scope: SearchScope): Promise<void> {
    const { engine, emit, shard } = this.#parts;
    const { orphans, problems } = await findOrphans(scope, engine);
    if (engine.gate.isClosed) return;
    // A match that came during the search may have been written, and taken for an orphan.
    if (orphans.length && namesIn(this.#parts.scope()) !== namesIn(scope)) {
      this.#dueAt = -Infinity;
      return;
    }
    const isOurs = ({ sync = "" }: { sync?: string }) => !shard || isInShard({ shardKey: sync }, shard);
    const bySync = groupBy(problems.filter(isOurs), ({ sync = "" }) => [sync]);
    for (const sync of new Set([...this.#reported, ...bySync.keys()])) {
      emit({ type: "checked", check: "orphans", sync, problems: bySync.get(sync) ?? [] });
    }
    const isComplete = !problems.some(({ code }) => code === "unlisted");
    emit({ type: "orphans", orphans: orphans.filter(isOurs), isComplete });
    this.#reported = [...bySync.keys()];
    this.#orphanedSecrets = new Set(orphans.map(({ secret }) => secret));
  }
}

const namesIn = (scope?: SearchScope): string | undefined => scope?.live.map(({ name }) => name).join("\n");
