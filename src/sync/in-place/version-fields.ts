import { hash } from "node:crypto";
import { servedLeaf } from "../../canon/leaf.ts";
import type { Destination, Sync } from "../../config/sync.ts";
import type { KeystoreFacts } from "../../inspect/keystore.ts";
import { FEWEST_BYTES, MOST_PASSWORDS_TRIED, passwordValuesIn, type Value } from "../../inspect/survey.ts";
import { inspectValue, NO_MATERIAL, type ValueFacts } from "../../inspect/value.ts";
import { passwordFieldsFor } from "../../model/field-names.ts";
import { type Content, fieldsOf } from "../../model/fields.ts";
import type { Layout } from "../../model/layout.ts";
import type { Certificate } from "../../model/material.ts";
import { passwordsIn } from "../destinations/own-passwords.ts";
import { readSlot } from "../destinations/slots.ts";
import { mergeMaterial } from "../versions/timelines.ts";
import { type FieldContents, textIn } from "./field-contents.ts";
import { changedPointers, pointerIn, valuesByPointer } from "./other-fields.ts";

const NO_BYTES = Buffer.alloc(0);

export interface Context {
  sync: Sync;
  destination: Destination;
  passwords: string[];
  now: number;
}

export interface VersionFields {
  values: Map<string, Buffer>;
  /** Each is named by its pointer. */
  passwordValues: Value[];
}

/** One version of the secret, with what the sync's own fields contain. */
export interface Version extends VersionFields {
  certificates: Certificate[];
  leaf?: Certificate;
}

/** What one field of a version contains. */
export interface Opened extends FieldContents {
  pointer: string;
  isLocked: boolean;
  container: Layout["container"];
  keystore?: KeystoreFacts;
  /** The field with the password that opened it. */
  passwordPointer?: string;
}

export async function readVersion(content: Content, { sync, destination, passwords, now }: Context): Promise<Version> {
  const slots = destination.slots.flatMap((slot) => readSlot(content, slot) ?? []);
  const allPasswords = [...passwordsIn(content, { sync, destination }), ...passwords];
  const values = await Promise.all(slots.map((bytes) => inspectOnce(bytes, passwords, allPasswords)));
  const material = mergeMaterial(values.flatMap((facts) => facts?.material ?? []));
  const leaf = servedLeaf(material, { select: sync.select, keyType: sync.keyType, now });
  return { ...readFields(content), certificates: material.certificates, leaf };
}

export function readFields(content: Content): VersionFields {
  const fields = fieldsOf(content) ?? new Map();
  const passwordValues = passwordValuesIn(fields)
    .filter(({ array }) => array === undefined)
    .map((value) => ({ ...value, field: pointerIn(fields, value.field) }));
  return { values: valuesByPointer(content), passwordValues };
}

export async function open(
  { values, passwordValues }: VersionFields,
  { pointer, name }: Pick<Opened, "pointer" | "name">,
  passwords: string[],
): Promise<Opened> {
  const bytes = values.get(pointer) ?? NO_BYTES;
  const tried = passwordValues.slice(0, MOST_PASSWORDS_TRIED);
  const facts = await inspectOnce(bytes, passwords, [...passwords, ...tried.map((one) => `${one.bytes}`)]);
  const opening = tried.filter((one) => `${one.bytes}` === facts?.password).map(({ field = "" }) => field);
  return {
    pointer,
    name,
    bytes,
    material: facts?.material ?? NO_MATERIAL,
    isLocked: facts?.refusal === "bad_password",
    container: facts?.layout.container ?? "other",
    keystore: facts?.keystore,
    text: facts ? textIn(bytes, facts) : "",
    passwordPointer: passwordFieldsFor(pointer, opening)[0],
  };
}

/** Every field that is long enough to have material. */
export async function openAll(version: VersionFields, passwords: string[]): Promise<Opened[]> {
  const fields: Opened[] = [];
  for (const [pointer, bytes] of version.values) {
    if (bytes.length >= FEWEST_BYTES) fields.push(await open(version, { pointer, name: pointer }, passwords));
  }
  return fields;
}

/** Several steps of one write open the same fields, and a keystore derives its key each time. */
const inspected = new WeakMap<string[], Map<string, Promise<ValueFacts | undefined>>>();

/** A result is kept for as long as `given`, which belongs to one observation. */
function inspectOnce(bytes: Buffer, given: string[], passwords: string[]): Promise<ValueFacts | undefined> {
  const known = inspected.get(given) ?? new Map();
  const key = JSON.stringify([hash("sha256", bytes), passwords]);
  const facts = known.get(key) ?? inspectValue(bytes, passwords);
  inspected.set(given, known.set(key, facts));
  return facts;
}

export const changedFields = (before: VersionFields, after: VersionFields): string[] =>
  changedPointers(before.values, after.values);
