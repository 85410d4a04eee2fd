// Earlier versions. AWS has no call that deletes one: it drops those without a label, when it sees fit.
import { StoreError } from "../../model/errors.ts";
import type { Present, VersionInfo } from "../store.ts";
import { instead, notEarlier } from "../transport/failure.ts";
import { type Api, CURRENT, OUR_LABELS, PENDING, PREVIOUS, STAGED } from "./api.ts";
import { present } from "./snapshot.ts";

/** The labels of each version that has any. */
export type VersionLabels = Record<string, string[] | undefined>;

export interface LabelledVersion {
  version: string;
  writtenAt: number | undefined;
  labels: string[];
}

const isForeign = (label: string) => label !== CURRENT && label !== PREVIOUS && !label.startsWith(OUR_LABELS);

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
  // Of versions with one date, the one that is listed later counts as newer.
  return versions.reverse().sort((a, b) => (b.writtenAt ?? 0) - (a.writtenAt ?? 0));
}

export async function labelsOf(api: Api, name: string): Promise<VersionLabels> {
  return (await api.describe({ SecretId: name }).catch(instead(undefined, "missing")))?.VersionIdsToStages ?? {};
}

/** Whether the labels show that the version at this index was never current. */
function isStaged(versions: LabelledVersion[], index: number): boolean {
  const indexOf = (label: string) => versions.findIndex(({ labels }) => labels.includes(label));
  const [current, previous] = [indexOf(CURRENT), indexOf(PREVIOUS)];
  // A first version becomes current whatever its labels.
  if (index === current || index === previous || index === versions.length - 1) return false;
  if (index === indexOf(STAGED) || index === indexOf(PENDING)) return true;
  // After somebody has moved AWSCURRENT back, the order of the versions tells nothing.
  const wasMovedBack = previous !== -1 && previous < current;
  return !wasMovedBack && (index < current || index < previous);
}

export function describeVersions(versions: LabelledVersion[]): VersionInfo[] {
  const current = currentOf(versions);
  return versions.map(({ version, writtenAt, labels }, index) => ({
    isStaged: isStaged(versions, index),
    version,
    writtenAt,
    isCurrent: version === current?.version,
    isReadable: true,
    isRemovable: labels.length > 0 && !labels.includes(CURRENT),
    foreignLabels: labels.filter(isForeign),
  }));
}

export async function readVersion(api: Api, name: string, version: string): Promise<Present | undefined> {
  // AWS calls any other id invalid, rather than missing.
  if (version.length < 32 || version.length > 64) return undefined;
  return api.get({ SecretId: name, VersionId: version }).then(present, instead(undefined, "missing", "blocked"));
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
