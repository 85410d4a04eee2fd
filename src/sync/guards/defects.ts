// The ways in which a certificate and its chain can be unfit for TLS, though they are in date and correctly signed.
import { isIP } from "node:net";
import { canIssue, isSelfSigned } from "../../canon/certificates.ts";
import {
  allowsPurpose,
  alternativeNamesOf,
  hasAlternativeNames,
  hasCriticalNames,
  hasKeyIdentifiers,
  hasTypeForNoServer,
  hasUnknownCriticalExtension,
  keyUsagesOf,
  mapsPolicies,
  NAME_TAG,
  pathLengthOf,
  policiesOf,
  policyRequiredAfter,
  purposesOf,
} from "../../decode/x509/extensions.ts";
import { encodingFaultsOf, findStrictFaults, spellsIssuerAs } from "../../decode/x509/lint.ts";
import { EMPTY_NAME } from "../../decode/x509/name.ts";
import { permitsNamesOf } from "../../decode/x509/name-constraints.ts";
import type { Certificate } from "../../model/material.ts";

export type Path = [leaf: Certificate, ...issuers: Certificate[]];

/** The defaults of `jdk.tls.maxHandshakeMessageSize` and `jdk.tls.maxCertificateChainLength`. */
const JAVAS_LARGEST_CHAIN = { bytes: 32_768, certificates: 10 };
const ANY_POLICY = "2.5.29.32.0";
const REJECTED = "for which common clients reject it";
const REJECTED_IF_STRICT = "for which strict clients such as Python's reject it";

/** Completes a sentence about the leaf, if the path has this defect. */
type Defect = (path: Path) => string | undefined;

const ofLeaf =
  (has: (leaf: Certificate) => boolean, text: (leaf: Certificate) => string): Defect =>
  ([leaf]) =>
    has(leaf) ? text(leaf) : undefined;

/** `below` is the leaf and the CAs under this one. */
const ofIssuer =
  (has: (ca: Certificate, below: Certificate[]) => boolean, text: string): Defect =>
  (path) => {
    const ca = path.find((one, index) => index > 0 && has(one, path.slice(0, index)));
    return ca && `has the CA "${ca.subject}" in its chain, which ${text}`;
  };

/** cert-manager signs a temporary leaf with a throwaway CA of this name. */
const isTemporary = ({ issuer }: Certificate): boolean => issuer === "CN=cert-manager.local";

export const isPlaceholder = (leaf: Certificate): boolean => isTemporary(leaf) || isSelfSigned(leaf);

/** An algorithm is named like "RSA 2048" or "EC P-256". */
const rsaBitsOf = ({ keyType, keyAlgorithm }: Certificate): number =>
  keyType === "rsa" ? Number(keyAlgorithm.split(" ")[1]) : Number.POSITIVE_INFINITY;

const hasWeakKey = (one: Certificate): boolean => rsaBitsOf(one) < 2048 || /^EC P-(192|224)$/.test(one.keyAlgorithm);

/** Browsers and TLS libraries offer only the NIST curves by default. */
const hasRareCurve = ({ keyType, keyAlgorithm }: Certificate): boolean =>
  keyType === "ec" && !keyAlgorithm.startsWith("EC P-");

/** No client checks a root's own signature. */
const hasWeakSignature = (one: Certificate): boolean =>
  (one.signatureDigest === "md5" || one.signatureDigest === "sha1") && !isSelfSigned(one);

/** TLS 1.3 has no scheme for any other digest, such as SHA-224 or SHA-3, and Java and Go reject them. */
const hasRareSignature = (one: Certificate): boolean =>
  !["sha256", "sha384", "sha512", undefined].includes(one.signatureDigest) && !isSelfSigned(one);

function hasAddressAsDnsName(leaf: Certificate): boolean {
  const certificate = leaf.x509();
  return leaf.names.some((name) => isIP(name) !== 0 && hasAlternativeNames(leaf) && !certificate.checkIP(name));
}

const lacksUsages = (one: Certificate, ...usages: string[]): boolean =>
  keyUsagesOf(one)?.some((usage) => usages.includes(usage)) === false;

const breaksPathLength = (ca: Certificate, [, ...cas]: Certificate[]): boolean =>
  cas.filter(({ subjectId, issuerId }) => subjectId !== issuerId).length > (pathLengthOf(ca) ?? cas.length);

const excludesName = (ca: Certificate, [leaf]: Certificate[]): boolean => !permitsNamesOf(ca, leaf as Certificate);

/** A certificate may name its issuer's key identifier or serial number, and OpenSSL then takes no other. */
const isOtherIssue = (ca: Certificate, below: Certificate[]): boolean =>
  !(below.at(-1) as Certificate).x509().checkIssued(ca.x509());

const isSpelledOtherwise = (ca: Certificate, below: Certificate[]): boolean =>
  !spellsIssuerAs(below.at(-1) as Certificate, ca);

const isTooLarge: Defect = (path) => {
  const sent = path.filter((one) => !isSelfSigned(one));
  const bytes = sent.reduce((sum, { der }) => sum + der.length, 0);
  const fits = bytes <= JAVAS_LARGEST_CHAIN.bytes && sent.length <= JAVAS_LARGEST_CHAIN.certificates;
  return fits ? undefined : `comes to ${sent.length} certificates and ${bytes} bytes with its chain, too many for Java`;
};

/** A policy that a CA demands must be one that all of the chain have. */
function demandsMissingPolicy(path: Path): string | undefined {
  const chain = path.filter((one) => !isSelfSigned(one));
  const ca = chain.find((one, below) => below > 0 && below >= (policyRequiredAfter(one) ?? Infinity));
  if (!ca) return undefined;
  const lists = chain.map(policiesOf);
  const isShared = (policy: string) => lists.every((list) => list.includes(policy) || list.includes(ANY_POLICY));
  const hasPolicy = chain.some(mapsPolicies) ? lists.every(({ length }) => length) : lists.flat().some(isShared);
  return hasPolicy
    ? undefined
    : `has the CA "${ca.subject}" in its chain, which demands a certificate policy that the chain lacks`;
}

/** OpenSSL does not take anyExtendedKeyUsage in its place. */
const lacksServerAuth = (one: Certificate): boolean => purposesOf(one)?.includes("serverAuth") === false;

const deniesServers = (ca: Certificate, [leaf]: Certificate[]): boolean =>
  lacksServerAuth(ca) && allowsPurpose(leaf as Certificate, "serverAuth");

/** These make a CA unfit whatever it has issued. */
const CA_DEFECTS: [has: (ca: Certificate) => boolean, text: string][] = [
  [(ca) => !canIssue(ca), "is not marked as a CA"],
  [({ subjectId }) => subjectId === EMPTY_NAME, "has no subject"],
  [(ca) => lacksUsages(ca, "keyCertSign"), "may not sign certificates"],
  [hasUnknownCriticalExtension, "has an unknown critical extension"],
  [(ca) => hasWeakKey(ca) || hasWeakSignature(ca), "has a weak key or signature"],
  [(ca) => hasRareCurve(ca) || hasRareSignature(ca), "has a key or signature that many clients do not take"],
];

const DEFECTS: Defect[] = [
  ofLeaf(isPlaceholder, (leaf) => (isTemporary(leaf) ? "is cert-manager's temporary certificate" : "is self-signed")),
  ofLeaf(hasWeakKey, ({ keyAlgorithm }) => `has a weak key (${keyAlgorithm})`),
  ofLeaf(hasRareCurve, ({ keyAlgorithm }) => `has a key that TLS clients do not take (${keyAlgorithm})`),
  ofLeaf(hasWeakSignature, ({ signatureAlgorithm }) => `has a weak signature (${signatureAlgorithm})`),
  ofLeaf(hasRareSignature, (leaf) => `has a signature that many clients do not take (${leaf.signatureAlgorithm})`),
  ofLeaf(lacksServerAuth, () => "lacks the usage serverAuth"),
  ofLeaf(
    (leaf) => !hasAlternativeNames(leaf),
    () => "has no alternative name",
  ),
  ofLeaf(
    (leaf) => leaf.isCa && !isSelfSigned(leaf),
    () => "is marked as a CA",
  ),
  ofLeaf(
    (leaf) => lacksUsages(leaf, "digitalSignature", leaf.keyType === "rsa" ? "keyEncipherment" : "keyAgreement"),
    () => "has no key usage that TLS needs",
  ),
  ofLeaf(
    (leaf) => lacksUsages(leaf, "digitalSignature"),
    () => "lacks the key usage digitalSignature, which TLS 1.3 needs",
  ),
  ofLeaf(hasTypeForNoServer, () => "has a Netscape certificate type that excludes servers"),
  ofLeaf(
    (leaf) => leaf.subjectId === EMPTY_NAME && !hasCriticalNames(leaf),
    () => "has no subject, and alternative names that are not marked critical, which Java rejects",
  ),
  ofLeaf(
    (leaf) => leaf.subjectId === leaf.issuerId && !isSelfSigned(leaf) && !hasKeyIdentifiers(leaf),
    () => "has its CA's own subject, so OpenSSL takes it for self-signed",
  ),
  ofLeaf(hasAddressAsDnsName, () => "has an IP address only as a DNS name, which clients do not match"),
  ofLeaf(hasUnknownCriticalExtension, () => "has an unknown critical extension"),
  ...CA_DEFECTS.map(([has, text]) => ofIssuer(has, text)),
  ofIssuer(breaksPathLength, "allows no further CA below it"),
  ofIssuer(deniesServers, "may not issue for servers"),
  ofIssuer(excludesName, "may not issue for its names"),
  ofIssuer(isSpelledOtherwise, "the certificate below it names in another encoding, so that Go finds no chain"),
  demandsMissingPolicy,
  ofIssuer(isOtherIssue, "is not the one that the certificate below it names by key identifier or serial number"),
  isTooLarge,
];

/** A client looks for a host, an address or a URI only among the alternative names of that type. */
function whyNameHasWrongType(leaf: Certificate, other: Certificate): string | undefined {
  const typeFor = (name: string) =>
    name.includes(":") ? NAME_TAG.uri : name.includes("@") ? NAME_TAG.email : NAME_TAG.dns;
  function hasInItsType(certificate: Certificate, name: string): boolean {
    const ofType = alternativeNamesOf(certificate).filter(({ tag }) => tag === typeFor(name));
    return ofType.some(({ content }) => `${content}`.toLowerCase() === name);
  }
  const names = leaf.names.map((name) => name.toLowerCase());
  const lost = names.find((name) => hasInItsType(other, name) && !hasInItsType(leaf, name));
  return lost && `has ${lost} only in the wrong type of alternative name, where clients do not look for it`;
}

/** The first defect that only the first path has. It completes a sentence about that path's leaf. */
export function findNewDefect(path: Path, otherPath: Path): string | undefined {
  const [[leaf], [other]] = [path, otherPath];
  if (rsaBitsOf(leaf) < Math.min(2048, rsaBitsOf(other))) return `has a weak key (${leaf.keyAlgorithm})`;
  const found = DEFECTS.map((defect) => (defect(otherPath) ? undefined : defect(path))).find(Boolean);
  // OpenSSL finds no issuer for a malformed certificate, so that cause comes first.
  return whyBadlyEncoded(path, otherPath) ?? found ?? whyNameHasWrongType(leaf, other);
}

function whyBadlyEncoded([leaf, ...cas]: Path, [other, ...otherCas]: Path): string | undefined {
  const own = newEncodingFault(leaf, [other]);
  if (own) return `has ${own}, ${REJECTED}`;
  for (const ca of cas) {
    const fault = newEncodingFault(ca, otherCas);
    if (fault) return `has the CA "${ca.subject}" in its chain, with ${fault}, ${REJECTED}`;
  }
  return undefined;
}

const strictFaultsOf = (one: Certificate): string[] => findStrictFaults(one, { isSelfSigned: isSelfSigned(one) });

/** Many private CAs break these rules, so they count only where what is in service keeps them all. Clients bring their own root. */
export function whyLessStrict([leaf, ...cas]: Path, [stored, ...storedCas]: Path): string | undefined {
  if (isPlaceholder(stored) || strictFaultsOf(stored).length) return undefined;
  const [own] = strictFaultsOf(leaf);
  if (own) return `has ${own}, ${REJECTED_IF_STRICT}`;
  if (!storedCas.length || storedCas.some((ca) => strictFaultsOf(ca).length)) return undefined;
  const ca = cas.find((one) => strictFaultsOf(one).length);
  return ca && `has the CA "${ca.subject}" in its chain, with ${strictFaultsOf(ca)[0]}, ${REJECTED_IF_STRICT}`;
}

const newEncodingFault = (certificate: Certificate, others: Certificate[]): string | undefined =>
  encodingFaultsOf(certificate).find((fault) => !others.flatMap(encodingFaultsOf).includes(fault));

/** The first defect that only the first of two issues of one CA has. It completes a sentence about that issue. */
export function findNewDefectOfCa(ca: Certificate, other: Certificate): string | undefined {
  const defect = CA_DEFECTS.find(([has]) => has(ca) && !has(other));
  if (defect) return defect[1];
  const fault = newEncodingFault(ca, [other]);
  if (fault) return `has ${fault}, ${REJECTED}`;
  const [strictFault] = strictFaultsOf(other).length ? [] : strictFaultsOf(ca);
  return strictFault && `has ${strictFault}, ${REJECTED_IF_STRICT}`;
}
