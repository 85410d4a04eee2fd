import { compareAge, isSelfSigned, isValidAt, namesOf, newestFirst } from "../canon/certificates.ts";
import { secretLabel } from "../config/references.ts";
import { groupBy } from "../model/group.ts";
import type { Certificate } from "../model/material.ts";
import { isoTime } from "../model/text.ts";
import type { Secret } from "./secrets.ts";
import type { FoundSet, Location } from "./sets.ts";

interface Site {
  set: FoundSet;
  leaf: Certificate;
  secret: Secret;
}

/** Adds the problem `superseded` to each set for which another secret contains a usable renewal. */
export function markSuperseded(sets: FoundSet[], now: number): void {
  const sites = sets.flatMap((set): Site[] => {
    const { kind, certificate: leaf, isKeyAlone, locations } = set;
    return kind === "certificate" && leaf && !isKeyAlone
      ? [{ set, leaf, secret: (locations[0] as Location).secret }]
      : [];
  });
  const usable = sites
    .filter(({ set, leaf }) => isValidAt(leaf, now) && !set.problems.some(({ code }) => code === "key_mismatch"))
    .sort((a, b) => newestFirst(a.leaf, b.leaf));
  // A site may serve an RSA and an EC certificate side by side.
  const keysOf = (leaf: Certificate) => namesOf(leaf).map((name) => `${leaf.keyType} ${name}`);
  const byName = groupBy(usable, ({ leaf }) => keysOf(leaf));

  for (const site of sites) {
    // A renewal has all the names, so those that have the rarest one are the only ones to look at.
    const [rivals = []] = keysOf(site.leaf)
      .map((key) => byName.get(key) ?? [])
      .sort((a, b) => a.length - b.length);
    const renewal = findRenewal(site, rivals);
    if (!renewal) continue;
    const where = secretLabel(renewal.secret.reference);
    const reason = `${where} has a newer certificate for its names, from ${isoTime(renewal.leaf.notBefore)}.`;
    site.set.problems.push({ code: "superseded", reason });
  }
}

/** Names are compared as they are written: a wildcard is no renewal of each certificate that it could replace. */
function findRenewal({ leaf, secret }: Site, newestFirst: Site[]): Site | undefined {
  for (const rival of newestFirst) {
    if (compareAge(rival.leaf, leaf) <= 0) return undefined;
    const names = new Set(namesOf(rival.leaf));
    const isPlaceholder = isSelfSigned(rival.leaf) && !isSelfSigned(leaf);
    if (rival.secret !== secret && !isPlaceholder && namesOf(leaf).every((name) => names.has(name))) return rival;
  }
  return undefined;
}
