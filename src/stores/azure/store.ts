import type { Store, StoreContext } from "../store.ts";
import { ignoreStoreError } from "../transport/failure.ts";
import { DELETED } from "./access.ts";
import { keyVault } from "./api.ts";
import type { AzureOptions } from "./definition.ts";
import { azureMarks } from "./marks.ts";
import { type AzurePresent, created, readNewest, versionsIfAllowed } from "./snapshot.ts";
import { disableVersion, listVersions, readVersion } from "./versions.ts";
import { writeSecret } from "./write.ts";

export async function open(options: AzureOptions, { sleep }: StoreContext): Promise<Store> {
  const api = await keyVault(options, sleep);

  return {
    async read(name) {
      const newest = await readNewest(api, name);
      if (newest.state !== "absent") return newest;
      // A deleted secret answers like a missing one. Should this look fail, the set will tell.
      const deleted = await api.getDeleted(name).catch(ignoreStoreError);
      return deleted ? { state: "blocked", reason: DELETED, isDeleted: true } : newest;
    },

    write: (name, request) => writeSecret(api, options.create, name, request),

    async list(prefix, { withDeleted } = {}) {
      const names = [...(await api.list()), ...(withDeleted ? await api.listDeleted() : [])].map(({ name }) => name);
      return names.filter((name) => name.toLowerCase().startsWith(prefix.toLowerCase()));
    },

    changes: {
      async isSuperseded(name, snapshot) {
        const { properties } = snapshot as AzurePresent;
        const versions = await versionsIfAllowed(api, name);
        return versions.some((other) => other.enabled && created(other) > created(properties));
      },
    },

    versions: {
      list: (name) => listVersions(api, name),
      read: (name, version) => readVersion(api, name, version),
      remove: (name, version) => disableVersion(api, name, version),
    },

    marks: azureMarks(api),

    close: async () => api.close(),
  };
}
