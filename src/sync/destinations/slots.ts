// Where a destination's values lie within its secret.

import type { Destination, Slot } from "../../config/sync.ts";
import { type Content, type Fields, fieldsOf, JSON_KEYS, stringifyFields } from "../../model/fields.ts";
import { findField, pathOf, withField } from "../../model/pointer.ts";

/** What a secret holds in one slot. A map that is taken whole reads as format `json` would write it. */
export function readSlot(content: Content | undefined, { field }: Slot): Buffer | undefined {
  if (field !== undefined) return findField(fieldsOf(content), field);
  if (!content || Buffer.isBuffer(content)) return content;
  const ordered = [...content].sort(([a], [b]) => JSON_KEYS.indexOf(a) - JSON_KEYS.indexOf(b));
  return Buffer.from(stringifyFields(new Map(ordered.map(([key, { bytes }]) => [key, { bytes }]))));
}

/** The secret's next content, given one value for each of the destination's slots. */
export function fillSlots({ secret, slots, sharesSecret }: Destination, values: Buffer[], stored?: Content): Content {
  const isMap = secret.store.traits.holds !== "bytes";
  let fields: Fields = new Map(sharesSecret ? fieldsOf(stored) : undefined);
  for (const [index, { field }] of slots.entries()) {
    const bytes = values[index] as Buffer;
    if (field === undefined) return isMap ? (fieldsOf(bytes) as Fields) : bytes;
    // Where something stands in a pointer's way, the write is refused as foreign. If it is forced, that goes.
    fields =
      withField(fields, field, bytes) ?? (withField(withoutKey(fields, pathOf(field)[0]), field, bytes) as Fields);
  }
  return isMap ? fields : Buffer.from(stringifyFields(fields));
}

const withoutKey = (fields: Fields, unwanted = ""): Fields => new Map([...fields].filter(([key]) => key !== unwanted));
