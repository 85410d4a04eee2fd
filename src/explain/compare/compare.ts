// Judges attributes whose new value is in the plan.
import { hash } from "node:crypto";
import type { RefusalCode } from "../../model/codes.ts";
import { hasChanged, keyOf } from "../plan/attributes.ts";
import { rearranged } from "./chain-layout.ts";
import { type Contents, holdsMaterial, type Reading } from "../values/decoded.ts";
import { describeCosmetic } from "./cosmetic.ts";
import type { Judgement } from "../diagnosis.ts";
import { describeRotation } from "./rotation.ts";
import { describeTrust } from "./trust-settings.ts";
import { isHash, isMaterialName, isPasswordName, writeOnlyFor } from "../values/encoding.ts";
import { warningsOn } from "./warnings.ts";

const ROTATION_CURE = "This change is real: apply it if you expect it.";
const STEADY_BYTES =
  "Read it from a secret that `certcanon sync` writes, so that its bytes hold still; `adopt: true` keeps the bytes in use.";
const COSMETIC_CURE = `This value means the same. ${STEADY_BYTES}`;
const WARNED_CURE = `The material is the same, but the new value may not be usable: see the warning before you apply. ${STEADY_BYTES}`;

const REFUSALS: Partial<Record<RefusalCode, string>> = {
  bad_password: "is locked, and no password in the resource opens it",
  malformed: "starts as certificate material but is damaged",
  too_large: "is past the limits on size or key derivation",
};

const unknown = (detail: string): Judgement => ({
  verdict: "unknown",
  details: [detail],
  cure: "Compare the old and the new material at their source, with `certcanon inspect`.",
});

/** Only the reader of a value knows whether the text around its material matters. */
export const otherTextChanges = (details: string[]): Judgement => ({
  verdict: "unknown",
  details: ["the material is the same, but other text in the value changes", ...details],
  cure: "Check whether that text matters to what reads it.",
});

/** The verdict on each changed attribute of a block that concerns material. */
export function compareBlock(block: Reading[]): Map<Reading, Judgement> {
  const judged = new Map<Reading, Judgement>();
  for (const reading of block) {
    if (reading.attribute.isUnknown || !hasChanged(reading.attribute)) continue;
    const judgement = concernsMaterial(reading, block) && (whyOpaque(reading, block) ?? compare(reading, block));
    if (judgement) judged.set(reading, judgement);
  }

  // A chain or key that is merely exported again with a renewal is part of that renewal.
  if (![...judged.values()].some(({ verdict }) => verdict === "rotation")) return judged;
  const along = "the same material, written again with the real change beside it";
  for (const [reading, { verdict, details }] of judged) {
    if (verdict !== "cosmetic") continue;
    judged.set(reading, { verdict: "rotation", details: [along, ...details], cure: ROTATION_CURE });
  }
  return judged;
}

export function concernsMaterial({ attribute, before, after }: Reading, block: Reading[]): boolean {
  if (holdsMaterial(before) || holdsMaterial(after)) return true;
  const key = keyOf(attribute);
  if (!writeOnlyFor(key)) return isMaterialName(key) && before.values.some(isHash);
  return !isPasswordName(key) || block.some((each) => holdsMaterial(each.after));
}

function whyOpaque({ attribute, before, after }: Reading, block: Reading[]): Judgement | undefined {
  const key = keyOf(attribute);
  const writeOnly = writeOnlyFor(key);
  if (writeOnly) return unknown(`${writeOnly} is sent again, and it is write-only: the plan holds neither value`);
  if (before.values.some(isHash)) return unknown(describeHashed(before, after));

  for (const [age, side] of [
    ["old", before],
    ["new", after],
  ] as const) {
    if (side.refusal)
      return unknown(`the ${age} value ${REFUSALS[side.refusal] ?? `cannot be read (${side.refusal})`}`);
    if (side.values.length > 0 && !holdsMaterial(side)) return unknown(`the ${age} value is no readable material`);
  }
  const goesWriteOnly = (each: Reading) => writeOnlyFor(keyOf(each.attribute)) === `${key}_wo`;
  if (after.values.length === 0 && block.some(goesWriteOnly))
    return unknown(`the new value is in ${key}_wo, which is write-only`);

  // No API gives a key back, and some give nothing back, so after an import a blank proves nothing.
  const mayBeUnread = after.keys.length > 0 || !block.some((each) => holdsMaterial(each.before));
  if (before.values.length === 0 && attribute.wasBlank && mayBeUnread) {
    return unknown("the state has no old value: it is new, or the provider cannot read it back");
  }
  return undefined;
}

function describeHashed({ values: [old] }: Contents, { values: [now = ""] }: Contents): string {
  const texts = [now, now.trim(), now.replaceAll("\r", "").trim()];
  const matches = texts.some((text) => hash("sha1", text) === old || hash("sha256", text) === old);
  return `the state holds only a hash of the old value${matches ? ", which matches the new text" : ""}`;
}

function compare(reading: Reading, block: Reading[]): Judgement {
  const moved = rearranged(reading, block);
  const rotation = [...describeRotation(reading, new Set(moved.keys())), ...describeTrust(reading)];
  const warnings = warningsOn(reading);
  if (rotation.length > 0) return { verdict: "rotation", details: [...rotation, ...warnings], cure: ROTATION_CURE };

  const differences = describeCosmetic(reading);
  if (!differences) return otherTextChanges(warnings);
  const details = [...new Set(moved.values()), ...differences];
  return {
    verdict: "cosmetic",
    details: [...(details.length > 0 ? details : ["white space or order"]), ...warnings],
    cure: warnings.length > 0 ? WARNED_CURE : COSMETIC_CURE,
  };
}
