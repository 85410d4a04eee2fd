import * as sdk from "@aws-sdk/client-secrets-manager";
import { permissionFor } from "../../permissions/table.ts";
import type { Sleep } from "../store.ts";
import { caller, type Operation, type Quota } from "../transport/calls.ts";
import { Failure } from "../transport/failure.ts";
import { type AwsError, clientConfig, explainAws } from "./access.ts";
import type { AwsOptions } from "./definition.ts";

export const CURRENT = "AWSCURRENT";
export const PREVIOUS = "AWSPREVIOUS";
/** It belongs to rotation functions. */
export const PENDING = "AWSPENDING";
/** Every label of ours starts so. */
export const OUR_LABELS = "CERTCANON_";
/** Our own label for a version that is not current yet. */
export const STAGED = `${OUR_LABELS}STAGED`;
export const DELETED = "is scheduled for deletion; restore it, or take it out of the config";

/** The secret exists, but no version of it is current. */
export class NoVersion extends Failure {}

/** The name, or the token of a version, already stands for another value. */
export class TokenTaken extends Failure {}

export type Api = Awaited<ReturnType<typeof secretsManager>>;

const perSecond = (calls: number): Quota => ({ calls, seconds: 1 });
const VERSION_WRITES = perSecond(50);

/** The Secrets Manager calls that we make, each under its own quota. */
export async function secretsManager(options: AwsOptions, sleep?: Sleep) {
  const client = new sdk.SecretsManager(await clientConfig(options));
  const call = caller({ timeoutSeconds: options.timeoutSeconds, explain, sleep });

  function define<Input, Output>(
    name: Parameters<typeof permissionFor<"aws">>[1],
    send: (input: Input, options: { abortSignal: AbortSignal }) => Promise<Output>,
    { also = "", ...limits }: Pick<Operation, "quota" | "writes"> & { also?: string },
  ) {
    const operation = { name, permission: permissionFor("aws", name) + also, ...limits };
    return (input: Input) => call(operation, (abortSignal) => send(input, { abortSignal }));
  }

  const { tags, locations } = typeof options.create === "object" ? options.create : {};
  const toCreate =
    (tags ? `, ${permissionFor("aws", "TagResource")}` : "") +
    (locations ? `, ${permissionFor("aws", "ReplicateSecretToRegions")}` : "");
  return {
    get: define("GetSecretValue", (input: sdk.GetSecretValueRequest, http) => client.getSecretValue(input, http), {
      quota: perSecond(10_000),
    }),
    batchGet: define(
      "BatchGetSecretValue",
      (input: sdk.BatchGetSecretValueRequest, http) => client.batchGetSecretValue(input, http),
      { quota: perSecond(100) },
    ),
    describe: define(
      "DescribeSecret",
      (input: sdk.DescribeSecretRequest, http) => client.describeSecret(input, http),
      {},
    ),
    list: define("ListSecrets", (input: sdk.ListSecretsRequest, http) => client.listSecrets(input, http), {
      quota: perSecond(100),
    }),
    listVersions: define(
      "ListSecretVersionIds",
      (input: sdk.ListSecretVersionIdsRequest, http) => client.listSecretVersionIds(input, http),
      { quota: perSecond(50) },
    ),
    create: define("CreateSecret", (input: sdk.CreateSecretRequest, http) => client.createSecret(input, http), {
      quota: perSecond(50),
      writes: true,
      also: toCreate,
    }),
    put: define("PutSecretValue", (input: sdk.PutSecretValueRequest, http) => client.putSecretValue(input, http), {
      quota: VERSION_WRITES,
      writes: true,
    }),
    moveLabel: define(
      "UpdateSecretVersionStage",
      (input: sdk.UpdateSecretVersionStageRequest, http) => client.updateSecretVersionStage(input, http),
      { quota: VERSION_WRITES, writes: true },
    ),
    close: () => client.destroy(),
  };
}

function explain(thrown: unknown, operation: Operation): Failure {
  const error = thrown as AwsError;
  const action = operation.name;
  switch (error.name) {
    case "ResourceNotFoundException":
      if (error.message.includes("secret value")) return new NoVersion("missing", "the secret has no such version");
      return new Failure("missing", `${action} found no such secret; check the name, the account and the region`);
    case "ResourceExistsException":
      return new TokenTaken("conflict", `${action} found that another writer came first`);
    case "InvalidParameterException":
      if (action === "UpdateSecretVersionStage") return new Failure("conflict", "another writer moved the label first");
      break;
    case "InvalidRequestException":
      if (/delet/i.test(error.message)) return new Failure("blocked", `the secret ${DELETED}`);
      return new Failure("rejected", `${action} is not allowed here; check if another service owns the secret`);
    case "LimitExceededException":
      return new Failure(
        "rejected",
        `${action} met a quota on secrets, versions or labels; AWS prunes versions only once they are a day old`,
      );
    case "DecryptionFailure":
    case "EncryptionFailure":
      return new Failure(
        "rejected",
        "the secret's KMS key cannot be used; enable it, and grant kms:Decrypt and kms:GenerateDataKey on it",
      );
  }
  return explainAws(error, operation);
}
