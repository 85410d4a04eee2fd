// Hands the changes that a store's list-and-watch sees to the listeners whom they concern.
import type { WatchListener, WatchTarget } from "../store.ts";
import type { Layout, Scope } from "./layout.ts";
import { ListWatch, type ListWatchParts } from "./list-watch.ts";
import { isAuxiliary } from "./objects.ts";
import { parseSelector } from "./selector.ts";

/** Changes come in bursts, and each call of a listener costs a run or a listing. */
const GATHER_MS = 20;
const NAMESPACES = Symbol("the namespaces themselves");

type Subject = Scope | typeof NAMESPACES;

interface Subscription {
  target: WatchTarget;
  listener: WatchListener;
}

/** One list-and-watch, which runs for as long as it has a subscription. */
interface Feed {
  listWatch: ListWatch;
  byName: Map<string, Set<Subscription>>;
  /** Patterns, and those who follow the choice of namespaces. */
  ofListings: Set<Subscription>;
}

export class Watches {
  readonly #layout: Layout;
  readonly #feeds = new Map<Subject, Feed>();
  /** Each subscription, with the feeds that it has joined. */
  readonly #subjects = new Map<Subscription, Subject[]>();
  readonly #due = new Set<Subscription>();
  #timer?: NodeJS.Timeout;

  constructor(layout: Layout) {
    this.#layout = layout;
  }

  add(target: WatchTarget, listener: WatchListener): () => void {
    const subscription = { target, listener };
    this.#join(subscription, false);
    return () => this.#leave(subscription);
  }

  /** A read waits for this. Else a change could fall between the read and the watch's first listing. */
  async started(prefix: string): Promise<void> {
    const subjects: Subject[] = [NAMESPACES, undefined, ...this.#layout.scopesOf(prefix)];
    await Promise.all(subjects.map((subject) => this.#feeds.get(subject)?.listWatch.started));
  }

  /** What a listing would give, as far as the watches have seen. Undefined where they cannot tell. */
  names(prefix: string): string[] | undefined {
    if (this.#layout.options.types) return undefined;
    const names: string[][] = [];
    for (const subject of this.#subjectsOf({ name: prefix, patternDepth: 0 })) {
      const matching = this.#feeds.get(subject)?.listWatch.matching();
      if (!matching) return undefined;
      if (subject !== NAMESPACES) names.push(matching);
    }
    return names.flat().filter((name) => name.startsWith(prefix) && this.#isChosen(name));
  }

  /** For when the kubeconfig has come to name another cluster or namespace. */
  restart(): void {
    const subscriptions = [...this.#subjects.keys()];
    this.close();
    for (const subscription of subscriptions) this.#join(subscription, true);
  }

  close(): void {
    for (const subscription of this.#subjects.keys()) this.#leave(subscription);
    clearTimeout(this.#timer);
    this.#timer = undefined;
  }

  #subjectsOf(target: WatchTarget): Subject[] {
    const { namespaces, options } = this.#layout;
    if (target.namespaces) return namespaces && !options.namespaceSelector ? [] : [NAMESPACES];
    const scopes: Subject[] = namespaces ? this.#layout.scopesOf(target.name) : [undefined];
    return isForListing(target) && options.namespaceSelector ? [...scopes, NAMESPACES] : scopes;
  }

  #join(subscription: Subscription, isLate: boolean): void {
    const { target } = subscription;
    const subjects = this.#subjectsOf(target);
    this.#subjects.set(subscription, subjects);
    for (const subject of subjects) {
      const { byName, ofListings } = this.#feeds.get(subject) ?? this.#startFeed(subject, isLate);
      if (isForListing(target)) ofListings.add(subscription);
      else byName.set(target.name, (byName.get(target.name) ?? new Set()).add(subscription));
    }
  }

  #leave(subscription: Subscription): void {
    const { name } = subscription.target;
    for (const subject of this.#subjects.get(subscription) ?? []) {
      const { listWatch, byName, ofListings } = this.#feeds.get(subject) as Feed;
      ofListings.delete(subscription);
      byName.get(name)?.delete(subscription);
      if (byName.get(name)?.size === 0) byName.delete(name);
      if (byName.size || ofListings.size) continue;
      listWatch.stop();
      this.#feeds.delete(subject);
    }
    this.#subjects.delete(subscription);
    this.#due.delete(subscription);
  }

  #startFeed(subject: Subject, isLate: boolean): Feed {
    const byName: Feed["byName"] = new Map();
    const ofListings: Feed["ofListings"] = new Set();
    const parts: ListWatchParts = {
      ...this.#sourceOf(subject),
      onChange: (name, cameOrWent) => {
        this.#notify(byName.get(name) ?? []);
        if (!cameOrWent) return;
        if (subject === NAMESPACES) this.#notify(ofListings);
        else if (this.#isChosen(name)) this.#notify([...ofListings].filter((one) => name.startsWith(one.target.name)));
      },
      onGap: (isSame) => {
        this.#notify(ofListings);
        for (const [name, subscriptions] of byName) {
          if (!isSame(name)) this.#notify(subscriptions);
        }
      },
      onError: (cause) => {
        const message = `changes in Kubernetes wait until its watch works again, or for the schedule: ${cause}`;
        const subscriptions = [ofListings, ...byName.values()].flatMap((set) => [...set]);
        for (const { listener } of subscriptions) listener.onError(message);
      },
    };
    const feed = { listWatch: new ListWatch(parts, isLate), byName, ofListings };
    this.#feeds.set(subject, feed);
    return feed;
  }

  #sourceOf(subject: Subject): Pick<ListWatchParts, "objects" | "query" | "nameOf" | "matches"> {
    const layout = this.#layout;
    const { selector, namespaceSelector } = layout.options;
    if (subject === NAMESPACES) {
      return {
        objects: layout.namespaceObjects,
        query: { labelSelector: namespaceSelector },
        nameOf: ({ name }) => name,
        matches: ({ name }) => layout.namespaces?.includes(name) ?? true,
      };
    }
    const isSelected = selector ? parseSelector(selector) : undefined;
    return {
      objects: layout.objectsIn(subject),
      query: { fieldSelector: layout.kind.withoutBulk },
      nameOf: (metadata) => layout.nameOf(metadata),
      // Metadata does not show a Secret's type, so one that `types` leaves out causes a listing that finds nothing new.
      matches: (metadata) => !isAuxiliary(metadata) && (isSelected?.(metadata.labels ?? {}) ?? true),
    };
  }

  /** A namespace that is chosen a moment later causes a listing of its own. */
  #isChosen(name: string): boolean {
    if (!this.#layout.options.namespaceSelector) return true;
    return this.#feeds.get(NAMESPACES)?.listWatch.has(this.#layout.namespaceOf(name) ?? "") ?? false;
  }

  #notify(subscriptions: Iterable<Subscription>): void {
    for (const subscription of subscriptions) this.#due.add(subscription);
    if (this.#timer || !this.#due.size) return;
    this.#timer = setTimeout(() => {
      this.#timer = undefined;
      for (const subscription of this.#due) {
        this.#due.delete(subscription);
        subscription.listener.onChange();
      }
    }, GATHER_MS);
  }
}

const isForListing = (target: WatchTarget): boolean => target.namespaces === true || target.patternDepth !== undefined;
