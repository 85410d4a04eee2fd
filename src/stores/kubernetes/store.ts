import { Refusal } from "../../model/errors.ts";
import type { Fields } from "../../model/fields.ts";
import type { Snapshot, Store, StoreContext, WriteRequest, WriteResult } from "../store.ts";
import { outcomeOf } from "../transport/calls.ts";
import { instead, mayNotCreate } from "../transport/failure.ts";
import { type Connection, connection, isAllowed, type Kind, MANAGER } from "./api.ts";
import { findCluster } from "./cluster.ts";
import { hasNamespaces, isListed, type KubernetesOptions } from "./definition.ts";
import { Layout, objectNameOf } from "./layout.ts";
import { listNames, listNamespaces, listUnchosen } from "./listing.ts";
import { kubernetesMarks } from "./marks.ts";
import { type KubernetesPresent, MANAGED_BY, type Stored, snapshotOf } from "./objects.ts";
import { Peeker } from "./peek.ts";
import { Watches } from "./watches.ts";

export async function open(options: KubernetesOptions, { sleep }: StoreContext): Promise<Store> {
  let cluster = await findCluster(options);
  const policy = { timeoutSeconds: options.timeoutSeconds, sleep };
  const connect = () => connection(() => cluster, policy);
  const link = connect();
  const layout = new Layout(options, link);

  const direct: Store = {
    read: (name) => read(layout, name),
    write: (name, request) => write(layout, name, request),
    list: (prefix, listOptions) => listNames(layout, prefix, listOptions),
    marks: kubernetesMarks(layout),
    access: { missing: (name, permissions) => missingVerbs(layout, link, name, permissions) },
  };
  if (!isListed(options)) return direct;

  // Each has a connection of its own, so that its timeouts are not taken for an outage that fails direct reads.
  const peeker = new Peeker(new Layout(options, connect()));
  const watches = new Watches(new Layout(options, connect()));
  const listed: Store = {
    ...direct,
    read: (name) => watches.started(name).then(() => direct.read(name)),

    async list(prefix, listOptions) {
      await watches.started(prefix);
      return (listOptions?.mayBeStale ? watches.names(prefix) : undefined) ?? direct.list(prefix, listOptions);
    },

    changes: {
      peek: (names) => watches.started("").then(() => peeker.peek(names)),

      watch(target, listener) {
        peeker.forget();
        return watches.add(target, listener);
      },
    },

    async reload() {
      const before = cluster;
      cluster = await findCluster(options);
      peeker.forget();
      if (cluster.server !== before.server || cluster.namespace !== before.namespace) watches.restart();
    },

    close: async () => watches.close(),
  };
  if (!hasNamespaces(options)) return listed;
  return {
    ...listed,

    namespaces: {
      list: () => watches.started("").then(() => listNamespaces(layout)),
      listUnchosen: (name) => listUnchosen(layout, name),
    },
  };
}

async function read(layout: Layout, name: string): Promise<Snapshot> {
  const { objects, objectName } = layout.locate(name);
  const object = await objects.get(objectName).catch(instead(undefined, "missing"));
  return object ? snapshotOf(layout.kind, object) : { state: "absent" };
}

async function write(layout: Layout, name: string, { content, base }: WriteRequest): Promise<WriteResult> {
  if (base.unwritable) throw new Refusal("unstorable", base.unwritable);
  const { objects, objectName } = layout.locate(name);
  const { kind, options } = layout;
  if (base.state === "present") {
    const { object } = base as KubernetesPresent;
    const update = objects.update({ ...object, ...kind.valuesOf(content as Fields, object) });
    return outcomeOf(update.then(written, instead({ outcome: "conflict" }, "missing")));
  }
  if (!options.create) throw mayNotCreate();
  const labels = { [MANAGED_BY]: MANAGER, ...(options.create !== true && options.create.tags) };
  const metadata = { name: objectName, labels };
  const object = { apiVersion: "v1", kind: kind.title, metadata, ...kind.valuesOf(content as Fields) };
  return outcomeOf(objects.create(object).then(written));
}

const written = ({ metadata }: Stored): WriteResult => ({
  outcome: "written",
  version: metadata.resourceVersion ?? "",
});

/** RBAC cannot limit `create` by name, so that is asked without one. */
async function missingVerbs(layout: Layout, link: Connection, name: string, permissions: string[]): Promise<string[]> {
  const answers = permissions.map((permission) => {
    const [verb = "", resource = layout.kind.resource] = permission.split(" on ");
    const namespace = resource === "namespaces" ? undefined : layout.namespaceOf(name);
    const objectName = verb === "create" ? undefined : objectNameOf(name) || undefined;
    return isAllowed(link, { verb, resource: resource as Kind, namespace, name: objectName });
  });
  const allowed = await Promise.all(answers);
  return permissions.filter((_, index) => !allowed[index]);
}
