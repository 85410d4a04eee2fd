// Key Vault gives a chain back only together with the key. So an import records what it sent in a tag: "1", which is
// the record's version, then the start of the SHA-256 hash of the leaf and of each issuer, separated by spaces.
// A root's hash has "root:" before it.
import { X509Certificate } from "node:crypto";
import { sha256 } from "../../model/text.ts";

/** The field of the content that has the record. It is empty where an import by others left none. */
export const CHAIN_RECORD = "chain_record";

const VERSION = "1";
const ROOT = "root:";
const HASH_DIGITS = 16;
/** A tag's value has 256 characters. */
const MOST_ISSUERS = 13;

const shortHash = (der: Buffer): string => sha256(der).slice(0, HASH_DIGITS);

function isRoot(der: Buffer): boolean {
  const certificate = new X509Certificate(der);
  return certificate.subject === certificate.issuer && certificate.verify(certificate.publicKey);
}

/** Takes the leaf, then its chain. */
export function chainRecordOf(certificates: Buffer[]): string {
  const entries = certificates
    .slice(0, 1 + MOST_ISSUERS)
    .map((der, index) => (index > 0 && isRoot(der) ? ROOT + shortHash(der) : shortHash(der)));
  return [VERSION, ...entries].join(" ");
}

/** The start of each intermediate's hash. Undefined for another leaf's record, which others may have carried over. */
export function recordedIssuers(record: string, leaf: Buffer): string[] | undefined {
  const [version, leafHash, ...issuers] = record.split(" ");
  if (version !== VERSION || leafHash !== shortHash(leaf)) return undefined;
  return issuers.filter((issuer) => !issuer.startsWith(ROOT));
}
