// Reads what a destination's slots hold, in the light of the sync that writes them.
import { leafCandidates, pickLeaf } from "../../canon/leaf.ts";
import { holdsPart, isInPlace, type Slot, type Sync } from "../../config/sync.ts";
import { inspectValue, NO_MATERIAL } from "../../inspect/value.ts";
import { Refusal } from "../../model/errors.ts";
import { fieldsOf } from "../../model/fields.ts";
import type { Certificate, Material } from "../../model/material.ts";
import { contentOf, type DestinationState, type InspectOptions, type StoredValue } from "./driver.ts";
import { fittingSettings, whyForeignFields, whyForeignValue } from "./ownership.ts";
import { readSlot } from "./slots.ts";

export async function inspectSlots(state: DestinationState, options: InspectOptions): Promise<StoredValue[]> {
  const { destination } = state;
  const values: StoredValue[] = [];
  const [first] = destination.slots as [Slot];
  const foreign = first.field === undefined ? undefined : whyForeignFields(destination, contentOf(state));
  if (foreign) values.push(foreignSecret(first, foreign));
  for (const slot of destination.slots) {
    const value = await inspectSlot(slot, state, options);
    if (value) values.push(value);
  }
  if (!values.some(({ foreign }) => foreign)) return values;
  const fitting = await fittingSettings(state, passwordsFor(state, options));
  return values.map((value) => (value.foreign ? { ...value, fitting } : value));
}

const passwordsFor = ({ password }: DestinationState, { passwords }: InspectOptions): string[] =>
  password ? [password, ...passwords] : passwords;

/** Stands for a secret whose fields, rather than any one value, are not ours. */
const foreignSecret = (slot: Slot, foreign: string): StoredValue => ({
  slot,
  foreign,
  material: NO_MATERIAL,
  layout: { container: "other", isBase64: false },
  hasPackedBlocks: false,
  jsonKeys: [],
  foreignBlocks: [],
  hasKey: false,
  isInPlace: false,
  opensAsConfigured: true,
});

async function inspectSlot(
  slot: Slot,
  state: DestinationState,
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
    partner: await findPartner(facts.material, state, passwords),
    opensAsConfigured: !slot.passwordProtects || (facts.password ?? "") === (password ?? ""),
  };
  return { ...value, foreign: whyForeignValue(value, sync) };
}

function leafOf(
  material: Material,
  { select, keyType }: Sync,
  { leafIsCa, now }: InspectOptions,
): Certificate | undefined {
  try {
    return pickLeaf(material, { select, keyType, now }).leaf;
  } catch (error) {
    if (!(error instanceof Refusal)) throw error;
    // A stored value with the wrong key or several sites still has a leaf that readers take: its first.
    return leafCandidates(material)[0] ?? (leafIsCa ? material.certificates[0] : undefined);
  }
}

/** Only where the destination writes one half of a pair: one that writes both keeps them matching. */
async function findPartner(
  own: Material,
  state: DestinationState,
  passwords: string[],
): Promise<StoredValue["partner"]> {
  const { destination } = state;
  const writesLeaf = holdsPart(destination, "leaf");
  if (!destination.sharesSecret || writesLeaf === holdsPart(destination, "key")) return undefined;
  const ofLeaves = (material: Material) => leafCandidates(material).map(({ spkiSha256 }) => spkiSha256);
  const ofKeys = (material: Material) => material.keys.map(({ spkiSha256 }) => spkiSha256);
  const [ourHalf, otherHalf] = writesLeaf ? [ofLeaves, ofKeys] : [ofKeys, ofLeaves];

  for (const [field, { bytes }] of fieldsOf(contentOf(state)) ?? []) {
    if (destination.slots.some((slot) => slot.field === field) || !bytes.includes("-----BEGIN")) continue;
    const keys = otherHalf((await inspectValue(bytes, passwords))?.material ?? NO_MATERIAL);
    if (ourHalf(own).some((key) => keys.includes(key))) return { field, keys };
  }
  return undefined;
}
