// The safe order of a change of CA: trust both, switch the leaves, drop the old. These two guards keep it across syncs.
import type { Bundle, CertificateSet } from "../../canon/canonical.ts";
import { distinct, named } from "../../canon/certificates.ts";
import { buildChain } from "../../canon/chain.ts";
import { label, secretKey } from "../../config/references.ts";
import { type Destination, holdsPart, isKeptInPlace, type Sync } from "../../config/sync.ts";
import type { Certificate } from "../../model/material.ts";
import { listed } from "../../model/text.ts";
import type { Clock } from "../../system/clock.ts";
import { hasPublicIssuer } from "../../system/public-roots.ts";
import { type Decision, isWrite, type Wanted, type Write } from "../decide/decision.ts";
import { isDenied } from "../denied-keys.ts";
import type { Run } from "../engine.ts";
import type { Violation } from "../guards/guard.ts";
import { covers, haveSameIssuers, lostCas, type Path } from "./coverage.ts";
import {
  isOfOneSite,
  type StoredBundle,
  type StoredLeaf,
  surveyBundles,
  surveyEndpoints,
  surveyLeaves,
} from "./survey.ts";

const OVERLAP = "If the bundle's source only ever shows the current CA, set `overlapHours` on the bundle's sync.";

/** Gives each write that would break the order. */
export async function rotationViolations(
  run: Run,
  { canonical }: Wanted,
  decisions: Decision[],
): Promise<Map<Destination, Violation>> {
  const { bundles, leaves, unlisted } = run.planned.peers;
  const changes = decisions
    .filter(isWrite)
    .filter(({ change }) => change.reason === "created" || change.reason === "rotated");
  if (canonical.kind === "certificate" && (bundles.length || unlisted.length) && changes.length) {
    const violation = await notYetTrusted(run, canonical, changes);
    return new Map(violation && changes.map(({ destination }) => [destination, violation]));
  }
  if (canonical.kind !== "bundle" || !(leaves.length || unlisted.length)) return new Map();
  return caInUse(run, canonical, [...changes, ...decisions.filter((one) => isShrinking(one, run.planned.sync))]);
}

/** A swapped root also shrinks its bundle, but `ca_in_use` says more. In place it would keep a mistake waiting. */
const isShrinking = (decision: Decision, sync: Sync): boolean =>
  decision.action === "refuse" && decision.fault.code === "would_shrink" && !isKeptInPlace(sync, decision.destination);

async function notYetTrusted(run: Run, set: CertificateSet, writes: Write[]): Promise<Violation | undefined> {
  const { sync } = run.planned;
  const next: Path = [set.leaf, ...set.chain()];
  const stored = storedPaths(set, writes);
  if (!stored || (stored.length && stored.every((path) => haveSameIssuers(path, next, set.root)))) return undefined;
  const hasSameRoot = stored.every((path) => set.root && covers([set.root], path));

  for (const bundle of await surveyBundles(run)) {
    if (!concerns(bundle, stored, next, hasSameRoot) || (bundle.isOfOneSite && isPublic(next))) continue;
    const name = `the bundle "${bundle.sync.name}"`;
    const lacking = lackingCopies(bundle, sync, next);
    if (lacking.length) {
      const fix = covers(bundle.source ?? [], next)
        ? "It is written once every copy has that CA, so fix whatever holds the bundle back."
        : "Add that CA to the bundle's source.";
      const message = `${named(set.leaf)} comes from "${next.at(-1)?.issuer}", which ${name} does not trust yet in ${listed(lacking)}. ${fix} ${OVERLAP}`;
      return { code: "not_yet_trusted", message };
    }
    // On a first write the command may be waiting for this very leaf, as a rollout does.
    if (stored.length && (await run.listener.owesCommand?.(bundle.sync.name))) {
      const message = `${named(set.leaf)} waits for ${name}, whose \`command\` has not yet succeeded since it was written. Fix that command.`;
      return { code: "not_yet_trusted", message };
    }
  }
  return undefined;
}

/** Sites that each keep a public CA's root beside their own leaf do not depend on each other's copies of it. */
const isPublic = (path: Path): boolean => path.some(hasPublicIssuer);

/** What the writes replace. It is empty for a first write, and undefined where they change only the key. */
function storedPaths({ leaf, chain }: CertificateSet, writes: Write[]): Path[] | undefined {
  const ofCertificates = writes.filter(({ destination: to }) => holdsPart(to, "leaf") || holdsPart(to, "chain"));
  if (!ofCertificates.length) return undefined;
  const values = ofCertificates.flatMap(({ stored }) => stored);
  const pool = distinct([...values.flatMap(({ material }) => material.certificates), ...chain()]);
  const leaves = distinct(values.flatMap((value) => value.leaf ?? []));
  if (leaves.length || !values.length) return leaves.map((one) => [one, ...buildChain(one, pool)]);
  // Only a chain that is stored by itself changes.
  return [[leaf, ...values.flatMap(({ material }) => material.certificates)]];
}

/** Whether the bundle's readers may stop accepting this sync's leaf. */
function concerns(bundle: StoredBundle, stored: Path[], next: Path, hasSameRoot: boolean): boolean {
  if (bundle.sync.allow.includes("ca_in_use")) return false;
  const { source, copies } = bundle;
  const known = distinct([...(source ?? []), ...copies.flatMap(({ cas = [] }) => cas)]);
  const relied = known.filter((ca) => stored.some((path) => covers([ca], path)));
  // Whatever trusts the stored leaf trusts its successor too.
  if (relied.length && relied.every((ca) => covers([ca], next))) return false;
  if (relied.length || covers(source ?? [], next)) return true;
  // Nothing of it could be read, so it may well be about these leaves.
  return !known.length && (!source || copies.some(({ cas }) => !cas)) && !hasSameRoot;
}

function lackingCopies({ sync: bundle, source, copies }: StoredBundle, sync: Sync, next: Path): string[] {
  if (!source && !copies.length) return ["its matches (not listed)"];
  return copies.flatMap(({ destination, cas }) => {
    if (!cas) return `${label(destination.secret)} (cannot be read)`;
    const changesWithLeaf = isBesideLeaf(bundle, destination, sync) && covers(source ?? [], next);
    return covers(cas, next) || changesWithLeaf ? [] : label(destination.secret);
  });
}

/** A job replaces a leaf and the CAs in another field of its secret in one write, so neither can go first. */
function isBesideLeaf(bundle: Sync, copy: Destination, sync: Sync): boolean {
  const isSameSecret = (destination: Destination) => secretKey(destination.secret) === secretKey(copy.secret);
  return isKeptInPlace(bundle, copy) && sync.to.some((one) => isSameSecret(one) && isKeptInPlace(sync, one));
}

async function caInUse(run: Run, { certificates }: Bundle, writes: Decision[]) {
  const { sync } = run.planned;
  const now = run.engine.clock.now();
  const losses = writes.flatMap(({ destination, stored }) => {
    const cas = stored.flatMap(({ material }) => material.certificates);
    const lost = lostCas(cas, certificates, now).filter((ca) => !isDenied(ca, sync.deniedKeys));
    return lost.length ? { destination, lost } : [];
  });
  const violations = new Map<Destination, Violation>();
  if (!losses.length) return violations;

  const allLost = distinct(losses.flatMap(({ lost }) => lost));
  const all = await surveyLeaves(run);
  const leaves = isOfOneSite(run.planned) ? all.filter(({ path }) => !path || !isPublic(path)) : all;
  const users = await usersOf(allLost, certificates, leaves, run.engine.clock);
  for (const { destination, lost } of losses) {
    const needing = users.filter(
      ({ path, sync: other }) => (!path || covers(lost, path)) && !isBesideLeaf(sync, destination, other),
    );
    if (!needing.length) continue;
    const used = lost.filter((ca) => needing.some(({ path }) => !path || covers([ca], path)));
    const message =
      `the bundle would lose ${listed(used.map(({ subject }) => `"${subject}"`))}, which ${describeLeaves(needing)} may still need. ` +
      `Keep both CAs in the source until those are renewed. ${OVERLAP}`;
    violations.set(destination, { code: "ca_in_use", message });
  }
  return violations;
}

/** The leaves that only the `lost` CAs cover, and those that cannot be read. Endpoints are asked once no stored leaf does. */
export async function usersOf(lost: Certificate[], remaining: Certificate[], leaves: StoredLeaf[], clock: Clock) {
  const now = clock.now();
  const isUser = ({ path }: StoredLeaf) =>
    !path || ((path[0]?.notAfter ?? 0) >= now && covers(lost, path) && !covers(remaining, path));
  const stored = leaves.filter(isUser);
  const served = leaves.filter(({ sync, path }) => sync.serves.length && path && covers(remaining, path));
  const isEachInUse = lost.every((ca) => stored.some(({ path }) => !path || covers([ca], path)));
  return isEachInUse ? stored : [...stored, ...(await surveyEndpoints(served, clock)).filter(isUser)];
}

export const placeOf = ({ place, path }: StoredLeaf): string => (path ? place : `${place} (cannot be read)`);

const describeLeaves = (leaves: StoredLeaf[]): string => listed([...new Set(leaves.map(placeOf))], 10);
