import { isUtf8 } from "node:buffer";
import type { Element } from "../asn1/der.ts";

export interface Name {
  /** Most specific part first, as in RFC 4514. */
  text: string;
  /** Equal exactly when two names match under RFC 5280, section 7.1. */
  id: string;
  commonName: string | undefined;
}

/** The `id` of a name that has no parts. */
export const EMPTY_NAME = "[]";

const COMMON_NAME = "2.5.4.3";
const LABELS: Record<string, string> = {
  [COMMON_NAME]: "CN",
  "2.5.4.4": "SN",
  "2.5.4.5": "serialNumber",
  "2.5.4.6": "C",
  "2.5.4.7": "L",
  "2.5.4.8": "ST",
  "2.5.4.9": "street",
  "2.5.4.10": "O",
  "2.5.4.11": "OU",
  "2.5.4.12": "title",
  "2.5.4.15": "businessCategory",
  "2.5.4.17": "postalCode",
  "2.5.4.42": "GN",
  "2.5.4.97": "organizationIdentifier",
  "0.9.2342.19200300.100.1.1": "UID",
  "0.9.2342.19200300.100.1.25": "DC",
  "1.2.840.113549.1.9.1": "emailAddress",
};

const UNIVERSAL_STRING = 0x1c;
const BMP_STRING = 0x1e;
/** UTF8String, NumericString, PrintableString, TeletexString, IA5String and VisibleString. */
const BYTE_STRINGS = [0x0c, 0x12, 0x13, 0x14, 0x16, 0x1a];

export function readName(name: Element): Name {
  const shownParts: string[] = [];
  const foldedParts: string[][] = [];
  let commonName: string | undefined;
  for (const part of name.children) {
    const shown: string[] = [];
    const folded: string[] = [];
    for (const attribute of part.children) {
      const type = attribute.child(0).oid;
      const value = readString(attribute.child(1));
      shown.push(`${LABELS[type] ?? type}=${value}`);
      folded.push(`${type}=${fold(value)}`);
      if (type === COMMON_NAME) commonName = value;
    }
    shownParts.push(shown.join("+"));
    foldedParts.push(folded.sort());
  }
  return { text: shownParts.reverse().join(", "), id: JSON.stringify(foldedParts), commonName };
}

/** Any of ASN.1's string types. Another type is shown in hex. */
export function readString({ tag, content }: Element): string {
  if (BYTE_STRINGS.includes(tag)) return content.toString(isUtf8(content) ? "utf8" : "latin1");
  if (tag === BMP_STRING) return Buffer.from(content).swap16().toString("utf16le");
  if (tag !== UNIVERSAL_STRING) return `#${content.toString("hex")}`;
  let text = "";
  for (let at = 0; at + 4 <= content.length; at += 4) text += String.fromCodePoint(content.readUInt32BE(at));
  return text;
}

/** RFC 4518: case, compatibility forms, invisible characters and runs of spaces do not count. */
const fold = (value: string): string =>
  value
    .normalize("NFKC")
    .toUpperCase()
    .toLowerCase()
    .replace(/\p{Cf}/gu, "")
    .replace(/\s+/g, " ")
    .trim();
