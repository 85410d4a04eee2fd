import type { FormatName } from "../formats/format.ts";
import { type Format, findFormat, formatNamesOf, STORED_BY_DEFAULT } from "../formats/table.ts";
import type { Kind } from "../model/kinds.ts";
import type { Traits } from "../stores/traits.ts";
import type { Complain, Path } from "./problems.ts";
import type { Reference } from "./references.ts";
import type { RawDestination } from "./schema.ts";
import type { Slot } from "./sync.ts";

interface SlotSettings {
  field?: string;
  format: FormatName;
  encoding?: RawDestination["encoding"];
  /** Where its format and its encoding stand in the destination's entry. */
  paths: { format: Path; encoding: Path };
}

/** One slot for the destination's `format`, or one for each of its `fields`. Paths start at the destination's entry. */
export function buildSlots(raw: RawDestination, { store, field }: Reference, kind: Kind, complain: Complain): Slot[] {
  if (raw.fields && (raw.format || field)) complain(["fields"], "cannot go with `format` or a #FIELD. Choose one.");
  if (raw.fields && !Object.keys(raw.fields).length) complain(["fields"], "must not be empty.");

  const slots: Slot[] = [];
  for (const settings of slotSettingsOf(raw, field, kind)) {
    const format = findFormat(settings.format, kind);
    if (!format) {
      const choices = formatNamesOf(kind).join(", ");
      complain(settings.paths.format, `is no format of kind ${kind}. Set \`kind\`, or choose from: ${choices}.`);
      continue;
    }
    const mistake = whyWrongEncoding(settings, format, store.traits);
    if (mistake) complain(settings.paths.encoding, mistake);
    if (format.keyNeedsPassword && format.parts.key && !raw.password) {
      complain(
        settings.paths.format,
        "needs a `password` on the destination, since Java cannot use a key without one.",
      );
    }
    slots.push(buildSlot(settings, format, store.traits));
  }
  return raw.password ? withPassword(slots) : slots;
}

function slotSettingsOf(raw: RawDestination, field: string | undefined, kind: Kind): SlotSettings[] {
  const { fields, format = STORED_BY_DEFAULT[kind], encoding } = raw;
  if (!fields) return [{ field, format, encoding, paths: { format: ["format"], encoding: ["encoding"] } }];
  return Object.entries(fields).map(([field, given]) => {
    const settings = typeof given === "string" ? { format: given } : given;
    return { field, encoding, ...settings, paths: { format: ["fields", field], encoding: ["fields", field] } };
  });
}

/** JSON has no place for raw bytes, even in a store that could contain them. */
const isInJson = ({ field }: SlotSettings, { valueType }: Traits): boolean =>
  valueType === "bytes" && field !== undefined;

function whyWrongEncoding(settings: SlotSettings, format: Format, traits: Traits): string | undefined {
  if (settings.encoding === "base64" && format.container === "json") {
    return "cannot be base64 for a whole JSON value. Give `fields`, each with its own encoding.";
  }
  if (settings.encoding === "binary" && (isInJson(settings, traits) || !(traits.storesBinary || traits.allowsBinary))) {
    return "cannot be binary here, where values are text. Use base64.";
  }
  return undefined;
}

function buildSlot(settings: SlotSettings, format: Format, traits: Traits): Slot {
  const { field, encoding } = settings;
  const takesBinary = traits.storesBinary && !isInJson(settings, traits);
  // A map needs a key for every value. JSON brings its own, and any other format goes under its name.
  const ownField = traits.valueType !== "bytes" && format.container !== "json" ? format.name : undefined;
  return {
    field: field ?? ownField,
    format,
    isBase64: encoding ? encoding === "base64" : format.isBinary && !takesBinary,
    isStoredAsBytes: encoding === "binary",
  };
}

/** `password` protects the destination's keystores or, where it has none, its PEM keys. */
function withPassword(slots: Slot[]): Slot[] {
  const isKeystore = ({ format }: Slot) => format.options.includes("password");
  const hasKeystore = slots.some(isKeystore);
  return slots.map((slot): Slot => {
    if (isKeystore(slot)) return { ...slot, passwordProtects: "keystore" };
    return slot.format.parts.key && !hasKeystore ? { ...slot, passwordProtects: "key" } : slot;
  });
}
