// Reads what a destination's slots contain, in the light of the sync that writes them.
import { canIssue } from "../../canon/certificates.ts";
import { leafCandidates, servedLeaf } from "../../canon/leaf.ts";
import { type Destination, hasPart, isInPlace, type Slot, type Sync } from "../../config/sync.ts";
import { inspectValue, NO_MATERIAL } from "../../inspect/value.ts";
import { fieldsOf } from "../../model/fields.ts";
import type { Material } from "../../model/material.ts";
import { contentOf, type DestinationState, type InspectOptions, type StoredValue } from "./driver.ts";
import { passwordsIn } from "./own-passwords.ts";
import { fittingSettings, keysThatWouldGo, whyForeignFields, whyForeignValue } from "./ownership.ts";
import { readSlot } from "./slots.ts";

export async function inspectSlots(state: DestinationState, options: InspectOptions): Promise<StoredValue[]> {
  const { destination } = state;
  const values: StoredValue[] = [];
  const [first] = destination.slots as [Slot];
  const foreign = first.field === undefined ? undefined : whyForeignFields(destination, contentOf(state));
  if (foreign) values.push(foreignSecret(first, foreign, state));
  const others = await readOtherFields(state, passwordsFor(state, options));
  const { current: snapshot = state.snapshot } = options;
  const current = snapshot === state.snapshot ? others : await readOtherFields({ ...state, snapshot }, []);
  for (const slot of destination.slots) {
    const value = await inspectSlot(slot, state, others, options);
    if (value) values.push({ ...value, currentCaFields: caFieldsAmong(current) });
  }
  if (!values.some(({ foreign }) => foreign)) return values;
  const fitting = await fittingSettings(state, passwordsFor(state, options));
  return values.map((value) => (value.foreign ? { ...value, fitting } : value));
}

function passwordsFor(state: DestinationState, { passwords }: InspectOptions): string[] {
  return [...(state.password ? [state.password] : []), ...passwords, ...passwordsIn(contentOf(state), state)];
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
  const passwords = passwordsFor(state, options);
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
    caFields: caFieldsAmong(others),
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
}

/** What other writers keep in PEM beside our fields. */
async function readOtherFields(state: DestinationState, passwords: string[]): Promise<OtherField[]> {
  const { slots, sharesSecret } = state.destination;
  const others: OtherField[] = [];
  for (const [field, { bytes }] of (sharesSecret && fieldsOf(contentOf(state))) || []) {
    if (slots.some((slot) => slot.field === field) || !bytes.includes("-----BEGIN")) continue;
    others.push({ field, material: (await inspectValue(bytes, passwords))?.material ?? NO_MATERIAL });
  }
  return others;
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

const caFieldsAmong = (others: OtherField[]): StoredValue["caFields"] =>
  others
    .map(({ field, material: { certificates } }) => ({ field, certificates }))
    .filter(({ certificates }) => certificates.length > 0 && certificates.every(canIssue));
