// Says how the certificates, keys and requests of two values differ.
import type { Certificate, PrivateKey, Request } from "../../model/material.ts";
import { isoTime, listed } from "../../model/text.ts";
import { difference, mapSides, type Sides } from "../collections.ts";
import type { DecodedValues } from "../values/decoded.ts";

const MOST_NAMES = 10;

/** Empty when the values mean the same. `ignored` contains the hashes of certificates that do not count. */
export function describeRotation(values: Sides<DecodedValues>, ignored: Set<string>): string[] {
  const certificates = mapSides(values, (side) => side.certificates.filter(({ sha256 }) => !ignored.has(sha256)));
  const keys = mapSides(values, (side) => side.keys);
  const requests = mapSides(values, (side) => side.requests);
  return [
    ...describeItems(certificates, CERTIFICATE),
    ...describeItems(keys, KEY),
    ...describeItems(requests, REQUEST),
  ];
}

interface Describer<Item> {
  /** Equal for items that mean the same. */
  idOf(item: Item): string;
  name(item: Item): string;
  compare(old: Item, successor: Item): string[];
}

/** Pairs each new item with the one that it replaces: that of the same subject, or else the only leaf. */
function describeItems<Item extends { spkiSha256: string; subject?: string; isCa?: boolean }>(
  items: Sides<Item[]>,
  { idOf, name, compare }: Describer<Item>,
): string[] {
  const { before, after } = difference(items, idOf);
  const isLeaf = ({ isCa }: Item) => !isCa;
  const hasOneLeafEach = before.filter(isLeaf).length === 1 && after.filter(isLeaf).length === 1;
  const replaces = (item: Item, old: Item) =>
    item.subject === old.subject || (hasOneLeafEach && isLeaf(item) && isLeaf(old));

  const removed = new Set(before);
  const details: string[] = [];
  for (const item of after) {
    const replaced = [...removed].find((old) => replaces(item, old));
    if (replaced) {
      removed.delete(replaced);
      details.push(...compare(replaced, item));
    } else {
      details.push(`adds ${name(item)}`);
    }
  }
  for (const item of removed) details.push(`removes ${name(item)}`);
  return details;
}

const ifChanged = (what: string, old: string, next: string): string[] =>
  old === next ? [] : [`${what} ${old} -> ${next}`];

function compareKeys(old: Certificate | Request | PrivateKey, next: typeof old): string {
  if (old.spkiSha256 === next.spkiSha256) return "same key";
  if (old.keyAlgorithm === next.keyAlgorithm) return `new key: ${next.keyAlgorithm}`;
  return `new key: ${old.keyAlgorithm} -> ${next.keyAlgorithm}`;
}

function compareNames(old: Certificate, next: Certificate): string[] {
  const { before: removed, after: added } = difference({ before: old.names, after: next.names }, (name) => name);
  const details: string[] = [];
  if (added.length > 0) details.push(`names added: ${listed(added, MOST_NAMES)}`);
  if (removed.length > 0) details.push(`names removed: ${listed(removed, MOST_NAMES)}`);
  return details;
}

const CERTIFICATE: Describer<Certificate> = {
  idOf: ({ sha256 }) => sha256,
  name: ({ subject, serial }) => `"${subject}" (serial ${serial})`,
  compare: (old, next) => [
    `new certificate for "${next.subject}"`,
    ...ifChanged("subject", `"${old.subject}"`, `"${next.subject}"`),
    ...ifChanged("serial", old.serial, next.serial),
    ...ifChanged("valid from", isoTime(old.notBefore), isoTime(next.notBefore)),
    ...ifChanged("expires", isoTime(old.notAfter), isoTime(next.notAfter)),
    ...compareNames(old, next),
    ...ifChanged("issuer", `"${old.issuer}"`, `"${next.issuer}"`),
    compareKeys(old, next),
  ],
};

const KEY: Describer<PrivateKey> = {
  idOf: ({ spkiSha256 }) => spkiSha256,
  name: ({ keyAlgorithm }) => `a key (${keyAlgorithm})`,
  compare: (old, next) => [compareKeys(old, next)],
};

const REQUEST: Describer<Request> = {
  idOf: ({ signedSha256 }) => signedSha256,
  name: ({ subject }) => `a request for "${subject}"`,
  compare(old, next) {
    const details = [`new request for "${next.subject}"`];
    if (old.subject !== next.subject) details.push(`subject "${old.subject}" -> "${next.subject}"`);
    else if (old.spkiSha256 === next.spkiSha256) details.push("other names, extensions or attributes");
    return [...details, compareKeys(old, next)];
  },
};
