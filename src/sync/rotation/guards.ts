// The safe order of a change of CA: trust both, switch the leaves, drop the old. These two guards keep it across syncs.
import type { Bundle, CertificateSet } from "../../canon/canonical.ts";
import { distinct, isSelfSigned, named } from "../../canon/certificates.ts";
import { buildChain } from "../../canon/chain.ts";
import { label } from "../../config/references.ts";
import { type Destination, hasPart, isKeptInPlace, type Sync } from "../../config/sync.ts";
import { type Fault, toError } from "../../model/fault.ts";
import type { Certificate } from "../../model/material.ts";
import { listed } from "../../model/text.ts";
import { type Decision, isShrinking, isWrite, type Wanted, type Write } from "../decide/decision.ts";
import { isDenied } from "../denied-keys.ts";
import type { Run } from "../engine.ts";
import type { Violation } from "../guards/guard.ts";
import { findReissues, whyReissueExcludes } from "../guards/reissue.ts";
import { changesMaterial } from "../write/state.ts";
import { isOnlyItsLeafsChain, judgeBesideLeaf, judgeLeafBesideCas } from "./beside-leaf.ts";
import { covers, extended, hasRootOf, haveSameIssuers, lostCas, type Path, unexpired } from "./coverage.ts";
import { bundleOf, type StoredBundle, storedCasOf, surveyBundles } from "./survey.ts";
import { describeLeaves, isPublic, leavesConcerning, mayNeed, usersOf } from "./users.ts";

const overlapAdvice = (sync: Sync): string =>
  sync.overlapHours === undefined
    ? " If the bundle's source only ever shows the current CA, set `overlapHours` on the bundle's sync."
    : "";

/** What the config's other syncs mean for this one's writes. */
export interface Order {
  /** The writes that would break the order. */
  violations: Map<Destination, Violation>;
  followsLeaf: boolean;
}

export async function checkOrder(run: Run, { canonical }: Wanted, decisions: Decision[]): Promise<Order> {
  const { sync, peers } = run.planned;
  const order: Order = { violations: new Map(), followsLeaf: false };
  const changes = decisions.filter(isWrite).filter(changesMaterial);
  if (canonical.kind === "certificate" && (peers.bundles.length || peers.unlisted.length) && changes.length) {
    const violation = await notYetTrusted(run, canonical, changes);
    if (violation) for (const { destination } of changes) order.violations.set(destination, violation);
  }
  if (canonical.kind !== "bundle" || !peers.entries.concat(peers.syncs).some(({ kind }) => kind === "certificate"))
    return order;

  const judged: Decision[] = [];
  for (const decision of [...changes, ...decisions.filter(isShrinking)]) {
    const beside = await judgeBesideLeaf(run, canonical, decision);
    const { followsLeaf, awaitsLeaf, violation = await excludesLeaf(run, canonical, decision) } = beside;
    if (followsLeaf) order.followsLeaf = true;
    // A swapped root also shrinks its bundle, but `ca_in_use` says more. In place it would keep a mistake waiting.
    const goesWithLeaf = followsLeaf || awaitsLeaf || violation?.isWhole;
    if (!isWrite(decision) && !goesWithLeaf && isKeptInPlace(sync, decision.destination)) continue;
    if (violation) order.violations.set(decision.destination, violation);
    else if (!isOnlyItsLeafsChain(run.planned, storedCas(decision))) judged.push(decision);
  }
  if (sync.allow.includes("ca_in_use")) return order;
  return { ...order, violations: new Map([...order.violations, ...(await caInUse(run, canonical, judged))]) };
}

async function notYetTrusted(run: Run, set: CertificateSet, writes: Write[]): Promise<Violation | undefined> {
  const ownPaths = storedPaths(set, writes);
  const beside: StoredBundle[] = [];
  for (const casSync of run.planned.casBeside ?? []) {
    const bundle = await bundleOf(casSync, run);
    beside.push(bundle);
    // Intermediates that came in a field which takes the leaf alone are not written.
    const keepsChain = writes.some(({ destination: to }) => run.planned.sharers?.has(to) && hasPart(to, "chain"));
    const next = keepsChain ? [set.leaf, ...set.chain()] : [set.leaf];
    const violation = ownPaths && (await judgeLeafBesideCas(run, casSync, bundle, { storedPaths: ownPaths, next }));
    if (violation) return violation;
  }
  // The intermediates may be in the fields beside the leaf.
  const storedBeside = beside.flatMap(storedCasOf);
  const path = [set.leaf, ...set.chain()];
  const next = beside.length ? extended(path, [...beside.flatMap(({ source = [] }) => source), ...storedBeside]) : path;
  const stored = ownPaths?.map((one) => (beside.length ? extended(one, storedBeside) : one));
  if (!stored || (stored.length && stored.every((path) => haveSameIssuers(path, next, set.root)))) return undefined;
  const hasSameRoot = stored.every((path) => set.root && covers([set.root], path));
  const bundles = await surveyBundles(run);
  // A job that delivers both roots beside its leaf shows that such fields are what peers trust, unless a bundle is.
  const arePeersFields =
    !run.options.rollback &&
    beside.some((one) => !isOnlyItsLeafsChain(one, one.source ?? [])) &&
    !bundles.some((one) => !one.leavesBeside && stored.some((path) => covers(storedCasOf(one), path)));

  for (const bundle of bundles) {
    if (!concerns(bundle, stored, next, hasSameRoot)) continue;
    const isOwn = bundle.leavesBeside?.includes(run.planned);
    if (isOwn ? covers(bundle.source ?? [], next) : bundle.leavesBeside && isPublic(next)) continue;
    if (!isOwn && !arePeersFields && isOnlyItsLeafsChain(bundle, bundle.copies[0]?.cas ?? bundle.source ?? []))
      continue;
    const name = `the bundle "${bundle.sync.name}"`;
    const lacking = lackingCopies(stored.length ? bundle : forFirstLeaf(bundle, next), next);
    if (lacking.length) {
      failIfOwnSecretUnread(run, bundle.copies);
      const hasNamesake = bundle.source?.some(({ subjectId }) => subjectId === next.at(-1)?.issuerId);
      const doubt = hasNamesake
        ? " The one of that name there did not sign this chain, so it is another, or the chain is damaged."
        : "";
      const fix = covers(bundle.source ?? [], next)
        ? "It is written once a pass has put that CA into every copy. Fix any error of that sync."
        : `Add that CA to the bundle's source.${doubt}`;
      // A bundle that lists only the intermediates of this CA would trust much more with their root.
      const cas = storedCasOf(bundle);
      const lacksRoot = stored.length ? !stored.some((path) => hasRootOf(cas, path)) : !cas.some(isSelfSigned);
      const hasOnlyIntermediates = cas.length > 0 && lacksRoot;
      const ca = hasOnlyIntermediates ? set.leaf.issuer : next.at(-1)?.issuer;
      const message = `${named(set.leaf)} comes from "${ca}", which ${name} does not trust yet in ${listed(lacking)}. ${fix}${overlapAdvice(bundle.sync)}`;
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

/** This run has just read the secret that it shares, so a retry will do. A refusal would undo a good delivery. */
function failIfOwnSecretUnread({ planned }: Run, others: { destination?: Destination; fault?: Fault }[]): void {
  const sharers = [...(planned.sharers?.values() ?? [])].flat();
  const unread = others.find(({ destination, fault }) => fault && destination && sharers.includes(destination));
  if (unread?.fault) throw toError(unread.fault);
}

/** What the writes replace. It is empty for a first write, and undefined where they change only the key. */
function storedPaths({ leaf, chain }: CertificateSet, writes: Write[]): Path[] | undefined {
  const ofCertificates = writes.filter(({ destination: to }) => hasPart(to, "leaf") || hasPart(to, "chain"));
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
  const coversStored = (ca: Certificate) => stored.some((path) => covers([ca], path));
  const isUnread = !copies.length || copies.some(({ cas }) => !cas);
  // A copy that cannot be read may have what the source has.
  const trusted = distinct([...copies.flatMap(({ cas = [] }) => cas), ...(isUnread ? (source ?? []) : [])]);
  const relied = trusted.filter(coversStored);
  // Nothing changes where whatever trusts the stored leaf trusts its successor too.
  if (relied.length) return !relied.every((ca) => covers([ca], next));

  const coming = (source ?? []).filter((ca) => covers([ca], next));
  if (coming.length) return !coming.some(coversStored);
  // Nothing of it could be read, so it may well be about these leaves.
  return !trusted.length && !source?.length && isUnread && !hasSameRoot;
}

/** A first leaf replaces nothing that works, so one namespace that is stuck must not hold back every new site. */
function forFirstLeaf(bundle: StoredBundle, next: Path): StoredBundle {
  const isHandedOut = bundle.copies.some(({ destination, cas = [] }) => destination.namespace && covers(cas, next));
  const copies = bundle.copies.filter(({ destination, cas = [] }) => !destination.namespace || covers(cas, next));
  return isHandedOut ? { ...bundle, copies } : bundle;
}

function lackingCopies({ source, copies }: StoredBundle, next: Path): string[] {
  if (!source && !copies.length) return ["its matches (not listed)"];
  return copies.flatMap(({ destination, cas }) => {
    if (!cas) return `${label(destination.secret)} (cannot be read)`;
    return covers(cas, next) ? [] : label(destination.secret);
  });
}

const storedCas = ({ stored }: Decision): Certificate[] => stored.flatMap(({ material }) => material.certificates);

async function excludesLeaf(run: Run, { certificates }: Bundle, decision: Decision): Promise<Violation | undefined> {
  const now = run.engine.clock.now();
  const reissues = findReissues(storedCas(decision), certificates, now);
  if (!reissues.length || !isWrite(decision)) return undefined;
  for (const { place, path: [leaf, ...chain] = [] } of await leavesConcerning(run)) {
    if (!leaf || leaf.notAfter < now) continue;
    const why = reissues.map((reissue) => whyReissueExcludes([leaf, ...chain], reissue)).find(Boolean);
    if (!why) continue;
    const message = `with the CA that is reissued in ${label(decision.destination.secret)}, the certificate in ${place} ${why}. Check how that CA was issued.`;
    return { code: "downgrade", message };
  }
  return undefined;
}

async function caInUse(run: Run, { certificates }: Bundle, writes: Decision[]) {
  const { sync } = run.planned;
  const now = run.engine.clock.now();
  const losses = writes.flatMap((write) => {
    const lost = lostCas(storedCas(write), certificates, now).filter((ca) => !isDenied(ca, sync.deniedKeys));
    return lost.length ? { destination: write.destination, lost } : [];
  });
  const violations = new Map<Destination, Violation>();
  if (!losses.length) return violations;

  const allLost = distinct(losses.flatMap(({ lost }) => lost));
  const users = await usersOf(allLost, unexpired(certificates, now), await leavesConcerning(run), run);
  for (const { destination, lost } of losses) {
    const needing = users.filter((leaf) => mayNeed(lost, leaf));
    if (!needing.length) continue;
    failIfOwnSecretUnread(run, needing);
    const used = lost.filter((ca) => needing.some((leaf) => mayNeed([ca], leaf)));
    const message =
      `the bundle would lose ${listed(used.map(({ subject }) => `"${subject}"`))}, which ${describeLeaves(needing)} may still need. ` +
      `Renew those first, and keep both CAs until then.${overlapAdvice(sync)}`;
    violations.set(destination, { code: "ca_in_use", message });
  }
  return violations;
}
