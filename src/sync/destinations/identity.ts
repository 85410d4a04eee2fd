// Short names for what material means. Configs and stores keep them, so they never change: see docs/contributing/canonical-form.md.
import type { Bundle, Canonical, CertificateSet, SigningRequest } from "../../canon/canonical.ts";
import { type Destination, hasPart } from "../../config/sync.ts";
import { sha256 } from "../../model/text.ts";
import type { Hold } from "./driver.ts";

type Identified = Pick<CertificateSet, "kind" | "leaf"> | Bundle | SigningRequest;

/** A pin's identity: all that the destination has of the material, and nothing that it does not. */
export function pinIdentityOf(canonical: Canonical, destination: Destination): string {
  if (canonical.kind !== "certificate") return digest("certcanon pin 1", mainHashesOf(canonical));
  const lines: string[] = [];
  if (hasPart(destination, "leaf")) lines.push(`leaf ${canonical.leaf.sha256}`);
  if (hasPart(destination, "chain")) {
    // The root is left out even with `includeRoot`: a job that re-exports a chain without it has changed no meaning.
    for (const issuer of canonical.chain()) lines.push(`chain ${issuer.sha256}`);
  }
  if (hasPart(destination, "root") && canonical.root) lines.push(`root ${canonical.root.sha256}`);
  if (hasPart(destination, "key") && canonical.key) lines.push(`key ${canonical.key.spkiSha256}`);
  return digest("certcanon pin 1", lines);
}

/** Names a leaf, a bundle or a request in a hold, and in the note beside an accepted mark. */
export const materialId = (canonical: Identified): string =>
  digest("certcanon hold 1", mainHashesOf(canonical)).slice(0, 12);

/** As many as fit in the 170 characters that every store can keep. */
export const MOST_HELD = 12;

/** A rollback keeps at least this many of them, however many keys are recorded. */
const FEWEST_HELD = 8;

/**
 * Records that a certificate in `denyKeys` has this key. It is kept among a hold's ids, since every store can keep those
 * and every write reads them. No material has an id that starts with k.
 */
export const deniedKeyId = (certificateHash: string, keyHash: string): string =>
  `k${digest("certcanon denied key 1", [certificateHash, keyHash]).slice(0, 11)}`;

export const isDeniedKeyId = (id: string): boolean => id.startsWith("k");

/** The hold with which a rollback keeps these materials out. The first ones count, where there are too many. */
export function holdOf(ids: string[]): string {
  const held = [...new Set(ids)].filter((id) => !isDeniedKeyId(id));
  const ordered = new Set([...held.slice(0, FEWEST_HELD), ...ids.filter(isDeniedKeyId), ...held]);
  return ["v2", ...[...ordered].slice(0, MOST_HELD)].join("-");
}

/** What is to replace a destination's hold. The records of denied keys outlast it. */
export function nextHold(hold: Hold | undefined, ids: string[] = []): string | undefined {
  const all = [...ids, ...(hold?.state === "held" ? hold.ids.filter(isDeniedKeyId) : [])];
  return all.length ? holdOf(all) : undefined;
}

/** A hold of version 1 has one id, with more digits. */
export function heldIds(hold: string): string[] {
  const [version, ...ids] = hold.split("-");
  return version === "v1" || version === "v2" ? ids.map((id) => id.slice(0, 12)) : [];
}

/** Tells one sync's accepted mark from those of the other syncs of its secret. */
export const markPartOf = ({ slots }: Destination): string =>
  digest("certcanon part 1", slots.map(({ field = "" }) => field).sort()).slice(0, 8);

function mainHashesOf(canonical: Identified): string[] {
  switch (canonical.kind) {
    case "certificate":
      return [`leaf ${canonical.leaf.sha256}`];
    case "bundle":
      return canonical.certificates.map(({ sha256 }) => `certificate ${sha256}`).sort();
    case "csr":
      return [`request ${canonical.request.signedSha256}`];
  }
}

const digest = (heading: string, lines: string[]): string => sha256([heading, ...lines, ""].join("\n"));
