import type { KeyVaultSecret, SecretProperties } from "@azure/keyvault-secrets";
import type { Absent, Blocked, Present } from "../store.ts";
import { instead, isFailure } from "../transport/failure.ts";
import { DISABLED } from "./access.ts";
import type { Api } from "./api.ts";

export const HOLD = "certcanon-hold";
const MANAGED = "it belongs to a Key Vault certificate and is read-only; write to another name";

export interface AzurePresent extends Present {
  properties: SecretProperties;
}

export function present({ value = "", properties }: KeyVaultSecret): AzurePresent {
  const unwritable = properties.managed ? MANAGED : undefined;
  const { version = "", createdOn } = properties;
  const writtenAt = createdOn?.getTime();
  const hasHold = properties.tags?.[HOLD] !== undefined || undefined;
  return { state: "present", version, content: Buffer.from(value), writtenAt, unwritable, hasHold, properties };
}

/** In whole seconds, which is all the order that Key Vault gives to versions. */
export const created = ({ createdOn }: SecretProperties): number => Number(createdOn ?? 0);

export async function readNewest(api: Api, name: string): Promise<AzurePresent | Absent | Blocked> {
  try {
    return present(await api.get(name));
  } catch (error) {
    if (isFailure(error, "missing")) return { state: "absent" };
    if (isFailure(error, "blocked")) return { state: "blocked", reason: DISABLED };
    throw error;
  }
}

/** Newest first, but in no order within one second. The list can show a version that a stale read misses. */
export async function versionsOf(api: Api, name: string): Promise<SecretProperties[]> {
  const versions = await api.versions(name).catch(instead([] as SecretProperties[], "missing"));
  return versions.sort((a, b) => created(b) - created(a));
}

/** For the looks that a sync can do without, when it has no right to list. */
export const versionsIfAllowed = (api: Api, name: string): Promise<SecretProperties[]> =>
  versionsOf(api, name).catch(instead([] as SecretProperties[], "denied"));
