// The copies of a secret in other regions.
import type { ReplicaRegionType, ReplicationStatusType } from "@aws-sdk/client-secrets-manager";
import { printable } from "../../model/text.ts";
import type { StoreWarning } from "../store.ts";

/** A KMS key serves one region. Only an alias or a multi-Region key can name its counterpart in another. */
function keyIn(region: string, kmsKeyId: string): string | undefined {
  if (!/(^|:)(alias\/|(key\/)?mrk-)/.test(kmsKeyId)) return undefined;
  return kmsKeyId.replace(/^(arn:[^:]+:kms):[^:]*:/, `$1:${region}:`);
}

export const replicaRegions = (locations?: string[], kmsKeyId?: string): ReplicaRegionType[] | undefined =>
  locations?.map((Region) => ({ Region, KmsKeyId: kmsKeyId && keyIn(Region, kmsKeyId) }));

/** For a secret that was just created: the replicas that could not be given the configured key. */
export function keyWarnings(locations: string[] = [], kmsKeyId?: string): StoreWarning[] {
  const without = locations.filter((region) => kmsKeyId && !keyIn(region, kmsKeyId));
  const fix = "name an alias or a multi-Region key, and add the replica again";
  return without.map((region) => ({
    code: "replica_failed",
    message: `the replica in ${region} is under the key aws/secretsmanager, as kmsKeyId is a key of one region; ${fix}`,
  }));
}

export function failedReplicas(replicas: ReplicationStatusType[] = []): StoreWarning[] {
  const fix = "check its KMS key, and that no other secret there has this name";
  return replicas
    .filter(({ Status }) => Status === "Failed")
    .map(({ Region = "" }) => ({
      code: "replica_failed",
      message: `the replica in ${printable(Region)} has failed, so readers there do not get this version; ${fix}`,
    }));
}
