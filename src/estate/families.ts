// Finds the secrets that are parts of one set, such as a certificate in one and its key in another.
import { newestFirst } from "../canon/certificates.ts";
import type { Reference } from "../config/references.ts";
import { isKeyAlone } from "../inspect/survey.ts";
import { groupBy } from "../model/group.ts";
import type { Certificate } from "../model/material.ts";
import type { Claims } from "./claims.ts";
import type { Secret } from "./secrets.ts";

const PART_WORD =
  /^(cert|certs|certificate|crt|cer|pem|der|pfx|p12|jks|keystore|key|privkey|privatekey|private|public|chain|fullchain|intermediates?|ca|bundle|pass|password|passphrase|pwd)$/;

/** What is left of a name without the words for a part: equal for `tls/shop.crt`, `tls/shop-key` and `tls/shop`. */
export function stemOf({ store, name }: Reference): string {
  const words = name.toLowerCase().split(/[^\p{L}\p{N}]+/u);
  return [store.name, ...words.filter((word) => !PART_WORD.test(word))].join(" ");
}

const certificatesOf = ({ values }: Secret) => values.flatMap(({ material }) => material.certificates);
const keysOf = ({ values }: Secret) => values.flatMap(({ material }) => material.keys);

/** Each secret is in one family. One that has a certificate and a key needs no other, and neither does a service's. */
export function familiesOf(secrets: Secret[], claims: Claims): Secret[][] {
  const isWhole = (secret: Secret) =>
    secret.reference.store.traits.holds === "certificate" ||
    secret.values.some(({ keystore }) => keystore) ||
    (secret.values.some(({ hasKey }) => hasKey) && !secret.values.every(isKeyAlone));
  // The parts that one sync writes are a set whatever their names are.
  const familyOf = ({ reference }: Secret) => {
    const [writer] = claims.writersOf(reference);
    return writer ? `sync ${writer.name}` : `stem ${stemOf(reference)}`;
  };
  const parts = secrets.filter((secret) => !isWhole(secret));
  const families = [...groupBy(parts, (secret) => [familyOf(secret)]).values()];
  const isFree = ({ reference }: Secret) => !claims.writersOf(reference).length;
  moveKeysToTheirLeaves(families.filter((family) => family.every(isFree)));
  return [...secrets.filter(isWhole).map((secret) => [secret]), ...families.filter(({ length }) => length > 0)];
}

/** Where names tell nothing, a key goes to the newest certificate of its own that has no key beside it. */
function moveKeysToTheirLeaves(families: Secret[][]): void {
  const hashes = (found: { spkiSha256: string }[]) => new Set(found.map(({ spkiSha256 }) => spkiSha256));
  const waiting = new Map<string, { family: Secret[]; leaf: Certificate }>();
  const strays: { family: Secret[]; secret: Secret }[] = [];
  for (const family of families) {
    const certificates = family.flatMap(certificatesOf);
    const [certified, held] = [hashes(certificates), hashes(family.flatMap(keysOf))];
    for (const leaf of certificates.filter(({ isCa, spkiSha256 }) => !isCa && !held.has(spkiSha256))) {
      const rival = waiting.get(leaf.spkiSha256);
      if (!rival || newestFirst(leaf, rival.leaf) < 0) waiting.set(leaf.spkiSha256, { family, leaf });
    }
    for (const secret of family) {
      if (!keysOf(secret).some(({ spkiSha256 }) => certified.has(spkiSha256))) strays.push({ family, secret });
    }
  }
  for (const { family, secret } of strays) {
    const hash = keysOf(secret).find(({ spkiSha256 }) => waiting.has(spkiSha256))?.spkiSha256 ?? "";
    const owner = waiting.get(hash);
    if (!owner) continue;
    family.splice(family.indexOf(secret), 1);
    owner.family.push(secret);
    waiting.delete(hash);
  }
}
