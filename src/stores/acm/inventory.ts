import type { Tags } from "../certificates/content.ts";
import type { Present } from "../store.ts";
import { ignoreStoreError, instead } from "../transport/failure.ts";
import type { Api, Summary } from "./api.ts";

export const NAME_TAG = "certcanon:name";

/** What this process knows of one certificate. */
export interface Entry {
  summary: Summary;
  /** The latest listing had it. */
  isListed: boolean;
  /** When it turned up, unless the first listing had it already. */
  appearedAt?: number;
  tags?: Tags;
  /** Absent while the tags have to be read. */
  tagsReadAt?: number;
  readingTags?: Promise<void>;
  /** What the last read gave, unless an import has come since. */
  snapshot?: Present;
}

/** A change of tags does not show in a listing, so they are read again after this long. */
const TAGS_LIFE_MS = 6 * 3_600_000;
/** A new certificate may be listed before its tags show. */
const NEW_FOR_MS = 600_000;
/** Enough to use the quota from far away, and few enough for other reads to get their turn. */
const TAG_READS_AT_ONCE = 4;
/** The tags of so few take about a second to read singly. */
const FEW = 10;

const nameOf = ({ tags }: Entry): string | undefined => tags?.[NAME_TAG];
export const isImported = ({ Type = "IMPORTED" }: Summary): boolean => Type === "IMPORTED";
const importOf = ({ ImportedAt, NotAfter }: Summary): string => `${Number(ImportedAt)} ${Number(NotAfter)}`;

/** Finds certificates by their tag. ACM cannot search for one, so each certificate's tags are read once and kept. */
export class Inventory {
  readonly #api: Api;
  readonly #now: () => number;
  readonly #entries = new Map<string, Entry>();
  #unsentListing?: Promise<void>;
  #index?: { startedAt: number; done: Promise<void> };
  #hasListed = false;

  constructor(api: Api, now: () => number) {
    this.#api = api;
    this.#now = now;
  }

  get(arn: string): Entry | undefined {
    return this.#entries.get(arn);
  }

  /** Records what a listing or a description has shown. */
  note(summary: Summary): Entry {
    const appearedAt = this.#hasListed ? this.#now() : undefined;
    const entry: Entry = this.#entries.get(summary.CertificateArn) ?? { summary, isListed: false, appearedAt };
    if (importOf(entry.summary) !== importOf(summary)) {
      entry.snapshot = undefined;
      entry.tagsReadAt = undefined;
    }
    entry.summary = summary;
    this.#entries.set(summary.CertificateArn, entry);
    return entry;
  }

  /** Takes in a listing that is sent after this call. ACM allows few, so all who wait for one share it. */
  list(): Promise<void> {
    this.#unsentListing ??= this.#list();
    return this.#unsentListing;
  }

  async #list(): Promise<void> {
    let isSent = false;
    const noteSent = () => {
      if (!isSent) this.#unsentListing = undefined;
      isSent = true;
    };
    // The call may be sent at once, but not before `list` has stored this promise.
    await Promise.resolve();
    const summaries = await this.#api.list(noteSent).finally(noteSent);
    for (const entry of this.#entries.values()) entry.isListed = false;
    for (const summary of summaries) this.note(summary).isListed = true;
    this.#hasListed = true;
    // A listing can be stale, so a certificate with a name stays until a read of its own finds it gone.
    for (const [arn, entry] of this.#entries) {
      if (!entry.isListed && nameOf(entry) === undefined) this.#entries.delete(arn);
    }
  }

  /** The certificates of each name, as far as the last listing and the kept tags tell. */
  async byName(): Promise<Map<string, Entry[]>> {
    await this.#readTagsOfImported();
    const found = new Map<string, Entry[]>();
    for (const entry of this.#entries.values()) {
      const name = nameOf(entry);
      if (name !== undefined && isImported(entry.summary)) found.set(name, [...(found.get(name) ?? []), entry]);
    }
    return found;
  }

  /** The name of each imported certificate in the last listing, or else its ARN. */
  async names(): Promise<string[]> {
    await this.#readTagsOfImported();
    const listed = [...this.#entries.values()].filter(({ isListed, summary }) => isListed && isImported(summary));
    return [...new Set(listed.map((entry) => nameOf(entry) ?? entry.summary.CertificateArn))];
  }

  /** The certificates of one name, as surely as ACM can tell. One that ACM issued counts only if no imported one does. */
  async find(name: string): Promise<Entry[]> {
    await this.list();
    const justRead = await this.#readTagsOfImported();
    const named = () => [...this.#entries.values()].filter((entry) => nameOf(entry) === name);
    await this.readTags(named().filter((entry) => !justRead.has(entry)));
    const imported = named().filter(({ summary }) => isImported(summary));
    if (imported.length) return imported;
    await this.readTags(this.#mayHaveGainedName().filter((entry) => !justRead.has(entry)));
    return named();
  }

  hasCurrentTags(entry: Entry, lifeMs = TAGS_LIFE_MS): boolean {
    return entry.tagsReadAt !== undefined && this.#now() - entry.tagsReadAt < lifeMs;
  }

  async readTags(entries: Entry[]): Promise<void> {
    const asked = entries.map((entry) => ({ entry, knownTags: entry.tags }));
    for (let start = 0; start < asked.length; start += TAG_READS_AT_ONCE) {
      // Another caller may have read some meanwhile.
      const due = asked.slice(start, start + TAG_READS_AT_ONCE).filter((one) => one.entry.tags === one.knownTags);
      await Promise.all(due.map(({ entry }) => this.#readTagsOf(entry)));
    }
  }

  async #readTagsOfImported(): Promise<Set<Entry>> {
    const unread = () =>
      [...this.#entries.values()].filter((entry) => isImported(entry.summary) && !this.hasCurrentTags(entry));
    if (unread().length > FEW) await this.#readIndex();
    const due = unread();
    await this.readTags(due);
    return new Set(due);
  }

  /**
   * Takes the tags of named certificates from the tagging API. That can be stale, so it never shows that a name is free,
   * and `find` reads a certificate's own tags again. Without the permission, each certificate's tags are read singly.
   */
  #readIndex(): Promise<void> {
    const read = async () => {
      const index = await this.#api.tagsOfAllWith(NAME_TAG).catch(ignoreStoreError);
      for (const [arn, tags] of index ?? []) {
        const entry = this.#entries.get(arn);
        if (entry && !this.hasCurrentTags(entry))
          Object.assign(entry, { tags, tagsReadAt: this.#now(), snapshot: undefined });
      }
    };
    if (!this.#index || this.#now() - this.#index.startedAt > NEW_FOR_MS) {
      this.#index = { startedAt: this.#now(), done: read() };
    }
    return this.#index.done;
  }

  /**
   * Before a name counts as free, the certificates without one get another look. Their tags last a second for each
   * of them, so that this takes a tenth of the quota at most.
   */
  #mayHaveGainedName(): Entry[] {
    const unnamed = [...this.#entries.values()].filter((entry) => nameOf(entry) === undefined);
    const isNew = ({ appearedAt = -Infinity }: Entry) => this.#now() - appearedAt < NEW_FOR_MS;
    return unnamed.filter((entry) => isNew(entry) || !this.hasCurrentTags(entry, unnamed.length * 1000));
  }

  #readTagsOf(entry: Entry): Promise<void> {
    const read = async () => {
      const tags = await this.#api.tags(entry.summary.CertificateArn).catch(instead(undefined, "missing"));
      entry.tags = tags ?? {};
      entry.tagsReadAt = tags && this.#now();
      entry.snapshot = undefined;
    };
    entry.readingTags ??= read().finally(() => {
      entry.readingTags = undefined;
    });
    return entry.readingTags;
  }
}
