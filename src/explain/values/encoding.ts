// What can be told of a string in a plan without decoding it.
import { parse as parseYaml } from "yaml";
import { isObject, parseJson } from "../plan/plan.ts";

/** A BEGIN line, plain or in base64. */
const MARKER = /-----BEGIN|LS0tLS1CRUdJT/;
/** In base64: a DER sequence, a JKS or a JCEKS. */
const ENCODED_BINARY = /(?:^|[\s"'])(?:M[A-P]|\/u3\+7|zs7Oz)[A-Za-z0-9+/]{58}/;

// A search for one wrong character, since matching megabytes as a whole overflows the stack.
const isBase64 = (value: string) => value.length >= 64 && !/[^A-Za-z0-9+/=\s]/.test(value);

export const stringsIn = (value: unknown): string[] => {
  if (typeof value === "string") return value ? [value] : [];
  return typeof value === "object" && value ? Object.values(value).flatMap(stringsIn) : [];
};

/** The text that a base64 value spells, or else the value itself. */
export function unwrapped(value: string): string {
  const text = isBase64(value) ? Buffer.from(value, "base64").toString() : "";
  return MARKER.test(text) ? text : value;
}

export const isEncodedBinary = (value: string): boolean => isBase64(value) && unwrapped(value) === value;

export const mayHoldMaterial = (value: string): boolean => MARKER.test(unwrapped(value)) || ENCODED_BINARY.test(value);

/** The structure of a JSON or YAML value that has material inside. */
export function documentIn(value: string): object | undefined {
  const text = unwrapped(value);
  // No document starts a line with BEGIN, and PEM under a comment such as "subject: x" can pass for YAML.
  if (!mayHoldMaterial(text) || isBase64(text) || /^\uFEFF?-----BEGIN/m.test(text)) return undefined;
  try {
    const document = parseJson(text) ?? parseYaml(text, { logLevel: "error", maxAliasCount: 0 });
    return isObject(document) || Array.isArray(document) ? document : undefined;
  } catch {
    return undefined;
  }
}

/** Older providers keep only a SHA-1 or SHA-256 of a value in the state. */
export const isHash = (value: string): boolean => /^(?:[0-9a-f]{40}|[0-9a-f]{64})$/.test(value);

export const isPasswordName = (name: string): boolean => /pass|pwd/i.test(name);

/** Names matter only where the plan has no content to go by: hashed, write-only and brand-new values. */
export const isMaterialName = (name: string): boolean =>
  /(?:^|[_.-])(?:ca|ce?rt|certificate(?:_body)?|(?:full)?chain|csr|pem|pfx|pkcs\d+|private_key|tls\.key)$/i.test(name);

/** The write-only argument that this one versions, if it does. */
export const writeOnlyFor = (name: string): string | undefined => name.match(/^(.+_wo)_(?:version|revision)$/)?.[1];
