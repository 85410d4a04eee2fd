// The text formats: PEM, by itself or in JSON.
import { canIssue, distinct, isSelfSigned } from "../canon/certificates.ts";
import { armor } from "../decode/text/pem.ts";
import type { FormatDefinition, Packing } from "./format.ts";
import { certificatesPem, fitsBundle, keyPem, leafAndChain, requireKey } from "./parts.ts";

const PEM: Packing = {
  container: "pem",
  isBinary: false,
  isOrdered: true,
  contentType: "application/x-pem-file",
  options: [],
};

export const certificate: FormatDefinition = {
  ...PEM,
  fileName: "certificate.pem",
  certificate: {
    parts: { leaf: true, chain: false, key: false },
    render: ({ leaf }) => Buffer.from(certificatesPem([leaf])),
    fits({ material, leaf, hasSeparateChain }) {
      // Taking the issuers out of a stored value is safe only when the sync also writes them somewhere.
      const hasIssuers = material.certificates.some(({ isCa, sha256 }) => isCa && sha256 !== leaf?.sha256);
      return leaf !== undefined && (!hasIssuers || hasSeparateChain());
    },
  },
};

export const chain: FormatDefinition = {
  ...PEM,
  fileName: "chain.pem",
  certificate: {
    parts: { leaf: false, chain: true, key: false },
    render: (set, { includeRoot }) => Buffer.from(certificatesPem(set.chain(includeRoot))),
    fits({ material: { certificates }, hasKey }) {
      const onlyCas = certificates.every(canIssue);
      const isTrustBundle = certificates.length > 1 && certificates.every(isSelfSigned);
      return certificates.length > 0 && onlyCas && !isTrustBundle && !hasKey;
    },
  },
};

export const fullchain: FormatDefinition = {
  ...PEM,
  fileName: "fullchain.pem",
  certificate: {
    parts: { leaf: true, chain: true, key: false },
    render: (set, options) => Buffer.from(certificatesPem(leafAndChain(set, options))),
    fits: ({ leaf }) => leaf !== undefined,
  },
};

export const privateKey: FormatDefinition = {
  ...PEM,
  fileName: "private_key.pem",
  certificate: {
    parts: { leaf: false, chain: false, key: true },
    render: (set, options) => Buffer.from(keyPem(requireKey(set, "private_key"), options)),
    fits: ({ material, hasKey }) => hasKey && !material.certificates.length,
  },
};

export const combined: FormatDefinition = {
  ...PEM,
  options: ["keyFirst"],
  fileName: "combined.pem",
  certificate: {
    parts: { leaf: true, chain: true, key: true },
    render(set, options) {
      const certificates = certificatesPem(leafAndChain(set, options));
      const key = keyPem(requireKey(set, "combined"), options);
      return Buffer.from(options.keyFirst ? key + certificates : certificates + key);
    },
    // A stored value without a key may be public, and whoever can read it must not be handed the key.
    fits: ({ leaf, hasKey }) => leaf !== undefined && hasKey,
  },
};

export const root: FormatDefinition = {
  ...PEM,
  fileName: "root.pem",
  certificate: {
    parts: { leaf: false, chain: false, key: false, root: true },
    render(set) {
      // Where there is no root, asking for the whole chain gives the refusal that names the missing issuer.
      const root = set.root ? [set.root] : set.chain(true).slice(-1);
      return Buffer.from(certificatesPem(root));
    },
    // Several roots are somebody's trust bundle.
    fits: ({ material: { certificates }, hasKey }) =>
      distinct(certificates).length === 1 && certificates.every(isSelfSigned) && !hasKey,
  },
};

export const bundle: FormatDefinition = {
  ...PEM,
  fileName: "bundle.pem",
  bundle: {
    render: ({ certificates }) => Buffer.from(certificatesPem(certificates)),
    fits: fitsBundle,
  },
};

export const csr: FormatDefinition = {
  ...PEM,
  fileName: "csr.pem",
  csr: {
    render: ({ request }) => Buffer.from(armor("CERTIFICATE REQUEST", request.der)),
    fits: ({ material }) => material.requests.length > 0 && !material.certificates.length,
  },
};

export const json: FormatDefinition = {
  container: "json",
  isBinary: false,
  isOrdered: true,
  contentType: "application/json",
  options: [],
  fileName: "certificate.json",
  certificate: {
    parts: { leaf: true, chain: true, key: true },
    worksWithoutKey: true,
    render(set, options) {
      const value = {
        certificate: certificatesPem([set.leaf]),
        chain: certificatesPem(set.chain(options.includeRoot)),
        private_key: (set.key ?? set.unreadKey) && keyPem(requireKey(set, "json"), options),
      };
      return Buffer.from(JSON.stringify(value));
    },
    fits: ({ leaf }) => leaf !== undefined,
  },
};
