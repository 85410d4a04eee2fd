// A secret in place may have a field of CAs beside its leaf, each kept by a sync of its own. A job replaces both in one
// write, so the leaf is judged first, and the CAs must then go on fitting whichever leaf was accepted.
import type { Bundle } from "../../canon/canonical.ts";
import { isIssuedBy, isSelfSigned, named } from "../../canon/certificates.ts";
import { label } from "../../config/references.ts";
import type { Certificate } from "../../model/material.ts";
import { counted } from "../../model/text.ts";
import type { Decision } from "../decide/decision.ts";
import type { Run } from "../engine.ts";
import type { Violation } from "../guards/guard.ts";
import { verdictOnLeaf } from "../in-place/pair.ts";
import { covers, hasRootOf, lostCas, type Path } from "./coverage.ts";
import { leavesOf, type StoredBundle } from "./survey.ts";
import { describeLeaves, leavesConcerning, usersOf } from "./users.ts";

interface Verdict {
  violation?: Violation;
  /** The CAs are the old leaf's chain, and the new ones are the chain of the leaf that was just accepted. */
  followsLeaf?: boolean;
}

export async function judgeBesideLeaf(run: Run, { certificates }: Bundle, decision: Decision): Promise<Verdict> {
  const { sync, leafBeside } = run.planned;
  const stored = decision.stored.flatMap(({ material }) => material.certificates);
  const now = run.engine.clock.now();
  if (!leafBeside || !lostCas(stored, certificates, now).length) return {};
  const [{ path: [leaf, ...chain] = [] } = {}] = await leavesOf({ ...leafBeside, casBeside: undefined }, run);
  if (!leaf) return {};

  const path = [leaf, ...chain];
  const fits = hasRootOf(stored, path) ? hasRootOf : covers;
  const [wasCovered, isCovered] = [stored, certificates].map((cas) => fits(cas, path));
  if (!wasCovered) return { followsLeaf: isCovered && replacesChain(stored, certificates) };
  if (isCovered || leaf.notAfter < now) return {};
  const place = label(decision.destination.secret);
  const mayWait = !sync.allow.includes("ca_in_use");
  const leafVerdict = await verdictOnLeaf(leafBeside, run);
  if (leafVerdict) {
    const message = `the CAs in ${place} came with a certificate that sync "${leafBeside.sync.name}" refused, and do not fit ${named(leaf)}, which stays.`;
    const early = mayWait ? "ca_in_use" : "not_yet_trusted";
    return { violation: { code: leafVerdict === "early" ? early : "chain_incomplete", message, isWhole: true } };
  }
  // A job that only removes a CA is early. One that stores other CAs has sent those of another leaf.
  const isEarly = mayWait && !lostCas(certificates, stored, now).length;
  const message =
    `the CAs in ${place} would no longer include the chain of ${named(leaf)}, ` +
    "which is stored beside them. Deliver the certificate and its CAs together.";
  return { violation: { code: isEarly ? "ca_in_use" : "chain_incomplete", message } };
}

/** A leaf that needs the new CAs beside it waits unless those will be accepted too, so that the secret changes whole. */
export async function judgeLeafBesideCas(
  run: Run,
  { sync, source = [], copies, leafBeside }: StoredBundle,
  storedPaths: Path[],
  next: Path,
): Promise<Violation | undefined> {
  const { casBeside } = run.planned;
  const [{ cas: stored = [] } = {}] = copies;
  const [leaf] = next;
  if (!casBeside || !leaf || !storedPaths.some((path) => covers(stored, path))) return undefined;
  const hadRoot = storedPaths.some((path) => hasRootOf(stored, path));
  if (hadRoot ? hasRootOf(stored, next) : covers(stored, next)) return undefined;
  const beside = `the CAs beside it (sync "${sync.name}")`;
  if (!covers(source, next)) {
    // A list of roots is judged like any other bundle.
    if (storedPaths.every((path) => covers(stored.filter(isSelfSigned), path))) return undefined;
    const message = `${named(leaf)} comes from "${leaf.issuer}", which ${beside} lack. Deliver the certificate and its CAs together.`;
    return { code: "chain_incomplete", message };
  }
  if (hadRoot && !hasRootOf(source, next)) {
    const message = `${named(leaf)} comes from a root that ${beside} lack. Add that root to them.`;
    return { code: "not_yet_trusted", message };
  }

  const { clock } = run.engine;
  const lost = lostCas(stored, source, clock.now());
  const mayShrink = sync.allow.includes("would_shrink") || run.options.rollback || replacesChain(stored, source);
  if (lost.length > sync.maxRemoved && !mayShrink) {
    const message = `${named(leaf)} needs ${beside}, and those would lose ${counted(lost.length, "valid certificate")}. Keep them in that field.`;
    return { code: "not_yet_trusted", message };
  }
  if (!lost.length || sync.allow.includes("ca_in_use") || isOnlyItsLeafsChain({ sync, leafBeside }, stored))
    return undefined;
  const others = (await leavesConcerning({ ...run, planned: casBeside })).filter(
    (one) => one.sync !== run.planned.sync,
  );
  const users = await usersOf(lost, source, others, run);
  if (!users.length) return undefined;
  const message = `${named(leaf)} needs ${beside}, and those would drop a CA that ${describeLeaves(users)} may still need. Keep both CAs in that field.`;
  return { code: "not_yet_trusted", message };
}

/**
 * CAs beside a leaf that end in one root are taken for that leaf's chain, which no other leaf depends on. Otherwise sites
 * that share a root, and whose jobs each replace the whole set, would wait for each other for ever.
 */
export const isOnlyItsLeafsChain = (
  { sync, leafBeside }: Pick<StoredBundle, "sync" | "leafBeside">,
  cas: Certificate[],
) => Boolean(leafBeside) && sync.overlapHours === undefined && isOneChain(cas);

/** A chain that had its root must come with one again, or it was cut short. */
const replacesChain = (stored: Certificate[], next: Certificate[]): boolean =>
  isOneChain(stored) && (next.some(isSelfSigned) || !stored.some(isSelfSigned));

const isOneChain = (cas: Certificate[]): boolean =>
  cas.filter((ca) => !cas.some((other) => other !== ca && isIssuedBy(ca, other))).length === 1;
