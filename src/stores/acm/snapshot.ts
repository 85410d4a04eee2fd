import { X509Certificate } from "node:crypto";
import { isoTime, sha256 } from "../../model/text.ts";
import { dersIn, toFields } from "../certificates/content.ts";
import type { Tags } from "../certificates/tags.ts";
import type { Present } from "../store.ts";
import { instead } from "../transport/failure.ts";
import type { Api, Summary } from "./api.ts";
import { type Entry, isImported } from "./inventory.ts";

const NOT_IMPORTED = "ACM issued this certificate and renews it itself. Name an imported one, or a new one.";

export interface AcmPresent extends Present {
  id: string;
  tags: Tags;
}

/** ACM has no versions. The time of the import tells a rollback from the first time that its leaf was imported. */
export function versionOf(certificate: string | undefined, importedAt: Date | undefined): string {
  const hash = sha256(dersIn(certificate)[0] ?? "").slice(0, 8);
  return importedAt ? `${isoTime(Number(importedAt))}-${hash}` : hash;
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
