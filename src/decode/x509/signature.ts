import { constants, type KeyObject, verify } from "node:crypto";
import { type Element, TAG } from "../asn1/der.ts";
import { OID } from "../asn1/oids.ts";
import { digestOf } from "../encryption/digests.ts";

const RSA = "1.2.840.113549.1.1";
const ECDSA = "1.2.840.10045.4";
const NIST = "2.16.840.1.101.3.4.3";

/** The signature algorithms that use each digest. */
const SIGNATURES: [string | null, ...string[]][] = [
  [null, OID.ed25519, OID.ed448],
  ["md5", `${RSA}.4`],
  ["sha1", `${RSA}.5`, `${ECDSA}.1`, "1.2.840.10040.4.3", "1.3.14.3.2.29"],
  ["sha224", `${RSA}.14`, `${ECDSA}.3.1`, `${NIST}.1`],
  ["sha256", `${RSA}.11`, `${ECDSA}.3.2`, `${NIST}.2`],
  ["sha384", `${RSA}.12`, `${ECDSA}.3.3`, `${NIST}.3`],
  ["sha512", `${RSA}.13`, `${ECDSA}.3.4`, `${NIST}.4`],
  ["sha3-256", `${NIST}.14`, `${NIST}.10`],
  ["sha3-384", `${NIST}.15`, `${NIST}.11`],
  ["sha3-512", `${NIST}.16`, `${NIST}.12`],
];

const PSS_SALT_LENGTH = 0xa2;

interface Scheme {
  digest: string | null;
  padding?: number;
  saltLength?: number;
}

/** Whether `key` signed a certificate or request; undefined for a signature algorithm that is not listed here. */
export function isSignedWith(structure: Element, key: KeyObject): boolean | undefined {
  const scheme = schemeOf(structure.child(1));
  if (!scheme) return undefined;
  const { digest, ...padding } = scheme;
  const signature = structure.child(2);
  try {
    return signature.content[0] === 0 && verify(digest, structure.child(0).bytes, { key, ...padding }, signature.bits);
  } catch {
    // OpenSSL throws when the algorithm does not suit the key.
    return false;
  }
}

function schemeOf(algorithm: Element): Scheme | undefined {
  const id = algorithm.child(0).oid;
  if (id === OID.rsaPss) {
    const parameters = algorithm.child(1);
    const digest = digestOf(parameters.find(TAG.context0)?.child(0).child(0).oid ?? OID.sha1)?.name;
    const saltLength = parameters.find(PSS_SALT_LENGTH)?.child(0).number ?? 20;
    if (digest) return { digest, padding: constants.RSA_PKCS1_PSS_PADDING, saltLength };
  }
  const row = SIGNATURES.find((candidate) => candidate.includes(id));
  return row && { digest: row[0] };
}
