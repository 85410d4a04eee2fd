// A secret in place may keep its key's password in a field of its own. Each version then opens with the one that it has.
import { unescape as percentDecoded } from "node:querystring";
import { legacyHookDecode } from "@exodus/bytes/encoding-lite.js";
import { isStored, label, secretKey } from "../../config/references.ts";
import type { Destination } from "../../config/sync.ts";
import { passwordValuesIn, valuesIn } from "../../inspect/survey.ts";
import { isAboutTls, isPasswordOfKeystore, otherPurposesOf } from "../../model/field-names.ts";
import { type Content, fieldsOf } from "../../model/fields.ts";
import { fieldAt, findField } from "../../model/pointer.ts";
import { withoutFinalNewline } from "../../model/text.ts";
import { contentOf, type DestinationState } from "./driver.ts";
import { withFields } from "./lost-fields.ts";

/** A shorter password could be part of any text by chance. */
const SHORTEST_TELLING = 6;

type Owner = Pick<DestinationState, "sync" | "destination">;

/** The fields of the destination's secret that the config names as passwords, the destination's own first. */
export function passwordFieldsOf({ sync, destination: { secret, password } }: Owner): string[] {
  const references = [...(password ? [password] : []), ...sync.passwords].filter(isStored);
  return references.flatMap((one) => (secretKey(one) === secretKey(secret) ? (one.field ?? []) : []));
}

export const ownPasswordField = ({ sync, destination }: Owner): string | undefined =>
  passwordFieldsOf({ sync: { ...sync, passwords: [] }, destination })[0];

export function passwordsIn(content: Content | undefined, owner: Owner): string[] {
  const values = passwordFieldsOf(owner).flatMap((field) => findField(fieldsOf(content), field) ?? []);
  return values.filter(({ length }) => length > 0).map((bytes) => legacyHookDecode(bytes));
}

/** All that may open one version of a destination. */
export function passwordsFor(state: DestinationState, given: string[], content = contentOf(state)): string[] {
  return [...(state.password ? [state.password] : []), ...given, ...passwordsIn(content, state)];
}

/**
 * Java has one password for a keystore and one for its key, and a secret may have a field for each. The config names
 * one, and these are the others, which had the same value or none when a version was last accepted.
 */
export function twinPasswordFieldsOf(state: DestinationState): string[] {
  const { destination, mark } = state;
  const slot = destination.slots.find(
    ({ passwordProtects, format }) => passwordProtects === "keystore" && format.parts.key,
  );
  const [keystore, own] = [slot?.field, ownPasswordField(state)];
  const content = contentOf(state);
  if (keystore === undefined || own === undefined || !mark?.accepted || !content) return [];
  // A field like `key_password` may be that key's.
  if (valuesIn(content).some(({ bytes }) => bytes.includes("ENCRYPTED"))) return [];
  const accepted = fieldsOf(mark.accepted.content);
  const wasSame = (field: string) =>
    [undefined, `${findField(accepted, own)}`].includes(findField(accepted, field)?.toString());
  const fields = passwordValuesIn(content).map(({ field = "" }) => field);
  return fields.filter((field) => field !== own && isPasswordOfKeystore(field, keystore) && wasSame(field));
}

/** A keystore is written under one password, so the other fields for it get that one too. */
export function withTwinPasswords(content: Content, state: DestinationState): Content {
  const field = fieldAt(fieldsOf(content), ownPasswordField(state) ?? "");
  return field
    ? withFields(
        content,
        twinPasswordFieldsOf(state).map((name) => ({ name, field })),
      )
    : content;
}

/** The field with the destination's password, if the accepted version has it and this one has not. The key would stay locked. */
export function lostPasswordFields(content: Content | undefined, state: DestinationState): string[] {
  const own = ownPasswordField(state);
  const hasPassword = (value?: Content) => own !== undefined && Boolean(findField(fieldsOf(value), own)?.length);
  return own !== undefined && hasPassword(state.mark?.accepted?.content) && !hasPassword(content) ? [own] : [];
}

/** The accepted bytes would not open with the password that a job has put beside them since. */
export function hasNewPassword(state: DestinationState): boolean {
  const [accepted] = passwordsIn(state.mark?.accepted?.content, state);
  const [current] = passwordsIn(contentOf(state), state);
  return accepted !== undefined && current !== undefined && accepted !== current;
}

export const haveOnePassword = (a: Destination, b: Destination): boolean =>
  a !== b && a.password !== undefined && b.password !== undefined && label(a.password) === label(b.password);

/** A `db_password`, or a `password` beside a `username`, may be a login's too. */
function mayBeLogin(state: DestinationState, content: Content): boolean {
  const field = ownPasswordField(state);
  if (field === undefined || isAboutTls(field)) return false;
  const own = state.destination.slots.map((slot) => slot.field ?? "");
  const hasUser = valuesIn(content).some((value) => /^(db_?)?(user(_?name)?|login)$/i.test(value.field ?? ""));
  return hasUser || otherPurposesOf(field, own).length > 0;
}

/** Whether the password must keep its newest value, since a login, another key or some settings may need that. */
export function isPasswordShared(state: DestinationState): boolean {
  const { destination, mark, sharesPassword } = state;
  const [before, current] = [fieldsOf(mark?.accepted?.content), contentOf(state)];
  if (sharesPassword || !current) return Boolean(sharesPassword);
  if (mayBeLogin(state, current)) return true;
  const ours = [
    ...destination.slots.map(({ field }) => field),
    ...passwordFieldsOf(state),
    ...twinPasswordFieldsOf(state),
  ];
  const [password = ""] = passwordsIn(current, state).map(withoutFinalNewline);
  const changed = valuesIn(current).filter(
    ({ field, bytes }) => field && !ours.includes(field) && !findField(before, field)?.equals(bytes),
  );
  return changed.some(({ bytes }) => bytes.includes("ENCRYPTED") || repeatsPassword(bytes, password));
}

/** A copy, a URL or settings such as Kafka's may repeat a password, and keep their newest value. */
export function repeatsPassword(bytes: Buffer, password: string): boolean {
  if (password.length < SHORTEST_TELLING) return false;
  const texts = [`${bytes}`, `${Buffer.from(`${bytes}`, "base64")}`];
  const withoutEscapes = (text: string) => text.replace(/\\(.)/g, "$1");
  const spellings = texts.flatMap((text) => [text, percentDecoded(text), withoutEscapes(text)]);
  return spellings.some((text) => text.includes(password));
}
