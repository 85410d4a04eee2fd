import type { GetSecretValueResponse } from "@aws-sdk/client-secrets-manager";
import type { Absent, Present } from "../store.ts";
import { type Api, CURRENT } from "./api.ts";

export interface AwsPresent extends Present {
  arn: string | undefined;
}

export interface AwsAbsent extends Absent {
  /** The secret is known to be there, with no version: Terraform creates it so. */
  exists: boolean;
}

export function present({ ARN, VersionId = "", SecretString, SecretBinary }: GetSecretValueResponse): AwsPresent {
  const content = SecretBinary ? Buffer.from(SecretBinary) : Buffer.from(SecretString ?? "");
  return { state: "present", version: VersionId, content, arn: ARN, isBinary: SecretBinary !== undefined };
}

/**
 * AWS gives the current version unasked, so this is one call. moto gives the last that was put as current, which has
 * lost the label after a move; asked by label at once, it would miss a put that followed the move.
 */
export async function readCurrent(api: Api, name: string): Promise<AwsPresent> {
  const value = await api.get({ SecretId: name });
  return present(isCurrent(value) ? value : await api.get({ SecretId: name, VersionStage: CURRENT }));
}

export const isCurrent = ({ VersionStages }: GetSecretValueResponse): boolean =>
  VersionStages?.includes(CURRENT) ?? true;
