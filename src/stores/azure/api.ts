import { type KeyVaultSecret, SecretClient, type SetSecretOptions } from "@azure/keyvault-secrets";
import { permissionFor } from "../../permissions/table.ts";
import type { Sleep } from "../store.ts";
import { checkedName } from "../traits.ts";
import { caller, type Operation } from "../transport/calls.ts";
import { instead } from "../transport/failure.ts";
import { collect, explainAzure, keyVaultAccess } from "./access.ts";
import { type AzureOptions, azure } from "./definition.ts";

const READS = { calls: 4000, seconds: 10 };
const GET: Operation = { name: "Get Secret", permission: permissionFor("azure", "getSecret/action"), quota: READS };
const LIST: Operation = { name: "listing", permission: permissionFor("azure", "readMetadata/action"), quota: READS };
const GET_DELETED: Operation = { ...LIST, name: "Get Deleted Secret" };
const SET: Operation = {
  name: "Set Secret",
  permission: permissionFor("azure", "setSecret/action"),
  quota: { calls: 300, seconds: 10 },
  writes: true,
};

const UPDATE: Operation = {
  name: "Update Secret",
  permission: permissionFor("azure", "update/action"),
  quota: READS,
};

export type Api = Awaited<ReturnType<typeof keyVault>>;

/** The Key Vault calls that we make. A change always follows a read, so the SDK's first, bodiless request is never one. */
export async function keyVault(options: AzureOptions, sleep?: Sleep) {
  const call = caller({ timeoutSeconds: options.timeoutSeconds, explain: explainAzure, sleep });
  const { vaultUrl, credential, clientOptions, close } = await keyVaultAccess(options, call, LIST);
  const client = new SecretClient(vaultUrl, credential, clientOptions);

  const named = (name: string) => checkedName(azure, name);
  return {
    get: (name: string, version?: string): Promise<KeyVaultSecret> =>
      call(GET, (abortSignal) => client.getSecret(named(name), { version, abortSignal })),
    getDeleted: (name: string) =>
      call(GET_DELETED, (abortSignal) => client.getDeletedSecret(named(name), { abortSignal })),
    set: (name: string, value: string, settings: SetSecretOptions) =>
      call(SET, (abortSignal) => client.setSecret(named(name), value, { ...settings, abortSignal })),
    /** Changes a version in place. Sending it twice does no harm. */
    update: (name: string, version: string, changes: { enabled?: boolean; tags?: Record<string, string> }) =>
      call(UPDATE, (abortSignal) => client.updateSecretProperties(named(name), version, { ...changes, abortSignal })),
    list: () => collect(client.listPropertiesOfSecrets(), LIST),
    versions: (name: string) => collect(client.listPropertiesOfSecretVersions(named(name)), LIST),
    /** A vault without soft delete refuses the call. */
    listDeleted: () => collect(client.listDeletedSecrets(), LIST).catch(instead([], "missing", "rejected")),
    close,
  };
}
