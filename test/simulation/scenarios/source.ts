import { HOSTS, isOnDisk, isStoreOfFields, labelOf } from "../stores.ts";

const [PROMPT_HOST, LAGGING_HOST] = HOSTS;

/**
 * Where outsiders deliver material. In the store `drops`, a delivery reaches host A at once, and host B only at
 * `catchUp`. A delivery's mark is whatever its scenario needs to tell how new it is.
 */
export class Source {
  #world;
  #marks = new Map();
  #undelivered = [];
  #changes = [];

  /** `isWhole` says that a delivery is a value as `world.put` takes it, and not the text of one field. */
  constructor(world, store, name, { isWhole = false } = {}) {
    Object.assign(this, { store, name, isWhole });
    this.#world = world;
  }

  get reference() {
    return labelOf(this) + (isStoreOfFields(this.store) && !this.isWhole ? "#value" : "");
  }

  /** `content` is text or, for a folder, an object of files. The first delivery reaches both hosts. */
  deliver(content, mark) {
    if (this.store !== "drops") {
      this.#put(HOSTS, content, mark);
      return;
    }
    this.#undelivered.push({ content, mark });
    if (!this.#marks.size) this.catchUp();
    this.#put([PROMPT_HOST], content, mark);
  }

  isBehind = () => this.#undelivered.length > 0;

  catchUp = () => {
    const { content, mark } = this.#undelivered.shift();
    this.#put([LAGGING_HOST], content, mark);
  };

  /** The mark of the last delivery that has reached this host. */
  markFor = (host = PROMPT_HOST) => this.#marks.get(host);

  version = () => (isOnDisk(this.store) ? undefined : this.#world.stateOf(this).version);

  /** Each `{ secret, host }` that has changed since the last call. */
  takeChanges = () => this.#changes.splice(0);

  #storeOn = (host) => this.#world.storesOf(host)[this.store];

  #put(hosts, content, mark) {
    const store = this.#storeOn(hosts[0]);
    const before = this.version();
    if (this.isWhole) this.#world.put(this, content);
    else if (typeof content === "string") store.put(this.name, content);
    else for (const [file, text] of Object.entries(content)) store.put(`${this.name}/${file}.pem`, text);
    // Kubernetes ignores a write of the data that is there.
    const isChange = before === undefined || before !== this.version();
    for (const host of hosts) {
      if (isChange && this.#marks.has(host))
        this.#changes.push({ secret: { store: this.store, name: this.name }, host });
      this.#marks.set(host, mark);
    }
  }
}

/** A destination names its source only in a scenario that has several. */
export const sourceOf = (scenario, destination) => destination.source ?? scenario.source;
export const sourcesOf = (scenario) => [...new Set(scenario.destinations.map((one) => sourceOf(scenario, one)))];
