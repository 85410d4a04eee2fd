// People comment a value out to switch it off, so what stands in a comment is not read.
import type { DecodeContext } from "../context.ts";

/** A line of wrapped base64 may start with two slashes, and is no comment. */
const WHOLE_LINE = /^[ \t]{0,80}(?:[#;!]|REM\s|\/\/(?![\w+/-]*={0,2}(?:["',;\]> ]{0,4}\\?$|<|&#|\]\]>))).*/gm;
const END_OF_LINE = /[ \t](?:#|\/\/)[ \t].*/g;
const OPENING = /<!--|(?<!\S)\/\*/g;
const HINT_OF_MATERIAL = /MI[A-Za-z0-9+/]{40}|LS0tLS1C|BEGIN%20|3082[0-9a-fA-F]{40}/;

/** The text without the comments of XML, HCL, INI, properties, .env and shell files. */
export function withoutComments(text: string, context: DecodeContext): string {
  const drop = (comment: string) => {
    if (HINT_OF_MATERIAL.test(comment)) context.skip("a value that is commented out");
    return "";
  };
  return withoutBlockComments(text.replace(WHOLE_LINE, drop), drop).replace(END_OF_LINE, drop);
}

function withoutBlockComments(text: string, drop: (comment: string) => void): string {
  let kept = "";
  let end = 0;
  for (const { 0: opening, index } of text.matchAll(OPENING)) {
    if (index < end) continue;
    const closing = opening === "<!--" ? "-->" : "*/";
    const closedAt = text.indexOf(closing, index + opening.length);
    // What is never closed is no comment: `/*` is also a glob.
    if (closedAt < 0) break;
    kept += text.slice(end, index);
    end = closedAt + closing.length;
    drop(text.slice(index, end));
  }
  return kept + text.slice(end);
}
