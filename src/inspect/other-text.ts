// Tells the notes that tools and CAs put around PEM blocks from text that somebody needs, such as the rest of a .env file.
// Whatever is not known to be a note counts as needed.
import { unescaped } from "../decode/text/pem.ts";
import type { Certificate } from "../model/material.ts";

const END_MARKER = /-----END[^-]{1,120}-----/;
const COMMENT_OR_RULE = /^([#;]|\/\/|[-=*>]+$)/;
/** What OpenSSL prints of a block on one line. */
const OPENSSL_LINE =
  /^((subject|issuer|serial|notBefore|notAfter)=|\w+ Fingerprint[=:]|\d{1,2} s:|[iav]:|No (Trusted|Rejected) Uses)/;
/** What OpenSSL prints above indented details. */
const OPENSSL_HEADING =
  /^((Bag|Key) Attributes|Certificate( Request)?:$|(Trusted|Rejected) Uses:|(\w+ )?Private-Key:|ASN1 OID:|NIST CURVE:|(modulus|(public|private)Exponent|prime\d|exponent\d|coefficient|priv|pub):)/;
const PLAIN_WORDS = /^[\p{L}\p{N} .,'()*&/-]{1,120}:?$/u;
const TITLE_WORD = /\b(certificates?|cert|root|intermediates?|CA|chain|leaf|private key)\b/i;
/** It starts with a capital, has several words, and a colon only in a time or at its end. */
const SENTENCE = /^\p{Lu}\p{Ll}+,? (?:[\p{L}\p{N} .,'()!#/+-]|(?<=\d):){1,200}:?$/u;
const CREDENTIAL_WORD = /pass|secret|token|\bpin\b/i;

export function hasTextBesidePem(bytes: Buffer, certificates: Certificate[]): boolean {
  const gaps = textOf(bytes)
    .split(END_MARKER)
    .map((piece) => (piece.includes("-----BEGIN") ? piece.slice(0, piece.lastIndexOf("-----BEGIN")) : piece));
  return !gaps.every((gap) => isNotes(gap, certificates));
}

/** Without the zero bytes of UTF-16 and a byte order mark, which is enough to know its lines by. */
const textOf = (bytes: Buffer): string => unescaped(bytes.toString().replace(/[\0\ufeff\ufffd]/g, ""));

function isNotes(gap: string, certificates: Certificate[]): boolean {
  const lines = gap.split(/[\r\n]+/).filter((line) => line.trim());
  let isUnderHeading = false;
  for (const [index, line] of lines.entries()) {
    if (isUnderHeading && /^\s/.test(line)) continue;
    const text = line.trim();
    isUnderHeading = OPENSSL_HEADING.test(text);
    if (isUnderHeading || COMMENT_OR_RULE.test(text) || OPENSSL_LINE.test(text)) continue;
    if (SENTENCE.test(text) && !CREDENTIAL_WORD.test(text)) continue;
    if (!isTitle(text, lines[index + 1] ?? "", certificates)) return false;
  }
  return true;
}

/** A bare word may as well be a password, so a title is underlined, or says what follows it. */
function isTitle(text: string, next: string, certificates: Certificate[]): boolean {
  if (/^(={3,}|-{4,})$/.test(next.trim())) return !text.includes("=");
  if (!PLAIN_WORDS.test(text)) return false;
  return TITLE_WORD.test(text) || certificates.some(({ subject }) => subject.includes(`=${text.replace(/:$/, "")}`));
}
