// A field's key that starts with / is a JSON Pointer (RFC 6901). The JSON is handled as text, so that every value
// but the one that is set keeps its spelling.
import { type Field, type Fields, parseElements, parseFields, stringifyFields } from "./fields.ts";

/** The keys from the top down. A top-level key of the very name wins, since earlier releases wrote such keys. */
export function pathOf(key: string, fields?: Fields): string[] {
  if (!key.startsWith("/") || fields?.has(key)) return [key];
  return key
    .slice(1)
    .split("/")
    .map((step) => step.replaceAll("~1", "/").replaceAll("~0", "~"));
}

export const pointerTo = (path: string[]): string =>
  path.map((step) => `/${step.replaceAll("~", "~0").replaceAll("/", "~1")}`).join("");

/** The members of an object, or the elements of an array under their indexes. */
export const membersOf = ({ json = "" }: Field): Fields | undefined => parseFields(json) ?? parseElements(json);

/** Undefined for a field that is missing or null. */
export const findField = (fields: Fields | undefined, key: string): Buffer | undefined => fieldAt(fields, key)?.bytes;

export function fieldAt(fields: Fields | undefined, key: string): Field | undefined {
  let members = fields;
  let field: Field | undefined;
  for (const [depth, step] of pathOf(key, fields).entries()) {
    if (depth > 0) members = field && membersOf(field);
    field = members?.get(step);
  }
  return field?.json === "null" ? undefined : field;
}

/** Missing objects on the way are made. Undefined when something else stands on the way, which would be lost. */
export const withField = (fields: Fields, key: string, value: Field): Fields | undefined =>
  withValueAt(fields, pathOf(key, fields), value);

function withValueAt(fields: Fields, [step = "", ...rest]: string[], value: Field): Fields | undefined {
  if (!rest.length) return new Map(fields).set(step, value);
  const parent = fields.get(step);
  const members = !parent || parent.json === "null" ? new Map() : membersOf(parent);
  const changed = members && withValueAt(members, rest, value);
  const isArray = parent?.json?.startsWith("[");
  if (!changed || (isArray && changed.size > members.size)) return undefined;
  const json = isArray ? stringifyElements(changed) : stringifyFields(changed);
  return new Map(fields).set(step, { bytes: Buffer.from(json), json });
}

const stringifyElements = (elements: Fields): string =>
  `[${[...elements.values()].map(({ bytes, json }) => json ?? JSON.stringify(bytes.toString())).join(",")}]`;
