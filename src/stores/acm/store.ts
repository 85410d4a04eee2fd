import { Refusal, StoreError } from "../../model/errors.ts";
import { pemSetIn, tagsOfNew } from "../certificates/content.ts";
import type { Snapshot, Store, StoreContext } from "../store.ts";
import { checkedName } from "../traits.ts";
import { ignoreStoreError, instead, mayNotCreate } from "../transport/failure.ts";
import { certificateManager } from "./api.ts";
import { type AcmOptions, acm } from "./definition.ts";
import { describeCopies, Importer } from "./importer.ts";
import { type Entry, Inventory, NAME_TAG } from "./inventory.ts";
import { type AcmPresent, IMPORT_TAG, readEntry, withoutContent } from "./snapshot.ts";

const HOLD_TAG = "certcanon:hold";
const NO_SUCH_ARN = "does not exist; check the ARN, the account and the store's region";
const READS_AT_ONCE = 4;
/**
 * A certificate that is named by its ARN may still be Terraform's, which would see a new tag as drift. So those get the
 * import's tag only where there are more than ACM gives in half a minute.
 */
const MOST_UNTAGGED_ARNS = 250;

const isArn = (name: string): boolean => name.startsWith("arn:");

/** A name is an ARN, or the value of the tag `certcanon:name`. */
export async function open(options: AcmOptions, context: StoreContext): Promise<Store> {
  const api = await certificateManager(options, context.sleep);
  const inventory = new Inventory(api, context.now ?? Date.now);
  const importer = new Importer(api, inventory, context);
  /** Every name that was asked for since the config was loaded. */
  const asked = new Set<string>();

  /** Two syncs that reach one certificate, by its ARN and by its tag, would import over each other. */
  const isAlsoNamedByTag = (name: string, { tags }: Entry) => isArn(name) && asked.has(tags?.[NAME_TAG] ?? "");

  async function locate(name: string): Promise<Entry | undefined> {
    if (isArn(checkedName(acm, name))) {
      const summary = await api.describe(name).catch(instead(undefined, "missing"));
      const entry = summary && inventory.note(summary);
      if (entry) await inventory.readTags([entry]);
      return entry;
    }
    const copies = await inventory.find(name);
    if (copies.length > 1) throw new Refusal("name_collision", describeCopies(copies));
    return copies[0];
  }

  /** Puts in what the last listing is sure of. Of the rest, the direct read that follows tells. */
  async function peekInto(found: Map<string, Snapshot>, names: string[], mayOmitContent: boolean): Promise<void> {
    await inventory.list();
    const byName = names.every(isArn) ? undefined : await inventory.byName();
    const recordsArns = mayOmitContent && names.filter(isArn).length > MOST_UNTAGGED_ARNS;
    // The index can be stale, so the inventory, which tells whether a name is free, does not get these tags.
    const recorded = recordsArns ? await api.tagsOfAllWith(IMPORT_TAG).catch(ignoreStoreError) : undefined;

    async function peekOne(name: string): Promise<void> {
      const [listed, copy] = isArn(name) ? [inventory.get(name)] : (byName?.get(name) ?? []);
      if (!listed?.isListed || copy) return;
      const tags = recorded?.get(name);
      const entry = tags ? { ...listed, tags } : listed;
      if (!tags && !inventory.hasCurrentTags(entry)) await inventory.readTags([entry]);
      if (isAlsoNamedByTag(name, entry)) return;
      const known = entry.snapshot ?? (mayOmitContent ? withoutContent(api, entry) : undefined);
      if (known) {
        found.set(name, known);
        return;
      }
      const read = await readEntry(api, entry).catch(instead(undefined, "missing", "denied"));
      const mayRecord = isArn(name) ? recordsArns : mayOmitContent;
      if (read) found.set(name, mayRecord ? importer.withLateRecord(read, entry) : read);
    }
    for (let start = 0; start < names.length; start += READS_AT_ONCE) {
      await Promise.all(names.slice(start, start + READS_AT_ONCE).map(peekOne));
    }
  }

  return {
    async read(name) {
      asked.add(name);
      const entry = await locate(name);
      if (entry && isAlsoNamedByTag(name, entry)) {
        const fix = "Name it in one way only";
        throw new Refusal("name_collision", `the config also names this certificate by its tag ${NAME_TAG}. ${fix}.`);
      }
      if (entry) return readEntry(api, entry);
      return isArn(name) ? { state: "blocked", reason: NO_SUCH_ARN } : { state: "absent" };
    },

    async write(name, { content, base }) {
      if (base.state === "present") return importer.reimport(base as AcmPresent, pemSetIn(content));
      if (!options.create) throw mayNotCreate();
      return importer.importFirst(checkedName(acm, name), pemSetIn(content), tagsOfNew(options.create));
    },

    async list(prefix) {
      await inventory.list();
      return (await inventory.names()).filter((name) => name.startsWith(prefix));
    },

    changes: {
      async peek(names, { mayOmitContent = false } = {}) {
        for (const name of names) asked.add(name);
        const found = new Map<string, Snapshot>();
        await peekInto(found, names, mayOmitContent).catch(ignoreStoreError);
        return found;
      },
    },

    marks: {
      readHold: async (_name, current) => (current as AcmPresent).tags[HOLD_TAG],

      async writeHold(name, mark) {
        const entry = await locate(name);
        if (!entry) throw new StoreError("there is no such certificate to mark; check its name");
        const arn = entry.summary.CertificateArn;
        entry.tagsReadAt = undefined;
        if (mark !== undefined) await api.addTags(arn, { [HOLD_TAG]: mark });
        else if (entry.tags?.[HOLD_TAG] !== undefined) await api.removeTag(arn, HOLD_TAG);
      },
    },

    /** Opening the store again would forget every certificate's tags, and the first imports that are not listed yet. */
    reload() {
      asked.clear();
      return api.reconnect();
    },

    close: async () => api.close(),
  };
}
