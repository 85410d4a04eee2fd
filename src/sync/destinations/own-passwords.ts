// A secret in place may keep its key's password in a field of its own. Each version then opens with the one that it has.
import { legacyHookDecode } from "@exodus/bytes/encoding-lite.js";
import { isStored, label, secretKey } from "../../config/references.ts";
import type { Destination } from "../../config/sync.ts";
import { valuesIn } from "../../inspect/survey.ts";
import { type Content, fieldsOf } from "../../model/fields.ts";
import { fieldAt, findField } from "../../model/pointer.ts";
import { contentOf, type DestinationState } from "./driver.ts";
import { withFields } from "./lost-fields.ts";

type Owner = Pick<DestinationState, "sync" | "destination">;

/** The fields of the destination's secret that the config names as passwords, the destination's own first. */
export function passwordFieldsOf({ sync, destination: { secret, password } }: Owner): string[] {
  const references = [...(password ? [password] : []), ...sync.passwords].filter(isStored);
  return references.flatMap((one) => (secretKey(one) === secretKey(secret) ? (one.field ?? []) : []));
}

export function passwordsIn(content: Content | undefined, owner: Owner): string[] {
  const values = passwordFieldsOf(owner).flatMap((field) => findField(fieldsOf(content), field) ?? []);
  return values.filter(({ length }) => length > 0).map((bytes) => legacyHookDecode(bytes));
}

/** Takes these password fields from another version. */
export function withPasswordsOf(origin: Content, fields: string[], content: Content): Content {
  const passwords = fields.flatMap((name) => {
    const field = fieldAt(fieldsOf(origin), name);
    return field ? { name, field } : [];
  });
  return withFields(content, passwords);
}

/** The field with the destination's password, if the accepted version has it and this one has not. The key would stay locked. */
export function lostPasswordFields(
  content: Content | undefined,
  { sync, destination, mark }: DestinationState,
): string[] {
  const own = passwordFieldsOf({ sync: { ...sync, passwords: [] }, destination });
  return own.filter(
    (field) =>
      findField(fieldsOf(mark?.accepted?.content), field)?.length && !findField(fieldsOf(content), field)?.length,
  );
}

/** The accepted bytes would not open with the password that a job has put beside them since. */
export function hasNewPassword(state: DestinationState): boolean {
  const [accepted] = passwordsIn(state.mark?.accepted?.content, state);
  const [current] = passwordsIn(contentOf(state), state);
  return accepted !== undefined && current !== undefined && accepted !== current;
}

export const haveOnePassword = (a: Destination, b: Destination): boolean =>
  a !== b && a.password !== undefined && b.password !== undefined && label(a.password) === label(b.password);

/** Whether the password must keep its newest value, since a key that is not this destination's may need that. */
export function isPasswordShared(state: DestinationState): boolean {
  const { destination, mark, sharesPassword } = state;
  const [before, current] = [fieldsOf(mark?.accepted?.content), contentOf(state)];
  if (sharesPassword || !current) return Boolean(sharesPassword);
  const isOurs = (field: string) => destination.slots.some((slot) => slot.field === field);
  return valuesIn(current).some(
    ({ field, bytes }) =>
      field && !isOurs(field) && bytes.includes("ENCRYPTED") && !findField(before, field)?.equals(bytes),
  );
}
