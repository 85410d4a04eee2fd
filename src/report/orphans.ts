// Finds the secrets that a pattern or a fan-out once wrote, and that no sync renews any more.
import PQueue from "p-queue";
import { label } from "../config/references.ts";
import { type Destination, hasPart, type Sync } from "../config/sync.ts";
import { groupBy } from "../model/group.ts";
import { listed } from "../model/text.ts";
import { type Candidate, listUnused } from "../plan/unused.ts";
import { readStoredValues } from "../serving/stored-set.ts";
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

type Context = Pick<Engine, "open" | "clock">;

export async function findOrphans(scope: SearchScope, context: Context): Promise<OrphanSearch> {
  const search: OrphanSearch = { orphans: [], problems: [] };
  // Nobody knows which sources a pattern has while its store is down.
  const failed = scope.unresolved.filter(({ destinations }) => destinations[0]?.outcome === "failed");
  const unknown = scope.entries.filter(({ name }) => failed.some(({ sync }) => sync === name));
  const { unused, unlisted } = await listUnused({ ...scope, unknown }, context.open);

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

async function read({ sync: whole, index, secret, isLeftCopy }: Candidate, context: Context) {
  const sync = { ...whole, to: [{ ...(whole.to[index] as Destination), secret }] };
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
