// Finds the values within one secret that contain material, at any depth of JSON.
import { salvage } from "../decode/salvage.ts";
import { Refusal } from "../model/errors.ts";
import { PASSWORD_NAME } from "../model/field-names.ts";
import { type Content, type Field, type Fields, fieldsOf } from "../model/fields.ts";
import { joinedElements } from "../model/pem-arrays.ts";
import { membersOf, pointerTo } from "../model/pointer.ts";
import { isPlainName } from "../model/text.ts";
import { inspectValue, type ValueFacts, withoutBase64 } from "./value.ts";

/** An Ed25519 key in DER. No material is shorter. */
export const FEWEST_BYTES = 48;
/** A random token may begin as DER does. A keystore or certificate that was cut short is longer than most tokens. */
const FEWEST_DAMAGED_BYTES = 200;
const DEEPEST_FIELD = 16;
const MOST_VALUES = 200;
/** Of the passwords in a secret's own fields. Each costs a key derivation. */
export const MOST_PASSWORDS_TRIED = 4;
const LONGEST_PASSWORD = 256;

export interface Value {
  /** A top-level key or a JSON Pointer. Absent for a secret that has no fields. */
  field?: string;
  /** The pointer to the innermost array that it lies in. */
  array?: string;
  bytes: Buffer;
}

export type SurveyedValue = Value & ValueFacts;

export interface Survey {
  values: SurveyedValue[];
  /** Another field merely looks like damaged material, so a sync must not take the whole secret as its source. */
  hasLookalikes: boolean;
}

/** Throws `too_large` for a secret with material in more fields than anybody would list. */
export async function surveySecret(content: Content, passwords: string[]): Promise<Survey> {
  const survey: Survey = { values: [], hasLookalikes: false };
  for (const value of valuesIn(content)) {
    const facts = value.bytes.length < FEWEST_BYTES ? undefined : await inspectValue(value.bytes, passwords);
    if (!facts) continue;
    const surveyed = { ...value, ...facts };
    if (isMaterial(surveyed)) survey.values.push(await withOpenBlocks(surveyed));
    else if (facts.refusal) survey.hasLookalikes = true;
    if (survey.values.length > MOST_VALUES) {
      throw new Refusal("too_large", `it contains material in more than ${MOST_VALUES} fields. Split it.`);
    }
  }
  return survey;
}

/** The secret itself or, where it has fields, each one that is no object or array. An array of certificates is one value. */
export function valuesIn(content: Content): Value[] {
  const fields = fieldsOf(content);
  return fields ? valuesUnder([], fields) : [{ bytes: content as Buffer }];
}

export function passwordValuesIn(content: Content): Value[] {
  return valuesIn(content).filter(
    ({ field = "", bytes }) => PASSWORD_NAME.test(field) && isPlainName(field) && bytes.length <= LONGEST_PASSWORD,
  );
}

function valuesUnder(parent: string[], fields: Fields, array?: string): Value[] {
  return [...fields].flatMap(([key, field]) => {
    const path = [...parent, key];
    const members = path.length < DEEPEST_FIELD ? membersOf(field) : undefined;
    const certificates =
      members?.size && [...members.values()].every(isCertificate) ? joinedElements(field) : undefined;
    if (members && !certificates)
      return valuesUnder(path, members, field.json?.startsWith("[") ? pointerTo(path) : array);
    return { field: parent.length ? pointerTo(path) : key, array, bytes: certificates ?? field.bytes };
  });
}

const isCertificate = ({ bytes }: Field): boolean =>
  /^-----BEGIN CERTIFICATE-----[^-]+-----END CERTIFICATE-----\s*$/.test(bytes.toString());

export const unwrapped = ({ bytes, layout }: SurveyedValue): Buffer => withoutBase64(bytes, layout);

const hasCertificateMarker = (value: SurveyedValue): boolean => unwrapped(value).includes("CERTIFICATE-");

/** By itself such a value may as well be a key for SSH or for signing tokens. */
export const isKeyAlone = (value: SurveyedValue): boolean =>
  value.hasKey && !value.keystore && !value.material.certificates.length && !hasCertificateMarker(value);

function isMaterial(value: SurveyedValue): boolean {
  const { material, hasKey, refusal, layout, bytes } = value;
  if (material.certificates.length || material.requests.length || hasKey) return true;
  if (!refusal) return false;
  if (refusal === "bad_password" || refusal === "too_large" || hasCertificateMarker(value)) return true;
  const isBinary = !["pem", "json", "other"].includes(layout.container);
  return isBinary && bytes.length >= FEWEST_DAMAGED_BYTES;
}

/** The certificates beside a locked PEM key still say whose it is. */
async function withOpenBlocks(value: SurveyedValue): Promise<SurveyedValue> {
  if (value.refusal !== "bad_password" || value.layout.container !== "pem") return value;
  const { material } = await salvage([{ name: "the stored value", bytes: unwrapped(value) }]);
  return { ...value, hasKey: true, material: material ?? value.material };
}
