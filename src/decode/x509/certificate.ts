import { type KeyObject, X509Certificate } from "node:crypto";
import type { Certificate } from "../../model/material.ts";
import { sha256 } from "../../model/text.ts";
import { Element, TAG } from "../asn1/der.ts";
import type { DecodeContext } from "../context.ts";
import { keyTypeOf, readPublicKey } from "../keys/public-key.ts";
import { readExtensions } from "./extensions.ts";
import { readName } from "./name.ts";
import { readSignatureAlgorithm } from "./signature.ts";

/** What follows from a certificate's bytes, wherever it was found. */
type Parsed = Omit<Certificate, "place" | "file">;

/** A fleet shares a few CAs, so each is parsed once. By hash, and least recently used first. */
const authorities = new Map<string, Parsed>();
const MOST_AUTHORITIES = 256;
const LARGEST_CACHED_BYTES = 16_384;

export function readCertificate(der: Buffer, context: DecodeContext): Certificate {
  const hash = sha256(der);
  const parsed = authorities.get(hash) ?? context.parse("certificate", () => parse(der, hash));
  if ((parsed.isCa || parsed.isVersion1) && der.length <= LARGEST_CACHED_BYTES) cacheAuthority(parsed);
  return { ...parsed, place: context.place, file: context.file };
}

export const verifyCertificate = ({ x509 }: Certificate, key: KeyObject): boolean => x509().verify(key);

/** Whether this Node's OpenSSL knows the algorithm of the certificate's key. That of Node 20 lacks ML-DSA. */
export function hasUsableKey({ x509 }: Certificate): boolean {
  try {
    return x509().publicKey.type === "public";
  } catch {
    return false;
  }
}

function cacheAuthority(authority: Parsed): void {
  const wasCached = authorities.delete(authority.sha256);
  // A slice would keep its whole file in memory, keys and all, so the cache gets a copy.
  if (!wasCached) authority.der = Buffer.from(new Uint8Array(authority.der).buffer);
  authorities.set(authority.sha256, authority);
  if (authorities.size <= MOST_AUTHORITIES) return;
  const [oldest] = authorities.keys();
  if (oldest) authorities.delete(oldest);
}

/** OpenSSL judges whether it is a certificate. The fields come from the DER, since Node gives them only as prose. */
function parse(der: Buffer, hash: string): Parsed {
  const certificate = new Element(der);
  const signed = certificate.child(0);
  const hasVersion = signed.child(0).tag === TAG.context0;
  const first = hasVersion ? 1 : 0;
  const serial = signed.child(first).text("hex");
  const issuer = readName(signed.child(first + 2));
  const validity = signed.child(first + 3);
  const subject = readName(signed.child(first + 4));
  const publicKey = signed.child(first + 5);
  const { spkiSha256, keyAlgorithm } = readPublicKey(publicKey);
  const { isCa, isPrecertificate, issuerUrls, authorityKeyId, alternativeNames } = readExtensions(signed);
  const signature = readSignatureAlgorithm(certificate.child(1));
  const names = [...new Set(alternativeNames)];
  if (names.length === 0 && subject.commonName) names.push(subject.commonName.toLowerCase());
  return {
    der,
    sha256: hash,
    x509: constant(new X509Certificate(der)),
    // A leaf may leave its subject empty and be known by its alternative names alone.
    subject: subject.text || (names[0] ?? ""),
    issuer: issuer.text,
    subjectId: subject.id,
    issuerId: issuer.id,
    serial: serial.replace(/^00(?=.)/, ""),
    notBefore: readTime(validity.child(0)),
    notAfter: readTime(validity.child(1)),
    names,
    isCa,
    isVersion1: !hasVersion || signed.child(0).child(0).number === 0,
    isPrecertificate,
    issuerUrls,
    authorityKeyId,
    spkiSha256,
    keyAlgorithm,
    keyType: keyTypeOf(publicKey),
    signatureAlgorithm: signature.name,
    signatureDigest: signature.digest,
  };
}

/** A closure made within `parse` could keep the file's bytes alive for as long as the cache keeps the certificate. */
function constant<Value>(value: Value): () => Value {
  return () => value;
}

/** Old certificates may leave out the seconds or give an offset, though RFC 5280 forbids both. */
const TIME = /^(\d{4})(\d\d)(\d\d)(\d\d)(\d\d)(\d\d)?(?:\.\d+)?(?:Z|([+-]\d\d)(\d\d))$/;

export function readTime(element: Element): number {
  let text = element.text("latin1");
  // A UTCTime has two digits for the years from 1950 to 2049.
  if (element.tag === TAG.utcTime) text = (text < "50" ? "20" : "19") + text;
  const [, year, month, day, hour, minute, second = "00", zoneHours, zoneMinutes] = TIME.exec(text) ?? [];
  const zone = zoneHours ? `${zoneHours}:${zoneMinutes}` : "Z";
  const time = Date.parse(`${year}-${month}-${day}T${hour}:${minute}:${second}${zone}`);
  if (Number.isNaN(time)) throw new RangeError("not a time");
  return time;
}
