// Key Vault gives a chain back only together with the key. So an import records what it sent in a tag: "1", which is
// the record's version, then the start of the SHA-256 hash of the leaf and of each issuer, separated by spaces.
import { sha256 } from "../../model/text.ts";

/** The field of the content that has the record. It is empty where an import by others left none. */
export const CHAIN_RECORD = "chain_record";

const VERSION = "1";
const HASH_DIGITS = 16;
/** A tag's value has 256 characters. */
const MOST_CERTIFICATES = 15;

const shortHash = (der: Buffer): string => sha256(der).slice(0, HASH_DIGITS);

/** Takes the leaf, then its chain. */
export const chainRecordOf = (certificates: Buffer[]): string =>
  [VERSION, ...certificates.slice(0, MOST_CERTIFICATES).map(shortHash)].join(" ");

/** The start of each issuer's hash. Undefined for the record of another leaf, which others may have carried over. */
export function recordedIssuers(record: string, leaf: Buffer): string[] | undefined {
  const [version, leafHash, ...issuers] = record.split(" ");
  return version === VERSION && leafHash === shortHash(leaf) ? issuers : undefined;
}
