// Tells the form of some content and hands it to that form's reader, layer by layer.
// Readers that plain PEM does not need are loaded on demand.
import { isUtf8 } from "node:buffer";
import { getBOMEncoding } from "@exodus/bytes/encoding-lite.js";
import { isPlainName } from "../model/text.ts";
import { readStructures } from "./asn1/structures.ts";
import { type ArchivedFile, checkUnpackedSize } from "./containers/archive.ts";
import type { DecodeContext } from "./context.ts";
import type { Item } from "./items.ts";
import { binaryFormOf } from "./magic.ts";
import { leadingBase64 } from "./text/base64.ts";
import { hidesDer, refuseOtherEncodings, toText } from "./text/charset.ts";
import { readFreeText } from "./text/free-text.ts";
import { type DocumentString, jsonStrings } from "./text/json.ts";
import { withoutQuotedPrintable } from "./text/mail.ts";
import { noteIfKeyFile, noteUnreadKey } from "./unread-keys.ts";

export async function readBytes(bytes: Buffer, context: DecodeContext): Promise<Item[]> {
  switch (binaryFormOf(bytes)) {
    case undefined:
      return readTextFile(bytes, context);
    case "der":
      return readDer(bytes, context.inside("der"));
    case "jks":
      return (await import("./containers/jks.ts")).readKeystore(bytes, context.inside("jks"));
    case "zip":
      return readZip(bytes, context.inside("zip"));
    case "tar":
      return readTar(bytes, context.inside("tar"));
    case "gzip":
      return readGzip(bytes, context);
    case "sst":
      throw context.unsupported(
        "Windows' serialized certificate store (.sst)",
        "Export the certificates as PKCS#7 (.p7b), or as PKCS#12 (.pfx) if they have keys",
      );
    case "other-archive":
      context.note("archive_skipped");
      return [];
    case "document":
      return [];
  }
}

async function readDer(bytes: Buffer, context: DecodeContext): Promise<Item[]> {
  const { items, rest } = await readStructures(bytes, context);
  noteUnpacked(items, "converted from DER", context);
  if (rest.length === 0) return items;
  const appended = await readTextFile(rest, context);
  if (appended.length === 0) throw context.damaged("stray bytes follow its DER structure");
  return items.concat(appended);
}

async function readZip(bytes: Buffer, context: DecodeContext): Promise<Item[]> {
  const { listZipFiles } = await import("./containers/zip.ts");
  const { files, isDocument } = listZipFiles(bytes, context);
  if (!isDocument) return noteUnpacked(await readFiles(files), "unpacked from zip", context);
  for (const { extract } of files) {
    const text = (await extract()).toString().replace(/<[^<>]*>/g, "");
    if (QUOTES_MATERIAL.test(text)) throw inDocument(context);
  }
  return [];
}

/** A block with more base64 than a shortened example has. Word processors change dashes and line breaks. */
const QUOTES_MATERIAL =
  /BEGIN [A-Z0-9 ]{0,20}(CERTIFICATE|REQUEST|PRIVATE KEY|PKCS7)[^.…]{0,200}?M[A-P][A-Za-z0-9+/]{40}[^.…]{100,20000}?END /;

/** A document may as well quote a certificate as deliver one, so it is neither read nor passed over. */
const inDocument = (context: DecodeContext) =>
  context.unsupported(
    "an office document (such as .docx, .odt or .rtf) around a certificate or key",
    "Save the PEM as plain text, or `exclude` the document",
  );

async function readTar(bytes: Buffer, context: DecodeContext): Promise<Item[]> {
  const { listTarFiles } = await import("./containers/tar.ts");
  return noteUnpacked(await readFiles(listTarFiles(bytes, context)), "unpacked from tar", context);
}

/** A compressed tar file is one archive, as a zip is: it is one layer, and its files are spent once. */
async function readGzip(packed: Buffer, context: DecodeContext): Promise<Item[]> {
  const { inflateGzip } = await import("./containers/gzip.ts");
  const gzip = context.inside("gzip");
  const bytes = await inflateGzip(packed, gzip);
  if (binaryFormOf(bytes) === "tar") return readTar(bytes, context.inside("tar"));
  checkUnpackedSize(bytes.length, gzip);
  gzip.spend("bytes", bytes.length);
  return noteUnpacked(await readBytes(bytes, gzip), "unpacked from gzip", context);
}

async function readFiles(files: ArchivedFile[]): Promise<Item[]> {
  const found: Item[][] = [];
  for (const { extract, context } of files) {
    const bytes = await extract();
    const items = await readBytes(bytes, context);
    if (items.length === 0) {
      context.note("file_skipped");
      noteIfKeyFile(bytes, context);
    }
    found.push(items);
  }
  return found.flat();
}

async function readTextFile(bytes: Buffer, context: DecodeContext): Promise<Item[]> {
  const decoded = toText(bytes);
  refuseOtherEncodings(bytes, decoded, context);
  const items = await readText(withoutQuotedPrintable(decoded.text), context);
  if (hidesDer(bytes, decoded)) {
    if (items.length > 0) throw context.damaged("binary DER stands within its text");
    throw context.unsupported("an unknown binary form around a certificate or key", "Export it as PEM or PKCS#12");
  }
  if (items.length > 0 && !decoded.isPlain) context.note("text_encoding");
  return items;
}

async function readText(text: string, context: DecodeContext): Promise<Item[]> {
  if (text.startsWith("{\\rtf") && QUOTES_MATERIAL.test(text)) throw inDocument(context);
  const json = jsonStrings(text, context);
  if (json) {
    noteUnreadKey(text, context);
    return noteUnpacked(await readStrings(json, context.inside("json")), "unpacked from JSON", context);
  }

  const base64 = await readWholeBase64(text, context);
  if (base64) return noteUnpacked(base64, "unpacked from base64", context);

  const yaml = mayBeYaml(text) ? (await import("./text/yaml.ts")).yamlStrings(text, context) : undefined;
  if (!yaml) return readFreeText(text, context, readBytes);
  noteUnreadKey(text, context);
  return noteUnpacked(await readStrings(yaml, context.inside("yaml")), "unpacked from YAML", context);
}

/** Fewer bytes than this can look like the start of material by chance. */
const SURE_LENGTH = 6;

/** What a text of nothing but base64 contains; undefined for any other text. */
async function readWholeBase64(text: string, context: DecodeContext): Promise<Item[] | undefined> {
  const base64 = leadingBase64(text);
  if (!base64) return undefined;
  const { bytes, isWhole, isCut } = base64;
  const form = binaryFormOf(bytes);
  const startsAsMaterial = (form !== undefined && form !== "document") || bytes.includes("-----B");
  // Any word is valid base64, but it decodes to neither material nor text.
  const isText = () => getBOMEncoding(bytes) !== null || (bytes.length > 1 && isUtf8(bytes));
  if (isWhole && (startsAsMaterial || isText())) {
    const inside = context.inside("base64");
    inside.spend("bytes", bytes.length);
    const items = await readBytes(bytes, inside);
    if (items.length > 0 && isCut) throw inside.damaged("its base64 is cut short");
    return items;
  }
  const isShortenedExample = text.includes("...");
  if (startsAsMaterial && bytes.length >= SURE_LENGTH && !isShortenedExample) {
    throw context.inside("base64").damaged("it starts as base64 and goes on with something else");
  }
  return undefined;
}

const FIRST_LINE = /^(?!---(\s|$)|```)[ \t]*[^\s#%].*/m;
const STARTS_COLLECTION = /^\s*([{[]|- |["']?[\w./-][\w./ -]{0,80}["']?:(\s|$))/;
const INI_SECTION = /^\s*\[[\w .:"-]{1,60}\]\s*$/;

/** A marker at the start of a line cannot be within a YAML value, which spares plain PEM the parser. */
function mayBeYaml(text: string): boolean {
  if (/^-----BEGIN /m.test(text)) return false;
  const firstLine = FIRST_LINE.exec(text)?.[0] ?? "";
  return STARTS_COLLECTION.test(firstLine) && !INI_SECTION.test(firstLine);
}

/** kubectl keeps an earlier copy of a Secret in this annotation, which would bring removed material back. */
const STALE_COPY = "kubectl.kubernetes.io/last-applied-configuration";

async function readStrings(strings: DocumentString[], context: DecodeContext): Promise<Item[]> {
  const found: Item[][] = [];
  for (const [index, { key, text }] of strings.entries()) {
    if (text.length <= SURE_LENGTH || key === STALE_COPY) continue;
    const name = key && isPlainName(key) ? `field ${key}` : `value ${index + 1}`;
    found.push(await readText(text, context.part(name)));
  }
  return found.flat();
}

function noteUnpacked(items: Item[], how: string, context: DecodeContext): Item[] {
  if (items.length > 0) context.note("unpacked", how);
  return items;
}
