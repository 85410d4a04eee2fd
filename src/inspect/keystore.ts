import type { KeystoreEntry } from "../decode/context.ts";
import type { DecodeReport } from "../decode/decode.ts";
import { groupBy } from "../model/group.ts";
import type { Certificate, Material } from "../model/material.ts";
import { sha256 } from "../model/text.ts";

/** The entries of a PKCS#12 file or a Java keystore, as Java sees them. Of a locked one, those that show without its password. */
export interface KeystoreFacts {
  /** Of every entry that has one. The certificates of a key's chain are no entries, even if they have friendly names. */
  aliases: string[];
  keyAliases: string[];
  /** Counts the keys without an alias too. */
  keyCount: number;
  /** The certificates that are entries of their own, and that Java therefore trusts. */
  trusted: Certificate[];
  /** The aliases of those, by the certificate's hash. */
  trustedAliases: Map<string, string[]>;
  /** Secret keys, revocation lists and whatever else is no material. */
  otherCount: number;
}

export function keystoreOf({ forms, keystoreEntries }: DecodeReport, material: Material): KeystoreFacts | undefined {
  if (!forms.flat().some((form) => form === "pkcs12" || form === "jks")) return undefined;
  const ofKind = (kind: KeystoreEntry["kind"]) => keystoreEntries.filter((entry) => entry.kind === kind);
  const byHash = new Map(material.certificates.map((certificate) => [certificate.sha256, certificate]));
  const trustedByHash = groupBy(ofKind("trusted"), ({ certificate }) => (certificate ? [sha256(certificate)] : []));
  return {
    aliases: aliasesOf(keystoreEntries.filter(({ kind }) => kind !== "certificate")),
    keyAliases: aliasesOf(ofKind("key")),
    keyCount: ofKind("key").length,
    trusted: ofKind("trusted").flatMap(({ certificate }) => (certificate && byHash.get(sha256(certificate))) ?? []),
    trustedAliases: new Map([...trustedByHash].map(([hash, entries]) => [hash, aliasesOf(entries)])),
    otherCount: ofKind("other").length,
  };
}

const aliasesOf = (entries: KeystoreEntry[]): string[] => entries.flatMap(({ alias }) => alias ?? []);
