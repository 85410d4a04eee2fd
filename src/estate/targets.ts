// Which secrets a scan covers.
import type { Config } from "../config/config.ts";
import { suggest } from "../config/problems.ts";
import type { Reference } from "../config/references.ts";
import { UsageError } from "../model/errors.ts";
import { toFault } from "../model/fault.ts";
import { DEEPEST_MATCH } from "../plan/find-matches.ts";
import { PartialListing } from "../stores/partial-listing.ts";
import type { OpenStore } from "../stores/pool.ts";
import type { StoreEntry } from "../stores/registry.ts";
import type { ListOptions } from "../stores/store.ts";

export interface Target {
  store: StoreEntry;
  prefix: string;
}

/** A secret that could not be read, or a part of a store that could not be listed. */
export interface Unread {
  reference: Reference;
  reason: string;
}

export interface TargetListing extends Target {
  names: string[];
  unlisted: Unread[];
}

/** Takes STORE or STORE:PREFIX. With none, every store is meant. */
export function parseTargets(texts: string[], { stores }: Config): Target[] {
  if (!texts.length) return [...stores.values()].map((store) => ({ store, prefix: "" }));
  return texts.map((text) => {
    const [name = "", ...rest] = text.split(":");
    const store = stores.get(name);
    if (!store) throw new UsageError(`no store is named "${name}". ${suggest(name, [...stores.keys()])}`);
    // People write tls/* for everything under tls/, and ./ for a folder's top.
    const prefix = rest.join(":").replace(/\*+$/, "");
    if (store.traits.isLocal && /^\/|(^|\/)\.\.(\/|$)/.test(prefix)) {
      throw new UsageError(`a prefix must be a path within the root of store "${name}".`);
    }
    return { store, prefix: store.traits.hasFolders ? prefix.replace(/^\.(\/|$)/, "") : prefix };
  });
}

/** Every name under the prefix, through all folders. A part that cannot be listed does not stop the others. */
export async function listTarget(target: Target, open: OpenStore, options: ListOptions): Promise<TargetListing> {
  const { store } = target;
  const listing: TargetListing = { ...target, names: [], unlisted: [] };
  const skip = (name: string, reason: string) => listing.unlisted.push({ reference: { store, name }, reason });

  async function entriesOf(prefix: string): Promise<string[]> {
    try {
      return await (await open(store)).list(prefix, options);
    } catch (error) {
      const isPartial = error instanceof PartialListing;
      for (const part of isPartial ? error.unlisted : [prefix]) skip(`${part}*`, toFault(error).message);
      return isPartial ? error.names : [];
    }
  }

  // Only some stores list a level at a time. In the others, a name may end in a slash.
  const listsByLevel = store.traits.hasFolders || store.traits.valueType === "fields";
  async function search(prefix: string, depth: number): Promise<void> {
    for (const entry of await entriesOf(prefix)) {
      if (!listsByLevel || !entry.endsWith("/")) listing.names.push(entry);
      else if (depth < DEEPEST_MATCH) await search(entry, depth + 1);
      else skip(`${entry}*`, `it lies more than ${DEEPEST_MATCH} folders deep. Give it as a prefix.`);
    }
  }
  await search(target.prefix, 0);
  listing.names.sort();
  return listing;
}
