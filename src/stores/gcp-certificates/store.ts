import { armor } from "../../decode/text/pem.ts";
import { isoTime } from "../../model/text.ts";
import { areSame, certificatesIn, dersIn, pemSetIn, toFields, withTag } from "../certificates/content.ts";
import type { Present, Snapshot, Store, StoreContext } from "../store.ts";
import { outcomeOf } from "../transport/calls.ts";
import { ignoreStoreError, instead, mayNotCreate } from "../transport/failure.ts";
import { type Certificate, certificateManager } from "./api.ts";
import type { GcpCertificatesOptions } from "./definition.ts";

/** A label has at most 63 characters, so a hold goes on from one to the next. */
const HOLD_LABELS = ["certcanon-hold", "certcanon-hold-2", "certcanon-hold-3"];
const MANAGED = "Google issues and renews this certificate itself. Name a self-managed one, or a new one.";

interface GcpPresent extends Present {
  hold: string | undefined;
}

const holdOf = ({ labels }: Certificate) => HOLD_LABELS.map((label) => labels?.[label] ?? "").join("") || undefined;
const nameOf = ({ name }: Certificate): string => name?.split("/").at(-1) ?? "";

/** Certificate Manager has no versions, so the time of the last change stands for one. */
const versionOf = ({ updateTime }: Certificate): string =>
  isoTime(Number(updateTime?.seconds ?? 0) * 1000 + Math.floor((updateTime?.nanos ?? 0) / 1e6));

/** Certificate Manager has no compare-and-swap, so an update looks again just before. */
export function open(options: GcpCertificatesOptions, { sleep }: StoreContext): Store {
  const api = certificateManager(options, sleep);

  function present(name: string, stored: Certificate): GcpPresent {
    const [certificate, ...chain] = dersIn(stored.pemCertificate ?? "").map((der) => armor("CERTIFICATE", der));
    return {
      state: "present",
      version: versionOf(stored),
      content: toFields({ certificate, chain: certificate && chain.join("") }),
      id: api.idOf(name),
      writtenAt: Date.parse(versionOf(stored)),
      unwritable: stored.managed ? MANAGED : undefined,
      hold: holdOf(stored),
    };
  }

  async function read(name: string): Promise<Snapshot> {
    const stored = await api.get(name).catch(instead(undefined, "missing"));
    return stored ? present(name, stored) : { state: "absent" };
  }

  async function isStill(name: string, base: Present): Promise<boolean> {
    const current = await read(name);
    return current.state === "present" && areSame(certificatesIn(current.content), certificatesIn(base.content));
  }

  function create(name: string, changes: Certificate): Promise<Certificate> {
    if (!options.create) throw mayNotCreate();
    const { tags: labels, scope } = typeof options.create === "object" ? options.create : {};
    return api.create(name, { ...changes, labels, scope });
  }

  return {
    read,

    async write(name, { content, base }) {
      if (base.state === "present" && !(await isStill(name, base))) return { outcome: "conflict" };
      const { certificate, chain, privateKey } = pemSetIn(content);
      const changes = { selfManaged: { pemCertificate: certificate + chain, pemPrivateKey: privateKey } };
      const change = base.state === "present" ? api.update(name, "self_managed", changes) : create(name, changes);
      return outcomeOf(change.then((ours) => ({ outcome: "written", version: versionOf(ours), id: api.idOf(name) })));
    },

    async list(prefix) {
      const selfManaged = (await api.list()).filter(({ managed }) => !managed);
      return selfManaged.map(nameOf).filter((name) => name.startsWith(prefix));
    },

    changes: {
      /** A listing has the certificates themselves. If it fails, the direct reads that follow tell why. */
      async peek(names) {
        const wanted = new Set(names);
        const listed = (await api.list().catch(ignoreStoreError)) ?? [];
        const found = listed.filter((stored) => wanted.has(nameOf(stored)) && stored.pemCertificate);
        return new Map(found.map((stored) => [nameOf(stored), present(nameOf(stored), stored)]));
      },
    },

    marks: {
      readHold: async (_name, current) => (current as GcpPresent).hold,

      async writeHold(name, mark) {
        const stored = await api.get(name);
        if (holdOf(stored) === mark) return;
        const pieces = mark?.match(/.{1,63}/g);
        let labels = stored.labels ?? {};
        for (const [index, label] of HOLD_LABELS.entries()) labels = withTag(labels, label, pieces?.[index]);
        await api.update(name, "labels", { labels });
      },
    },

    close: api.close,
  };
}
