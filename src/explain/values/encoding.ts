// How a string in a plan is written. Finding the material in it is left to decode/.

import { unescape as decodePercent } from "node:querystring";
import { parse as parseYaml } from "yaml";
import { binaryFormOf } from "../../decode/magic.ts";
import { isObject, parseJson } from "../json.ts";
import { hasWeakSign } from "./signs.ts";

/** No certificate, key or request is shorter in any encoding. */
export const SHORTEST_MATERIAL = 64;

export interface Form {
  /** An encoding of the whole value. */
  encoding?: "base64" | "hex" | "percent-encoding";
  /** `binary` is DER or a keystore. An `archive` is any other binary, which can contain more than material. */
  content: "PEM" | "JSON or YAML" | "XML" | "text" | "binary" | "archive";
}

interface Unwrapped extends Pick<Form, "encoding"> {
  bytes: Buffer;
}

/** Undoes an encoding of the whole value. Each test looks for one wrong character, since matching megabytes overflows the stack. */
export function unwrap(value: string): Unwrapped | undefined {
  if (value.length < SHORTEST_MATERIAL) return undefined;
  const hex = value.replace(/^0x/, "");
  if (!/[^0-9a-f:\s]/i.test(hex)) return { encoding: "hex", bytes: Buffer.from(hex.replace(/[:\s]/g, ""), "hex") };
  const base64 = value.replace(/^base64:/, "");
  if (!/[^A-Za-z0-9+/=\s]/.test(base64)) return { encoding: "base64", bytes: Buffer.from(base64, "base64") };
  if (/BEGIN%20/.test(value) && !/\s/.test(value.trim())) {
    return { encoding: "percent-encoding", bytes: Buffer.from(decodePercent(value)) };
  }
  return undefined;
}

/** The text that an encoded value spells, if that may contain material. Otherwise the value itself. */
export function textIn(value: string): string {
  const bytes = unwrap(value)?.bytes;
  if (!bytes || bytes.includes(0)) return value;
  const text = bytes.toString();
  return hasWeakSign(text) ? text : value;
}

export const mayContainMaterial = (value: string): boolean => hasWeakSign(textIn(value));

/** Older providers keep only a SHA-1 or SHA-256 of a value in the state. */
export const isHash = (value: string): boolean => /^(?:[0-9a-f]{40}|[0-9a-f]{64})$/.test(value);

const isXml = (text: string): boolean => /^\s*<[?!A-Za-z]/.test(text) && text.trimEnd().endsWith(">");

export const isKeystore = (bytes: Buffer): boolean => binaryFormOf(bytes) === "jks";

/** The structure of a JSON or YAML value that may contain material. */
export function documentIn(value: string): object | undefined {
  const text = textIn(value);
  if (!hasWeakSign(text) || unwrap(text) || isXml(text)) return undefined;
  // PEM under a comment such as "subject: x" can pass for YAML, but no document starts a line with BEGIN.
  if (/^\uFEFF?-----BEGIN/m.test(text)) return undefined;
  try {
    const document = parseJson(text) ?? parseYaml(text, { logLevel: "error", maxAliasCount: 0 });
    return isObject(document) || Array.isArray(document) ? document : undefined;
  } catch {
    return undefined;
  }
}

export function formOf(value: string): Form {
  const unwrapped = unwrap(value);
  const encoding = unwrapped?.encoding;
  const text = textIn(value);
  if (unwrapped && text === value) {
    const isSequence = unwrapped.bytes[0] === 0x30 && !unwrapped.bytes.subarray(257, 262).includes("ustar");
    return { encoding, content: isSequence || isKeystore(unwrapped.bytes) ? "binary" : "archive" };
  }
  if (documentIn(value)) return { encoding, content: "JSON or YAML" };
  if (isXml(text)) return { encoding, content: "XML" };
  return { encoding, content: text.includes("-----BEGIN") ? "PEM" : "text" };
}
