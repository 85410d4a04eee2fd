// Chooses the material that a rollback goes back to.
import { isIssuedBy, newestFirst } from "../../canon/certificates.ts";
import { label } from "../../config/references.ts";
import { hasPart, type Sync } from "../../config/sync.ts";
import type { GuardCode } from "../../model/codes.ts";
import { Refusal, UsageError } from "../../model/errors.ts";
import type { Content } from "../../model/fields.ts";
import type { Certificate, Material } from "../../model/material.ts";
import { listed } from "../../model/text.ts";
import { lostFields } from "../destinations/lost-fields.ts";
import { haveSameSlots, isAcceptedCurrent } from "../in-place/delivery.ts";
import { isLoosePart, type Lineage } from "./lineage.ts";
import { heldIn, mergeMaterial, type Version } from "./timelines.ts";

const SHORTEST_PREFIX = 8;

/** Going back is what these guards forbid. Expiry, revocation and keys still count. */
export const LIFTED_BY_ROLLBACK: GuardCode[] = [
  "older_than_stored",
  "different_names",
  "chain_incomplete",
  "would_shrink",
  "downgrade",
];

export interface Rollback {
  material: Material;
  id: string;
  /** In place: the version that had this leaf, along with its CAs in other fields. */
  origin?: Version;
  /** In place: its newest value that still has the other fields that it had then. */
  lastWhole?: Content;
}

type Target = Version & { id: string };

/** Goes back to the version `to`, or else to the last other material that was live and accepted. */
export function findRollback(sync: Sync, lineages: Lineage[], to?: string): Rollback {
  const left = lineages.some(hasUnacceptedDelivery) ? undefined : idToLeave(sync, lineages);
  const target = to === undefined ? findEarlier(lineages, left) : findNamed(sync, lineages, to);
  const lineage = lineages.find(({ state }) => state?.mark);
  const inPlace = lineage?.versions.filter(({ id }) => id === target.id) ?? [];
  const origin = findCas(target, inPlace) ?? inPlace[0];
  const lastWhole = lineage && origin?.content && findLastWhole(lineage, origin.content);
  return { material: completeSet(target, lineages, sync), id: target.id, origin, lastWhole };
}

function findLastWhole({ versions, destination }: Lineage, earlier: Content): Content | undefined {
  if (!destination.sharesSecret) return undefined;
  const contents = versions.flatMap(({ content, isStaged }) => (content && !isStaged ? [content] : []));
  const index = contents.findIndex((one) => !lostFields(earlier, one, destination).some((lost) => lost.isOverwritten));
  const [whole, next] = [contents[index], contents[index - 1]];
  // A write that left our fields as they were is no job's overwrite. Somebody removed the others on purpose.
  return next && haveSameSlots(destination, whole, next) ? undefined : whole;
}

/** The latest accepted material that is not on hold. A hold contains all that its rollback passed over. */
export const findUnheld = (sync: Sync, lineages: Lineage[]): Material =>
  completeSet(findEarlier(lineages, undefined), lineages, sync);

/** A job may have changed the CAs before the leaf, so the version counts in which the most fields fit it. */
function findCas(target: Target, versions: Version[]): Version | undefined {
  const path = target.material.certificates;
  const isIssuer = (ca: Certificate) => path.some((certificate) => isIssuedBy(certificate, ca));
  const fitting = ({ stored: [value] }: Version) =>
    value?.caFields?.filter(({ certificates }) => certificates.some(isIssuer)).length ?? 0;
  return versions.filter((one) => fitting(one) > 0).sort((a, b) => fitting(b) - fitting(a))[0];
}

const currentOf = ({ versions }: Lineage) => versions.find(({ isCurrent }) => isCurrent);

function findEarlier(lineages: Lineage[], left: string | undefined): Target {
  const excluded = new Set([left, ...lineages.flatMap((lineage) => [...lineage.takenBack, ...heldIn(lineage)])]);
  const deepest = Math.max(...lineages.map(({ accepted }) => accepted.length));
  for (let depth = 0; depth < deepest; depth++) {
    for (const { accepted, versionOf } of lineages) {
      const id = accepted[depth];
      const version = id && !excluded.has(id) ? versionOf.get(id) : undefined;
      if (version) return version as Target;
    }
  }
  throw nothingEarlier(lineages);
}

/** A job has stored something that no pass has accepted or undone. Going back then means the accepted version. */
function hasUnacceptedDelivery(lineage: Lineage): boolean {
  const current = currentOf(lineage);
  if (!lineage.state?.mark?.accepted || isAcceptedCurrent(lineage.state)) return false;
  return current !== undefined && lineage.states.get(current) !== "accepted";
}

/** Destinations differ after a write or a rollback that stopped halfway. What came last is then the one to leave. */
function idToLeave(sync: Sync, lineages: Lineage[]): string | undefined {
  const currents = lineages.flatMap((lineage) => currentOf(lineage) ?? []);
  if (sync.kind !== "certificate") {
    const age = (id: string) =>
      Math.max(...lineages.map(({ versions }) => versions.findLastIndex((one) => one.id === id)));
    return [...new Set(currents.flatMap(({ id }) => id ?? []))].sort((a, b) => age(a) - age(b))[0];
  }
  const candidates = currents.filter(({ leaf }) => leaf);
  const looseKeys = lineages.flatMap(
    (lineage) => (isLoosePart(sync, lineage) && currentOf(lineage)?.material.keys) || [],
  );
  for (const key of looseKeys) {
    const fits = ({ leaf }: Version) => leaf?.spkiSha256 === key.spkiSha256;
    if (candidates.some(fits)) continue;
    const owner = lineages.flatMap(({ versions }) => versions).find((one) => fits(one) && !one.isStaged);
    // Only the key of the new set was written, so the current leaf is the one to go back to.
    if (!owner) return undefined;
    candidates.push(owner);
  }
  return candidates.sort((a, b) => (a.leaf && b.leaf ? newestFirst(a.leaf, b.leaf) : 0))[0]?.id;
}

function nothingEarlier(lineages: Lineage[]): Refusal {
  const secretsOf = (some: Lineage[]) => listed(some.map(({ destination }) => label(destination.secret)));
  const choose = "To choose a version, give --to with one that `history` lists.";
  if (lineages.some(({ takenBack }) => takenBack.size > 0)) {
    return new Refusal(
      "rolled_back",
      `nothing earlier is left but what a rollback took back, so nothing was changed. ${choose}`,
    );
  }
  const currents = new Set(lineages.map((lineage) => currentOf(lineage)?.id));
  if (lineages.some(({ versions }) => versions.some(({ id }) => id && !currents.has(id)))) {
    return new Refusal(
      "no_material",
      `no earlier version of ${secretsOf(lineages)} is known to have been live and accepted. ${choose}`,
    );
  }
  const withoutHistory = lineages.filter(({ hasHistory }) => !hasHistory);
  const cause = withoutHistory.length
    ? `${secretsOf(withoutHistory)} keeps no history, and no other destination has an earlier version`
    : `${secretsOf(lineages)} has no earlier version with other material`;
  return new Refusal("no_material", `${cause}. Put the old material in the source, then sync with --force.`);
}

/** Takes VERSION or, where two destinations have other material under one number, STORE:NAME@VERSION. */
function findNamed(sync: Sync, lineages: Lineage[], to: string): Target {
  const named = lineages.flatMap(({ destination, versions }) => {
    const secret = label(destination.secret);
    const matching = versions.filter(
      (one): one is Target => one.id !== undefined && namesVersion(to, secret, one.version),
    );
    return matching.map((version) => ({ name: `${secret}@${version.version}`, version }));
  });
  const [first] = named;
  if (!first) {
    const message = `no destination has a readable version ${to} with a ${sync.kind}. \`history\` lists the versions.`;
    throw new Refusal("no_material", message);
  }
  if (named.every(({ version }) => version.id === first.version.id)) return first.version;
  throw new UsageError(
    `the destinations differ at version ${to}. Give --to one of: ${named.map(({ name }) => name).join(", ")}.`,
  );
}

/** `status` shows only the start of a long id, and an ellipsis. A start must be that long, so 1 never names 12. */
function namesVersion(to: string, secret: string, version: string): boolean {
  const given = (to.startsWith(`${secret}@`) ? to.slice(secret.length + 1) : to).replace(/…$/, "");
  return version === given || (given.length >= SHORTEST_PREFIX && version.startsWith(given));
}

/** A split set keeps the leaf's key and issuers in other secrets, at versions of their own. */
export function completeSet({ leaf, material: own, stored }: Version, lineages: Lineage[], sync: Sync): Material {
  if (!leaf) return own;
  const all = mergeMaterial(lineages.flatMap(({ versions }) => versions.map(({ material }) => material)));
  const hasChain = stored.some(({ slot }) => slot.format.parts.chain);
  const issuers = (hasChain ? own : all).certificates.filter(({ isCa, isVersion1 }) => isCa || isVersion1);
  const roots = all.certificates.filter(({ subjectId, issuerId, isCa }) => isCa && subjectId === issuerId);
  const keys = all.keys.filter(({ spkiSha256 }) => spkiSha256 === leaf.spkiSha256).slice(0, 1);
  const needsKey = sync.to.some((destination) => hasPart(destination, "key")) && all.keys.length > 0;
  if (needsKey && !keys.length) {
    throw new Refusal(
      "key_mismatch",
      `no readable version contains the key of the earlier "${leaf.subject}". Restore it from the CA's drop.`,
    );
  }
  return { ...own, certificates: [leaf, ...issuers, ...roots], keys };
}
