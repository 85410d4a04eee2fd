import type { Fault } from "../model/fault.ts";
import type { ListOptions } from "../stores/store.ts";

export interface Listed {
  /** Absent when nothing could be listed. */
  names?: string[];
  fault?: Fault;
}

type List = (options: ListOptions, earlier: ReadonlySet<string>) => Promise<Listed>;

/** The names that a store gave when it was last asked: a pattern's matches, or the chosen namespaces. */
export class Listing {
  /** After a failure the earlier names stay, so that their syncs go on and their claims still count. */
  names: ReadonlySet<string> = new Set();
  fault?: Fault;
  /** A listing has ended, well or not. */
  isKnown = false;
  /** Counts up whenever any of the above changes. */
  revision = 0;
  readonly #list: List;
  #latest: Promise<void> = Promise.resolve();
  /** The options of a listing that has not begun yet, which whoever asks meanwhile can share. */
  #waiting?: ListOptions;

  constructor(list: List) {
    this.#list = list;
  }

  /** Waits for a listing that begins after this call. One that is under way may have missed what the caller did. */
  refresh({ mayBeStale = false }: ListOptions = {}): Promise<void> {
    if (this.#waiting) {
      this.#waiting.mayBeStale &&= mayBeStale;
      return this.#latest;
    }
    const options = { mayBeStale };
    this.#waiting = options;
    this.#latest = this.#latest.then(async () => {
      this.#waiting = undefined;
      const { names, fault } = await this.#list(options, this.names);
      this.#update(names ? new Set(names) : this.names, fault);
    });
    return this.#latest;
  }

  add(name: string): void {
    if (this.names.has(name)) return;
    this.names = new Set([...this.names, name]);
    this.revision++;
  }

  #update(names: ReadonlySet<string>, fault: Fault | undefined): void {
    const hasSameNames = names.size === this.names.size && [...names].every((name) => this.names.has(name));
    if (!this.isKnown || !hasSameNames || fault?.message !== this.fault?.message) this.revision++;
    this.names = names;
    this.fault = fault;
    this.isKnown = true;
  }
}
