// A write that goes back to an earlier version mixes two values of a shared secret, so its log line says which is where.
import { label } from "../../config/references.ts";
import type { Destination } from "../../config/sync.ts";
import { valuesIn } from "../../inspect/survey.ts";
import { type Content, type Fields, fieldsOf } from "../../model/fields.ts";
import { findField, pathOf, pointerTo } from "../../model/pointer.ts";
import { shownName } from "../../model/text.ts";
import type { Write } from "../decide/decision.ts";
import { withFieldsFrom } from "../destinations/lost-fields.ts";
import { spelledAsAccepted } from "../destinations/secret-driver.ts";
import type { Warning } from "../result.ts";

export const pointerIn = (fields: Fields, field = ""): string => pointerTo(pathOf(field, fields));

/** The fields that these destinations write. */
export const pointersOf = (destinations: Destination[], fields: Fields): string[] =>
  destinations.flatMap(({ slots }) => slots.map(({ field }) => pointerIn(fields, field)));

export const fieldName = (pointer: string): string => shownName(pointer.slice(1));

/** `text` completes a sentence about a field that one write leaves stale. */
export function staleFieldWarning({ secret }: Destination, pointer: string, text: string): Warning {
  const message = `the field "${fieldName(pointer)}" of ${label(secret)} ${text}`;
  return { code: "stale_ca_field", message, secrets: [label(secret)], isAboutOneWrite: true };
}

/** The elements of an array may move, so an array is one value. */
export function valuesByPointer(content: Content): Map<string, Buffer> {
  const fields = fieldsOf(content) ?? new Map();
  const values = new Map<string, Buffer>();
  for (const { field, array, bytes } of valuesIn(fields)) {
    if (array === undefined) values.set(pointerIn(fields, field), bytes);
    else if (!values.has(array)) values.set(array, findField(fields, array) as Buffer);
  }
  return values;
}

export function changedPointers(before: Map<string, Buffer>, after: Map<string, Buffer>): string[] {
  const pointers = [...new Set([...before.keys(), ...after.keys()])];
  return pointers.filter((pointer) => !after.get(pointer)?.equals(before.get(pointer) ?? Buffer.alloc(0)));
}

/** Whether this value is one of these fields, or an array around one. */
export const isAmong = (pointers: string[], pointer: string): boolean =>
  pointers.some((one) => `${one}/`.startsWith(`${pointer}/`));

/** The write with other fields changed to fit its own, which its log line names. */
export function withCorrections(write: Write, content: Content): Write {
  const { request, change } = write;
  const changed = changedPointers(valuesByPointer(request.content), valuesByPointer(content));
  const corrected = [...(change.otherFields?.corrected ?? []), ...changed.map(fieldName)];
  return { ...write, request: { ...request, content }, change: { ...change, otherFields: { corrected } } };
}

/** The write with these fields as they were in `origin`. */
export function withFieldsBack(write: Write, origin: Content, pointers: string[]): Write {
  if (!pointers.length) return write;
  const content = spelledAsAccepted(withFieldsFrom(origin, pointers, write.request.content), origin);
  return { ...write, request: { ...write.request, content } };
}

/** `origin` is the version that the write takes its own fields from. Those of `reported` get lines of their own. */
export function withOtherFieldsNamed(write: Write, origin: Content, reported: Destination[] = []): Write {
  const { destination, request, change } = write;
  const fields = fieldsOf(request.content);
  if (write.isStored || !destination.sharesSecret || !fields || request.base.state !== "present") return write;
  const own = pointersOf([destination, ...reported], fields);
  const [earlier, replaced] = [valuesByPointer(origin), valuesByPointer(request.base.content)];
  const written = valuesByPointer(request.content);
  const removed = [...earlier.keys()].filter((pointer) => !written.has(pointer) && !isAmong(own, pointer));
  const otherFields = { broughtBack: [] as string[], kept: [] as string[], removed: removed.map(fieldName) };
  for (const [pointer, bytes] of written) {
    if (isAmong(own, pointer) || change.otherFields?.corrected?.includes(fieldName(pointer))) continue;
    if (!replaced.get(pointer)?.equals(bytes)) otherFields.broughtBack.push(fieldName(pointer));
    else if (!earlier.get(pointer)?.equals(bytes)) otherFields.kept.push(fieldName(pointer));
  }
  return { ...write, change: { ...change, otherFields: { ...change.otherFields, ...otherFields } } };
}
