// Finds where a certificate breaks RFC 5280 in a way that we can read past, and that a common client cannot. The rules
// are those that Go's parser and the verifiers of OpenSSL and Java enforce. Each text completes "it has …".
import { isAscii, isUtf8 } from "node:buffer";
import type { Certificate } from "../../model/material.ts";
import { Element, TAG } from "../asn1/der.ts";
import { OID } from "../asn1/oids.ts";
import {
  alternativeNamesOf,
  criticalExtensionsOf,
  EXTENSION,
  extensionListOf,
  hasCriticalNames,
  keyUsagesOf,
  NAME_TAG,
  pathLengthOf,
  subjectKeyIdOf,
  subtreesOf,
} from "./extensions.ts";
import { hasUsualSalt } from "./signature.ts";

const UNCOMPRESSED_POINT = 4;
const GOS_LARGEST_RSA = { bits: 8192, exponent: 2 ** 31 - 1 };

/** The parts of a certificate that the rules look at. */
interface Parts {
  certificate: Certificate;
  serial: Element;
  signedAlgorithm: Element;
  algorithm: Element;
  issuer: Element;
  validity: Element;
  subject: Element;
  publicKey: Element;
}

type Rule<Of> = [breaks: (of: Of) => boolean, text: string];

const ENCODING_RULES: Rule<Parts>[] = [
  [({ serial }) => (serial.content[0] ?? 0) >= 0x80, "a negative serial number"],
  [({ signedAlgorithm, algorithm }) => !signedAlgorithm.bytes.equals(algorithm.bytes), "two signature algorithms"],
  [({ algorithm }) => !hasUsualSalt(algorithm), "an RSA-PSS signature whose salt is not as long as its digest"],
  [({ validity }) => !validity.children.every(isPlainTime), "a date in an unusual form"],
  [({ subject }) => !subject.children.flatMap(({ children }) => children).every(fitsItsType), "a malformed subject"],
  [({ publicKey }) => hasExplicitCurve(publicKey), "a key whose curve is spelled out and not named"],
  [({ publicKey }) => isEc(publicKey) && publicKey.child(1).bits[0] !== UNCOMPRESSED_POINT, "a compressed EC key"],
  [({ publicKey }) => isUnusualRsaOrDsa(publicKey), "a DSA key, or an RSA key of an unusual type, size or exponent"],
  [({ certificate }) => !alternativeNamesOf(certificate).every(isWellFormedName), "a malformed alternative name"],
  [
    ({ certificate }) => hasCriticalRelativeUri(certificate),
    "a critical alternative name that is a URI with no scheme",
  ],
  [({ certificate }) => hasRepeats(idsOf(extensionListOf(certificate))), "an extension twice"],
  [({ certificate }) => !extensionListOf(certificate).every(isWellFormedExtension), "a malformed extension"],
  [({ certificate }) => certificate.isVersion1 && extensionListOf(certificate).length > 0, "extensions in version 1"],
  [
    ({ certificate }) => criticalExtensionsOf(certificate).some(isInformative),
    "an extension that is wrongly marked critical",
  ],
  [({ certificate }) => hasUnusualCriticalConstraint(certificate), "a critical name constraint of an unusual type"],
];

/** OpenSSL applies these only in its strict mode, which is Python's default since 3.13. */
const STRICT_RULES: Rule<Certificate>[] = [
  [(one) => one.isCa && !subjectKeyIdOf(one), "no subject key identifier"],
  [(one) => one.isCa && !keyUsagesOf(one), "no key usage"],
  [(one) => one.isCa && !criticalExtensionsOf(one).includes(EXTENSION.basicConstraints), "no critical mark of a CA"],
  [(one) => !one.isCa && Boolean(keyUsagesOf(one)?.includes("keyCertSign")), "the key usage of a CA"],
  [(one) => !one.isCa && pathLengthOf(one) !== undefined, "the path length of a CA"],
];

function partsOf(certificate: Certificate): Parts {
  const whole = new Element(certificate.der);
  const fields = whole.child(0).children.filter(({ tag }) => tag !== TAG.context0);
  const [serial, signedAlgorithm, issuer, validity, subject, publicKey] = fields;
  return {
    certificate,
    serial,
    signedAlgorithm,
    algorithm: whole.child(1),
    issuer,
    validity,
    subject,
    publicKey,
  } as Parts;
}

export const encodingFaultsOf = (certificate: Certificate): string[] => faultsBy(ENCODING_RULES, partsOf(certificate));

/** RFC 5280 lets the two differ in case and string type, but Go compares their bytes. */
export const spellsIssuerAs = (certificate: Certificate, ca: Certificate): boolean =>
  partsOf(certificate).issuer.bytes.equals(partsOf(ca).subject.bytes);

export function findStrictFaults(certificate: Certificate, { isSelfSigned }: { isSelfSigned: boolean }): string[] {
  const faults = faultsBy(STRICT_RULES, certificate);
  return certificate.authorityKeyId || isSelfSigned ? faults : ["no authority key identifier", ...faults];
}

/** A part that a rule cannot even read breaks that rule. */
function faultsBy<Of>(rules: Rule<Of>[], of: Of): string[] {
  return rules.flatMap(([breaks, text]) => {
    try {
      return breaks(of) ? text : [];
    } catch {
      return text;
    }
  });
}

const idsOf = (items: Element[]): string[] => items.map((item) => item.child(0).oid);

const hasRepeats = (ids: string[]): boolean => new Set(ids).size < ids.length;

const { subjectKeyId, authorityKeyId, issuerNames, crlPoints, netscapeType } = EXTENSION;

const isInformative = (id: string): boolean =>
  [subjectKeyId, authorityKeyId, issuerNames, crlPoints, netscapeType].includes(id);

/** Go rejects a constraint that it cannot enforce, such as one on the subject. */
function hasUnusualCriticalConstraint(certificate: Certificate): boolean {
  const names = [TAG.context0, TAG.context1].flatMap((field) => subtreesOf(certificate, field));
  const isUsual = ({ tag }: Element) => [NAME_TAG.dns, NAME_TAG.email, NAME_TAG.ip, NAME_TAG.uri].includes(tag);
  return criticalExtensionsOf(certificate).includes(EXTENSION.nameConstraints) && !names.every(isUsual);
}

const isPlainTime = (time: Element): boolean =>
  (time.tag === TAG.utcTime ? /^\d{12}Z$/ : /^\d{14}Z$/).test(time.text("latin1"));

/** By the tag of each string type that Go reads. It lets `*` and `&` into a PrintableString. */
const STRING_TYPES: Record<number, (content: Buffer) => boolean> = {
  12: isUtf8,
  18: (content) => /^[\d ]*$/.test(content.toString("latin1")),
  19: (content) => /^[a-zA-Z\d '()+,./:=?*&-]*$/.test(content.toString("latin1")),
  20: () => true,
  22: isAscii,
  30: ({ length }) => length % 2 === 0,
};

function fitsItsType(attribute: Element): boolean {
  const { tag, content } = attribute.child(1);
  return STRING_TYPES[tag]?.(content) ?? false;
}

const isEc = (publicKey: Element): boolean => publicKey.child(0).child(0).oid === OID.ec;

const hasExplicitCurve = (publicKey: Element): boolean =>
  isEc(publicKey) && publicKey.child(0).child(1).tag !== TAG.oid;

function isUnusualRsaOrDsa(publicKey: Element): boolean {
  const [id, parameters] = publicKey.child(0).children;
  if (id?.oid !== OID.rsa) return id?.oid === OID.rsaPss || id?.oid === OID.dsa;
  const numbers = new Element(publicKey.child(1).bits);
  const [modulus, exponent] = [numbers.child(0), numbers.child(1)];
  const isLarge = modulus.magnitude.length * 8 > GOS_LARGEST_RSA.bits || exponent.number > GOS_LARGEST_RSA.exponent;
  return isLarge || parameters?.tag !== TAG.null;
}

function isWellFormedName({ tag, content }: Element): boolean {
  if (tag === NAME_TAG.ip) return content.length === 4 || content.length === 16;
  if (tag === NAME_TAG.dns || tag === NAME_TAG.email) return isAscii(content);
  if (tag !== NAME_TAG.uri) return true;
  const uri = content.toString("latin1");
  const host = /^[^:/]*:\/\/(?:[^/?#@]*@)?([^/?#]+)/.exec(uri)?.[1];
  const hasSoundHost = host === undefined || /^(\[[\da-f:.]+\]|[\w*~-]+(\.[\w*~-]+)*)(:\d*)?$/i.test(host);
  return hasSoundHost && /^[ -~]*$/.test(uri) && !/^[^?]*%(?![\da-f]{2})/i.test(uri);
}

/** Java passes over names that it cannot parse, unless they are critical. */
const hasCriticalRelativeUri = (certificate: Certificate): boolean =>
  hasCriticalNames(certificate) &&
  alternativeNamesOf(certificate).some(
    ({ tag, content }) => tag === NAME_TAG.uri && !/^[a-z][\w+.-]*:/i.test(`${content}`),
  );

/** The type of each extension's value, for those that clients read. */
const VALUE_TAGS: Record<string, number> = {
  [EXTENSION.subjectKeyId]: TAG.octetString,
  [EXTENSION.keyUsage]: TAG.bitString,
  [EXTENSION.authorityKeyId]: TAG.sequence,
  [EXTENSION.basicConstraints]: TAG.sequence,
  [EXTENSION.extendedKeyUsage]: TAG.sequence,
  [EXTENSION.nameConstraints]: TAG.sequence,
  [EXTENSION.policies]: TAG.sequence,
  [EXTENSION.crlPoints]: TAG.sequence,
  [EXTENSION.authorityInfo]: TAG.sequence,
};

function isWellFormedExtension(extension: Element): boolean {
  const id = extension.child(0).oid;
  if (!(id in VALUE_TAGS)) return true;
  const value = new Element(extension.child(extension.children.length - 1).octets);
  if (value.tag !== VALUE_TAGS[id]) return false;
  if (id === EXTENSION.extendedKeyUsage) return value.children.every(({ tag }) => tag === TAG.oid);
  return id !== EXTENSION.policies || !hasRepeats(idsOf(value.children));
}
