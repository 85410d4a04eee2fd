// Canonical form version 1 freezes every byte written here: see docs/contributing/canonical-form.md.
import { createHmac, hash } from "node:crypto";
import { TAG } from "../decode/asn1/der.ts";
import { element, integer, NULL, octetString, oid, sequence } from "../decode/asn1/der-writer.ts";
import { OID } from "../decode/asn1/oids.ts";
import { SHA1, SHA256 } from "../decode/encryption/digests.ts";
import { bmpString, deriveNow, pkcs12Kdf } from "../decode/encryption/kdf.ts";
import type { Certificate } from "../model/material.ts";
import { type Draw, drawFrom, encryptAes, encryptedKeyInfo, encryptTripleDes, ROUNDS } from "./encryption.ts";
import { hashAsAlias } from "./parts.ts";

interface Protection {
  password: string;
  encryption: "3des" | "aes256";
}

export interface PfxContent extends Protection {
  /** DER, leaf first. */
  certificates: Buffer[];
  pkcs8: Buffer;
  alias?: string;
}

const PROFILES = {
  "3des": { encrypt: encryptTripleDes, macDigest: SHA1, macOid: OID.sha1, macSaltSize: 8 },
  aes256: { encrypt: encryptAes, macDigest: SHA256, macOid: OID.sha256, macSaltSize: 16 },
};

const FRIENDLY_NAME = "1.2.840.113549.1.9.20";
const JAVA_TRUSTED_USAGE = "2.16.840.1.113894.746875.1.1";
const ANY_USAGE = "2.5.29.37.0";
const IMPLICIT_0 = 0x80;
const BMP_STRING = 0x1e;

/** A PKCS#12 file that depends on nothing but its arguments. */
export function writePfx(content: PfxContent): Buffer {
  const { certificates, pkcs8, password, encryption, alias } = content;
  const [leaf, ...chain] = certificates;
  if (!leaf) throw new RangeError("a PFX needs a certificate");
  // Keyed by the private key, so nobody can foresee a salt.
  const draw = (part: string) => drawFrom(pkcs8, hashOfAll(certificates), `pfx 1 ${encryption} ${part}`);

  // Windows and Java pair the key with its certificate by this attribute.
  const keyId = attribute(OID.localKeyId, octetString(hash("sha1", leaf, "buffer")));
  const attributes = alias === undefined ? setOf(keyId) : setOf(keyId, friendlyName(alias));
  const bags = sequence(certificateBag(leaf, attributes), ...chain.map((issuer) => certificateBag(issuer)));
  const key = encryptedKeyInfo(PROFILES[encryption].encrypt(pkcs8, password, draw("key")));
  const keyBag = typed(OID.shroudedKeyBag, key, attributes);

  const safes = sequence(encryptedSafe(bags, content, draw("certificates")), data(sequence(keyBag)));
  return sequence(integer(3), data(safes), macData(safes, content, draw("mac")));
}

/**
 * The certificates are not encrypted: Java skips what is, in silence, when it is given no password. Without a password
 * there is no MAC either, so that the file opens with whichever password a reader insists on.
 */
export function writeTruststore(certificates: Certificate[], protection: Protection, aliasesOf = hashAsAlias): Buffer {
  const trusted = attribute(JAVA_TRUSTED_USAGE, oid(ANY_USAGE));
  const bags = certificates.flatMap((one) =>
    aliasesOf(one, certificates).map((alias) => certificateBag(one.der, setOf(friendlyName(alias), trusted))),
  );
  const safes = sequence(data(sequence(Buffer.concat(bags))));
  if (!protection.password) return sequence(integer(3), data(safes));
  const digest = hashOfAll(certificates.map(({ der }) => der));
  const draw = drawFrom(digest, Buffer.alloc(0), `truststore 1 ${protection.encryption} mac`);
  return sequence(integer(3), data(safes), macData(safes, protection, draw));
}

const hashOfAll = (certificates: Buffer[]) => hash("sha256", Buffer.concat(certificates), "buffer");

/** DER sorts the members of a set by their bytes. */
const setOf = (...members: Buffer[]) => element(TAG.set, ...members.sort(Buffer.compare));
const attribute = (type: string, value: Buffer) => sequence(oid(type), setOf(value));
const friendlyName = (alias: string) =>
  attribute(FRIENDLY_NAME, element(BMP_STRING, Buffer.from(alias, "utf16le").swap16()));
const data = (bytes: Buffer) => typed(OID.data, octetString(bytes));

/** The shape that ContentInfo, SafeBag and CertBag share. */
const typed = (type: string, value: Buffer, ...attributes: Buffer[]) =>
  sequence(oid(type), element(TAG.context0, value), ...attributes);

const certificateBag = (der: Buffer, ...attributes: Buffer[]) =>
  typed(OID.certificateBag, typed(OID.x509Certificate, octetString(der)), ...attributes);

function encryptedSafe(bags: Buffer, { password, encryption }: Protection, draw: Draw): Buffer {
  const { algorithm, ciphertext } = PROFILES[encryption].encrypt(bags, password, draw);
  const content = sequence(oid(OID.data), algorithm, element(IMPLICIT_0, ciphertext));
  return typed(OID.encryptedData, sequence(integer(0), content));
}

function macData(safes: Buffer, { password, encryption }: Protection, draw: Draw): Buffer {
  const { macDigest: digest, macOid, macSaltSize } = PROFILES[encryption];
  const salt = draw("salt", macSaltSize);
  const secret = { digest, password: bmpString(password), salt, rounds: ROUNDS };
  const key = deriveNow(pkcs12Kdf(secret, "mac", digest.size));
  const mac = createHmac(digest.name, key).update(safes).digest();
  return sequence(sequence(sequence(oid(macOid), NULL), octetString(mac)), octetString(salt), integer(ROUNDS));
}
