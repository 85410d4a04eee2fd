// Which versions `prune --keep` and `keepVersions` leave.

import { newestFirst } from "../../canon/certificates.ts";
import type { Sync } from "../../config/sync.ts";
import { groupBy } from "../../model/group.ts";
import { hasDeniedKey } from "../denied-keys.ts";
import { isLoosePart, type Lineage, linksOf } from "../versions/lineage.ts";
import type { Version } from "../versions/timelines.ts";

/**
 * The newest `count` versions, and the newest `count` that a rollback could use. Junk, refused deliveries and repeats of
 * one certificate therefore never push a good version out.
 */
export function keptVersions(sync: Sync, lineage: Lineage, all: Lineage[], count: number, now: number): Set<Version> {
  const { versions, states } = lineage;
  const remaining = versions.filter(({ isReadable, isRemovable }) => isReadable || isRemovable);
  const current = Math.max(
    remaining.findIndex(({ isCurrent }) => isCurrent),
    0,
  );
  const kept = new Set([
    ...remaining.slice(current, current + count),
    ...versions.filter((version) => states.get(version) === "pending"),
    ...(isLoosePart(sync, lineage)
      ? partsOfUsable(sync, lineage, all, count, now)
      : usableVersions(sync, lineage, count, now)),
  ]);
  // Without a mark, only the version that a rollback returned to shows that the ones after it were taken back.
  let needsEarlier = false;
  for (const version of lineage.state?.mark ? [] : versions) {
    const state = states.get(version);
    if (needsEarlier && state === "accepted") kept.add(version);
    if (state === "accepted") needsEarlier = false;
    else if (state === "taken_back" && kept.has(version)) needsEarlier = true;
  }
  return kept;
}

function usableVersions(sync: Sync, lineage: Lineage, count: number, now: number): Version[] {
  const { accepted, versionOf } = lineage;
  const isUsable = ({ leaf, stored, isCurrent }: Version) =>
    isCurrent || (!hasDeniedKey(sync, stored) && (!leaf || leaf.notAfter >= now));
  return [...accepted.flatMap((id) => versionOf.get(id) ?? []), ...unjudgedVersions(lineage)]
    .filter(isUsable)
    .slice(0, count);
}

/** In place, what is from before the first mark may well be good, and `--to` reaches it. The latest leaf comes first. */
function unjudgedVersions({ versions, states }: Lineage): Version[] {
  const unjudged = versions.filter((version) => version.id && states.get(version) === "unknown");
  const newestOfEach = [...groupBy(unjudged, ({ id = "" }) => [id]).values()].flatMap((same) => same.slice(0, 1));
  return newestOfEach.sort((a, b) => (a.leaf && b.leaf ? newestFirst(a.leaf, b.leaf) : 0));
}

/** The newest key or chain of each leaf that stays. */
function partsOfUsable(sync: Sync, part: Lineage, all: Lineage[], count: number, now: number): Version[] {
  // While a leaf's secret cannot be read, any of the parts may be needed.
  if (all.some((other) => other.fault && !isLoosePart(sync, other))) return part.versions;
  const wanted = new Set(all.flatMap((other) => usableVersions(sync, other, count, now)).flatMap(linksOf));
  return part.versions.filter(
    (version) => !version.isStaged && linksOf(version).filter((link) => wanted.delete(link)).length > 0,
  );
}
