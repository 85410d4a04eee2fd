import { Element } from "../asn1/der.ts";
import type { DecodeContext } from "../context.ts";
import { encryptedPkcs8 } from "../encryption/encrypted.ts";
import { type DerItem, derItem, type Item } from "../items.ts";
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
export function readKeystore(bytes: Buffer, context: DecodeContext): Item[] {
  return context.parse("Java keystore", () => {
    const cursor = new Cursor(bytes);
    const form = cursor.number(4) === JKS_MAGIC ? "JKS" : "JCEKS";
    const version = cursor.number(4);
    if (version !== 1 && version !== 2) throw new RangeError("unknown version");
    const entries: Item[][] = [];
    const count = cursor.number(4);
    for (let number = 1; number <= count; number++) {
      entries.push(readEntry(cursor, version, context.part(`entry ${number}`)));
    }
    cursor.take(DIGEST_SIZE);
    if (/[^\0\s]/.test(cursor.rest().toString("latin1"))) throw new RangeError("more entries than were counted");
    context.note("unpacked", `unpacked from ${form}`);
    return entries.flat();
  });
}

function readEntry(cursor: Cursor, version: number, context: DecodeContext): Item[] {
  const type = cursor.number(4);
  const alias = cursor.sized(2).toString();
  cursor.take(DATE_SIZE);
  const { keystoreEntries } = context.source;
  if (type === ENTRY.certificate) {
    const item = readCertificate(cursor, version, context);
    keystoreEntries.push({ kind: "trusted", alias, certificate: item.der });
    return [item];
  }
  if (type === ENTRY.secretKey) {
    skipSerializedObject(cursor, context);
    keystoreEntries.push({ kind: "other", alias });
    return context.skip("a secret-key entry");
  }
  if (type !== ENTRY.privateKey) throw new RangeError("unknown entry");
  keystoreEntries.push({ kind: "key", alias });
  const items: Item[] = [encryptedPkcs8(new Element(cursor.sized(4)), context)];
  const count = cursor.number(4);
  for (let number = 1; number <= count; number++) {
    items.push(readCertificate(cursor, version, context.part(`certificate ${number}`)));
  }
  return items;
}

function readCertificate(cursor: Cursor, version: number, context: DecodeContext): DerItem {
  if (version === 2) cursor.sized(2); // The type, "X.509".
  return derItem("certificate", new Element(cursor.sized(4)).bytes, context);
}
