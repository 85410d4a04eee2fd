import { armor } from "../../decode/text/pem.ts";
import { isoTime } from "../../model/text.ts";
import { areSame, certificatesIn, dersIn, pemSetIn, toFields } from "../certificates/content.ts";
import { withTag } from "../certificates/tags.ts";
import type { Present, Snapshot, Store, StoreContext } from "../store.ts";
import { outcomeOf } from "../transport/calls.ts";
import { ignoreStoreError, instead, mayNotCreate } from "../transport/failure.ts";
import { type Certificate, certificateManager } from "./api.ts";
import type { GcpCertificatesOptions } from "./definition.ts";

const HOLD_LABEL = "certcanon-hold";
const MANAGED = "Google issues and renews this certificate itself. Name a self-managed one, or a new one.";

interface GcpPresent extends Present {
  hold: string | undefined;
}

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
      unwritable: stored.managed ? MANAGED : undefined,
      hold: stored.labels?.[HOLD_LABEL],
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
        const { labels } = await api.get(name);
        if (labels?.[HOLD_LABEL] !== mark)
          await api.update(name, "labels", { labels: withTag(labels, HOLD_LABEL, mark) });
      },
    },

    close: api.close,
  };
}
