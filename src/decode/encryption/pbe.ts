// Password-based encryption: turns an AlgorithmIdentifier into the way from a password to a key.
import { type Element, TAG } from "../asn1/der.ts";
import { OID } from "../asn1/oids.ts";
import type { DecodeContext } from "../context.ts";
import { type Cipher, cipherOf, DES, rc2, TRIPLE_DES, TWO_KEY_DES } from "./ciphers.ts";
import { type Digest, digestOf, MD5, SHA1 } from "./digests.ts";
import { bmpString, deriveInTurns, hashRepeatedly, pkcs12Kdf } from "./kdf.ts";
import { pbkdf2Key, scryptKey } from "./native-kdf.ts";
import { checkedRounds, type PasswordEncoding, type PasswordUse, UTF8 } from "./passwords.ts";

export interface EncryptionScheme extends PasswordUse {
  cipher: Cipher;
  /** The IV is asked for apart, because in PKCS#12 it costs all the rounds again. */
  derive(password: Buffer): Promise<{ key: Buffer; iv(): Buffer | Promise<Buffer> }>;
}

export interface Kdf {
  rounds: number;
  keySize: number | undefined;
  derive(password: Buffer, size: number): Promise<Buffer>;
}

export const EXPORT_AGAIN = "Export it again with AES-256 or 3DES";

export const PKCS12_ENCODINGS: PasswordEncoding[] = [
  bmpString,
  // "No password" is a lone terminator to some writers, and nothing at all to others.
  (password) => (password ? undefined : Buffer.alloc(0)),
  // OpenSSL before 1.1.0 widened each byte of UTF-8.
  (password) => (/\P{ASCII}/u.test(password) ? bmpString(Buffer.from(password).toString("latin1")) : undefined),
];

const PKCS12_CIPHERS: Record<string, Cipher> = {
  [OID.pbeSha1TripleDes]: TRIPLE_DES,
  "1.2.840.113549.1.12.1.4": TWO_KEY_DES,
  "1.2.840.113549.1.12.1.5": rc2(16),
  "1.2.840.113549.1.12.1.6": rc2(5),
};

const PBES1: Record<string, [Digest, Cipher]> = {
  "1.2.840.113549.1.5.3": [MD5, DES],
  "1.2.840.113549.1.5.6": [MD5, rc2(8)],
  "1.2.840.113549.1.5.10": [SHA1, DES],
  "1.2.840.113549.1.5.11": [SHA1, rc2(8)],
};

const JCEKS_PROTECTOR = "1.3.6.1.4.1.42.2.19.1";
const RC4 = ["1.2.840.113549.1.12.1.1", "1.2.840.113549.1.12.1.2"];
const SCRYPT = "1.3.6.1.4.1.11591.4.11";
const RC2_CBC = "1.2.840.113549.3.2";
/** RFC 8018 writes the effective key bits of RC2 as a "version". */
const RC2_BITS: Record<number, number> = { 160: 40, 120: 64, 58: 128 };

export function readScheme(algorithm: Element, context: DecodeContext): EncryptionScheme {
  const id = algorithm.child(0).oid;
  if (id === OID.pbes2) return pbes2(algorithm.child(1), context);
  const salted = (): Salted => ({
    salt: algorithm.child(1).child(0).octets,
    rounds: checkedRounds(algorithm.child(1).child(1).number, context),
  });
  if (PKCS12_CIPHERS[id]) return pkcs12Scheme(PKCS12_CIPHERS[id], salted());
  if (PBES1[id]) return pbes1(...PBES1[id], salted());
  if (id === JCEKS_PROTECTOR) return jceksScheme(salted());
  throw context.unsupported(RC4.includes(id) ? "RC4" : `encryption scheme ${id}`, EXPORT_AGAIN);
}

interface Salted {
  salt: Buffer;
  rounds: number;
}

function pkcs12Scheme(cipher: Cipher, { salt, rounds }: Salted): EncryptionScheme {
  const derive = async (password: Buffer) => {
    const secret = { digest: SHA1, password, salt, rounds };
    const key = await deriveInTurns(pkcs12Kdf(secret, "key", cipher.keySize));
    return { key, iv: () => deriveInTurns(pkcs12Kdf(secret, "iv", cipher.blockSize)) };
  };
  return { cipher, rounds, encodings: PKCS12_ENCODINGS, derive };
}

function pbes1(digest: Digest, cipher: Cipher, { salt, rounds }: Salted): EncryptionScheme {
  const derive = async (password: Buffer) => {
    const derived = await deriveInTurns(hashRepeatedly(digest, Buffer.concat([password, salt]), rounds));
    return { key: derived.subarray(0, 8), iv: () => derived.subarray(8, 16) };
  };
  return { cipher, rounds, encodings: UTF8, derive };
}

/** Java's PBEWithMD5AndTripleDES: each half of the salt gives half of the key and IV. */
function jceksScheme({ salt, rounds }: Salted): EncryptionScheme {
  const derive = async (password: Buffer) => {
    const half = (at: number) =>
      deriveInTurns(hashRepeatedly(MD5, Buffer.concat([salt.subarray(at, at + 4), password]), rounds, password));
    const derived = Buffer.concat([await half(0), await half(4)]);
    return { key: derived.subarray(0, 24), iv: () => derived.subarray(24) };
  };
  return { cipher: TRIPLE_DES, rounds, encodings: UTF8, derive };
}

function pbes2(parameters: Element, context: DecodeContext): EncryptionScheme {
  const kdf = readKdf(parameters.child(0), context);
  const encryption = parameters.child(1);
  const id = encryption.child(0).oid;
  const bits = id === RC2_CBC ? RC2_BITS[encryption.child(1).child(0).number] : undefined;
  const cipher = bits ? rc2(kdf.keySize ?? bits / 8, bits) : cipherOf(id);
  if (!cipher) throw context.unsupported(`cipher ${id}`, EXPORT_AGAIN);
  const iv = (bits ? encryption.child(1).child(1) : encryption.child(1)).octets;
  const derive = async (password: Buffer) => ({ key: await kdf.derive(password, cipher.keySize), iv: () => iv });
  return { cipher, rounds: kdf.rounds, encodings: UTF8, derive };
}

/** No cipher or MAC takes a longer key, and each further block would cost all the rounds again. */
const LONGEST_KEY = 128;

/** PBKDF2 or scrypt. */
export function readKdf(algorithm: Element, context: DecodeContext): Kdf {
  const id = algorithm.child(0).oid;
  if (id !== OID.pbkdf2 && id !== SCRYPT) throw context.unsupported(`key derivation ${id}`, EXPORT_AGAIN);
  const parameters = algorithm.child(1);
  const salt = parameters.child(0).octets;
  const numbers = parameters.children.filter(({ tag }) => tag === TAG.integer).map(({ number }) => number);
  const keySize = numbers[id === SCRYPT ? 3 : 1];
  if (keySize !== undefined && keySize > LONGEST_KEY) throw new RangeError("key too long");

  if (id === SCRYPT) {
    const [N = 0, r = 0, p = 0] = numbers;
    // A "round" of scrypt takes about as long as one of PBKDF2, and at most 128 bytes: 256 MB at the limit.
    const rounds = checkedRounds(N * r * p, context);
    return { rounds, keySize, derive: (password, size) => scryptKey(password, salt, { N, r, p }, size) };
  }
  const rounds = checkedRounds(numbers[0] ?? 0, context);
  const hmac = parameters.find(TAG.sequence);
  const { name } = hmac ? readDigest(hmac.child(0).oid, context) : SHA1;
  return { rounds, keySize, derive: (password, size) => pbkdf2Key(password, salt, rounds, size, name) };
}

export function readDigest(id: string, context: DecodeContext): Digest {
  const digest = digestOf(id);
  if (!digest) throw context.unsupported(`digest ${id}`, "Export it again with SHA-256");
  return digest;
}
