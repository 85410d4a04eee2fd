import { getBOMEncoding, legacyHookDecode } from "@exodus/bytes/encoding-lite.js";
import type { DecodeContext } from "../context.ts";
import { containsMaterialDer } from "../magic.ts";

/** The dashes of a marker in ASCII that is read as UTF-16, and in UTF-16 of the other byte order. */
const MISREAD_DASHES = ["\u2d2d".repeat(2), "\u2d00".repeat(4)];
const EBCDIC_BEGIN = Buffer.from("6060606060c2c5c7c9d5", "hex");
const ASCII_MATERIAL = /MI[A-Za-z0-9+/]{30}|LS0tLS1C/;
/** Windows programs and old Office files contain the certificates of their signatures, which nobody means to publish. */
const SIGNED_FILE = /^(4d5a|d0cf11e0)/;

export interface Text {
  text: string;
  /** It was UTF-8 throughout, without a byte order mark or NULs. */
  isPlain: boolean;
  hasUtf16Mark: boolean;
}

export function toText(bytes: Buffer): Text {
  const decoded = legacyHookDecode(bytes);
  const mark = getBOMEncoding(bytes);
  // NULs are padding, or the other half of UTF-16 that was appended to a file. A cut character is dropped too.
  const text = decoded.replaceAll("\0", "").replace(/\ufffd$/, "");
  return {
    text,
    isPlain: !mark && !decoded.includes("\0") && !decoded.includes("\ufeff"),
    hasUtf16Mark: mark !== null && mark !== "utf-8",
  };
}

/** Material in another encoding than the rest of its file reads as noise, and would pass for a comment. */
export function refuseOtherEncodings(bytes: Buffer, { text, hasUtf16Mark }: Text, context: DecodeContext): void {
  const hasAscii = hasUtf16Mark && ASCII_MATERIAL.test(bytes.toString("latin1"));
  if (hasAscii || MISREAD_DASHES.some((dashes) => text.includes(dashes)) || bytes.includes(EBCDIC_BEGIN)) {
    throw context.refusal("malformed", "has a part in another text encoding than the rest. Save all of it as UTF-8.");
  }
}

/** DER is never valid text, so a file that was read as plain text without loss contains none. */
export function hidesDer(bytes: Buffer, { text, isPlain }: Text): boolean {
  if (isPlain && !text.includes("\ufffd")) return false;
  return !SIGNED_FILE.test(bytes.toString("hex", 0, 4)) && containsMaterialDer(bytes);
}
