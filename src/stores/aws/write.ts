// A version's id is the token of its put, and AWS lets a token stand for one value only. Tokens are derived here, so
// that equal writers make one version and a late one is turned away.
import { isUtf8 } from "node:buffer";
import { StoreError } from "../../model/errors.ts";
import { sha256 } from "../../model/text.ts";
import type { StoreWarning, WriteRequest, WriteResult } from "../store.ts";
import { outcomeOf } from "../transport/calls.ts";
import { ignoreStoreError, instead, isFailure, mayNotCreate } from "../transport/failure.ts";
import { type Api, CURRENT, OUR_LABELS, TokenTaken } from "./api.ts";
import type { AwsOptions } from "./definition.ts";
import { failedReplicas, keyWarnings, replicaRegions } from "./replicas.ts";
import { type AwsAbsent, type AwsPresent, readCurrent } from "./snapshot.ts";

/** Our own label for a version that is not current yet. AWSPENDING belongs to rotation functions. */
const STAGED = `${OUR_LABELS}STAGED`;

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
  const holders = await holdersOfCurrent(api, name);
  if (!holders.includes(base.version)) return { outcome: "conflict" };
  // Only on moto: after a move, a plain put leaves the label on both versions, and readers get the older.
  if (holders.length > 1 && (await readCurrent(api, name)).version !== base.version) return { outcome: "conflict" };
  for (const RemoveFromVersionId of holders.filter((holder) => holder !== base.version)) {
    await api.moveLabel({ SecretId: name, VersionStage: CURRENT, RemoveFromVersionId });
  }
  return putOver(api, name, base.version, version, [STAGED]);
}

/**
 * One put, whose token leaves out the bytes. So each version has one successor, and a replica that is late or has read
 * a stale version cannot put older material over it.
 */
async function writeOwn(api: Api, name: string, base: AwsPresent, version: Version): Promise<WriteResult> {
  const successor = { ...version, ClientRequestToken: sha256(`${base.arn ?? name}\n${base.version}`) };
  try {
    return await putOver(api, name, base.version, successor);
  } catch (error) {
    if (!(error instanceof TokenTaken) || (await readCurrent(api, name)).version !== base.version) throw error;
    // Someone moved the label back, or that read was stale too. The move tells which.
    return putOver(api, name, base.version, version, [STAGED]);
  }
}

/** Equal racers share the token. With the base in it, the last write of A→B→A is no replay of the first. */
function newVersion(secret: string, base: string, bytes: Buffer, isBinary = false): Version {
  const ClientRequestToken = sha256(`${secret}\n${base}\n${sha256(bytes)}`);
  if (isBinary || !isUtf8(bytes)) return { ClientRequestToken, SecretBinary: bytes };
  return { ClientRequestToken, SecretString: bytes.toString() };
}

function written({ ClientRequestToken: version }: Version, warnings: StoreWarning[] = []): WriteResult {
  return { outcome: "written", version, ...(warnings.length > 0 && { warnings }) };
}

async function holdersOfCurrent(api: Api, name: string): Promise<string[]> {
  const secret = await api.describe({ SecretId: name }).catch(instead(undefined, "missing"));
  const labels = secret?.VersionIdsToStages ?? {};
  if (Object.values(labels).some((stages) => stages.includes("AWSPENDING") && !stages.includes(CURRENT))) {
    throw new StoreError("the secret is being rotated; wait, or take AWSPENDING off an abandoned rotation's version");
  }
  return Object.keys(labels).filter((version) => labels[version]?.includes(CURRENT));
}

/**
 * A put leaves the version short of current when it was staged, or when it replays one that the label has since left.
 * The move that follows is the compare-and-swap: AWS refuses it unless `base` still holds the label.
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
