// Which fields of CAs beside a leaf a rollback must take back with it.
import { toError } from "../model/fault.ts";
import type { Material } from "../model/material.ts";
import type { PlannedSync } from "../plan/planned.ts";
import type { Engine } from "../sync/engine.ts";
import { observe } from "../sync/read/observe.ts";
import { extended, hasMoreIssuers, isOneChain } from "../sync/rotation/coverage.ts";
import { mergeMaterial, readTimelines, type Version } from "../sync/versions/timelines.ts";

/** `target` is the version of the secret in place that has the earlier leaf. Gives each sync's CAs by its name. */
export async function casToTakeBack(
  { casBeside = [] }: PlannedSync,
  target: Version,
  engine: Engine,
): Promise<Map<string, Material>> {
  const allCas = target.stored.flatMap(({ caFields = [] }) => caFields.flatMap(({ certificates }) => certificates));
  const path = extended(target.material.certificates, allCas);
  const found = new Map<string, Material>();
  for (const planned of casBeside) {
    const timelines = await readTimelines(await observe(planned, engine.open, { skipSources: true }), engine);
    const {
      versions = [],
      state,
      fault,
    } = timelines.find(({ destination }) => planned.sharers?.has(destination)) ?? {};
    if (fault) throw toError(fault);
    const materialOf = (name?: string) => versions.find(({ version }) => version === name)?.material;
    const earlier = materialOf(target.version);
    const accepted = materialOf(state?.mark?.accepted?.version);
    if (!earlier || !accepted) continue;
    const current = versions.find(({ isCurrent }) => isCurrent)?.material ?? accepted;
    if (hasMoreIssuers(earlier.certificates, accepted.certificates, path)) {
      // A list of several roots may have gained some since, which its readers still need.
      found.set(planned.sync.name, isOneChain(accepted.certificates) ? earlier : mergeMaterial([earlier, accepted]));
    } else if (hasMoreIssuers(accepted.certificates, current.certificates, path)) {
      // The job's CAs are still waiting for the rest of their renewal.
      found.set(planned.sync.name, accepted);
    }
  }
  return found;
}
