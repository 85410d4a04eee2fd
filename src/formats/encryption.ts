// Password-based encryption with no random byte. Canonical form version 1 freezes all of it: see docs/contributing/canonical-form.md.
import { createCipheriv, hkdfSync, pbkdf2Sync } from "node:crypto";
import { integer, NULL, octetString, oid, sequence } from "../decode/asn1/der-writer.ts";
import { OID } from "../decode/asn1/oids.ts";
import { SHA1 } from "../decode/encryption/digests.ts";
import { bmpString, deriveNow, pkcs12Kdf } from "../decode/encryption/kdf.ts";

export const ROUNDS = 2048;

/** Gives the bytes that another writer would draw at random. */
export type Draw = (name: "salt" | "iv", size: number) => Buffer;

interface Encrypted {
  algorithm: Buffer;
  ciphertext: Buffer;
}

/** The password is never an input, so that a salt is no way to test one. */
export function drawFrom(keyingMaterial: Buffer, salt: Buffer, purpose: string): Draw {
  return (name, size) => Buffer.from(hkdfSync("sha256", keyingMaterial, salt, `certcanon ${purpose} ${name}`, size));
}

/** For a key that is encrypted by itself. No certificate is an input, so a renewal with the same key changes nothing. */
export const drawFromKey = (pkcs8: Buffer, purpose: string): Draw => drawFrom(pkcs8, Buffer.alloc(0), purpose);

export function encryptTripleDes(plaintext: Buffer, password: string, draw: Draw): Encrypted {
  const secret = { digest: SHA1, password: bmpString(password), salt: draw("salt", 8), rounds: ROUNDS };
  const key = deriveNow(pkcs12Kdf(secret, "key", 24));
  const cipher = createCipheriv("des-ede3-cbc", key, deriveNow(pkcs12Kdf(secret, "iv", 8)));
  return {
    algorithm: sequence(oid(OID.pbeSha1TripleDes), sequence(octetString(secret.salt), integer(ROUNDS))),
    ciphertext: Buffer.concat([cipher.update(plaintext), cipher.final()]),
  };
}

export function encryptAes(plaintext: Buffer, password: string, draw: Draw): Encrypted {
  const [salt, iv] = [draw("salt", 16), draw("iv", 16)];
  const cipher = createCipheriv("aes-256-cbc", pbkdf2Sync(password, salt, ROUNDS, 32, "sha256"), iv);
  const derivation = sequence(octetString(salt), integer(ROUNDS), sequence(oid(OID.hmacSha256), NULL));
  const parameters = sequence(sequence(oid(OID.pbkdf2), derivation), sequence(oid(OID.aes256Cbc), octetString(iv)));
  return {
    algorithm: sequence(oid(OID.pbes2), parameters),
    ciphertext: Buffer.concat([cipher.update(plaintext), cipher.final()]),
  };
}

export const encryptedKeyInfo = ({ algorithm, ciphertext }: Encrypted): Buffer =>
  sequence(algorithm, octetString(ciphertext));
