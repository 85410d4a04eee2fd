import { type Fields, stringifyFields } from "../../model/fields.ts";
import { encodeSent } from "../sent-writes.ts";
import type { Store, StoreContext, VersionInfo, WriteResult } from "../store.ts";
import { checkedName, versionNumber } from "../traits.ts";
import { outcomeOf } from "../transport/calls.ts";
import { instead, mayNotCreate, notEarlier } from "../transport/failure.ts";
import { looseJson } from "../transport/http.ts";
import { notKv2, vaultApi } from "./api.ts";
import { type VaultOptions, vault } from "./definition.ts";
import { recordingPatch, vaultMarks } from "./marks.ts";
import { member, parseRead, type VaultAbsent, type VaultPresent } from "./snapshot.ts";

export async function open(options: VaultOptions, context: StoreContext): Promise<Store> {
  const { request, reload, close } = await vaultApi(options, context);
  const mount = options.mount.replace(/^\/+|\/+$/g, "");
  const pathOf = (area: "data" | "metadata" | "destroy", name: string) =>
    `${mount}/${area}/${checkedName(vault, name)}`;
  let mountChecked = false;

  /** Without a number, the current version. */
  async function readAt(name: string, number?: number) {
    const query = number ? `?version=${number}` : "";
    const found = parseRead(await request({ action: "read", path: pathOf("data", name), query }));
    if (found.metadata) mountChecked = true;
    return found;
  }

  async function readVersion(name: string, version: string) {
    const number = versionNumber(version);
    if (!number) return undefined;
    const { snapshot } = await readAt(name, number);
    return snapshot.state === "present" ? snapshot : undefined;
  }

  /** Newest first. Reading each needs no right to the metadata. */
  async function* keptVersions(name: string) {
    let { snapshot, metadata } = await readAt(name);
    // Once Vault has erased a version, it has erased every one before it.
    while (metadata) {
      yield { snapshot, metadata };
      if (metadata.version === 1) return;
      ({ snapshot, metadata } = await readAt(name, metadata.version - 1));
    }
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
    const reply = await request({ action: "write", path: pathOf("data", name), body });
    const version = member(member(reply.text, "data"), "version");
    if (!version) throw notKv2();
    return { outcome: "written", version };
  }

  return {
    read: async (name) => (await readAt(name)).snapshot,

    async write(name, { content, base, note }) {
      const cas = base.state === "present" ? Number(base.version) : ((base as VaultAbsent).expiredVersion ?? 0);
      if (cas === 0 && !options.create) throw mayNotCreate();
      if (!mountChecked) await checkMount();
      if (base.state === "present" && note !== undefined) {
        const body = recordingPatch(base as VaultPresent, encodeSent(base, content, note));
        await request({ action: "patch", path: pathOf("metadata", name), body });
      }
      return outcomeOf(put(name, content as Fields, cas));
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

    versions: {
      async list(name) {
        const versions: VersionInfo[] = [];
        for await (const { snapshot, metadata } of keptVersions(name)) {
          const isCurrent = versions.length === 0;
          versions.push({
            version: `${metadata.version}`,
            writtenAt: Date.parse(metadata.created_time),
            isCurrent,
            isReadable: snapshot.state === "present",
            isRemovable: !isCurrent && !metadata.destroyed,
            foreignLabels: [],
          });
        }
        return versions;
      },

      read: readVersion,

      /** Numbers only count up, so a version below the current one can never be current again. */
      async remove(name, version) {
        const number = versionNumber(version);
        const { metadata } = await readAt(name);
        if (!number || !metadata || number >= metadata.version) throw notEarlier();
        await request({
          action: "destroy",
          path: pathOf("destroy", name),
          body: JSON.stringify({ versions: [number] }),
        });
      },
    },

    marks: vaultMarks({
      metadata: (action, name, body) => request({ action, path: pathOf("metadata", name), body }),
      readVersion,
    }),

    access: {
      async missing(name, permissions) {
        const asked = permissions.map((permission) => {
          const [capability = "", area] = permission.split(" on ");
          return { permission, capability, path: `${mount}/${area}/${name}` };
        });
        const body = JSON.stringify({ paths: [...new Set(asked.map(({ path }) => path))] });
        const reply = await request({ action: "ask", path: "sys/capabilities-self", body });
        const { data } = looseJson<{ data: Record<string, string[]> }>(reply.text);
        if (!data) return undefined;
        const lacking = asked.filter(
          ({ capability, path }) => !data[path]?.some((has) => has === capability || has === "root"),
        );
        return lacking.map(({ permission }) => permission);
      },
    },

    reload,
    close,
  };
}
