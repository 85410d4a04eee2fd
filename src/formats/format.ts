import type { Bundle, CertificateSet, SigningRequest } from "../canon/canonical.ts";
import type { Layout } from "../model/layout.ts";
import type { Certificate, Material } from "../model/material.ts";

export type FormatName =
  | "json"
  | "certificate"
  | "chain"
  | "fullchain"
  | "private_key"
  | "combined"
  | "pfx"
  | "jks"
  | "der"
  | "pkcs7"
  | "root"
  | "bundle"
  | "truststore"
  | "csr";

/** Java encodes an alias in its own kind of UTF-8, which is the usual one for these characters. */
export const ALIAS = {
  pattern: /^[^\p{Cc}\p{Cs}\u{10000}-\u{10ffff}]{1,200}$/u,
  rule: "1 to 200 characters, with no control character or emoji",
};

export interface RenderOptions {
  includeRoot?: boolean;
  keyEncoding?: "pkcs8" | "traditional";
  /** Of a keystore. */
  password?: string;
  /** Makes a PEM key encrypted PKCS#8, whatever `keyEncoding` says. An empty one is none. */
  keyPassword?: string;
  /** The name of the key's entry in a keystore. */
  alias?: string;
  /** The names of a truststore's entries. By default each is its certificate's hash. */
  aliasesOf?(certificate: Certificate, bundle: Certificate[]): string[];
  encryption?: "3des" | "aes256";
  /** The key goes before the certificates. */
  keyFirst?: boolean;
}

/** The parts of a certificate set that a value contains. */
export interface Parts {
  leaf: boolean;
  chain: boolean;
  key: boolean;
  /** The root by itself, rather than as the end of a chain. */
  root?: boolean;
}

/** A stored value, as far as a format needs it to tell whether it is one of its own. */
export interface StoredMaterial {
  material: Material;
  leaf?: Certificate;
  hasKey: boolean;
  /** The sync writes the chain by itself somewhere. */
  hasSeparateChain(): boolean;
}

interface Rendering<Wanted> {
  /** These bytes never change once released: a change would replace every user's certificates. */
  render(wanted: Wanted, options: RenderOptions): Buffer;
  /** False for material that somebody must have put there for another purpose. */
  fits(stored: StoredMaterial): boolean;
}

export interface Packing {
  container: Layout["container"];
  /** It is stored as base64 wherever a store or a JSON field takes text alone. */
  isBinary: boolean;
  /** Readers take the first certificate and key that they meet, so their order is part of the meaning. */
  isOrdered: boolean;
  contentType: string;
  /** Java cannot use its key without a password. */
  keyNeedsPassword?: boolean;
  /** The name that the key's entry has without `alias`, if it has one. */
  defaultAlias?: string;
  /** The destination's options that only some formats take. */
  options: ("password" | "encryption" | "alias" | "keyFirst")[];
}

/** A format has one rendering for each kind of sync that it serves. */
export interface FormatDefinition extends Packing {
  /** What `normalize --out` calls it. */
  fileName: string;
  certificate?: Rendering<CertificateSet> & { parts: Parts; worksWithoutKey?: boolean };
  bundle?: Rendering<Bundle>;
  csr?: Rendering<SigningRequest>;
}

/** Java compares aliases without regard to case. */
export const includesAlias = (aliases: string[], alias: string): boolean =>
  aliases.some((one) => one.toLowerCase() === alias.toLowerCase());
