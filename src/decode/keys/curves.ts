import { createPublicKey, ECDH } from "node:crypto";
import { type Element, TAG } from "../asn1/der.ts";
import { bitString, oid, sequence } from "../asn1/der-writer.ts";
import { OID } from "../asn1/oids.ts";

export interface Curve {
  /** As node:crypto knows it. */
  name: string;
  label: string;
  /** The encoded object identifier. */
  id: Buffer;
  /** The bytes of a private scalar. */
  size: number;
}

const curve = (name: string, id: string, size: number, label = name): Curve => ({ name, label, id: oid(id), size });
const BRAINPOOL = "1.3.36.3.3.2.8.1.1";

/** The curves whose keys are published. A fixed list, so that the answer does not depend on the OpenSSL in use. */
const CURVES = [
  curve("prime256v1", "1.2.840.10045.3.1.7", 32, "P-256"),
  curve("secp384r1", "1.3.132.0.34", 48, "P-384"),
  curve("secp521r1", "1.3.132.0.35", 66, "P-521"),
  curve("secp224r1", "1.3.132.0.33", 28, "P-224"),
  curve("prime192v1", "1.2.840.10045.3.1.1", 24, "P-192"),
  curve("secp256k1", "1.3.132.0.10", 32),
  curve("brainpoolP256r1", `${BRAINPOOL}.7`, 32),
  curve("brainpoolP320r1", `${BRAINPOOL}.9`, 40),
  curve("brainpoolP384r1", `${BRAINPOOL}.11`, 48),
  curve("brainpoolP512r1", `${BRAINPOOL}.13`, 64),
];

export const EC = oid(OID.ec);

/** The curve that these parameters name or spell out. */
export function curveOf(parameters: Element): Curve | undefined {
  const { bytes } = parameters;
  if (parameters.tag === TAG.oid) return CURVES.find(({ id }) => id.equals(bytes));
  // OpenSSL recognizes explicit parameters within a key, and the generator is a valid public key.
  const key = sequence(sequence(EC, bytes), bitString(parameters.child(3).octets));
  const details = createPublicKey({ key, format: "der", type: "spki" }).asymmetricKeyDetails;
  return CURVES.find(({ name }) => name === details?.namedCurve);
}

export const uncompressed = (point: Buffer, { name }: Curve): Buffer =>
  point[0] === 4 ? point : (ECDH.convertKey(point, name, undefined, undefined, "uncompressed") as Buffer);
