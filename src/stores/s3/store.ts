import { setTimeout as realSleep } from "node:timers/promises";
import { type _Object, type CommonPrefix, type ListObjectVersionsRequest, S3 } from "@aws-sdk/client-s3";
import { Refusal } from "../../model/errors.ts";
import { LIMITS, MIB } from "../../model/limits.ts";
import type { SourceFile } from "../../model/material.ts";
import { printable } from "../../model/text.ts";
import { permissionFor } from "../../permissions/table.ts";
import { type AwsError, clientConfig, explainAws } from "../aws/access.ts";
import { PartialListing } from "../partial-listing.ts";
import { type DropAttempt, readSettled, type Settling } from "../settle.ts";
import type { Store, StoreContext, VersionInfo } from "../store.ts";
import { caller, type Operation } from "../transport/calls.ts";
import { Failure, instead, isFailure } from "../transport/failure.ts";
import type { S3Options } from "./definition.ts";

const PARALLEL_READS = 16;
/** S3 gives times in whole seconds. */
const TIMESTAMP_GRAIN_MS = 1000;

type Skip = ((path: string) => boolean) | undefined;

const tooLarge = (what: string) => new Refusal("too_large", `${what}; point the source at less, or use \`exclude\``);

const versionOf = (id?: string, etag?: string): string => (id !== "null" && id) || etag?.replaceAll('"', "") || "";

const namesOf = (objects: Pick<_Object, "Key">[] = [], folders: CommonPrefix[] = []): string[] => [
  ...objects.map(({ Key = "" }) => Key).filter((key) => !key.endsWith("/")),
  ...folders.map(({ Prefix = "" }) => Prefix),
];

const refuseChange = () => Promise.reject(new Refusal("unstorable", "S3 is a source only; write to another store"));

export async function open(options: S3Options, { sleep = realSleep }: StoreContext): Promise<Store> {
  const { bucket: Bucket, endpoint, timeoutSeconds } = options;
  const client = new S3({ ...(await clientConfig(options)), forcePathStyle: endpoint !== undefined });
  const call = caller({ timeoutSeconds, explain, sleep });
  const quota = { calls: 5500, seconds: 1 };
  const listing = { name: "ListObjectsV2", permission: `${permissionFor("s3", "ListBucket")} ${Bucket}`, quota };
  const getting = {
    name: "GetObject",
    permission: `${permissionFor("s3", "GetObject")} on the object, and ${listing.permission}`,
    quota,
  };

  const listingVersions = {
    name: "ListObjectVersions",
    permission: `${permissionFor("s3", "ListBucketVersions")} ${Bucket}`,
    quota,
  };
  const gettingVersion = { ...getting, permission: `${permissionFor("s3", "GetObjectVersion")} on the object` };

  const get = (Key: string, which: { IfMatch?: string; VersionId?: string } = {}) =>
    call(which.VersionId ? gettingVersion : getting, async (abortSignal) => {
      const {
        Body,
        ContentLength = 0,
        VersionId,
        ETag,
      } = await client.getObject({ Bucket, Key, ...which }, { abortSignal });
      if (ContentLength > LIMITS.fileBytes) {
        await Body?.transformToWebStream().cancel();
        throw tooLarge(`${printable(Key)} is over ${LIMITS.fileBytes / MIB} MiB`);
      }
      const bytes = Buffer.from((await Body?.transformToByteArray()) ?? []);
      return { bytes, version: versionOf(VersionId, ETag) };
    });

  async function* pages(Prefix: string, Delimiter?: string) {
    let ContinuationToken: string | undefined;
    do {
      const input = { Bucket, Prefix, Delimiter, ContinuationToken };
      const page = await call(listing, (abortSignal) => client.listObjectsV2(input, { abortSignal }));
      yield page;
      ContinuationToken = page.NextContinuationToken;
    } while (ContinuationToken);
  }

  /** One level of the versions under a prefix. A bucket without versioning has one of each object, named "null". */
  async function* versionPages(Prefix: string) {
    let markers: { KeyMarker?: string; VersionIdMarker?: string } | undefined = {};
    while (markers) {
      const input: ListObjectVersionsRequest = { Bucket, Prefix, Delimiter: "/", ...markers };
      const page = await call(listingVersions, (abortSignal) => client.listObjectVersions(input, { abortSignal }));
      yield page;
      markers = page.IsTruncated
        ? { KeyMarker: page.NextKeyMarker, VersionIdMarker: page.NextVersionIdMarker }
        : undefined;
    }
  }

  /** The objects to read under a folder; undefined if there is no such folder. */
  async function listFolder(folder: string, skip: Skip): Promise<_Object[] | undefined> {
    let objects: _Object[] | undefined;
    let bytes = 0;
    for await (const { Contents = [] } of pages(folder)) {
      for (const object of Contents) {
        objects ??= [];
        const path = object.Key?.slice(folder.length) ?? "";
        // As in the file store, names that start with a dot are passed over. So are the console's folder markers.
        if (/(^|\/)(\.|$)/.test(path) || skip?.(path)) continue;
        bytes += object.Size ?? 0;
        if (objects.push(object) > LIMITS.files) throw tooLarge(`the folder contains over ${LIMITS.files} objects`);
        if (bytes > LIMITS.sourceBytes) throw tooLarge(`the folder contains over ${LIMITS.sourceBytes / MIB} MiB`);
      }
    }
    return objects;
  }

  /** Each object exactly as it was listed, so that a renewal in progress cannot pair old files with new. */
  async function readListed(folder: string, objects: _Object[]): Promise<SourceFile[]> {
    const files: SourceFile[] = [];
    for (let start = 0; start < objects.length; start += PARALLEL_READS) {
      const reads = objects.slice(start, start + PARALLEL_READS).map(async ({ Key = "", ETag }) => {
        return { name: Key.slice(folder.length), bytes: (await get(Key, { IfMatch: ETag })).bytes };
      });
      files.push(...(await Promise.all(reads)));
    }
    return files;
  }

  /** An upload of several objects is not atomic, so a folder is read only once it has been still for a while. */
  async function attemptFolder(folder: string, skip: Skip, settling: Settling): Promise<DropAttempt> {
    const objects = await listFolder(folder, skip);
    if (!objects) return { state: "absent" };
    const fingerprint = JSON.stringify(objects.map(({ Key, ETag }) => [Key, ETag]));
    const newest = Math.max(...objects.map(({ LastModified }) => Number(LastModified ?? 0)));
    const waitMs = newest + TIMESTAMP_GRAIN_MS + settling.settleMs - Date.now();
    const isSettled = settling.settleMs === 0 || waitMs <= 0 || fingerprint === settling.settledFingerprint;
    if (!isSettled) return { state: "unsettled", fingerprint, waitMs };
    const files = await readListed(folder, objects).catch(instead(undefined, "conflict", "missing"));
    return files ? { state: "read", files } : { state: "unsettled", fingerprint, waitMs: TIMESTAMP_GRAIN_MS };
  }

  const readFolder = (folder: string, skip: Skip) =>
    readSettled((settling) => attemptFolder(folder, skip, settling), options.settleSeconds * 1000, sleep);

  return {
    async read(name) {
      const object = await get(name).catch(instead(undefined, "missing"));
      return object ? { state: "present", version: object.version, content: object.bytes } : { state: "absent" };
    },

    write: refuseChange,

    async list(prefix, { withDeleted } = {}) {
      const names: string[] = [];
      for await (const { Contents, CommonPrefixes } of pages(prefix, "/"))
        names.push(...namesOf(Contents, CommonPrefixes));
      if (!withDeleted) return names.filter((name) => !/(^|\/)\.[^/]*\/?$/.test(name));
      try {
        for await (const { Versions, CommonPrefixes } of versionPages(prefix))
          names.push(...namesOf(Versions, CommonPrefixes));
      } catch (error) {
        throw isFailure(error, "denied") ? new PartialListing(error.message, names, [prefix]) : error;
      }
      return [...new Set(names)];
    },

    versions: {
      async list(name) {
        const found: VersionInfo[] = [];
        for await (const { Versions = [] } of versionPages(name)) {
          for (const { Key, VersionId, ETag, LastModified, IsLatest: isCurrent = false } of Versions) {
            // An earlier version can be read by its id alone, also where that is "null".
            const version = isCurrent ? versionOf(VersionId, ETag) : (VersionId ?? "");
            const facts = { writtenAt: LastModified?.getTime(), isCurrent, isReadable: true, isRemovable: false };
            if (Key === name) found.push({ version, ...facts, foreignLabels: [] });
          }
        }
        return found;
      },

      async read(name, version) {
        const object = await get(name, { VersionId: version }).catch(instead(undefined, "missing"));
        return object && { state: "present", version, content: object.bytes };
      },

      remove: refuseChange,
    },

    files: {
      async readDrop(name, skip) {
        if (name === "" || name.endsWith("/")) return readFolder(name, skip);
        let refusedAsObject: Failure | undefined;
        try {
          const { bytes, version } = await get(name);
          return { version, files: [{ name: name.slice(name.lastIndexOf("/") + 1), bytes }] };
        } catch (error) {
          // A policy for `folder/*` denies the key `folder` itself.
          if (isFailure(error, "denied")) refusedAsObject = error;
          else if (!isFailure(error, "missing")) throw error;
        }
        const drop = await readFolder(`${name}/`, skip).catch((error: unknown) => {
          throw (isFailure(error, "denied") && error.message.startsWith(listing.name) && refusedAsObject) || error;
        });
        if (!drop && refusedAsObject) throw refusedAsObject;
        return drop;
      },
    },

    close: async () => client.destroy(),
  };
}

function explain(thrown: unknown, operation: Operation): Failure {
  const error = thrown as AwsError;
  switch (error.name) {
    case "NoSuchKey":
    case "NoSuchVersion":
      return new Failure("missing", "there is no such object");
    case "PreconditionFailed":
      return new Failure("conflict", "the object changed while it was read");
    case "NoSuchBucket":
      return new Failure("rejected", "there is no such bucket; check `bucket`");
    case "PermanentRedirect":
    case "AuthorizationHeaderMalformed":
      return new Failure("rejected", "the bucket is in another region; set the store's `region`");
    case "InvalidObjectState":
      return new Failure("rejected", "an object is archived; restore it, or pass over it with `exclude`");
    default:
      return explainAws(error, operation);
  }
}
