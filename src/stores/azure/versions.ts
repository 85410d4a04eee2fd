// Earlier versions. Key Vault cannot delete one, only disable it.
import type { SecretProperties } from "@azure/keyvault-secrets";
import type { Present, VersionInfo } from "../store.ts";
import { instead, notEarlier } from "../transport/failure.ts";
import type { Api } from "./api.ts";
import { created, present, readNewest, versionsOf } from "./snapshot.ts";

/** Only a read tells which version of the last second is current. If it is stale or fails, any of them may be. */
function mayBeCurrent(versions: SecretProperties[], read: string | undefined): SecretProperties[] {
  const lastSecond = versions.filter((version) => created(version) === created(versions[0] ?? version));
  const confirmed = lastSecond.filter(({ version }) => version === read);
  return confirmed.length > 0 ? confirmed : lastSecond;
}

export async function listVersions(api: Api, name: string): Promise<VersionInfo[]> {
  const newest = await readNewest(api, name);
  const read = newest.state === "present" ? newest.version : undefined;
  const versions = await versionsOf(api, name);
  if (newest.state === "present" && !versions.some(({ version }) => version === read)) {
    // The list trails the read.
    versions.push(newest.properties);
    versions.sort((a, b) => created(b) - created(a));
  }
  const candidates = mayBeCurrent(versions, read);
  const earlier = versions.filter((version) => !candidates.includes(version));
  return [...candidates, ...earlier].map(({ version = "", createdOn, enabled = true }, index) => ({
    version,
    writtenAt: createdOn?.getTime(),
    isCurrent: index === 0,
    isReadable: enabled,
    isRemovable: enabled && index >= candidates.length && version !== read,
    foreignLabels: [],
  }));
}

const readIfEnabled = (api: Api, name: string, version: string): Promise<Present | undefined> =>
  api.get(name, version).then(present, instead(undefined, "missing", "blocked"));

/** For an id that someone typed. Other text would be another path: the empty one is the current version's. */
export const readVersion = async (api: Api, name: string, version: string): Promise<Present | undefined> =>
  /^[0-9a-f]{32}$/i.test(version) ? readIfEnabled(api, name, version) : undefined;

export async function disableVersion(api: Api, name: string, version: string): Promise<void> {
  const target = (await listVersions(api, name)).find((other) => other.version === version);
  if (target && !target.isCurrent && !target.isReadable) return;
  if (!target?.isRemovable) throw notEarlier();
  await api.update(name, version, { enabled: false });
  // A stale read can hide that this was the last version of its second. Unlike destroying, disabling can be undone.
  if ((await readNewest(api, name)).state === "blocked") {
    await api.update(name, version, { enabled: true });
    throw notEarlier();
  }
}
