// The default outbox lies beside a destination, so an edit of the config can move it. What was owed must come along.
import { dirname } from "node:path";
import PQueue from "p-queue";
import type { Config } from "../../config/config.ts";
import { canKeepOutbox, distinctPlaces, isDefaultName, placesOf, possibleOutboxes } from "../../config/outbox.ts";
import { type Reference, secretKey } from "../../config/references.ts";
import { DAY } from "../../model/text.ts";
import type { StoreEntry } from "../../stores/registry.ts";
import { isFailure } from "../../stores/transport/failure.ts";
import type { Connection } from "../../sync/connect.ts";
import type { RunResult } from "../../sync/result.ts";
import { endsWithin } from "../../system/clock.ts";
import type { NotificationQueue } from "../queue.ts";
import type { Owners, Search } from "./document.ts";
import type { Outbox } from "./outbox.ts";
import { Owner } from "./owner.ts";
import { LONGEST_WAIT_MS } from "./spare-places.ts";
import { OutboxStorage } from "./storage.ts";

const SEARCH = "search";
/** How long later passes repeat a search that a slow store or an outage cut short. */
const REPEATED_FOR_MS = 7 * DAY;
const DESTINATIONS_FOR_EACH_IDLE_READ = 1000;
const MOST_FOLDERS_LISTED = 100;

interface Parts {
  config: Config;
  engine: Connection;
  queue: NotificationQueue;
  outbox: Outbox;
}

/** Moves this config's entries from where its outbox was into the queue. */
export class EarlierPlaces {
  readonly #parts: Parts;
  #isDone = false;
  #hadOutage = false;
  #isFound = false;
  /** The keys of the spare places that this process has found empty, or made so. */
  readonly #emptied = new Set<string>();

  constructor(parts: Parts) {
    this.#parts = parts;
  }

  /** Looks wherever the outbox may have been. True if something was found. */
  async search(results: RunResult[]): Promise<boolean> {
    if (!results.length || !this.#parts.outbox.wasRead) return false;
    this.#isFound = false;
    await Promise.all([this.#searchSpares(), this.#searchAfterEdit(results)]);
    return this.#isFound;
  }

  /** Does nothing if the outbox records that this was done. */
  async #searchAfterEdit(results: RunResult[]): Promise<void> {
    const { config, engine, queue, outbox } = this.#parts;
    const record = queue.get<Search>(SEARCH);
    if (record && record.repeatUntil <= engine.clock.now()) return;
    const outcomes = results.flatMap(({ destinations }) => destinations);
    const remote = [...config.stores.values()].filter((store) => canKeepOutbox(store) && !store.traits.isLocal);
    // An idle pass must not create an outbox for the record, and so cannot afford to look everywhere each time.
    const isInUse = outcomes.some(({ outcome }) => outcome === "written") || outbox.hadEntries || record !== undefined;
    const isThorough = isInUse || engine.isDaemon === true;
    // Nothing can be owed from before for destinations that are all new.
    const created = outcomes.filter((one) => one.outcome === "written" && one.reason === "created");
    this.#isDone ||= results.length >= config.syncs.length && created.length === outcomes.length;

    const look = async () => {
      this.#hadOutage = false;
      const owner = new Owner(config, { isElsewhere: true });
      let reads = Math.ceil(outcomes.length / DESTINATIONS_FOR_EACH_IDLE_READ);
      const isAffordable = ({ store }: Reference) => isThorough || store.traits.isLocal || reads-- > 0;
      const possible = possibleOutboxes(config.stores.values(), config.syncs, dirname(config.file));
      const spares = new Set(placesOf(config.outbox).map(secretKey));
      const isNoSpare = (place: Reference) => !spares.has(secretKey(place));
      await this.takeFrom(this.#others(possible).filter(isNoSpare).filter(isAffordable), owner);
      const listings = isThorough && config.outbox?.isDefault ? remote.map((one) => this.#defaultOutboxesIn(one)) : [];
      await this.takeFrom((await Promise.all(listings)).flat().filter(isNoSpare), owner);
      // A config's entries are in one place at a time.
      this.#isDone = !this.#hadOutage && (isThorough || this.#isFound);
    };
    if (!this.#isDone) await endsWithin(engine.clock, LONGEST_WAIT_MS, look());
    // To look in files again costs less than a record.
    if (remote.length && (isInUse || this.#isFound) && (this.#isDone || !record)) {
      queue.set(SEARCH, { kind: "search", repeatUntil: this.#isDone ? 0 : engine.clock.now() + REPEATED_FOR_MS });
    }
  }

  /** An outbox goes to a spare place with no edit of the config, so no record rules that out. */
  async #searchSpares(): Promise<void> {
    const { config, engine, outbox } = this.#parts;
    const owner = new Owner(config, { isElsewhere: true });
    // It is to be emptied once the outbox has left it.
    this.#emptied.delete(secretKey(outbox.place));
    const places = this.#others(placesOf(config.outbox)).filter((place) => !this.#emptied.has(secretKey(place)));
    const takes = places.map(async (place) => {
      try {
        await this.#take(place, owner);
      } catch (error) {
        // To try a file again costs nothing, but a cloud logs each denial.
        if (place.store.traits.isLocal || isOutage(error)) return;
      }
      if (!outbox.isFailing) this.#emptied.add(secretKey(place));
    });
    await endsWithin(engine.clock, LONGEST_WAIT_MS, Promise.all(takes));
  }

  async takeFrom(places: Reference[], owner: Owner): Promise<void> {
    const takes = this.#others(places).map((place) => () => this.#take(place, owner).catch(this.#noteError));
    await new PQueue({ concurrency: 8 }).addAll(takes);
  }

  async #take(place: Reference, owner: Owner): Promise<void> {
    const { engine, queue, outbox } = this.#parts;
    const storage = new OutboxStorage(place, engine);
    const found = owner.entriesIn(await storage.read());
    if (!found.size) return;
    this.#isFound = true;
    for (const [key, entry] of found) if (key !== SEARCH && !queue.get(key)) queue.set(key, entry);
    // They are deleted there only once they are stored here.
    await outbox.save();
    const addedSince = (stored: Owners) => [...owner.entriesIn(stored)].filter(([key]) => !found.has(key));
    if (outbox.isFailing || secretKey(outbox.place) === secretKey(place)) return;
    await storage.update((stored) => owner.replace(stored, new Map(addedSince(stored))));
  }

  /** The prefix of a destination that has been renamed is no longer in the config, so only a listing shows it. */
  async #defaultOutboxesIn(entry: StoreEntry): Promise<Reference[]> {
    const found: Reference[] = [];
    const folders = [""];
    for (const folder of folders) {
      const listing = this.#parts.engine.open(entry).then((store) => store.list(folder));
      for (const name of (await listing.catch(this.#noteError)) ?? []) {
        if (name.endsWith("/") && folders.length < MOST_FOLDERS_LISTED) folders.push(name);
        if (isDefaultName(name)) found.push({ store: entry, name });
      }
    }
    return found;
  }

  /** Each once, and without the outbox itself. */
  #others(places: Reference[]): Reference[] {
    return distinctPlaces(places).filter((place) => secretKey(place) !== secretKey(this.#parts.outbox.place));
  }

  /** Most of these places never had an outbox, so a denial or another value there is no error. An outage passes. */
  readonly #noteError = (error: unknown): undefined => {
    this.#hadOutage ||= isOutage(error);
  };
}

const isOutage = (error: unknown): boolean => isFailure(error, "throttled", "unreachable", "interrupted", "timeout");
