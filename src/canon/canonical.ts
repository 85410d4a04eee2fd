import { Refusal } from "../model/errors.ts";
import type { Finding, FindingCode } from "../model/findings.ts";
import type { Kind } from "../model/kinds.ts";
import type { Certificate, Material, PrivateKey, Request } from "../model/material.ts";
import { DAY, listed } from "../model/text.ts";
import { compareHash, distinct, isSelfSigned, named } from "./certificates.ts";
import { buildChain } from "./chain.ts";
import { requireVerifiableIssuers } from "./issuers.ts";
import { type LeafOptions, pickLeaf } from "./leaf.ts";

export interface CertificateSet {
  kind: "certificate";
  leaf: Certificate;
  key?: PrivateKey;
  /** Where there is no key: something in the source that was not read, and may be the key. */
  unreadKey?: Finding;
  /** Throws `chain_incomplete` when the root is wanted and absent. */
  chain(includeRoot?: boolean): Certificate[];
  /** The self-signed root of the chain, if the source or `trust` has it. A self-signed leaf is its own. */
  readonly root?: Certificate;
  /** Both an RSA and an EC certificate could have been the leaf, and no `keyType` chose between them. */
  hasMixedKeyTypes: boolean;
  /** The chain reaches a root in `trust`. */
  isTrusted: boolean;
  /** Why newer leaves were passed over. */
  passedOver: Finding[];
}

export interface Bundle {
  kind: "bundle";
  certificates: Certificate[];
}

export interface SigningRequest {
  kind: "csr";
  request: Request;
}

/** What a source means, whatever its bytes were. */
export type Canonical = CertificateSet | Bundle | SigningRequest;

export interface CanonOptions extends LeafOptions {
  kind: Kind;
  trust?: Certificate[];
  dropExpired?: boolean;
}

export function canonicalize(material: Material, options: CanonOptions): Canonical {
  if (options.kind === "csr") return { kind: "csr", request: soleRequest(material) };
  if (!material.certificates.length) throw nothingFound("certificate", material);
  return options.kind === "bundle" ? bundle(material, options) : certificateSet(material, options);
}

const MAY_HIDE_KEY: FindingCode[] = ["key_skipped", "archive_skipped", "material_skipped"];

function certificateSet(material: Material, options: CanonOptions): CertificateSet {
  const { leaf, key, findings, hasMixedKeyTypes } = pickLeaf(material, options);
  if (key && !key.canonical) {
    throw new Refusal(
      "unsupported",
      `the private key in ${key.place} is ${key.keyAlgorithm}, which cannot be published. ` +
        "Have the certificate reissued for an RSA, EC or Ed25519 key.",
    );
  }
  const { certificates } = material;
  const { trust, now } = options;
  requireVerifiableIssuers(leaf, trust ? certificates.concat(trust) : certificates);
  // Built at once, because this is what refuses an untrusted source.
  const withoutRoot = buildChain(leaf, certificates, { trust, now });
  const chain = (includeRoot = false) =>
    includeRoot ? buildChain(leaf, certificates, { trust, now, includeRoot }) : withoutRoot;
  const set: CertificateSet = {
    kind: "certificate",
    leaf,
    key,
    unreadKey: key ? undefined : material.findings.find(({ code }) => MAY_HIDE_KEY.includes(code)),
    chain,
    hasMixedKeyTypes,
    isTrusted: Boolean(trust?.length),
    passedOver: findings,
  };
  // Few callers want the root, so it is searched for on demand.
  return Object.defineProperty(set, "root", { get: findRoot, enumerable: true });
}

function findRoot(this: CertificateSet): Certificate | undefined {
  if (isSelfSigned(this.leaf)) return this.leaf;
  try {
    return this.chain(true).at(-1);
  } catch (error) {
    if (error instanceof Refusal) return undefined;
    throw error;
  }
}

export const bundleOrder = (a: Certificate, b: Certificate): number => a.notBefore - b.notBefore || compareHash(a, b);

function bundle(material: Material, { dropExpired, now }: CanonOptions): Bundle {
  if (material.keys.length) {
    throw new Refusal(
      "unexpected_key",
      `${listed(material.keys.map(({ place }) => place))} contains a private key, and a bundle is public. ` +
        "Remove the key from the source, and treat it as exposed if others can read there.",
    );
  }
  const certificates = distinct(material.certificates)
    .filter(({ notAfter }) => !dropExpired || notAfter >= now - DAY)
    .sort(bundleOrder);
  if (certificates.length) return { kind: "bundle", certificates };
  throw new Refusal(
    "no_material",
    `every certificate has expired, ${listed(material.certificates.map(named))}, and a bundle is never empty. ` +
      "Add a valid one.",
  );
}

function soleRequest(material: Material): Request {
  const forged = material.requests.find(({ signatureValid }) => !signatureValid);
  if (forged) {
    throw new Refusal(
      "bad_signature",
      `the signature of the request in ${forged.place} does not verify, so it was altered or damaged. Create it again.`,
    );
  }
  // Copies that were only signed again mean the same. Sorting makes the choice independent of their order.
  const [request, ...others] = material.requests.toSorted((a, b) => a.der.compare(b.der));
  if (!request) throw nothingFound("certificate request", material);
  if (others.every(({ signedSha256 }) => signedSha256 === request.signedSha256)) return request;
  throw new Refusal(
    "ambiguous_leaf",
    `the source contains different requests: ${listed(material.requests.map(named))}. Leave only one.`,
  );
}

function nothingFound(wanted: string, material: Material): Refusal {
  const { certificates, distrusted = [], keys, requests, skipped, findings } = material;
  const found = [
    ...certificates.map(({ place }) => `a certificate in ${place}`),
    ...distrusted.map(({ place }) => `a distrusted certificate in ${place}`),
    ...keys.map(({ place }) => `a private key in ${place}`),
    ...requests.map(({ place }) => `a request in ${place}`),
    ...skipped.map((file) => `nothing in ${file}`),
  ];
  if (findings.some(({ code }) => code === "archive_skipped")) found.push("an archive of a kind that is not opened");
  return new Refusal(
    "no_material",
    `the source contains no ${wanted}: found ${listed(found) || "no file"}. Check what was delivered, and the \`kind\`.`,
  );
}
