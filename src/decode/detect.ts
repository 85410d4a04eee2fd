// Tells the form of some content by the content alone. Readers that plain PEM does not need are loaded on demand.
import { isUtf8 } from "node:buffer";
import { getBOMEncoding, legacyHookDecode } from "@exodus/bytes/encoding-lite.js";
import { readStructures, startsAsDer } from "./asn1/structures.ts";
import type { DecodeContext } from "./context.ts";
import type { Item } from "./items.ts";
import { leadingBase64 } from "./text/base64.ts";
import { type DocumentString, jsonStrings } from "./text/json.ts";
import { findBlocks } from "./text/pem.ts";
import { readBlock } from "./text/pem-items.ts";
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

export async function readBytes(bytes: Buffer, context: DecodeContext): Promise<Item[]> {
  if (startsAsDer(bytes)) return readDer(bytes, context);
  if (startsWith(bytes, ZIP)) return readZip(bytes, context);
  if (isKeystore(bytes)) return (await import("./containers/jks.ts")).readKeystore(bytes, context.inside("jks"));
  if (FOREIGN.test(bytes.toString("latin1", 0, 8))) return [];
  if (OTHER_ARCHIVE.test(bytes.toString("hex", 0, 264))) {
    context.note("archive_skipped");
    return [];
  }

  const decoded = legacyHookDecode(bytes);
  // NULs are padding, or the other half of UTF-16 that was appended to a file. A cut character is dropped too.
  const text = decoded.replaceAll("\0", "").replace(/\ufffd$/, "");
  const items = await readText(text, context);
  if (items.length > 0 && (getBOMEncoding(bytes) || /[\0\ufeff]/.test(decoded))) context.note("text_encoding");
  return items;
}

async function readDer(bytes: Buffer, context: DecodeContext): Promise<Item[]> {
  const { items, rest } = await readStructures(bytes, context.inside("der"));
  if (items.length > 0) context.note("unpacked", "converted from DER");
  if (rest.length === 0) return items;
  const appended = await readText(legacyHookDecode(rest), context);
  if (appended.length === 0) throw context.damaged("stray bytes follow its DER structure");
  return items.concat(appended);
}

async function readZip(bytes: Buffer, context: DecodeContext): Promise<Item[]> {
  const { listEntries } = await import("./containers/zip.ts");
  const found: Item[][] = [];
  for (const entry of listEntries(bytes, context.inside("zip"))) {
    const items = await readBytes(await entry.extract(), entry.context);
    if (items.length === 0) entry.context.note("file_skipped");
    found.push(items);
  }
  return unpacked(found.flat(), "zip", context);
}

async function readText(text: string, context: DecodeContext): Promise<Item[]> {
  const json = jsonStrings(text, context);
  if (json) return unpacked(await readStrings(json, context.inside("json")), "JSON", context);

  const base64 = leadingBase64(text);
  if (base64?.isWhole && mayHoldMaterial(base64.bytes)) {
    context.spend("bytes", base64.bytes.length);
    const items = await readBytes(base64.bytes, context.inside("base64"));
    if (items.length > 0 && base64.isCut) throw context.inside("base64").damaged("its base64 is cut short");
    return unpacked(items, "base64", context);
  }
  // Examples are shortened with dots.
  if (base64 && base64.bytes.length >= SURE_LENGTH && startsAsMaterial(base64.bytes) && !text.includes("...")) {
    throw context.inside("base64").damaged("it starts as base64 and goes on with something else");
  }

  const yaml = mayBeYaml(text) ? (await import("./text/yaml.ts")).yamlStrings(text, context) : undefined;
  if (yaml) return unpacked(await readStrings(yaml, context.inside("yaml")), "YAML", context);
  return readPem(text, context);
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

async function readStrings(values: DocumentString[], context: DecodeContext): Promise<Item[]> {
  const found: Item[][] = [];
  for (const [index, { key, text }] of values.entries()) {
    if (text.length <= SURE_LENGTH || key === STALE_COPY) continue;
    // A key is shown only if it is an ordinary name, which no key material is.
    const name = key && /^[A-Za-z][\w.-]{0,39}$/.test(key) ? `field ${key}` : `value ${index + 1}`;
    found.push(await readText(text, context.part(name)));
  }
  return found.flat();
}

function unpacked(items: Item[], wrapper: string, context: DecodeContext): Item[] {
  if (items.length > 0) context.note("unpacked", `unpacked from ${wrapper}`);
  return items;
}

async function readPem(text: string, context: DecodeContext): Promise<Item[]> {
  const blocks = findBlocks(text, context);
  const found: Item[][] = [];
  for (const block of blocks) found.push(await readBlock(block));
  if (blocks.length > 0) noteLayout(text, blocks, context);
  return found.flat();
}
