// The calls to the API server. They are ours rather than the official client's for two reasons. Its typed models drop
// the fields that they do not know, so an update through them would erase those. Its list-and-watch keeps every object
// whole, keys included, cannot ask for metadata alone, and has no deadline that would end a silent connection.
import type { IncomingMessage } from "node:http";
import type { Sleep } from "../store.ts";
import { caller, type Operation } from "../transport/calls.ts";
import { Failure, networkFailure } from "../transport/failure.ts";
import { joinUrl, looseJson, sendForStream } from "../transport/http.ts";
import { type Cluster, findCluster } from "./cluster.ts";
import { failureOf, type Status } from "./failures.ts";
import { linesOf, textOf } from "./replies.ts";
import type { Labels } from "./selector.ts";

export interface Metadata {
  name: string;
  namespace?: string;
  resourceVersion?: string;
  uid?: string;
  creationTimestamp?: string;
  managedFields?: { manager?: string; time?: string; fieldsV1?: object }[];
  deletionTimestamp?: string;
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

/** One kind of object in one namespace, or with no namespace in the whole cluster. */
export function collection<Item extends KubernetesObject>(
  { cluster, call, timeoutSeconds }: Connection,
  kind: Kind,
  namespace?: string,
) {
  const path = namespace ? `namespaces/${encodeURIComponent(namespace)}/${kind}` : kind;
  const urlOf = (suffix: string) => joinUrl(cluster().server, `${GROUPS[kind]}/${path}${suffix}`);
  const where = namespace ? `in namespace ${namespace}` : "with a ClusterRole";
  const operationOf = (verb: string): Operation => ({
    name: `${verb} ${kind}`,
    permission: `the verb "${verb}" on ${kind} ${where}`,
    writes: verb === "create" || verb === "update",
  });

  async function settingsFor(accept: string, signal: AbortSignal) {
    const access = await cluster().access();
    return { ...access, headers: { ...access.headers, accept, "user-agent": MANAGER }, signal };
  }

  async function checkStatus(response: IncomingMessage, operation: Operation): Promise<void> {
    const code = response.statusCode ?? 0;
    if (code >= 300) throw failureOf({ ...looseJson(await textOf(response)), code }, operation, namespace);
  }

  function request<Result>(verb: keyof typeof METHODS, suffix: string, accept = WHOLE, item?: Item): Promise<Result> {
    const operation = operationOf(verb);
    return call(operation, async (signal) => {
      const settings = { ...(await settingsFor(accept, signal)), method: METHODS[verb] };
      const response = await sendForStream(urlOf(suffix), settings, item && JSON.stringify(item));
      await checkStatus(response, operation);
      return JSON.parse(await textOf(response));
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
    const response = await call(operation, async (signal) => {
      const url = urlOf(queryString({ ...query, ...watching }));
      const opened = await sendForStream(url, await settingsFor(METADATA_EVENTS, signal));
      await checkStatus(opened, operation);
      return opened;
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
  const cluster = await findCluster(options.endpoint);
  const link = connection(() => cluster, options);
  return collection<Item>(link, kind, options.namespace ?? cluster.namespace);
}

function queryString(parameters: Record<string, string | undefined>): string {
  const given = Object.entries(parameters).filter((entry): entry is [string, string] => Boolean(entry[1]));
  return `?${new URLSearchParams(given)}`;
}
