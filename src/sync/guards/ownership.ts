// The guards that keep a write from destroying what somebody else stored.
import type { Bundle } from "../../canon/canonical.ts";
import { compareAge, covers, isSelfSigned, namesOf } from "../../canon/certificates.ts";
import { leafCandidates } from "../../canon/leaf.ts";
import { label } from "../../config/references.ts";
import type { Destination } from "../../config/sync.ts";
import type { Certificate } from "../../model/material.ts";
import { counted, listed } from "../../model/text.ts";
import type { StoredValue } from "../destinations/driver.ts";
import type { Guard, Violation } from "./guard.ts";

const placeOf = ({ secret, sharesSecret }: Destination, { slot }: StoredValue): string =>
  label({ ...secret, field: sharesSecret ? slot.field : undefined });

export const replacesOwnValue: Guard = {
  scope: "destination",
  check: ({ canonical }, { destination, stored }) =>
    stored.flatMap((value): Violation[] => {
      const foreign = value.foreign ?? (canonical.kind === "bundle" ? whySiteRatherThanBundle(value, canonical) : "");
      if (!foreign) return [];
      const message = `${placeOf(destination, value)} holds ${foreign}, and a write would replace that. ${cureFor(value)}.`;
      return [{ code: "foreign_content", message }];
    }),
};

function cureFor({ refusal, fitting }: StoredValue): string {
  if (refusal === "bad_password") return "If its password has changed, list the old one under `passwords`";
  return fitting ? `If this is the right secret, ${fitting} would fit it` : "Check the secret's name and `format`";
}

/** A bundle may hold pinned leaves, but a leaf that is alone, or before its issuer, is a site's certificate. */
function whySiteRatherThanBundle({ material, isInPlace }: StoredValue, bundle: Bundle): string | undefined {
  const [site, ...rest] = material.certificates;
  if (isInPlace || !site || site.isCa || isSelfSigned(site)) return undefined;
  const isServed = !rest.length || rest.some(({ subjectId }) => subjectId === site.issuerId);
  if (!isServed || !bundle.certificates.every(({ isCa }) => isCa)) return undefined;
  return `the certificate of "${site.subject}" rather than a bundle`;
}

/** Canonical form has no place for a revocation list, DH parameters or a mark of distrust. */
export const keepsExtras: Guard = {
  scope: "destination",
  check: (_proposal, { destination, stored }) =>
    stored.flatMap((value): Violation[] => {
      const extras = value.foreignBlocks.map((label) => `a block of ${label}`);
      if (value.material.findings.some(({ code }) => code === "distrust_dropped")) extras.push("a mark of distrust");
      // Without a pin, a sync in place is how people have PEM cut out of the text that it came in.
      if (destination.pin && value.hasOtherText && !value.foreign) extras.push("other text");
      if (!extras.length) return [];
      const message = `${placeOf(destination, value)} also holds ${listed(extras)}, which canonical form has no place for. Move that elsewhere.`;
      return [{ code: value.isInPlace ? "would_lose_material" : "foreign_content", message }];
    }),
};

/** A secret that is repaired in place may be the only copy of the other leaves and keys in it. */
export const keepsOtherSites: Guard = {
  scope: "destination",
  check({ canonical, material, now }, { destination, stored }) {
    if (canonical.kind !== "certificate") return [];
    const { leaf } = canonical;
    return stored.flatMap((value): Violation[] => {
      if (!value.isInPlace) return [];
      const stillNeeded = leafCandidates(material).filter((other) => other.notAfter >= now && !replaces(leaf, other));
      const lost = stillNeeded.filter((other) => holdsCertificateOrKey(value, other, leaf));
      if (!lost.length) return [];
      const subjects = listed(lost.map(({ subject }) => `"${subject}"`));
      const message = `repairing ${placeOf(destination, value)} in place would drop ${subjects}, not yet expired, or its key. Move that elsewhere.`;
      return [{ code: "would_lose_material", message }];
    });
  },
};

const replaces = (leaf: Certificate, other: Certificate): boolean =>
  compareAge(other, leaf) <= 0 && namesOf(other).every((name) => covers(leaf, name));

function holdsCertificateOrKey({ material }: StoredValue, other: Certificate, keptLeaf: Certificate): boolean {
  if (material.certificates.some(({ sha256 }) => sha256 === other.sha256)) return true;
  const hasOwnKey = other.spkiSha256 !== keptLeaf.spkiSha256;
  return hasOwnKey && material.keys.some(({ spkiSha256 }) => spkiSha256 === other.spkiSha256);
}

/** A Java service may keep its trusted CAs, other keys and secret keys in the same keystore as its own key. */
export const keepsKeystoreEntries: Guard = {
  scope: "destination",
  check: ({ canonical }, { destination, stored }) =>
    stored.flatMap((value): Violation[] => {
      if (!value.keystore) return [];
      const { keyCount, trusted, otherCount } = value.keystore;
      const entries: string[] = [];
      if (keyCount > 1) entries.push(counted(keyCount, "private key"));
      // A bundle's certificates are such entries, and `keepsBundle` looks after those.
      if (trusted.length && canonical.kind !== "bundle") entries.push(counted(trusted.length, "trusted certificate"));
      if (otherCount) entries.push(`${counted(otherCount, "secret key")} or the like`);
      if (!entries.length) return [];
      const message =
        `${placeOf(destination, value)} is a keystore with ${entries.join(" and ")}, and a write would keep none of its ` +
        "other entries. Move those to a keystore of their own, or write to another secret.";
      return [{ code: "foreign_content", message }];
    }),
};
