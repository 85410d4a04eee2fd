// Tells the notes that tools and CAs put around PEM blocks from text that somebody needs, such as the rest of a .env file.
// Whatever is not known to be a note counts as needed.
import { toText } from "../decode/text/charset.ts";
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
/** Even in a comment, this may be the only copy. */
const PASSWORD_SETTING = /pass(word|phrase)\s*[=:]\s*\S/i;
const CREDENTIAL_WORD = /pass|secret|token|\bpin\b/i;

/** What is left of a block that is cut short or has lost a marker. */
const REMAINS_OF_BLOCK = /^[ \t]{0,80}(-{1,5}[A-Z ]*-{0,5}|[A-Za-z0-9+/]*={0,2}|(Proc-Type|DEK-Info):.*)\r?$/gm;

const MATERIAL_MARKER = /^-----BEGIN[A-Z0-9#.\s]{0,40}(CERTIFICATE|PRIVATE\s?KEY|PKCS|CMS|CSR|PFX|X\.?509|PARAMETERS)/;

export interface PemFacts {
  certificates: Certificate[];
  /** The labels of the blocks that are reported by themselves. Any other block that is no material counts as text. */
  otherLabels: string[];
  isDamaged: boolean;
}

export function hasTextBesidePem(bytes: Buffer, { certificates, otherLabels, isDamaged }: PemFacts): boolean {
  const isKnown = (block: string) =>
    MATERIAL_MARKER.test(block) || otherLabels.some((label) => block.startsWith(`-----BEGIN ${label}-`));
  const pieces = unescaped(toText(bytes).text).split(END_MARKER);
  const gaps = pieces.map((piece, index) => {
    const begin = piece.lastIndexOf("-----BEGIN");
    // A block that has no END line may be followed by anything.
    const isWhole = begin >= 0 && !(isDamaged && index === pieces.length - 1);
    const gap = isWhole && isKnown(piece.slice(begin)) ? piece.slice(0, begin) : piece;
    return isDamaged ? gap.replace(REMAINS_OF_BLOCK, "") : gap;
  });
  return !gaps.every((gap) => isNotes(gap, certificates));
}

function isNotes(gap: string, certificates: Certificate[]): boolean {
  // A note in another encoding than UTF-8 has replacement characters.
  const lines = gap
    .replaceAll("\ufffd", "")
    .split(/[\r\n]+/)
    .filter((line) => line.trim());
  let isUnderHeading = false;
  for (const [index, line] of lines.entries()) {
    if (isUnderHeading && /^\s/.test(line)) continue;
    const text = line.trim();
    if (PASSWORD_SETTING.test(text)) return false;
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
