// Jobs store facts about a certificate beside it, each in its own spelling.
import { getHashes, hash } from "node:crypto";
import { TAG } from "../decode/asn1/der.ts";
import { hasUsableKey } from "../decode/x509/certificate.ts";
import { subjectKeyIdOf } from "../decode/x509/extensions.ts";
import type { Certificate } from "../model/material.ts";
import { isoTime, wordsOf } from "../model/text.ts";

/** An RSA public key in PEM is the longest. */
const LONGEST_FACT = 4000;
/** A shorter serial number could be any counter. */
const FEWEST_UNIQUE_DIGITS = 8;
const MOST_DIGITS = 128;
/** Where OpenSSL keeps to FIPS, it has no MD5. */
export const DIGESTS = ["md5", "sha1", "sha256", "sha384", "sha512"].filter((name) => getHashes().includes(name));
/** A field named like `host` may be a setting instead. */
const NAMES_SUBJECT = ["cn", "common", "commonname", "subject"];
/** One job may renew these along with the certificate, for the same time. */
const NAMES_CREDENTIAL = ["token", "password", "passwd", "apikey", "api", "license", "licence"];

/** ISO 8601, OpenSSL's spelling, or since the epoch. */
const TIME_IN_TEXT = /\d{4}-\d\d-\d\dT[\d:.]+(Z|[+-]\d\d:\d\d)|[A-Z][a-z]{2} +\d\d? [\d:]{8} \d{4} GMT|\b\d{10,13}\b/g;

/** A day or a short number could be anything's. Its field must name the certificate, or have only words such as these. */
const NAMES_CERTIFICATE = /^(cert|certs|certificate|crt|tls|ssl|leaf)$/;
const NAMES_ONLY_FACT =
  /^(|serial|number|no|not|after|before|from|issued|valid\w*|to|until|till|expir\w*|ends?|enddate|notafter|date|at|on|meta|metadata|info)$/;

/**
 * Undefined unless a field gives the certificate's serial number, fingerprint, public key, dates, names, or its key's type or size.
 * Otherwise it is the value's other text, as around a fingerprint in an ARN or among settings.
 */
export function textBesideFactOf(certificate: Certificate, field: string, value: string): string | undefined {
  if (value.length > LONGEST_FACT) return undefined;
  // OpenSSL prints "serial=" and the like before each.
  const text = value.replace(/^[\w -]+=(?![=\s]*$)/, "").trim();
  const { notBefore, notAfter, keyType, subject, issuer } = certificate;
  const words = wordsOf(field);
  const isNamedForIt =
    words.some((word) => NAMES_CERTIFICATE.test(word)) || words.every((word) => NAMES_ONLY_FACT.test(word));
  const spells = (name: string) =>
    partsOfName(name) === partsOfName(value) ||
    name.split(", ").some((part) => part === value || part === `CN=${text}`);
  const isDay = [notBefore, notAfter].some((time) => text === isoTime(time).slice(0, 10));
  const isInstant = !isDay && [notBefore, notAfter].some((time) => isTime(text, time));
  const isWhole =
    (isSerialOf(certificate, text) && (isNamedForIt || certificate.serial.length >= FEWEST_UNIQUE_DIGITS)) ||
    (isInstant && !words.some((word) => NAMES_CREDENTIAL.includes(word))) ||
    (isDay && isNamedForIt) ||
    (words.includes("key") && text.toLowerCase() === keyType) ||
    (words.includes("key") && /bits|size|len/i.test(field) && text === /\d+$/.exec(certificate.keyAlgorithm)?.[0]) ||
    (words.some((word) => NAMES_SUBJECT.includes(word)) && spells(subject)) ||
    (words.includes("issuer") && spells(issuer));
  return isWhole ? "" : textBesideHashOf(certificate, value, text);
}

/** Programs print the parts of a name in either order, and with commas or slashes. */
const partsOfName = (name: string): string =>
  name
    .replace(/^(issuer|subject)\s*=/i, "")
    .split(/[,/]/)
    .flatMap((part) => part.trim().replace(/\s*=\s*/, "=") || [])
    .sort()
    .join();

/** An OCSP response names its certificate by the serial number. So may a revocation list, hence the field's name. */
export function isStapleOf({ serial }: Certificate, field: string, value: Buffer): boolean {
  if (!/ocsp|stapl/i.test(field)) return false;
  const number = Buffer.from(/^[89a-f]/.test(serial) ? `00${serial}` : serial, "hex");
  const encoded = Buffer.concat([Buffer.from([TAG.integer, number.length]), number]);
  const base64 = `${value}`.replace(/-----[A-Z ]+-----/g, "");
  return [value, Buffer.from(base64, "base64")].some((der) => der[0] === TAG.sequence && der.includes(encoded));
}

/** It becomes part of a pattern, so it has a limit too. */
const isUniqueNumber = ({ length }: string): boolean => length >= FEWEST_UNIQUE_DIGITS && length <= MOST_DIGITS;

const isSerialOf = ({ serial }: Certificate, text: string): boolean =>
  digitsOf(text) === digitsOf(serial) || text === `${BigInt(`0x${serial}`)}`;

/** A fingerprint, a pin of the public key, that key or the serial number may each be among other text. */
function textBesideHashOf(certificate: Certificate, value: string, text: string): string | undefined {
  const { x509, der } = certificate;
  const publicKey = hasUsableKey(certificate) ? [x509().publicKey.export({ type: "spki", format: "der" })] : [];
  const numbers = keyNumbersOf(certificate);
  // Scripts compare a certificate and a key by a hash of what `openssl x509 -modulus` prints.
  const modulus = numbers.map((number) => Buffer.from(`Modulus=${number.toString("hex").toUpperCase()}\n`));
  const hashed = [der, ...publicKey, ...modulus];
  const digests = DIGESTS.flatMap((algorithm) => hashed.map((bytes) => hash(algorithm, bytes, "buffer")));
  const keyId = subjectKeyIdOf(certificate);
  const hashes = keyId && isUniqueNumber(keyId.toString("hex")) ? [...digests, keyId] : digests;
  // curl puts two slashes after the hash's name and others one, and base64 may start with one too.
  const spellings = [/^sha\d+[:/-]|-----[A-Z ]+-----/gi, /^sha\d+\/\//i].map((label) => text.replace(label, ""));
  const isWhole = (bytes: Buffer) =>
    spellings.some(
      (bare) => digitsOf(bare) === digitsOf(bytes.toString("hex")) || bytes.equals(Buffer.from(bare, "base64")),
    );
  if ([...publicKey, ...hashes].some(isWhole)) return "";
  const serial = digitsOf(certificate.serial);
  const serials = isUniqueNumber(serial) ? [serial, `${BigInt(`0x${serial}`)}`] : [];
  const spaced = (digits: string) => [...digits].join("[\\s:-]?");
  const unpadded = (bytes: Buffer) => bytes.toString("base64").replace(/=+$/, "").replaceAll("+", "\\+");
  const ofHashes = hashes.flatMap((bytes) => [
    spaced(bytes.toString("hex")),
    unpadded(bytes),
    bytes.toString("base64url"),
  ]);
  const ofSerials = serials.map((digits) => `\\b(?:0[\\s:-]?){0,3}${spaced(digits)}\\b`);
  const hasKey = (encoded: string) => numbers.some((number) => Buffer.from(encoded, "base64").includes(number));
  const rest = value
    .replace(new RegExp([...ofHashes, ...ofSerials].join("|"), "gi"), "")
    .replace(/[\w+/-]{43,}=*/g, (encoded) => (hasKey(encoded) ? "" : encoded));
  if (rest === value) return undefined;
  // Such a record often has the certificate's dates too.
  const isOwnTime = (time: string) => isTime(time, certificate.notBefore) || isTime(time, certificate.notAfter);
  return rest.replace(TIME_IN_TEXT, (time) => (isOwnTime(time) ? "" : time));
}

/** The modulus or the point's coordinates, which every form of a public key has, such as OpenSSH's or a JWK. */
function keyNumbersOf(certificate: Certificate): Buffer[] {
  const hasJwk = /^(RSA \d|EC P-(256|384|521)|Ed25519)/.test(certificate.keyAlgorithm) && hasUsableKey(certificate);
  const { n, x, y } = hasJwk ? certificate.x509().publicKey.export({ format: "jwk" }) : {};
  return [n, x, y].flatMap((number) => (number ? [Buffer.from(number, "base64url")] : []));
}

const digitsOf = (text: string): string =>
  text
    .toLowerCase()
    .replace(/[\s:-]/g, "")
    .replace(/^(0x)?0*(?=.)/, "");

const isTime = (text: string, time: number): boolean =>
  text === `${time / 1000}` || text === `${time}` || Date.parse(text) === time;
