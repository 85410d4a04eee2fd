// How a destination is written in a config, and where its values then lie.
import { isStoreOfFields, labelOf, lacksSwap } from "../stores.ts";

const JSON_FIELDS = { certificate: "certificate", chain: "chain", private_key: "private_key" };

/**
 * `layout` is a format, or an object of fields with their formats. The result has `entry` for the config's `to`, and
 * `fields` if its value is JSON or a map, or else `format`. `isShared` says that others write the secret too.
 */
export function destinationOf(store, name, layout, { inPlace = false, ...options } = {}) {
  const hasFields = typeof layout === "object";
  const isShared = hasFields || inPlace;
  const entry = { secret: labelOf({ store, name }), [hasFields ? "fields" : "format"]: layout, ...options };
  if (isShared && lacksSwap(store)) entry.allowRaces = true;
  const destination = { store, name, entry, inPlace, isShared };
  if (hasFields) return { ...destination, fields: layout };
  if (!isStoreOfFields(store)) return { ...destination, format: layout };
  return { ...destination, fields: layout === "json" ? JSON_FIELDS : { [layout]: layout } };
}

/** A certificate service takes the whole set, and no format. */
export const serviceOf = (store, name) => ({
  store,
  name,
  entry: { secret: labelOf({ store, name }) },
  fields: JSON_FIELDS,
});

export const formatsOf = ({ fields, format }) => (fields ? Object.values(fields) : [format]);

/** Our parts of a value, each `{ format, text }`. The text is undefined where there is none yet. */
export function partsOf({ fields, format }, value) {
  if (!fields) return [{ format, text: value }];
  const stored = JSON.parse(value ?? "{}");
  return Object.entries(fields).map(([field, format]) => ({ format, text: stored[field] }));
}

/** The value in which each of our parts has `textOf(format)`. */
export function composeValue({ fields, format }, textOf) {
  if (!fields) return textOf(format);
  return JSON.stringify(Object.fromEntries(Object.entries(fields).map(([field, one]) => [field, textOf(one)])));
}

const PARTS_IN = {
  chain: ["chain"],
  certificate: ["leaf"],
  fullchain: ["leaf", "chain"],
  private_key: ["key"],
};

/** Whether it contains some of a certificate set, but not all. */
export function isSplitPart(destination) {
  const formats = formatsOf(destination);
  return formats.every((format) => PARTS_IN[format]) && new Set(formats.flatMap((format) => PARTS_IN[format])).size < 3;
}
