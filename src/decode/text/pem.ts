import { listed } from "../../model/text.ts";
import { CRL_LABEL, type DecodeContext, describeBlock } from "../context.ts";
import { noteUnreadKey } from "../unread-keys.ts";
import { withoutEscapes } from "./escapes.ts";
import {
  hasData,
  isCommentedOut,
  isExample,
  isStrayEnd,
  refuseBrokenMarkers,
  refuseCutTail,
  startsLine,
} from "./pem-damage.ts";

export interface PemBlock {
  label: string;
  der: Buffer;
  /** Present for a key that is encrypted the old OpenSSL way. */
  dekInfo: { cipher: string; iv: Buffer } | undefined;
  context: DecodeContext;
  /** The text since the block before. */
  before: string;
  /** Where the block stands in the text, markers included. */
  start: number;
  end: number;
}

/** Canonical PEM: 64 columns, LF, and one LF after the END line. */
export function armor(label: string, der: Buffer): string {
  const base64 = der.toString("base64");
  let text = `-----BEGIN ${label}-----\n`;
  for (let at = 0; at < base64.length; at += 64) text += `${base64.slice(at, at + 64)}\n`;
  return `${text}-----END ${label}-----\n`;
}

// Mail and YAML may fold a line at any space, a label's too. `tr -d " "` takes the spaces out.
const MARKER = /-----(BEGIN|END)(\s?)([A-Z0-9#.,/\s]{1,120})-----/g;
export const MATERIAL_LABEL =
  /^(?!OPENSSH|PGP|SSH2|ATTRIBUTE).*(CERTIFICATE|PRIVATE KEY|PKCS ?#?(7|12)|CMS|CSR|PFX|X\.?509$)/;
/** The labels of what is known to be no material. A block with any other label may be material all the same. */
const FOREIGN_LABEL = /^(OPENSSH|PGP|SSH2|ATTRIBUTE|OCSP)|(CRL|PUBLIC KEY|PARAMETERS)$/;
/** Words of labels, by which the spaces are put back into one that lost them. */
const LABEL_WORD = /CERTIFICATE|REQUEST|PRIVATE|PUBLIC|KEY/g;
const HEADERS = /Proc-Type: ?4,ENCRYPTED[\s>]*DEK-Info: ?([A-Z0-9-]{1,40}),([0-9A-Fa-f]{32}|[0-9A-Fa-f]{16})/;
/** White space, the quote marks of e-mail, and the backslash of `\/` or of a continued line. */
export const FILLER = /[\s>\\\u200b]+/g;
/** A web page or a mail in HTML has these between the lines of a block. */
const HTML_TAG = /<\/?(?:br|wbr|p|o:p|div|span|pre|code|font|tt)\b[^<>]{0,1000}>/gi;
const BACKSLASH = 0x5c;
/** What a backslash and this character stand for. Backslashes double with each round of escaping. */
const ESCAPES = new Map(["n\n", "r\r", "t\t", "\\\\"].map((pair) => [pair.charCodeAt(0), pair.charCodeAt(1)]));
const PROSE = /[^\s>]/;
const BASE64 = /^[A-Za-z0-9+/]+={0,2}$/;

/** Undoes the escapes of white space that text picks up in a shell variable, a log or a string literal. */
export function unescaped(text: string): string {
  if (!text.includes("\\")) return text;
  // In place, because a replacement for each of millions of escapes would take gigabytes.
  const bytes = Buffer.from(text);
  let length = 0;
  for (const byte of bytes) {
    const meant = length > 0 && bytes[length - 1] === BACKSLASH ? ESCAPES.get(byte) : undefined;
    if (meant) bytes[length - 1] = meant;
    else bytes[length++] = byte;
  }
  return bytes.toString("utf8", 0, length);
}

interface Marker {
  isBegin: boolean;
  label: string;
  start: number;
  end: number;
  /** The text since the marker before, and up to the one after. */
  before: string;
  after: string;
}

export interface PemText {
  blocks: PemBlock[];
  /** What stands outside of the markers, and in blocks with an unknown label. Empty if that is only white space. */
  otherText: string;
}

/** Stands where a block was taken out, so that no value runs across that place. */
const GAP = "\n|\n";

/** The blocks of material in a text. Refuses one that is cut or damaged, and passes over prose about PEM. */
export function splitPem(text: string, context: DecodeContext): PemText {
  const markers = findMarkers(text, context);
  // Damaged text that never starts a block is not known to be PEM, and as a stored value it may be someone else's.
  const startsBlock = text.includes("-----BEGIN") || "-----BEGIN".startsWith(text.trim());
  const pem = startsBlock ? context.inside("pem") : context;
  const blocks: PemBlock[] = [];
  const otherText: string[] = [];
  /** Whether there was other text since the last block of material. An example in a README follows some. */
  let followsProse = false;
  const otherLabels = new Set<string>();
  let firstExample: (() => Error) | undefined;
  let count = 0;
  for (let index = 0; index < markers.length; index++) {
    const { isBegin, label, start, before, after: body } = markers[index] as Marker;
    const isMaterial = MATERIAL_LABEL.test(label);
    refuseBrokenMarkers(before, pem);
    if (PROSE.test(before)) {
      followsProse = true;
      otherText.push(before);
    }
    if (!isBegin) {
      if (isMaterial && isStrayEnd(before)) throw pem.damaged(`block ${count + 1} has an END line and no BEGIN line`);
      continue;
    }

    const here = pem.part(`block ${++count}`);
    const next = markers[index + 1];
    const closing = next && !next.isBegin && next.label === label ? next : undefined;
    if (closing) index++;
    if (closing && !isMaterial) {
      otherLabels.add(label);
      // DER starts with an M in base64, which tells short parameters from a placeholder.
      const isReal = hasData(body) || /^\s*M[A-Za-z\d+/]{7}/.test(body);
      if (isReal && !isCommentedOut(before, body)) recordOtherBlock(label, body, here);
      if (!FOREIGN_LABEL.test(label)) otherText.push(body);
      continue;
    }
    const content = closing && (decodeBody(body) ?? decodeBody(withoutEscapes(body.replace(HTML_TAG, ""))));
    if (closing && content) {
      blocks.push({
        label,
        der: content.der,
        dekInfo: content.dekInfo,
        context: here,
        before,
        start,
        end: closing.end,
      });
      followsProse = false;
      continue;
    }

    // A file of material that ends inside any other block was cut, and may have lost material after that block.
    const endsCutFile = !next && (blocks.length > 0 || label === "EC PARAMETERS");
    if (!(isMaterial || endsCutFile) || isCommentedOut(before, body)) continue;
    const damage = () => here.damaged(closing ? "its base64 is not valid" : "it has no matching END line");
    if (!followsProse || !isExample(body)) throw damage();
    if (startsLine(before)) firstExample ??= damage;
  }
  // What passes for an example in a README is a lost block in a file that has real ones.
  if (firstExample && blocks.length > 0) throw firstExample();
  const tail = markers.at(-1)?.after ?? text;
  refuseCutTail(tail, blocks.length > 0, pem);
  if (PROSE.test(tail)) otherText.push(markers.length > 0 ? tail : unescaped(tail));
  if (otherLabels.size > 0 && blocks.length > 0) context.skip(listed([...otherLabels].map(describeBlock)));
  return { blocks, otherText: otherText.join(GAP) };
}

function recordOtherBlock(label: string, body: string, context: DecodeContext): void {
  const { source, place, file } = context;
  noteUnreadKey(`BEGIN ${label}`, context);
  source.otherLabels.add(label);
  if (label === CRL_LABEL) source.crls.push({ der: Buffer.from(body, "base64"), place, pemFile: file });
}

export const findBlocks = (text: string, context: DecodeContext): PemBlock[] => splitPem(text, context).blocks;

function findMarkers(text: string, context: DecodeContext): Marker[] {
  const markers: Marker[] = [];
  for (const { 0: whole, 1: word, 2: space, 3: written = "", index: start } of text.matchAll(MARKER)) {
    context.spend("parts");
    const hasLostSpace = !space || written.includes("PRIVATEKEY");
    const label = (hasLostSpace ? written.replace(LABEL_WORD, " $& ") : written).trim().replace(/\s+/g, " ");
    // Without the space it may be another word, such as ENDORSED.
    if (!space && !MATERIAL_LABEL.test(label) && !FOREIGN_LABEL.test(label)) continue;
    const previous = markers.at(-1);
    const before = unescaped(text.slice(previous?.end, start));
    if (previous) previous.after = before;
    const end = start + whole.length;
    const isBegin = word === "BEGIN";
    markers.push({ isBegin, label, start, end, before, after: "" });
  }
  const last = markers.at(-1);
  if (last) last.after = unescaped(text.slice(last.end));
  return markers;
}

function decodeBody(body: string): Pick<PemBlock, "der" | "dekInfo"> | undefined {
  const headers = body.includes("DEK-Info") ? HEADERS.exec(body) : null;
  const base64 = (headers ? body.replace(headers[0], "") : body).replace(FILLER, "");
  // Every structure that we read is a SEQUENCE, whose base64 starts with M. A placeholder in a README does not.
  if (!headers && !/^M[A-P]/.test(base64)) return undefined;
  const der = Buffer.from(base64, "base64");
  // Node skips what is not base64. Encoding it again shows that faster than the pattern, which odd padding still needs.
  const isValid = (base64 !== "" && der.toString("base64") === base64) || BASE64.test(base64);
  if (!isValid) return undefined;
  const [, cipher, iv] = headers ?? [];
  return { der, dekInfo: cipher && iv ? { cipher, iv: Buffer.from(iv, "hex") } : undefined };
}
