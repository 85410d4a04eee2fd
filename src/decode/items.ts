// What the readers of each form find. Items are counted first and opened or parsed later, so that a source past a
// limit is refused before the costly work.
import type { DecodeContext } from "./context.ts";
import type { Passwords } from "./encryption/passwords.ts";

/** DER whose kind is known from its shape, and which is not parsed yet. */
export interface DerItem {
  kind: "certificate" | "key" | "request";
  der: Buffer;
  /** Of a certificate: the text that it came in marks it as not to be trusted. */
  isDistrusted?: boolean;
  context: DecodeContext;
}

/** A part that takes a password, and contains further items. */
export interface EncryptedItem {
  kind: "encrypted";
  /** The rounds of key derivation that opening it takes if the first password is right. */
  rounds: number;
  open(passwords: Passwords): Promise<Item[]>;
  context: DecodeContext;
}

export type Item = DerItem | EncryptedItem;

export function derItem(kind: DerItem["kind"], der: Buffer, context: DecodeContext): DerItem {
  context.spend(kind);
  return { kind, der, context };
}

export function encryptedItem(rounds: number, context: DecodeContext, open: EncryptedItem["open"]): EncryptedItem {
  context.spend("encrypted");
  return { kind: "encrypted", rounds, open, context };
}
