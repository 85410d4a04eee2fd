import type { Canonical } from "../canon/canonical.ts";
import { named } from "../canon/certificates.ts";
import type { Sync } from "../config/sync.ts";
import { Refusal } from "../model/errors.ts";
import type { StoredValue } from "./destinations/driver.ts";

/** Only what would be published counts, so a source may still hold the old files beside their replacements. */
export function refuseDeniedKeys({ deniedKeys }: Sync, canonical: Canonical): void {
  const denied = deniedKeys.size
    ? publishedParts(canonical).find(({ spkiSha256 }) => deniedKeys.has(spkiSha256))
    : undefined;
  if (!denied) return;
  const isIssuer = canonical.kind === "certificate" && denied !== canonical.leaf;
  const cure = isIssuer
    ? "It is a CA of the chain: have the certificate issued by another CA, or correct the hash if you meant the leaf's"
    : "Deliver material with a new key";
  throw new Refusal(
    "key_denied",
    `the key of ${named(denied)} is listed in \`denyKeys\` (${denied.spkiSha256}). ${cure}.`,
  );
}

function publishedParts(canonical: Canonical) {
  if (canonical.kind === "certificate") return [canonical.leaf, ...canonical.chain()];
  return canonical.kind === "bundle" ? canonical.certificates : [canonical.request];
}

export function holdsDeniedKey({ deniedKeys }: Sync, stored: StoredValue[]): boolean {
  return stored.some(({ material: { certificates, keys, requests } }) =>
    [...certificates, ...keys, ...requests].some(({ spkiSha256 }) => deniedKeys.has(spkiSha256)),
  );
}
