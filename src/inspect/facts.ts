// Jobs store facts about a certificate beside it, each in its own spelling.
import { getHashes, hash } from "node:crypto";
import { hasUsableKey } from "../decode/x509/certificate.ts";
import type { Certificate } from "../model/material.ts";
import { isoTime, wordsOf } from "../model/text.ts";

/** An RSA public key in PEM is the longest. */
const LONGEST_FACT = 4000;
/** A shorter serial number could be any counter. */
const FEWEST_UNIQUE_DIGITS = 8;
const DIGESTS = ["md5", "sha1", "sha256", "sha512"];
/** A field named like `host` may be a setting instead. */
const NAMES_SUBJECT = ["cn", "common", "commonname", "subject"];
/** One job may renew these along with the certificate, for the same time. */
const NAMES_CREDENTIAL = ["token", "password", "passwd", "apikey", "api", "license", "licence"];

/** Whether a field gives the certificate's serial number, fingerprint, public key, dates, names or key type. */
export function statesFactOf(certificate: Certificate, field: string, value: string): boolean {
  if (value.length > LONGEST_FACT) return false;
  // OpenSSL prints "serial=" and the like before each.
  const text = value.replace(/^[\w -]+=(?![=\s]*$)/, "").trim();
  const { notBefore, notAfter, keyType, subject, issuer } = certificate;
  const words = wordsOf(field);
  const isDate = [notBefore, notAfter].some((time) => isTime(text, time)) || text === isoTime(notAfter).slice(0, 10);
  const spells = (name: string) => [name, ...name.split(", ")].some((part) => part === value || part === `CN=${text}`);
  return (
    isSerialOf(certificate, text, field) ||
    isHashOrKeyOf(certificate, text) ||
    (isDate && !words.some((word) => NAMES_CREDENTIAL.includes(word))) ||
    (words.includes("key") && text.toLowerCase() === keyType) ||
    (words.some((word) => NAMES_SUBJECT.includes(word)) && spells(subject)) ||
    (words.includes("issuer") && spells(issuer))
  );
}

function isSerialOf({ serial }: Certificate, text: string, field: string): boolean {
  if (serial.length < FEWEST_UNIQUE_DIGITS && !/serial/i.test(field)) return false;
  return digitsOf(text) === digitsOf(serial) || text === `${BigInt(`0x${serial}`)}`;
}

/** A fingerprint is of the certificate, and a pin of its public key. Either may be in base64, or in hex within an ARN or a record. */
function isHashOrKeyOf(certificate: Certificate, text: string): boolean {
  const { x509, der } = certificate;
  const publicKey = hasUsableKey(certificate) ? [x509().publicKey.export({ type: "spki", format: "der" })] : [];
  // Where OpenSSL keeps to FIPS, it has no MD5.
  const digests = getHashes().filter((name) => DIGESTS.includes(name));
  const hashes = digests.flatMap((algorithm) => [der, ...publicKey].map((bytes) => hash(algorithm, bytes, "buffer")));
  const bare = text.replace(/^sha\d+[:/-]+|-----[A-Z ]+-----/gi, "");
  return [...publicKey, ...hashes].some(
    (bytes) => digitsOf(bare).includes(digitsOf(bytes.toString("hex"))) || bytes.equals(Buffer.from(bare, "base64")),
  );
}

const digitsOf = (text: string): string =>
  text
    .toLowerCase()
    .replace(/[\s:-]/g, "")
    .replace(/^(0x)?0*(?=.)/, "");

const isTime = (text: string, time: number): boolean =>
  text === `${time / 1000}` || text === `${time}` || Date.parse(text) === time;
