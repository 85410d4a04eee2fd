// Finds the secrets that a pattern or a fan-out once wrote, and that no sync renews any more.
import PQueue from "p-queue";
import { folderKeys, label, type Reference, secretKey } from "../config/references.ts";
import { type Destination, hasPart, isInPlace, referencesOf, type Sync } from "../config/sync.ts";
import { hasPlaceholder, nameMatcherOf } from "../config/template.ts";
import { type Fault, toFault } from "../model/fault.ts";
import { groupBy } from "../model/group.ts";
import { listed } from "../model/text.ts";
import { findMatches } from "../plan/find-matches.ts";
import { isInEachNamespace } from "../plan/namespaces.ts";
import { instantiate, patternSource } from "../plan/patterns.ts";
import { readStoredValues } from "../serving/stored-set.ts";
import { callStore } from "../stores/pool.ts";
import { summarizeStored } from "../sync/decide/summary.ts";
import { hasDeniedKey } from "../sync/denied-keys.ts";
import type { Engine } from "../sync/engine.ts";
import type { RunResult } from "../sync/result.ts";
import type { Problem } from "./problem.ts";
import { type Contents, storedProblems } from "./run-problems.ts";

const READS_AT_ONCE = 8;

export interface Orphan extends Contents {
  /** The name that its sync had. */
  sync: string;
  /** It is a copy in a namespace that is no longer chosen. */
  isLeftCopy: boolean;
}

export interface OrphanSearch {
  orphans: Orphan[];
  /** Those of the orphans, and `unlisted` for each place that could not be searched. */
  problems: Problem[];
}

export interface SearchScope {
  /** The config's entries whose destinations are searched. */
  entries: Sync[];
  /** Every sync of the config that has a source, whatever its shard. */
  live: Sync[];
  /** The results of the patterns that could not be listed, or match nothing. */
  unresolved: RunResult[];
}

/** A secret that fits a destination, as the only destination of the sync that would write it. */
interface Candidate {
  sync: Sync;
  secret: Reference;
  isLeftCopy: boolean;
}

type Context = Pick<Engine, "open" | "clock">;

export async function findOrphans(scope: SearchScope, context: Context): Promise<OrphanSearch> {
  const search: OrphanSearch = { orphans: [], problems: [] };
  const unlisted: { sync: string; secret: string; fault: Fault }[] = [];
  // Nobody knows which sources a pattern has while its store is down.
  const failed = scope.unresolved.filter(({ destinations }) => destinations[0]?.outcome === "failed");
  const failedNames = new Set(failed.map(({ sync }) => sync));
  const isInUse = usageOf(
    scope.live,
    scope.entries.filter(({ name }) => failedNames.has(name)),
  );

  const listings = scope.entries
    .filter(({ name }) => !failedNames.has(name))
    .flatMap((entry) =>
      entry.to.map((destination) =>
        listCandidates(entry, destination, isInUse, context).catch((error): Candidate[] => {
          unlisted.push({ sync: entry.name, secret: label(destination.secret), fault: toFault(error) });
          return [];
        }),
      ),
    );
  // A secret that fits two patterns is reported once.
  const candidates = groupBy((await Promise.all(listings)).flat(), ({ secret }) => [secretKey(secret)]);
  const unused = [...candidates.values()].map(([first]) => first as Candidate);

  const queue = new PQueue({ concurrency: READS_AT_ONCE });
  const found = await queue.addAll(unused.map((candidate) => () => read(candidate, context)));
  for (const { sync, orphan, fault, secret } of found) {
    if (fault) unlisted.push({ sync: sync.pattern ?? sync.name, secret, fault });
    if (!orphan) continue;
    search.orphans.push(orphan);
    search.problems.push(...problemsOfOrphan(orphan, sync, context.clock.now()));
  }
  for (const [sync, alike] of groupBy(unlisted, (one) => [one.sync])) {
    const secrets = alike.map(({ secret }) => secret).sort();
    const cause = alike.find(({ secret }) => secret === secrets[0])?.fault.message;
    const message = `${listed(secrets)} could not be checked for orphans. ${cause}`;
    search.problems.push({ type: "warning", code: "unlisted", sync, secrets, message });
  }
  return search;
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
  { open }: Context,
): Promise<Candidate[]> {
  const { store, name } = destination.secret;
  const candidate = (sync: Sync, found: string, isLeftCopy: boolean): Candidate => {
    const secret = { store, name: found };
    const to = [{ ...(sync.to[entry.to.indexOf(destination)] as Destination), secret }];
    return { sync: { ...sync, from: [], to }, secret, isLeftCopy };
  };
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
    const isExcluded = [sync.from[0]?.name ?? "", ...values.values()].some(entry.isExcluded);
    return isExcluded ? [] : candidate(sync, found, false);
  });
}

async function read({ sync, secret, isLeftCopy }: Candidate, context: Context) {
  const { values, faults, reader } = await readStoredValues(sync, context);
  const [destination] = sync.to as [Destination];
  const stored = summarizeStored(values, context.clock.now());
  // The key of a split set has no certificate beside it.
  const isKeyPart = !hasPart(destination, "leaf") && hasPart(destination, "key");
  // In a namespace that was never chosen, a team may have its own object of that name.
  const candidates = values.filter(({ isOurs }) => !isLeftCopy || isOurs !== false);
  const value = candidates.find(({ hasKey }) => stored || (isKeyPart && hasKey));
  const orphan: Orphan | undefined = value && {
    sync: sync.name,
    secret: label(secret),
    version: value.version,
    writtenAt: value.writtenAt,
    stored,
    hasDeniedKey: hasDeniedKey(sync, values),
    isLeftCopy,
  };
  return { sync, secret: label(secret), orphan, fault: reader.foundDeleted(secret) ? undefined : faults[0] };
}

function problemsOfOrphan(orphan: Orphan, { warnBefore }: Sync, now: number): Problem[] {
  const { sync, secret, isLeftCopy } = orphan;
  const why = isLeftCopy ? "is in a namespace that is no longer chosen" : "has no source any more";
  const fix = `Delete it if nothing uses it, or ${isLeftCopy ? "choose its namespace again" : "bring its source back"}.`;
  return [
    {
      type: "warning",
      code: "orphaned",
      sync,
      secrets: [secret],
      message: `${secret} ${why}, and is not renewed. ${fix}`,
    },
    ...storedProblems({ sync, destinations: [orphan], warnBefore }, now, fix),
  ];
}
