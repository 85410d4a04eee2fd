import { Element } from "../asn1/der.ts";
import type { Item, Place } from "../context.ts";
import { lockedPkcs8 } from "../encryption/encrypted.ts";
import { Cursor } from "./cursor.ts";
import { skipSerializedObject } from "./java-object.ts";

const JKS_MAGIC = 0xfeedfeed;
const ENTRY = { privateKey: 1, certificate: 2, secretKey: 3 };
const DATE_SIZE = 8;
const DIGEST_SIZE = 20;

/**
 * Reads JKS and JCEKS. The digest at the end is not checked: it takes the store's password, which nobody need give us,
 * and without that a mismatch says nothing.
 */
export function readKeystore(bytes: Buffer, place: Place): Item[] {
  return place.guard("Java keystore", () => {
    const cursor = new Cursor(bytes);
    const form = cursor.number(4) === JKS_MAGIC ? "JKS" : "JCEKS";
    const version = cursor.number(4);
    if (version !== 1 && version !== 2) throw new RangeError("unknown version");
    const entries: Item[][] = [];
    for (const count = cursor.number(4); entries.length < count; ) {
      entries.push(readEntry(cursor, version, place.part(`entry ${entries.length + 1}`)));
    }
    cursor.take(DIGEST_SIZE);
    if (/[^\0\s]/.test(cursor.rest().toString("latin1"))) throw new RangeError("more entries than were counted");
    place.note("unpacked", `unpacked from ${form}`);
    return entries.flat();
  });
}

function readEntry(cursor: Cursor, version: number, place: Place): Item[] {
  const type = cursor.number(4);
  cursor.sized(2); // The alias.
  cursor.take(DATE_SIZE);
  if (type === ENTRY.certificate) return [readCertificate(cursor, version, place)];
  if (type === ENTRY.secretKey) {
    skipSerializedObject(cursor, place);
    return place.skip("a secret-key entry");
  }
  if (type !== ENTRY.privateKey) throw new RangeError("unknown entry");
  const items: Item[] = [lockedPkcs8(new Element(cursor.sized(4)), place)];
  for (let index = 1, count = cursor.number(4); index <= count; index++) {
    items.push(readCertificate(cursor, version, place.part(`certificate ${index}`)));
  }
  return items;
}

function readCertificate(cursor: Cursor, version: number, place: Place): Item {
  if (version === 2) cursor.sized(2); // The type, "X.509".
  return place.item("certificate", new Element(cursor.sized(4)).bytes);
}
