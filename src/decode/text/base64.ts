const MOST_PARTS = 20_000;
/** `NAME=value` has only the characters of base64 too, but no material is so short before its padding. */
const SETTING = /^\s*[A-Za-z_][\w -]{0,59}=\s*[^\s=]/;

export interface Base64 {
  bytes: Buffer;
  /** Nothing but base64 and white space is in the text. */
  isWhole: boolean;
  /** Its length is one that no encoder writes, with or without padding. */
  isCut: boolean;
}

/** As much base64 as a text starts with: plain or URL-safe, wrapped or not, padded or not. */
export function leadingBase64(text: string): Base64 | undefined {
  // Dashes belong to the URL-safe alphabet, but no material starts with one.
  const run = /^\s*[A-Za-z0-9+/_][\w+/=\s-]*/.exec(text)?.[0];
  if (!run || /-----(BEGIN|END)/.test(run) || SETTING.test(text)) return undefined;
  // With escapes, it is read once they are undone.
  if (/^[%&]/.test(text.charAt(run.length))) return undefined;
  // Encoded files that were joined keep their padding, at which a decoder would stop.
  const parts = run.replace(/\s+/g, "").split(/=+/, MOST_PARTS);
  return {
    bytes: Buffer.concat(parts.map((part) => Buffer.from(part, "base64"))),
    isWhole: run.length === text.length && parts.length < MOST_PARTS,
    isCut: parts.some((part) => part.length % 4 === 1),
  };
}
