// Tells DER and BER structures apart by their shape, since labels and file names are often wrong.

import type { Item, Place } from "../context.ts";
import { Element, TAG } from "./der.ts";
import { OID } from "./oids.ts";

const FIRST_FIELDS: number[] = [TAG.sequence, TAG.integer, TAG.oid];
/** What mail, editors and fixed-size records leave behind a structure. */
const PADDING = [0x00, 0x09, 0x0a, 0x0d, 0x1a, 0x20];

/** Whether these bytes start a structure of the kind we read, whole or not. Text that starts with "0" does not. */
export function startsAsDer(bytes: Buffer): boolean {
  const length = bytes[1];
  if (bytes[0] !== TAG.sequence || length === undefined) return false;
  if (length < 0x80) return bytes[2] === TAG.sequence ? bytes[4] === TAG.oid : FIRST_FIELDS.includes(bytes[2] ?? -1);
  if (length > 0x84 || (length === 0x84 && bytes[2] !== 0)) return false;
  const firstField = bytes[2 + length - 0x80];
  return firstField === undefined || FIRST_FIELDS.includes(firstField);
}

/** Reads one structure, or several that were joined. `rest` is whatever else follows them. */
export async function readStructures(bytes: Buffer, place: Place): Promise<{ items: Item[]; rest: Buffer }> {
  const found: Item[][] = [];
  let rest = bytes;
  do {
    const here = found.length === 0 ? place : place.part(`structure ${found.length + 1}`);
    const structure = here.guard("DER structure", () => new Element(rest));
    found.push(await here.guard("DER structure", () => readStructure(structure, here)));
    let next = structure.end;
    while (PADDING.includes(rest[next] ?? -1)) next++;
    rest = rest.subarray(next);
  } while (startsAsDer(rest));
  return { items: found.flat(), rest };
}

async function readStructure(structure: Element, place: Place): Promise<Item[]> {
  const fields = structure.children;
  const startsWith = (...tags: number[]) => tags.every((tag, index) => fields[index]?.tag === tag);
  const is = (...tags: number[]) => fields.length === tags.length && startsWith(...tags);

  if (is(TAG.sequence, TAG.sequence, TAG.bitString)) return readSigned(structure, place);
  if (is(TAG.sequence, TAG.bitString)) return place.skip("a public key");
  if (is(TAG.sequence, TAG.octetString))
    return [(await import("../encryption/encrypted.ts")).lockedPkcs8(structure, place)];
  if (startsWith(TAG.oid)) return readPkcs7(structure, place);
  if (startsWith(TAG.integer, TAG.sequence) && structure.child(0).number === 3) {
    return (await import("../containers/pkcs12.ts")).readPkcs12(structure.bytes, place);
  }
  if (startsWith(TAG.integer, TAG.sequence, TAG.sequence)) return place.skip("curve parameters");
  if (startsWith(TAG.integer, TAG.integer) && fields.length < 6) return place.skip("a public key or key parameters");
  if (startsWith(TAG.integer)) return [place.item("key", structure.bytes)];
  throw place.damaged("its structure is not that of a certificate, key, request or keystore");
}

function readSigned(structure: Element, place: Place): Item[] {
  const signed = structure.child(0);
  if (signed.find(TAG.utcTime) ?? signed.find(TAG.generalizedTime)) return place.skip("a revocation list");
  return [place.item(signed.children.length > 4 ? "certificate" : "request", structure.bytes)];
}

const NETSCAPE_SEQUENCE = "2.16.840.1.113730.2.5";

/** Each certificate is cut out as it stands: to parse and write it again could change its signed bytes. */
function readPkcs7(contentInfo: Element, place: Place): Item[] {
  const type = contentInfo.child(0).oid;
  if (type !== OID.signedData && type !== NETSCAPE_SEQUENCE) return place.skip("a PKCS#7 message without certificates");
  const content = contentInfo.child(1).child(0);
  const certificates = (type === OID.signedData ? content.find(TAG.context0) : content)?.children ?? [];
  place.note("unpacked", "unpacked from PKCS#7");
  return certificates.flatMap(({ tag, bytes }, index) =>
    // The other choices are attribute certificates and the like, tagged [0] to [3].
    tag >= TAG.context0 && tag <= TAG.context3
      ? place.skip("a PKCS#7 entry that is no X.509 certificate")
      : place.part(`certificate ${index + 1}`).item("certificate", bytes),
  );
}
