// A secret in place may keep its key's password in a field of its own. Each version then opens with the one that it has.
import { legacyHookDecode } from "@exodus/bytes/encoding-lite.js";
import { isStored, label, secretKey } from "../../config/references.ts";
import type { Destination } from "../../config/sync.ts";
import { type Content, fieldsOf, stringifyFields } from "../../model/fields.ts";
import { fieldAt, findField, withField } from "../../model/pointer.ts";
import { contentOf, type DestinationState } from "./driver.ts";

type Owner = Pick<DestinationState, "sync" | "destination">;

/** The fields of the destination's secret that the config names as passwords, the destination's own first. */
export function passwordFieldsOf({ sync, destination: { secret, password } }: Owner): string[] {
  const references = [...(password ? [password] : []), ...sync.passwords].filter(isStored);
  return references.flatMap((one) => (secretKey(one) === secretKey(secret) ? (one.field ?? []) : []));
}

export function passwordsIn(content: Content | undefined, owner: Owner): string[] {
  const values = passwordFieldsOf(owner).flatMap((field) => findField(fieldsOf(content), field) ?? []);
  return values.map((bytes) => legacyHookDecode(bytes));
}

/** Takes these password fields from another version. */
export function withPasswordsOf(origin: Content, fields: string[], content: Content): Content {
  let next = fieldsOf(content);
  if (!next || !fields.length) return content;
  for (const field of fields) {
    const password = fieldAt(fieldsOf(origin), field);
    if (password) next = withField(next, field, password) ?? next;
  }
  return Buffer.isBuffer(content) ? Buffer.from(stringifyFields(next)) : next;
}

/** The field with the destination's password, if the accepted version has it and this one has not. The key would stay locked. */
export function lostPasswordFields(
  content: Content | undefined,
  { sync, destination, mark }: DestinationState,
): string[] {
  const own = passwordFieldsOf({ sync: { ...sync, passwords: [] }, destination });
  return own.filter(
    (field) => findField(fieldsOf(mark?.accepted?.content), field) && !findField(fieldsOf(content), field),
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
