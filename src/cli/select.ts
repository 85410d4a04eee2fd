import type { Config } from "../config/config.ts";
import type { PlannedSync } from "../config/plan.ts";
import { suggest } from "../config/problems.ts";
import { UsageError } from "../model/errors.ts";
import type { OpenStore } from "../stores/pool.ts";
import type { RunResult } from "../sync/result.ts";
import { SyncCatalog } from "../sync/schedule/catalog.ts";

/** Resolves the config's syncs, and keeps those that `only` names: a sync's name or a pattern's. */
export async function selectSyncs(
  config: Config,
  open: OpenStore,
  only?: string[],
): Promise<{ syncs: PlannedSync[]; unresolved: RunResult[] }> {
  const catalog = new SyncCatalog(config.syncs, open);
  await Promise.all(config.syncs.map((sync) => catalog.list(sync)));
  const { planned, unresolved } = catalog;
  if (!only) return { syncs: planned, unresolved };

  const namesOf = ({ sync }: PlannedSync) => [sync.name, sync.pattern];
  const couldBe = (pattern: string, name: string) => {
    const parts = pattern.split("{name}");
    return name.startsWith(parts[0] ?? "") && name.endsWith(parts.at(-1) ?? "");
  };
  const missing = only.filter((name) => !planned.some((one) => namesOf(one).includes(name)));
  const unknown = missing.find((name) => !unresolved.some(({ sync }) => couldBe(sync, name)));
  if (unknown !== undefined) {
    const names = planned.map(({ sync }) => sync.name);
    throw new UsageError(`no sync is named "${unknown}". ${suggest(unknown, names)}`);
  }
  return {
    syncs: planned.filter((one) => only.some((name) => namesOf(one).includes(name))),
    unresolved: unresolved.filter(({ sync }) => missing.some((name) => couldBe(sync, name))),
  };
}
