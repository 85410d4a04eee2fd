import { X509Certificate } from "node:crypto";
import { armor } from "../../decode/text/pem.ts";
import { isoTime, sha256 } from "../../model/text.ts";
import type { Tags } from "../certificates/content.ts";
import { dersIn, type PemSet, toFields } from "../certificates/content.ts";
import type { Present } from "../store.ts";
import { instead } from "../transport/failure.ts";
import type { Api, Summary } from "./api.ts";
import { type Entry, isImported } from "./inventory.ts";

const NOT_IMPORTED = "ACM issued this certificate and renews it itself. Name an imported one, or a new one.";

/**
 * ACM gives ten certificates a second. So that a pass need not ask for each, an import of ours leaves this tag: "1",
 * which is its layout, the time of that import in milliseconds, and the start of each certificate's SHA-256 hash.
 */
export const IMPORT_TAG = "certcanon:import";
const LONGEST_TAG = 256;

const shortHash = (der: Buffer): string => sha256(der).slice(0, 32);

export interface AcmPresent extends Present {
  id: string;
  tags: Tags;
}

/** ACM has no versions. The time of the import tells a rollback from the first time that its leaf was imported. */
export function versionOf(certificate: string | undefined, importedAt: Date | undefined): string {
  return versionFrom(sha256(dersIn(certificate)[0] ?? ""), importedAt);
}

const versionFrom = (hash: string, importedAt: Date | undefined): string =>
  (importedAt ? `${isoTime(Number(importedAt))}-` : "") + hash.slice(0, 8);

/** The value of the import's tag. Undefined where the summary is not that of this set's import. */
export function importRecord({ certificate, chain }: PemSet, summary: Summary): string | undefined {
  const record = ["1", Number(summary.ImportedAt), ...dersIn(certificate + chain).map(shortHash)].join(" ");
  return summary.ImportedAt && agree(summary, certificate) && record.length <= LONGEST_TAG ? record : undefined;
}

/** A snapshot from the import's tag alone. Undefined without one, or if somebody has imported since it was set. */
export function withoutContent(api: Api, entry: Entry): AcmPresent | undefined {
  const { summary, tags = {} } = entry;
  const [layout, time, ...hashes] = tags[IMPORT_TAG]?.split(" ") ?? [];
  if (layout !== "1" || Number(time) !== Number(summary.ImportedAt)) return undefined;
  const version = versionFrom(hashes[0] ?? "", summary.ImportedAt);
  const facts = { state: "present", version, id: summary.CertificateArn, tags, writtenAt: Number(time) } as const;

  async function complete(known: Buffer[]): Promise<AcmPresent> {
    const pems = new Map(known.map((der) => [shortHash(der), armor("CERTIFICATE", der)]));
    if (!hashes.every((hash) => pems.has(hash))) return readEntry(api, entry);
    const [certificate, ...chain] = hashes.map((hash) => pems.get(hash));
    return { ...facts, content: toFields({ certificate, chain: chain.join("") }) };
  }
  return { ...facts, content: new Map(), complete };
}

/** Reads a certificate whose tags are known, and keeps the result for as long as listings show no new import. */
export async function readEntry(api: Api, entry: Entry): Promise<AcmPresent> {
  const { summary, tags = {} } = entry;
  const id = summary.CertificateArn;
  const pems = await api.get(id).catch(instead({ certificate: undefined }, "blocked"));
  const snapshot: AcmPresent = {
    state: "present",
    version: versionOf(pems.certificate, summary.ImportedAt),
    content: toFields(pems),
    id,
    tags,
    writtenAt: summary.ImportedAt?.getTime(),
    unwritable: isImported(summary) ? undefined : NOT_IMPORTED,
  };
  const mayBeKept = entry.summary.ImportedAt !== undefined && agree(entry.summary, pems.certificate);
  entry.snapshot = mayBeKept ? snapshot : undefined;
  return snapshot;
}

/** Just after an import, either of the two calls may still show the certificate before it. */
function agree({ NotAfter }: Summary, certificate = ""): boolean {
  try {
    return NotAfter === undefined || Number(NotAfter) === Date.parse(new X509Certificate(certificate).validTo);
  } catch {
    return false;
  }
}
