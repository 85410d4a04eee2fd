// Reads a certificate revocation list (RFC 5280, section 5). One may have millions of entries, so none becomes an object.
import type { KeyObject } from "node:crypto";
import { Element, TAG } from "../asn1/der.ts";
import { readTime } from "./certificate.ts";
import { readPointNames } from "./extensions.ts";
import { readName } from "./name.ts";
import { isSignedWith } from "./signature.ts";

const REASON_CODE = "2.5.29.21";
const DELTA_INDICATOR = "2.5.29.27";
const ISSUING_POINT = "2.5.29.28";
const POINT_FIELD = { onlyLeaves: 0x81, onlyCas: 0x82, onlySomeReasons: 0x83, indirect: 0x84, onlyAttributes: 0x85 };
const REASON = { certificateHold: 6, removeFromCrl: 8 };

export interface CrlEntry {
  revokedAt: number;
  /** The CA may yet withdraw it. */
  isSuspension: boolean;
}

/** The constructor throws on a list that is damaged. */
export class Crl {
  readonly size: number;
  readonly issuerId: string;
  readonly thisUpdate: number;
  readonly nextUpdate: number | undefined;
  /** Of a shard: the distribution points that it is for. */
  readonly points: string[];
  /** The kinds of certificate for which it lists every revocation. */
  readonly isCompleteFor: { leaves: boolean; cas: boolean };
  /** It lists other CAs' certificates too, or has a critical extension that is not known here. */
  readonly isUnsupported: boolean;
  readonly #structure: Element;
  readonly #entries: Buffer;
  #index: Uint32Array | undefined;

  constructor(der: Buffer) {
    this.size = der.length;
    this.#structure = new Element(der);
    const signed = this.#structure.child(0);
    const [, issuer, ...rest] = signed.children.slice(signed.child(0).tag === TAG.integer ? 1 : 0);
    const [thisUpdate, nextUpdate] = rest.filter(({ tag }) => tag === TAG.utcTime || tag === TAG.generalizedTime);
    if (!issuer || !thisUpdate || this.#structure.children.length !== 3) throw new RangeError("no revocation list");
    this.issuerId = readName(issuer).id;
    this.thisUpdate = readTime(thisUpdate);
    this.nextUpdate = nextUpdate && readTime(nextUpdate);

    const extensions = signed.find(TAG.context0)?.child(0).children ?? [];
    const point = extensionValue(extensions, ISSUING_POINT);
    const has = (field: number) => Boolean(point?.find(field)?.content.some(Boolean));
    const isPartial =
      has(POINT_FIELD.onlySomeReasons) ||
      has(POINT_FIELD.onlyAttributes) ||
      extensionValue(extensions, DELTA_INDICATOR);
    this.points = point ? readPointNames(point) : [];
    this.isCompleteFor = {
      leaves: !isPartial && !has(POINT_FIELD.onlyCas),
      cas: !isPartial && !has(POINT_FIELD.onlyLeaves),
    };
    this.isUnsupported = has(POINT_FIELD.indirect) || extensions.some(isUnknownAndCritical);
    this.#entries = rest.find(({ tag }) => tag === TAG.sequence)?.content ?? Buffer.alloc(0);
  }

  isSignedWith(key: KeyObject): boolean {
    return isSignedWith(this.#structure, key) === true;
  }

  /** Takes a serial number in hex, and throws on damaged entries. Check the signature first: forged ones could be slow. */
  find(serial: string): CrlEntry | undefined {
    const wanted = withoutLeadingZeros(Buffer.from(serial, "hex"));
    this.#index ??= indexOf(this.#entries);
    const index = this.#index;
    for (let slot = hashOf(wanted) % index.length; index[slot]; slot = (slot + 1) % index.length) {
      const entry = new Element(this.#entries, (index[slot] as number) - 1);
      if (!serialOf(entry).equals(wanted)) continue;
      const reason = extensionValue(entry.children[2]?.children ?? [], REASON_CODE)?.content[0];
      if (reason === REASON.removeFromCrl) return undefined;
      return { revokedAt: readTime(entry.child(1)), isSuspension: reason === REASON.certificateHold };
    }
    return undefined;
  }
}

function extensionValue(extensions: Element[], id: string): Element | undefined {
  const value = extensions.find((extension) => extension.child(0).oid === id)?.children.at(-1);
  return value && new Element(value.octets);
}

const isUnknownAndCritical = (extension: Element): boolean =>
  Boolean(extension.find(TAG.boolean)?.content[0]) &&
  ![ISSUING_POINT, DELTA_INDICATOR].includes(extension.child(0).oid);

const withoutLeadingZeros = (bytes: Buffer): Buffer => (bytes[0] ? bytes : bytes.subarray(bytes.findIndex(Boolean)));

const serialOf = (entry: Element): Buffer => withoutLeadingZeros(entry.child(0).content);

/** A hash table of where each entry starts, plus one, so that 0 marks a free slot. It is at most half full. */
function indexOf(entries: Buffer): Uint32Array {
  let count = 0;
  for (let at = 0; at < entries.length; at = new Element(entries, at).end) count++;
  const index = new Uint32Array(2 * count + 1);
  for (let at = 0; at < entries.length; ) {
    const entry = new Element(entries, at);
    let slot = hashOf(serialOf(entry)) % index.length;
    while (index[slot]) slot = (slot + 1) % index.length;
    index[slot] = at + 1;
    at = entry.end;
  }
  return index;
}

/** FNV-1a. */
function hashOf(bytes: Buffer): number {
  let hash = 0x811c9dc5;
  for (const byte of bytes) hash = Math.imul(hash ^ byte, 0x01000193);
  return hash >>> 0;
}
