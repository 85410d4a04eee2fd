// Reads many objects by listing them. A pass asks in batches, and no value is kept from one batch to the next.
import { StoreError } from "../../model/errors.ts";
import type { Snapshot } from "../store.ts";
import type { Query } from "./api.ts";
import { nameRuleOf } from "./definition.ts";
import { type Layout, objectNameOf, type Scope } from "./layout.ts";
import { snapshotOf } from "./objects.ts";

/** So few are as cheap to read one by one. */
const FEW = 3;
/** A page costs about as much as this many reads, so a few names in a large cluster are not worth all its pages. */
const READS_PER_PAGE = 10;
const LISTING_LIFE_MS = 60_000;

/** How far one listing has come. With it, each batch of a pass fetches only the pages that contain its names. */
interface Progress {
  startedAt: number;
  tokenOf: Map<string, string>;
  /** The token of the first page not yet seen. Undefined at the end. */
  next: string | undefined;
  /** A pass asks for each name once, so one that is asked for again marks a new pass. */
  asked: Set<string>;
}

type Found = Map<string, Snapshot>;

export class Peeker {
  readonly #layout: Layout;
  readonly #listings = new Map<string, Progress>();
  #previous: Promise<unknown> = Promise.resolve();

  constructor(layout: Layout) {
    this.#layout = layout;
  }

  /** Batches take turns, since each goes on where the last one stopped. */
  peek(names: string[]): Promise<Found> {
    const found = this.#previous.then(() => this.#peek(names));
    this.#previous = found.catch(() => {});
    return found;
  }

  /** The next peek shows nothing older than this call. */
  forget(): void {
    this.#listings.clear();
  }

  async #peek(names: string[]): Promise<Found> {
    const layout = this.#layout;
    const { pattern } = nameRuleOf(layout.options);
    const valid = names.filter((name) => pattern.test(name));
    const namespaces = new Set(valid.map((name) => layout.namespaceOf(name)));
    const scopes: Scope[] = layout.namespaces ?? (namespaces.size === 1 ? [...namespaces] : [undefined]);
    const found: Found = new Map();
    const searches = scopes.map(async (scope) => {
      const wanted = valid.filter((name) => scope === undefined || layout.namespaceOf(name) === scope);
      try {
        await this.#search(scope, wanted, found);
      } catch (error) {
        // What is left out is read directly, and that read reports its own fault.
        if (!(error instanceof StoreError)) throw error;
      }
    });
    await Promise.all(searches);
    return found;
  }

  /** Tries the narrowest listings first, so that few values of others cross the network. */
  async #search(scope: Scope, wanted: string[], found: Found): Promise<void> {
    const { kind, options } = this.#layout;
    const missing = () => wanted.filter((name) => !found.has(name));
    const objectNames = new Set(wanted.map(objectNameOf));
    if (objectNames.size <= FEW) {
      for (const objectName of objectNames) {
        const copies = wanted.filter((name) => objectNameOf(name) === objectName);
        await this.#take(scope, { fieldSelector: `metadata.name=${objectName}` }, copies, found);
      }
      return;
    }
    const fieldSelector = kind.withoutBulk;
    if (options.selector) await this.#take(scope, { labelSelector: options.selector, fieldSelector }, wanted, found);
    await this.#take(scope, { fieldSelector }, missing(), found);
  }

  async #take(scope: Scope, query: Query, names: string[], found: Found): Promise<void> {
    if (names.length <= FEW) return;
    const layout = this.#layout;
    const progress = this.#progressOf(JSON.stringify([scope, query]), names);
    const missing = new Set(names);

    async function fetchPage(token: string): Promise<string | undefined> {
      const { items, metadata } = await layout.objectsIn(scope).page({ ...query, limit: layout.kind.pageSize }, token);
      for (const item of items ?? []) {
        const name = layout.nameOf(item.metadata);
        progress.tokenOf.set(name, token);
        if (missing.delete(name)) found.set(name, snapshotOf(layout.kind, item));
      }
      return metadata?.continue || undefined;
    }

    for (const token of new Set(names.flatMap((name) => progress.tokenOf.get(name) ?? []))) await fetchPage(token);
    let pagesLeft = Math.ceil(names.length / READS_PER_PAGE);
    while (missing.size && progress.next !== undefined && pagesLeft-- > 0)
      progress.next = await fetchPage(progress.next);
  }

  #progressOf(key: string, names: string[]): Progress {
    const now = performance.now();
    for (const [other, { startedAt }] of this.#listings) {
      if (now - startedAt > LISTING_LIFE_MS) this.#listings.delete(other);
    }
    let progress = this.#listings.get(key);
    if (!progress || names.some((name) => progress?.asked.has(name))) {
      progress = { startedAt: now, tokenOf: new Map(), next: "", asked: new Set() };
      this.#listings.set(key, progress);
    }
    for (const name of names) progress.asked.add(name);
    return progress;
  }
}
