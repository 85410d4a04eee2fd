// Every permission that certcanon uses, and what for. `permissions`, `validate --online`, the messages about a denied
// call and docs/permissions.md are all made from this table.
import { sha256 } from "../model/text.ts";

/** The commands that use stores. */
export const PURPOSES = [
  "sync",
  "run",
  "status",
  "verify",
  "history",
  "rollback",
  "prune",
  "scan",
  "init",
  "validate",
] as const;

export type Purpose = (typeof PURPOSES)[number];

/** What a config can need to do with a secret. */
export const NEEDS = {
  read: "read",
  readHold: "read a destination",
  readMark: "read a secret in place",
  list: "match a pattern, `scan`, `init`",
  write: "write",
  create: "create",
  writeFields: "write `fields`",
  accept: "keep a secret in place",
  history: "`history`, `rollback`, `prune`, `denyKeys`",
  hold: "`rollback`, `denyKeys`",
  prune: "`prune`, `keepVersions`",
  overlap: "`overlapHours`",
  watch: "`run` on a watched store",
  listNamespaces: "choose namespaces",
  watchNamespaces: "`run` with chosen namespaces",
  ask: "`validate --online`",
  lock: "`lock`",
  assumeRole: "`roleArn`",
} as const;

export type Need = keyof typeof NEEDS;

/** The options of a store that bear on its permissions. */
export interface StoreOptions {
  type: string;
  create?: boolean | { tags?: object; locations?: string[]; kmsKeyId?: string };
  region?: string;
  roleArn?: string;
  bucket?: string;
  mount?: string;
  kind?: string;
  namespace?: string | string[];
  namespaceSelector?: string;
  endpoint?: string;
  watch?: boolean;
}

export interface Permission {
  for: Need[];
  /** What it is granted on, where that is not the secret itself. */
  on?: "store" | "every certificate" | "KMS key" | "companion";
  /** The key under `create` that makes it necessary. */
  with?: "tags" | "locations" | "kmsKeyId";
  /** In ACM: it is necessary only for a certificate that is named so. */
  by?: "name" | "ARN";
  /** Where the config's work can do without it: what it is good for. */
  optional?: string;
}

export interface Service {
  title: string;
  /** What the service puts before each permission's name, unless the name has a prefix of its own. */
  prefix: string;
  document: "iam" | "google" | "azure" | "vault" | "kubernetes";
  /** A key is the permission's name. Where one permission has several rows, a # and a word tell them apart. */
  permissions: Record<string, Permission>;
}

export const SERVICES = {
  aws: {
    title: "AWS Secrets Manager",
    prefix: "secretsmanager:",
    document: "iam",
    permissions: {
      GetSecretValue: { for: ["read"] },
      PutSecretValue: { for: ["write"] },
      CreateSecret: { for: ["create"] },
      TagResource: { for: ["create"], with: "tags" },
      ReplicateSecretToRegions: { for: ["create"], with: "locations" },
      DescribeSecret: { for: ["writeFields", "accept"] },
      UpdateSecretVersionStage: { for: ["writeFields", "accept", "hold", "prune"] },
      ListSecretVersionIds: { for: ["history"] },
      "ListSecretVersionIds#undo": { for: ["accept"], optional: "give an undo the newest renewal and other fields" },
      ListSecrets: { for: ["list"], on: "store" },
      "kms:Decrypt": { for: ["read"], on: "KMS key", with: "kmsKeyId" },
      "kms:GenerateDataKey": { for: ["write"], on: "KMS key", with: "kmsKeyId" },
      BatchGetSecretValue: { for: ["read"], on: "store", optional: "read 20 secrets a call" },
      "UpdateSecretVersionStage#moved": {
        for: ["write"],
        optional: "write after a rotation function, or after somebody moved AWSCURRENT back",
      },
      "DescribeSecret#replicas": { for: ["write"], with: "locations", optional: "warn of failed replicas" },
    },
  },
  s3: {
    title: "S3",
    prefix: "s3:",
    document: "iam",
    permissions: {
      GetObject: { for: ["read"] },
      ListBucket: { for: ["read", "list"], on: "store" },
      ListBucketVersions: { for: ["list"], on: "store", optional: "`scan --key`" },
      GetObjectVersion: { for: ["list"], optional: "`scan --key`" },
    },
  },
  acm: {
    title: "AWS Certificate Manager",
    prefix: "acm:",
    document: "iam",
    permissions: {
      ListCertificates: { for: ["read", "list"], on: "store", by: "name" },
      ListTagsForCertificate: { for: ["read", "list"], on: "every certificate" },
      DescribeCertificate: { for: ["read"], by: "ARN" },
      GetCertificate: { for: ["read"] },
      ImportCertificate: { for: ["write", "create"] },
      AddTagsToCertificate: { for: ["create", "hold"] },
      RemoveTagsFromCertificate: { for: ["hold"], optional: "clear a hold after the next renewal" },
      "tag:GetResources": { for: ["read"], on: "store", optional: "read 100 certificates' tags a call" },
      "DescribeCertificate#import": { for: ["write"], optional: "log the time that ACM gives an import" },
      "AddTagsToCertificate#import": { for: ["write"], optional: "save a call for each certificate on later passes" },
    },
  },
  sts: {
    title: "AWS roles",
    prefix: "sts:",
    document: "iam",
    permissions: { AssumeRole: { for: ["assumeRole"] } },
  },
  gcp: {
    title: "Google Secret Manager",
    prefix: "secretmanager.",
    document: "google",
    permissions: {
      "versions.access": { for: ["read"] },
      "secrets.get": { for: ["readHold", "readMark", "prune"] },
      "versions.add": { for: ["write"] },
      "secrets.create": { for: ["create"], on: "store" },
      "secrets.update": { for: ["accept", "hold"] },
      "versions.get": { for: ["readMark"] },
      "versions.destroy": { for: ["prune"] },
      "secrets.list": { for: ["list"], on: "store" },
      "versions.list": { for: ["overlap"] },
      "versions.list#dates": { for: ["history"], optional: "show dates in `history`, and list versions in one call" },
    },
  },
  "gcp-certificates": {
    title: "Google Certificate Manager",
    prefix: "certificatemanager.",
    document: "google",
    permissions: {
      "certs.get": { for: ["read"] },
      "certs.update": { for: ["write", "hold"] },
      "certs.create": { for: ["create"], on: "store" },
      "operations.get": { for: ["write", "create", "hold"], on: "store" },
      "certs.list": { for: ["list"], on: "store" },
      "certs.list#many": { for: ["read"], on: "store", optional: "read many certificates a call" },
    },
  },
  azure: {
    title: "Key Vault secrets",
    prefix: "Microsoft.KeyVault/vaults/secrets/",
    document: "azure",
    permissions: {
      "getSecret/action": { for: ["read"] },
      "readMetadata/action": { for: ["write", "readHold", "readMark", "list", "history"] },
      "setSecret/action": { for: ["write"] },
      "update/action": { for: ["accept", "hold", "prune"] },
    },
  },
  "azure-certificates": {
    title: "Key Vault certificates",
    prefix: "Microsoft.KeyVault/vaults/certificates/",
    document: "azure",
    permissions: {
      read: { for: ["read", "list"] },
      "import/action": { for: ["write"] },
      "update/action": { for: ["hold", "prune"] },
    },
  },
  vault: {
    title: "Vault",
    prefix: "",
    document: "vault",
    permissions: {
      "read on data": { for: ["read"] },
      "update on data": { for: ["write"] },
      "create on data": { for: ["create"] },
      "list on metadata": { for: ["list"] },
      "read on metadata": { for: ["accept"] },
      "patch on metadata": { for: ["accept", "hold"] },
      "update on destroy": { for: ["prune"] },
      "update on sys/capabilities-self": { for: ["ask"] },
    },
  },
  kubernetes: {
    title: "Kubernetes",
    prefix: "",
    document: "kubernetes",
    permissions: {
      get: { for: ["read"] },
      update: { for: ["write", "hold"] },
      create: { for: ["create", "accept"], on: "store" },
      list: { for: ["list", "watch"], on: "store" },
      watch: { for: ["watch"], on: "store" },
      "get#companion": { for: ["readMark"], on: "companion" },
      "update#companion": { for: ["accept"], on: "companion" },
      "list on namespaces": { for: ["listNamespaces"] },
      "watch on namespaces": { for: ["watchNamespaces"] },
      "get on leases": { for: ["lock"] },
      "update on leases": { for: ["lock"] },
      "create on leases": { for: ["lock"] },
    },
  },
} satisfies Record<string, Service>;

type Services = typeof SERVICES;

/** Undefined for a store that has no permissions of its own, such as files. */
export const serviceOf = (type: string): Service | undefined => (SERVICES as Record<string, Service>)[type];

/** A row's permission as the service spells it. */
export function fullName({ prefix }: Service, key: string): string {
  const [name = ""] = key.split("#");
  return name.includes(":") ? name : prefix + name;
}

/** For the message about a denied call: what to grant, and on what if that is not the secret. */
export function permissionFor<Type extends keyof Services>(
  type: Type,
  key: keyof Services[Type]["permissions"] & string,
) {
  const service: Service = SERVICES[type];
  const scope = scopeOf(service, service.permissions[key] as Permission);
  return fullName(service, key) + (scope ? ` on ${scope}` : "");
}

export function scopeOf(service: Service, { on }: Permission): string | undefined {
  if (on === "KMS key") return "the KMS key";
  if (on === "companion") return "NAME.certcanon-accepted";
  if (on !== "store") return on;
  if (service === SERVICES.s3) return "the bucket";
  if (service.document === "kubernetes") return "the namespace";
  return service.document === "iam" ? 'Resource "*"' : "the project";
}

/** Something that a config does with a secret. In `name`, * stands for text without a `/`, and ** for any. */
export interface Use {
  options: StoreOptions;
  name: string;
  need: Need;
  /** Of a secret in place that several syncs share: whose mark. */
  part?: string;
}

export interface Grant extends Use, Pick<Permission, "on" | "optional"> {
  permission: string;
}

export function grantsFor(use: Use): Grant[] {
  const { options, need, name, part } = use;
  const service = serviceOf(options.type);
  if (!service) return [];
  const create = typeof options.create === "object" ? options.create : {};
  return Object.entries(service.permissions)
    .filter(([, row]) => row.for.includes(need) && (!row.with || create[row.with]))
    .filter(([, { by }]) => !by || name.startsWith("arn:") === (by === "ARN"))
    .map(([key, { on, optional }]) => ({
      ...use,
      name: on === "companion" ? companionOf(name, part) : name,
      permission: fullName(service, key),
      on,
      optional,
    }));
}

const LONGEST_OBJECT_NAME = 253;

/** As Kubernetes takes it: lower-case letters, digits and -. */
export function leaseName(prefix: string, store: string): string {
  const name = `${prefix}-${store}`.toLowerCase().replace(/[^a-z0-9]+/g, "-");
  return name.slice(0, LONGEST_OBJECT_NAME).replace(/^-|-$/g, "");
}

/** The Kubernetes object that keeps the accepted value of another. Both names may start with NAMESPACE/. */
export function companionOf(name: string, part?: string): string {
  const start = name.indexOf("/") + 1;
  const suffix = `.certcanon-accepted${part ? `-${part}` : ""}`;
  const isTooLong = name.length - start + suffix.length > LONGEST_OBJECT_NAME;
  return (isTooLong ? name.slice(0, start) + sha256(name.slice(start)) : name) + suffix;
}
