// Reads what a destination's slots contain, in the light of the sync that writes them.
import { canIssue } from "../../canon/certificates.ts";
import { leafCandidates, servedLeaf } from "../../canon/leaf.ts";
import { type Destination, hasPart, isInPlace, mainFieldOf, type Slot, type Sync } from "../../config/sync.ts";
import { MOST_PASSWORDS_TRIED, passwordValuesIn, valuesIn } from "../../inspect/survey.ts";
import { inspectValue, NO_MATERIAL } from "../../inspect/value.ts";
import { nearestByName } from "../../model/field-names.ts";
import { type Content, fieldsOf } from "../../model/fields.ts";
import type { Material } from "../../model/material.ts";
import { pathOf, pointerTo } from "../../model/pointer.ts";
import { shownName } from "../../model/text.ts";
import { contentOf, type DestinationState, type InspectOptions, type StoredValue } from "./driver.ts";
import { passwordsFor } from "./own-passwords.ts";
import { fittingSettings, keysThatWouldGo, whyForeignFields, whyForeignValue } from "./ownership.ts";
import { readSlot } from "./slots.ts";

export async function inspectSlots(state: DestinationState, options: InspectOptions): Promise<StoredValue[]> {
  const { destination } = state;
  const values: StoredValue[] = [];
  const [first] = destination.slots as [Slot];
  const foreign = first.field === undefined ? undefined : whyForeignFields(destination, contentOf(state));
  if (foreign) values.push(foreignSecret(first, foreign, state));
  const others = await readOtherFields(state, options.passwords);
  const { current: snapshot = state.snapshot } = options;
  const current =
    snapshot === state.snapshot ? others : await readOtherFields({ ...state, snapshot }, options.passwords);
  for (const slot of destination.slots) {
    let value = await inspectSlot(slot, state, others, options);
    if (value?.foreign && state.mark && snapshot !== state.snapshot) {
      value = afterChangeOfLayout(value, await inspectSlot(slot, { ...state, snapshot }, current, options), state);
    }
    if (value) values.push({ ...value, currentCaFields: caFieldsAmong(current, destination) });
  }
  if (!values.some(({ foreign }) => foreign)) return values;
  const fitting = await fittingSettings(state, passwordsFor(state, options.passwords));
  return values.map((value) => (value.foreign ? { ...value, fitting } : value));
}

/** Once the job writes the layout that the config names, an earlier version in another one is still this sync's. */
function afterChangeOfLayout(earlier: StoredValue, current: StoredValue | undefined, { sync }: DestinationState) {
  if (!current || current.foreign || whyForeignValue({ ...earlier, layout: current.layout }, sync)) return earlier;
  return { ...earlier, foreign: undefined, hasOldLayout: true };
}

/** Stands for a secret whose fields, rather than any one value, are not ours. */
const foreignSecret = (slot: Slot, foreign: string, state: DestinationState): StoredValue => ({
  slot,
  foreign,
  material: NO_MATERIAL,
  layout: { container: "other", isBase64: false },
  hasPackedBlocks: false,
  jsonKeys: keysThatWouldGo(state.destination, contentOf(state)),
  foreignBlocks: [],
  hasKey: false,
  isInPlace: false,
  opensAsConfigured: true,
});

async function inspectSlot(
  slot: Slot,
  state: DestinationState,
  others: OtherField[],
  options: InspectOptions,
): Promise<StoredValue | undefined> {
  const { sync, destination, password } = state;
  const passwords = passwordsFor(state, options.passwords);
  const bytes = readSlot(contentOf(state), slot);
  const facts = bytes && (await inspectValue(bytes, passwords));
  if (!facts) return undefined;
  const { parts } = slot.format;
  const value: StoredValue = {
    ...facts,
    slot,
    leaf: parts.leaf || parts.key ? leafOf(facts.material, sync, options) : undefined,
    isInPlace: isInPlace(sync, destination.secret, slot.field),
    partner: findPartner(facts.material, destination, others),
    caFields: caFieldsAmong(others, destination),
    losesPassword: Boolean(facts.password) && !(slot.passwordProtects && password),
    opensAsConfigured: !slot.passwordProtects || (facts.password ?? "") === (password ?? ""),
  };
  return { ...value, foreign: whyForeignValue(value, sync) };
}

function leafOf(material: Material, { select, keyType }: Sync, { leafIsCa, now }: InspectOptions) {
  return servedLeaf(material, { select, keyType, now }) ?? (leafIsCa ? material.certificates[0] : undefined);
}

interface OtherField {
  field: string;
  material: Material;
  isKept: boolean;
}

/** What other writers keep in PEM beside our fields, and what other syncs keep there in any form. */
async function readOtherFields(state: DestinationState, given: string[]): Promise<OtherField[]> {
  const { slots, sharesSecret } = state.destination;
  const content = contentOf(state);
  const fields = sharesSecret ? fieldsOf(content) : undefined;
  if (!content || !fields) return [];
  const pointerOf = (field = "") => pointerTo(pathOf(field, fields));
  const ours = slots.map(({ field }) => pointerOf(field));
  const kept = (state.sharers ?? []).flatMap((one) => one.slots.map(({ field }) => pointerOf(field)));
  const others: OtherField[] = [];
  for (const { field = "", bytes } of valuesIn(content)) {
    const pointer = pointerOf(field);
    const isKept = kept.includes(pointer);
    if (ours.includes(pointer) || !(isKept || bytes.includes("-----BEGIN"))) continue;
    const passwords = [...passwordsFor(state, given), ...(isKept ? passwordsNamedFor(field, content) : [])];
    const facts = await inspectValue(bytes, passwords, `the field ${shownName(field)}`);
    others.push({ field, material: facts?.material ?? NO_MATERIAL, isKept });
  }
  return others;
}

function passwordsNamedFor(field: string, content: Content): string[] {
  const nearest = nearestByName(field, passwordValuesIn(content), (value) => value.field ?? "");
  return nearest.slice(0, MOST_PASSWORDS_TRIED).map(({ bytes }) => `${bytes}`);
}

/** Only where the destination writes one half of a pair: one that writes both keeps them matching. */
function findPartner(own: Material, destination: Destination, others: OtherField[]): StoredValue["partner"] {
  const writesLeaf = hasPart(destination, "leaf");
  if (writesLeaf === hasPart(destination, "key")) return undefined;
  const ofLeaves = (material: Material) => leafCandidates(material).map(({ spkiSha256 }) => spkiSha256);
  const ofKeys = (material: Material) => material.keys.map(({ spkiSha256 }) => spkiSha256);
  const [ourHalf, otherHalf] = writesLeaf ? [ofLeaves, ofKeys] : [ofKeys, ofLeaves];
  return others
    .map(({ field, material }) => ({ field, keys: otherHalf(material) }))
    .find(({ keys }) => ourHalf(own).some((key) => keys.includes(key)));
}

/** Where the secret has other leaves, the CAs that are named after one of those are left out. */
function caFieldsAmong(others: OtherField[], destination: Destination): StoredValue["caFields"] {
  const withCertificates = others
    .map(({ field, isKept, material: { certificates } }) => ({ field, isKept, certificates }))
    .filter(({ certificates }) => certificates.length > 0);
  const cas = withCertificates.filter(({ certificates }) => certificates.every(canIssue));
  const own = mainFieldOf(destination);
  const leaves = [own, ...withCertificates.filter((one) => !cas.includes(one)).map(({ field }) => field)];
  return cas.filter(({ field }) => nearestByName(field, leaves, String).includes(own));
}
