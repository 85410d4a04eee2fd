// A destination STORE:*/NAME stands for one in each namespace that its store chooses.

import { label } from "../config/references.ts";
import type { Destination, Sync } from "../config/sync.ts";
import { sha256 } from "../model/text.ts";
import type { StoreEntry } from "../stores/registry.ts";
import { patternSource } from "./patterns.ts";

export interface ChosenNamespaces {
  names: Iterable<string>;
  /** Why the last listing failed. The names are then those of an earlier one. */
  failure?: string;
}

export const isInEachNamespace = ({ secret, unresolved }: Destination): boolean =>
  secret.store.traits.hasNamespaces && secret.name.startsWith("*/") && unresolved === undefined;

/** Whether a store must be listed before it is known what this entry of the config stands for. */
export const needsListing = (sync: Sync): boolean => Boolean(patternSource(sync)) || sync.to.some(isInEachNamespace);

export function expandNamespaces(sync: Sync, chosenIn: (store: StoreEntry) => ChosenNamespaces): Sync {
  if (!sync.to.some(isInEachNamespace)) return sync;
  const to: Destination[] = [];
  const inNoNamespace: string[] = [];
  for (const destination of sync.to) {
    if (!isInEachNamespace(destination)) {
      to.push(destination);
      continue;
    }
    const { store, name } = destination.secret;
    const { names, failure } = chosenIn(store);
    const copies = [...names]
      .sort()
      .map((namespace) => ({ namespace, secret: { store, name: namespace + name.slice(1) } }));
    for (const copy of copies) to.push({ ...destination, ...copy });
    if (failure) to.push({ ...destination, namespace: "*", unresolved: failure });
    else if (!copies.length) inNoNamespace.push(label(destination.secret));
  }
  const outcome = JSON.stringify(to.map(({ secret, unresolved }) => [secret.name, unresolved]));
  return { ...sync, to, inNoNamespace, settings: sync.settings + sha256(outcome) };
}
