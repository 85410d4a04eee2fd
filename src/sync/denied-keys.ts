import type { Canonical } from "../canon/canonical.ts";
import { named } from "../canon/certificates.ts";
import type { Sync } from "../config/sync.ts";
import { Refusal } from "../model/errors.ts";
import type { Certificate, Material } from "../model/material.ts";
import type { StoredValue } from "./destinations/driver.ts";

/** `denyKeys` names a key by its own hash, or by that of a certificate for it. */
export const isDenied = (one: { spkiSha256: string; sha256?: string }, denied: ReadonlySet<string>): boolean =>
  denied.has(one.spkiSha256) || (one.sha256 !== undefined && denied.has(one.sha256));

export const isDistrusted = ({ sha256 }: Certificate, { distrusted = [] }: Material): boolean =>
  distrusted.some((one) => one.sha256 === sha256);

/** Adds the key of each certificate that is named, so that this key is also known alone or in another certificate. */
export function withKeysOfCertificates(hashes: ReadonlySet<string>, certificates: Certificate[]): Set<string> {
  const listed = certificates.filter(({ sha256 }) => hashes.has(sha256));
  return new Set([...hashes, ...listed.map(({ spkiSha256 }) => spkiSha256)]);
}

/** Only what would be published counts, so a source may still contain the old files beside their replacements. */
export function whyDenied(canonical: Canonical, deniedKeys: ReadonlySet<string>): string | undefined {
  const denied = publishedParts(canonical).find((part) => isDenied(part, deniedKeys));
  if (!denied) return undefined;
  const isIssuer = canonical.kind === "certificate" && denied !== canonical.leaf;
  const fix = isIssuer
    ? "It is a CA of the chain: have the certificate issued by another CA, or correct the hash if you meant the leaf's"
    : "Deliver material with a new key";
  return `the key of ${named(denied)} is listed in \`denyKeys\` (${denied.spkiSha256}). ${fix}.`;
}

export function refuseDeniedKeys({ deniedKeys }: Sync, canonical: Canonical, { certificates }: Material): void {
  const reason = deniedKeys.size ? whyDenied(canonical, withKeysOfCertificates(deniedKeys, certificates)) : undefined;
  if (reason) throw new Refusal("key_denied", reason);
}

export function publishedParts(canonical: Canonical) {
  if (canonical.kind === "certificate") return [canonical.leaf, ...canonical.chain()];
  return canonical.kind === "bundle" ? canonical.certificates : [canonical.request];
}

export function hasDeniedKey({ deniedKeys }: Pick<Sync, "deniedKeys">, stored: StoredValue[]): boolean {
  return stored.some(({ material: { certificates, keys, requests } }) =>
    [...certificates, ...keys, ...requests].some((one) => isDenied(one, deniedKeys)),
  );
}
