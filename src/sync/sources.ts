// Finds the material that a sync's sources ask for. What they leave open is taken from what is stored, or fetched.
import { isSelfSigned } from "../canon/certificates.ts";
import { leafCandidates, pickLeaf } from "../canon/leaf.ts";
import type { HostList } from "../config/hosts.ts";
import { hasPart, type Sync } from "../config/sync.ts";
import { type Fault, isFault, toFault } from "../model/fault.ts";
import type { Certificate } from "../model/material.ts";
import type { Wanted } from "./decide/decision.ts";
import { type Decoded, decodeInputs, findWanted } from "./decide/wanted.ts";
import { isDistrusted } from "./denied-keys.ts";
import type { StoredValue } from "./destinations/driver.ts";
import { driverOf, storedValuesOf } from "./destinations/drivers.ts";
import type { Run } from "./engine.ts";
import { replacementOf } from "./in-place/delivery.ts";
import { findMissingIssuers } from "./issuers/missing-issuers.ts";
import type { Observation } from "./read/observe.ts";
import { refuseRevoked } from "./revocation.ts";
import { casOfOtherLeaves } from "./rotation/beside-leaf.ts";
import { rootToReuse } from "./rotation/coverage.ts";
import { withOverlap } from "./rotation/overlap.ts";

export async function wantedIn(run: Run, observation: Observation): Promise<Wanted | Fault> {
  let { sync } = run.planned;
  const now = run.engine.clock.now();
  const { rollback } = run.options;
  const earlier = rollback?.cas?.get(sync.name) ?? rollback?.material;
  let decoded = await decodeInputs(sync, observation, earlier);
  await completeSnapshots(observation, decoded);
  if (isFault(decoded)) return decoded;

  if (!rollback && hasBothKeyTypes(sync, decoded)) {
    const storedKeyType = keyTypeOf(await allStored(observation, now));
    decoded = { ...decoded, storedKeyType };
    sync = { ...sync, keyType: await deliveredKeyType(observation, storedKeyType, now) };
  }
  if (!rollback && mayFetchIssuers(sync, decoded)) {
    decoded = await withFetchedIssuers(run, sync, observation, decoded, now).catch(toFault);
    if (isFault(decoded)) return decoded;
  }
  let wanted = findWanted(sync, decoded, now);
  if (isFault(wanted)) return wanted;

  if (sync.overlapHours !== undefined) {
    wanted = await withOverlap(run, observation, wanted).catch(toFault);
  } else if (run.planned.leavesBeside) {
    const kept = await casToKeepBesideLeaf(run, observation, wanted.material.certificates);
    if (kept.length) wanted = findWanted(sync, withCertificates(decoded, kept), now);
  } else if (needsRoot(sync) && wanted.canonical.kind === "certificate" && !wanted.canonical.root) {
    // CAs often deliver a renewal without its root. A stored root serves if the new chain leads to it.
    const roots = certificatesIn(await allStored(observation, now)).filter((one) => one.isCa && isSelfSigned(one));
    wanted = findWanted(sync, withCertificates(decoded, roots), now);
  }
  return refuseRevoked(run, wanted);
}

async function casToKeepBesideLeaf(run: Run, observation: Observation, next: Certificate[]): Promise<Certificate[]> {
  const isShared = (run.planned.leavesBeside?.length ?? 0) > 1;
  if (!isShared && next.some(isSelfSigned)) return [];
  const stored = certificatesIn(await allStored(observation, run.engine.clock.now()));
  const root = run.options.rollback ? [] : rootToReuse(stored, next);
  return isShared ? [...root, ...(await casOfOtherLeaves(run, stored, [...next, ...root]))] : root;
}

/** A prefetch from ACM gives only hashes. Where they are those of the source's certificates, that saves a call. */
async function completeSnapshots({ destinations, reader }: Observation, decoded: Decoded | Fault): Promise<void> {
  for (const input of destinations) {
    const { state } = input;
    if (isFault(state) || state.snapshot.state === "absent" || !state.snapshot.complete) continue;
    const known = isFault(decoded) ? [] : decoded.material.certificates.map(({ der }) => der);
    try {
      state.snapshot = await reader.complete(state.destination.secret, state.snapshot, known);
    } catch (error) {
      input.state = toFault(error);
    }
  }
}

async function allStored({ destinations, passwords }: Observation, now: number, leafIsCa = false) {
  const values: StoredValue[] = [];
  for (const input of destinations) values.push(...(await storedValuesOf(input, { passwords, leafIsCa, now })));
  return values;
}

const certificatesIn = (values: StoredValue[]): Certificate[] =>
  values.flatMap(({ material }) => material.certificates);

/** What the source marks as distrusted does not come back from elsewhere. */
function withCertificates(decoded: Decoded, more: Certificate[]): Decoded {
  const { material } = decoded;
  const trusted = more.filter((one) => !isDistrusted(one, material));
  return { ...decoded, material: { ...material, certificates: [...material.certificates, ...trusted] } };
}

const needsRoot = ({ to }: Sync): boolean =>
  to.some((one) => hasPart(one, "root") || (one.includeRoot && hasPart(one, "chain")));

function hasBothKeyTypes({ kind, keyType }: Sync, { material }: Decoded): boolean {
  const hasLeafOf = (type: string) => material.certificates.some((one) => !one.isCa && one.keyType === type);
  return kind === "certificate" && !keyType && hasLeafOf("rsa") && hasLeafOf("ec");
}

/** That of the first stored leaf or lone key. An algorithm is named like "RSA 2048" or "EC P-256". */
function keyTypeOf(stored: StoredValue[]): string | undefined {
  const [first] = stored.filter(({ foreign }) => !foreign).flatMap(({ leaf, material }) => leaf ?? material.keys);
  return first?.keyAlgorithm.split(" ")[0]?.toLowerCase();
}

/** In place, a job may have replaced the leaf in one field and not in another. Its new type then counts, and not the old. */
async function deliveredKeyType({ destinations, passwords }: Observation, stored: string | undefined, now: number) {
  for (const { state } of destinations) {
    if (isFault(state) || !state.mark?.accepted) continue;
    const snapshot = replacementOf(state) ?? state.snapshot;
    const values = await driverOf(state.destination).inspect(
      { ...state, snapshot },
      { passwords, leafIsCa: false, now },
    );
    for (const { material } of values) {
      const types = leafCandidates(material).map(({ keyType }) => keyType);
      const [type] = types;
      if ((type === "rsa" || type === "ec") && !types.includes(stored ?? type)) return type;
    }
  }
  return undefined;
}

function mayFetchIssuers(sync: Sync, { material, trust }: Decoded): boolean {
  if (!sync.fetchIssuers || !material.certificates.length) return false;
  return Boolean(trust) || needsRoot(sync) || sync.to.some((one) => hasPart(one, "chain"));
}

/** A chain that is stored for the same leaf saves the fetch, unless the run is forced. */
async function withFetchedIssuers(
  run: Run,
  sync: Sync,
  observation: Observation,
  decoded: Decoded,
  now: number,
): Promise<Decoded> {
  const { material, trust, storedKeyType } = decoded;
  const { leaf } = pickLeaf(material, { select: sync.select, keyType: sync.keyType, storedKeyType, now });
  const stored = async () => issuersStoredFor(leaf, await allStored(observation, now, leaf.isCa));
  const fetched = await findMissingIssuers({
    leaf,
    certificates: material.certificates,
    trust,
    hosts: sync.fetchIssuers as HostList,
    needsRoot: needsRoot(sync),
    stored: run.options.force ? undefined : stored,
    downloads: run.engine.issuerDownloads,
    clock: run.engine.clock,
  });
  return withCertificates(decoded, fetched);
}

function issuersStoredFor(leaf: Certificate, values: StoredValue[]): Certificate[] {
  const hasThisLeaf = (value: StoredValue) => value.leaf?.sha256 === leaf.sha256;
  // A chain that is stored by itself belongs to the leaf in another part of the set.
  if (values.some((value) => value.leaf) && !values.some(hasThisLeaf)) return [];
  const own = values.filter((value) => !value.leaf || hasThisLeaf(value));
  return certificatesIn(own).filter(({ sha256 }) => sha256 !== leaf.sha256);
}
