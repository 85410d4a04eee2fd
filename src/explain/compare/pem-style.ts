import { isDeepStrictEqual } from "node:util";
import { unescaped } from "../../decode/text/pem.ts";
import { blocksOf, brokenLineBreaks, type PemBlock, withoutBlocks } from "../values/pem-blocks.ts";

/** Lines that are known to be remarks: # comments, and what OpenSSL writes above a block. */
const REMARK = /^(?:#|(?:Bag|Key) Attributes|<No |(?:subject|issuer) ?=|(?:friendlyName|localKeyID):)/;

const isKey = ({ label }: PemBlock) => /KEY|PARAMETERS/.test(label);
const distinct = (items: string[]) => [...new Set(items)].sort().join(", ");
const linesOf = (text: string) => text.split(/\r\n|\n|\r/).map((line) => line.trim());
const isEscaped = (text: string) => blocksOf(text).some((block) => block.isEscaped);
const linesAround = (text: string) => linesOf(withoutBlocks(isEscaped(text) ? unescaped(text) : text)).filter(Boolean);
/** The headers of an encrypted key end with a blank line of their own. */
const blankLines = (text: string) =>
  linesOf(text).filter((line, at, all) => !line && at < all.length - 1 && !all[at - 1]?.startsWith("DEK-Info")).length;
const presence = (isPresent: boolean) => (isPresent ? "present" : "none");

function lineWidth(text: string): string {
  const wrapped = blocksOf(text).map(({ body }) => body.match(/[A-Za-z0-9+/=]+/g) ?? []);
  return `${wrapped.flat().reduce((widest, line) => Math.max(widest, line.length), 0)} columns`;
}

function lineEnds(text: string): string {
  const names = { "\r\n": "CRLF", "\n": "LF", "\r": "CR" };
  return distinct((text.match(/\r\n|\n|\r/g) ?? []).map((end) => names[end as keyof typeof names])) || "none";
}

/** How PEM text is written, aspect by aspect, in words that give none of it away. */
type Aspects = Record<string, (text: string) => string>;

/** These mean something only where the line breaks are whole. */
const LINES: Aspects = {
  "line ends": lineEnds,
  "final newline": (text) => presence(/[\r\n]\s*$/.test(text.slice(-256))),
  "line width": lineWidth,
  "blank lines": (text) => `${blankLines(text)}`,
  "stray spaces": (text) =>
    presence(/[ \t]-----BEGIN|-----[ \t]/.test(text) || blocksOf(text).some(({ body }) => /[ \t]/.test(body))),
};

const STYLE: Aspects = {
  "line breaks": (text) => brokenLineBreaks(text) ?? "whole",
  "byte order mark": (text) => presence(text.includes("\uFEFF")),
  "PEM label": (text) => distinct(blocksOf(text).flatMap((block) => (isKey(block) ? [] : block.label))),
};

/** Undefined if text around the blocks changes that is not known to be a comment. */
export function comparePemText(old: string, now: string): string[] | undefined {
  const around = { before: linesAround(old), after: linesAround(now) };
  const [oldProse = [], prose = []] = [around.before, around.after].map((lines) =>
    lines.filter((line) => !REMARK.test(line)),
  );
  const isOtherBlock = [...oldProse, ...prose].some((line) => line.startsWith("-----BEGIN"));
  // Where one side is bare PEM, the attribute takes PEM, and whatever the other side adds is a comment.
  if (!isDeepStrictEqual(oldProse, prose) && (isOtherBlock || (oldProse.length && prose.length))) return undefined;

  const aspects = brokenLineBreaks(old) === brokenLineBreaks(now) ? { ...LINES, ...STYLE } : STYLE;
  const differences = Object.entries(aspects).flatMap(([aspect, measure]) => {
    const [was, is] = [measure(old), measure(now)];
    return was === is || !old || !now ? [] : [`${aspect}: ${was} -> ${is}`];
  });
  if (!isDeepStrictEqual(around.before, around.after)) {
    differences.push(`comments: ${around.before.length ? (around.after.length ? "changed" : "removed") : "added"}`);
  }
  return [...differences, ...compareKeyBlocks(old, now)];
}

const KEY_ENCODINGS: Record<string, string> = {
  "PRIVATE KEY": "PKCS#8",
  "RSA PRIVATE KEY": "PKCS#1",
  "EC PRIVATE KEY": "SEC1",
  "ENCRYPTED PRIVATE KEY": "encrypted PKCS#8",
  "EC PARAMETERS": "EC parameters",
};

const encodingOf = ({ label, hasHeaders }: PemBlock) =>
  `${hasHeaders ? "encrypted " : ""}${KEY_ENCODINGS[label] ?? "other"}`;

function compareKeyBlocks(old: string, now: string): string[] {
  const sides = [old, now].map(blocksOf);
  const keys = sides.map((blocks) => blocks.filter(isKey));
  const [was, is] = keys.map((blocks) => distinct(blocks.map(encodingOf)));
  if (was !== is) return [`key encoding: ${was} -> ${is}`];
  const [oldBody, body] = keys.map((blocks) => distinct(blocks.map(({ base64 }) => base64)));
  if (oldBody !== body) return [`key encoding: the same key in other ${is} bytes`];
  const [oldPlace, place] = sides.map((blocks) => blocks.findIndex(isKey) === 0);
  return oldPlace === place ? [] : ["order of the key and the certificates"];
}
