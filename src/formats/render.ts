import type { Canonical, CertificateSet } from "../canon/canonical.ts";
import { named } from "../canon/certificates.ts";
import { armor } from "../decode/text/pem.ts";
import { Refusal } from "../model/errors.ts";
import type { Format } from "../model/formats.ts";
import type { CanonicalKey, Certificate } from "../model/material.ts";
import { writePfx } from "./pkcs12-writer.ts";

export interface RenderOptions {
  includeRoot?: boolean;
  keyEncoding?: "pkcs8" | "traditional";
  password?: string;
  encryption?: "3des" | "aes256";
  /** A PFX as raw bytes rather than base64. */
  binary?: boolean;
}

/** Canonical form version 1. These bytes never change: a change would replace every user's certificates. */
export function render(canonical: Canonical, format: Format, options: RenderOptions = {}): Buffer {
  if (canonical.kind === "bundle") return Buffer.from(pems(canonical.certificates));
  if (canonical.kind === "csr") return Buffer.from(armor("CERTIFICATE REQUEST", canonical.request.der));
  if (format !== "pfx") return Buffer.from(renderText(canonical, format, options));
  const pfx = writePfx({
    certificates: [canonical.leaf, ...canonical.chain(options.includeRoot)].map(({ der }) => der),
    pkcs8: requireKey(canonical, format).pkcs8,
    password: options.password ?? "",
    encryption: options.encryption ?? "3des",
  });
  return options.binary ? pfx : Buffer.from(pfx.toString("base64"));
}

function renderText(set: CertificateSet, format: Format, { includeRoot, keyEncoding }: RenderOptions): string {
  const leaf = () => pems([set.leaf]);
  const chain = () => pems(set.chain(includeRoot));
  const key = () => {
    const { pkcs8, traditional } = requireKey(set, format);
    return keyEncoding === "traditional" && traditional
      ? armor(traditional.label, traditional.der)
      : armor("PRIVATE KEY", pkcs8);
  };
  switch (format) {
    case "certificate":
      return leaf();
    case "chain":
      return chain();
    case "fullchain":
      return leaf() + chain();
    case "private_key":
      return key();
    case "combined":
      return leaf() + chain() + key();
    default:
      return JSON.stringify({ certificate: leaf(), chain: chain(), private_key: set.key && key() });
  }
}

const pems = (certificates: Certificate[]): string => certificates.map(({ der }) => armor("CERTIFICATE", der)).join("");

function requireKey({ key, leaf }: CertificateSet, format: Format): CanonicalKey {
  if (key?.canonical) return key.canonical;
  throw new Refusal(
    "key_missing",
    `format ${format} needs the private key of ${named(leaf)}, and the source has none. Add the key to the source.`,
  );
}
