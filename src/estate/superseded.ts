import { compareAge, isSelfSigned, isValidAt, namesOf, newestFirst } from "../canon/certificates.ts";
import { secretLabel } from "../config/references.ts";
import { groupBy } from "../model/group.ts";
import type { Certificate } from "../model/material.ts";
import { isoTime } from "../model/text.ts";
import type { Holding, Share } from "./holdings.ts";
import type { Secret } from "./secrets.ts";

interface Site {
  holding: Holding;
  leaf: Certificate;
  secret: Secret;
}

/** Adds the problem `superseded` to each set for which another secret holds a usable renewal. */
export function markSuperseded(holdings: Holding[], now: number): void {
  const sites = holdings.flatMap((holding): Site[] => {
    const { kind, certificate: leaf, isKeyAlone, shares } = holding;
    return kind === "certificate" && leaf && !isKeyAlone
      ? [{ holding, leaf, secret: (shares[0] as Share).secret }]
      : [];
  });
  const usable = sites
    .filter(
      ({ holding, leaf }) => isValidAt(leaf, now) && !holding.problems.some(({ code }) => code === "key_mismatch"),
    )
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
    const reason = `${where} holds a newer certificate for its names, from ${isoTime(renewal.leaf.notBefore)}.`;
    site.holding.problems.push({ code: "superseded", reason });
  }
}

/** Names are compared as they are written: a wildcard is no renewal of each certificate that it could replace. */
function findRenewal({ leaf, secret }: Site, newestFirst: Site[]): Site | undefined {
  for (const rival of newestFirst) {
    if (compareAge(rival.leaf, leaf) <= 0) return undefined;
    const names = new Set(namesOf(rival.leaf));
    const isStandIn = isSelfSigned(rival.leaf) && !isSelfSigned(leaf);
    if (rival.secret !== secret && !isStandIn && namesOf(leaf).every((name) => names.has(name))) return rival;
  }
  return undefined;
}
