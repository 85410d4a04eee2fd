// Finds base64 and hex of material within other text. It goes by what a run of characters decodes to, and not by the
// syntax around it, so that one rule serves .env, tfvars, properties, INI, shell scripts, XML and the rest.
import { startsAsDer } from "../asn1/structures.ts";
import { binaryFormOf, startsAsMaterialDer } from "../magic.ts";

export interface EncodedRun {
  encoding: "base64" | "hex";
  bytes: Buffer;
  /** Where it stands in the text. */
  start: number;
  end: number;
}

/** Whether bytes that start like this are worth reading. Those of a password, a token or a hash are not. */
function startsAsContent(head: Buffer): boolean {
  const form = binaryFormOf(head);
  if (form) return form === "der" ? startsAsMaterialDer(head) : form !== "document";
  const hasUtf16Mark = /^(fffe|feff)/.test(head.toString("hex", 0, 2));
  // The NULs are those of UTF-16 or of a tar header. The head may end inside a character.
  const text = head.toString().replace(/[\0\s]|\ufffd$/g, "");
  return hasUtf16Mark || (text !== "" && !/[\p{Cc}\ufffd]/u.test(text));
}

/** The size that a DER structure states for itself, if these bytes start one. */
function derSize(head: Buffer): number | undefined {
  const length = head[1];
  if (!startsAsDer(head) || length === undefined || length === 0x80) return undefined;
  if (length < 0x80) return 2 + length;
  return 2 + (length - 0x80) + head.readUIntBE(2, length - 0x80);
}

/** Written as `{16,}`, this would overflow the stack on a value of megabytes. */
const BASE64_START = /[\w+/-]{16}[\w+/-]*={0,2}/g;
const BASE64_HEAD = 64;
/** A line break, with any indentation, e-mail quoting or backslash, and the base64 after it. */
const BASE64_NEXT_LINE = /([\s\\][\s\\>]*)([\w+/-]+={0,2}|={1,2})/y;
/** What follows a word if it is the name of the next setting, and so no part of the value before it. */
const AFTER_NAME = /^([ \t]*[=:]|[\w+/$]|\.\w)/;
const OPENING_QUOTE = /^["'][^\s,;)\]}</>]/;
/** Encoders wrap at 64 or 76 columns. After a much longer line, a short word is something else. */
const WIDEST_WRAP = 128;
const SHORTEST_FULL_LINE = 40;

export function* base64Runs(original: string): Generator<EncodedRun> {
  // The URL-safe alphabet has dashes, but a row of them belongs to a marker or a rule.
  const text = original.replaceAll("-----", "|||||");
  const starts = new RegExp(BASE64_START);
  for (let match = starts.exec(text); match; match = starts.exec(text)) {
    const head = Buffer.from(match[0].slice(0, BASE64_HEAD), "base64");
    if (!startsAsContent(head)) continue;
    const { base64, end } = joinLines(text, match[0], starts.lastIndex, derSize(head));
    starts.lastIndex = end;
    yield { encoding: "base64", bytes: Buffer.from(base64, "base64"), start: match.index, end };
  }
}

/** Follows wrapped base64 from its first line, which ends at `end`, to its last. */
function joinLines(
  text: string,
  first: string,
  end: number,
  size: number | undefined,
): { base64: string; end: number } {
  let base64 = first;
  let previous = first;
  while (!previous.endsWith("=") && Math.floor(0.75 * base64.length) !== size) {
    BASE64_NEXT_LINE.lastIndex = end;
    const [whole, gap = "", line = ""] = BASE64_NEXT_LINE.exec(text) ?? [];
    if (!whole) break;
    const after = text.slice(end + whole.length, end + whole.length + 80);
    if (AFTER_NAME.test(after) || (line.endsWith("=") && OPENING_QUOTE.test(after))) break;
    const isContinued = gap.includes("\\");
    const isLast = !isContinued && line.length < Math.min(previous.length, SHORTEST_FULL_LINE);
    if (isLast && previous.length > WIDEST_WRAP) break;
    base64 += line;
    previous = line;
    end += whole.length;
    if (isLast) break;
  }
  return { base64, end };
}

/** Between two bytes: nothing, or the punctuation of OpenSSL, .NET, a C array or a string literal. */
const HEX_GAP = String.raw`[\s:,\\-]{0,40}(?:0?x)?`;
const hexBytes = (...bytes: string[]) => bytes.join(HEX_GAP);
/** DER, a keystore, zip, gzip, base64 of DER and JSON start a run. PEM may follow other text within one. */
const HEX_FIRST_BYTES = ["30 [2-8][0-9a-f]", "fe ed", "ce ce", "50 4b", "1f 8b", "4d 49", "7b 22"];
const HEX_OPENINGS = HEX_FIRST_BYTES.map((bytes) => hexBytes(...bytes.split(" "))).join("|");
const HEX_START = `(?:(?<![0-9a-f])(?:${HEX_OPENINGS})|${hexBytes("2d", "2d", "2d", "2d", "2d")})(?:${HEX_GAP}[0-9a-f]{2}){10}`;
const HEX_CHARACTERS = /[0-9a-fx\s:,\\-]+/iy;
const MOST_STRAY_BYTES = 4;

const fromHex = (text: string) => Buffer.from(text.replace(/\b0x|[^0-9a-f]+/gi, ""), "hex");

export function* hexRuns(text: string): Generator<EncodedRun> {
  const starts = new RegExp(HEX_START, "gi");
  for (let match = starts.exec(text); match; match = starts.exec(text)) {
    const start = match.index;
    if (!startsAsContent(fromHex(match[0]))) continue;
    HEX_CHARACTERS.lastIndex = start;
    let end = start + (HEX_CHARACTERS.exec(text)?.[0].length ?? 0);
    // The word after the run may start with letters that are hex digits, as `export` does.
    const nextWord = /[\s,][0-9a-fx]{1,8}$/i.exec(text.slice(Math.max(start, end - 9), end));
    if (nextWord && /[\w=]/.test(text.charAt(end))) end -= nextWord[0].length;
    starts.lastIndex = end;
    const bytes = fromHex(text.slice(start, end));
    // Or it may be all such letters, as `ca` is.
    const size = derSize(bytes) ?? bytes.length;
    yield {
      encoding: "hex",
      bytes: bytes.length - size <= MOST_STRAY_BYTES ? bytes.subarray(0, size) : bytes,
      start,
      end,
    };
  }
}
