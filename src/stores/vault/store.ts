import { type Fields, parseFields, stringifyFields } from "../../model/fields.ts";
import type { Snapshot, Store, StoreContext, WriteResult } from "../store.ts";
import { checkedName } from "../traits.ts";
import { outcomeOf } from "../transport/calls.ts";
import { instead, mayNotCreate } from "../transport/failure.ts";
import { looseJson } from "../transport/http.ts";
import { notKv2, vaultApi } from "./api.ts";
import { type VaultOptions, vault } from "./definition.ts";

const DELETED = "has a deleted or destroyed current version; undelete it, write a new one, or delete its metadata";

/** Walks the JSON as text, since parsing it would round long numbers in keys that are not ours. */
const member = (json: string | undefined, key: string) => parseFields(json ?? "")?.get(key)?.json;

export async function open(options: VaultOptions, context: StoreContext): Promise<Store> {
  const request = await vaultApi(options, context);
  const mount = options.mount.replace(/^\/+|\/+$/g, "");
  const dataPath = (name: string) => `${mount}/data/${checkedName(vault, name)}`;
  let mountChecked = false;

  async function readVersion(name: string, version?: number): Promise<Snapshot> {
    const reply = await request({ action: "read", path: dataPath(name), query: version ? `?version=${version}` : "" });
    const data = member(reply.text, "data");
    const number = member(member(data, "metadata"), "version");
    if (reply.status === 404) return number ? { state: "blocked", reason: DELETED } : { state: "absent" };
    if (!number) throw notKv2();
    mountChecked = true;
    return { state: "present", version: number, content: parseFields(member(data, "data") ?? "") ?? new Map() };
  }

  /** A version 1 mount reads as empty, and would take our write, key and all, under a wrong path. */
  async function checkMount(): Promise<void> {
    const reply = await request({ action: "read", path: `sys/internal/ui/mounts/${mount}` }).catch(
      instead(undefined, "denied", "rejected"),
    );
    const { data } = reply ? looseJson<{ data: { type?: string; options?: { version?: string } } }>(reply.text) : {};
    if (data?.type && data.options?.version !== "2") throw notKv2();
    mountChecked = true;
  }

  async function put(name: string, fields: Fields, cas: number): Promise<WriteResult> {
    const body = `{"options":{"cas":${cas}},"data":${stringifyFields(fields)}}`;
    const reply = await request({ action: "write", path: dataPath(name), body });
    const version = member(member(reply.text, "data"), "version");
    if (!version) throw notKv2();
    return { outcome: "written", version };
  }

  return {
    read: (name) => readVersion(name),

    async write(name, { content, base }) {
      if (base.state === "absent" && !options.create) throw mayNotCreate();
      if (!mountChecked) await checkMount();
      return outcomeOf(put(name, content as Fields, base.state === "present" ? Number(base.version) : 0));
    },

    async list(prefix) {
      const folder = prefix.slice(0, prefix.lastIndexOf("/") + 1);
      if (folder) checkedName(vault, folder.slice(0, -1));
      const reply = await request({ action: "list", path: `${mount}/metadata/${folder}`, query: "?list=true" });
      if (reply.status === 404) return [];
      const keys = member(member(reply.text, "data"), "keys");
      if (!keys) throw notKv2();
      return (JSON.parse(keys) as string[]).map((key) => folder + key).filter((name) => name.startsWith(prefix));
    },

    async *history(name) {
      const current = await readVersion(name);
      if (current.state !== "present") return;
      for (let number = Number(current.version) - 1; number > 0; number--) {
        const earlier = await readVersion(name, number);
        // Vault has erased this version, and so every one before it.
        if (earlier.state === "absent") return;
        if (earlier.state === "present") yield earlier;
      }
    },
  };
}
