// The pieces that formats are put together from.
import type { CertificateSet } from "../canon/canonical.ts";
import { named } from "../canon/certificates.ts";
import { armor } from "../decode/text/pem.ts";
import { Refusal } from "../model/errors.ts";
import type { CanonicalKey, Certificate } from "../model/material.ts";
import { drawFromKey, encryptAes, encryptedKeyInfo } from "./encryption.ts";
import type { FormatName, RenderOptions, StoredMaterial } from "./format.ts";

export const certificatesPem = (certificates: Certificate[]): string =>
  certificates.map(({ der }) => armor("CERTIFICATE", der)).join("");

export const leafAndChain = (set: CertificateSet, { includeRoot }: RenderOptions): Certificate[] => [
  set.leaf,
  ...set.chain(includeRoot),
];

export const hashAsAlias: NonNullable<RenderOptions["aliasesOf"]> = ({ sha256 }) => [sha256];

export const fitsBundle = ({ material, hasKey }: StoredMaterial): boolean =>
  material.certificates.length > 0 && !hasKey;

export function keyPem({ pkcs8, traditional }: CanonicalKey, { keyEncoding, keyPassword }: RenderOptions): string {
  if (keyPassword) {
    const encrypted = encryptAes(pkcs8, keyPassword, drawFromKey(pkcs8, "key 1 aes256"));
    return armor("ENCRYPTED PRIVATE KEY", encryptedKeyInfo(encrypted));
  }
  if (keyEncoding === "traditional" && traditional) return armor(traditional.label, traditional.der);
  return armor("PRIVATE KEY", pkcs8);
}

export function requireKey({ key, leaf, unreadKey }: CertificateSet, format: FormatName): CanonicalKey {
  if (key?.canonical) return key.canonical;
  if (unreadKey) {
    const message = `no private key was found for ${named(leaf)}, and it may be in ${unreadKey.message}. If it is not, \`exclude\` that file.`;
    throw new Refusal("unsupported", message);
  }
  throw new Refusal(
    "key_missing",
    `format ${format} needs the private key of ${named(leaf)}, and the source has none. Add the key to the source.`,
  );
}
