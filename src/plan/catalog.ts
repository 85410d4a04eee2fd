import { label, type Reference } from "../config/references.ts";
import type { Sync } from "../config/sync.ts";
import { nameMatcherOf } from "../config/template.ts";
import { type Fault, failed, refused, toFault } from "../model/fault.ts";
import { PartialListing } from "../stores/partial-listing.ts";
import type { OpenStore } from "../stores/pool.ts";
import { callStore } from "../stores/pool.ts";
import type { StoreEntry } from "../stores/registry.ts";
import type { ListOptions } from "../stores/store.ts";
import { findMatches, matchContaining } from "./find-matches.ts";
import { Listing } from "./listing.ts";
import { expandNamespaces, isInEachNamespace } from "./namespaces.ts";
import { expand, patternSource } from "./patterns.ts";
import { plan } from "./plan.ts";
import type { PlannedSync } from "./planned.ts";

/** A pattern that could not be listed, or matches nothing. */
export interface UnresolvedPattern {
  sync: Sync;
  fault: Fault;
}

interface Plan {
  planned: PlannedSync[];
  /** The names of the patterns that have a match. */
  matched: Set<string | undefined>;
  /** The sum of the listings' revisions that it was made from. */
  revision: number;
}

/** The config's syncs, resolved against what their stores held when they were last listed. */
export class SyncCatalog {
  readonly #syncs: Sync[];
  readonly #open: OpenStore;
  /** By what is listed, so that syncs with the same source share one. */
  readonly #listings = new Map<string, Listing>();
  readonly #matches = new Map<Sync, Listing>();
  readonly #namespaces = new Map<StoreEntry, Listing>();
  #plan?: Plan;

  /** After a reload it takes over the listings of the `earlier` catalog, so that no match vanishes for a moment. */
  constructor(syncs: Sync[], open: OpenStore, earlier?: SyncCatalog) {
    this.#syncs = syncs;
    this.#open = open;
    const inherited = earlier ? earlier.#listings : undefined;
    const shared = (what: Reference, create: () => Listing): Listing => {
      const key = JSON.stringify([label(what), what.store.settings]);
      const listing = this.#listings.get(key) ?? inherited?.get(key) ?? create();
      this.#listings.set(key, listing);
      return listing;
    };
    for (const sync of syncs) {
      const source = patternSource(sync);
      if (source)
        this.#matches.set(
          sync,
          shared(source, () => matchesOf(source, this.#open)),
        );
      for (const { store } of sync.to.filter(isInEachNamespace).map(({ secret }) => secret)) {
        const all = { store, name: "*" };
        this.#namespaces.set(
          store,
          shared(all, () => namespacesOf(all, this.#open)),
        );
      }
    }
  }

  /** Lists again whatever one of the config's syncs depends on. A failure is kept, and never thrown. */
  async list(sync: Sync, options?: ListOptions): Promise<void> {
    await Promise.all(this.#listingsOf(sync).map((listing) => listing.refresh(options)));
  }

  /** Adds a secret to the matches of the patterns that fit it. */
  noteExists({ store, name }: Reference): void {
    for (const [{ from }, listing] of this.#matches) {
      const match = from[0]?.store === store ? matchContaining(from[0], name) : undefined;
      if (match !== undefined) listing.add(match);
    }
  }

  /** The syncs, each after those that it reads. It is the same array for as long as nothing has changed. */
  get planned(): PlannedSync[] {
    return this.#currentPlan().planned;
  }

  /** Every listing has ended at least once, well or not. */
  get isListed(): boolean {
    return [...this.#listings.values()].every(({ isKnown }) => isKnown);
  }

  get unresolved(): UnresolvedPattern[] {
    const { matched } = this.#currentPlan();
    return [...this.#matches].flatMap(([sync, { fault }]) => {
      if (fault) return { sync, fault };
      const isMissing = this.#isListed(sync) && !matched.has(sync.name) && !sync.optional;
      return isMissing ? { sync, fault: nothingMatches(sync.from[0] as Reference) } : [];
    });
  }

  /** The patterns that match nothing after all, since the run of each of their matches found its source deleted. */
  withOnlyDeletedMatches(deleted: ReadonlySet<string>): UnresolvedPattern[] {
    if (!deleted.size) return [];
    const { planned, matched } = this.#currentPlan();
    const alive = new Set(planned.filter(({ sync }) => !deleted.has(sync.name)).map(({ sync }) => sync.pattern));
    return [...this.#matches.keys()]
      .filter(({ name, optional }) => matched.has(name) && !alive.has(name) && !optional)
      .map((sync) => ({ sync, fault: nothingMatches(sync.from[0] as Reference) }));
  }

  #listingsOf(sync: Sync): Listing[] {
    const ofNamespaces = sync.to.filter(isInEachNamespace).map(({ secret }) => this.#namespaces.get(secret.store));
    return [this.#matches.get(sync), ...ofNamespaces].filter((listing) => listing !== undefined);
  }

  #isListed(sync: Sync): boolean {
    return this.#listingsOf(sync).every(({ isKnown }) => isKnown);
  }

  #currentPlan(): Plan {
    const revision = [...this.#listings.values()].reduce((sum, listing) => sum + listing.revision, 0);
    if (this.#plan?.revision === revision) return this.#plan;
    const resolved = this.#syncs.filter((sync) => this.#isListed(sync)).flatMap((sync) => this.#resolve(sync));
    const unlistedClaims = this.#syncs.filter((sync) => !this.#isListed(sync)).map(claimMatcherOf);
    const unlisted = this.#syncs.filter((sync) => !this.#isListed(sync) || this.#matches.get(sync)?.fault);
    this.#plan = {
      // A sync is left out while an unlisted one could claim its secret, so that a collision is found before a write.
      planned: plan(resolved, { entries: this.#syncs, unlisted }).filter(
        ({ sync }) => !unlistedClaims.some((couldClaim) => couldClaim(sync)),
      ),
      matched: new Set(resolved.map(({ pattern }) => pattern)),
      revision,
    };
    return this.#plan;
  }

  #resolve(sync: Sync): Sync[] {
    const matches = this.#matches.get(sync);
    return (matches ? expand(sync, matches.names) : [sync]).map((one) =>
      expandNamespaces(one, (store) => {
        const { names, fault } = this.#namespaces.get(store) as Listing;
        return { names, failure: fault?.message };
      }),
    );
  }
}

function matchesOf(source: Reference, open: OpenStore): Listing {
  return new Listing(async (options, earlier) => {
    let fault: Fault | undefined;
    // One namespace that is denied must not hold back the others, and keeps the matches that it had.
    function useWhatWasListed(error: unknown): string[] {
      if (!(error instanceof PartialListing)) throw error;
      fault = failed(`${label(source)}: ${error.message}`);
      return [...error.names, ...[...earlier].filter((name) => error.unlisted.some((part) => name.startsWith(part)))];
    }
    try {
      const names = await callStore(open, source, (store) =>
        findMatches(source, (prefix) => store.list(prefix, options).catch(useWhatWasListed)),
      );
      return { names, fault };
    } catch (error) {
      return { fault: toFault(error) };
    }
  });
}

function namespacesOf(all: Reference, open: OpenStore): Listing {
  return new Listing(async (options) => {
    try {
      return { names: await callStore(open, all, async (store) => store.namespaces?.list(options)) };
    } catch (error) {
      return { fault: toFault(error) };
    }
  });
}

function nothingMatches(source: Reference): Fault {
  const hint = source.store.traits.hasFolders ? " {name} matches folders, unless a suffix such as .pem follows." : "";
  return refused("source_missing", `nothing matches ${label(source)}. Check the pattern.${hint}`);
}

/** Tells whether a sync has a destination that an unresolved one might turn out to have too. */
function claimMatcherOf(unresolved: Sync): (sync: Sync) => boolean {
  const claims = unresolved.to.map(({ secret }) => ({
    backend: secret.store.backend,
    matches: nameMatcherOf({ ...secret, name: secret.name.replace(/^\*\//, "{any_namespace}/") }),
  }));
  return ({ to }) =>
    to.some(({ secret }) =>
      claims.some(({ backend, matches }) => backend === secret.store.backend && matches(secret.name)),
    );
}
