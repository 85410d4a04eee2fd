import type { Snapshot, Store, StoreContext, VersionInfo } from "../store.ts";
import { instead, isFailure } from "../transport/failure.ts";
import { acceptedMarks } from "./accepted.ts";
import { DELETED, NoVersion, secretsManager } from "./api.ts";
import { batchReader } from "./batch.ts";
import type { AwsOptions } from "./definition.ts";
import { isHoldLabel, readHold, rescueHold, writeHold } from "./hold.ts";
import { type AwsAbsent, readCurrent } from "./snapshot.ts";
import { checkRemovable, describeVersions, labelledVersions, readVersion, unlabel } from "./versions.ts";
import { baseOf, writeSecret } from "./write.ts";

export async function open(options: AwsOptions, { sleep }: StoreContext): Promise<Store> {
  const api = await secretsManager(options, sleep);

  async function read(name: string): Promise<Snapshot | AwsAbsent> {
    try {
      return await readCurrent(api, name);
    } catch (error) {
      if (isFailure(error, "missing")) return { state: "absent", exists: error instanceof NoVersion };
      if (isFailure(error, "blocked")) return { state: "blocked", reason: DELETED, isDeleted: true };
      throw error;
    }
  }

  return {
    read,
    write: (name, request) => writeSecret(api, options.create, name, request),

    async list(prefix, { withDeleted } = {}) {
      const names = new Set<string>();
      const Filters = prefix ? [{ Key: "name" as const, Values: [prefix] }] : undefined;
      let NextToken: string | undefined;
      do {
        const page = await api.list({ Filters, IncludePlannedDeletion: withDeleted, MaxResults: 100, NextToken });
        for (const { Name, DeletedDate } of page.SecretList ?? []) {
          if (Name?.startsWith(prefix) && (withDeleted || !DeletedDate)) names.add(Name);
        }
        NextToken = page.NextToken;
      } while (NextToken);
      return [...names];
    },

    changes: {
      peek: batchReader(api),

      /** AWS has no read that cannot be stale, so this is only a second opinion. */
      isSuperseded: async (name, { version }) => (await readCurrent(api, name)).version !== version,
    },

    versions: {
      list: (name) => labelledVersions(api, name).then(describeVersions, instead([] as VersionInfo[], "missing")),
      read: (name, version) => readVersion(api, name, version),
      baseOf,

      /** No call here names AWSCURRENT, so a version that becomes current meanwhile keeps that label. */
      async remove(name, version) {
        const versions = await labelledVersions(api, name);
        const target = versions.find((other) => other.version === version);
        if (!target) return;
        checkRemovable(target);
        await rescueHold(api, name, versions, target);
        for (const label of target.labels.filter((other) => !isHoldLabel(other))) {
          await unlabel(api, name, version, label);
        }
      },
    },

    marks: {
      readHold: (name) => readHold(api, name),
      writeHold: (name, mark) => writeHold(api, name, mark),
      accepted: acceptedMarks(api),
    },

    close: async () => api.close(),
  };
}
