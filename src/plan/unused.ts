// Lists the secrets that fit the destination of a pattern or a fan-out, and that no sync reads or writes any more.
import { folderKeys, label, type Reference, secretKey } from "../config/references.ts";
import { type Destination, isInPlace, referencesOf, type Sync } from "../config/sync.ts";
import { hasPlaceholder, nameMatcherOf } from "../config/template.ts";
import { type Fault, toFault } from "../model/fault.ts";
import { groupBy } from "../model/group.ts";
import { callStore, type OpenStore } from "../stores/pool.ts";
import { findMatches } from "./find-matches.ts";
import { isInEachNamespace } from "./namespaces.ts";
import { instantiate, patternSource } from "./patterns.ts";

export interface Candidate {
  /** The sync that would write it, less its sources. */
  sync: Sync;
  /** Which of that sync's destinations it fits. */
  index: number;
  secret: Reference;
  /** It is a copy in a namespace that is no longer chosen. */
  isLeftCopy: boolean;
}

interface Scope {
  /** The config's entries whose destinations are searched. */
  entries: Sync[];
  /** Every sync of the config that has a source, whatever its shard. */
  live: Sync[];
  /** The patterns whose sources could not be listed, and so might be any. */
  unknown: Sync[];
}

export async function listUnused({ entries, live, unknown }: Scope, open: OpenStore) {
  const unlisted: { sync: string; secret: string; fault: Fault }[] = [];
  const isInUse = usageOf(live, unknown);
  const listings = entries
    .filter((entry) => !unknown.includes(entry))
    .flatMap((entry) =>
      entry.to.map((destination) =>
        listCandidates(entry, destination, isInUse, open).catch((error): Candidate[] => {
          unlisted.push({ sync: entry.name, secret: label(destination.secret), fault: toFault(error) });
          return [];
        }),
      ),
    );
  // A secret that fits two patterns is given once.
  const candidates = groupBy((await Promise.all(listings)).flat(), ({ secret }) => [secretKey(secret)]);
  return { unused: [...candidates.values()].map(([first]) => first as Candidate), unlisted };
}

/** `*` stands for a namespace, as a placeholder would. */
const asPattern = (secret: Reference): Reference => ({
  ...secret,
  name: secret.name.replace(/^\*\//, "{any_namespace}/"),
});

type IsInUse = (secret: Reference) => boolean;

/** Whether a live sync reads or writes a secret, or one of the `unknown` patterns might. */
function usageOf(live: Sync[], unknown: Sync[]): IsInUse {
  let used: Set<string> | undefined;
  const patterns = unknown.flatMap(({ to }) => to.map(({ secret }) => asPattern(secret)));
  return (secret) => {
    used ??= new Set(live.flatMap(referencesOf).map(secretKey));
    if (used.has(secretKey(secret)) || folderKeys(secret).some((folder) => used?.has(folder))) return true;
    return patterns.some((one) => one.store.backend === secret.store.backend && nameMatcherOf(one)(secret.name));
  };
}

async function listCandidates(
  entry: Sync,
  destination: Destination,
  isInUse: IsInUse,
  open: OpenStore,
): Promise<Candidate[]> {
  const { store, name } = destination.secret;
  const candidate = (sync: Sync, found: string, isLeftCopy: boolean): Candidate => ({
    sync: { ...sync, from: [] },
    index: entry.to.indexOf(destination),
    secret: { store, name: found },
    isLeftCopy,
  });
  if (!hasPlaceholder(name)) {
    if (!isInEachNamespace(destination)) return [];
    const copies = await callStore(open, destination.secret, async ({ namespaces }) =>
      namespaces?.listUnchosen(name.slice("*/".length)),
    );
    return (copies ?? []).filter((copy) => !isInUse({ store, name: copy })).map((copy) => candidate(entry, copy, true));
  }
  if (!patternSource(entry) || isInPlace(entry, destination.secret)) return [];

  // A source in files may be a folder, but a destination never is.
  const pattern = asPattern({ name, store: { ...store, traits: { ...store.traits, hasFolders: false } } });
  const names = await callStore(open, destination.secret, (opened) =>
    findMatches(pattern, (prefix) => opened.list(prefix)),
  );
  const matches = nameMatcherOf(pattern);
  return names.sort().flatMap((found) => {
    const values = !isInUse({ store, name: found }) && matches(found);
    if (!values) return [];
    const sync = instantiate(entry, values);
    const isExcluded = [sync.from[0]?.name ?? "", ...values.values()].some((name) => entry.isExcluded?.(name));
    return isExcluded ? [] : candidate(sync, found, false);
  });
}
