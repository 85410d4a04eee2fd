// Tells the form of some content by the content alone. Readers that plain PEM does not need are loaded on demand.
import { isUtf8 } from "node:buffer";
import { getBOMEncoding, legacyHookDecode } from "@exodus/bytes/encoding-lite.js";
import { Element, TAG } from "./asn1/der.ts";
import { readStructures, startsAsDer } from "./asn1/structures.ts";
import type { Item, Place, Value } from "./context.ts";
import { leadingBase64 } from "./text/base64.ts";
import { jsonValues } from "./text/json.ts";
import { type Block, findBlocks } from "./text/pem.ts";
import { noteLayout } from "./text/pem-layout.ts";

const ZIP = "PK\x03\x04";
const KEYSTORES = ["\xfe\xed\xfe\xed", "\xce\xce\xce\xce"];
/** Documents, pictures and programs may quote PEM. */
const FOREIGN = /^(%PDF-|\x89PNG|\xff\xd8\xff|\x7fELF)/;
/** Tar, gzip, bzip2, xz, 7z and RAR, in hex. Read as text, a tar file would give only some of what it holds. */
const OTHER_ARCHIVE = /^(.{514}7573746172(00|2020)|1f8b08|425a683.3141|fd377a585a|377abcaf|526172211a)/;

/** A file that was cut within its magic number still counts. */
const startsWith = (bytes: Buffer, magic: string) =>
  bytes.length > 1 && magic.startsWith(bytes.toString("latin1", 0, 4));
const isKeystore = (bytes: Buffer) => KEYSTORES.some((magic) => startsWith(bytes, magic));

export async function readBytes(bytes: Buffer, place: Place): Promise<Item[]> {
  if (startsAsDer(bytes)) return readDer(bytes, place);
  if (startsWith(bytes, ZIP)) return readZip(bytes, place);
  if (isKeystore(bytes)) return (await import("./containers/jks.ts")).readKeystore(bytes, place);
  if (FOREIGN.test(bytes.toString("latin1", 0, 8))) return [];
  if (OTHER_ARCHIVE.test(bytes.toString("hex", 0, 264))) {
    place.note("archive_skipped");
    return [];
  }

  const decoded = legacyHookDecode(bytes);
  // NULs are padding, or the other half of UTF-16 that was appended to a file. A cut character is dropped too.
  const text = decoded.replaceAll("\0", "").replace(/\ufffd$/, "");
  const items = await readText(text, place);
  if (items.length > 0 && (getBOMEncoding(bytes) || /[\0\ufeff]/.test(decoded))) place.note("text_encoding");
  return items;
}

async function readDer(bytes: Buffer, place: Place): Promise<Item[]> {
  const { items, rest } = await readStructures(bytes, place);
  if (items.length > 0) place.note("unpacked", "converted from DER");
  if (rest.length === 0) return items;
  const appended = await readText(legacyHookDecode(rest), place);
  if (appended.length === 0) throw place.damaged("stray bytes follow its DER structure");
  return items.concat(appended);
}

async function readZip(bytes: Buffer, place: Place): Promise<Item[]> {
  const { listEntries } = await import("./containers/zip.ts");
  const found: Item[][] = [];
  for (const entry of listEntries(bytes, place.unwrapped())) {
    const items = await readBytes(await entry.extract(), entry.place);
    if (items.length === 0) entry.place.note("file_skipped");
    found.push(items);
  }
  return unpacked(found.flat(), "zip", place);
}

async function readText(text: string, place: Place): Promise<Item[]> {
  const json = jsonValues(text, place);
  if (json) return unpacked(await readValues(json, place), "JSON", place);

  const base64 = leadingBase64(text);
  if (base64?.isWhole && mayHoldMaterial(base64.bytes)) {
    place.spend("bytes", base64.bytes.length);
    const items = await readBytes(base64.bytes, place.unwrapped());
    if (items.length > 0 && base64.isCut) throw place.damaged("its base64 is cut short");
    return unpacked(items, "base64", place);
  }
  // Examples are shortened with dots.
  if (base64 && base64.bytes.length >= SURE_LENGTH && startsAsMaterial(base64.bytes) && !text.includes("...")) {
    throw place.damaged("it starts as base64 and goes on with something else");
  }

  const yaml = mayBeYaml(text) ? (await import("./text/yaml.ts")).yamlValues(text, place) : undefined;
  if (yaml) return unpacked(await readValues(yaml, place), "YAML", place);
  return readPem(text, place);
}

/** Fewer bytes than this can look like the start of material by chance. */
const SURE_LENGTH = 6;

const startsAsMaterial = (bytes: Buffer) =>
  startsAsDer(bytes) || startsWith(bytes, ZIP) || isKeystore(bytes) || bytes.includes("-----B");

/** Any word is valid base64, but it decodes to neither material nor text. */
const mayHoldMaterial = (bytes: Buffer) =>
  startsAsMaterial(bytes) || getBOMEncoding(bytes) !== null || (isUtf8(bytes) && bytes.length > 1);

/** A marker at the start of a line cannot be within a YAML value, which spares plain PEM the parser. */
function mayBeYaml(text: string): boolean {
  if (/^-----BEGIN /m.test(text)) return false;
  const firstLine = /^(?!---(\s|$)|```)[ \t]*[^\s#%].*/m.exec(text)?.[0] ?? "";
  return /^\s*([{[]|- |["']?[\w./-][\w./ -]{0,80}["']?:(\s|$))/.test(firstLine);
}

/** kubectl keeps an earlier copy of a Secret in this annotation, which would bring removed material back. */
const STALE_COPY = "kubectl.kubernetes.io/last-applied-configuration";

async function readValues(values: Value[], place: Place): Promise<Item[]> {
  const inside = place.unwrapped();
  const found: Item[][] = [];
  for (const [index, { key, text }] of values.entries()) {
    if (text.length <= SURE_LENGTH || key === STALE_COPY) continue;
    // A key is shown only if it is an ordinary name, which no key material is.
    const name = key && /^[A-Za-z][\w.-]{0,39}$/.test(key) ? `field ${key}` : `value ${index + 1}`;
    found.push(await readText(text, inside.part(name)));
  }
  return found.flat();
}

function unpacked(items: Item[], wrapper: string, place: Place): Item[] {
  if (items.length > 0) place.note("unpacked", `unpacked from ${wrapper}`);
  return items;
}

async function readPem(text: string, place: Place): Promise<Item[]> {
  const blocks = findBlocks(text, place);
  const found: Item[][] = [];
  for (const block of blocks) found.push(await readBlock(block));
  if (blocks.length > 0) noteLayout(text, blocks, place);
  return found.flat();
}

const USUAL_LABELS = {
  certificate: /^(CERTIFICATE|PKCS7)$/,
  request: /^CERTIFICATE REQUEST$/,
  key: /^(RSA |EC |DSA )?PRIVATE KEY$/,
  locked: /^ENCRYPTED PRIVATE KEY$/,
};

async function readBlock({ label, der, dekInfo, place }: Block): Promise<Item[]> {
  if (dekInfo) return [(await import("./encryption/encrypted.ts")).lockedDekInfo(der, dekInfo, place)];
  // OpenSSL's trust settings follow the certificate in such a block.
  const body = label === "TRUSTED CERTIFICATE" ? place.guard("certificate", () => new Element(der).bytes) : der;
  // Their field [0] lists the uses that are rejected.
  const isRejected = () => new Element(der, body.length).find(TAG.context0);
  if (body.length < der.length && place.guard("certificate", isRejected)) place.note("distrust_dropped");
  const { items, rest } = await readStructures(body, place);
  if (rest.length > 0) throw place.damaged("stray bytes follow its DER structure");
  if (items.some(({ kind }) => !USUAL_LABELS[kind].test(label))) place.note("label");
  return items;
}
