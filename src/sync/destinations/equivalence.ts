import type { Canonical, CertificateSet } from "../../canon/canonical.ts";
import { distinct, isSelfSigned } from "../../canon/certificates.ts";
import { buildChain } from "../../canon/chain.ts";
import { Refusal } from "../../model/errors.ts";
import type { Certificate } from "../../model/material.ts";
import type { StoredValue } from "./driver.ts";

const hashes = (certificates: Certificate[]): string[] => certificates.map(({ sha256 }) => sha256);

/** Whether a stored value means what the wanted one does, whatever its bytes are. */
export function meansTheSame(value: StoredValue, wanted: Canonical, includeRoot = false): boolean {
  const { certificates, requests } = value.material;
  switch (wanted.kind) {
    case "csr":
      return (
        requests.length > 0 &&
        requests.every((one) => one.signatureValid && one.signedSha256 === wanted.request.signedSha256)
      );
    case "bundle":
      return hashes(distinct(certificates)).sort().join() === hashes(wanted.certificates).sort().join();
    case "certificate":
      return (
        hasLeaf(value, wanted) &&
        hasKey(value, wanted) &&
        hasChain(value, wanted, includeRoot) &&
        hasRoot(value, wanted)
      );
  }
}

const hasLeaf = ({ slot, leaf }: StoredValue, set: CertificateSet): boolean =>
  !slot.format.parts.leaf || leaf?.sha256 === set.leaf.sha256;

const hasRoot = ({ slot, material }: StoredValue, set: CertificateSet): boolean =>
  !slot.format.parts.root || hashes(distinct(material.certificates)).join() === set.root?.sha256;

function hasKey({ slot, material: { keys } }: StoredValue, { key }: CertificateSet): boolean {
  if (!slot.format.parts.key) return true;
  return key ? keys.some(({ spkiSha256 }) => spkiSha256 === key.spkiSha256) : keys.length === 0;
}

function hasChain(
  { slot, material: { certificates } }: StoredValue,
  set: CertificateSet,
  includeRoot: boolean,
): boolean {
  const { parts } = slot.format;
  if (!parts.chain) return true;
  const wanted = set.chain(includeRoot);
  // Last year's chain is not the empty chain, though neither leads anywhere from this leaf.
  if (!parts.leaf && !wanted.length) return certificates.every(isSelfSigned);
  try {
    return hashes(buildChain(set.leaf, certificates, { includeRoot })).join() === hashes(wanted).join();
  } catch (error) {
    if (error instanceof Refusal) return false;
    throw error;
  }
}

/** Java passes over a certificate in PKCS#12 that lacks its mark of trust. */
const isAllTrusted = ({ keystore, material }: StoredValue): boolean =>
  !keystore || distinct(keystore.trusted).length === distinct(material.certificates).length;

/** Whether the value's readers get from it what they would get from ours. */
export function isAdoptable(value: StoredValue, wanted: Canonical, includeRoot: boolean): boolean {
  const { slot, material, leaf, foreign, refusal, opensAsConfigured } = value;
  if (foreign || refusal || value.hasOldLayout || !opensAsConfigured || !meansTheSame(value, wanted, includeRoot))
    return false;
  if (wanted.kind !== "certificate") return !value.hasKey && isAllTrusted(value);
  if (!slot.format.isOrdered) return true;
  const key = slot.format.parts.key ? wanted.key : undefined;
  const isLeafFirst = !leaf || material.certificates[0] === leaf;
  return isLeafFirst && material.keys[0]?.spkiSha256 === key?.spkiSha256;
}
