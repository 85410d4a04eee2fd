// Says how two PEM texts of the same material are written differently, in words that give none of the text away.
import { isDeepStrictEqual } from "node:util";
import { unescaped } from "../../decode/text/pem.ts";
import { bothSides, mapSides, type Sides } from "../collections.ts";
import { brokenLineBreaks, pemBlocksIn, textAround, type WrittenBlock } from "../values/pem-blocks.ts";
import { hasStrongSign } from "../values/signs.ts";

interface PemText {
  text: string;
  blocks: WrittenBlock[];
  /** The lines outside the blocks, trimmed, without the blank ones. */
  otherLines: string[];
}

/** Lines that are known to be comments: those with #, and what OpenSSL writes above a block. */
const COMMENT = /^(?:#|(?:Bag|Key) Attributes|<No |(?:subject|issuer) ?=|(?:friendlyName|localKeyID):)/;
const LINE_END = /\r\n|\n|\r/g;
const LINE_END_NAMES: Record<string, string> = { "\r\n": "CRLF", "\n": "LF", "\r": "CR" };
const KEY_ENCODINGS: Record<string, string> = {
  "PRIVATE KEY": "PKCS#8",
  "RSA PRIVATE KEY": "PKCS#1",
  "EC PRIVATE KEY": "SEC1",
  "ENCRYPTED PRIVATE KEY": "encrypted PKCS#8",
};
/** `openssl ecparam -genkey` writes this block before a key. It only repeats the key's curve. */
const EC_PARAMETERS = /-----BEGIN EC PARAMETERS-----[^-]*-----END EC PARAMETERS-----/g;

const isKey = ({ label }: WrittenBlock) => label.includes("KEY");
const sortedList = (items: string[]) => [...new Set(items)].sort().join(", ");
const linesOf = (text: string) => text.split(LINE_END).map((line) => line.trim());
const presence = (isPresent: boolean) => (isPresent ? "present" : "none");

/** Each aspect describes one trait of a text. It is reported when its descriptions of the two texts differ. */
type Aspects = Record<string, (pem: PemText) => string>;

const LINE_ASPECTS: Aspects = {
  "line ends": ({ text }) => sortedList((text.match(LINE_END) ?? []).map((end) => `${LINE_END_NAMES[end]}`)) || "none",
  "final newline": ({ text }) => presence(/[\r\n]\s*$/.test(text.slice(-256))),
  "line width": ({ blocks }) => {
    const lines = blocks.flatMap(({ body }) => body.match(/[A-Za-z0-9+/=]+/g) ?? []);
    return `${lines.reduce((widest, line) => Math.max(widest, line.length), 0)} columns`;
  },
  "blank lines": ({ text }) => {
    const lines = linesOf(text).slice(0, -1);
    // The headers of an encrypted key must end with a blank line, so that one does not count.
    return `${lines.filter((line, index) => !line && !lines[index - 1]?.startsWith("DEK-Info")).length}`;
  },
  "stray spaces": ({ text, blocks }) =>
    presence(/[ \t]-----BEGIN|-----[ \t]/.test(text) || blocks.some(({ body }) => /[ \t]/.test(body))),
};

const OTHER_ASPECTS: Aspects = {
  "line breaks": ({ text, blocks }) => brokenLineBreaks(text, blocks) ?? "whole",
  "byte order mark": ({ text }) => presence(text.includes("\uFEFF")),
  "PEM label": ({ blocks }) => sortedList(blocks.filter((block) => !isKey(block)).map(({ label }) => label)),
};

/** Undefined if text around the blocks changes that is not known to be a comment. */
export function comparePemText(texts: Sides<string>): string[] | undefined {
  const pems = mapSides(texts, readPemText);
  if (!onlyCommentsChange(pems)) return undefined;
  return [...compareAspects(pems), ...compareComments(pems), ...compareKeyBlocks(pems)];
}

function readPemText(text: string): PemText {
  const blocks = pemBlocksIn(text);
  const around = textAround(text, blocks).replace(EC_PARAMETERS, "\n");
  const isEscaped = blocks.some((block) => block.isEscaped);
  return { text, blocks, otherLines: linesOf(isEscaped ? unescaped(around) : around).filter(Boolean) };
}

function onlyCommentsChange(pems: Sides<PemText>): boolean {
  const prose = mapSides(pems, ({ otherLines }) => otherLines.filter((line) => !COMMENT.test(line)));
  if (isDeepStrictEqual(prose.before, prose.after)) return true;
  if (prose.before.length > 0 && prose.after.length > 0) return false;
  // One side is bare PEM, so the attribute takes PEM. What the other side adds is a comment, unless it is more material.
  const added = bothSides(prose);
  return !added.some((line) => line.startsWith("-----BEGIN")) && !hasStrongSign(added.join(""));
}

function compareAspects({ before, after }: Sides<PemText>): string[] {
  if (!before.text || !after.text) return [];
  // When line breaks get broken or mended, everything about the lines changes, and that one cause says it all.
  const breaksChange = brokenLineBreaks(before.text, before.blocks) !== brokenLineBreaks(after.text, after.blocks);
  const aspects = breaksChange ? OTHER_ASPECTS : { ...LINE_ASPECTS, ...OTHER_ASPECTS };
  const details: string[] = [];
  for (const [aspect, describe] of Object.entries(aspects)) {
    const described = mapSides({ before, after }, describe);
    if (described.before !== described.after) details.push(`${aspect}: ${described.before} -> ${described.after}`);
  }
  return details;
}

function compareComments({ before, after }: Sides<PemText>): string[] {
  if (isDeepStrictEqual(before.otherLines, after.otherLines)) return [];
  if (before.otherLines.length === 0) return ["comments: added"];
  return after.otherLines.length === 0 ? ["comments: removed"] : ["comments: changed"];
}

function keyEncodingsOf({ text, blocks }: PemText): string {
  const encodings = blocks.filter(isKey).map(({ label, hasHeaders }) => {
    const encoding = KEY_ENCODINGS[label] ?? "other";
    return hasHeaders ? `encrypted ${encoding}` : encoding;
  });
  if (text.match(EC_PARAMETERS)) encodings.push("EC parameters");
  return sortedList(encodings);
}

function compareKeyBlocks(pems: Sides<PemText>): string[] {
  const encodings = mapSides(pems, keyEncodingsOf);
  if (encodings.before !== encodings.after) return [`key encoding: ${encodings.before} -> ${encodings.after}`];

  const bytes = mapSides(pems, ({ blocks }) => sortedList(blocks.filter(isKey).map(({ der }) => der.toString("hex"))));
  if (bytes.before !== bytes.after) return [`key encoding: the same key in other ${encodings.after} bytes`];

  const isKeyFirst = mapSides(pems, ({ blocks }) => blocks.findIndex(isKey) === 0);
  return isKeyFirst.before === isKeyFirst.after ? [] : ["order of the key and the certificates"];
}
