import { isUtf8 } from "node:buffer";

/** One key of a JSON or map secret. */
export interface Field {
  /** A string's bytes, or the JSON text of any other value. */
  bytes: Buffer;
  /** The JSON text it was read from, so that `1.0` and long integers are written back as they were. */
  json?: string;
}

export type Fields = ReadonlyMap<string, Field>;

/** A secret's value: fields in Vault and Kubernetes, bytes elsewhere. */
export type Content = Buffer | Fields;

/** The keys of format `json`, in their order. */
export const JSON_KEYS = ["certificate", "chain", "private_key"];

export const isBlank = (bytes: Buffer): boolean => /^(\{\s*\})?$/.test(bytes.toString().trim());

/** Undefined for a key that is missing or null. */
export function fieldValue(fields: Fields | undefined, key: string): Buffer | undefined {
  const field = fields?.get(key);
  return field?.json === "null" ? undefined : field?.bytes;
}

/** A secret's fields; undefined when it is neither a map nor a JSON object. */
export function fieldsOf(content: Content | undefined): Fields | undefined {
  if (!Buffer.isBuffer(content)) return content ?? new Map();
  // Text in another encoding could not be written back as it was.
  if (!isUtf8(content)) return undefined;
  return isBlank(content) ? new Map() : parseFields(new TextDecoder().decode(content));
}

/** Each field of a map with its bytes, or else the secret's bytes under no name. */
export const entriesOf = (content: Content): [field: string | undefined, bytes: Buffer][] =>
  Buffer.isBuffer(content) ? [[undefined, content]] : [...content].map(([field, { bytes }]) => [field, bytes]);

const JSON_TOKEN = /"[^"\\]*(?:\\.[^"\\]*)*"|[{}[\],:]/g;

/** The top-level keys of a JSON object; undefined for any other text. */
export const parseFields = (text: string): Fields | undefined => (isJson(text, "{") ? parseMembers(text) : undefined);

/** The elements of a JSON array, under their indexes; undefined for any other text. */
export const parseElements = (text: string): Fields | undefined => (isJson(text, "[") ? parseMembers(text) : undefined);

function parseMembers(text: string): Fields {
  const members = new Map<string, Field>();
  let depth = 0;
  let previous = "";
  let key: string | undefined;
  let start = 0;
  for (const { 0: token, index } of text.matchAll(JSON_TOKEN)) {
    if (depth === 1 && token === ":") key = JSON.parse(previous);
    const json = depth === 1 && ",}]".includes(token) ? text.slice(start, index).trim() : "";
    if (json)
      members.set(key ?? `${members.size}`, {
        bytes: Buffer.from(json.startsWith('"') ? JSON.parse(json) : json),
        json,
      });
    if (token === "{" || token === "[") depth++;
    if (depth === 1 && "{[:,".includes(token)) start = index + 1;
    if (token === "}" || token === "]") depth--;
    previous = token;
  }
  return members;
}

export function isSameContent(a: Content, b: Content): boolean {
  const [ours, theirs] = [entriesOf(a), new Map(entriesOf(b))];
  return ours.length === theirs.size && ours.every(([key, bytes]) => theirs.get(key)?.equals(bytes));
}

export function stringifyFields(fields: Fields): string {
  const members = [...fields].map(
    ([key, { bytes, json }]) => `${JSON.stringify(key)}:${json ?? JSON.stringify(bytes.toString())}`,
  );
  return `{${members.join(",")}}`;
}

function isJson(text: string, opening: "{" | "["): boolean {
  if (!text.trimStart().startsWith(opening)) return false;
  try {
    JSON.parse(text);
    return true;
  } catch {
    return false;
  }
}
