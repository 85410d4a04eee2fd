// Tells DER and BER structures apart by their shape, since labels and file names are often wrong.

import { CRL_LABEL, type DecodeContext } from "../context.ts";
import { derItem, type Item } from "../items.ts";
import { Element, TAG } from "./der.ts";
import { OID } from "./oids.ts";

const FIRST_FIELDS: number[] = [TAG.sequence, TAG.integer, TAG.oid];
const PKCS12_VERSION = 3;
/** What mail, editors and fixed-size records leave behind a structure. */
const PADDING = [0x00, 0x09, 0x0a, 0x0d, 0x1a, 0x20];

/** Whether these bytes start a structure of the kind we read, whole or not. Text that starts with "0" does not. */
export function startsAsDer(bytes: Buffer): boolean {
  const length = bytes[1];
  if (bytes[0] !== TAG.sequence || length === undefined) return false;
  if (length < 0x80) {
    // "0x0" is text, so a short structure that starts with a SEQUENCE must go on with an algorithm.
    if (bytes[2] === TAG.sequence) return bytes[4] === TAG.oid;
    return FIRST_FIELDS.includes(bytes[2] ?? -1);
  }
  if (length > 0x84 || (length === 0x84 && bytes[2] !== 0)) return false;
  const firstField = bytes[2 + length - 0x80];
  return firstField === undefined || FIRST_FIELDS.includes(firstField);
}

function startsAsPkcs12(bytes: Buffer): boolean {
  const length = bytes[1] ?? 0;
  const at = length > 0x80 ? 2 + length - 0x80 : 2;
  return bytes[at] === TAG.integer && bytes[at + 1] === 1 && bytes[at + 2] === PKCS12_VERSION;
}

/** Reads one structure, or several that were joined. `rest` is whatever else follows them. */
export async function readStructures(bytes: Buffer, context: DecodeContext): Promise<{ items: Item[]; rest: Buffer }> {
  const items: Item[] = [];
  let count = 0;
  let rest = bytes;
  do {
    const here = ++count === 1 ? context : context.part(`structure ${count}`);
    // A PKCS#12 file that is cut short is still reported as one.
    const parser = startsAsPkcs12(rest) ? here.inside("pkcs12") : here;
    const structure = parser.parse("DER structure", () => new Element(rest));
    for (const item of await here.parseAsync("DER structure", () => readStructure(structure, here))) items.push(item);
    let next = structure.end;
    while (PADDING.includes(rest[next] ?? -1)) next++;
    rest = rest.subarray(next);
  } while (startsAsDer(rest));
  return { items, rest };
}

async function readStructure(structure: Element, context: DecodeContext): Promise<Item[]> {
  const fields = structure.children;
  const startsWith = (...tags: number[]) => tags.every((tag, index) => fields[index]?.tag === tag);
  const is = (...tags: number[]) => fields.length === tags.length && startsWith(...tags);

  if (is(TAG.sequence, TAG.sequence, TAG.bitString)) return readSigned(structure, context);
  if (is(TAG.sequence, TAG.bitString)) return context.skip("a public key");
  if (is(TAG.sequence, TAG.octetString)) {
    const { encryptedPkcs8 } = await import("../encryption/encrypted.ts");
    return [encryptedPkcs8(structure, context)];
  }
  if (isBcfks(structure)) {
    throw context.unsupported("Bouncy Castle's keystore format (BCFKS)", "Convert it to PKCS#12 with keytool");
  }
  if (startsWith(TAG.oid)) return readPkcs7(structure, context.inside("pkcs7"));
  if (startsWith(TAG.integer, TAG.sequence) && structure.child(0).number === PKCS12_VERSION) {
    const { readPkcs12 } = await import("../containers/pkcs12.ts");
    return readPkcs12(structure.bytes, context.inside("pkcs12"));
  }
  if (startsWith(TAG.integer, TAG.sequence, TAG.sequence)) return context.skip("curve parameters");
  if (startsWith(TAG.integer, TAG.integer) && fields.length < 6) return context.skip("a public key or key parameters");
  if (startsWith(TAG.integer)) return [derItem("key", structure.bytes, context)];
  throw context.damaged("its structure is not that of a certificate, key, request or keystore");
}

/** Encrypted store data, which starts with its PBES2 algorithm, and then an integrity check. */
function isBcfks({ children: [data, check, ...others] }: Element): boolean {
  const algorithm = data?.tag === TAG.sequence && check && !others.length ? data.children[0] : undefined;
  return algorithm?.tag === TAG.sequence && algorithm.find(TAG.oid)?.oid === OID.pbes2;
}

/** Certificates, requests and revocation lists share their outer shape. Only the last has a time among its fields. */
function readSigned(structure: Element, context: DecodeContext): Item[] {
  const signed = structure.child(0);
  if (signed.find(TAG.utcTime) ?? signed.find(TAG.generalizedTime)) {
    context.source.crls.push({ der: structure.bytes, place: context.place });
    return context.skip("a revocation list");
  }
  return [derItem(signed.children.length > 4 ? "certificate" : "request", structure.bytes, context)];
}

const REVOCATION_LISTS = 0xa1;
const NETSCAPE_SEQUENCE = "2.16.840.1.113730.2.5";

/** Each certificate is cut out as it stands: to parse and write it again could change its signed bytes. */
function readPkcs7(contentInfo: Element, context: DecodeContext): Item[] {
  const type = contentInfo.child(0).oid;
  if (type !== OID.signedData && type !== NETSCAPE_SEQUENCE)
    return context.skip("a PKCS#7 message without certificates");
  const content = contentInfo.child(1).child(0);
  const certificates = (type === OID.signedData ? content.find(TAG.context0) : content)?.children ?? [];
  // A PKCS#7 block within PEM is a delivery to be unpacked, while a binary one is a stored value with readers of its own.
  const lists = content.find(REVOCATION_LISTS)?.children ?? [];
  if (lists.length && !context.forms.includes("pem")) context.source.otherLabels.add(CRL_LABEL);
  for (const { bytes } of lists) context.source.crls.push({ der: bytes, place: context.place });
  context.note("unpacked", "unpacked from PKCS#7");
  return certificates.flatMap(({ tag, bytes }, index) => {
    // The other choices are attribute certificates and the like, tagged [0] to [3].
    if (tag >= TAG.context0 && tag <= TAG.context3) return context.skip("a PKCS#7 entry that is no X.509 certificate");
    return derItem("certificate", bytes, context.part(`certificate ${index + 1}`));
  });
}
