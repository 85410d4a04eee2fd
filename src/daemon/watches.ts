import { PLACEHOLDER, patternSource } from "../config/patterns.ts";
import { inputsOf, type Sync, skipIn } from "../config/sync.ts";
import type { StoreEntry } from "../stores/registry.ts";
import type { WatchTarget } from "../stores/store.ts";

/** What to watch for a sync. A pattern is watched for new matches only, since each match is a sync of its own. */
export function watchTargetsOf(sync: Sync): { store: StoreEntry; target: WatchTarget }[] {
  const source = patternSource(sync);
  if (!source)
    return inputsOf(sync).map((input) => ({
      store: input.store,
      target: { name: input.name, skip: skipIn(sync, input) },
    }));
  const start = source.name.indexOf(PLACEHOLDER);
  const patternDepth = source.name.slice(start).split("/").length - 1;
  return [{ store: source.store, target: { name: source.name.slice(0, start), patternDepth } }];
}
