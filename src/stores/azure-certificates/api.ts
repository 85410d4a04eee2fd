import { CertificateClient, type KeyVaultCertificateWithPolicy } from "@azure/keyvault-certificates";
import { permissionFor } from "../../permissions/table.ts";
import { collect, explainAzure, keyVaultAccess } from "../azure/access.ts";
import type { PemSet, Tags } from "../certificates/content.ts";
import type { Sleep } from "../store.ts";
import { checkedName } from "../traits.ts";
import { caller, type Operation } from "../transport/calls.ts";
import { Failure, instead } from "../transport/failure.ts";
import { type AzureCertificatesOptions, azureCertificates } from "./definition.ts";
import { importBody } from "./import-body.ts";

const OTHER_CALLS = { calls: 4000, seconds: 11 };
const GET: Operation = {
  name: "Get Certificate",
  permission: permissionFor("azure-certificates", "read"),
  quota: OTHER_CALLS,
};
const GET_DELETED: Operation = { ...GET, name: "Get Deleted Certificate" };
const LIST: Operation = { ...GET, name: "listing" };
const UPDATE: Operation = {
  name: "Update Certificate",
  permission: permissionFor("azure-certificates", "update/action"),
  quota: OTHER_CALLS,
};
const IMPORT: Operation = {
  name: "Import Certificate",
  permission: permissionFor("azure-certificates", "import/action"),
  // The limit is for ten seconds. The eleventh is for calls that arrive late.
  quota: { calls: 300, seconds: 11 },
  writes: true,
};

export type Api = Awaited<ReturnType<typeof keyVaultCertificates>>;

/** The Key Vault calls that we make. None reads the secret with the key, and an import always follows a read. */
export async function keyVaultCertificates(options: AzureCertificatesOptions, sleep?: Sleep) {
  const call = caller({ timeoutSeconds: options.timeoutSeconds, explain, sleep });
  const { vaultUrl, credential, clientOptions, close } = await keyVaultAccess(options, call, LIST);
  const client = new CertificateClient(vaultUrl, credential, clientOptions);

  const named = (name: string) => checkedName(azureCertificates, name);
  return {
    get: (name: string) => call(GET, (abortSignal) => client.getCertificate(named(name), { abortSignal })),
    getDeleted: (name: string) =>
      call(GET_DELETED, (abortSignal) => client.getDeletedCertificate(named(name), { abortSignal })),

    /** Adds a version with the policy of the one that it replaces. */
    import(name: string, set: PemSet, tags: Tags, replaced?: KeyVaultCertificateWithPolicy) {
      const { file, options } = importBody(set, replaced?.policy);
      const settings = { ...options, tags, preserveCertificateOrder: replaced?.properties.preserveCertificateOrder };
      return call(IMPORT, (abortSignal) => client.importCertificate(named(name), file, { ...settings, abortSignal }));
    },

    update: (name: string, version: string, changes: { tags?: Tags; enabled?: boolean }) =>
      call(UPDATE, (abortSignal) =>
        client.updateCertificateProperties(named(name), version, { ...changes, abortSignal }),
      ),
    getVersion: (name: string, version: string) =>
      call(GET, (abortSignal) => client.getCertificateVersion(named(name), version, { abortSignal })),
    versions: (name: string) => collect(client.listPropertiesOfCertificateVersions(named(name)), LIST),
    list: () => collect(client.listPropertiesOfCertificates(), LIST),
    /** A vault without soft delete refuses the call. */
    listDeleted: () => collect(client.listDeletedCertificates(), LIST).catch(instead([], "missing", "rejected")),
    close,
  };
}

function explain(error: unknown, operation: Operation): Failure {
  const isBadRequest = (error as { statusCode?: number }).statusCode === 400;
  if (isBadRequest && operation === IMPORT) {
    return new Failure("rejected", "Key Vault refused the import (HTTP 400); check the certificate's policy and tags");
  }
  if (isBadRequest && operation === UPDATE) {
    return new Failure("rejected", "Key Vault refused the tags (HTTP 400); a certificate has room for 15");
  }
  return explainAzure(error, operation);
}
