// The binary formats: DER, PKCS#7, and the keystores.
import { TAG } from "../decode/asn1/der.ts";
import { element, integer, oid, sequence } from "../decode/asn1/der-writer.ts";
import { OID } from "../decode/asn1/oids.ts";
import type { Certificate } from "../model/material.ts";
import type { FormatDefinition } from "./format.ts";
import { keyEntry, trustedEntry, writeJks } from "./jks-writer.ts";
import { fitsBundle, hashAsAlias, leafAndChain, requireKey } from "./parts.ts";
import { writePfx, writeTruststore } from "./pkcs12-writer.ts";

export const der: FormatDefinition = {
  container: "der",
  isBinary: true,
  isOrdered: true,
  contentType: "application/pkix-cert",
  options: [],
  fileName: "certificate.der",
  certificate: {
    parts: { leaf: true, chain: false, key: false },
    render: ({ leaf }) => leaf.der,
    fits: ({ leaf, material }) => leaf !== undefined && material.certificates.length === 1,
  },
};

export const pkcs7: FormatDefinition = {
  container: "pkcs7",
  isBinary: true,
  isOrdered: false,
  contentType: "application/pkcs7-mime",
  options: [],
  fileName: "certificates.p7b",
  certificate: {
    parts: { leaf: true, chain: true, key: false },
    render: (set, options) => writePkcs7(leafAndChain(set, options)),
    fits: ({ leaf }) => leaf !== undefined,
  },
  bundle: {
    render: ({ certificates }) => writePkcs7(certificates),
    fits: fitsBundle,
  },
};

/** SignedData with no content and no signer. The certificates keep their order, as they do when OpenSSL writes them. */
function writePkcs7(certificates: Certificate[]): Buffer {
  const none = element(TAG.set);
  const list = element(TAG.context0, Buffer.concat(certificates.map(({ der }) => der)));
  const signedData = sequence(integer(1), none, sequence(oid(OID.data)), list, none);
  return sequence(oid(OID.signedData), element(TAG.context0, signedData));
}

export const pfx: FormatDefinition = {
  container: "pkcs12",
  isBinary: true,
  isOrdered: false,
  contentType: "application/x-pkcs12",
  options: ["password", "encryption", "alias"],
  fileName: "certificate.pfx",
  certificate: {
    parts: { leaf: true, chain: true, key: true },
    render: (set, options) =>
      writePfx({
        certificates: leafAndChain(set, options).map(({ der }) => der),
        pkcs8: requireKey(set, "pfx").pkcs8,
        password: options.password ?? "",
        encryption: options.encryption ?? "3des",
        alias: options.alias,
      }),
    fits: ({ leaf }) => leaf !== undefined,
  },
};

export const truststore: FormatDefinition = {
  container: "pkcs12",
  isBinary: true,
  isOrdered: false,
  contentType: "application/x-pkcs12",
  options: ["password", "encryption"],
  fileName: "truststore.p12",
  bundle: {
    render: ({ certificates }, { password = "", encryption = "3des", aliasesOf }) =>
      writeTruststore(certificates, { password, encryption }, aliasesOf),
    fits: fitsBundle,
  },
};

const DEFAULT_ALIAS = "certificate";

export const jks: FormatDefinition = {
  container: "jks",
  isBinary: true,
  isOrdered: false,
  contentType: "application/x-java-keystore",
  options: ["password", "alias"],
  keyNeedsPassword: true,
  defaultAlias: DEFAULT_ALIAS,
  fileName: "keystore.jks",
  certificate: {
    parts: { leaf: true, chain: true, key: true },
    render(set, { alias = DEFAULT_ALIAS, password = "", includeRoot }) {
      const { pkcs8 } = requireKey(set, "jks");
      return writeJks([keyEntry(alias, pkcs8, password, set.leaf, set.chain(includeRoot))], password);
    },
    // A keystore without a key is a truststore, and whoever can read it must not be handed one.
    fits: ({ leaf, hasKey }) => leaf !== undefined && hasKey,
  },
  bundle: {
    render({ certificates }, { password = "", aliasesOf = hashAsAlias }) {
      const entries = certificates.flatMap((one) =>
        aliasesOf(one, certificates).map((alias) => trustedEntry(alias, one)),
      );
      return writeJks(entries, password);
    },
    fits: fitsBundle,
  },
};
