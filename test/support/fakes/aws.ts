// AWS Secrets Manager over its JSON protocol, with the documented limits, errors and paging.
import { randomUUID } from "node:crypto";
import { createServer } from "node:http";
import { Control, listen, Rejection, replyOf } from "./control.ts";
import { iamAllows } from "./policy.ts";

const CURRENT = "AWSCURRENT";
const ARN_PREFIX = "arn:aws:secretsmanager:us-east-1:111122223333:secret:";
const WRITES = ["CreateSecret", "PutSecretValue", "UpdateSecretVersionStage"];

function reject(__type, message) {
  throw new Rejection({ status: 400, body: { __type, message } });
}
const requireValid = (condition, message) => condition || reject("ValidationException", message);

/**
 * A secret is `{ name, arn, versions, labels, staleLabels, deleted, denied, settings }`; `labels` maps a label to a
 * version id. A secret with `denied` cannot be read.
 */
export async function fakeAws() {
  const fake = new Control();
  const { port, stop } = await listen(createServer(), (request, body) => {
    const operation = request.headers["x-amz-target"]?.replace("secretsmanager.", "");
    const input = operation ? JSON.parse(body) : {};
    const call = { operation, name: input.SecretId ?? input.Name, write: WRITES.includes(operation), input };
    return fake.handle(call, () => replyOf(() => answer(fake, call, request.headers)));
  });
  const textOf = (version) =>
    version && (version.SecretString ?? Buffer.from(version.SecretBinary, "base64").toString());
  return Object.assign(fake, {
    config: { type: "aws", region: "us-east-1", endpoint: `http://127.0.0.1:${port}` },
    stop,
    /** Makes a secret with no version, as Terraform does. */
    create: (name, settings = {}) => addSecret(fake.secrets, name, settings),
    /** A Buffer is stored as a binary secret. */
    put(name, value, stages = undefined) {
      const secret = fake.secrets.get(name) ?? addSecret(fake.secrets, name, {});
      const input = Buffer.isBuffer(value) ? { SecretBinary: value.toString("base64") } : { SecretString: value };
      return addVersion(secret, { ...input, ClientRequestToken: randomUUID(), VersionStages: stages }).VersionId;
    },
    /** Schedules it for deletion. */
    block(name) {
      fake.secrets.get(name).deleted = true;
    },
    current: (name) => textOf(fake.secrets.get(name)?.versions.get(fake.secrets.get(name).labels[CURRENT])),
    currentVersion: (name) => fake.secrets.get(name)?.labels[CURRENT],
    versions: (name) => [...(fake.secrets.get(name)?.versions.values() ?? [])].map(textOf),
  });
}

/** Each action that IAM checks for a call, with its resource. */
function actionsOf(secrets, operation, input) {
  if (operation === "ListSecrets" || operation === "BatchGetSecretValue") return [[operation, "*"]];
  const id = input.SecretId ?? input.Name;
  const arn = id.startsWith("arn:") ? id : (secrets.get(id)?.arn ?? `${ARN_PREFIX}${id}-AbCdEf`);
  const actions = [operation, input.Tags && "TagResource", input.AddReplicaRegions && "ReplicateSecretToRegions"];
  return actions.filter(Boolean).map((action) => [action, arn]);
}

function authorize({ secrets, policy }, operation, input) {
  for (const [action, resource] of actionsOf(secrets, operation, input)) {
    if (iamAllows(policy, `secretsmanager:${action}`, resource)) continue;
    reject("AccessDeniedException", `Not authorized to perform: secretsmanager:${action} on resource: ${resource}`);
  }
}

function answer(fake, { operation, input, fault }, headers) {
  if (!headers.authorization?.startsWith("AWS4-HMAC-SHA256 "))
    reject("MissingAuthenticationTokenException", "Unsigned");
  if (fault === "throttle") reject("ThrottlingException", "Rate exceeded");
  if (fault === "deny") reject("AccessDeniedException", `Not authorized to perform: secretsmanager:${operation}`);
  if (!OPERATIONS[operation]) reject("UnknownOperationException", operation);
  authorize(fake, operation, input);
  const body = OPERATIONS[operation](fake.secrets, input, fault === "stale" ? "staleLabels" : "labels", fake.policy);
  return { headers: { "content-type": "application/x-amz-json-1.1" }, body };
}

function addSecret(secrets, name, settings) {
  const arn = `${ARN_PREFIX}${name}-${randomUUID().slice(0, 6)}`;
  secrets.set(name, { name, arn, versions: new Map(), labels: {}, staleLabels: {}, deleted: false, settings });
  return secrets.get(name);
}

function find(secrets, id, { evenDeleted = false } = {}) {
  const secret = secrets.get(id.startsWith("arn:") ? id.split(":")[6].slice(0, -7) : id);
  if (!secret) reject("ResourceNotFoundException", "Secrets Manager can't find the specified secret.");
  if (secret.deleted && !evenDeleted) {
    reject(
      "InvalidRequestException",
      "You can't perform this operation on the secret because it was marked for deletion.",
    );
  }
  return secret;
}

const stagesOf = (labels, id) => Object.keys(labels).filter((label) => labels[label] === id);
const identify = ({ arn, name }) => ({ ARN: arn, Name: name });

function moveLabel(secret, label, id) {
  if (label === CURRENT && secret.labels[CURRENT] !== id) {
    secret.staleLabels = { ...secret.labels };
    if (secret.labels[CURRENT]) secret.labels.AWSPREVIOUS = secret.labels[CURRENT];
  }
  secret.labels[label] = id;
}

function checkValue({ SecretString, SecretBinary, ClientRequestToken }) {
  requireValid((SecretString === undefined) !== (SecretBinary === undefined), "Give one of string and binary");
  const size = Buffer.byteLength(SecretString ?? Buffer.from(SecretBinary, "base64"));
  // As the real service may, it quotes the value.
  requireValid(size >= 1 && size <= 65_536, `Value '${SecretString}' must have a length from 1 to 65536`);
  requireValid(/^.{32,64}$/.test(ClientRequestToken), "The token must have 32 to 64 characters");
}

function addVersion(secret, input) {
  checkValue(input);
  const { SecretString, SecretBinary, ClientRequestToken: id, VersionStages = [CURRENT] } = input;
  const replayed = secret.versions.get(id);
  if (replayed && (replayed.SecretString !== SecretString || replayed.SecretBinary !== SecretBinary)) {
    reject("ResourceExistsException", "You can't modify an existing version, you can only create a new version.");
  }
  if (!replayed) {
    const stages = secret.versions.size ? VersionStages : [...VersionStages, CURRENT];
    if (new Set([...Object.keys(secret.labels), ...stages]).size > 20)
      reject("LimitExceededException", "Too many labels");
    const createdAt = Math.max((secret.lastCreatedAt ?? 0) + 1, Date.now());
    secret.lastCreatedAt = createdAt;
    secret.versions.set(id, { VersionId: id, SecretString, SecretBinary, CreatedDate: createdAt / 1000 });
    for (const label of stages) moveLabel(secret, label, id);
  }
  return { ...identify(secret), VersionId: id, VersionStages: stagesOf(secret.labels, id) };
}

function page(items, { MaxResults = 100, NextToken = "at:0" }) {
  requireValid(MaxResults >= 1 && MaxResults <= 100, "MaxResults must be from 1 to 100");
  if (!/^at:\d+$/.test(NextToken)) reject("InvalidNextTokenException", "Invalid NextToken");
  const start = Number(NextToken.slice(3));
  const end = start + MaxResults;
  return [items.slice(start, end), end < items.length ? `at:${end}` : undefined];
}

const OPERATIONS = {
  GetSecretValue(secrets, { SecretId, VersionId, VersionStage = CURRENT }, view) {
    requireValid(VersionId === undefined || /^.{32,64}$/.test(VersionId), "The id must have 32 to 64 characters");
    const secret = find(secrets, SecretId);
    if (secret.denied) reject("AccessDeniedException", "Not authorized to perform: secretsmanager:GetSecretValue");
    const version = secret.versions.get(VersionId ?? secret[view][VersionStage]);
    if (!version) reject("ResourceNotFoundException", "Secrets Manager can't find the specified secret value.");
    return { ...identify(secret), ...version, VersionStages: stagesOf(secret[view], version.VersionId) };
  },

  BatchGetSecretValue(secrets, { SecretIdList }, view, policy) {
    requireValid(SecretIdList?.length >= 1 && SecretIdList.length <= 20, "Give 1 to 20 secret ids");
    const result = { SecretValues: [], Errors: [] };
    for (const SecretId of SecretIdList) {
      const { status, body } = replyOf(() => {
        authorize({ secrets, policy }, "GetSecretValue", { SecretId });
        return { body: OPERATIONS.GetSecretValue(secrets, { SecretId }, view) };
      });
      if (status) result.Errors.push({ SecretId, ErrorCode: body.__type, Message: body.message });
      else result.SecretValues.unshift(body);
    }
    return result;
  },

  DescribeSecret(secrets, { SecretId }, view) {
    const secret = find(secrets, SecretId, { evenDeleted: true });
    const labelled = Object.values(secret[view]).map((id) => [id, stagesOf(secret[view], id)]);
    const DeletedDate = secret.deleted ? Date.now() / 1000 : undefined;
    const VersionIdsToStages = Object.fromEntries(labelled);
    return {
      ...identify(secret),
      ...secret.settings,
      DeletedDate,
      VersionIdsToStages,
      ReplicationStatus: secret.replicas,
    };
  },

  ListSecrets(secrets, input) {
    const prefixes = input.Filters?.find(({ Key }) => Key === "name")?.Values ?? [""];
    const matches = ({ name, deleted }) =>
      (!deleted || input.IncludePlannedDeletion) && prefixes.some((prefix) => name.startsWith(prefix));
    // Filtering after paging gives the short and empty pages that the real service may.
    const [items, NextToken] = page([...secrets.values()], input);
    return { SecretList: items.filter(matches).map(identify), NextToken };
  },

  ListSecretVersionIds(secrets, input) {
    const secret = find(secrets, input.SecretId, { evenDeleted: true });
    const versions = [...secret.versions.values()]
      .map(({ VersionId, CreatedDate }) => ({
        VersionId,
        CreatedDate,
        VersionStages: stagesOf(secret.labels, VersionId),
      }))
      .filter(({ VersionStages }) => input.IncludeDeprecated || VersionStages.length)
      .sort((a, b) => a.VersionId.localeCompare(b.VersionId));
    const [Versions, NextToken] = page(versions, input);
    return { ...identify(secret), Versions, NextToken };
  },

  CreateSecret(secrets, { Name, KmsKeyId, Tags, AddReplicaRegions, ...value }) {
    requireValid(/^[\w/+=.@-]{1,512}$/.test(Name), "Invalid name");
    if (secrets.get(Name)?.deleted) reject("InvalidRequestException", "This name is already scheduled for deletion.");
    if (secrets.has(Name)) reject("ResourceExistsException", `The secret ${Name} already exists.`);
    const empty = value.SecretString === undefined && value.SecretBinary === undefined;
    if (!empty) checkValue(value);
    const secret = addSecret(secrets, Name, { KmsKeyId, Tags, AddReplicaRegions });
    secret.replicas = AddReplicaRegions?.map((replica) => ({ ...replica, Status: "InProgress" }));
    const VersionId = empty ? undefined : addVersion(secret, value).VersionId;
    return { ...identify(secret), VersionId, ReplicationStatus: secret.replicas };
  },

  PutSecretValue: (secrets, input) => addVersion(find(secrets, input.SecretId), input),

  UpdateSecretVersionStage(secrets, { SecretId, VersionStage, MoveToVersionId, RemoveFromVersionId }) {
    const secret = find(secrets, SecretId);
    const holder = secret.labels[VersionStage];
    if (RemoveFromVersionId ? holder !== RemoveFromVersionId : holder && holder !== MoveToVersionId) {
      reject("InvalidParameterException", `Staging label ${VersionStage} is currently attached to version ${holder}.`);
    }
    requireValid(/^.{1,256}$/.test(VersionStage), "A label must have 1 to 256 characters");
    if (MoveToVersionId === undefined) {
      if (VersionStage === CURRENT) reject("InvalidParameterException", "AWSCURRENT can only be moved.");
      delete secret.labels[VersionStage];
      return identify(secret);
    }
    if (!secret.versions.has(MoveToVersionId)) reject("ResourceNotFoundException", "No such version.");
    if (!holder && Object.keys(secret.labels).length >= 20) reject("LimitExceededException", "Too many labels");
    moveLabel(secret, VersionStage, MoveToVersionId);
    return identify(secret);
  },
};
