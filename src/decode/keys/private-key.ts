import { createECDH, createPrivateKey, createPublicKey } from "node:crypto";
import type { PrivateKey } from "../../model/material.ts";
import { Element, TAG } from "../asn1/der.ts";
import { bitString, element, integer, octetString, oid, sequence, unsignedBytes } from "../asn1/der-writer.ts";
import { OID } from "../asn1/oids.ts";
import type { DecodeContext } from "../context.ts";
import { curveOf, EC, uncompressed } from "./curves.ts";
import { algorithmName, ecPublicKey, RSA_ALGORITHM, readPublicKey, rsaPublicKey } from "./public-key.ts";
import { canonicalRsa } from "./rsa.ts";

type Key = Omit<PrivateKey, "place">;

const ED25519_ALGORITHM = sequence(oid(OID.ed25519));
const PUBLIC_KEY_FIELD = 0x81;
const DSA_FIELDS = 6;
/** OpenSSL's own limit. The arithmetic on larger numbers would take too long. */
const LARGEST_MODULUS_BYTES = 16_384 / 8;
const INCONSISTENT = "the numbers of its private key do not fit together";

const pkcs8 = (algorithm: Buffer, key: Buffer) => sequence(integer(0), algorithm, octetString(key));

/** Reads PKCS#8, PKCS#1, SEC1 or OpenSSL's DSA form, and rebuilds the key from its numbers. */
export function readPrivateKey(der: Buffer, context: DecodeContext): PrivateKey {
  const key = context.parse("private key", () => readAnyForm(new Element(der), context));
  if (key.canonical && !key.canonical.pkcs8.equals(der)) context.note("key_encoding");
  return { ...key, place: context.place };
}

function readAnyForm(key: Element, context: DecodeContext): Key {
  const { tag } = key.child(1);
  if (tag === TAG.sequence) return readPkcs8(key, context);
  if (tag === TAG.octetString) return readEc(key, undefined, context);
  if (key.children.length !== DSA_FIELDS) return readRsa(key, context);
  const parameters = sequence(...key.children.slice(1, 4).map(({ bytes }) => bytes));
  return readPublicKey(new Element(sequence(sequence(oid(OID.dsa), parameters), bitString(key.child(4).bytes))));
}

function readPkcs8(info: Element, context: DecodeContext): Key {
  const algorithm = info.child(1);
  const id = algorithm.child(0).oid;
  const inner = () => new Element(info.child(2).octets);
  if (id === OID.rsa) return readRsa(inner(), context);
  if (id === OID.ec) return readEc(inner(), algorithm.children[1], context);
  if (id === OID.ed25519) return readEd25519(inner().octets, info.find(PUBLIC_KEY_FIELD), context);
  return readUnpublishable(info.bytes, algorithmName(id), context);
}

function readRsa(key: Element, context: DecodeContext): Key {
  const publicKey = rsaPublicKey(key.child(1), key.child(2));
  const unpublishable = (why: string) => ({ ...publicKey, keyAlgorithm: `${publicKey.keyAlgorithm} (${why})` });
  if (key.children.length > 9) return unpublishable("multi-prime");
  if (key.child(4).magnitude[0] === 0) return unpublishable("without its primes");
  if (key.child(1).magnitude.length > LARGEST_MODULUS_BYTES) return unpublishable("oversized");
  const der = canonicalRsa(key);
  if (!der) throw context.damaged(INCONSISTENT);
  const traditional = { label: "RSA PRIVATE KEY", der } as const;
  return { ...publicKey, canonical: { pkcs8: pkcs8(RSA_ALGORITHM, der), traditional } };
}

function readEc(key: Element, outerParameters: Element | undefined, context: DecodeContext): Key {
  const parameters = key.find(TAG.context0)?.child(0) ?? outerParameters;
  if (!parameters) throw context.damaged("its EC key names no curve");
  const curve = curveOf(parameters);
  if (!curve) return readUnpublishable(pkcs8(sequence(EC, parameters.bytes), key.bytes), "an unknown curve", context);

  // Some writers drop the scalar's leading zeros, and some add a sign byte.
  const scalar = unsignedBytes(BigInt(`0x${key.child(1).octets.toString("hex")}`), curve.size);
  const pair = createECDH(curve.name);
  pair.setPrivateKey(scalar);
  const point = pair.getPublicKey();
  const stated = key.find(TAG.context1)?.child(0).bits;
  if (stated && !uncompressed(stated, curve).equals(point)) throw context.damaged(INCONSISTENT);

  const sec1 = (...named: Buffer[]) =>
    sequence(integer(1), octetString(scalar), ...named, element(TAG.context1, bitString(point)));
  const traditional = { label: "EC PRIVATE KEY", der: sec1(element(TAG.context0, curve.id)) } as const;
  return { ...ecPublicKey(curve, point), canonical: { pkcs8: pkcs8(sequence(EC, curve.id), sec1()), traditional } };
}

function readEd25519(seed: Buffer, stated: Element | undefined, context: DecodeContext): Key {
  const key = pkcs8(ED25519_ALGORITHM, octetString(seed));
  const { x = "" } = createPrivateKey({ key, format: "der", type: "pkcs8" }).export({ format: "jwk" });
  const point = Buffer.from(x, "base64url");
  if (stated && !stated.content.subarray(1).equals(point)) throw context.damaged(INCONSISTENT);
  return { ...readPublicKey(new Element(sequence(ED25519_ALGORITHM, bitString(point)))), canonical: { pkcs8: key } };
}

/** Only the public half is worked out, so that the key can be matched to its certificate and named. */
function readUnpublishable(key: Buffer, name: string, context: DecodeContext): Key {
  try {
    const publicKey = createPublicKey(createPrivateKey({ key, format: "der", type: "pkcs8" }));
    return readPublicKey(new Element(publicKey.export({ format: "der", type: "spki" })));
  } catch {
    throw context.unsupported(`${name} for a private key`, "Use an RSA, EC or Ed25519 key");
  }
}
