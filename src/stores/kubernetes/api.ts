// The calls to the API server. They are ours rather than the official client's for two reasons. Its typed models drop
// the fields that they do not know, so an update through them would erase those. Its list-and-watch keeps every object
// whole, keys included, cannot ask for metadata alone, and has no deadline that would end a silent connection.
import type { Sleep } from "../store.ts";
import { caller, type Operation } from "../transport/calls.ts";
import { Failure, networkFailure } from "../transport/failure.ts";
import { joinUrl, looseJson, sendForStream } from "../transport/http.ts";
import { type Cluster, findCluster } from "./cluster.ts";
import { failureOf, linesOf, type Status, textOf } from "./replies.ts";
import type { Labels } from "./selector.ts";

export interface Metadata {
  name: string;
  namespace?: string;
  resourceVersion?: string;
  creationTimestamp?: string;
  managedFields?: { manager?: string; time?: string; fieldsV1?: object }[];
  deletionTimestamp?: string;
  ownerReferences?: { kind?: string; controller?: boolean }[];
  labels?: Labels;
  annotations?: Record<string, string>;
}

export interface KubernetesObject {
  metadata: Metadata;
}

export interface Page<Item> {
  items: Item[] | null;
  metadata?: { continue?: string; resourceVersion?: string };
}

export interface WatchEvent {
  type: "ADDED" | "MODIFIED" | "DELETED" | "BOOKMARK";
  object: KubernetesObject;
}

export interface Query {
  labelSelector?: string;
  fieldSelector?: string;
  limit?: string;
}

export type Kind = keyof typeof GROUPS;

const GROUPS = { secrets: "api/v1", configmaps: "api/v1", namespaces: "api/v1", leases: "apis/coordination.k8s.io/v1" };
const METHODS = { get: "GET", list: "GET", create: "POST", update: "PUT" };
/** The API server records this as the manager of the fields that we write. */
export const MANAGER = "certcanon";
const PAGE_SIZE = "500";
const WHOLE = "application/json";
/** These keep values out of a list and a watch. */
const METADATA_LIST = `application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,${WHOLE}`;
const METADATA_EVENTS = `application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1,${WHOLE}`;
/** The server sends a bookmark two seconds before it ends a watch, so a watch has to last longer than that. */
const SHORTEST_WATCH_SECONDS = 3;

export type Collection<Item extends KubernetesObject = KubernetesObject> = ReturnType<typeof collection<Item>>;

/** The way to one cluster. Its calls share what they learn of an outage. */
export function connection(cluster: () => Cluster, policy: { timeoutSeconds: number; sleep?: Sleep }) {
  const call = caller({ ...policy, explain: (error, { name }) => networkFailure(name, error) });
  return { cluster, call, timeoutSeconds: policy.timeoutSeconds };
}

export type Connection = ReturnType<typeof connection>;

interface Request {
  method: string;
  path: string;
  accept: string;
  signal: AbortSignal;
  body?: object;
}

/** Gives a reply that succeeded, unread. A request that gets a 401 was not processed, so a new credential may repeat it. */
async function exchange(cluster: Cluster, request: Request, operation: Operation, namespace?: string) {
  const { method, path, accept, signal, body } = request;
  for (let isRepeat = false; ; isRepeat = true) {
    const { settings, discard } = await cluster.access();
    const headers = { ...settings.headers, accept, "user-agent": MANAGER };
    const url = joinUrl(cluster.server, path);
    const response = await sendForStream(url, { ...settings, method, headers, signal }, body && JSON.stringify(body));
    const code = response.statusCode ?? 0;
    if (code < 300) return response;
    const status = { ...looseJson(await textOf(response)), code, retryAfter: response.headers["retry-after"] };
    if (code === 401) discard?.();
    if (code !== 401 || !discard || isRepeat) throw failureOf(status, operation, namespace);
  }
}

/** Asks the API server whether we may do this. It needs no permission, and stores nothing. */
export function isAllowed(
  { cluster, call }: Connection,
  resourceAttributes: { verb: string; resource: Kind; namespace?: string; name?: string },
): Promise<boolean> {
  const operation = { name: "the access review", permission: 'the verb "create" on selfsubjectaccessreviews' };
  const group = resourceAttributes.resource === "leases" ? "coordination.k8s.io" : "";
  const spec = { resourceAttributes: { ...resourceAttributes, group } };
  const body = { apiVersion: "authorization.k8s.io/v1", kind: "SelfSubjectAccessReview", spec };
  const path = "apis/authorization.k8s.io/v1/selfsubjectaccessreviews";
  return call(operation, async (signal) => {
    const response = await exchange(cluster(), { method: "POST", path, accept: WHOLE, signal, body }, operation);
    return JSON.parse(await textOf(response)).status?.allowed === true;
  });
}

/** One kind of object in one namespace, or with no namespace in the whole cluster. */
export function collection<Item extends KubernetesObject>(
  { cluster, call, timeoutSeconds }: Connection,
  kind: Kind,
  namespace?: string,
) {
  const scope = namespace ? `namespaces/${encodeURIComponent(namespace)}/${kind}` : kind;
  const pathOf = (suffix: string) => `${GROUPS[kind]}/${scope}${suffix}`;
  const where = namespace ? `in namespace ${namespace}` : "with a ClusterRole";
  const operationOf = (verb: string): Operation => ({
    name: `${verb} ${kind}`,
    permission: `the verb "${verb}" on ${kind} ${where}`,
    writes: verb === "create" || verb === "update",
  });

  function request<Result>(verb: keyof typeof METHODS, suffix: string, accept = WHOLE, item?: Item): Promise<Result> {
    const operation = operationOf(verb);
    return call(operation, async (signal) => {
      const sent = { method: METHODS[verb], path: pathOf(suffix), accept, signal, body: item };
      return JSON.parse(await textOf(await exchange(cluster(), sent, operation, namespace)));
    });
  }

  const listPage = <Listed>(query: Query, token: string | undefined, accept: string) =>
    request<Page<Listed>>("list", queryString({ limit: PAGE_SIZE, ...query, continue: token }), accept);

  /** Every object's metadata, a page at a time. It fails as a conflict if the token of the next page has expired. */
  async function* metadataPages(query: Query): AsyncGenerator<Page<KubernetesObject>> {
    let token: string | undefined;
    do {
      const page = await listPage<KubernetesObject>(query, token, METADATA_LIST);
      yield page;
      token = page.metadata?.continue;
    } while (token);
  }

  /**
   * The changes to metadata after `resourceVersion`. The server is asked to end the watch after a while, which shows
   * that the connection still works: one that outlasts its time has gone silent.
   */
  async function* watch(query: Query, resourceVersion: string, stop: AbortSignal): AsyncGenerator<WatchEvent> {
    const operation = operationOf("watch");
    const seconds = Math.max(Math.ceil(2 * timeoutSeconds), SHORTEST_WATCH_SECONDS);
    const watching = { watch: "true", allowWatchBookmarks: "true", timeoutSeconds: `${seconds}`, resourceVersion };
    const response = await call(operation, (signal) => {
      const path = pathOf(queryString({ ...query, ...watching }));
      return exchange(cluster(), { method: "GET", path, accept: METADATA_EVENTS, signal }, operation, namespace);
    });

    const hangUp = () => response.destroy();
    const silence = new Failure("timeout", `${operation.name} went silent; check the network`);
    const deadline = setTimeout(() => response.destroy(silence), (seconds + timeoutSeconds) * 1000);
    stop.addEventListener("abort", hangUp);
    try {
      if (stop.aborted) return;
      for await (const line of linesOf(response)) {
        const event: WatchEvent | { type: "ERROR"; object: Status } = JSON.parse(line);
        if (event.type === "ERROR") throw failureOf(event.object, operation, namespace);
        yield event;
      }
    } catch (error) {
      throw error instanceof Failure ? error : networkFailure(operation.name, error);
    } finally {
      clearTimeout(deadline);
      stop.removeEventListener("abort", hangUp);
      hangUp();
    }
  }

  return {
    get: (name: string) => request<Item>("get", `/${encodeURIComponent(name)}`),
    create: (item: Item) => request<Item>("create", "", WHOLE, item),
    /** Fails as a conflict unless the item's `resourceVersion` is still the stored one. */
    update: (item: Item) => request<Item>("update", `/${encodeURIComponent(item.metadata.name)}`, WHOLE, item),
    /** One page of whole objects: the first, or the one that `token` stands for. */
    page: (query: Query, token: string) => listPage<Item>(query, token, WHOLE),
    metadataPages,
    watch,
  };
}

/** One kind of object in one namespace of the cluster that the environment names. */
export async function resource<Item extends KubernetesObject>(
  kind: Kind,
  options: { namespace?: string; endpoint?: string; timeoutSeconds: number; sleep?: Sleep },
) {
  const cluster = await findCluster(options);
  const link = connection(() => cluster, options);
  return collection<Item>(link, kind, options.namespace ?? cluster.namespace);
}

function queryString(parameters: Record<string, string | undefined>): string {
  const given = Object.entries(parameters).filter((entry): entry is [string, string] => Boolean(entry[1]));
  return `?${new URLSearchParams(given)}`;
}
