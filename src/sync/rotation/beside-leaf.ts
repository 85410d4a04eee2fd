// A secret in place may have a field of CAs beside its leaf, each kept by a sync of its own. A job replaces both in one
// write, so the leaf is judged first, and the CAs must then go on fitting whichever leaf was accepted.
import type { Bundle } from "../../canon/canonical.ts";
import { isIssuedBy, isSelfSigned, named } from "../../canon/certificates.ts";
import { label, type Reference } from "../../config/references.ts";
import { inspectValue } from "../../inspect/value.ts";
import type { Content } from "../../model/fields.ts";
import type { Certificate } from "../../model/material.ts";
import { counted, listed } from "../../model/text.ts";
import type { PlannedSync } from "../../plan/planned.ts";
import type { Decision } from "../decide/decision.ts";
import { readSlot } from "../destinations/slots.ts";
import type { Run } from "../engine.ts";
import type { Violation } from "../guards/guard.ts";
import { cameWithRefusedLeaf, isUnderWay, verdictOnLeaf } from "../in-place/pair.ts";
import { readAccepted } from "../read/marks.ts";
import { Reader } from "../read/reader.ts";
import { covers, extended, hasMoreIssuers, hasRootOf, isOneChain, lostCas, type Path, unexpired } from "./coverage.ts";
import { leavesOf, type StoredBundle } from "./survey.ts";
import { describeLeaves, leavesConcerning, usersOf } from "./users.ts";

interface Verdict {
  violation?: Violation;
  /** The CAs are the old leaf's chain, and the new ones are the chain of the leaf that was just accepted. */
  followsLeaf?: boolean;
  /** The CAs may be one part of a renewal whose job writes its fields one by one. */
  awaitsLeaf?: boolean;
}

export async function judgeBesideLeaf(run: Run, { certificates }: Bundle, decision: Decision): Promise<Verdict> {
  const { leavesBeside = [] } = run.planned;
  const stored = decision.stored.flatMap(({ material }) => material.certificates);
  const now = run.engine.clock.now();
  const isReplaced = unexpired(stored, now).some(({ sha256 }) => !certificates.some((one) => one.sha256 === sha256));
  if (!isReplaced) return {};
  const isLost = lostCas(stored, certificates, now).length > 0;
  const change = { stored, next: certificates, secret: decision.destination.secret };
  const verdicts = await Promise.all(
    leavesBeside.map((leafSync) => (isLost ? judgeBeside(leafSync, change, run) : judgeReissue(leafSync, change, run))),
  );
  return (
    verdicts.find(({ violation }) => violation) ?? { followsLeaf: verdicts.some(({ followsLeaf }) => followsLeaf) }
  );
}

interface Change {
  stored: Certificate[];
  next: Certificate[];
  secret: Reference;
}

/** The accepted leaf and what its own fields have of its chain, or those of another version. */
async function ownPathOf(leafSync: PlannedSync, run: Run, content?: Content): Promise<Path> {
  const leaves = await leavesOf({ ...leafSync, casBeside: undefined }, run, { content });
  return leaves.find(({ destination }) => destination && leafSync.sharers?.has(destination))?.path ?? [];
}

/** The secret's current value, and the one that all its syncs last agreed on. */
async function valuesOf(secret: Reference, { engine: { open } }: Run) {
  const current = await new Reader(open).snapshot(secret);
  if (current.state !== "present") return {};
  return { current: current.content, agreed: (await readAccepted(secret, current, open))?.content };
}

/** The path that these CAs must fit. A field of roots alone is tied to the leaf by the intermediates in other fields. */
async function pathFor({ stored, secret }: Change, leafSync: PlannedSync, run: Run, content?: Content): Promise<Path> {
  const path = await ownPathOf(leafSync, run, content);
  const others = (leafSync.casBeside ?? []).filter(({ sync }) => sync !== run.planned.sync);
  if (!others.length || !stored.every(isSelfSigned)) return path;
  const slots = others.flatMap(({ sharers }) => [...(sharers?.keys() ?? [])]).flatMap((one) => one.slots);
  const versions = Object.values(await valuesOf(secret, run));
  const values = versions.flatMap((version) => slots.flatMap((slot) => readSlot(version, slot) ?? []));
  const facts = await Promise.all(values.map((bytes) => inspectValue(bytes, [])));
  return extended(
    path,
    facts.flatMap((one) => one?.material.certificates ?? []),
  );
}

/** Whether the stored CAs were the previous leaf's. A field of CAs may have nothing to do with the leaf beside it. */
async function wereOfPreviousLeaf(leafSync: PlannedSync, change: Change, run: Run): Promise<boolean> {
  const { agreed } = await valuesOf(change.secret, run);
  return !agreed || covers(change.stored, await pathFor(change, leafSync, run, agreed));
}

/** A CA was reissued with its name and key. Its new dates or constraints may be why the leaf that it came with was refused. */
async function judgeReissue(leafSync: PlannedSync, { secret }: Change, run: Run): Promise<Verdict> {
  const isEarly = (await verdictOnLeaf(leafSync, run)) === "early";
  if (!isEarly && !(await cameWithRefusedLeaf(leafSync, run))) return {};
  const message = `a CA in ${label(secret)} was reissued in a write whose certificate sync "${leafSync.sync.name}" refused. If that CA is sound, store the CAs again.`;
  return { violation: { code: isEarly ? "not_yet_trusted" : "chain_incomplete", message, isWhole: true } };
}

async function judgeBeside(leafSync: PlannedSync, change: Change, run: Run): Promise<Verdict> {
  const { sync } = run.planned;
  const { stored, next } = change;
  const now = run.engine.clock.now();
  const path = await pathFor(change, leafSync, run);
  const [leaf] = path;
  if (!leaf) return {};

  const fits = hasRootOf(stored, path) ? hasRootOf : covers;
  const isCovered = fits(unexpired(next, now), path);
  // The leaf's new issuer may lie below its old one, so that both fit. A root that is to be trusted must stay even so.
  const hasNewIssuer = isCovered && !stored.some(isSelfSigned) && hasMoreIssuers(next, stored, [leaf]);
  if (!fits(stored, path) || hasNewIssuer) {
    return {
      followsLeaf: isCovered && replacesChain(stored, next) && (await wereOfPreviousLeaf(leafSync, change, run)),
    };
  }
  const place = label(change.secret);
  if (isCovered && (await cameWithRefusedLeaf(leafSync, run))) {
    const lost = listed(lostCas(stored, next, now).map(({ subject }) => `"${subject}"`));
    const message = `${place} would lose ${lost} in a write whose certificate sync "${leafSync.sync.name}" refused. If that CA is to go, store the CAs again.`;
    return { violation: { code: "would_shrink", message, isWhole: true } };
  }
  if (isCovered || leaf.notAfter < now) return {};
  if (fits(next, path)) {
    const message = `${named(leaf)} would depend on a CA in ${place} that has expired. Deliver the CA's current certificates.`;
    return { violation: { code: "expired", message } };
  }
  const mayWait = !sync.allow.includes("ca_in_use");
  const leafVerdict = await verdictOnLeaf(leafSync, run);
  if (leafVerdict) {
    const message = `the CAs in ${place} came with a certificate that sync "${leafSync.sync.name}" refused, and do not fit ${named(leaf)}, which stays.`;
    const early = mayWait ? "ca_in_use" : "not_yet_trusted";
    return { violation: { code: leafVerdict === "early" ? early : "chain_incomplete", message, isWhole: true } };
  }
  // A job that only removes a CA is early. One that stores other CAs has sent those of another leaf.
  const isEarly = mayWait && !lostCas(next, stored, now).length;
  const message =
    `the CAs in ${place} would no longer include the chain of ${named(leaf)}, ` +
    "which is stored beside them. Deliver the certificate and its CAs together.";
  if (isEarly) return { violation: { code: "ca_in_use", message } };
  // Peers may trust a root that is stored here, so it does not wait for a leaf of which there is no sign.
  const awaitsLeaf = (!stored.some(isSelfSigned) && isOneChain(next)) || (await isUnderWay(leafSync, run.engine.open));
  return { violation: { code: "chain_incomplete", message }, awaitsLeaf };
}

/**
 * Where several leaves share the CAs, a job may have renewed only one of them well. Gives the stored CAs that must then
 * stay beside the new ones, because each side has a leaf that needs it.
 */
export async function casOfOtherLeaves(run: Run, stored: Certificate[], next: Certificate[]): Promise<Certificate[]> {
  const lost = lostCas(stored, next, run.engine.clock.now());
  if (!lost.length) return [];
  const paths = await Promise.all((run.planned.leavesBeside ?? []).map((leafSync) => ownPathOf(leafSync, run)));
  if (!paths.some((path) => hasMoreIssuers(next, stored, path))) return [];
  const needed = paths.flatMap((path) => (hasMoreIssuers(stored, next, path) ? extended(path, stored) : []));
  return lost.filter((ca) => needed.some((one) => isIssuedBy(one, ca)));
}

/** A leaf that needs the new CAs beside it waits unless those will be accepted too, so that the secret changes whole. */
export async function judgeLeafBesideCas(
  run: Run,
  casSync: PlannedSync,
  bundle: StoredBundle,
  { storedPaths, next }: { storedPaths: Path[]; next: Path },
): Promise<Violation | undefined> {
  const { sync, copies, leavesBeside = [] } = bundle;
  const { clock } = run.engine;
  const source = unexpired(bundle.source ?? [], clock.now());
  const stored = copies.find(({ destination }) => casSync.sharers?.has(destination))?.cas ?? [];
  const [leaf] = next;
  if (!leaf || !storedPaths.some((path) => covers(stored, path))) return undefined;
  const hadRoot = storedPaths.some((path) => hasRootOf(stored, path));
  if (hadRoot ? hasRootOf(stored, next) : covers(stored, next)) return undefined;
  const beside = `the CAs beside it (sync "${sync.name}")`;
  if (!covers(source, next)) {
    // A list of roots is judged like any other bundle.
    if (storedPaths.every((path) => covers(stored.filter(isSelfSigned), path))) return undefined;
    const message = `${named(leaf)} comes from "${leaf.issuer}", which ${beside} lack. Deliver the certificate and its CAs together.`;
    // CAs that cannot be read are undone at once, so nothing is left to wait for.
    return { code: "chain_incomplete", message, isWhole: bundle.source?.length === 0 };
  }
  if (hadRoot && !hasRootOf(source, next)) {
    const message = `${named(leaf)} comes from a root that ${beside} lack. Add that root to them.`;
    return { code: "not_yet_trusted", message };
  }

  const lost = lostCas(stored, source, clock.now());
  const mayShrink = sync.allow.includes("would_shrink") || run.options.rollback || replacesChain(stored, source);
  if (lost.length > sync.maxRemoved && !mayShrink) {
    const message = `${named(leaf)} needs ${beside}, and those would lose ${counted(lost.length, "valid certificate")}. Keep them in that field.`;
    return { code: "not_yet_trusted", message };
  }
  if (!lost.length || sync.allow.includes("ca_in_use") || isOnlyItsLeafsChain(bundle, stored)) return undefined;
  const others = (await leavesConcerning({ ...run, planned: casSync })).filter(
    (one) => !leavesBeside.some((beside) => beside.sync === one.sync),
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
  { sync, leavesBeside }: Pick<StoredBundle, "sync" | "leavesBeside">,
  cas: Certificate[],
) => Boolean(leavesBeside) && sync.overlapHours === undefined && isOneChain(cas);

/** A chain that had its root must come with one again, or it was cut short. */
const replacesChain = (stored: Certificate[], next: Certificate[]): boolean =>
  isOneChain(stored) && (next.some(isSelfSigned) || !stored.some(isSelfSigned));
