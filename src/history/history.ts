import { distinct } from "../canon/certificates.ts";
import { label, secretKey } from "../config/references.ts";
import type { Sync } from "../config/sync.ts";
import { isoTime } from "../model/text.ts";
import type { PlannedSync } from "../plan/planned.ts";
import { compareBundles, compareSets, viewOfStored } from "../sync/decide/difference.ts";
import { hasDeniedKey, withKeysOfCertificates } from "../sync/denied-keys.ts";
import type { StoredValue } from "../sync/destinations/driver.ts";
import type { Engine } from "../sync/engine.ts";
import { findRegressions } from "../sync/guards/regressions.ts";
import { observe } from "../sync/read/observe.ts";
import type { BundleChanges, SetChanges } from "../sync/result.ts";
import { type Lineage, traceLineages, type VersionState } from "../sync/versions/lineage.ts";
import { heldIn, readTimelines, type Version } from "../sync/versions/timelines.ts";
import { hasPublicIssuer } from "../system/public-roots.ts";

export type DestinationHistory = ReturnType<typeof describeLineage>;
export type VersionReport = DestinationHistory["versions"][number];

/** Each destination's readable versions, newest first, with what became of each and what it changed. It shows no value. */
export async function readHistory(
  planned: PlannedSync,
  engine: Pick<Engine, "open" | "clock">,
): Promise<DestinationHistory[]> {
  const read = async (one: PlannedSync) =>
    traceLineages(one.sync, await readTimelines(await observe(one, engine.open, { skipSources: true }), engine));
  // A leaf and the CAs beside it are one delivery, so a version whose other half was refused was not accepted.
  const beside = planned.casBeside ?? planned.leafBeside;
  const others = beside ? await read(beside) : [];
  return (await read(planned)).map((lineage) => {
    const other = others.find(
      ({ destination }) => secretKey(destination.secret) === secretKey(lineage.destination.secret),
    );
    return describeLineage(planned.sync, other ? withRefusalsOf(other, lineage) : lineage);
  });
}

function withRefusalsOf(other: Lineage, lineage: Lineage): Lineage {
  const refused = new Set([...other.states].flatMap(([{ version }, state]) => (state === "refused" ? version : [])));
  const states = new Map(lineage.states);
  for (const [one, state] of states) {
    if (state === "accepted" && refused.has(one.version)) states.set(one, "refused");
  }
  return { ...lineage, states };
}

function describeLineage(sync: Sync, lineage: Lineage) {
  const { destination, hasHistory, hold, states } = lineage;
  const fault = lineage.fault ?? (hold?.state === "unknown" ? hold.fault : undefined);
  const held = heldIn(lineage);
  const certificates = lineage.versions.flatMap(({ material }) => material.certificates);
  const deniedKeys = withKeysOfCertificates(sync.deniedKeys, certificates);
  let lastLive: Version | undefined;
  const oldestFirst = lineage.versions.filter(({ content }) => content).reverse();
  const versions = oldestFirst.map((one) => {
    const traced = states.get(one) as VersionState;
    const state =
      traced === "refused" && lastLive && wasTakenBack(one, lastLive, lineage, sync) ? "taken_back" : traced;
    // A refused or staged version was replaced by nothing, so the next one is compared with what came before it.
    const changes = lastLive ? changesFrom(lastLive, one, sync) : null;
    if (state !== "refused" && state !== "staged" && state !== "pending") lastLive = one;
    return {
      version: one.version,
      current: one.isCurrent,
      state,
      held: one.id !== undefined && held.includes(one.id),
      pinned: one.version === destination.pin?.version,
      writtenAt: one.writtenAt === undefined ? null : isoTime(one.writtenAt),
      ...describeValue(one.stored),
      keyDenied: hasDeniedKey({ deniedKeys }, one.stored),
      changes,
    };
  });
  const secret = label(destination.secret);
  return {
    sync: sync.name,
    secret,
    hasHistory,
    code: fault?.code,
    message: fault?.message,
    versions: versions.reverse(),
  };
}

/**
 * In place, only a hold names what a rollback took back, and a renewal ends it. Such a version can still be recognised:
 * the guards let it follow the version before it, and yet older material came next.
 */
function wasTakenBack(
  version: Version,
  before: Version,
  { versions, states, state }: Lineage,
  { kind, maxRemoved }: Sync,
): boolean {
  if (!version.id || version.id === before.id || version.version === state?.mark?.record?.delivery) return false;
  const position = versions.indexOf(version);
  const next = versions.slice(0, position).findLast((one) => states.get(one) === "accepted");
  if (!next || !versions.slice(position).some(({ id }) => id === next.id)) return false;
  const options = { kind, maxRemoved, secret: "", now: version.writtenAt ?? 0, hasPublicIssuer };
  return findRegressions(before.material, version.material, options).length === 0;
}

function describeValue(stored: StoredValue[]) {
  const { leaf, key } = viewOfStored(stored);
  const [request] = stored.flatMap(({ material }) => material.requests);
  return {
    subject: (leaf ?? request)?.subject ?? null,
    sha256: leaf?.sha256 ?? null,
    issuer: leaf?.issuer ?? null,
    names: leaf?.names ?? [],
    notAfter: leaf ? isoTime(leaf.notAfter) : null,
    spkiSha256: key ?? request?.spkiSha256 ?? null,
    certificates: certificatesOf(stored).length,
    /** Why it could not be read whole. */
    problem: stored.find(({ refusal }) => refusal)?.refusal ?? null,
  };
}

function changesFrom(before: Version, after: Version, { kind }: Sync): SetChanges | BundleChanges | null {
  const [from, to] = [viewOfStored(before.stored), viewOfStored(after.stored)];
  const isEmpty = !certificatesOf(after.stored).length && !to.key && kind !== "csr";
  if (isEmpty || (before.id && !after.id)) return null;
  // A chain that is stored by itself has no leaf to compare, and is reported as a bundle is.
  const isListOfCas = kind === "bundle" || (kind === "certificate" && !to.leaf && !to.key);
  return isListOfCas
    ? compareBundles(certificatesOf(before.stored), certificatesOf(after.stored))
    : compareSets(from, to);
}

const certificatesOf = (stored: StoredValue[]) => distinct(stored.flatMap(({ material }) => material.certificates));
