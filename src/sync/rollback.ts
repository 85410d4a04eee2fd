import { newestFirst } from "../canon/certificates.ts";
import { label } from "../config/references.ts";
import { type Destination, holdsPart, type Sync } from "../config/sync.ts";
import { NO_MATERIAL } from "../inspect/value.ts";
import type { GuardCode } from "../model/codes.ts";
import { Refusal, StoreError } from "../model/errors.ts";
import type { Certificate, Material } from "../model/material.ts";
import { listed } from "../model/text.ts";
import type { OpenStore } from "../stores/pool.ts";
import type { Present } from "../stores/store.ts";
import type { StoredValue } from "./destinations/driver.ts";
import { driverOf } from "./destinations/drivers.ts";
import type { Engine } from "./engine.ts";
import { readInputs } from "./read/inputs.ts";
import { callStore, Reader } from "./read/reader.ts";
import { isFault } from "./result.ts";

const MOST_VERSIONS = 20;

/** Going back is what these guards forbid. Expiry and keys still count. */
export const LIFTED_BY_ROLLBACK: GuardCode[] = [
  "older_than_stored",
  "different_names",
  "chain_incomplete",
  "would_shrink",
];

/** What one version of a destination holds. */
type Version = StoredValue[];
/** A destination's versions, the current one first. */
type Timeline = Version[];

/** The material that the sync's destinations held before the current leaf, bundle or request. */
export async function earlierMaterial(sync: Sync, engine: Pick<Engine, "open" | "clock">): Promise<Material> {
  const { timelines, withoutHistory } = await readTimelines(sync, engine);
  const earlier = findEarlier(timelines, sync);
  if (earlier) return completeSet(earlier, timelines, sync);
  const cause = withoutHistory.length
    ? `${listed(withoutHistory)} keeps no history, and no other destination has an earlier version`
    : `${listed(sync.to.map(({ secret }) => label(secret)))} has no earlier version with other material`;
  throw new Refusal("no_material", `${cause}. Put the old material in the source, then sync with --force.`);
}

/** The most recent version, in any destination, with other material than what is to be left. */
function findEarlier(timelines: Timeline[], sync: Sync): Version | undefined {
  const unwanted = meaningToLeave(timelines, sync);
  for (let depth = 0; depth <= MOST_VERSIONS; depth++) {
    for (const timeline of timelines) {
      const version = timeline[depth];
      const meaning = version && meaningOf(version, sync);
      if (meaning && meaning !== unwanted) return version;
    }
  }
  return undefined;
}

/** A split set keeps the leaf's key and issuers in other secrets, at versions of their own. */
function completeSet(version: Version, timelines: Timeline[], sync: Sync): Material {
  const own = merge(version);
  const [leaf] = leavesOf(version);
  if (!leaf) return own;
  const all = merge(timelines.flat(2));
  const hasChain = version.some(({ slot }) => slot.format.parts.chain);
  const issuers = (hasChain ? own : all).certificates.filter(({ isCa, isVersion1 }) => isCa || isVersion1);
  const roots = all.certificates.filter(({ subjectId, issuerId, isCa }) => isCa && subjectId === issuerId);
  const keys = all.keys.filter(({ spkiSha256 }) => spkiSha256 === leaf.spkiSha256);
  const needsKey = sync.to.some((destination) => holdsPart(destination, "key")) && all.keys.length > 0;
  if (needsKey && !keys.length) {
    throw new Refusal(
      "key_mismatch",
      `no readable version holds the key of the earlier "${leaf.subject}". Restore it from the CA's drop.`,
    );
  }
  return { ...own, certificates: [leaf, ...issuers, ...roots], keys };
}

/** Destinations differ after a write or a rollback that stopped halfway. What came last is then the one to leave. */
function meaningToLeave(timelines: Timeline[], sync: Sync): string | undefined {
  const currents = timelines.map(([current = []]) => current);
  if (sync.kind !== "certificate") {
    const age = (meaning: string) =>
      Math.max(...timelines.map((timeline) => timeline.findLastIndex((one) => meaningOf(one, sync) === meaning)));
    const meanings = currents.map((version) => meaningOf(version, sync)).filter(Boolean);
    return meanings.sort((a, b) => age(a) - age(b))[0];
  }
  const leaves = leavesOf(currents.flat());
  const loneKeys = currents.flat().filter(({ slot }) => slot.format.parts.key && !slot.format.parts.leaf);
  for (const key of merge(loneKeys).keys) {
    const fits = ({ spkiSha256 }: Certificate) => spkiSha256 === key.spkiSha256;
    if (leaves.some(fits)) continue;
    const owner = leavesOf(timelines.flat(2)).find(fits);
    // Only the key of the new set was written, so the current leaf is the one to go back to.
    if (!owner) return undefined;
    leaves.push(owner);
  }
  return leaves.sort(newestFirst)[0]?.sha256;
}

async function readTimelines(
  sync: Sync,
  { open, clock }: Pick<Engine, "open" | "clock">,
): Promise<{ timelines: Timeline[]; withoutHistory: string[] }> {
  const planned = { sync, after: [], shardKey: sync.name };
  const { destinations, passwords } = await readInputs(planned, new Reader(open), { skipSources: true });
  const options = { passwords, leafIsCa: true, now: clock.now() };
  const timelines: Timeline[] = [];
  const withoutHistory: string[] = [];
  for (const { destination, state } of destinations) {
    if (isFault(state)) {
      throw state.outcome === "refused" ? new Refusal(state.code, state.message) : new StoreError(state.message);
    }
    const history = await readHistory(destination, open);
    if (!history) withoutHistory.push(label(destination.secret));
    const timeline: Timeline = [];
    for (const snapshot of [state.snapshot, ...(history ?? [])]) {
      const stored = await driverOf(destination).inspect({ ...state, snapshot }, options);
      timeline.push(stored.filter(({ foreign, refusal }) => !foreign && !refusal));
    }
    timelines.push(timeline);
  }
  return { timelines, withoutHistory };
}

function readHistory({ secret }: Destination, open: OpenStore): Promise<Present[] | undefined> {
  return callStore(open, secret, async (store) => {
    if (!store.history) return undefined;
    const versions: Present[] = [];
    for await (const version of store.history(secret.name)) {
      versions.push(version);
      if (versions.length === MOST_VERSIONS) break;
    }
    return versions;
  });
}

/** Empty for a version that does not say which leaf, bundle or request it belongs to. */
function meaningOf(version: Version, { kind }: Sync): string {
  if (kind === "certificate") return leavesOf(version)[0]?.sha256 ?? "";
  const { certificates, requests } = merge(version);
  const hashes =
    kind === "csr" ? requests.map(({ signedSha256 }) => signedSha256) : certificates.map(({ sha256 }) => sha256);
  return [...new Set(hashes)].sort().join();
}

const leavesOf = (values: StoredValue[]): Certificate[] => values.flatMap(({ leaf }) => leaf ?? []);

const merge = (values: StoredValue[]): Material => ({
  ...NO_MATERIAL,
  certificates: values.flatMap(({ material }) => material.certificates),
  keys: values.flatMap(({ material }) => material.keys),
  requests: values.flatMap(({ material }) => material.requests),
});
