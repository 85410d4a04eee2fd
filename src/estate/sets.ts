// Finds the certificate sets, bundles and requests in a group of related secrets, and what is wrong with each.
import { type Canonical, canonicalize } from "../canon/canonical.ts";
import { distinct, isIssuedBy, isSelfSigned } from "../canon/certificates.ts";
import { arrange, type Member, materialOf } from "../inspect/arrange.ts";
import { isKeyAlone } from "../inspect/survey.ts";
import type { RefusalCode } from "../model/codes.ts";
import { Refusal } from "../model/errors.ts";
import { fieldsOf } from "../model/fields.ts";
import type { Kind } from "../model/kinds.ts";
import type { Certificate, Material } from "../model/material.ts";
import { isoTime, shownName } from "../model/text.ts";
import { isExpiring } from "../report/run-problems.ts";
import { withoutOtherUses } from "./other-uses.ts";
import { isIssuerBesideLeaf, splitIssuer } from "./own-ca.ts";
import type { Secret } from "./secrets.ts";
import { type PlacedGroup, type PlacedValue, separateTrustLists } from "./trust-lists.ts";

/** The worst comes first. */
export const PROBLEM_CODES = [
  "key_denied",
  "expired",
  "key_mismatch",
  "chain_incomplete",
  "superseded",
  "unreadable",
  "locked",
  "expiring",
] as const;

export interface ScanProblem {
  code: (typeof PROBLEM_CODES)[number];
  reason: string;
}

/** The parts of a set that are stored in one secret. */
export interface Location {
  secret: Secret;
  members: Member[];
}

/** One certificate set, bundle or request, wherever its values lie. One sync would keep it. */
export interface FoundSet {
  kind: Kind;
  /** The leaf's secret comes first. */
  locations: Location[];
  /** Fields that have some of its material, and are left out for their names or encodings. */
  otherUses: PlacedValue[];
  material: Material;
  /** Absent if a sync would refuse the material. */
  canonical?: Canonical;
  /** The leaf or, of a bundle, the certificate that expires next. */
  certificate?: Certificate;
  /** It is a private key with no certificate beside it. */
  isKeyAlone: boolean;
  /** It has the key of a CA that issued a leaf in the same secret. */
  isCaKey?: boolean;
  problems: ScanProblem[];
}

export interface ScanContext {
  /** The self-signed CAs that are stored anywhere, by their subject. */
  roots: Map<string, Certificate[]>;
  now: number;
}

export function setsOf(related: Secret[], context: ScanContext): FoundSet[] {
  const values = related.flatMap((secret) => secret.values.map((value): PlacedValue => ({ ...value, secret })));
  const nearby = values.flatMap(({ material }) => material.certificates);
  const groups = arrange(values, (a, b) => a.secret === b.secret);
  // A certificate service stores one set, even where it has added CAs of its own to the chain.
  const isService = related[0]?.reference.store.traits.valueType === "certificate";
  const split = (group: PlacedGroup) =>
    isIssuerBesideLeaf(group, values) ? splitIssuer(group) : separateTrustLists(withoutOtherUses(group));
  return (isService ? groups.slice(0, 1) : groups.flatMap(split)).map((group) => judge(group, nearby, context));
}

function judge(group: PlacedGroup, nearby: Certificate[], { roots, now }: ScanContext): FoundSet {
  const { kind, members, otherUses = [] } = group;
  const leafFirst = members.toSorted((a, b) => Number(b.parts.leaf) - Number(a.parts.leaf));
  const secrets = [...new Set(leafFirst.map(({ value }) => value.secret))];
  const set: FoundSet = {
    kind,
    locations: secrets.map((secret) => ({ secret, members: members.filter(({ value }) => value.secret === secret) })),
    otherUses,
    material: materialOf(group),
    certificate: group.leaf,
    isCaKey: group.isCaKey,
    isKeyAlone: members.every(({ value }) => isKeyAlone(value)),
    problems: members.flatMap(({ value }) => (value.refusal ? unopened(value.refusal, value.field) : [])),
  };
  if (set.isKeyAlone) return set;
  if (!set.problems.length) reduce(set, now);

  const { canonical, material, problems } = set;
  if (kind === "bundle") {
    const byEnd = distinct(material.certificates).sort((a, b) => a.notAfter - b.notAfter);
    set.certificate = byEnd.find(({ notAfter }) => notAfter >= now) ?? byEnd.at(-1);
    // The other CAs of a bundle go on working, so one that has ended does not make it unsound.
    const isAllExpired = byEnd.every(({ notAfter }) => notAfter < now);
    problems.push(
      ...expiryOf(byEnd, now).map((one): ScanProblem => (isAllExpired ? one : { ...one, code: "expiring" })),
    );
  }
  const leaf = kind === "certificate" ? set.certificate : undefined;
  if (leaf) problems.push(...expiryOf([leaf, ...(canonical?.kind === "certificate" ? canonical.chain() : [])], now));
  if (leaf && canonical && !hidesChain(secrets[0] as Secret) && !hasIssuer(leaf, nearby, roots)) {
    const reason = `its issuer "${leaf.issuer}" is not stored with it. Add the intermediates. If that is a root, store it in any secret that is scanned.`;
    problems.push({ code: "chain_incomplete", reason });
  }
  return set;
}

function reduce(set: FoundSet, now: number): void {
  try {
    set.canonical = canonicalize(set.material, { kind: set.kind, now });
    if (set.canonical.kind === "certificate") set.certificate = set.canonical.leaf;
  } catch (error) {
    if (!(error instanceof Refusal)) throw error;
    const mismatch = "the private key does not belong to the certificate. Store the key that it was requested with.";
    set.problems.push(
      error.code === "key_mismatch"
        ? { code: "key_mismatch", reason: mismatch }
        : { code: "unreadable", reason: error.message },
    );
  }
}

function unopened(refusal: RefusalCode, field: string | undefined): ScanProblem {
  const subject = field === undefined ? "it" : `its field "${shownName(field)}"`;
  if (refusal === "bad_password") return { code: "locked", reason: `${subject} has a password that was not given.` };
  const causes: Partial<Record<RefusalCode, string>> = {
    too_large: "is past a limit of what certcanon reads",
    unsupported: "is in a form that certcanon does not read",
  };
  return { code: "unreadable", reason: `${subject} ${causes[refusal] ?? "is damaged"}. \`inspect\` says more.` };
}

/** The problem of the certificate that expires first, if it is near its end. */
function expiryOf(certificates: Certificate[], now: number): ScanProblem[] {
  const [first] = certificates.filter((one) => isExpiring(one, now)).sort((a, b) => a.notAfter - b.notAfter);
  if (!first) return [];
  const hasEnded = first.notAfter < now;
  const reason = `"${first.subject}" ${hasEnded ? "expired" : "expires"} at ${isoTime(first.notAfter)}. Renew it.`;
  return [{ code: hasEnded ? "expired" : "expiring", reason }];
}

/** Some certificate services never give the chain back. */
const hidesChain = ({ reference, snapshot }: Secret): boolean =>
  reference.store.traits.valueType === "certificate" && !fieldsOf(snapshot.content)?.has("chain");

/** A leaf that a root issued needs no chain, wherever that root is kept. */
function hasIssuer(leaf: Certificate, nearby: Certificate[], roots: ScanContext["roots"]): boolean {
  const isIssuer = (issuer: Certificate) => isIssuedBy(leaf, issuer);
  return isSelfSigned(leaf) || nearby.some(isIssuer) || (roots.get(leaf.issuerId) ?? []).some(isIssuer);
}
