// A bundle's copies are the only record of the CAs that have left its source. When they are deleted, a write looks
// like a first one, and could drop a root that stored leaves still need.
import { distinct, isSelfSigned } from "../../canon/certificates.ts";
import { type Destination, haveCommonSource } from "../../config/sync.ts";
import { isLogged } from "../../decode/x509/extensions.ts";
import { isFault } from "../../model/fault.ts";
import type { Certificate } from "../../model/material.ts";
import { listed } from "../../model/text.ts";
import { type Decision, isShrinking, isWrite, type Wanted } from "../decide/decision.ts";
import { isDenied } from "../denied-keys.ts";
import type { Run } from "../engine.ts";
import type { Violation } from "../guards/guard.ts";
import { valuesOfVersions } from "../read/earlier-versions.ts";
import type { Observation } from "../read/observe.ts";
import { covers, lostCas } from "./coverage.ts";
import { bundleOf, type StoredLeaf, surveyBundles, surveyLeaves } from "./survey.ts";
import { describeLeaves, isPublic, usersOf } from "./users.ts";

type Observed = Pick<Observation, "destinations" | "passwords">;

/**
 * What the bundle contained, from its destinations' history or else from another bundle of the same source. A root that
 * only a leaf brings along is never taken, since whoever delivers a leaf could then add a CA to the bundle.
 */
export async function casOfDeletedCopies(
  run: Run,
  { destinations, passwords }: Observed,
  { material }: Wanted,
): Promise<Certificate[]> {
  const { engine, planned } = run;
  const options = { passwords, leafIsCa: false, now: engine.clock.now() };
  for (const { state } of destinations) {
    for await (const values of isFault(state) ? [] : valuesOfVersions(state, options, engine.open)) {
      if (!values) break;
      const cas = values.flatMap(({ foreign, refusal, material: stored }) =>
        foreign || refusal ? [] : stored.certificates,
      );
      if (cas.length) return distinct(cas);
    }
  }
  for (const other of planned.peers.bundles) {
    if (other === planned || other.leavesBeside || !haveCommonSource(other.sync, planned.sync)) continue;
    const { source = [], copies } = await bundleOf(other, run);
    // It may read another field, or exclude other files.
    if (hashesOf(source) !== hashesOf(material.certificates)) continue;
    const [first, ...rest] = copies.flatMap(({ cas }) => (cas?.length ? [cas] : []));
    // A namespace's owner can put any CA into its copy.
    if (first) return first.filter(({ sha256 }) => rest.every((cas) => cas.some((ca) => ca.sha256 === sha256)));
  }
  return [];
}

const hashesOf = (cas: Certificate[]): string => [...new Set(cas.map(({ sha256 }) => sha256))].sort().join();

/** `ca_in_use` for the destinations that have no bundle. `found` has the violations of the others. */
export async function checkMissingCopies(
  run: Run,
  observed: Observed,
  wanted: Wanted,
  decisions: Decision[],
  found: ReadonlyMap<Destination, Violation>,
): Promise<[Destination, Violation][]> {
  const { sync, peers, leavesBeside } = run.planned;
  const { canonical } = wanted;
  const hasCas = ({ action, stored }: Decision) =>
    action === "keep" || stored.some(({ foreign, material }) => !foreign && material.certificates.length > 0);
  const missing = decisions.filter((decision) => (isWrite(decision) || isShrinking(decision)) && !hasCas(decision));
  const hasLeaves = peers.entries.concat(peers.syncs).some(({ kind }) => kind === "certificate");
  if (canonical.kind !== "bundle" || !missing.length || !hasLeaves || leavesBeside) return [];
  if (sync.allow.includes("ca_in_use")) return [];

  const violation = decisions.some(hasCas)
    ? [...found.values()].find(({ code }) => code === "ca_in_use")
    : await whyIncomplete(run, observed, wanted, canonical.certificates);
  return violation ? missing.map(({ destination }) => [destination, violation]) : [];
}

async function whyIncomplete(
  run: Run,
  observed: Observed,
  wanted: Wanted,
  next: Certificate[],
): Promise<Violation | undefined> {
  const { sync } = run.planned;
  const earlier = await casOfDeletedCopies(run, observed, wanted);
  if (earlier.length) {
    const lost = lostCas(earlier, next, run.engine.clock.now()).filter((ca) => !isDenied(ca, sync.deniedKeys));
    const users = lost.length ? await usersOf(lost, next, await surveyLeaves(run), run) : [];
    if (!users.length) return undefined;
    const message =
      `the bundle would come back without ${listed(lost.map(({ subject }) => `"${subject}"`))}, which ${describeLeaves(users)} may still need. ` +
      "Put that back into the source, or set `overlapHours`.";
    return { code: "ca_in_use", message };
  }
  // Only with `overlapHours` is it usual for a bundle to have CAs that its source lacks.
  const uncovered = sync.overlapHours === undefined ? [] : await leavesWithoutBundle(run, next);
  if (!uncovered.length) return undefined;
  const message =
    `no copy of the bundle is left, and its source does not cover ${describeLeaves(uncovered)}. ` +
    "If the bundle is to trust those leaves, add a file with their root to `from` for one pass.";
  return { code: "ca_in_use", message };
}

/** The valid leaves of a private CA that neither these CAs nor the source of another bundle cover. */
async function leavesWithoutBundle(run: Run, cas: Certificate[]): Promise<StoredLeaf[]> {
  const leaves = (await surveyLeaves(run)).filter(({ path }) => !path || !covers(cas, path));
  const ofOthers = leaves.length ? (await surveyBundles(run)).flatMap(({ source = [] }) => source) : [];
  return leaves.filter(({ path = [] }) => {
    const [leaf] = path;
    if (!leaf) return true;
    const needsNoBundle = isSelfSigned(leaf) || isLogged(leaf) || isPublic(path);
    return leaf.notAfter >= run.engine.clock.now() && !needsNoBundle && !covers(ofOthers, path);
  });
}
