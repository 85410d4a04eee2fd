// AWS Certificate Manager and the tagging API over their JSON protocol, with the documented limits, errors and paging.
import { randomUUID, X509Certificate } from "node:crypto";
import { createServer } from "node:http";
import { Certificate } from "pkijs";
import { CertificateService, keyKind, whyInvalid } from "./certificate-service.ts";
import { listen, Rejection, replyOf } from "./control.ts";
import { iamAllows } from "./policy.ts";

const NAME_TAG = "certcanon:name";
const ARN_PREFIX = "arn:aws:acm:us-east-1:111122223333:certificate/";
const WRITES = ["ImportCertificate", "AddTagsToCertificate", "RemoveTagsFromCertificate"];
const KEY_TYPES = {
  "rsa 1024": "RSA_1024",
  "rsa 2048": "RSA_2048",
  "rsa 3072": "RSA_3072",
  "rsa 4096": "RSA_4096",
  "ec prime256v1": "EC_prime256v1",
  "ec secp384r1": "EC_secp384r1",
  "ec secp521r1": "EC_secp521r1",
};
const CALLS_A_SECOND = {
  ListCertificates: 1,
  ListTagsForCertificate: 10,
  GetCertificate: 10,
  DescribeCertificate: 10,
  ImportCertificate: 1,
  GetResources: 15,
};
const TAG_TEXT = /^[\p{L}\p{Z}\p{N}_.:/=+\-@]{0,256}$/u;

function reject(__type, message) {
  throw new Rejection({ status: 400, body: { __type, message } });
}
const requireValid = (condition, message) => condition || reject("ValidationException", message);

/**
 * A certificate, kept under its ARN, is `{ arn, type, tags, imports, createdAt }`, and an import a set with its
 * `summary`. A name is an ARN, or the value of the tag `certcanon:name`. A stale read sees nothing of the last import.
 * `listLagMs` keeps a new certificate out of the list for that long, and `pageSize` cuts the list's pages short.
 */
export async function fakeAcm() {
  const fake = new CertificateService();
  const { port, stop } = await listen(createServer(), (request, body) => {
    const operation = request.headers["x-amz-target"]?.replace(
      /^(CertificateManager|ResourceGroupsTaggingAPI_20170126)\./,
      "",
    );
    const input = operation ? JSON.parse(body) : {};
    const tags = fake.secrets.get(input.CertificateArn)?.tags ?? tagsOf(input);
    const call = { operation, name: tags[NAME_TAG] ?? input.CertificateArn, write: WRITES.includes(operation), input };
    return fake.handle(call, () => replyOf(() => answer(fake, call, request.headers)));
  });
  const named = (name) => [...fake.secrets.values()].filter(({ arn, tags }) => name === arn || name === tags[NAME_TAG]);
  const versions = (name) => named(name).flatMap(({ imports }) => imports.map(({ set }) => set));
  const { heal } = fake;
  return Object.assign(fake, {
    config: { type: "acm", region: "us-east-1", endpoint: `http://127.0.0.1:${port}` },
    stop,
    listLagMs: 0,
    pageSize: 1000,
    limits: Object.entries(CALLS_A_SECOND).map(([title, calls]) => ({
      title,
      calls,
      seconds: 1,
      covers: ({ operation }) => operation === title,
    })),
    heal() {
      heal.call(fake);
      Object.assign(fake, { listLagMs: 0, pageSize: 1000 });
    },
    /** Adds a certificate, whatever others have its tags, and gives its ARN. */
    add: (set, tags = {}, type = "IMPORTED") => addImport(fake, addCertificate(fake, tags, type), set),
    put: (name, set, tags = {}) =>
      addImport(fake, named(name)[0] ?? addCertificate(fake, { ...tags, [NAME_TAG]: name }, "IMPORTED"), set),
    current: (name) => versions(name).at(-1),
    versions,
    ids: (name) => named(name).map(({ arn }) => arn),
    tags: (name) => named(name)[0]?.tags,
  });
}

/** Each action that IAM checks for a call, with its resource. */
function actionsOf(operation, { CertificateArn = `${ARN_PREFIX}*`, Tags }) {
  if (operation === "GetResources") return [["tag:GetResources", "*"]];
  if (operation === "ListCertificates") return [["acm:ListCertificates", "*"]];
  const actions = operation === "ImportCertificate" && Tags ? [operation, "AddTagsToCertificate"] : [operation];
  return actions.map((action) => [`acm:${action}`, CertificateArn]);
}

function answer(fake, { operation, input, fault }, headers) {
  if (!headers.authorization?.startsWith("AWS4-HMAC-SHA256 ")) reject("MissingAuthenticationTokenException", "");
  if (fault === "throttle") reject("ThrottlingException", "Rate exceeded");
  if (fault === "deny") reject("AccessDeniedException", `Not authorized to perform: acm:${operation}`);
  if (!OPERATIONS[operation]) reject("UnknownOperationException", operation);
  const keyed = (kind, tags = {}) => Object.entries(tags).map(([key, value]) => [`aws:${kind}Tag/${key}`, value]);
  const resourceTags = fake.secrets.get(input.CertificateArn)?.tags;
  const context = Object.fromEntries([...keyed("Request", tagsOf(input)), ...keyed("Resource", resourceTags)]);
  for (const [action, resource] of actionsOf(operation, input)) {
    if (!iamAllows(fake.policy, action, resource, context))
      reject("AccessDeniedException", `Not authorized to perform: ${action}`);
  }
  const body = OPERATIONS[operation](fake, input, fault === "stale" ? -2 : -1);
  return { headers: { "content-type": "application/x-amz-json-1.1" }, body };
}

const tagsOf = ({ Tags = [] }) => Object.fromEntries(Tags.map(({ Key, Value = "" }) => [Key, Value]));

function addCertificate(fake, tags, type) {
  const arn = `${ARN_PREFIX}${randomUUID()}`;
  fake.secrets.set(arn, { arn, type, tags, imports: [], createdAt: fake.now() });
  return fake.secrets.get(arn);
}

function addImport(fake, certificate, set) {
  const { arn, type, imports, createdAt } = certificate;
  const { validFrom, validTo, subject } = new X509Certificate(set.certificate);
  const at = Math.max(fake.now(), (imports.at(-1)?.at ?? 0) + 1);
  const summary = {
    CertificateArn: arn,
    DomainName: subject.replace("CN=", ""),
    Type: type,
    Status: Date.parse(validTo) < fake.now() ? "EXPIRED" : "ISSUED",
    KeyAlgorithm: KEY_TYPES[keyKind(set.certificate)],
    NotBefore: Date.parse(validFrom) / 1000,
    NotAfter: Date.parse(validTo) / 1000,
    CreatedAt: createdAt / 1000,
    [type === "IMPORTED" ? "ImportedAt" : "IssuedAt"]: at / 1000,
  };
  imports.push({ set, summary, at });
  return arn;
}

/** `which` is -1 for the last import, and -2 for what a stale read sees. */
function find({ secrets }, { CertificateArn: arn }, which = -1) {
  requireValid(/^arn:[\w-]+:acm:[\w-]*:\d+:[\w/-]+$/.test(arn), "The ARN does not match the pattern.");
  const certificate = secrets.get(arn);
  if (!certificate?.imports.at(which)) reject("ResourceNotFoundException", `Could not find certificate ${arn}.`);
  return { certificate, ...certificate.imports.at(which) };
}

function checkedTags(tags) {
  const texts = Object.entries(tags).flat();
  if (texts.some((text) => !TAG_TEXT.test(text) || text.startsWith("aws:"))) reject("InvalidTagException", "Bad tag.");
  if (Object.keys(tags).length > 50) reject("TooManyTagsException", "Too many tags.");
  return tags;
}

function checkedSet(fake, { Certificate = "", CertificateChain, PrivateKey = "" }) {
  requireValid(CertificateChain !== "", "The chain must have a length of at least 1.");
  const [certificate, chain, key] = [Certificate, CertificateChain ?? "", PrivateKey].map(atob);
  requireValid(certificate.length <= 32_768 && key.length <= 5120, "A value is too long.");
  const set = { certificate, chain, key };
  const reason = whyInvalid(set, Object.keys(KEY_TYPES));
  requireValid(!reason, reason);
  const { validFrom, validTo } = new X509Certificate(certificate);
  const isValid = Date.parse(validFrom) <= fake.now() && fake.now() <= Date.parse(validTo);
  requireValid(isValid, "The certificate is not within its validity period.");
  return set;
}

const CLIENT_AUTH = "1.3.6.1.5.5.7.3.2";
const KEY_ENCIPHERMENT = 2;

/** The OID of each extended key usage, and the number of each bit of the key usage. */
function usagesOf(pem) {
  const { raw, keyUsage: extended = [] } = new X509Certificate(pem);
  const extension = Certificate.fromBER(raw).extensions?.find(({ extnID }) => extnID === "2.5.29.15");
  const [byte = 0] = extension?.parsedValue.valueBlock.valueHexView ?? [];
  return [...extended, ...[0, 1, 2, 3, 4, 5, 6, 7].filter((bit) => byte & (0x80 >> bit))];
}

const OPERATIONS = {
  GetResources(fake, { ResourceTypeFilters, TagFilters = [], ResourcesPerPage = 50, PaginationToken }) {
    if (ResourcesPerPage < 1 || ResourcesPerPage > 100) reject("InvalidParameterException", "ResourcesPerPage");
    const isOfType = ResourceTypeFilters?.some((type) => type === "acm" || type === "acm:certificate") ?? true;
    const tagged = [...fake.secrets.values()].filter(
      ({ tags }) => isOfType && TagFilters.every(({ Key }) => Key in tags),
    );
    const start = Number(PaginationToken ?? 0);
    const end = start + ResourcesPerPage;
    const mapping = ({ arn, tags }) => ({
      ResourceARN: arn,
      Tags: Object.entries(tags).map(([Key, Value]) => ({ Key, Value })),
    });
    return {
      ResourceTagMappingList: tagged.slice(start, end).map(mapping),
      PaginationToken: end < tagged.length ? `${end}` : "",
    };
  },

  ImportCertificate(fake, input) {
    const set = checkedSet(fake, input);
    if (!input.CertificateArn) return { CertificateArn: fake.add(set, checkedTags(tagsOf(input))) };
    const { certificate, summary, set: stored } = find(fake, input);
    requireValid(!input.Tags, "Tagging is not permitted on re-import.");
    requireValid(certificate.type === "IMPORTED", "The certificate was not imported.");
    const keyType = KEY_TYPES[keyKind(set.certificate)];
    requireValid(keyType === summary.KeyAlgorithm, `New certificate has a key of ${keyType}, which is different.`);
    const kept = usagesOf(set.certificate);
    const mayGo = (usage) => usage === CLIENT_AUTH || (usage === KEY_ENCIPHERMENT && keyType.startsWith("EC"));
    const lost = usagesOf(stored.certificate).filter((usage) => !kept.includes(usage) && !mayGo(usage));
    requireValid(
      !lost.length,
      "New certificate is missing one or more Key Usages supported by the currently imported one.",
    );
    return { CertificateArn: addImport(fake, certificate, set) };
  },

  ListCertificates(fake, { Includes, MaxItems = 1000, NextToken = 0 }, which) {
    const keyTypes = Includes?.keyTypes ?? ["RSA_1024", "RSA_2048"];
    requireValid(MaxItems >= 1 && MaxItems <= 1000, "MaxItems is out of range.");
    for (const type of keyTypes) requireValid(Object.values(KEY_TYPES).includes(type), "Unknown key type.");
    const summaries = [...fake.secrets.values()]
      .filter(({ createdAt }) => createdAt + fake.listLagMs <= fake.now())
      .flatMap(({ imports }) => imports.at(which)?.summary ?? [])
      .filter(({ KeyAlgorithm }) => keyTypes.includes(KeyAlgorithm));
    const end = Number(NextToken) + Math.min(MaxItems, fake.pageSize);
    return {
      CertificateSummaryList: summaries.slice(Number(NextToken), end),
      NextToken: end < summaries.length ? `${end}` : undefined,
    };
  },

  DescribeCertificate: (fake, input, which) => ({ Certificate: find(fake, input, which).summary }),

  /** ACM drops the last line break. */
  GetCertificate(fake, input, which) {
    const { certificate, chain } = find(fake, input, which).set;
    return { Certificate: certificate.trimEnd(), CertificateChain: chain.trimEnd() || undefined };
  },

  ListTagsForCertificate: (fake, input) => ({
    Tags: Object.entries(find(fake, input).certificate.tags).map(([Key, Value]) => ({ Key, Value })),
  }),

  AddTagsToCertificate(fake, input) {
    const { certificate } = find(fake, input);
    certificate.tags = checkedTags({ ...certificate.tags, ...tagsOf(input) });
    return {};
  },

  RemoveTagsFromCertificate(fake, input) {
    const { tags } = find(fake, input).certificate;
    for (const { Key, Value = tags[Key] } of input.Tags) {
      if (tags[Key] === Value) delete tags[Key];
    }
    return {};
  },
};
