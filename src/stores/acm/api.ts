import * as sdk from "@aws-sdk/client-acm";
import { permissionFor } from "../../permissions/table.ts";
import { type AwsError, clientConfig, explainAws } from "../aws/access.ts";
import type { PemSet, Tags } from "../certificates/content.ts";
import type { Sleep } from "../store.ts";
import { caller, type Operation, type Quota } from "../transport/calls.ts";
import { isLoopback } from "../transport/endpoint.ts";
import { codeWord, Failure } from "../transport/failure.ts";
import type { AcmOptions } from "./definition.ts";

export type Api = Awaited<ReturnType<typeof certificateManager>>;

/** What both a listing and a description show about a certificate. */
export type Summary = Pick<sdk.CertificateSummary, "Type" | "ImportedAt" | "NotAfter"> & { CertificateArn: string };

/** The quotas are small enough for a burst to overrun them, so calls are spaced evenly, with some room to spare. */
const perSecond = (calls: number): Quota => ({ calls: 1, seconds: 1.15 / calls });

const operation = (
  name: Parameters<typeof permissionFor<"acm">>[1],
  callsASecond: number,
  rest: Partial<Operation> = {},
): Operation => ({
  name,
  permission: permissionFor("acm", name),
  quota: perSecond(callsASecond),
  ...rest,
});

const LIST = operation("ListCertificates", 1);
const LIST_TAGS = operation("ListTagsForCertificate", 10);
const DESCRIBE = operation("DescribeCertificate", 10);
const GET = operation("GetCertificate", 10);
const IMPORT = operation("ImportCertificate", 1, {
  permission: `${permissionFor("acm", "ImportCertificate")} and, for a new certificate, ${permissionFor("acm", "AddTagsToCertificate")}`,
  writes: true,
});
const ADD_TAGS = operation("AddTagsToCertificate", 5);
const REMOVE_TAGS = operation("RemoveTagsFromCertificate", 5);

/** Unless it is told otherwise, ACM lists RSA 1024 and 2048 only. */
const EVERY_KEY_TYPE = { keyTypes: Object.values(sdk.KeyAlgorithm) };

const toTagList = (tags: Tags): sdk.Tag[] => Object.entries(tags).map(([Key, Value]) => ({ Key, Value }));

/** The ACM calls that we make, each under its own quota. */
export async function certificateManager(options: AcmOptions, sleep?: Sleep) {
  let client = new sdk.ACM(await clientConfig(options));
  const paced = caller({ timeoutSeconds: options.timeoutSeconds, explain, sleep });
  const call = <T>(operation: Operation, send: (http: { abortSignal: AbortSignal }) => Promise<T>) =>
    paced(operation, (abortSignal) => send({ abortSignal }));

  async function sendImport(set: PemSet, target: Pick<sdk.ImportCertificateRequest, "CertificateArn" | "Tags">) {
    const input = {
      ...target,
      Certificate: Buffer.from(set.certificate),
      CertificateChain: set.chain ? Buffer.from(set.chain) : undefined,
      PrivateKey: Buffer.from(set.privateKey),
    };
    return (await call(IMPORT, (http) => client.importCertificate(input, http))).CertificateArn as string;
  }

  return {
    /** `onSend` runs whenever a page's turn has come. */
    async list(onSend: () => void): Promise<Summary[]> {
      const summaries: Summary[] = [];
      let NextToken: string | undefined;
      do {
        const page = await call(LIST, (http) => {
          onSend();
          return client.listCertificates({ Includes: EVERY_KEY_TYPE, MaxItems: 1000, NextToken }, http);
        });
        summaries.push(...((page.CertificateSummaryList ?? []) as Summary[]));
        NextToken = page.NextToken;
      } while (NextToken);
      return summaries;
    },

    async describe(CertificateArn: string): Promise<Summary> {
      const { Certificate } = await call(DESCRIBE, (http) => client.describeCertificate({ CertificateArn }, http));
      return { ...Certificate, CertificateArn };
    },

    async get(CertificateArn: string) {
      const reply = await call(GET, (http) => client.getCertificate({ CertificateArn }, http));
      return { certificate: reply.Certificate, chain: reply.CertificateChain ?? "" };
    },

    async tags(CertificateArn: string): Promise<Tags> {
      const { Tags = [] } = await call(LIST_TAGS, (http) => client.listTagsForCertificate({ CertificateArn }, http));
      return Object.fromEntries(Tags.map(({ Key, Value = "" }) => [Key, Value]));
    },

    /** An `endpoint` serves ACM alone, unless it is an emulator's. Its user may want no call to go elsewhere. */
    async tagsOfAllWith(tag: string): Promise<Map<string, Tags>> {
      if (options.endpoint && !isLoopback(options.endpoint)) return new Map();
      return (await import("./tag-index.ts")).tagsFromIndex(options, tag, sleep);
    },

    /** Each call makes another certificate, and gives its ARN. */
    importNew: (set: PemSet, tags: Tags) => sendImport(set, { Tags: toTagList(tags) }),
    reimport: (CertificateArn: string, set: PemSet) => sendImport(set, { CertificateArn }),

    addTags: (CertificateArn: string, tags: Tags) =>
      call(ADD_TAGS, (http) => client.addTagsToCertificate({ CertificateArn, Tags: toTagList(tags) }, http)),
    removeTag: (CertificateArn: string, Key: string) =>
      call(REMOVE_TAGS, (http) => client.removeTagsFromCertificate({ CertificateArn, Tags: [{ Key }] }, http)),
    /** The old client is left to finish its calls. Its connections close once they are idle. */
    async reconnect(): Promise<void> {
      client = new sdk.ACM(await clientConfig(options));
    },
    close: () => client.destroy(),
  };
}

function explain(thrown: unknown, operation: Operation): Failure {
  const error = thrown as AwsError;
  const action = operation.name;
  switch (error.name) {
    case "ResourceNotFoundException":
    case "InvalidArnException":
      return new Failure("missing", `${action} found no such certificate; check the account and the region`);
    case "RequestInProgressException":
      return new Failure("blocked", "the certificate has not been issued yet");
    case "ConflictException":
      return new Failure("conflict", `${action} met another change of the same certificate`);
    case "LimitExceededException":
      return new Failure("rejected", `${action} met the quota on imported certificates, in all or a year; raise it`);
    case "InvalidTagException":
    case "TagPolicyException":
    case "TooManyTagsException":
      return new Failure("rejected", `ACM refused the tags (${error.name}); check \`create.tags\` and the tag policy`);
    case "ValidationException":
    case "InvalidParameterException":
      if (operation === IMPORT) {
        const rules = "it must be valid now, and a renewal must keep the key usages of the stored one";
        return new Failure("rejected", `ACM refused the certificate (${codeWord(error.name)}); ${rules}`);
      }
  }
  return explainAws(error, operation);
}
