// Secrets and ConfigMaps, to and from a store's fields.
import { isUtf8 } from "node:buffer";
import type { Fields } from "../../model/fields.ts";
import type { Present, Snapshot } from "../store.ts";
import { type KubernetesObject, MANAGER, type Metadata } from "./api.ts";

export const HOLD_ANNOTATION = "certcanon/hold";

/** The label, and for a Secret the type, of an object that keeps another's accepted value. */
export const COMPANION = "certcanon/accepted";
/** The label of each object that certcanon creates. */
export const MANAGED_BY = "app.kubernetes.io/managed-by";

type Values = Record<string, string | null>;

export interface Stored extends KubernetesObject {
  type?: string;
  immutable?: boolean;
  data?: Values;
  binaryData?: Values;
}

export interface KubernetesPresent extends Present {
  object: Stored;
}

export interface ObjectKind {
  title: "Secret" | "ConfigMap";
  resource: "secrets" | "configmaps";
  /** A field selector that leaves out what is never a certificate, and can be most of a cluster's bytes. */
  withoutBulk?: string;
  /** How many whole objects to ask for at once. A bundle of all public CAs makes a ConfigMap of over 200 KB. */
  pageSize: string;
  fieldsOf(object: Stored): Fields;
  /** The members that contain `fields` in a new object, or in place of those of `before`. */
  valuesOf(fields: Fields, before?: Stored): Omit<Stored, "metadata">;
}

const decode = (values: Values | undefined, encoding: BufferEncoding) =>
  Object.entries(values ?? {}).map(([key, value]) => [key, { bytes: Buffer.from(value ?? "", encoding) }] as const);

const encode = (fields: [string, { bytes: Buffer }][], encoding: BufferEncoding): Values =>
  Object.fromEntries(fields.map(([key, { bytes }]) => [key, bytes.toString(encoding)]));

export const OBJECT_KINDS: Record<"secret" | "configmap", ObjectKind> = {
  secret: {
    title: "Secret",
    resource: "secrets",
    withoutBulk: `type!=helm.sh/release.v1,type!=${COMPANION}`,
    pageSize: "500",
    fieldsOf: ({ data }) => new Map(decode(data, "base64")),
    valuesOf(fields, before) {
      const newType = fields.has("tls.crt") && fields.has("tls.key") ? "kubernetes.io/tls" : "Opaque";
      return { type: before ? before.type : newType, data: encode([...fields], "base64") };
    },
  },
  configmap: {
    title: "ConfigMap",
    resource: "configmaps",
    pageSize: "100",
    fieldsOf: ({ data, binaryData }) => new Map([...decode(data, "utf8"), ...decode(binaryData, "base64")]),
    valuesOf(fields, before) {
      // Somebody else's text in `binaryData` stays there.
      const isBinary = ([key, { bytes }]: [string, { bytes: Buffer }]) =>
        !isUtf8(bytes) || before?.binaryData?.[key] === bytes.toString("base64");
      const binary = [...fields].filter(isBinary);
      const text = [...fields].filter((field) => !isBinary(field));
      return { data: encode(text, "utf8"), binaryData: encode(binary, "base64") };
    },
  },
};

export function snapshotOf(kind: ObjectKind, object: Stored): Snapshot | KubernetesPresent {
  const { deletionTimestamp, resourceVersion: version = "" } = object.metadata;
  if (deletionTimestamp) {
    return { state: "blocked", reason: "is being deleted; wait, or clear the finalizers that keep it" };
  }
  const unwritable = object.immutable ? `the ${kind.title} is immutable; delete it, or write to another` : undefined;
  const { metadata } = object;
  const facts = {
    writtenAt: dataWrittenAt(metadata),
    isOurs: isOurs(metadata),
    hasHold: metadata.annotations?.[HOLD_ANNOTATION] !== undefined || undefined,
    controller: controllerOf(metadata),
    unwritable,
  };
  return { state: "present", version, content: kind.fieldsOf(object), ...facts, object };
}

/** The API server records who wrote which fields, and when each writer last changed them. */
const dataWriters = ({ managedFields = [] }: Metadata) =>
  managedFields.filter(({ fieldsV1 = {} }) => "f:data" in fieldsV1 || "f:binaryData" in fieldsV1);

function dataWrittenAt(metadata: Metadata): number | undefined {
  const times = [metadata.creationTimestamp, ...dataWriters(metadata).map(({ time }) => time)];
  return Math.max(...times.map((time) => Date.parse(time ?? "") || 0)) || undefined;
}

function isOurs(metadata: Metadata): boolean | undefined {
  const managers = dataWriters(metadata).map(({ manager }) => manager);
  if (metadata.labels?.[MANAGED_BY] === MANAGER || managers.includes(MANAGER)) return true;
  // Earlier releases set no label and sent no User-Agent, which the API server records as "unknown".
  return managers.includes("unknown") ? undefined : false;
}

/** By default cert-manager sets no owner on a Secret, only its annotations. */
function controllerOf({ ownerReferences = [], annotations = {} }: Metadata): string | undefined {
  if (annotations["cert-manager.io/certificate-name"]) return "cert-manager";
  const owner = ownerReferences.find(({ controller }) => controller);
  return owner && `its ${owner.kind}`;
}

export const isCompanion = ({ labels }: Metadata): boolean => labels?.[COMPANION] === "true";

/** No pattern matches a companion, or the Secret in which cert-manager keeps the next key during a renewal. */
export const isAuxiliary = (metadata: Metadata): boolean =>
  isCompanion(metadata) || metadata.labels?.["cert-manager.io/next-private-key"] === "true";
