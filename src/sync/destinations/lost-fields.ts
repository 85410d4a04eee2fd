// Finds the fields of other programs that a job's write took out of a secret in place, at any depth of JSON.
import { isStored, secretKey } from "../../config/references.ts";
import type { Destination } from "../../config/sync.ts";
import { isAliasField, isPasswordOfKeystore, PASSWORD_NAME } from "../../model/field-names.ts";
import {
  type Content,
  type Field,
  type Fields,
  fieldsOf,
  fieldValue,
  isBlank,
  stringifyFields,
} from "../../model/fields.ts";
import { fieldAt, membersOf, pathOf, pointerTo, withField } from "../../model/pointer.ts";

const NO_FIELD: Field = { bytes: Buffer.alloc(0) };

export interface LostField {
  /** A top-level key or a JSON Pointer. */
  name: string;
  field: Field;
  /** Its object has none of our fields left, or nothing else but certificates, so the job replaced that object whole. */
  isOverwritten: boolean;
  /** It is still there, but empty or null. It then counts as overwritten only if one of ours is blanked too. */
  isBlanked?: boolean;
}

export function lostFields(earlier: Content, current: Content | undefined, destination: Destination): LostField[] {
  const { slots } = destination;
  const before = fieldsOf(earlier) ?? new Map();
  const ownPaths = slots.map(({ field = "" }) => pathOf(field, before));
  const isOfKey = (path: string[]) => belongsToKey(pointerTo(path), before, destination);
  return lostWithin([], [before, fieldsOf(current) ?? new Map()], ownPaths, isOfKey);
}

function belongsToKey(pointer: string, fields: Fields, { secret, password, slots }: Destination): boolean {
  const isInSecret = password && isStored(password) && secretKey(password) === secretKey(secret);
  if (isInSecret && pointer === pointerTo(pathOf(password.field ?? "", fields))) return true;
  const keystores = slots.flatMap(({ passwordProtects, field }) => (passwordProtects === "keystore" && field) || []);
  const isPassword = PASSWORD_NAME.test(pointer) && keystores.some((field) => isPasswordOfKeystore(pointer, field));
  return isPassword || (keystores.length > 0 && isAliasField(pointer));
}

function lostWithin(
  parent: string[],
  [before, after]: [Fields, Fields],
  ownPaths: string[][],
  isOfKey: (path: string[]) => boolean,
): LostField[] {
  const isOurs = (key: string) => ownPaths.some(([step]) => step === key);
  const kept = [...before.keys()].filter((key) => after.has(key));
  // CAs, further copies of the leaf, and the key's password and alias come from the same job as our fields.
  const isJobs = (key: string) =>
    isOurs(key) || isOfKey([...parent, key]) || after.get(key)?.bytes.includes("-----BEGIN CERTIFICATE");
  const isOverwritten = kept.every(isJobs) || !kept.some(isOurs);
  const isBlanked = (key: string) => after.has(key) && isEmpty(after, key) && !isEmpty(before, key);
  return [...before].flatMap(([key, field]) => {
    const path = [...parent, key];
    const lost = { name: parent.length || key.startsWith("/") ? pointerTo(path) : key, field, isOverwritten };
    if (!isOurs(key) && isBlanked(key)) {
      return { ...lost, isBlanked: true, isOverwritten: kept.filter(isOurs).some(isBlanked) };
    }
    if (!isOurs(key)) return after.has(key) ? [] : lost;
    const below = ownPaths.flatMap(([step, ...rest]) => (step === key && rest.length ? [rest] : []));
    if (!below.length) return [];
    // An object or array around our fields comes back as it was, even if it has no others.
    const members = membersOf(after.get(key) ?? NO_FIELD);
    return members
      ? lostWithin(path, [membersOf(field) ?? new Map(), members], below, isOfKey)
      : { ...lost, isOverwritten: true };
  });
}

const isEmpty = (fields: Fields, key: string): boolean => isBlank(fieldValue(fields, key) ?? NO_FIELD.bytes);

export function withFields(content: Content, added: Pick<LostField, "name" | "field">[]): Content {
  let fields = fieldsOf(content);
  if (!fields || !added.length) return content;
  for (const { name, field } of added) fields = withField(fields, name, field) ?? fields;
  return Buffer.isBuffer(content) ? Buffer.from(stringifyFields(fields)) : fields;
}

/** Takes these fields from another version, as far as that has them. */
export function withFieldsFrom(origin: Content, names: string[], content: Content): Content {
  const taken = names.flatMap((name) => {
    const field = fieldAt(fieldsOf(origin), name);
    return field ? { name, field } : [];
  });
  return withFields(content, taken);
}
