// Canonical form version 1 freezes every byte written here: see docs/pfx.md.
import { createCipheriv, createHmac, hash, hkdfSync, pbkdf2Sync } from "node:crypto";
import { TAG } from "../decode/asn1/der.ts";
import { element, integer, NULL, octetString, oid, sequence } from "../decode/asn1/der-writer.ts";
import { OID } from "../decode/asn1/oids.ts";
import { SHA1, SHA256 } from "../decode/encryption/digests.ts";
import { bmpString, deriveNow, pkcs12Kdf } from "../decode/encryption/kdf.ts";

export interface PfxContent {
  /** DER, leaf first. */
  certificates: Buffer[];
  pkcs8: Buffer;
  password: string;
  encryption: "3des" | "aes256";
}

/** Gives the bytes that another writer would draw at random. */
type Draw = (name: "salt" | "iv", size: number) => Buffer;

interface Encrypted {
  algorithm: Buffer;
  ciphertext: Buffer;
}

const ROUNDS = 2048;

const PROFILES = {
  "3des": { encrypt: encryptTripleDes, macDigest: SHA1, macOid: OID.sha1, macSaltSize: 8 },
  aes256: { encrypt: encryptAes, macDigest: SHA256, macOid: OID.sha256, macSaltSize: 16 },
};

/** A PKCS#12 file that depends on nothing but its arguments. */
export function writePfx(content: PfxContent): Buffer {
  const { certificates, pkcs8, password, encryption } = content;
  const { encrypt } = PROFILES[encryption];
  const [leaf, ...chain] = certificates;
  if (!leaf) throw new RangeError("a PFX needs a certificate");

  // Windows and Java pair the key with its certificate by this attribute.
  const keyId = set(sequence(oid(OID.localKeyId), set(octetString(hash("sha1", leaf, "buffer")))));
  const bags = sequence(certificateBag(leaf, keyId), ...chain.map((issuer) => certificateBag(issuer)));
  const sealed = encrypt(bags, password, drawFor("certificates", content));
  const sealedContent = sequence(oid(OID.data), sealed.algorithm, element(IMPLICIT_0, sealed.ciphertext));
  const key = encrypt(pkcs8, password, drawFor("key", content));
  const keyBag = typed(OID.shroudedKeyBag, sequence(key.algorithm, octetString(key.ciphertext)), keyId);

  const safes = sequence(typed(OID.encryptedData, sequence(integer(0), sealedContent)), data(sequence(keyBag)));
  return sequence(integer(3), data(safes), macData(safes, content));
}

const IMPLICIT_0 = 0x80;
const set = (member: Buffer) => element(TAG.set, member);
const data = (bytes: Buffer) => typed(OID.data, octetString(bytes));

/** The shape that ContentInfo, SafeBag and CertBag share. */
const typed = (type: string, value: Buffer, ...attributes: Buffer[]) =>
  sequence(oid(type), element(TAG.context0, value), ...attributes);

const certificateBag = (der: Buffer, ...attributes: Buffer[]) =>
  typed(OID.certificateBag, typed(OID.x509Certificate, octetString(der)), ...attributes);

/** Keyed by the private key, so nobody can foresee a salt; without the password, so a salt is no way to test one. */
function drawFor(part: "certificates" | "key" | "mac", { certificates, pkcs8, encryption }: PfxContent): Draw {
  const salt = hash("sha256", Buffer.concat(certificates), "buffer");
  return (name, size) =>
    Buffer.from(hkdfSync("sha256", pkcs8, salt, `certcanon pfx 1 ${encryption} ${part} ${name}`, size));
}

function encryptTripleDes(plaintext: Buffer, password: string, draw: Draw): Encrypted {
  const secret = { digest: SHA1, password: bmpString(password), salt: draw("salt", 8), rounds: ROUNDS };
  const key = deriveNow(pkcs12Kdf(secret, "key", 24));
  const cipher = createCipheriv("des-ede3-cbc", key, deriveNow(pkcs12Kdf(secret, "iv", 8)));
  return {
    algorithm: sequence(oid(OID.pbeSha1TripleDes), sequence(octetString(secret.salt), integer(ROUNDS))),
    ciphertext: Buffer.concat([cipher.update(plaintext), cipher.final()]),
  };
}

function encryptAes(plaintext: Buffer, password: string, draw: Draw): Encrypted {
  const [salt, iv] = [draw("salt", 16), draw("iv", 16)];
  const cipher = createCipheriv("aes-256-cbc", pbkdf2Sync(password, salt, ROUNDS, 32, "sha256"), iv);
  const derivation = sequence(octetString(salt), integer(ROUNDS), sequence(oid(OID.hmacSha256), NULL));
  const parameters = sequence(sequence(oid(OID.pbkdf2), derivation), sequence(oid(OID.aes256Cbc), octetString(iv)));
  return {
    algorithm: sequence(oid(OID.pbes2), parameters),
    ciphertext: Buffer.concat([cipher.update(plaintext), cipher.final()]),
  };
}

function macData(safes: Buffer, content: PfxContent): Buffer {
  const { macDigest: digest, macOid, macSaltSize } = PROFILES[content.encryption];
  const salt = drawFor("mac", content)("salt", macSaltSize);
  const secret = { digest, password: bmpString(content.password), salt, rounds: ROUNDS };
  const key = deriveNow(pkcs12Kdf(secret, "mac", digest.size));
  const mac = createHmac(digest.name, key).update(safes).digest();
  return sequence(sequence(sequence(oid(macOid), NULL), octetString(mac)), octetString(salt), integer(ROUNDS));
}
