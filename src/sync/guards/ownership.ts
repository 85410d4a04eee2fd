// The guards that keep a write from destroying what somebody else stored.
import type { Bundle, CertificateSet } from "../../canon/canonical.ts";
import { isIssuedBy, isSelfSigned } from "../../canon/certificates.ts";
import { leafCandidates } from "../../canon/leaf.ts";
import { hasPart } from "../../config/sync.ts";
import type { Certificate } from "../../model/material.ts";
import { listed, shownName } from "../../model/text.ts";
import type { StoredValue } from "../destinations/driver.ts";
import { extrasIn } from "./extras.ts";
import { type Guard, type Proposal, placeOf, type Replacement, type StoredSet, type Violation } from "./guard.ts";

const foreign = (message: string): Violation[] => [{ code: "foreign_content", message }];

/** Whether certcanon made the secret or wrote its value. Undefined where the store cannot tell. */
export function isOurs({ destination, request }: Pick<Replacement, "destination" | "request">): boolean | undefined {
  const isOurVersion = request?.base.state === "present" ? request.base.isOurs : undefined;
  // Such a store knows only who wrote last, and that write may have been of another field.
  const isJsonField = destination.sharesSecret && destination.secret.store.traits.valueType === "bytes";
  return isJsonField ? undefined : isOurVersion;
}

export const replacesOwnValue: Guard = {
  scope: "destination",
  check: ({ canonical }, { destination, stored }) =>
    stored.flatMap((value) => {
      const what = value.foreign ?? (canonical.kind === "bundle" ? whySiteRatherThanBundle(value, canonical) : "");
      if (!what) return [];
      return foreign(
        `${placeOf(destination, value)} contains ${what}, and a write would replace that. ${fixFor(value)}.`,
      );
    }),
};

function fixFor({ refusal, fitting, isInPlace }: StoredValue): string {
  if (refusal === "bad_password") return "If its password has changed, list the old one under `passwords`";
  if (!fitting) return "Check the secret's name and `format`";
  const orMove = isInPlace ? ". If it is to change, the job's first write in the config's layout is accepted" : "";
  return `If this is the right secret, ${fitting} would fit it${orMove}`;
}

/** A bundle may contain pinned leaves, but a leaf that is alone, or before its issuer, is a site's certificate. */
function whySiteRatherThanBundle({ material }: StoredValue, bundle: Bundle): string | undefined {
  const [site, ...rest] = material.certificates;
  if (!site || site.isCa || isSelfSigned(site)) return undefined;
  const isServed = !rest.length || rest.some(({ subjectId }) => subjectId === site.issuerId);
  if (!isServed || !bundle.certificates.every(({ isCa }) => isCa)) return undefined;
  return `the certificate of "${site.subject}" rather than a bundle`;
}

/** In place, `whyRepairWouldDrop` does this for the job's version, and the accepted one loses nothing by a write. */
export const keepsExtras: Guard = {
  scope: "destination",
  check: ({ canonical, material: source, now }, { destination, stored }, set) =>
    stored.flatMap((value) => {
      if (value.isInPlace) return [];
      const next = canonical.kind === "certificate" ? canonical.leaf : undefined;
      const leaves = next ? [next, ...set.leaves] : [];
      const cas = [...source.certificates, ...set.chain];
      const extras = extrasIn(value, { leaf: value.leaf ?? next, leaves, cas, source, now });
      if (!extras.length) return [];
      return foreign(
        `${placeOf(destination, value)} also contains ${listed(extras)}, which a write would drop. ` +
          "Move that elsewhere, or write to another secret.",
      );
    }),
};

/** Where another writer's field contains the other half of a pair, our half must go on matching it. */
export const keepsPair: Guard = {
  scope: "destination",
  check({ canonical }, { destination, stored }) {
    if (canonical.kind !== "certificate") return [];
    return stored.flatMap((value) => {
      const { partner } = value;
      if (!partner || partner.keys.includes(canonical.leaf.spkiSha256)) return [];
      const beside = `the key "${shownName(partner.field)}" beside it`;
      return foreign(`${placeOf(destination, value)} would no longer match ${beside}. Add that one to \`fields\`.`);
    });
  },
};

/** A fan-out writes one name in every namespace, and a team may have an object of its own under that name. */
export const replacesOwnCopy: Guard = {
  scope: "destination",
  check({ canonical, material, now }, replacement) {
    const { destination, secret, stored } = replacement;
    if (destination.namespace === undefined || isOurs(replacement)) return [];
    // The copies of a store that cannot tell may be ours, and a CA changes its intermediates often.
    if (canonical.kind === "certificate" && isOurs(replacement) === undefined) return [];
    const theirs = stored.flatMap((value) => value.material.certificates).filter(({ notAfter }) => notAfter >= now);
    const keys = new Set(material.certificates.map(({ spkiSha256 }) => spkiSha256));
    const hasOurIssuer = (one: Certificate) => material.certificates.some((issuer) => isIssuedBy(one, issuer));
    if (!theirs.length || theirs.some((one) => keys.has(one.spkiSha256) || hasOurIssuer(one))) return [];
    return notOurCopy(secret, theirs);
  },
};

/** Its owner may have put our CAs beside its own. `would_shrink` comes first, since the source may be cut short. */
export const keepsCasOfOthers: Guard = {
  scope: "sync",
  check({ canonical, material, now }, replacement) {
    const { destination, secret, stored } = replacement;
    if (canonical.kind !== "bundle" || destination.namespace === undefined || isOurs(replacement) !== false) return [];
    const ours = [...canonical.certificates, ...material.certificates, ...(material.distrusted ?? [])];
    const keys = new Set(ours.map(({ spkiSha256 }) => spkiSha256));
    const lost = stored
      .flatMap((value) => value.material.certificates)
      .filter(({ notAfter, spkiSha256 }) => notAfter >= now && !keys.has(spkiSha256));
    return lost.length ? notOurCopy(secret, lost) : [];
  },
};

const notOurCopy = (secret: string, theirs: Certificate[]): Violation[] =>
  foreign(
    `${secret} was not made by certcanon, and contains certificates of other CAs (${subjectsOf(theirs)}). ` +
      "Have its owner rename it, or leave that namespace out.",
  );

const subjectsOf = (certificates: Certificate[]): string => listed(certificates.map(({ subject }) => `"${subject}"`));

/** A lone key or chain does not say whose it is, so it must fit a leaf of this sync or have been written by us. */
export const replacesOwnPart: Guard = {
  scope: "sync",
  check(proposal, replacement, set) {
    const { canonical } = proposal;
    if (canonical.kind !== "certificate") return [];
    return replacement.stored.flatMap((value) => {
      const { leaf, key, chain } = value.slot.format.parts;
      if (leaf || value.isInPlace) return [];
      const isForeign = key ? isForeignKey : chain ? isForeignChain : undefined;
      if (!isForeign?.({ ...proposal, canonical, replacement, set, value })) return [];
      const place = placeOf(replacement.destination, value);
      const part = key ? "a private key" : "a chain";
      return foreign(`${place} contains ${part} that belongs to no certificate of this sync. Check the secret's name.`);
    });
  },
};

interface LonePart extends Proposal {
  canonical: CertificateSet;
  replacement: Replacement;
  set: StoredSet;
  value: StoredValue;
}

const knownLeaves = ({ canonical, material, set, earlierLeaves = [] }: LonePart): Certificate[] => [
  canonical.leaf,
  ...leafCandidates(material),
  ...set.leaves,
  ...earlierLeaves,
];

/** With no leaf to go by, `adopt` is the operator's word that what is there belongs to this sync. */
const isAdoptedWithoutLeaf = ({ sync, replacement }: LonePart): boolean =>
  replacement.destination.adopt && !sync.to.some((destination) => hasPart(destination, "leaf"));

const isSurelyNotOurs = (part: LonePart): boolean => isOurs(part.replacement) === false && !isAdoptedWithoutLeaf(part);

/** The key of a set is written last, so after a kill it may belong to a leaf that has been replaced. */
function isForeignKey(part: LonePart): boolean {
  const { value, earlierLeaves, replacement } = part;
  const known = new Set(knownLeaves(part).map(({ spkiSha256 }) => spkiSha256));
  const { keys } = value.material;
  if (!keys.length || keys.some(({ spkiSha256 }) => known.has(spkiSha256))) return false;
  if (hasNoLeafYet(part)) return true;
  return isOurs(replacement) === undefined
    ? earlierLeaves !== undefined && !isAdoptedWithoutLeaf(part)
    : isSurelyNotOurs(part);
}

function hasNoLeafYet({ sync, replacements }: LonePart): boolean {
  const empty = new Set(replacements.filter(({ stored }) => !stored.length).map(({ destination }) => destination));
  const forLeaves = sync.to.filter((destination) => hasPart(destination, "leaf"));
  return forLeaves.length > 0 && forLeaves.every((destination) => empty.has(destination));
}

/** The chain of a set is written first, so after a kill it may belong to a leaf that was never stored. */
function isForeignChain(part: LonePart): boolean {
  const { value, material, replacement, sync } = part;
  const { certificates } = value.material;
  const leaves = knownLeaves(part);
  const isInSource = (ca: Certificate) => material.certificates.some(({ sha256 }) => sha256 === ca.sha256);
  if (certificates.every(isInSource) || certificates.some((ca) => leaves.some((leaf) => isIssuedBy(leaf, ca)))) {
    return false;
  }
  if (isOurs(replacement) !== undefined) return isSurelyNotOurs(part);
  if (hasNoLeafYet(part) || (part.earlierLeaves && !isAdoptedWithoutLeaf(part))) return true;
  const issuers = new Set([...material.certificates, ...leaves].map(({ issuerId }) => issuerId));
  const hasOtherRoot = !certificates.some(({ issuerId }) => issuers.has(issuerId));
  return hasOtherRoot && sync.to.some((destination) => hasPart(destination, "leaf"));
}
