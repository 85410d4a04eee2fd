// Judges attributes whose new value is in the plan.
import { hash } from "node:crypto";
import type { RefusalCode } from "../../model/codes.ts";
import { grouped } from "../collections.ts";
import type { Judgement } from "../diagnosis.ts";
import { hasChanged, nameOf } from "../plan/attributes.ts";
import {
  concernsMaterial,
  type DecodedAttribute,
  type DecodedValues,
  hasMaterial,
  type Judgements,
} from "../values/decoded.ts";
import { isHash } from "../values/encoding.ts";
import { writeOnlyArgumentOf } from "../values/names.ts";
import { rearrangedCertificates } from "./chain-layout.ts";
import { describeCosmetic } from "./cosmetic.ts";
import { describeRotation } from "./rotation.ts";
import { describeTrustSettings } from "./trust-settings.ts";
import { warningsOn } from "./warnings.ts";

const ROTATION_FIX = "This change is real: apply it if you expect it.";
const STEADY_BYTES =
  "Read it from a secret that `certcanon sync` keeps, so that its bytes stay the same; " +
  "`certcanon init` prints a config that keeps the bytes that a secret has now.";
const COSMETIC_FIX = `This value means the same. ${STEADY_BYTES}`;
const WARNED_FIX = `The material is the same, but the new value may not be usable: see the warning before you apply. ${STEADY_BYTES}`;
const OPAQUE_FIX = "Compare the old and the new material at their source, with `certcanon inspect`.";
const PART_OF_ROTATION = "the same material, written again with the real change beside it";

const REFUSALS: Partial<Record<RefusalCode, string>> = {
  bad_password: "is locked, and no password in the resource opens it",
  malformed: "starts as certificate material but is damaged",
  no_material: "looks like certificate material, in a form that cannot be read",
  too_large: "is past the limits on size or key derivation",
};

/** Only the reader of a value knows whether the text around its material matters. */
export const otherTextChanges = (details: string[]): Judgement => ({
  verdict: "unknown",
  details: ["the material is the same, but other text in the value changes", ...details],
  fix: "Check whether that text matters to what reads it.",
});

/** The verdict on each changed attribute of a resource that concerns material. */
export function compareAttributes(attributes: DecodedAttribute[]): Judgements {
  const blocks = grouped(attributes, ({ attribute }) => attribute.block);
  return new Map([...blocks.values()].flatMap((block) => [...compareBlock(block)]));
}

function compareBlock(block: DecodedAttribute[]): Judgements {
  const judgements: Judgements = new Map();
  for (const decoded of block) {
    if (decoded.attribute.isUnknown || !hasChanged(decoded.attribute) || !concernsMaterial(decoded, block)) continue;
    const reason = whyNotComparable(decoded, block);
    if (reason) judgements.set(decoded, { verdict: "unknown", details: [reason], fix: OPAQUE_FIX });
    else judgements.set(decoded, compareValues(decoded, block));
  }

  // A chain or key that is merely exported again with a renewal is part of that renewal, and is not needless.
  const hasRotation = [...judgements.values()].some(({ verdict }) => verdict === "rotation");
  if (!hasRotation) return judgements;
  for (const [decoded, { verdict, details }] of judgements) {
    if (verdict !== "cosmetic") continue;
    judgements.set(decoded, { verdict: "rotation", details: [PART_OF_ROTATION, ...details], fix: ROTATION_FIX });
  }
  return judgements;
}

function whyNotComparable(
  { attribute, before, after }: DecodedAttribute,
  block: DecodedAttribute[],
): string | undefined {
  const name = nameOf(attribute);
  const writeOnly = writeOnlyArgumentOf(name);
  if (writeOnly) return `${writeOnly} is sent again, and it is write-only: the plan contains neither value`;
  if (before.values.some(isHash)) return describeHashed(before, after);

  const unreadable = whyUnreadable("old", before) ?? whyUnreadable("new", after);
  if (unreadable) return unreadable;

  const isItsWriteOnly = (sibling: DecodedAttribute) => writeOnlyArgumentOf(nameOf(sibling.attribute)) === `${name}_wo`;
  if (after.values.length === 0 && block.some(isItsWriteOnly)) {
    return `the new value is in ${name}_wo, which is write-only`;
  }

  // No API gives a key back, and some give nothing back. After an import, a blank old value therefore proves nothing.
  if (before.values.length > 0 || !attribute.wasBlank) return undefined;
  const providerReadsBack = after.keys.length === 0 && block.some((sibling) => hasMaterial(sibling.before));
  return providerReadsBack ? undefined : "the state has no old value: it is new, or the provider cannot read it back";
}

function whyUnreadable(age: "old" | "new", side: DecodedValues): string | undefined {
  if (side.refusal) return `the ${age} value ${REFUSALS[side.refusal] ?? `cannot be read (${side.refusal})`}`;
  if (side.values.length > 0 && !hasMaterial(side)) return `the ${age} value is no readable material`;
  return undefined;
}

/** Providers differ in how they tidy a value before they hash it, so each way is tried. */
function describeHashed(before: DecodedValues, after: DecodedValues): string {
  const [oldHash] = before.values;
  const [value = ""] = after.values;
  const spellings = [value, value.trim(), value.replaceAll("\r", "").trim()];
  const matches = spellings.some((text) => hash("sha1", text) === oldHash || hash("sha256", text) === oldHash);
  return `the state has only a hash of the old value${matches ? ", which matches the new text" : ""}`;
}

function compareValues(decoded: DecodedAttribute, block: DecodedAttribute[]): Judgement {
  const rearranged = rearrangedCertificates(decoded, block);
  const warnings = warningsOn(decoded);
  const rotation = [...describeRotation(decoded, new Set(rearranged.keys())), ...describeTrustSettings(decoded)];
  if (rotation.length > 0) return { verdict: "rotation", details: [...rotation, ...warnings], fix: ROTATION_FIX };

  const differences = describeCosmetic(decoded);
  if (!differences) return otherTextChanges(warnings);
  const details = [...new Set(rearranged.values()), ...differences];
  if (details.length === 0) details.push("white space or order");
  const fix = warnings.length > 0 ? WARNED_FIX : COSMETIC_FIX;
  return { verdict: "cosmetic", details: [...details, ...warnings], fix };
}
