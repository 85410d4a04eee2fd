// Finds the fields of other programs that a job's write took out of a secret in place, at any depth of JSON.
import type { Destination } from "../../config/sync.ts";
import { type Content, type Field, type Fields, fieldsOf, stringifyFields } from "../../model/fields.ts";
import { membersOf, pathOf, pointerTo, withField } from "../../model/pointer.ts";

const NO_FIELD: Field = { bytes: Buffer.alloc(0) };

export interface LostField {
  /** A top-level key or a JSON Pointer. */
  name: string;
  field: Field;
  /** Its object has none of our fields left, or nothing else but certificates, so the job replaced that object whole. */
  isOverwritten: boolean;
}

export function lostFields(earlier: Content, current: Content | undefined, { slots }: Destination): LostField[] {
  const before = fieldsOf(earlier) ?? new Map();
  const ownPaths = slots.map(({ field = "" }) => pathOf(field, before));
  return lostWithin([], before, fieldsOf(current) ?? new Map(), ownPaths);
}

function lostWithin(parent: string[], before: Fields, after: Fields, ownPaths: string[][]): LostField[] {
  const isOurs = (key: string) => ownPaths.some(([step]) => step === key);
  const kept = [...before.keys()].filter((key) => after.has(key));
  // CAs and further copies of the leaf come from the same job as our fields.
  const isJobs = (key: string) => isOurs(key) || after.get(key)?.bytes.includes("-----BEGIN CERTIFICATE");
  const isOverwritten = kept.every(isJobs) || !kept.some(isOurs);
  return [...before].flatMap(([key, field]) => {
    const path = [...parent, key];
    const lost = { name: parent.length || key.startsWith("/") ? pointerTo(path) : key, field, isOverwritten };
    if (!isOurs(key)) return after.has(key) ? [] : lost;
    const below = ownPaths.flatMap(([step, ...rest]) => (step === key && rest.length ? [rest] : []));
    if (!below.length) return [];
    // An object or array around our fields comes back as it was, even if it has no others.
    const members = membersOf(after.get(key) ?? NO_FIELD);
    return members ? lostWithin(path, membersOf(field) ?? new Map(), members, below) : { ...lost, isOverwritten: true };
  });
}

export function withFields(content: Content, added: Pick<LostField, "name" | "field">[]): Content {
  let fields = fieldsOf(content);
  if (!fields || !added.length) return content;
  for (const { name, field } of added) fields = withField(fields, name, field) ?? fields;
  return Buffer.isBuffer(content) ? Buffer.from(stringifyFields(fields)) : fields;
}
