// The content of a certificate service: the fields of format `json` on the way in, and their public part on the way out.
import { type Content, type Fields, fieldsOf, fieldValue } from "../../model/fields.ts";

/** What an import sends, each part as PEM. The key is PKCS#8. */
export interface PemSet {
  certificate: string;
  chain: string;
  privateKey: string;
}

export const textField = (content: Content | undefined, field: string): string | undefined =>
  fieldValue(fieldsOf(content), field)?.toString();

export const pemSetIn = (content: Content): PemSet => ({
  certificate: textField(content, "certificate") ?? "",
  chain: textField(content, "chain") ?? "",
  privateKey: textField(content, "private_key") ?? "",
});

/** Leaves out the fields that are undefined. */
export function toFields(texts: Record<string, string | undefined>): Fields {
  const fields = new Map<string, { bytes: Buffer }>();
  for (const [field, text] of Object.entries(texts)) {
    if (text !== undefined) fields.set(field, { bytes: Buffer.from(text) });
  }
  return fields;
}

/** The DER of each PEM block, in order. */
export function dersIn(pem = ""): Buffer[] {
  const blocks = pem.matchAll(/-----BEGIN [A-Z ]+-----([^-]+)-----END /g);
  return [...blocks].map(([, base64 = ""]) => Buffer.from(base64, "base64"));
}

/** The leaf, then its chain. */
export const certificatesIn = (content: Content | undefined): Buffer[] => [
  ...dersIn(textField(content, "certificate")),
  ...dersIn(textField(content, "chain")),
];

export const areSame = (these: Buffer[], those: Buffer[]): boolean => Buffer.concat(these).equals(Buffer.concat(those));
