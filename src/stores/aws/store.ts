import type { SecretVersionsListEntry } from "@aws-sdk/client-secrets-manager";
import { StoreError } from "../../model/errors.ts";
import type { Snapshot, Store, StoreContext } from "../store.ts";
import { instead, isFailure } from "../transport/failure.ts";
import { CURRENT, DELETED, NoVersion, secretsManager } from "./api.ts";
import type { AwsOptions } from "./definition.ts";
import { type AwsAbsent, isCurrent, present, readCurrent } from "./snapshot.ts";
import { writeSecret } from "./write.ts";

const BATCH_SIZE = 20;
const BATCH_DENIED_MS = 10 * 60_000;

export async function open(options: AwsOptions, { sleep }: StoreContext): Promise<Store> {
  const api = await secretsManager(options, sleep);
  let batchDeniedUntil = 0;

  async function read(name: string): Promise<Snapshot | AwsAbsent> {
    try {
      return await readCurrent(api, name);
    } catch (error) {
      if (isFailure(error, "missing")) return { state: "absent", exists: error instanceof NoVersion };
      if (isFailure(error, "blocked")) return { state: "blocked", reason: DELETED };
      throw error;
    }
  }

  /** What fails here is left out, and the direct read that follows reports it. */
  async function peekBatch(names: string[], into: Map<string, Snapshot>): Promise<void> {
    try {
      const { SecretValues = [], Errors = [] } = await api.batchGet({ SecretIdList: names });
      for (const value of SecretValues) {
        const name = names.find((asked) => asked === value.Name || asked === value.ARN);
        if (name && isCurrent(value)) into.set(name, present(value));
      }
      for (const { SecretId, ErrorCode } of Errors) {
        if (SecretId && ErrorCode === "ResourceNotFoundException") into.set(SecretId, { state: "absent" });
      }
    } catch (error) {
      if (!(error instanceof StoreError)) throw error;
      if (isFailure(error, "denied")) batchDeniedUntil = performance.now() + BATCH_DENIED_MS;
    }
  }

  async function versionsNewestFirst(name: string): Promise<SecretVersionsListEntry[]> {
    const versions: SecretVersionsListEntry[] = [];
    let NextToken: string | undefined;
    do {
      const page = await api.listVersions({ SecretId: name, IncludeDeprecated: true, MaxResults: 100, NextToken });
      versions.push(...(page.Versions ?? []));
      NextToken = page.NextToken;
    } while (NextToken);
    return versions.reverse().sort((a, b) => Number(b.CreatedDate) - Number(a.CreatedDate));
  }

  return {
    read,
    write: (name, request) => writeSecret(api, options.create, name, request),

    /** AWS has no read that cannot be stale, so this is only a second opinion. */
    isSuperseded: async (name, { version }) => (await readCurrent(api, name)).version !== version,

    async peek(names) {
      const found = new Map<string, Snapshot>();
      if (performance.now() < batchDeniedUntil) return found;
      const distinct = [...new Set(names)];
      const batches = Array.from({ length: Math.ceil(distinct.length / BATCH_SIZE) }, (_, index) =>
        distinct.slice(index * BATCH_SIZE, (index + 1) * BATCH_SIZE),
      );
      await Promise.all(batches.map((batch) => peekBatch(batch, found)));
      return found;
    },

    async list(prefix) {
      const names = new Set<string>();
      const Filters = prefix ? [{ Key: "name" as const, Values: [prefix] }] : undefined;
      let NextToken: string | undefined;
      do {
        const page = await api.list({ Filters, MaxResults: 100, NextToken });
        for (const { Name, DeletedDate } of page.SecretList ?? []) {
          if (Name?.startsWith(prefix) && !DeletedDate) names.add(Name);
        }
        NextToken = page.NextToken;
      } while (NextToken);
      return [...names];
    },

    async *history(name) {
      if ((await read(name)).state !== "present") return;
      const versions = await versionsNewestFirst(name);
      // One that is newer than the current version lost a race, awaits rotation or was rolled back by hand.
      const current = versions.findIndex(({ VersionStages }) => VersionStages?.includes(CURRENT));
      for (const { VersionId } of versions.slice(current + 1)) {
        const value = await api.get({ SecretId: name, VersionId }).catch(instead(undefined, "missing"));
        if (value) yield present(value);
      }
    },

    close: async () => api.close(),
  };
}
