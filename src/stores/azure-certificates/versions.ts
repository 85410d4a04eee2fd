// Earlier versions. Key Vault cannot delete one. Disabling it also disables the secret that has its key.
import type { CertificateProperties } from "@azure/keyvault-certificates";
import type { VersionInfo } from "../store.ts";
import { instead, notEarlier } from "../transport/failure.ts";
import type { Api } from "./api.ts";

const created = ({ createdOn }: CertificateProperties): number => Number(createdOn ?? 0);

/** Times have whole seconds, and a read can be stale. So a version is current only if no listed one is newer. */
export async function listVersions(api: Api, name: string): Promise<VersionInfo[]> {
  const read = (await api.get(name).catch(instead(undefined, "missing")))?.properties;
  if (!read) return [];
  const others = (await api.versions(name)).filter(({ version }) => version !== read.version);
  const versions = [read, ...others].sort((a, b) => created(b) - created(a));
  return versions.map((properties, index) => {
    const { version = "", enabled = true } = properties;
    const isEarlier = properties !== read && created(properties) <= created(read);
    const facts = { isCurrent: index === 0, isReadable: enabled, isRemovable: enabled && isEarlier };
    return { version, writtenAt: created(properties), ...facts, foreignLabels: [] };
  });
}

export async function disableVersion(api: Api, name: string, version: string): Promise<void> {
  const target = (await listVersions(api, name)).find((other) => other.version === version);
  if (target && !target.isCurrent && !target.isReadable) return;
  if (!target?.isRemovable) throw notEarlier();
  await api.update(name, version, { enabled: false });
  // A stale read can hide that this was the last version of its second.
  if ((await api.get(name)).properties.version === version) {
    await api.update(name, version, { enabled: true });
    throw notEarlier();
  }
}
