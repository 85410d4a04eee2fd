import { distinct } from "../canon/certificates.ts";
import { label, secretKey } from "../config/references.ts";
import type { Sync } from "../config/sync.ts";
import { NO_MATERIAL } from "../inspect/value.ts";
import { isoTime } from "../model/text.ts";
import type { PlannedSync } from "../plan/planned.ts";
import { compareBundles, compareSets, viewOfStored } from "../sync/decide/difference.ts";
import { hasDeniedKey, withKeysOfCertificates } from "../sync/denied-keys.ts";
import type { StoredValue } from "../sync/destinations/driver.ts";
import type { Engine } from "../sync/engine.ts";
import { hasMaterial } from "../sync/guards/extras.ts";
import { droppedUsages } from "../sync/guards/leaf.ts";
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
  const others = (await Promise.all((planned.casBeside ?? planned.leavesBeside ?? []).map(read))).flat();
  return (await read(planned)).map((lineage) => {
    const beside = others.filter(
      ({ destination }) => secretKey(destination.secret) === secretKey(lineage.destination.secret),
    );
    return describeLineage(planned.sync, beside.reduce(withRefusalsOf, lineage), engine.clock.now());
  });
}

function withRefusalsOf(lineage: Lineage, other: Lineage): Lineage {
  const refused = new Set([...other.states].flatMap(([{ version }, state]) => (state === "refused" ? version : [])));
  const states = new Map(lineage.states);
  for (const [one, state] of states) {
    if (state === "accepted" && refused.has(one.version)) states.set(one, "refused");
  }
  return { ...lineage, states };
}

function describeLineage(sync: Sync, lineage: Lineage, now: number) {
  const { destination, hasHistory, hold, states } = lineage;
  const fault = lineage.fault ?? (hold?.state === "unknown" ? hold.fault : undefined);
  const held = heldIn(lineage);
  const certificates = lineage.versions.flatMap(({ material }) => material.certificates);
  const deniedKeys = withKeysOfCertificates(sync.deniedKeys, certificates);
  let lastLive: Version | undefined;
  let lastState: VersionState | undefined;
  const oldestFirst = lineage.versions.filter(({ content }) => content).reverse();
  const versions = oldestFirst.map((one) => {
    const traced = states.get(one) as VersionState;
    const refusal = traced === "refused" ? whyRefused(one, lastLive, sync, now) : undefined;
    const state = traced === "refused" && !refusal ? fateOf(one, lastLive, lastState, lineage) : traced;
    const usagesDropped = lastLive?.leaf && one.leaf ? droppedUsages(lastLive.leaf, one.leaf) : [];
    // A refused or staged version was replaced by nothing, so the next one is compared with what came before it.
    const changes = lastLive ? changesFrom(lastLive, one, sync) : null;
    if (traced === "unknown" || state === "accepted" || state === "taken_back") [lastLive, lastState] = [one, state];
    return {
      version: one.version,
      current: one.isCurrent,
      state,
      refusal: refusal ?? null,
      held: one.id !== undefined && held.includes(one.id),
      pinned: one.version === destination.pin?.version,
      writtenAt: one.writtenAt === undefined ? null : isoTime(one.writtenAt),
      ...describeValue(one.stored),
      keyDenied: hasDeniedKey({ deniedKeys }, one.stored),
      changes,
      usagesDropped,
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

/** No store keeps the cause, so the version is judged again. One that lay outside the secret, as in a CA rotation, does not show. */
function whyRefused(version: Version, before: Version | undefined, { kind, maxRemoved, allow }: Sync, now: number) {
  const { stored, material, writtenAt = now } = version;
  const damage = stored.find(({ refusal }) => refusal)?.refusal;
  if (damage) return { code: damage, message: "it cannot be read whole" };
  const foreign = stored.find((value) => value.foreign && hasMaterial(value))?.foreign;
  if (foreign) return { code: "foreign_content", message: `it contains ${foreign}` };
  if (!stored.some(hasMaterial)) return { code: "no_material", message: "it contains no certificate material" };
  const options = { kind, maxRemoved, secret: "the accepted version", now: writtenAt, hasPublicIssuer };
  const regressions = findRegressions(before?.material ?? NO_MATERIAL, material, options);
  const first = regressions.find(({ code }) => !allow.some((lifted) => lifted === code));
  return first && { code: first.code, message: first.message };
}

/** What became of a version in place that is not accepted, although the guards find nothing wrong with it. */
function fateOf(
  version: Version,
  before: Version | undefined,
  stateBefore: VersionState | undefined,
  lineage: Lineage,
): VersionState {
  // A restore of some material shares its fate.
  if (version.id && version.id === before?.id) return stateBefore === "taken_back" ? "taken_back" : "refused";
  if (wasOverwritten(version, lineage)) return "unknown";
  return wasTakenBack(version, before, lineage) ? "taken_back" : "refused";
}

/**
 * In place, only a hold names what a rollback took back, and a renewal ends it. Such a version can still be recognised:
 * the guards let it follow the version before it, and yet older material came next.
 */
function wasTakenBack(version: Version, before: Version | undefined, lineage: Lineage): boolean {
  const { versions, states, state, accepted } = lineage;
  if (!version.id || !before || accepted.includes(version.id)) return false;
  const refused = versions.find((one) => one.version === state?.mark?.record?.delivery);
  if (version.id === refused?.id) return false;
  const position = versions.indexOf(version);
  const next = versions.slice(0, position).findLast((one) => states.get(one) === "accepted");
  return next !== undefined && versions.slice(position).some(({ id }) => id === next.id);
}

/** A job's error page came next, and its undo brought back other material. So no pass had accepted this version. */
function wasOverwritten(version: Version, { versions }: Lineage): boolean {
  const later = versions.slice(0, versions.indexOf(version));
  return later.length > 0 && !later.at(-1)?.id && later.findLast(({ id }) => id)?.id !== version.id;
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
  const [from, to] = [viewOf(before), viewOf(after)];
  const isEmpty = !certificatesOf(after.stored).length && !to.key && kind !== "csr";
  if (isEmpty || (before.id && !after.id)) return null;
  // A chain that is stored by itself has no leaf to compare, and is reported as a bundle is.
  const isListOfCas = kind === "bundle" || (kind === "certificate" && !to.leaf && !to.key);
  return isListOfCas
    ? compareBundles(certificatesOf(before.stored), certificatesOf(after.stored))
    : compareSets(from, to);
}

/** A job may have stored a leaf with another key than its own. */
function viewOf({ stored, material: { keys } }: Version) {
  const view = viewOfStored(stored);
  return keys.length === 1 ? { ...view, key: keys[0]?.spkiSha256 } : view;
}

const certificatesOf = (stored: StoredValue[]) => distinct(stored.flatMap(({ material }) => material.certificates));
