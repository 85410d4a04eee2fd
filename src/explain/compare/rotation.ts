import type { Certificate, Request } from "../../model/material.ts";
import { isoTime, listed } from "../../model/text.ts";
import type { Sides } from "../plan/attributes.ts";
import type { Contents } from "../values/decoded.ts";

const MOST_NAMES = 10;

/** How the meaning of two values differs, leaving out the `ignored` certificates. Empty when it does not. */
export function describeRotation({ before, after }: Sides<Contents>, ignored: Set<string>): string[] {
  const counted = ({ certificates }: Contents) => certificates.filter(({ sha256 }) => !ignored.has(sha256));
  const certificates = exclusive(counted(before), counted(after), (each) => each.sha256);
  const keys = exclusive(before.keys, after.keys, (each) => each.spkiSha256);
  const requests = exclusive(before.requests, after.requests, (each) => each.signedSha256);
  return [
    ...describe(certificates, compareCertificates, ({ subject, serial }) => `"${subject}" (serial ${serial})`),
    ...describe(
      keys,
      (old, key) => [`new key: ${algorithms(old, key)}`],
      ({ keyAlgorithm }) => `a key (${keyAlgorithm})`,
    ),
    ...describe(requests, compareRequests, ({ subject }) => `a request for "${subject}"`),
  ];
}

/** What each side alone holds. */
export function exclusive<Item>(before: Item[], after: Item[], idOf: (item: Item) => string): Sides<Item[]> {
  const without = (items: Item[], others: Item[]) => {
    const seen = new Set(others.map(idOf));
    return items.filter((item) => !seen.has(idOf(item)) && seen.add(idOf(item)));
  };
  return { before: without(before, after), after: without(after, before) };
}

function describe<Item extends { spkiSha256: string; subject?: string; isCa?: boolean }>(
  { before, after }: Sides<Item[]>,
  compare: (old: Item, successor: Item) => string[],
  name: (item: Item) => string,
): string[] {
  const gone = new Set(before);
  const leaves = (items: Item[]) => items.filter(({ isCa }) => !isCa);
  const isOnlyLeaf = (item: Item) => !item.isCa && leaves(before).length === 1 && leaves(after).length === 1;
  const changes = after.flatMap((item) => {
    const old = [...gone].find((each) => each.subject === item.subject || (isOnlyLeaf(each) && isOnlyLeaf(item)));
    return old && gone.delete(old) ? compare(old, item) : [`adds ${name(item)}`];
  });
  return [...changes, ...[...gone].map((item) => `removes ${name(item)}`)];
}

const changed = (what: string, old: string, now: string) => (old === now ? [] : [`${what} ${old} -> ${now}`]);

const algorithms = (old: { keyAlgorithm: string }, now: { keyAlgorithm: string }) =>
  [...new Set([old.keyAlgorithm, now.keyAlgorithm])].join(" -> ");

const compareKeys = (old: Certificate | Request, now: Certificate | Request) =>
  old.spkiSha256 === now.spkiSha256 ? "same key" : `new key: ${algorithms(old, now)}`;

function compareCertificates(old: Certificate, now: Certificate): string[] {
  const names = exclusive(old.names, now.names, (name) => name);
  return [
    `new certificate for "${now.subject}"`,
    ...changed("subject", `"${old.subject}"`, `"${now.subject}"`),
    ...changed("serial", old.serial, now.serial),
    ...changed("valid from", isoTime(old.notBefore), isoTime(now.notBefore)),
    ...changed("expires", isoTime(old.notAfter), isoTime(now.notAfter)),
    ...(names.after.length ? [`names added: ${listed(names.after, MOST_NAMES)}`] : []),
    ...(names.before.length ? [`names removed: ${listed(names.before, MOST_NAMES)}`] : []),
    ...changed("issuer", `"${old.issuer}"`, `"${now.issuer}"`),
    compareKeys(old, now),
  ];
}

function compareRequests(old: Request, now: Request): string[] {
  const asksForMore = old.subject === now.subject && old.spkiSha256 === now.spkiSha256;
  return [
    `new request for "${now.subject}"`,
    ...changed("subject", `"${old.subject}"`, `"${now.subject}"`),
    ...(asksForMore ? ["other names, extensions or attributes"] : []),
    compareKeys(old, now),
  ];
}
