// The pieces that formats are put together from.
import type { CertificateSet } from "../canon/canonical.ts";
import { named } from "../canon/certificates.ts";
import { armor } from "../decode/text/pem.ts";
import { Refusal } from "../model/errors.ts";
import type { CanonicalKey, Certificate } from "../model/material.ts";
import type { FormatName, RenderOptions } from "./format.ts";

export const certificatesPem = (certificates: Certificate[]): string =>
  certificates.map(({ der }) => armor("CERTIFICATE", der)).join("");

export const leafAndChain = (set: CertificateSet, { includeRoot }: RenderOptions): Certificate[] => [
  set.leaf,
  ...set.chain(includeRoot),
];

export function keyPem({ pkcs8, traditional }: CanonicalKey, { keyEncoding }: RenderOptions): string {
  if (keyEncoding === "traditional" && traditional) return armor(traditional.label, traditional.der);
  return armor("PRIVATE KEY", pkcs8);
}

export function requireKey({ key, leaf }: CertificateSet, format: FormatName): CanonicalKey {
  if (key?.canonical) return key.canonical;
  throw new Refusal(
    "key_missing",
    `format ${format} needs the private key of ${named(leaf)}, and the source has none. Add the key to the source.`,
  );
}
