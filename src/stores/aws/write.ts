// A version's id is the token of its put, and AWS lets a token stand for one value only. Tokens are derived here, so
// that equal writers make one version and a late one is turned away.
import { isUtf8 } from "node:buffer";
import { StoreError } from "../../model/errors.ts";
import { sha256 } from "../../model/text.ts";
import type { Present, StoreWarning, WriteRequest, WriteResult } from "../store.ts";
import { outcomeOf } from "../transport/calls.ts";
import { ignoreStoreError, instead, isFailure, mayNotCreate } from "../transport/failure.ts";
import { type Api, CURRENT, PENDING, STAGED, TokenTaken } from "./api.ts";
import type { AwsOptions } from "./definition.ts";
import { failedReplicas, keyWarnings, replicaRegions } from "./replicas.ts";
import { type AwsAbsent, type AwsPresent, readCurrent } from "./snapshot.ts";
import { labelsOf, unlabel } from "./versions.ts";

type Create = AwsOptions["create"];
type Version = { ClientRequestToken: string; SecretString?: string; SecretBinary?: Buffer };

export async function writeSecret(api: Api, create: Create, name: string, request: WriteRequest): Promise<WriteResult> {
  const result = await outcomeOf(writeVersion(api, create, name, request));
  const hasReplicas = typeof create === "object" && create.locations?.length;
  if (result.outcome !== "written" || !hasReplicas) return result;
  const secret = await api.describe({ SecretId: name }).catch(ignoreStoreError);
  const all = [...(result.warnings ?? []), ...failedReplicas(secret?.ReplicationStatus)];
  const warnings = [...new Map(all.map((warning) => [warning.message, warning])).values()];
  return warnings.length > 0 ? { ...result, warnings } : result;
}

function writeVersion(api: Api, create: Create, name: string, request: WriteRequest): Promise<WriteResult> {
  const base = request.base as AwsPresent | AwsAbsent;
  const bytes = request.content as Buffer;
  if (base.state === "absent")
    return writeFirst(api, create, name, base, newVersion(name, "", bytes, request.isBinary));
  const isBinary = request.isBinary || (request.shared && base.isBinary);
  const version = newVersion(base.arn ?? name, base.version, bytes, isBinary);
  const write = request.shared ? writeShared(api, name, base, version) : writeOwn(api, name, base, version);
  return write.catch(instead({ outcome: "conflict" }, "missing"));
}

async function writeShared(api: Api, name: string, base: AwsPresent, version: Version): Promise<WriteResult> {
  const labels = await labelsOf(api, name);
  if (Object.values(labels).some((stages) => stages?.includes(PENDING) && !stages.includes(CURRENT))) {
    throw new StoreError("the secret is being rotated; wait, or take AWSPENDING off an abandoned rotation's version");
  }
  if (!labels[base.version]?.includes(CURRENT)) return { outcome: "conflict" };
  await endRotation(api, name, base.version, labels[base.version]);
  return putOver(api, name, base.version, version, [STAGED]);
}

/**
 * A finished rotation may leave AWSPENDING on the current version. On any other version that label blocks every later
 * rotation, so it comes off before AWSCURRENT moves on.
 */
async function endRotation(api: Api, name: string, current: string, labels: string[] = []): Promise<void> {
  if (labels.includes(PENDING)) await unlabel(api, name, current, PENDING);
}

/**
 * One put, whose token leaves out the bytes. So each version has one successor, and a replica that is late or has read
 * a stale version cannot put older material over it.
 */
async function writeOwn(api: Api, name: string, base: AwsPresent, version: Version): Promise<WriteResult> {
  const successor = { ...version, ClientRequestToken: successorToken(base.arn ?? name, base.version) };
  await endRotation(api, name, base.version, base.labels);
  try {
    return await putOver(api, name, base.version, successor);
  } catch (error) {
    if (!(error instanceof TokenTaken) || (await readCurrent(api, name)).version !== base.version) throw error;
    // Someone moved the label back, or that read was stale too. The move tells which.
    return putOver(api, name, base.version, version, [STAGED]);
  }
}

const successorToken = (secret: string, base: string) => sha256(`${secret}\n${base}`);

/** Equal racers share the token. With the base in it, the last write of A→B→A is no replay of the first. */
const valueToken = (secret: string, base: string, digest: string) => sha256(`${secret}\n${base}\n${digest}`);

export function baseOf(value: Present, older: string[]): string | undefined {
  const { arn = "", version, content } = value as AwsPresent;
  const digest = sha256(content as Buffer);
  return older.find((base) => version === successorToken(arn, base) || version === valueToken(arn, base, digest));
}

function newVersion(secret: string, base: string, bytes: Buffer, isBinary = false): Version {
  const ClientRequestToken = valueToken(secret, base, sha256(bytes));
  if (isBinary || !isUtf8(bytes)) return { ClientRequestToken, SecretBinary: bytes };
  return { ClientRequestToken, SecretString: bytes.toString() };
}

function written({ ClientRequestToken: version }: Version, warnings: StoreWarning[] = []): WriteResult {
  return { outcome: "written", version, ...(warnings.length > 0 && { warnings }) };
}

/**
 * A put leaves the version short of current when it was staged, or when it replays one that the label has since left.
 * The move that follows is the compare-and-swap: AWS refuses it unless `base` still has the label.
 */
async function putOver(api: Api, name: string, base: string | undefined, version: Version, stages?: string[]) {
  const { VersionStages } = await api.put({ SecretId: name, ...version, VersionStages: stages });
  if (!VersionStages?.includes(CURRENT)) {
    await api.moveLabel({
      SecretId: name,
      VersionStage: CURRENT,
      MoveToVersionId: version.ClientRequestToken,
      RemoveFromVersionId: base,
    });
  }
  // So the label is left only on a version that lost its race. The write has been made, whatever becomes of this call.
  if (VersionStages?.includes(STAGED)) {
    await unlabel(api, name, version.ClientRequestToken, STAGED).catch(ignoreStoreError);
  }
  return written(version);
}

async function writeFirst(api: Api, create: Create, name: string, base: AwsAbsent, version: Version) {
  let whyNotCreated: Error | undefined = create ? undefined : mayNotCreate();
  if (create && !base.exists) {
    const { kmsKeyId, tags, locations } = create === true ? {} : create;
    try {
      const { ReplicationStatus } = await api.create({
        Name: name,
        ...version,
        KmsKeyId: kmsKeyId,
        Tags: tags && Object.entries(tags).map(([Key, Value]) => ({ Key, Value })),
        AddReplicaRegions: replicaRegions(locations, kmsKeyId),
      });
      return written(version, [...keyWarnings(locations, kmsKeyId), ...failedReplicas(ReplicationStatus)]);
    } catch (error) {
      // Either way the secret may be there, empty.
      if (!isFailure(error, "conflict", "denied")) throw error;
      whyNotCreated = error;
    }
  }
  // A first version becomes current whatever its labels. Staged, it cannot hide one that arrived meanwhile.
  return putOver(api, name, undefined, version, [STAGED]).catch((error: unknown) => {
    throw (isFailure(error, "missing") && whyNotCreated) || error;
  });
}
