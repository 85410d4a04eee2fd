import type { GetSecretValueResponse } from "@aws-sdk/client-secrets-manager";
import type { Absent, Present } from "../store.ts";
import type { Api } from "./api.ts";

export interface AwsPresent extends Present {
  arn: string | undefined;
  labels: string[];
}

export interface AwsAbsent extends Absent {
  /** The secret is known to be there, with no version: Terraform creates it so. */
  exists: boolean;
}

export function present(value: GetSecretValueResponse): AwsPresent {
  const { ARN, VersionId = "", VersionStages = [], CreatedDate, SecretString, SecretBinary } = value;
  return {
    state: "present",
    version: VersionId,
    content: SecretBinary ? Buffer.from(SecretBinary) : Buffer.from(SecretString ?? ""),
    isBinary: SecretBinary !== undefined,
    writtenAt: CreatedDate?.getTime(),
    // Our tokens are SHA-256 digests. The SDKs and the console make UUIDs.
    isOurs: /^[0-9a-f]{64}$/.test(VersionId),
    arn: ARN,
    labels: VersionStages,
  };
}

export const readCurrent = async (api: Api, name: string): Promise<AwsPresent> =>
  present(await api.get({ SecretId: name }));
