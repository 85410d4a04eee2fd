import { hash } from "node:crypto";

export const HOUR = 3_600_000;
export const DAY = 86_400_000;

export const sha256 = (data: Buffer | string): string => hash("sha256", data);

export const isoTime = (time: number): string => new Date(time).toISOString().replace(".000Z", "Z");

/** Escapes what could move a terminal's cursor, start a line or reorder one. */
export function printable(text: string): string {
  return text.replace(/[\p{Cc}\p{Cf}\p{Zl}\p{Zp}]/gu, (character) => `\\u{${character.codePointAt(0)?.toString(16)}}`);
}

export const counted = (count: number, noun: string): string => `${count} ${noun}${count === 1 ? "" : "s"}`;

/** The first few items, so that a message about thousands stays one line. */
export function listed(items: readonly string[], most = 3): string {
  const more = items.length - most;
  return items.slice(0, most).join(", ") + (more > 0 ? ` and ${more} more` : "");
}

/** JSON.stringify lets through some characters that a terminal obeys. This escapes them as JSON does. */
export function escapeJson(json: string): string {
  const escapeUnit = (unit: string) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`;
  return json.replace(/[\u007f-\u009f\p{Cf}\p{Zl}\p{Zp}]/gu, (character) =>
    character.split("").map(escapeUnit).join(""),
  );
}

const NAME = /^[\p{L}\p{N}_.@:/~*()[\] -]{1,120}$/u;
const SHORTEST_TOKEN = 16;
/** As in `ASPNETCORE_Kestrel__Certificates__Default__Path`. */
const JOINED_WORDS = /^(([A-Z]{3,}|[A-Z]?[a-z]{3,})(__?|[.:]|$)){3,}$/;

/** Hex keeps changing between digits and letters, and base64 between upper and lower case. */
function looksRandom(text: string): boolean {
  const count = (pattern: RegExp) => text.match(pattern)?.length ?? 0;
  if (text.length < SHORTEST_TOKEN) return false;
  const hasMixedCase = !JOINED_WORDS.test(text) && /[a-z]/.test(text) && count(/[A-Z]/g) > Math.max(5, text.length / 5);
  return hasMixedCase || count(/\d[A-Za-z]/g) > 2 || /[A-Za-z\d]{40}/.test(text);
}

/** A secret can have anything where a name belongs, such as a private key as a JSON key or a token as an alias. */
export const isPlainName = (text: string): boolean => NAME.test(text) && !text.includes("---") && !looksRandom(text);

/** The only way in which text from a secret's value is printed. */
export const shownName = (text: string): string => (isPlainName(text) ? text : "(a name that is not shown)");

/** The words of a name such as `ssl_ca` or `clientCa`, in lower case. */
export const wordsOf = (name: string): string[] =>
  name.split(/[^A-Za-z]+|(?<=[a-z])(?=[A-Z])/).map((word) => word.toLowerCase());

/** An editor or `echo` ends a password's file with a newline. */
export const withoutFinalNewline = (text: string): string => text.replace(/\r?\n$/, "");
