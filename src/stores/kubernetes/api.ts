import type { RequestOptions } from "node:https";
import { Refusal, StoreError } from "../../model/errors.ts";
import { listed, printable } from "../../model/text.ts";
import type { Sleep } from "../store.ts";
import { caller, type Operation } from "../transport/calls.ts";
import { isLoopback } from "../transport/endpoint.ts";
import { codeWord, denied, Failure, httpFailure, networkFailure, throttled } from "../transport/failure.ts";
import { joinUrl, looseJson, type Reply, send } from "../transport/http.ts";

interface Cluster {
  server: string;
  namespace: string | undefined;
  /** The credentials and TLS settings of one request. */
  access(): Promise<RequestOptions>;
}

export interface KubernetesObject {
  metadata: { name: string; resourceVersion?: string; deletionTimestamp?: string; labels?: Record<string, string> };
}

const GROUPS = { secrets: "api/v1", leases: "apis/coordination.k8s.io/v1" };
const METHODS = { get: "GET", list: "GET", create: "POST", update: "PUT" };
/** Keeps the values of a whole namespace out of a list. */
const METADATA_ONLY = "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,application/json";

/**
 * One kind of object in one namespace. The client library supplies the credentials only: its typed models drop the
 * fields that they do not know, so an update through them would erase those.
 */
export async function resource<Item extends KubernetesObject>(
  kind: keyof typeof GROUPS,
  options: { namespace?: string; endpoint?: string; timeoutSeconds: number; sleep?: Sleep },
) {
  const cluster = await findCluster(options.endpoint);
  const namespace = options.namespace ?? cluster.namespace ?? "default";
  const collection = joinUrl(cluster.server, `${GROUPS[kind]}/namespaces/${encodeURIComponent(namespace)}/${kind}`);
  const call = caller({ ...options, explain: (error, { name }) => networkFailure(name, error) });

  function request<Result>(verb: keyof typeof METHODS, suffix: string, item?: Item): Promise<Result> {
    const permission = `the verb "${verb}" on ${kind} in namespace ${namespace}`;
    const operation = { name: `${verb} ${kind}`, permission, writes: item !== undefined };
    return call(operation, async (signal) => {
      const access = await cluster.access();
      const headers = { ...access.headers, accept: verb === "list" ? METADATA_ONLY : "application/json" };
      const settings = { ...access, method: METHODS[verb], headers, signal };
      const reply = await send(collection + suffix, settings, item && JSON.stringify(item));
      if (reply.status >= 300) throw failureOf(reply, operation, namespace);
      return JSON.parse(reply.text);
    });
  }

  return {
    get: (name: string) => request<Item>("get", `/${encodeURIComponent(name)}`),
    create: (item: Item) => request<Item>("create", "", item),
    /** Fails as a conflict unless the item's `resourceVersion` is still the stored one. */
    update: (item: Item) => request<Item>("update", `/${encodeURIComponent(item.metadata.name)}`, item),
    listPage: (query: Record<string, string>) =>
      request<{ items: KubernetesObject[] | null; metadata?: { continue?: string } }>(
        "list",
        `?${new URLSearchParams(query)}`,
      ),
  };
}

async function findCluster(endpoint: string | undefined): Promise<Cluster> {
  const local = endpoint !== undefined && isLoopback(endpoint);
  const anonymous = local ? { server: endpoint, namespace: undefined, access: async () => ({}) } : undefined;
  // As `kubectl proxy` serves it.
  if (anonymous?.server.startsWith("http:")) return anonymous;

  const { KubeConfig } = await import("@kubernetes/client-node");
  const config = new KubeConfig();
  try {
    config.loadFromDefault();
  } catch {
    if (anonymous) return anonymous;
    throw new StoreError("the kubeconfig cannot be read; check KUBECONFIG and ~/.kube/config");
  }
  const cluster = config.getCurrentCluster();
  // Having found no config at all, the library makes up this context, which points at localhost:8080.
  if (!cluster || config.getCurrentContext() === "loaded-context") {
    if (anonymous) return anonymous;
    throw new StoreError("no cluster is configured; run in a pod with a service account token, or set KUBECONFIG");
  }
  const server = endpoint ?? cluster.server;
  const plain = server.startsWith("http:");
  if (plain && !isLoopback(server) && !cluster.skipTLSVerify) {
    throw new StoreError("the cluster's address is plain HTTP, which would expose secrets; use https");
  }
  Object.assign(cluster, { server, skipTLSVerify: cluster.skipTLSVerify || plain });

  async function access(): Promise<RequestOptions> {
    const settings: RequestOptions = {};
    await config.applyToHTTPSOptions(settings).catch((error: NodeJS.ErrnoException) => {
      const cause = codeWord(error?.code);
      throw new Failure(
        "rejected",
        `the cluster's credentials cannot be loaded (${cause}); check the kubeconfig's user`,
      );
    });
    // The library makes an agent for each call, and with it a TLS handshake. Node's own keeps connections.
    return cluster?.proxyUrl ? settings : { ...settings, agent: undefined };
  }
  return { server, namespace: config.getContextObject(config.getCurrentContext())?.namespace?.trim(), access };
}

interface Status {
  message: string;
  reason: string;
  details: { causes?: { field?: string; reason?: string }[] };
}

function failureOf(reply: Reply, { name: action, permission }: Operation, namespace: string): Error {
  const { message = "", reason, details } = looseJson<Status>(reply.text);
  switch (reply.status) {
    case 401:
      return new Failure("rejected", "the cluster did not accept the credentials; renew the token or kubeconfig");
    case 403:
      if (/exceeded quota|being terminated|admission|ValidatingAdmissionPolicy/.test(message)) {
        const cure = `check the quotas, admission policies and state of namespace ${namespace}`;
        return new Failure("rejected", `${action} was forbidden, though not by RBAC; ${cure}`);
      }
      return denied(action, permission);
    case 404:
      return new Failure("missing", `${action} found nothing there; check that namespace ${namespace} exists`);
    case 409:
    case 410:
      return new Failure("conflict", `${action} was overtaken by another change`);
    case 413:
    case 422: {
      const fields = listed(details?.causes?.map(({ field }) => printable(field ?? "")) ?? ["its size"]);
      return new Refusal("unstorable", `Kubernetes does not accept ${fields}; check the keys, the size and the type`);
    }
    case 429:
      return throttled(action, reply.headers["retry-after"]);
    default:
      return httpFailure(action, reply.status, reason);
  }
}
