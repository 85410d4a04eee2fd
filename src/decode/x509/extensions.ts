import { SocketAddress } from "node:net";
import type { Certificate } from "../../model/material.ts";
import { Element, TAG } from "../asn1/der.ts";

export const EXTENSION = {
  basicConstraints: "2.5.29.19",
  alternativeNames: "2.5.29.17",
  issuerNames: "2.5.29.18",
  nameConstraints: "2.5.29.30",
  keyUsage: "2.5.29.15",
  extendedKeyUsage: "2.5.29.37",
  authorityKeyId: "2.5.29.35",
  crlPoints: "2.5.29.31",
  authorityInfo: "1.3.6.1.5.5.7.1.1",
  precertificatePoison: "1.3.6.1.4.1.11129.2.4.3",
  subjectKeyId: "2.5.29.14",
  policies: "2.5.29.32",
  policyMappings: "2.5.29.33",
  policyConstraints: "2.5.29.36",
  netscapeType: "2.16.840.1.113730.1.1",
  tlsFeature: "1.3.6.1.5.5.7.1.24",
  signedTimestamps: "1.3.6.1.4.1.11129.2.4.2",
};
const CA_ISSUERS = "1.3.6.1.5.5.7.48.2";
export const NAME_TAG = { email: 0x81, dns: 0x82, directory: 0xa4, uri: 0x86, ip: 0x87 };
const KEY_IDENTIFIER = 0x80;
const ISSUER_SERIAL = 0x82;
const REQUIRE_EXPLICIT_POLICY = 0x80;
const NETSCAPE_SERVER = 0x40;
const IPV6_SIZE = 16;

/** In the order of their bits. */
const KEY_USAGES = [
  "digitalSignature",
  "nonRepudiation",
  "keyEncipherment",
  "dataEncipherment",
  "keyAgreement",
  "keyCertSign",
  "cRLSign",
  "encipherOnly",
  "decipherOnly",
];
const PURPOSES: Record<string, string> = {
  "2.5.29.37.0": "anyExtendedKeyUsage",
  "1.3.6.1.5.5.7.3.1": "serverAuth",
  "1.3.6.1.5.5.7.3.2": "clientAuth",
  "1.3.6.1.5.5.7.3.3": "codeSigning",
  "1.3.6.1.5.5.7.3.4": "emailProtection",
  "1.3.6.1.5.5.7.3.8": "timeStamping",
  "1.3.6.1.5.5.7.3.9": "OCSPSigning",
};

export interface Extensions extends Pick<Certificate, "isCa" | "isPrecertificate" | "issuerUrls" | "authorityKeyId"> {
  alternativeNames: string[];
}

/** Reads the extensions that every pass needs from the signed part of a certificate. */
export function readExtensions(signed: Element): Extensions {
  const values = extensionsIn(signed);
  const constraints = unwrap(values.get(EXTENSION.basicConstraints));
  return {
    isCa: Boolean(constraints?.find(TAG.boolean)?.content[0]),
    isPrecertificate: values.has(EXTENSION.precertificatePoison),
    issuerUrls: readOptional(values.get(EXTENSION.authorityInfo), readIssuerUrls) ?? [],
    authorityKeyId: readOptional(values.get(EXTENSION.authorityKeyId), (id) =>
      id.find(KEY_IDENTIFIER)?.content.toString("hex"),
    ),
    alternativeNames: unwrap(values.get(EXTENSION.alternativeNames))?.children.flatMap(readAlternativeName) ?? [],
  };
}

// The other extensions matter only before a write or for revocation, so they are read on demand.

/** Undefined without the extension, which allows every usage. */
export const keyUsagesOf = (certificate: Certificate): string[] | undefined =>
  readOptional(extensionOf(certificate, EXTENSION.keyUsage), ({ bits }) =>
    KEY_USAGES.filter((_, bit) => (bits[bit >> 3] ?? 0) & (0x80 >> (bit % 8))),
  );

/** The extended key usages, by name or else by OID. Undefined without the extension, which allows every purpose. */
export const purposesOf = (certificate: Certificate): string[] | undefined =>
  readOptional(extensionOf(certificate, EXTENSION.extendedKeyUsage), readPurposes);

export const readPurposes = ({ children }: Element): string[] => children.map(({ oid }) => PURPOSES[oid] ?? oid);

export function allowsPurpose(certificate: Certificate, purpose: string): boolean {
  const purposes = purposesOf(certificate);
  return !purposes || purposes.includes(purpose) || purposes.includes("anyExtendedKeyUsage");
}

export const alternativeNamesOf = (certificate: Certificate): Element[] =>
  unwrap(extensionOf(certificate, EXTENSION.alternativeNames))?.children ?? [];

export const hasAlternativeNames = (certificate: Certificate): boolean => alternativeNamesOf(certificate).length > 0;

/** Whether it has the timestamps of Certificate Transparency logs, as the leaves of public CAs do. */
export const isLogged = (certificate: Certificate): boolean =>
  extensionOf(certificate, EXTENSION.signedTimestamps) !== undefined;

/** Must-Staple: some clients then reject a server that sends no OCSP response. */
export const demandsStapling = (certificate: Certificate): boolean =>
  extensionOf(certificate, EXTENSION.tlsFeature) !== undefined;

/** How many CAs may follow below this one, if that is limited. */
export const pathLengthOf = (certificate: Certificate): number | undefined =>
  readOptional(
    extensionOf(certificate, EXTENSION.basicConstraints),
    (constraints) => constraints.find(TAG.integer)?.number,
  );

/** The names in one field of a CA's name constraints: the first has the permitted ones, and the second the excluded. */
export const subtreesOf = (certificate: Certificate, field: number): Element[] =>
  readOptional(extensionOf(certificate, EXTENSION.nameConstraints), (constraints) =>
    constraints.find(field)?.children.map((tree) => tree.child(0)),
  ) ?? [];

/** Those that RFC 5280 has clients process, and Netscape's certificate type. */
const UNDERSTOOD = /^(2\.5\.29\.(14|15|17|18|19|30|31|32|33|35|36|37|54)|2\.16\.840\.1\.113730\.1\.1)$/;

/** A client must reject a certificate that has one. */
export const hasUnknownCriticalExtension = (certificate: Certificate): boolean =>
  criticalExtensionsOf(certificate).some((id) => !UNDERSTOOD.test(id));

export const hasCriticalNames = (certificate: Certificate): boolean =>
  criticalExtensionsOf(certificate).includes(EXTENSION.alternativeNames);

/** As they stand, repeats included. */
export const extensionListOf = ({ der }: Certificate): Element[] =>
  new Element(der).child(0).find(TAG.context3)?.child(0).children ?? [];

export const criticalExtensionsOf = (certificate: Certificate): string[] =>
  extensionListOf(certificate)
    .filter((one) => one.find(TAG.boolean)?.content[0])
    .map((one) => one.child(0).oid);

export const subjectKeyIdOf = (certificate: Certificate): Buffer | undefined =>
  readOptional(extensionOf(certificate, EXTENSION.subjectKeyId), ({ octets }) => octets);

export const hasKeyIdentifiers = (certificate: Certificate): boolean =>
  certificate.authorityKeyId !== undefined && extensionOf(certificate, EXTENSION.subjectKeyId) !== undefined;

/** The serial number of its issuer's certificate, where it names one. It is spelled as `Certificate.serial` is. */
export const issuerSerialOf = (certificate: Certificate): string | undefined =>
  readOptional(extensionOf(certificate, EXTENSION.authorityKeyId), (id) =>
    id
      .find(ISSUER_SERIAL)
      ?.text("hex")
      .replace(/^00(?=.)/, ""),
  );

/** Netscape's certificate type came before the extended key usages, and OpenSSL and Java still obey it. */
export const hasTypeForNoServer = (certificate: Certificate): boolean =>
  readOptional(extensionOf(certificate, EXTENSION.netscapeType), ({ bits }) => (bits[0] ?? 0) & NETSCAPE_SERVER) === 0;

export const policiesOf = (certificate: Certificate): string[] =>
  readOptional(extensionOf(certificate, EXTENSION.policies), ({ children }) =>
    children.map((one) => one.child(0).oid),
  ) ?? [];

/** The certificates below it may then have its policies under other identifiers. */
export const mapsPolicies = (certificate: Certificate): boolean =>
  extensionOf(certificate, EXTENSION.policyMappings) !== undefined;

/** How many certificates may follow below this CA before the whole path needs a policy, if that is limited. */
export const policyRequiredAfter = (certificate: Certificate): number | undefined =>
  readOptional(extensionOf(certificate, EXTENSION.policyConstraints), (limits) =>
    limits.find(REQUIRE_EXPLICIT_POLICY)?.content.at(-1),
  );

/** The names of the places where its revocation list is published. */
export const crlPointsOf = (certificate: Certificate): string[] =>
  readOptional(extensionOf(certificate, EXTENSION.crlPoints), ({ children }) => children.flatMap(readPointNames)) ?? [];

/** Takes a distribution point of a certificate or of a CRL. An address is given as text, and any other name in hex. */
export function readPointNames(point: Element): string[] {
  const name = point.find(TAG.context0);
  if (!name) return [];
  const names = name.find(TAG.context0)?.children ?? name.children;
  return names.map(({ tag, content }) => content.toString(tag === NAME_TAG.uri ? "utf8" : "hex"));
}

/** Of a repeated extension, the first counts. */
function extensionsIn(signed: Element): Map<string, Element | undefined> {
  const values = new Map<string, Element | undefined>();
  for (const extension of signed.find(TAG.context3)?.child(0).children ?? []) {
    const id = extension.child(0).oid;
    if (!values.has(id)) values.set(id, extension.children.at(-1));
  }
  return values;
}

const extensionOf = ({ der }: Certificate, id: string) => extensionsIn(new Element(der).child(0)).get(id);

/** An extension's value is DER within an OCTET STRING. */
const unwrap = (value: Element | undefined) => value && new Element(value.octets);

/** For an extension that the canonical form does not depend on: a certificate that garbles it is still read. */
function readOptional<Value>(value: Element | undefined, read: (content: Element) => Value): Value | undefined {
  try {
    return value && read(new Element(value.octets));
  } catch {
    return undefined;
  }
}

function readIssuerUrls({ children }: Element): string[] {
  return children
    .filter((description) => description.child(0).oid === CA_ISSUERS && description.child(1).tag === NAME_TAG.uri)
    .map((description) => description.child(1).content.toString());
}

function readAlternativeName({ tag, content }: Element): string[] {
  if (tag === NAME_TAG.dns) return [content.toString().toLowerCase()];
  if (tag === NAME_TAG.email || tag === NAME_TAG.uri) return [content.toString()];
  if (tag !== NAME_TAG.ip) return [];
  if (content.length !== IPV6_SIZE) return [content.join(".")];
  const address = content.toString("hex").replace(/(.{4})(?!$)/g, "$1:");
  return [new SocketAddress({ address, family: "ipv6" }).address];
}
