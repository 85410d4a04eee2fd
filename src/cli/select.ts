import type { Config } from "../config/config.ts";
import { suggest } from "../config/problems.ts";
import { matcherOf } from "../config/template.ts";
import { UsageError } from "../model/errors.ts";
import { SyncCatalog } from "../plan/catalog.ts";
import type { PlannedSync } from "../plan/planned.ts";
import type { OpenStore } from "../stores/pool.ts";
import { faultyResult, type RunResult } from "../sync/result.ts";
import { keepHeapSmall } from "./memory.ts";

export interface Selection {
  syncs: PlannedSync[];
  /** The results of the patterns that could not be listed, or match nothing. */
  unresolved: RunResult[];
  /** The results of the patterns that only a pass shows to match nothing. */
  unresolvedAfter?(results: RunResult[]): RunResult[];
}

/** Resolves the config's syncs, and keeps those that `only` names: a sync's name or a pattern's. */
export async function selectSyncs(config: Config, open: OpenStore, only?: string[]): Promise<Selection> {
  // Planning is a command's first work that grows with the number of secrets.
  keepHeapSmall();
  const catalog = new SyncCatalog(config.syncs, open);
  await Promise.all(config.syncs.map((sync) => catalog.list(sync)));
  const { planned } = catalog;
  const unresolved = catalog.unresolved.map(faultyResult);
  function unresolvedAfter(results: RunResult[]): RunResult[] {
    const deleted = results.filter(({ isDeletedMatch }) => isDeletedMatch).map(({ sync }) => sync);
    return catalog.withOnlyDeletedMatches(new Set(deleted)).map(faultyResult);
  }
  if (!only) return { syncs: planned, unresolved, unresolvedAfter };

  const isNamed = ({ sync }: PlannedSync, name: string) => sync.name === name || sync.pattern === name;
  const couldGive = (pattern: string, name: string) => pattern === name || matcherOf(pattern)(name) !== undefined;
  const missing = only.filter((name) => !planned.some((one) => isNamed(one, name)));
  const unknown = missing.find(
    (name) => !config.syncs.some((sync) => sync.name === name) && !unresolved.some(({ sync }) => couldGive(sync, name)),
  );
  if (unknown !== undefined) {
    const names = planned.map(({ sync }) => sync.name);
    throw new UsageError(`no sync is named "${unknown}". ${suggest(unknown, names)}`);
  }
  return {
    syncs: planned.filter((one) => only.some((name) => isNamed(one, name))),
    unresolved: unresolved.filter(({ sync }) => only.includes(sync) || missing.some((name) => couldGive(sync, name))),
    unresolvedAfter,
  };
}
