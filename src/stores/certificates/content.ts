// What the certificate services share. Their content is the fields of format `json` on the way in, and the public part
// of those on the way out.
import { X509Certificate } from "node:crypto";
import { Refusal } from "../../model/errors.ts";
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

/** When the leaf of a set is valid. */
export function validityOf({ certificate }: PemSet): { notBefore: number; notAfter: number } {
  const { validFrom, validTo } = new X509Certificate(certificate);
  return { notBefore: Date.parse(validFrom), notAfter: Date.parse(validTo) };
}

/** `allow` and `--force` lift our own guards on a leaf's dates, but not a service's. */
export const notValidNow = (rule: string): Refusal =>
  new Refusal("consumer_would_reject", `${rule}. Deliver a valid one.`);

export type Tags = Record<string, string>;

/** The same tags, with this one set or, for no value, taken out. */
export function withTag(tags: Tags | null | undefined, key: string, value: string | undefined): Tags {
  const { [key]: _, ...others } = tags ?? {};
  return value === undefined ? others : { ...others, [key]: value };
}

/** The tags that a store's `create` option gives to a new certificate. */
export const tagsOfNew = (create: boolean | { tags?: Tags }): Tags | undefined =>
  typeof create === "object" ? create.tags : undefined;
