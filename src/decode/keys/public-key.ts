import { sha256 } from "../../model/text.ts";
import { Element, TAG } from "../asn1/der.ts";
import { bitString, NULL, oid, sequence, unsignedInteger } from "../asn1/der-writer.ts";
import { OID } from "../asn1/oids.ts";
import { type Curve, curveOf, EC, uncompressed } from "./curves.ts";

export interface PublicKey {
  spkiSha256: string;
  keyAlgorithm: string;
}

export const RSA_ALGORITHM = sequence(oid(OID.rsa), NULL);

const ALGORITHM_NAMES: Record<string, string> = {
  [OID.rsaPss]: "RSA-PSS",
  [OID.dsa]: "DSA",
  [OID.ed25519]: "Ed25519",
  [OID.ed448]: "Ed448",
  "1.3.101.110": "X25519",
  "1.3.101.111": "X448",
  "1.2.840.113549.1.3.1": "DH",
  "1.2.840.10046.2.1": "DH",
  "2.16.840.1.101.3.4.3.17": "ML-DSA-44",
  "2.16.840.1.101.3.4.3.18": "ML-DSA-65",
  "2.16.840.1.101.3.4.3.19": "ML-DSA-87",
};

export const algorithmName = (id: string): string => ALGORITHM_NAMES[id] ?? `algorithm ${id}`;

export function keyTypeOf(spki: Element): string {
  const id = spki.child(0).child(0).oid;
  if (id === OID.rsa) return "rsa";
  if (id === OID.ec) return "ec";
  return ALGORITHM_NAMES[id]?.toLowerCase() ?? "unknown";
}

export function rsaPublicKey({ magnitude: n }: Element, { magnitude: e }: Element): PublicKey {
  const spki = sequence(RSA_ALGORITHM, bitString(sequence(unsignedInteger(n), unsignedInteger(e))));
  return { spkiSha256: sha256(spki), keyAlgorithm: `RSA ${8 * n.length + 24 - Math.clz32(n.readUInt8())}` };
}

export function ecPublicKey(curve: Curve, point: Buffer): PublicKey {
  const spki = sequence(sequence(EC, curve.id), bitString(uncompressed(point, curve)));
  return { spkiSha256: sha256(spki), keyAlgorithm: `EC ${curve.label}` };
}

/** Identifies the key of a SubjectPublicKeyInfo, whichever of its encodings was used. */
export function readPublicKey(spki: Element): PublicKey {
  const algorithm = spki.child(0);
  const id = algorithm.child(0).oid;
  const { bits } = spki.child(1);
  if (id === OID.rsa) {
    const numbers = new Element(bits);
    return rsaPublicKey(numbers.child(0), numbers.child(1));
  }
  if (id !== OID.ec) return { spkiSha256: sha256(spki.bytes), keyAlgorithm: algorithmName(id) };
  const parameters = algorithm.child(1);
  const curve = curveOf(parameters);
  if (curve) return ecPublicKey(curve, bits);
  const name = parameters.tag === TAG.oid ? `curve ${parameters.oid}` : "custom curve";
  return { spkiSha256: sha256(spki.bytes), keyAlgorithm: `EC ${name}` };
}
