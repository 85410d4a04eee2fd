// Tells damaged PEM, which refuses a source, from text that only talks about PEM, which is passed over.
import type { DecodeContext } from "../context.ts";

/** How far from a marker its data is looked for. */
const NEARBY = 300;
export const ELLIPSIS = /\.\.\.|…/;
const COMMENT_SIGN = /(#|\/\/|;)[ \t]*$/;

/** A line of real base64, which no word, hash or row of X's is. */
export const hasData = (text: string): boolean =>
  (text.match(/[A-Za-z0-9+/]{40,}/g) ?? []).some((run) => /[a-z]/.test(run) && /[A-Z]/.test(run));

/** OpenSSL ignores a block that is commented out, and people rely on that to switch a CA off. */
export function isCommentedOut(before: string, body: string): boolean {
  const sign = COMMENT_SIGN.exec(before.slice(-NEARBY))?.[1];
  return sign !== undefined && body.trimStart().startsWith(sign);
}

/** Whether what follows a BEGIN marker is prose, a placeholder or a shortened example. */
export function isExample(body: string): boolean {
  const start = body.slice(0, NEARBY);
  return ELLIPSIS.test(body) || !(hasData(start) || /^[\s>]*(M[A-P][A-Za-z0-9+/]*\s*$|Proc-Type)/.test(start));
}

export const startsLine = (before: string): boolean => /[\r\n][ \t>]*$/.test(before.slice(-NEARBY));

/** Whether an END marker without a BEGIN closes the remains of a block. */
export function isStrayEnd(before: string): boolean {
  const lead = before.slice(-NEARBY);
  return /^[A-Za-z0-9+/=\r\n]*$/.test(lead) || (hasData(lead) && !ELLIPSIS.test(lead));
}

const CUT_MARKER = /^[ \t>]{0,80}-----B(E(G(I(N[A-Z0-9 ]{0,80}-{0,4})?)?)?)?$/m;
/** Word processors turn the dashes into others, and a careless copy loses some. */
const MANGLED_MARKER = /BEGIN [A-Z0-9 ]{0,20}(CERTIFICATE|REQUEST|PRIVATE KEY|PKCS7)\W{0,20}M[A-P][A-Za-z0-9+/]{40}/i;
/** How DER starts when it is read as text. */
const DER_AS_TEXT = /^\s*0\ufffd.{0,2}(0\ufffd|\p{Cc})/su;

/** Looks through text outside of blocks for material that would otherwise be dropped as a comment. */
export function refuseBrokenMarkers(text: string, context: DecodeContext): void {
  if (CUT_MARKER.test(text)) throw context.damaged("it is cut inside a BEGIN line");
  if (MANGLED_MARKER.test(text)) throw context.damaged("a BEGIN line is not in capitals between five plain dashes");
  if (DER_AS_TEXT.test(text)) throw context.damaged("binary DER was appended to its text");
}

/** `tail` is the text after the last marker. Dashes at its end are the start of a marker, unless it is all prose. */
export function refuseCutTail(tail: string, followsBlocks: boolean, context: DecodeContext): void {
  refuseBrokenMarkers(tail, context);
  const endsInDashes = followsBlocks ? /(^|\n)[ \t>]*-{1,5}$/ : /^-{1,5}$/;
  if (endsInDashes.test(tail.slice(-80))) throw context.damaged("it ends inside a BEGIN line");
}

/** Ciphertext has no shape to know it by, so a key that lost its markers shows only by its headers. */
export function refuseLoneEncryptedKey(text: string, context: DecodeContext): void {
  const at = text.search(/DEK-Info: ?[A-Z0-9-]{1,40},[0-9A-Fa-f]{16}/);
  const data = at < 0 ? "" : text.slice(at, at + NEARBY);
  if (hasData(data) && !ELLIPSIS.test(data)) throw context.damaged("an encrypted key has no valid BEGIN line");
}
