// Checks new and stored leaves against the revocation lists in a sync's sources, and those that `checkRevocation` allows.
import { isSelfSigned, named } from "../canon/certificates.ts";
import { buildChain } from "../canon/chain.ts";
import {
  describeRevocation,
  findRevoked,
  issuerOf,
  issuersFor,
  type Revocation,
  revokedAt,
  revokedRefusal,
  unverifiedLists,
  whyNoProof,
} from "../canon/revocation.ts";
import { label } from "../config/references.ts";
import type { Destination } from "../config/sync.ts";
import { crlPointsOf } from "../decode/x509/extensions.ts";
import { type Fault, isFault, refused, toFault } from "../model/fault.ts";
import { groupBy } from "../model/group.ts";
import type { Certificate, Material, RawCrl } from "../model/material.ts";
import { listed } from "../model/text.ts";
import { type Decision, isWrite, type Wanted } from "./decide/decision.ts";
import { decodeInputs } from "./decide/wanted.ts";
import { storedValuesOf } from "./destinations/drivers.ts";
import type { Run } from "./engine.ts";
import { listedUrls } from "./issuers/addresses.ts";
import { type Observation, observe } from "./read/observe.ts";
import type { Warning } from "./result.ts";

interface Status {
  revocation?: Revocation;
  /** Why a list that should have been fetched proves nothing. */
  unknown?: string;
  /** When a fetched list is due. */
  dueAt?: number;
}

/** Turns new material into a refusal if it is revoked, or if writing it would drop a revocation list. */
export async function refuseRevoked(run: Run, wanted: Wanted | Fault): Promise<Wanted | Fault> {
  if (isFault(wanted)) return wanted;
  const { canonical, material } = wanted;
  if (canonical.kind === "bundle") return whyCrlWouldBeLost(run, material) ?? wanted;
  if (canonical.kind !== "certificate") return wanted;

  // A rollback's material comes from history, but the list that revokes it lies in the source.
  const source = run.options.rollback ? await readSource(run, await observe(run.planned, run.engine.open)) : material;
  if (!source?.crls && !run.planned.sync.checkRevocation) return wanted;
  const pool = [...issuersFor(canonical, material), ...(source?.certificates ?? [])];
  const { revocation } = await statusOf(run, [canonical.leaf, ...canonical.chain()], pool, source?.crls);
  return revocation ? toFault(revokedRefusal(revocation)) : wanted;
}

/** Envoy and others read the revocation lists in a bundle's PEM, and without them let revoked clients in. */
function whyCrlWouldBeLost({ planned, options }: Run, { crls = [], certificates }: Material): Fault | undefined {
  const lost = crls.find(({ pemFile }) => certificates.some(({ file }) => file === pemFile));
  if (!lost || options.force || planned.sync.allow.includes("would_lose_material")) return undefined;
  return refused(
    "would_lose_material",
    `${lost.place} is a revocation list (X509 CRL), which a bundle has no place for, so its readers would accept revoked ` +
      "certificates. Deliver the list to them by itself, or add would_lose_material to `allow`.",
  );
}

/** All that the sources and `trust` contain, whatever becomes of it. */
async function readSource({ planned }: Run, observation: Observation): Promise<Material | undefined> {
  const decoded = await decodeInputs(planned.sync, observation);
  if (isFault(decoded)) return undefined;
  return { ...decoded.material, certificates: [...decoded.material.certificates, ...(decoded.trust ?? [])] };
}

async function statusOf(run: Run, path: Certificate[], pool: Certificate[], crls: RawCrl[] = []): Promise<Status> {
  const { clock, issuerDownloads } = run.engine;
  const hosts = run.planned.sync.checkRevocation;
  const [leaf] = path as [Certificate];
  const revocation = findRevoked(path, pool, crls, clock.now());
  if (revocation || !hosts || isSelfSigned(leaf) || leaf.notAfter < clock.now()) return { revocation };

  // A leaf with a short life need not name a list.
  const points = crlPointsOf(leaf);
  if (!points.length) return {};
  const urls = listedUrls(points, hosts);
  if (!urls.length)
    return { unknown: `its list is at ${listed(points)}, which is not on a host in \`checkRevocation\`` };
  const issuer = issuerOf(leaf, pool);
  if (!issuer) return { unknown: `its issuer "${leaf.issuer}" is not in the source, so no list can be verified` };

  const failures: string[] = [];
  let retryAt = Number.POSITIVE_INFINITY;
  for (const url of urls) {
    const { crl, failure, dueAt } = await issuerDownloads.crls.get({ url, hosts, leaf, issuer });
    const at = crl && revokedAt(crl, leaf, clock.now());
    if (at !== undefined) return { revocation: { certificate: leaf, revokedAt: at, place: url.host }, dueAt };
    const doubt = crl && whyNoProof(crl, leaf, clock.now());
    if (!failure && !doubt) return { dueAt };
    failures.push(`${url.host} ${failure ?? `gave a list that ${doubt}`}`);
    retryAt = Math.min(retryAt, dueAt);
  }
  return { unknown: failures.join(", and "), dueAt: retryAt };
}

interface CheckedLeaf extends Status {
  leaf: Certificate;
  /** Those that have it stored. */
  destinations: Destination[];
  isNew: boolean;
}

/** The status of the new leaf and of each stored one. Empty where there is no list to go by. */
export async function checkLeaves(run: Run, observation: Observation, wanted: Wanted | Fault): Promise<CheckedLeaf[]> {
  const { kind, checkRevocation } = run.planned.sync;
  if (kind !== "certificate") return [];
  // A source that is refused may still have a list that revokes the stored leaf.
  const material = isFault(wanted) ? await readSource(run, observation) : wanted.material;
  if (!checkRevocation && !material?.crls) return [];
  const set = !isFault(wanted) && wanted.canonical.kind === "certificate" ? wanted.canonical : undefined;

  const options = { passwords: observation.passwords, leafIsCa: Boolean(set?.leaf.isCa), now: run.engine.clock.now() };
  const pool = [...(material?.certificates ?? []), ...(set?.root ? [set.root] : [])];
  const found: { leaf: Certificate; destination?: Destination }[] = set ? [{ leaf: set.leaf }] : [];
  for (const input of observation.destinations) {
    for (const value of await storedValuesOf(input, options)) {
      pool.push(...value.material.certificates);
      if (value.leaf && !value.foreign) found.push({ leaf: value.leaf, destination: input.destination });
    }
  }

  const checked: CheckedLeaf[] = [];
  for (const copies of groupBy(found, ({ leaf }) => [leaf.sha256]).values()) {
    const { leaf } = copies[0] as (typeof found)[number];
    const isNew = leaf === set?.leaf;
    const path = [leaf, ...(set && isNew ? set.chain() : buildChain(leaf, pool))];
    const destinations = copies.flatMap(({ destination }) => destination ?? []);
    checked.push({ leaf, isNew, destinations, ...(await statusOf(run, path, pool, material?.crls)) });
  }
  return checked;
}

/** A stored leaf that this run replaces is no longer a problem. */
export function revocationWarnings(
  run: Run,
  checked: CheckedLeaf[],
  wanted: Wanted | Fault,
  decisions: Decision[],
): Warning[] {
  const warnings: Warning[] = [];
  const isSettled = (one: Decision) => isWrite(one) && !run.options.dryRun;
  const settled = new Set(checked.length ? decisions.filter(isSettled).map(({ destination }) => destination) : []);
  for (const { leaf, destinations, isNew, revocation, unknown } of checked) {
    const secrets = [...new Set(destinations.filter((one) => !settled.has(one)).map(({ secret }) => label(secret)))];
    if (revocation && secrets.length) {
      const message = `${listed(secrets)} must be renewed: ${describeRevocation(revocation)}. Have a new certificate issued, for a new key.`;
      warnings.push({ code: "revoked", message, secrets });
    } else if (unknown && (isNew || secrets.length)) {
      const message = `it is not known whether ${named(leaf)} is revoked: ${unknown}. Renewals go on meanwhile.`;
      warnings.push({ code: "revocation_unknown", message });
    }
  }

  if (isFault(wanted) || wanted.canonical.kind !== "certificate" || !wanted.material.crls) return warnings;
  const unverified = unverifiedLists(wanted.canonical, wanted.material);
  if (!unverified.length) return warnings;
  const message = `the revocation list in ${listed(unverified)} is damaged, or its CA is not in the source or did not sign it. Add that CA, or replace the list.`;
  return [...warnings, { code: "revocation_unknown", message }];
}
