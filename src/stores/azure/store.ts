import type { KeyVaultSecret, SecretProperties } from "@azure/keyvault-secrets";
import { Refusal, StoreError } from "../../model/errors.ts";
import type { Absent, Blocked, Present, Store, StoreContext, WriteResult } from "../store.ts";
import { outcomeOf } from "../transport/calls.ts";
import { instead, isFailure, mayNotCreate, raceUnchecked } from "../transport/failure.ts";
import { DELETED, DISABLED } from "./access.ts";
import { keyVault } from "./api.ts";
import type { AzureOptions } from "./definition.ts";

const MANAGED = "it belongs to a Key Vault certificate and is read-only; write to another name";

interface AzurePresent extends Present {
  properties: SecretProperties;
}

function present({ value = "", properties }: KeyVaultSecret): AzurePresent {
  const unwritable = properties.managed ? MANAGED : undefined;
  return { state: "present", version: properties.version ?? "", content: Buffer.from(value), unwritable, properties };
}

/** In whole seconds, which is all the order that Key Vault gives to versions. */
const created = ({ createdOn }: SecretProperties): number => Number(createdOn ?? 0);

function unlessStoreError(error: unknown): undefined {
  if (!(error instanceof StoreError)) throw error;
}

/** Key Vault has no compare-and-swap: a write looks again just before, and if shared looks afterwards for what it hid. */
export async function open(options: AzureOptions, { sleep }: StoreContext): Promise<Store> {
  const api = await keyVault(options, sleep);
  const versionsOf = (name: string) => api.versions(name).catch(instead([] as SecretProperties[], "missing"));

  /** A read can be stale where the list of versions is not. Only a shared write insists on the right to list. */
  const versionsIfAllowed = (name: string) => versionsOf(name).catch(instead([] as SecretProperties[], "denied"));

  async function readNewest(name: string): Promise<AzurePresent | Absent | Blocked> {
    try {
      return present(await api.get(name));
    } catch (error) {
      if (isFailure(error, "missing")) return { state: "absent" };
      if (isFailure(error, "blocked")) return { state: "blocked", reason: DISABLED };
      throw error;
    }
  }

  /** What became of a set, judged by the versions that arrived since `known`. `replied` is ours, if the reply came. */
  async function trace(
    name: string,
    known: SecretProperties[],
    value: string,
    replied?: SecretProperties,
  ): Promise<WriteResult> {
    const accounted = new Set([...known, replied].map((properties) => properties?.version));
    const arrivals = (await versionsOf(name)).filter(({ version }) => !accounted.has(version));
    const others: SecretProperties[] = [];
    let ours = replied;
    for (const arrival of arrivals.sort((a, b) => created(a) - created(b))) {
      const secret = await api.get(name, arrival.version).catch(instead(undefined, "blocked", "missing"));
      if (secret?.value !== value) others.push(arrival);
      else if (!replied) ours = arrival;
    }
    if (!ours) return { outcome: "unknown" };
    const second = created(ours);
    // Within one second, only a read can tell which version came last.
    const newest = others.some((other) => created(other) === second) ? (await api.get(name)).properties : undefined;
    const hidden = others
      .filter((other) => created(other) < second || (created(other) === second && other.version !== newest?.version))
      .map(({ version = "" }) => version);
    return { outcome: "written", version: ours.version ?? "", ...(hidden.length > 0 && { overtaken: hidden }) };
  }

  return {
    async read(name) {
      const newest = await readNewest(name);
      // A deleted secret answers like a missing one. Should this look fail, the set will tell.
      const deleted = newest.state === "absent" && (await api.getDeleted(name).catch(unlessStoreError));
      return deleted ? { state: "blocked", reason: DELETED } : newest;
    },

    async isSuperseded(name, snapshot) {
      const { properties } = snapshot as AzurePresent;
      return (await versionsIfAllowed(name)).some((other) => other.enabled && created(other) > created(properties));
    },

    async write(name, { content, base, shared, contentType }) {
      const over = base.state === "present" ? (base as AzurePresent).properties : undefined;
      if (!over && !options.create) throw mayNotCreate();
      if (base.unwritable) throw new Refusal("unstorable", base.unwritable);

      const known = shared ? await versionsOf(name) : await versionsIfAllowed(name);
      const newest = await readNewest(name);
      const atBase = newest.state === "present" ? newest.version === over?.version : newest.state === base.state;
      if (!atBase || known.some((other) => !over || created(other) > created(over))) return { outcome: "conflict" };

      const value = (content as Buffer).toString();
      // Tags belong to a version, so they have to be carried over.
      const tags = over ? over.tags : typeof options.create === "object" ? options.create.tags : undefined;
      let ours: SecretProperties | undefined;
      const result = await outcomeOf(
        api.set(name, value, { contentType, tags }).then(({ properties }) => {
          ours = properties;
          return { outcome: "written", version: properties.version ?? "" };
        }),
      );
      return shared && result.outcome !== "conflict" ? trace(name, known, value, ours).catch(raceUnchecked) : result;
    },

    async list(prefix) {
      const names = (await api.list()).map(({ name }) => name);
      return names.filter((name) => name.toLowerCase().startsWith(prefix.toLowerCase()));
    },

    async *history(name) {
      const newest = await readNewest(name);
      if (newest.state !== "present") return;
      const earlier = (await versionsOf(name)).filter(({ version }) => version !== newest.version);
      for (const { version, enabled } of earlier.sort((a, b) => created(b) - created(a))) {
        const secret = enabled !== false && (await api.get(name, version).catch(instead(false, "missing", "blocked")));
        if (secret) yield present(secret);
      }
    },

    close: async () => api.close(),
  };
}
