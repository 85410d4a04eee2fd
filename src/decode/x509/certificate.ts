import { type KeyObject, X509Certificate } from "node:crypto";
import { SocketAddress } from "node:net";
import type { Certificate } from "../../model/material.ts";
import { sha256 } from "../../model/text.ts";
import { Element, TAG } from "../asn1/der.ts";
import type { Place } from "../context.ts";
import { keyTypeOf, readPublicKey } from "../keys/public-key.ts";
import { readName } from "./name.ts";
import { isSignedWith, readSignatureAlgorithm } from "./signature.ts";

const BASIC_CONSTRAINTS = "2.5.29.19";
const ALTERNATIVE_NAMES = "2.5.29.17";
const AUTHORITY_INFO_ACCESS = "1.3.6.1.5.5.7.1.1";
const CA_ISSUERS = "1.3.6.1.5.5.7.48.2";
const PRECERTIFICATE_POISON = "1.3.6.1.4.1.11129.2.4.3";
const NAME_TAG = { email: 0x81, dns: 0x82, uri: 0x86, ip: 0x87 };

/** A fleet shares a few issuers, and parsing is most of the cost of a pass. Least recently used first. */
const authorities = new Map<string, Certificate>();
const MOST_AUTHORITIES = 256;
const LARGEST_KEPT = 16_384;

export function readCertificate(der: Buffer, place: Place): Certificate {
  const hash = sha256(der);
  const parsed = authorities.get(hash) ?? place.guard("certificate", () => parse(der, hash, place));
  if (!(parsed.isCa || parsed.isVersion1)) return parsed;
  parsed.x509();
  if (der.length <= LARGEST_KEPT) remember(parsed);
  return { ...parsed, place: place.name };
}

/** Our own check settles the usual case without OpenSSL's parser, which costs four times the signature. */
export function verifyCertificate({ der, x509 }: Certificate, key: KeyObject): boolean {
  const certificate = new Element(der);
  const signedAlgorithm = certificate.child(0).find(TAG.sequence)?.bytes;
  return (signedAlgorithm?.equals(certificate.child(1).bytes) && isSignedWith(certificate, key)) || x509().verify(key);
}

function remember(authority: Certificate): void {
  if (!authorities.delete(authority.sha256)) {
    // A slice, or a closure over one, would keep its whole file in memory, keys and all.
    authority.der = Buffer.from(new Uint8Array(authority.der).buffer);
    const x509 = authority.x509();
    authority.x509 = () => x509;
  }
  authorities.set(authority.sha256, authority);
  const [oldest] = authorities.keys();
  if (oldest && authorities.size > MOST_AUTHORITIES) authorities.delete(oldest);
}

function parse(der: Buffer, hash: string, place: Place): Certificate {
  const certificate = new Element(der);
  const signed = certificate.child(0);
  const signature = readSignatureAlgorithm(certificate.child(1));
  const version = signed.child(0).tag === TAG.context0 ? signed.child(0).child(0).number : undefined;
  const field = (index: number) => signed.child(version === undefined ? index : index + 1);
  const [issuer, validity, subject] = [readName(field(2)), field(3), readName(field(4))];
  const constraints = extension(signed, BASIC_CONSTRAINTS);
  const names = extension(signed, ALTERNATIVE_NAMES)?.children.flatMap(alternativeName) ?? [];
  if (names.length === 0 && subject.commonName) names.push(subject.commonName.toLowerCase());
  let x509: X509Certificate | undefined;
  return {
    place: place.name,
    der,
    sha256: hash,
    x509: () => (x509 ??= place.guard("certificate", () => new X509Certificate(der))),
    subject: subject.text,
    issuer: issuer.text,
    subjectId: subject.id,
    issuerId: issuer.id,
    serial: field(0)
      .content.toString("hex")
      .replace(/^00(?=.)/, ""),
    notBefore: readTime(validity.child(0)),
    notAfter: readTime(validity.child(1)),
    names: [...new Set(names)],
    isCa: Boolean(constraints?.find(TAG.boolean)?.content[0]),
    isVersion1: !version,
    isPrecertificate: findExtension(signed, PRECERTIFICATE_POISON) !== undefined,
    keyType: keyTypeOf(field(5)),
    issuerUrls: readIssuerUrls(signed),
    signatureAlgorithm: signature.name,
    signatureDigest: signature.digest,
    isNewlyRead: false,
    ...readPublicKey(field(5)),
  };
}

function findExtension(signed: Element, id: string): Element | undefined {
  const extensions = signed.find(TAG.context3)?.child(0).children;
  return extensions?.find((candidate) => candidate.child(0).oid === id);
}

/** The addresses are only a hint, so a certificate that garbles them is still read. */
function readIssuerUrls(signed: Element): string[] {
  try {
    const descriptions = extension(signed, AUTHORITY_INFO_ACCESS)?.children ?? [];
    return descriptions
      .filter((description) => description.child(0).oid === CA_ISSUERS && description.child(1).tag === NAME_TAG.uri)
      .map((description) => description.child(1).content.toString());
  } catch {
    return [];
  }
}

function extension(signed: Element, id: string): Element | undefined {
  const value = findExtension(signed, id)?.children.at(-1);
  return value && new Element(value.octets);
}

function alternativeName({ tag, content }: Element): string[] {
  if (tag === NAME_TAG.dns) return [content.toString().toLowerCase()];
  if (tag === NAME_TAG.email || tag === NAME_TAG.uri) return [content.toString()];
  if (tag !== NAME_TAG.ip) return [];
  if (content.length !== 16) return [content.join(".")];
  const address = content.toString("hex").replace(/(.{4})(?!$)/g, "$1:");
  return [new SocketAddress({ address, family: "ipv6" }).address];
}

/** Old certificates may leave out the seconds or give an offset, though RFC 5280 forbids both. */
const TIME = /^(\d{4})(\d\d)(\d\d)(\d\d)(\d\d)(\d\d)?(?:\.\d+)?(?:Z|([+-]\d\d)(\d\d))$/;

function readTime({ tag, content }: Element): number {
  const text = content.toString("latin1");
  const century = tag !== TAG.utcTime ? "" : text < "50" ? "20" : "19";
  const [, year, month, day, hour, minute, second = "00", hours, minutes] = TIME.exec(century + text) ?? [];
  const time = Date.parse(`${year}-${month}-${day}T${hour}:${minute}:${second}${hours ? `${hours}:${minutes}` : "Z"}`);
  if (Number.isNaN(time)) throw new RangeError("not a time");
  return time;
}
