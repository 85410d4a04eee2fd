import { constants, hash, type KeyObject, verify } from "node:crypto";
import { type Element, TAG } from "../asn1/der.ts";
import { OID } from "../asn1/oids.ts";
import { digestOf } from "../encryption/digests.ts";
import { algorithmName } from "../keys/public-key.ts";

const RSA = "1.2.840.113549.1.1";
const ECDSA = "1.2.840.10045.4";
const NIST = "2.16.840.1.101.3.4.3";

/** For each digest, the identifiers of the signature algorithms that use it. */
const BY_DIGEST: Record<string, Record<string, string[]>> = {
  md5: { RSA: [`${RSA}.4`] },
  sha1: { RSA: [`${RSA}.5`, "1.3.14.3.2.29"], ECDSA: [`${ECDSA}.1`], DSA: ["1.2.840.10040.4.3"] },
  sha224: { RSA: [`${RSA}.14`], ECDSA: [`${ECDSA}.3.1`], DSA: [`${NIST}.1`] },
  sha256: { RSA: [`${RSA}.11`], ECDSA: [`${ECDSA}.3.2`], DSA: [`${NIST}.2`] },
  sha384: { RSA: [`${RSA}.12`], ECDSA: [`${ECDSA}.3.3`], DSA: [`${NIST}.3`] },
  sha512: { RSA: [`${RSA}.13`], ECDSA: [`${ECDSA}.3.4`], DSA: [`${NIST}.4`] },
  "sha3-256": { RSA: [`${NIST}.14`], ECDSA: [`${NIST}.10`] },
  "sha3-384": { RSA: [`${NIST}.15`], ECDSA: [`${NIST}.11`] },
  "sha3-512": { RSA: [`${NIST}.16`], ECDSA: [`${NIST}.12`] },
};

export interface SignatureAlgorithm {
  name: string;
  digest: string | undefined;
}

const ALGORITHMS = new Map<string, SignatureAlgorithm>();
for (const [digest, families] of Object.entries(BY_DIGEST)) {
  for (const [family, ids] of Object.entries(families)) {
    for (const id of ids) ALGORITHMS.set(id, { name: `${digest}With${family}`, digest });
  }
}

const PSS_SALT_LENGTH = 0xa2;
const DEFAULT_PSS_SALT_LENGTH = 20;

/** Names an AlgorithmIdentifier. */
export function readSignatureAlgorithm(algorithm: Element): SignatureAlgorithm {
  const id = algorithm.child(0).oid;
  if (id !== OID.rsaPss) return ALGORITHMS.get(id) ?? { name: algorithmName(id), digest: undefined };
  const stated = algorithm.children[1]?.find(TAG.context0);
  const digest = digestOf(stated?.child(0).child(0).oid ?? OID.sha1)?.name;
  return { name: digest ? `${digest}WithRSA-PSS` : "RSA-PSS", digest };
}

/** Whether `key` signed a certificate or request; undefined for a signature algorithm that is not listed here. */
export function isSignedWith(structure: Element, key: KeyObject): boolean | undefined {
  const algorithm = structure.child(1);
  const id = algorithm.child(0).oid;
  const { digest } = readSignatureAlgorithm(algorithm);
  if (!digest && id !== OID.ed25519 && id !== OID.ed448) return undefined;
  const padding = id === OID.rsaPss ? pssPadding(algorithm.child(1)) : {};
  const signature = structure.child(2);
  const hasUnusedBits = signature.content[0] !== 0;
  if (hasUnusedBits) return false;
  try {
    return verify(digest, structure.child(0).bytes, { key, ...padding }, signature.bits);
  } catch {
    // OpenSSL throws when the algorithm does not suit the key.
    return false;
  }
}

function pssPadding(parameters: Element): { padding: number; saltLength: number } {
  const saltLength = parameters.find(PSS_SALT_LENGTH)?.child(0).number ?? DEFAULT_PSS_SALT_LENGTH;
  return { padding: constants.RSA_PKCS1_PSS_PADDING, saltLength };
}

/** Go verifies RSA-PSS only with a salt of the digest's length. Any other algorithm has no salt. */
export function hasUsualSalt(algorithm: Element): boolean {
  if (algorithm.child(0).oid !== OID.rsaPss) return true;
  const { digest = "sha1" } = readSignatureAlgorithm(algorithm);
  return pssPadding(algorithm.child(1)).saltLength === hash(digest, "", "buffer").length;
}
