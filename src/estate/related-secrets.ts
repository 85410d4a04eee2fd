// Finds the secrets that are parts of one set, such as a certificate in one and its key in another.
import { newestFirst } from "../canon/certificates.ts";
import type { Reference } from "../config/references.ts";
import { isKeyAlone } from "../inspect/survey.ts";
import { groupBy } from "../model/group.ts";
import type { Certificate } from "../model/material.ts";
import type { Secret } from "./secrets.ts";
import type { SyncIndex } from "./sync-index.ts";

const PART_WORD =
  /^(cert|certs|certificate|crt|cer|pem|der|pfx|p12|jks|keystore|key|privkey|privatekey|private|public|chain|fullchain|intermediates?|ca|bundle|pass|password|passphrase|pwd)$/;

/** What is left of a name without the words for a part: equal for `tls/shop.crt`, `tls/shop-key` and `tls/shop`. */
export function stemOf({ store, name }: Reference): string {
  const words = name.toLowerCase().split(/[^\p{L}\p{N}]+/u);
  return [store.name, ...words.filter((word) => !PART_WORD.test(word))].join(" ");
}

const certificatesOf = ({ values }: Secret) => values.flatMap(({ material }) => material.certificates);
const keysOf = ({ values }: Secret) => values.flatMap(({ material }) => material.keys);

/** Puts each secret in one group. A secret with both a certificate and a key is a group by itself, as is a service's. */
export function groupRelated(secrets: Secret[], syncIndex: SyncIndex): Secret[][] {
  const isWhole = (secret: Secret) =>
    secret.reference.store.traits.valueType === "certificate" ||
    secret.values.some(({ keystore }) => keystore) ||
    (secret.values.some(({ hasKey }) => hasKey) && !secret.values.every(isKeyAlone));
  // The parts that one sync writes are a set whatever their names are.
  const groupOf = ({ reference }: Secret) => {
    const [writer] = syncIndex.writersOf(reference);
    return writer ? `sync ${writer.name}` : `stem ${stemOf(reference)}`;
  };
  const parts = secrets.filter((secret) => !isWhole(secret));
  const groups = [...groupBy(parts, (secret) => [groupOf(secret)]).values()];
  const isFree = ({ reference }: Secret) => !syncIndex.writersOf(reference).length;
  moveKeysToTheirLeaves(groups.filter((related) => related.every(isFree)));
  return [...secrets.filter(isWhole).map((secret) => [secret]), ...groups.filter(({ length }) => length > 0)];
}

/** A key whose name matches no certificate's joins the newest certificate with that key that has no key beside it. */
function moveKeysToTheirLeaves(groups: Secret[][]): void {
  const hashes = (found: { spkiSha256: string }[]) => new Set(found.map(({ spkiSha256 }) => spkiSha256));
  const waiting = new Map<string, { related: Secret[]; leaf: Certificate }>();
  const strays: { related: Secret[]; secret: Secret }[] = [];
  for (const related of groups) {
    const certificates = related.flatMap(certificatesOf);
    const [certified, held] = [hashes(certificates), hashes(related.flatMap(keysOf))];
    for (const leaf of certificates.filter(({ isCa, spkiSha256 }) => !isCa && !held.has(spkiSha256))) {
      const rival = waiting.get(leaf.spkiSha256);
      if (!rival || newestFirst(leaf, rival.leaf) < 0) waiting.set(leaf.spkiSha256, { related, leaf });
    }
    for (const secret of related) {
      if (!keysOf(secret).some(({ spkiSha256 }) => certified.has(spkiSha256))) strays.push({ related, secret });
    }
  }
  for (const { related, secret } of strays) {
    const hash = keysOf(secret).find(({ spkiSha256 }) => waiting.has(spkiSha256))?.spkiSha256 ?? "";
    const owner = waiting.get(hash);
    if (!owner) continue;
    related.splice(related.indexOf(secret), 1);
    owner.related.push(secret);
    waiting.delete(hash);
  }
}
