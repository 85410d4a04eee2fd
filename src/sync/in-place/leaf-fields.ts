// A field that no sync writes keeps its newest value. But one that belongs to a leaf would be wrong beside another, and
// so goes with its own: its chain, a keystore of it, or its serial number, as in a response of Vault's PKI.
import { canIssue } from "../../canon/certificates.ts";
import { servedLeaf } from "../../canon/leaf.ts";
import { label } from "../../config/references.ts";
import type { Destination, Sync } from "../../config/sync.ts";
import { passwordValuesIn, type Value } from "../../inspect/survey.ts";
import { inspectValue, NO_MATERIAL } from "../../inspect/value.ts";
import {
  isAboutTls,
  isAliasField,
  isNotServed,
  otherPurposesOf,
  passwordFieldsFor,
  purposeWordsOf,
} from "../../model/field-names.ts";
import { type Content, type Field, fieldsOf, isBlank } from "../../model/fields.ts";
import type { Certificate } from "../../model/material.ts";
import { fieldAt } from "../../model/pointer.ts";
import type { PlannedSync } from "../../plan/planned.ts";
import type { Write } from "../decide/decision.ts";
import { withFields } from "../destinations/lost-fields.ts";
import { passwordFieldsOf } from "../destinations/own-passwords.ts";
import { spelledAsAccepted } from "../destinations/secret-driver.ts";
import { readSlot } from "../destinations/slots.ts";
import type { Warning } from "../result.ts";
import { hasMoreIssuers, isOneChain, type Path } from "../rotation/coverage.ts";
import { mergeMaterial } from "../versions/timelines.ts";
import { isAmongAliases } from "./alias.ts";
import { casOffPath, type FieldContents, restBeside, textIn } from "./field-contents.ts";
import { fieldName, isAmong, pointerIn, valuesByPointer } from "./other-fields.ts";

const MOST_PASSWORDS_TRIED = 4;
const NO_BYTES = Buffer.alloc(0);

interface Context {
  sync: Sync;
  destination: Destination;
  passwords: string[];
  now: number;
}

/** One version of the secret. */
interface Version {
  values: Map<string, Buffer>;
  passwordValues: Value[];
  /** These three are of the sync's own fields. */
  certificates: Certificate[];
  leaf?: Certificate;
  aliases: string[];
}

/** What one field of a version contains. */
interface Opened extends FieldContents {
  pointer: string;
  isLocked: boolean;
  /** The field with the password that opened it. */
  passwordField?: string;
}

/** `origin` is the version that the write takes its leaf from. */
export async function withFieldsOfLeaf(
  write: Write,
  origin: Content,
  { sync, sharers }: PlannedSync,
  { passwords, now }: Pick<Context, "passwords" | "now">,
): Promise<{ write: Write; warnings: Warning[] }> {
  const { destination, request } = write;
  const [earlier, next] = [fieldsOf(origin), fieldsOf(request.content)];
  if (write.isStored || !earlier || !next || request.base.state !== "present") return { write, warnings: [] };
  const context = { sync, destination, passwords, now };
  const [own, written] = [await readVersion(origin, context), await readVersion(request.content, context)];
  const replaced = await readVersion(request.base.content, context);

  const destinations = sharers?.get(destination) ?? [destination];
  const fields = destinations.flatMap(({ slots }) => slots.map(({ field }) => pointerIn(earlier, field)));
  const ownPasswords = destinations.flatMap((one) => passwordFieldsOf({ sync, destination: one }));
  const owned = [...fields, ...ownPasswords.map((field) => pointerIn(earlier, field))];
  const parent = pointerIn(earlier, destination.slots[0]?.field).replace(/\/[^/]*$/, "");
  const changed = changedFields(own, written);

  const back: string[] = [];
  const warnings: Warning[] = [];
  for (const pointer of changed.filter((one) => !isAmong(owned, one))) {
    if (isStaleAlias(pointer, own, written, replaced)) back.push(pointer);
    const field = { pointer, name: pointer.startsWith(`${parent}/`) ? pointer.slice(parent.length) : pointer };
    const [before, after] = [await open(own, field, passwords), await open(written, field, passwords)];
    const password = before.passwordField && pointerIn(earlier, before.passwordField);
    const newPassword = changed.filter((one) => one === password);
    const canGoBack =
      newPassword.every((one) => isAboutTls(one) && !isAmong(owned, one)) && !isForOtherUse(before, own, fields);
    const belongsToLeaf =
      isChainOf(own.certificates, replaced.certificates, before, after) ||
      followsLeaf(before, after, own.leaf, replaced.leaf);
    if (canGoBack && belongsToLeaf) {
      back.push(pointer, ...newPassword);
    } else if (replaced.leaf && replaced.leaf.sha256 !== own.leaf?.sha256) {
      warnings.push(...staleField(destination, after, replaced.leaf, own.leaf));
    }
  }
  if (!back.length) return { write, warnings };
  const fieldsBack = back.map((name) => ({ name, field: fieldAt(earlier, name) as Field }));
  const content = spelledAsAccepted(withFields(request.content, fieldsBack), origin);
  return { write: { ...write, request: { ...request, content } }, warnings };
}

function changedFields({ values: before }: Version, { values: after }: Version): string[] {
  const pointers = [...new Set([...before.keys(), ...after.keys()])];
  return pointers.filter((pointer) => !after.get(pointer)?.equals(before.get(pointer) ?? NO_BYTES));
}

/** The field named the key in its own version's keystore, and names none in the keystore that is being written. */
function isStaleAlias(pointer: string, own: Version, written: Version, replaced: Version): boolean {
  const value = written.values.get(pointer);
  const isAlias = isAliasField(pointer) || isAmongAliases(replaced.aliases, value);
  return isAlias && isAmongAliases(own.aliases, own.values.get(pointer)) && !isAmongAliases(written.aliases, value);
}

/** A field is left as it is if it has no earlier value, has other changes too, or opens with no known password. */
function staleField({ secret }: Destination, field: Opened, leaf: Certificate, restored?: Certificate): Warning[] {
  const { pointer, material, isLocked } = field;
  const hasLeaf = material.certificates.some(({ sha256 }) => sha256 === leaf.sha256);
  const isAbout = (one?: Certificate) => one && restBeside(one, field) !== undefined;
  if (!isLocked && !hasLeaf && (!isAbout(leaf) || isAbout(restored))) return [];
  const has = isLocked ? "is locked, and may still have" : hasLeaf ? "still has" : "still belongs to";
  const message =
    `the field "${fieldName(pointer)}" of ${label(secret)} ${has} the certificate that was replaced, since no sync keeps it. ` +
    "Check whether its readers need the change too. If it is only a copy, add it to `fields`.";
  return [{ code: "stale_ca_field", message, secrets: [label(secret)], isAboutOneWrite: true }];
}

async function readVersion(content: Content, { sync, destination, passwords, now }: Context): Promise<Version> {
  const slots = destination.slots.flatMap((slot) => readSlot(content, slot) ?? []);
  const inspected = await Promise.all(slots.map((bytes) => inspectValue(bytes, passwords)));
  const material = mergeMaterial(inspected.flatMap((facts) => facts?.material ?? []));
  const leaf = servedLeaf(material, { select: sync.select, keyType: sync.keyType, now });
  const aliases = inspected.flatMap((facts) => facts?.keystore?.keyAliases ?? []);
  const passwordValues = passwordValuesIn(fieldsOf(content) ?? new Map()).filter(({ array }) => array === undefined);
  return { values: valuesByPointer(content), passwordValues, certificates: material.certificates, leaf, aliases };
}

async function open(
  { values, passwordValues }: Version,
  { pointer, name }: Pick<Opened, "pointer" | "name">,
  passwords: string[],
): Promise<Opened> {
  const bytes = values.get(pointer) ?? NO_BYTES;
  const tried = passwordValues.slice(0, MOST_PASSWORDS_TRIED);
  const facts = await inspectValue(bytes, [...passwords, ...tried.map((one) => `${one.bytes}`)]);
  const opening = tried.filter((one) => `${one.bytes}` === facts?.password).map(({ field = "" }) => field);
  const [passwordField] = passwordFieldsFor(pointer, opening);
  return {
    pointer,
    name,
    bytes,
    material: facts?.material ?? NO_MATERIAL,
    isLocked: facts?.refusal === "bad_password",
    text: facts ? textIn(bytes, facts) : "",
    passwordField,
  };
}

/**
 * A key by itself whose name gives a use of its own, such as `sealing_key`, may be needed for what it has protected
 * since. It stays, and so does the certificate of that name.
 */
function isForOtherUse({ name, material }: Opened, { values }: Version, ownPointers: string[]): boolean {
  if (isNotServed(name)) return true;
  const purposes = otherPurposesOf(name, ownPointers);
  const isKeyAlone = (bytes: Buffer) => bytes.includes("PRIVATE KEY-----") && !bytes.includes("BEGIN CERTIFICATE");
  const hasPurposes = (pointer: string) => purposes.every((word) => purposeWordsOf(pointer).includes(word));
  if (!purposes.length) return false;
  if (material.keys.length) return !material.certificates.length;
  return [...values].some(([pointer, bytes]) => isKeyAlone(bytes) && hasPurposes(pointer));
}

/** The field had the leaf's issuers and has lost them. One that lists other CAs too must have the same ones. */
function isChainOf(path: Path, replacedPath: Path, before: Opened, after: Opened): boolean {
  const [cas, next] = [before.material.certificates, after.material.certificates];
  const others = casOffPath(cas, path);
  const hasSameOthers = others === casOffPath(next, replacedPath) || (!others && isOneChain(next));
  return cas.every(canIssue) && before.text === after.text && hasSameOthers && hasMoreIssuers(cas, next, path);
}

/** The field was about its version's leaf, and changed with that in nothing else. Any other change is somebody's own. */
function followsLeaf(before: Opened, after: Opened, leaf?: Certificate, replacedLeaf?: Certificate): boolean {
  const rest = leaf && restBeside(leaf, before);
  if (!leaf || rest === undefined || restBeside(leaf, after) !== undefined) return false;
  return replacedLeaf ? restBeside(replacedLeaf, after) === rest : rest === "" || isBlank(after.bytes);
}
