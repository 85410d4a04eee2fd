// A secret in place may keep its key's password in a field of its own. Each version then opens with the one that it has.
import { legacyHookDecode } from "@exodus/bytes/encoding-lite.js";
import { isStored, secretKey } from "../../config/references.ts";
import { type Content, fieldsOf } from "../../model/fields.ts";
import { findField } from "../../model/pointer.ts";
import type { DestinationState } from "./driver.ts";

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
