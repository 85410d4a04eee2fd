// Tells a stored value that is ours to replace from one that somebody put there for another purpose.
// Each reason completes "it contains …".

import type { Destination, Sync } from "../../config/sync.ts";
import type { FormatName } from "../../formats/format.ts";
import { arrange } from "../../inspect/arrange.ts";
import { type Fit, fitOf } from "../../inspect/fit.ts";
import { yamlPairs } from "../../inspect/flow-yaml.ts";
import { surveySecret } from "../../inspect/survey.ts";
import type { ValueFacts } from "../../inspect/value.ts";
import { Refusal } from "../../model/errors.ts";
import { type Content, fieldsOf, JSON_KEYS } from "../../model/fields.ts";
import type { Layout } from "../../model/layout.ts";
import type { Material } from "../../model/material.ts";
import { findField, pointerTo, withField } from "../../model/pointer.ts";
import { isPlainName, listed, shownName } from "../../model/text.ts";
import type { DestinationState, StoredValue } from "./driver.ts";

export function whyForeignFields(destination: Destination, content?: Content): string | undefined {
  const fields = fieldsOf(content);
  if (!fields) return "something that is not a JSON object in UTF-8, so it has no fields";
  for (const { field = "" } of destination.slots) {
    const dotted = pointerTo(field.split("."));
    if (field.includes(".") && !fields.has(field) && findField(fields, dotted)) {
      return `a nested value where the field "${field}" would make a new top-level key. Its JSON Pointer is "${dotted}"`;
    }
    if (!withField(fields, field, { bytes: Buffer.alloc(0) }))
      return `a value that is no object on the way to "${field}"`;
  }
  const others = keysThatWouldGo(destination, content);
  return others.length ? otherKeys(others) : undefined;
}

/** A destination that does not share its secret writes all of it. */
export function keysThatWouldGo({ slots, sharesSecret }: Destination, content?: Content): string[] {
  const keys = sharesSecret ? [] : [...(fieldsOf(content)?.keys() ?? [])];
  return keys.filter((key) => !slots.some(({ field }) => field === key));
}

export function whyForeignValue(value: StoredValue, sync: Sync): string | undefined {
  const { slot, material, refusal } = value;
  const others = value.jsonKeys.filter((key) => !JSON_KEYS.includes(key));
  if (others.length) return otherKeys(others);

  const found = layoutForReaders(value);
  const wanted: Layout = { container: slot.format.container, isBase64: slot.isBase64 };
  // Damaged text is one of ours that was cut short. Of a damaged keystore nothing can be told.
  const isRepairable = refusal === "malformed" && found.container !== "pkcs12" && found.container !== "jks";
  if (refusal && !isRepairable) return `${describeLayout(found)} that cannot be opened`;
  if (!refusal && !describeContents(material)) return "no certificate material";
  if (found.container !== wanted.container || found.isBase64 !== wanted.isBase64) {
    return `${describeLayout(found)} rather than ${describeLayout(wanted)}`;
  }
  if (refusal || slot.format.fits({ ...value, hasSeparateChain: () => hasSeparateChain(sync) })) return undefined;
  return `${describeContents(material)} rather than format ${slot.format.name}`;
}

/** The settings with which the destination would keep the layout that its secret has, as a config spells them. */
export async function fittingSettings(state: DestinationState, passwords: string[]): Promise<string | undefined> {
  try {
    const settings = await findFit(state, passwords);
    return (
      settings &&
      yamlPairs(settings)
        .map((pair) => `\`${pair}\``)
        .join(" and ")
    );
  } catch (error) {
    if (error instanceof Refusal) return undefined;
    throw error;
  }
}

async function findFit({ sync, destination, snapshot }: DestinationState, passwords: string[]) {
  if (snapshot.state !== "present") return undefined;
  const { values } = await surveySecret(snapshot.content, passwords);
  if (!values.length) return fieldsOf(snapshot.content) && fieldsBesideOthers(destination);
  const groups = arrange(values);
  const group = groups.find(({ kind }) => kind === sync.kind) ?? groups[0];
  if (!group || group.members.some(({ value }) => value.refusal)) return undefined;
  const fit = fitOf(group.kind, group.members, {
    ...snapshot,
    storesBinary: destination.secret.store.traits.storesBinary,
  });
  if (!Object.keys(fit?.fields ?? {}).every(isPlainName)) return undefined;
  const kind = group.kind === sync.kind ? undefined : group.kind;
  return fit && { kind, format: fit.format, encoding: fit.encoding, fields: fit.fields };
}

/** The destination's whole value as fields, for a JSON secret that has only other people's keys so far. */
function fieldsBesideOthers({ slots, sharesSecret }: Destination): Fit | undefined {
  if (sharesSecret) return undefined;
  const names = slots.flatMap(({ format }) => (format.container === "json" ? JSON_KEYS : format.name));
  return { fields: Object.fromEntries(names.map((name) => [name, name as FormatName])) };
}

/** A PKCS#7 block is unpacked in place. Anywhere else, its readers expect the block as it is. */
const layoutForReaders = ({ layout, hasPackedBlocks, isInPlace }: StoredValue): Layout =>
  hasPackedBlocks && !isInPlace ? { container: "other", isBase64: false } : layout;

const hasSeparateChain = ({ to }: Sync): boolean =>
  to.some(({ slots }) => slots.some(({ format }) => format.parts.chain && !format.parts.leaf));

const otherKeys = (keys: string[]): string =>
  `other keys (${listed(keys.map(shownName))}), which \`fields\` would leave alone`;

const LAYOUT_NAMES: Record<Layout["container"], { plain: string; base64: string }> = {
  pem: { plain: "PEM", base64: "PEM in base64" },
  json: { plain: "JSON", base64: "JSON with base64 values" },
  pkcs12: { plain: "a binary PFX", base64: "a PFX in base64" },
  jks: { plain: "a Java keystore", base64: "a Java keystore in base64" },
  pkcs7: { plain: "binary PKCS#7", base64: "PKCS#7 in base64" },
  der: { plain: "DER", base64: "DER in base64" },
  other: { plain: "material in another encoding", base64: "material in another encoding" },
};

const describeLayout = ({ container, isBase64 }: Layout): string =>
  LAYOUT_NAMES[container][isBase64 ? "base64" : "plain"];

export const describeValue = ({ layout, hasOtherText }: ValueFacts): string =>
  hasOtherText ? `${describeLayout(layout)} among other text` : describeLayout(layout);

function describeContents({ certificates, keys, requests }: Material): string {
  const contents: string[] = [];
  if (certificates.some(({ isCa }) => !isCa)) contents.push("a leaf");
  if (certificates.some(({ isCa }) => isCa)) contents.push("CA certificates");
  if (keys.length) contents.push("a private key");
  if (requests.length) contents.push("a request");
  return contents.join(" and ");
}
