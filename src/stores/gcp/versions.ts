// Earlier versions. Numbers only count up, so a version that has a successor can never be the current one again.
import { StoreError } from "../../model/errors.ts";
import type { Present, Snapshot, VersionInfo } from "../store.ts";
import { versionNumber } from "../traits.ts";
import { instead, isFailure, notEarlier } from "../transport/failure.ts";
import { type Api, type Secret, UNUSABLE, type VersionState } from "./api.ts";

export async function readAt(api: Api, name: string, version: number | "latest"): Promise<Snapshot> {
  try {
    const { number, bytes } = await api.access(name, version);
    return { state: "present", version: `${number}`, content: bytes };
  } catch (error) {
    if (isFailure(error, "missing")) return { state: "absent" };
    if (isFailure(error, "blocked")) return { state: "blocked", reason: UNUSABLE };
    throw error;
  }
}

export async function readVersion(api: Api, name: string, version: string): Promise<Present | undefined> {
  const number = versionNumber(version);
  if (!number) return undefined;
  const snapshot = await readAt(api, name, number);
  return snapshot.state === "present" ? snapshot : undefined;
}

const isRemovable = ({ state, destroyAt }: VersionState) => state !== "DESTROYED" && destroyAt === undefined;

function foreignAliases(secret: Secret | undefined, number: number): string[] {
  const aliases = Object.entries(secret?.versionAliases ?? {});
  return aliases
    .filter(([alias, target]) => Number(target) === number && !alias.startsWith("certcanon-"))
    .map(([alias]) => alias);
}

/** The list can trail, and a sync's permissions do not include it. What it leaves out is found by number, with no date. */
export async function listVersions(api: Api, name: string): Promise<VersionInfo[]> {
  const versions = await api.versions(name).catch(instead([] as VersionState[], "missing", "denied"));
  versions.sort((a, b) => b.number - a.number);
  for (let number = (versions[0]?.number ?? 0) + 1; ; number++) {
    const { state } = await readAt(api, name, number);
    if (state === "absent") break;
    versions.unshift({
      number,
      state: state === "present" ? "ENABLED" : "DISABLED",
      createdAt: undefined,
      destroyAt: undefined,
    });
  }
  const secret = await api.get(name).catch(instead(undefined, "missing", "denied"));
  return versions.map((version, index) => ({
    version: `${version.number}`,
    writtenAt: version.createdAt,
    isCurrent: index === 0,
    isReadable: version.state === "ENABLED",
    destroyAt: version.state === "DESTROYED" ? undefined : version.destroyAt,
    isRemovable: index > 0 && isRemovable(version),
    foreignLabels: foreignAliases(secret, version.number),
  }));
}

/** Gives the time at which the version will be destroyed, if the secret delays that. */
export async function destroyVersion(api: Api, name: string, number: number): Promise<number | undefined> {
  if ((await readAt(api, name, number + 1)).state === "absent") throw notEarlier();
  // Someone may read this version by an alias, and nothing brings it back. So here the right to see aliases is needed.
  if (foreignAliases(await api.get(name), number).length > 0) {
    throw new StoreError("that version has someone else's alias; take it off first");
  }
  try {
    return (await api.destroy(name, number)).destroyAt;
  } catch (error) {
    if (!isFailure(error, "blocked")) throw error;
    // Another replica may have come first.
    const version = (await api.versions(name)).find((other) => other.number === number);
    if (!version || isRemovable(version)) throw error;
    return version.destroyAt;
  }
}
