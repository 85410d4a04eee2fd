import { inputsOf, type Sync, skipIn } from "../config/sync.ts";
import { firstDeepPlaceholder, fixedStart } from "../config/template.ts";
import { DEEPEST_MATCH } from "../plan/find-matches.ts";
import { isInEachNamespace, needsListing } from "../plan/namespaces.ts";
import { patternSource } from "../plan/patterns.ts";
import type { StoreEntry } from "../stores/registry.ts";
import type { WatchTarget } from "../stores/store.ts";

interface Watch {
  store: StoreEntry;
  target: WatchTarget;
}

/** What to watch for a sync. Of one that is still to be resolved, only what it stands for can change. */
export function watchesOf(sync: Sync): Watch[] {
  if (needsListing(sync)) return [...matchWatches(sync), ...namespaceWatches(sync)];
  const destinations = sync.to.filter(
    ({ secret, unresolved }) => secret.store.traits.watchesDestinations && !unresolved,
  );
  return [...inputsOf(sync), ...destinations.map(({ secret }) => secret)].map((reference) => ({
    store: reference.store,
    target: { name: reference.name, skip: skipIn(sync, reference) },
  }));
}

function matchWatches(sync: Sync): Watch[] {
  const source = patternSource(sync);
  if (!source) return [];
  const name = fixedStart(source.name);
  const isDeep = firstDeepPlaceholder(source.name) >= 0;
  const patternDepth = isDeep ? DEEPEST_MATCH : source.name.slice(name.length).split("/").length - 1;
  return [{ store: source.store, target: { name, patternDepth } }];
}

const namespaceWatches = ({ to }: Sync): Watch[] =>
  to.filter(isInEachNamespace).map(({ secret }) => ({ store: secret.store, target: { name: "", namespaces: true } }));
