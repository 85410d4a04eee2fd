import { newestFirst } from "../canon/certificates.ts";
import { label } from "../config/references.ts";
import { holdsPart, type Sync } from "../config/sync.ts";
import { NO_MATERIAL } from "../inspect/value.ts";
import type { GuardCode } from "../model/codes.ts";
import { Refusal, UsageError } from "../model/errors.ts";
import { toError } from "../model/fault.ts";
import type { Certificate, Material } from "../model/material.ts";
import { listed } from "../model/text.ts";
import type { StoredValue } from "../sync/destinations/driver.ts";
import type { Engine } from "../sync/engine.ts";
import { DEEPEST_HISTORY } from "./history.ts";
import { readTimelines, type StoredVersion, type Timeline } from "./timelines.ts";

/** How far back to look for other material, when no version is named. */
const MOST_VERSIONS = 20;
const SHORTEST_PREFIX = 8;

/** Going back is what these guards forbid. Expiry and keys still count. */
export const LIFTED_BY_ROLLBACK: GuardCode[] = [
  "older_than_stored",
  "different_names",
  "chain_incomplete",
  "would_shrink",
];

/** What one version of a destination holds of ours. */
type Version = StoredValue[];
/** A destination's versions, the current one first. */
type Versions = Version[];

export interface Rollback {
  /** The material to go back to. */
  earlier: Material;
  /** What is then left behind. */
  current?: Material;
  /** What came before `current`. After a rollback, it is what that took back. */
  previous?: Material;
}

/** Goes back to the version `to`, or else to what came before the current leaf, bundle or request. */
export async function findRollback(sync: Sync, engine: Pick<Engine, "open" | "clock">, to?: string): Promise<Rollback> {
  const timelines = await readTimelines(sync, to ? DEEPEST_HISTORY : MOST_VERSIONS, engine);
  const fault = timelines.find(({ fault }) => fault)?.fault;
  if (fault) throw toError(fault);
  const all = timelines.map(({ versions }) => versions.map(usableIn));
  const unwanted = meaningToLeave(all, sync);
  const previous = findEarlier(all, unwanted, sync);
  const earlier = to ? findNamed(timelines, to, sync) : previous;
  if (!earlier) throw nothingEarlier(timelines);
  const current = unwanted ? all.flat().find((version) => meaningOf(version, sync) === unwanted) : undefined;
  return {
    earlier: completeSet(earlier, all, sync),
    current: current && merge(current),
    previous: previous && merge(previous),
  };
}

const usableIn = ({ stored }: StoredVersion): Version => stored.filter(({ foreign, refusal }) => !foreign && !refusal);

function nothingEarlier(timelines: Timeline[]): Refusal {
  const secretsOf = (some: Timeline[]) => listed(some.map(({ destination }) => label(destination.secret)));
  const withoutHistory = timelines.filter(({ hasHistory }) => !hasHistory);
  const cause = withoutHistory.length
    ? `${secretsOf(withoutHistory)} keeps no history, and no other destination has an earlier version`
    : `${secretsOf(timelines)} has no earlier version with other material`;
  return new Refusal("no_material", `${cause}. Put the old material in the source, then sync with --force.`);
}

/** Takes VERSION or, where two destinations have other material under one number, STORE:NAME@VERSION. */
function findNamed(timelines: Timeline[], to: string, sync: Sync): Version {
  const named = timelines.flatMap(({ destination, versions }) =>
    versions
      .filter(({ version }) => namesVersion(to, label(destination.secret), version))
      .map((one) => ({ name: `${label(destination.secret)}@${one.version}`, values: usableIn(one) }))
      .filter(({ values }) => meaningOf(values, sync)),
  );
  const [first] = named;
  if (!first) {
    const message = `no destination has a readable version ${to} with a ${sync.kind}. \`history\` lists the versions.`;
    throw new Refusal("no_material", message);
  }
  if (named.every(({ values }) => meaningOf(values, sync) === meaningOf(first.values, sync))) return first.values;
  throw new UsageError(
    `the destinations differ at version ${to}. Give --to one of: ${named.map(({ name }) => name).join(", ")}.`,
  );
}

/** `status` shows only the start of a long id, and an ellipsis. A start must be that long, so 1 never names 12. */
function namesVersion(to: string, secret: string, version: string | undefined): boolean {
  const given = (to.startsWith(`${secret}@`) ? to.slice(secret.length + 1) : to).replace(/…$/, "");
  return version === given || (given.length >= SHORTEST_PREFIX && Boolean(version?.startsWith(given)));
}

/** The most recent version, in any destination, with other material than what is to be left. */
function findEarlier(timelines: Versions[], unwanted: string | undefined, sync: Sync): Version | undefined {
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
function completeSet(version: Version, timelines: Versions[], sync: Sync): Material {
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
function meaningToLeave(timelines: Versions[], sync: Sync): string | undefined {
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
