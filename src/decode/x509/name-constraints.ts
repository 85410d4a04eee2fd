// Whether a CA may issue for a certificate's names (RFC 5280, section 4.2.1.10).
import { isIP } from "node:net";
import type { Certificate } from "../../model/material.ts";
import { type Element, TAG } from "../asn1/der.ts";
import { alternativeNamesOf, NAME_TAG, subtreesOf } from "./extensions.ts";
import { EMPTY_NAME, readName } from "./name.ts";

/** The names that a certificate has of one type, each as a test of whether it lies within a subtree. */
type Names = ((subtree: Element) => boolean)[];

export function permitsNamesOf(ca: Certificate, leaf: Certificate): boolean {
  const [permitted, excluded] = [subtreesOf(ca, TAG.context0), subtreesOf(ca, TAG.context1)];
  if (!permitted.length && !excluded.length) return true;
  // Go rejects a wildcard that covers an excluded host, whichever host is asked for.
  const wildcards = ofType(excluded, NAME_TAG.dns).map((host) => textOf(host).replace(/^[^.]+\./, "*."));
  if (leaf.names.some((name) => name.startsWith("*.") && wildcards.includes(name))) return false;
  return [...namesByType(leaf)].every(([type, names]) => {
    const [allowed, denied] = [ofType(permitted, type), ofType(excluded, type)];
    return names.every((isWithin) => !denied.some(isWithin) && (!allowed.length || allowed.some(isWithin)));
  });
}

const ofType = (names: Element[], type: number): Element[] => names.filter(({ tag }) => tag === type);

const textOf = ({ content }: Element): string => content.toString().toLowerCase();

function namesByType(leaf: Certificate): Map<number, Names> {
  const alternative = alternativeNamesOf(leaf);
  const texts = (type: number) => ofType(alternative, type).map(textOf);
  // With no alternative name, the common name stands for the host.
  const hosts = alternative.length
    ? texts(NAME_TAG.dns)
    : leaf.names.filter((one) => !/[:@\s]/.test(one) && !isIP(one));
  const subjects = leaf.subjectId === EMPTY_NAME ? [] : [leaf.subjectId];
  return new Map<number, Names>([
    [NAME_TAG.dns, hosts.map((host) => (subtree) => isInDomain(host, textOf(subtree)))],
    [NAME_TAG.ip, ofType(alternative, NAME_TAG.ip).map((address) => (subtree) => isInRange(address, subtree))],
    [NAME_TAG.email, texts(NAME_TAG.email).map((mailbox) => (subtree) => isMailboxOf(mailbox, textOf(subtree)))],
    [NAME_TAG.uri, texts(NAME_TAG.uri).map((uri) => (subtree) => isHost(hostOf(uri), textOf(subtree)))],
    [NAME_TAG.directory, subjects.map((id) => (subtree) => startsWithName(id, subtree))],
  ]);
}

const isInDomain = (host: string, domain: string): boolean =>
  domain === "" || host === domain || host.endsWith(domain.startsWith(".") ? domain : `.${domain}`);

/** For mail and URIs, only a constraint with a leading dot reaches subdomains. */
const isHost = (host: string, constraint: string): boolean =>
  constraint.startsWith(".") ? host.endsWith(constraint) : host === constraint;

const isMailboxOf = (mailbox: string, constraint: string): boolean =>
  constraint.includes("@") ? mailbox === constraint : isHost(mailbox.slice(mailbox.lastIndexOf("@") + 1), constraint);

const hostOf = (uri: string): string => (URL.canParse(uri) ? new URL(uri).hostname : "");

/** A range is an address and then its mask. */
function isInRange({ content: address }: Element, { content: range }: Element): boolean {
  const mask = range.subarray(address.length);
  const masked = (bytes: Buffer) => Buffer.from(mask.map((bits, index) => bits & (bytes[index] ?? 0)));
  return mask.length === address.length && masked(address).equals(masked(range));
}

function startsWithName(subjectId: string, subtree: Element): boolean {
  const start: unknown[] = JSON.parse(readName(subtree.child(0)).id);
  return JSON.stringify(JSON.parse(subjectId).slice(0, start.length)) === JSON.stringify(start);
}
