// Earlier versions. AWS has no call that deletes one: it drops those without a label, when it sees fit.
import { StoreError } from "../../model/errors.ts";
import type { Present, VersionInfo } from "../store.ts";
import { instead, notEarlier } from "../transport/failure.ts";
import { type Api, CURRENT, OUR_LABELS } from "./api.ts";
import { present } from "./snapshot.ts";

const PINNED = `${OUR_LABELS}PINNED`;

export interface LabelledVersion {
  version: string;
  writtenAt: number | undefined;
  labels: string[];
}

const isForeign = (label: string) => label !== CURRENT && label !== "AWSPREVIOUS" && !label.startsWith(OUR_LABELS);

export const currentOf = (versions: LabelledVersion[]) => versions.find(({ labels }) => labels.includes(CURRENT));

/** Newest first. */
export async function labelledVersions(api: Api, name: string): Promise<LabelledVersion[]> {
  const versions: LabelledVersion[] = [];
  let NextToken: string | undefined;
  do {
    const page = await api.listVersions({ SecretId: name, IncludeDeprecated: true, MaxResults: 100, NextToken });
    for (const { VersionId = "", CreatedDate, VersionStages = [] } of page.Versions ?? []) {
      versions.push({ version: VersionId, writtenAt: CreatedDate?.getTime(), labels: VersionStages });
    }
    NextToken = page.NextToken;
  } while (NextToken);
  // moto gives all versions one date, oldest first, and the sort keeps the order of ties.
  return versions.reverse().sort((a, b) => (b.writtenAt ?? 0) - (a.writtenAt ?? 0));
}

export function describeVersions(versions: LabelledVersion[]): VersionInfo[] {
  const current = currentOf(versions);
  return versions.map(({ version, writtenAt, labels }) => ({
    version,
    writtenAt,
    isCurrent: version === current?.version,
    isReadable: true,
    isRemovable: labels.length > 0 && !labels.includes(CURRENT),
    foreignLabels: labels.filter(isForeign),
  }));
}

async function getVersion(api: Api, name: string, version: string) {
  // AWS calls any other id invalid, rather than missing.
  if (version.length < 32 || version.length > 64) return undefined;
  return api.get({ SecretId: name, VersionId: version }).catch(instead(undefined, "missing", "blocked"));
}

export async function readVersion(api: Api, name: string, version: string): Promise<Present | undefined> {
  const value = await getVersion(api, name, version);
  return value && present(value);
}

/** Throws unless the version is one that we may take the labels off. */
export function checkRemovable({ labels }: LabelledVersion): void {
  if (labels.includes(CURRENT)) throw notEarlier();
  if (labels.some(isForeign)) throw new StoreError("that version has someone else's label; take it off first");
}

/** Takes a label off a version. One that has moved on meanwhile is off it too. */
export async function unlabel(api: Api, name: string, version: string, label: string): Promise<void> {
  await api
    .moveLabel({ SecretId: name, VersionStage: label, RemoveFromVersionId: version })
    .catch(instead(undefined, "conflict"));
}

/** A secret has one pin, so that pins never use up the 20 labels that it may have. */
export async function retainVersion(api: Api, name: string, version: string): Promise<void> {
  const value = await getVersion(api, name, version);
  if (!value || value.VersionStages?.includes(PINNED)) return;
  const pinned = await api.get({ SecretId: name, VersionStage: PINNED }).catch(instead(undefined, "missing"));
  await api.moveLabel({
    SecretId: name,
    VersionStage: PINNED,
    MoveToVersionId: version,
    RemoveFromVersionId: pinned?.VersionId,
  });
}
