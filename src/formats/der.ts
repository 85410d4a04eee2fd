// Certificates in DER: one by itself, or several in PKCS#7.
import { TAG } from "../decode/asn1/der.ts";
import { element, integer, oid, sequence } from "../decode/asn1/der-writer.ts";
import { OID } from "../decode/asn1/oids.ts";
import type { Certificate } from "../model/material.ts";
import type { FormatDefinition } from "./format.ts";
import { fitsBundle, leafAndChain } from "./parts.ts";

declare module "./format.ts" {
  interface FormatNames {
    der: true;
    pkcs7: true;
  }
}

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
