import { Refusal } from "../../model/errors.ts";
import type { Fields } from "../../model/fields.ts";
import type { Present, Store, StoreContext, WriteResult } from "../store.ts";
import { checkedName } from "../traits.ts";
import { outcomeOf } from "../transport/calls.ts";
import { instead, mayNotCreate } from "../transport/failure.ts";
import { type KubernetesObject, resource } from "./api.ts";
import { type KubernetesOptions, kubernetes } from "./definition.ts";

interface Secret extends KubernetesObject {
  apiVersion: "v1";
  kind: "Secret";
  type?: string;
  immutable?: boolean;
  data?: Record<string, string | null>;
}

interface KubernetesPresent extends Present {
  secret: Secret;
}

const written = ({ metadata }: Secret): WriteResult => ({
  outcome: "written",
  version: metadata.resourceVersion ?? "",
});

export async function open(options: KubernetesOptions, { sleep }: StoreContext): Promise<Store> {
  const secrets = await resource<Secret>("secrets", { ...options, sleep });

  function create(name: string, data: Record<string, string>): Promise<WriteResult> {
    if (!options.create) throw mayNotCreate();
    const metadata = { name, labels: options.create === true ? undefined : options.create.tags };
    const type = "tls.crt" in data && "tls.key" in data ? "kubernetes.io/tls" : "Opaque";
    return secrets.create({ apiVersion: "v1", kind: "Secret", metadata, type, data }).then(written);
  }

  function update(secret: Secret, data: Record<string, string>): Promise<WriteResult> {
    return secrets.update({ ...secret, data }).then(written, instead({ outcome: "conflict" }, "missing"));
  }

  async function listAll(): Promise<string[]> {
    const names: string[] = [];
    const query = { limit: "500", ...(options.selector && { labelSelector: options.selector }) };
    let next: string | undefined;
    do {
      const { items, metadata } = await secrets.listPage({ ...query, ...(next && { continue: next }) });
      names.push(...(items ?? []).map((item) => item.metadata.name));
      next = metadata?.continue;
    } while (next);
    return names;
  }

  return {
    async read(name) {
      const secret = await secrets.get(checkedName(kubernetes, name)).catch(instead(undefined, "missing"));
      if (!secret) return { state: "absent" };
      if (secret.metadata.deletionTimestamp) {
        return { state: "blocked", reason: "is being deleted; wait, or clear the finalizers that hold it" };
      }
      const entries = Object.entries(secret.data ?? {});
      const content = new Map(entries.map(([key, value]) => [key, { bytes: Buffer.from(value ?? "", "base64") }]));
      const unwritable = secret.immutable ? "the Secret is immutable; delete it, or write to another" : undefined;
      return { state: "present", version: secret.metadata.resourceVersion ?? "", content, unwritable, secret };
    },

    async write(name, { content, base }) {
      if (base.unwritable) throw new Refusal("unstorable", base.unwritable);
      const entries = [...(content as Fields)].map(([key, { bytes }]) => [key, bytes.toString("base64")]);
      const data = Object.fromEntries(entries);
      return outcomeOf(base.state === "absent" ? create(name, data) : update((base as KubernetesPresent).secret, data));
    },

    async list(prefix) {
      // The token of the next page can expire, and then the list starts over.
      const names = (await listAll().catch(instead(undefined, "conflict"))) ?? (await listAll());
      return names.filter((name) => name.startsWith(prefix));
    },
  };
}
