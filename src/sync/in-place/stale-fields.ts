// A field that no sync keeps may go on describing a leaf that a write has replaced. Only its owner can mend that.
import type { Destination } from "../../config/sync.ts";
import { purposesOf } from "../../decode/x509/extensions.ts";
import { isNotServed, isRecordOfPast, otherPurposesOf } from "../../model/field-names.ts";
import { type Content, fieldsOf } from "../../model/fields.ts";
import type { Certificate } from "../../model/material.ts";
import { wordsOf } from "../../model/text.ts";
import type { Write } from "../decide/decision.ts";
import { contentOf, type DestinationState } from "../destinations/driver.ts";
import type { Warning } from "../result.ts";
import { strayKeysOfCas } from "./ca-fields.ts";
import { restBeside } from "./field-contents.ts";
import { changedPointers, isAmong, pointersOf, staleFieldWarning, valuesByPointer } from "./other-fields.ts";
import { type Context, type Opened, open, openAll, readFields, readVersion } from "./version-fields.ts";

const SIGNATURE_WORD = /^(sig|signature|hmac)$/;
const SHORTEST_SIGNATURE = 32;

const adviceOn = ({ pointer, container, text }: Opened): string =>
  container === "other" || text || isNotServed(pointer) ? "" : " If it is only a copy, add it to `fields`.";

/** For a pass that writes nothing. Another issue of the served certificate is a problem for as long as it is there. */
export async function staleCopies(state: DestinationState, { passwords, now }: Pick<Context, "passwords" | "now">) {
  const { sync, destination, sharers = [destination] } = state;
  const content = contentOf(state);
  if (!content || !state.mark) return [];
  const version = readFields(content);
  const kept = pointersOf(sharers, fieldsOf(content) ?? new Map());
  const others = new Map([...version.values].filter(([pointer]) => mayBeCopy(pointer, kept)));
  const copies = (await openAll({ ...version, values: others }, passwords)).filter(
    ({ material }) => material.certificates.length > 0,
  );
  const leaf = copies.length ? (await readVersion(content, { sync, destination, passwords, now })).leaf : undefined;
  const isStale = ({ material: { certificates } }: Opened) =>
    leaf && certificates.some((one) => isSameSite(one, leaf)) && !certificates.some((one) => one.der.equals(leaf.der));
  return copies.filter(isStale).map((field): Warning => {
    const text = `has another certificate for the same names than the one that its sync keeps. Update that field, or give it a sync of its own.${adviceOn(field)}`;
    return { ...staleFieldWarning(destination, field.pointer, text), isAboutOneWrite: undefined };
  });
}

const mayBeCopy = (pointer: string, kept: string[]): boolean =>
  !isAmong(kept, pointer) && !isNotServed(pointer) && !isRecordOfPast(pointer);

/** One site may have a certificate for each type of key, and one for each role. */
const isSameSite = (a: Certificate, b: Certificate): boolean =>
  a.keyType === b.keyType && `${a.names}` === `${b.names}` && `${purposesOf(a)}` === `${purposesOf(b)}` && !a.isCa;

/** A job may renew the sync's fields and forget a copy beside them, or a CA's key. */
export async function staleFieldsOfDelivery(
  write: Write,
  { sync, destination, mark, sharers = [destination] }: DestinationState,
  { passwords, now }: Pick<Context, "passwords" | "now">,
): Promise<Warning[]> {
  if (!mark?.accepted) return [];
  const { request } = write;
  const warnings = await strayKeysOfCas(write, mark.accepted.content, passwords);
  const context = { sync, destination, passwords, now };
  const [before, after] = [
    await readVersion(mark.accepted.content, context),
    await readVersion(request.content, context),
  ];
  if (!before.leaf || before.leaf.sha256 === after.leaf?.sha256) return warnings;
  const kept = pointersOf(sharers, fieldsOf(request.content) ?? new Map());
  for (const pointer of after.values.keys()) {
    if (!mayBeCopy(pointer, kept)) continue;
    const field = await open(after, { pointer, name: pointer }, passwords);
    if (!field.isLocked) warnings.push(...staleField(destination, field, before.leaf, after.leaf));
  }
  return warnings;
}

/** A job may sign what it stores. `origin` is the version that the leaf is taken from, if not the current one. */
export function staleSignatures({ destination, request, isStored }: Write, origin?: Content): Warning[] {
  if (isStored || request.base.state !== "present") return [];
  const values = valuesByPointer(request.content);
  const own = pointersOf([destination], fieldsOf(request.content) ?? new Map());
  const changed = changedPointers(valuesByPointer(origin ?? request.base.content), values);
  return [...values].flatMap(([pointer, bytes]): Warning[] => {
    const isAboutOurs = otherPurposesOf(pointer, own).every((word) => SIGNATURE_WORD.test(word));
    const isSignature =
      wordsOf(pointer).some((word) => SIGNATURE_WORD.test(word)) && bytes.length >= SHORTEST_SIGNATURE;
    if (!isAboutOurs || !isSignature || !changed.some((one) => one === pointer || isAmong(own, one))) return [];
    const text = "may sign other bytes than this write stores. Sign those, or have the job store canonical form.";
    return [staleFieldWarning(destination, pointer, text)];
  });
}

/** `leaf` is the one that was replaced, and `stored` the one that the secret has now. */
export function staleField(
  destination: Destination,
  field: Opened,
  leaf: Certificate,
  stored?: Certificate,
): Warning[] {
  const { pointer, material, isLocked } = field;
  const hasLeaf = material.certificates.some(({ sha256 }) => sha256 === leaf.sha256);
  const isAbout = (one?: Certificate) => one && restBeside(one, field) !== undefined;
  if (!isLocked && !hasLeaf && (!isAbout(leaf) || isAbout(stored))) return [];
  const has = isLocked ? "is locked, and may still have" : hasLeaf ? "still has" : "still belongs to";
  const text =
    `${has} the certificate that this write takes out, since no sync keeps it. ` +
    `Check whether its readers need the change too.${adviceOn(field)}`;
  return [staleFieldWarning(destination, pointer, text)];
}

export function fieldOfOtherLeaf(destination: Destination, { pointer }: Opened): Warning {
  const text =
    "once belonged to the certificate that this write brings back, and no longer does. Check whether its readers need the change too.";
  return staleFieldWarning(destination, pointer, text);
}
