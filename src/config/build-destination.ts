import type { FormatName } from "../formats/format.ts";
import { findFormat, formatNamesOf, formatsTaking, STORED_BY_DEFAULT } from "../formats/table.ts";
import type { Kind } from "../model/kinds.ts";
import type { Traits } from "../stores/traits.ts";
import type { Complain, Path } from "./problems.ts";
import type { ReferenceReader } from "./reference-reader.ts";
import { folderKeys, label, secretKey } from "./references.ts";
import type { RawDestination } from "./schema.ts";
import { type Destination, holdsPart, isInPlace, type Slot, type Sync } from "./sync.ts";

/** Builds one entry of a sync's `to`, with the checks that a schema cannot express. */
export function buildDestination(
  raw: RawDestination,
  kind: Kind,
  at: Path,
  references: ReferenceReader,
  complain: Complain,
): Destination | undefined {
  const reference = references.stored(raw.secret, [...at, "secret"]);
  if (!reference) return undefined;
  const { field, ...secret } = reference;
  const { format = STORED_BY_DEFAULT[kind], fields, password, ...options } = raw;
  if (fields && (raw.format || field)) complain([...at, "fields"], "cannot go with `format` or a #FIELD. Choose one.");
  if (fields && !Object.keys(fields).length) complain([...at, "fields"], "must not be empty.");

  if (secret.store.traits.holds === "certificate") checkServiceOptions(raw, kind, field, at, complain);

  const slots: Slot[] = [];
  const wanted: [string | undefined, FormatName][] = fields ? Object.entries(fields) : [[field, format]];
  for (const [field, name] of wanted) {
    const slot = buildSlot(field, name, kind, secret.store.traits);
    if (slot) {
      slots.push(slot);
      continue;
    }
    const path = fields ? ["fields", field ?? ""] : ["format"];
    const choices = formatNamesOf(kind).join(", ");
    complain([...at, ...path], `is no format of kind ${kind}. Set \`kind\`, or choose from: ${choices}.`);
  }
  for (const option of ["password", "encryption", "alias"] as const) {
    if (!raw[option] || slots.some(({ format }) => format.options.includes(option))) continue;
    const formats = formatsTaking(option).join(", ");
    complain([...at, option], `applies to format ${formats} only. For a locked source, use the sync's \`passwords\`.`);
  }
  return {
    ...options,
    secret,
    slots,
    sharesSecret: Boolean(fields ?? field),
    password: password ? references.secret(password, [...at, "password"]) : undefined,
  };
}

/** A certificate service takes a whole set, in a form of its own. */
function checkServiceOptions(raw: RawDestination, kind: Kind, field: string | undefined, at: Path, complain: Complain) {
  if (kind !== "certificate") complain([...at, "secret"], "a certificate service takes kind certificate only.");
  if (field !== undefined) complain([...at, "secret"], "a certificate service has no fields. Remove the #FIELD.");
  for (const option of ["format", "fields", "password", "adopt"] as const) {
    if (raw[option]) complain([...at, option], "does not apply to a certificate service, which takes the whole set.");
  }
}

function buildSlot(field: string | undefined, name: FormatName, kind: Kind, traits: Traits): Slot | undefined {
  const format = findFormat(name, kind);
  if (!format) return undefined;
  const isMap = traits.holds !== "bytes";
  // JSON has no place for raw bytes, even in a store that could hold them.
  const takesBinary = traits.holdsBinary && (isMap || field === undefined);
  // A map needs a key for every value. JSON brings its own, and any other format goes under its name.
  const ownField = isMap && format.container !== "json" ? name : undefined;
  return { field: field ?? ownField, format, isBase64: format.isBinary && !takesBinary };
}

/** Why a destination cannot go with the rest of its sync, if it cannot. */
export function whyMisplaced(destination: Destination, sync: Sync): string | undefined {
  const { secret, sharesSecret, allowRaces } = destination;
  const { title, traits } = secret.store;
  if (traits.isSourceOnly) return `an ${title} store is a source only.`;
  if (traits.isPublic && holdsPart(destination, "key")) {
    return "this store's values are public, and the format holds a private key. Choose a format without one.";
  }
  const folders = folderKeys(secret);
  const folder = sync.from.find((source) => folders.includes(secretKey(source)));
  if (folder) {
    return `lies inside its own source folder ${label(folder)}, so each write would feed the next. Move it out.`;
  }
  if (sync.to.find((other) => secretKey(other.secret) === secretKey(secret)) !== destination) {
    return "is a destination of this sync already. To write several keys of one secret, use `fields`.";
  }
  if (!traits.hasCompareAndSwap && !allowRaces && (sharesSecret || isInPlace(sync, secret))) {
    return (
      `${title} has no compare-and-swap, so writing ${sharesSecret ? "fields" : "in place"} can hide another writer's ` +
      "version. Write to a secret of its own, or accept that with `allowRaces: true`."
    );
  }
  return undefined;
}
