import { setTimeout as realSleep } from "node:timers/promises";
import PQueue from "p-queue";
import { StoreError } from "../../model/errors.ts";
import type { Tags } from "../certificates/content.ts";
import {
  areSame,
  certificatesIn,
  notValidNow,
  type PemSet,
  pemSetIn,
  toFields,
  validityOf,
} from "../certificates/content.ts";
import type { Sleep, StoreContext, StoreWarning, WriteResult } from "../store.ts";
import { outcomeOf } from "../transport/calls.ts";
import { ignoreStoreError, isFailure } from "../transport/failure.ts";
import type { Api, Summary } from "./api.ts";
import { type Entry, type Inventory, NAME_TAG } from "./inventory.ts";
import { type AcmPresent, IMPORT_TAG, importRecord, versionOf } from "./snapshot.ts";

/** The pause before each look for a first import in ACM's list. */
const LISTING_PAUSES_MS = [0, 1000, 2000, 4000, 6000, 8000];
const SETTLED_AFTER_MS = 600_000;
/** About two minutes of ACM's quota. */
const MOST_LATE_RECORDS = 500;
const MINUTES_BETWEEN_FIRST_IMPORTS = 5;

const UNLISTED: StoreWarning = {
  code: "import_unlisted",
  message: "ACM does not list the new certificate yet. Another process that syncs it now would import a copy.",
};

/** Says what is wrong with a name that several certificates have, and what to do. */
export function describeCopies(copies: Entry[]): string {
  const arns = copies.map(({ summary }) => summary.CertificateArn).sort();
  return `${arns.join(" and ")} have the same tag ${NAME_TAG}. Keep the one in use, and delete or untag the rest.`;
}

/**
 * An import takes no token against repeats, and the list that would show an earlier one can be stale. So a first import
 * is sent once, and is waited for until the list has it: this process may end, and the next knows only the list.
 */
export class Importer {
  readonly #api: Api;
  readonly #inventory: Inventory;
  readonly #sleep: Sleep;
  readonly #now: () => number;
  /** ACM takes one import a second. Imports queue here, so that each looks at ACM only when its turn has come. */
  readonly #turns = new PQueue({ concurrency: 1 });
  /** When each first import was sent. It is shared with the store that a change of options puts in this one's place. */
  readonly #sentAt: Map<string, unknown>;
  /** The first imports that a listing has shown. This store's inventory then knows them until they are deleted. */
  readonly #listed = new Set<string>();
  #lateRecords = 0;

  constructor(api: Api, inventory: Inventory, { sleep = realSleep, now = Date.now, memory = new Map() }: StoreContext) {
    this.#api = api;
    this.#inventory = inventory;
    this.#sleep = sleep;
    this.#now = now;
    this.#sentAt = memory;
  }

  async importFirst(name: string, set: PemSet, otherTags: Tags = {}): Promise<WriteResult> {
    this.#checkDates(set);
    const tags = { ...otherTags, [NAME_TAG]: name };
    const result = await this.#turns.add(() => this.#sendFirst(name, set, tags));
    if (result.outcome === "conflict") return result;

    const copies = await this.#awaitListing(name);
    if (result.outcome === "unknown") {
      if (copies.length) return result;
      throw unconfirmed();
    }
    const ours = copies.find(({ summary }) => summary.CertificateArn === result.id);
    await this.#recordImport(set, ours?.summary);
    const warnings = copies.length ? [] : [UNLISTED];
    if (copies.length > 1) warnings.push({ code: "import_duplicated", message: describeCopies(copies) });
    const version = versionOf(set.certificate, ours?.summary.ImportedAt ?? new Date(this.#now()));
    return { ...result, version, warnings };
  }

  async reimport(base: AcmPresent, set: PemSet): Promise<WriteResult> {
    this.#checkDates(set);
    const result = await this.#turns.add(() => this.#sendAgain(base, set));
    const entry = this.#inventory.get(base.id);
    if (entry) entry.snapshot = undefined;
    if (result.outcome !== "written") return result;

    await this.#restoreTags(base).catch(ignoreStoreError);
    const summary = await this.#api.describe(base.id).catch(ignoreStoreError);
    // A certificate that is named by its ARN may be Terraform's, which would see a new tag as drift.
    if (NAME_TAG in base.tags || IMPORT_TAG in base.tags) await this.#recordImport(set, summary);
    return { ...result, version: versionOf(set.certificate, summary?.ImportedAt ?? new Date(this.#now())) };
  }

  #checkDates(set: PemSet): void {
    const { notBefore, notAfter } = validityOf(set);
    if (this.#now() < notBefore || notAfter < this.#now())
      throw notValidNow("ACM imports a certificate only while it is valid");
  }

  /**
   * Lets a pass add the import's tag to a certificate that an earlier release or somebody else imported. Tagging is
   * slow, so each process does only a share of a large estate.
   */
  withLateRecord(snapshot: AcmPresent, { summary }: Entry): AcmPresent {
    // Just after an import, the certificate that was read could still be the one before it.
    if (!(this.#now() - Number(summary.ImportedAt) > SETTLED_AFTER_MS)) return snapshot;
    const complete = async (known: Buffer[], mayRecord = false) => {
      const [leaf] = certificatesIn(snapshot.content);
      const isInSync = known.some((der) => leaf?.equals(der));
      if (mayRecord && isInSync && this.#lateRecords++ < MOST_LATE_RECORDS) {
        await this.#recordImport(pemSetIn(snapshot.content), summary);
      }
      return snapshot;
    };
    return { ...snapshot, complete };
  }

  /** The tag only saves calls, so the import stands without it. */
  async #recordImport(set: PemSet, summary: Summary | undefined): Promise<void> {
    const record = summary && importRecord(set, summary);
    if (record) await this.#api.addTags(summary.CertificateArn, { [IMPORT_TAG]: record }).catch(ignoreStoreError);
  }

  async #sendFirst(name: string, set: PemSet, tags: Tags): Promise<WriteResult> {
    if ((await this.#inventory.find(name)).length) return { outcome: "conflict" };
    const earlier = this.#listed.has(name) ? undefined : this.#sentAt.get(name);
    if (this.#now() - Number(earlier ?? -Infinity) < MINUTES_BETWEEN_FIRST_IMPORTS * 60_000) throw unconfirmed();

    this.#listed.delete(name);
    this.#sentAt.set(name, this.#now());
    const id = await this.#api.importNew(set, tags).catch((error: unknown) => {
      if (isFailure(error, "interrupted", "timeout")) return undefined;
      this.#sentAt.delete(name);
      throw error;
    });
    this.#sentAt.set(name, this.#now());
    if (id === undefined) return { outcome: "unknown" };
    this.#inventory.note({ CertificateArn: id }).tags = tags;
    return { outcome: "written", version: "", id };
  }

  /** The certificates of this name once the list has any, or none if it never does. */
  async #awaitListing(name: string): Promise<Entry[]> {
    for (const pause of LISTING_PAUSES_MS) {
      await this.#sleep(pause);
      const copies = (await this.#inventory.find(name).catch(ignoreStoreError)) ?? [];
      if (!copies.some(({ isListed }) => isListed)) continue;
      this.#listed.add(name);
      return copies;
    }
    return [];
  }

  async #sendAgain({ id, content }: AcmPresent, set: PemSet): Promise<WriteResult> {
    try {
      const current = toFields(await this.#api.get(id));
      if (!areSame(certificatesIn(current), certificatesIn(content))) return { outcome: "conflict" };
      return await outcomeOf(this.#api.reimport(id, set).then(() => ({ outcome: "written", version: "", id })));
    } catch (error) {
      if (isFailure(error, "missing")) return { outcome: "conflict" };
      throw error;
    }
  }

  /** ACM keeps tags across an import, but emulators erase them, and the next pass would then import a copy. */
  async #restoreTags({ id, tags }: AcmPresent): Promise<void> {
    const isErased = NAME_TAG in tags && Object.keys(await this.#api.tags(id)).length === 0;
    if (isErased) await this.#api.addTags(id, tags);
  }
}

function unconfirmed(): StoreError {
  return new StoreError(
    "a first import was sent, but ACM does not list it; so as to make no copy, " +
      `this process sends no other for ${MINUTES_BETWEEN_FIRST_IMPORTS} minutes`,
  );
}
