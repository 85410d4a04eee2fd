import { expand, findMatches, matchName, patternSource } from "../../config/patterns.ts";
import { type PlannedSync, plan } from "../../config/plan.ts";
import { label, type Reference } from "../../config/references.ts";
import type { Sync } from "../../config/sync.ts";
import type { OpenStore } from "../../stores/pool.ts";
import { callStore } from "../read/reader.ts";
import { type Fault, faultyResult, type RunResult, refused, toFault } from "../result.ts";

interface Pattern {
  sync: Sync;
  source: Reference;
  matches: Set<string>;
  /** Why the last listing failed. Its earlier matches stay, so that their claims still count. */
  fault?: Fault;
  /** A listing has ended, well or not. */
  wasListed: boolean;
  /** The listing that began or was asked for last. */
  latest?: Promise<void>;
  /** It has not begun yet, so whoever asks now can share it. */
  isLatestWaiting?: boolean;
}

/** The config's syncs, with each pattern resolved against what its store held when it was last listed. */
export class SyncCatalog {
  readonly #syncs: Sync[];
  readonly #open: OpenStore;
  readonly #patterns = new Map<Sync, Pattern>();
  #plan?: { planned: PlannedSync[]; matched: Set<string | undefined> };

  constructor(syncs: Sync[], open: OpenStore) {
    this.#syncs = syncs;
    this.#open = open;
    for (const sync of syncs) {
      const source = patternSource(sync);
      if (source) this.#patterns.set(sync, { sync, source, matches: new Set(), wasListed: false });
    }
  }

  /** Waits for a listing of a pattern's store that begins after this call. A failure is kept for `unresolved`. */
  async list(sync: Sync): Promise<void> {
    const pattern = this.#patterns.get(sync);
    if (!pattern) return;
    if (!pattern.isLatestWaiting) pattern.latest = this.#listAfter(pattern.latest, pattern);
    await pattern.latest;
  }

  /** Adds a secret to the matches of the patterns that fit it. */
  noteExists({ store, name }: Reference): void {
    for (const pattern of this.#patterns.values()) {
      const match = pattern.source.store === store ? matchOf(pattern.source, name) : undefined;
      if (match !== undefined) this.#setMatches(pattern, new Set([...pattern.matches, match]));
    }
  }

  /** The syncs, each after those that it reads. It is the same array for as long as nothing has changed. */
  get planned(): PlannedSync[] {
    return this.#currentPlan().planned;
  }

  /** The patterns that could not be listed, or match nothing. */
  get unresolved(): RunResult[] {
    const { matched } = this.#currentPlan();
    return [...this.#patterns.values()].flatMap(({ sync, source, fault, wasListed }) => {
      if (fault) return faultyResult(sync, fault);
      return wasListed && !matched.has(sync.name) ? faultyResult(sync, nothingMatches(source)) : [];
    });
  }

  async #listAfter(earlier: Promise<void> | undefined, pattern: Pattern): Promise<void> {
    pattern.isLatestWaiting = true;
    await earlier;
    pattern.isLatestWaiting = false;
    const { source } = pattern;
    try {
      const matches = await callStore(this.#open, source, (store) =>
        findMatches(source, (prefix) => store.list(prefix)),
      );
      this.#setMatches(pattern, new Set(matches));
      pattern.fault = undefined;
    } catch (error) {
      pattern.fault = toFault(error);
    }
    if (!pattern.wasListed) this.#plan = undefined;
    pattern.wasListed = true;
  }

  #setMatches(pattern: Pattern, matches: Set<string>): void {
    if (matches.size === pattern.matches.size && [...matches].every((match) => pattern.matches.has(match))) return;
    pattern.matches = matches;
    this.#plan = undefined;
  }

  #currentPlan(): { planned: PlannedSync[]; matched: Set<string | undefined> } {
    if (this.#plan) return this.#plan;
    const resolved = this.#syncs.flatMap((sync) => {
      const matches = this.#patterns.get(sync)?.matches;
      return matches ? expand(sync, matches) : sync;
    });
    const unlisted = [...this.#patterns.values()].filter(({ wasListed }) => !wasListed);
    this.#plan = {
      planned: plan(resolved).filter(({ sync }) => !unlisted.some((pattern) => couldCollide(pattern.sync, sync))),
      matched: new Set(resolved.map(({ pattern }) => pattern)),
    };
    return this.#plan;
  }
}

function nothingMatches(source: Reference): Fault {
  const hint = source.store.traits.hasFolders ? " {name} matches folders, unless a suffix such as .pem follows." : "";
  return refused("source_missing", `nothing matches ${label(source)}. Check the pattern.${hint}`);
}

/** Such a sync is left out until the pattern's first listing ends, so that a collision is found before a write. */
const couldCollide = (pattern: Sync, { to }: Sync): boolean =>
  pattern.to.some(({ secret: template }) =>
    to.some(({ secret }) => secret.store.backend === template.store.backend && matchName(template, secret.name)),
  );

/** In a store with folders, a file anywhere under a matching folder shows that the folder exists. */
function matchOf(source: Reference, name: string): string | undefined {
  if (!source.store.traits.hasFolders) return matchName(source, name);
  const depth = source.name.split("/").length;
  const segments = name.split("/");
  const needsFolder = source.name.endsWith("{name}");
  return segments.length > depth || !needsFolder ? matchName(source, segments.slice(0, depth).join("/")) : undefined;
}
