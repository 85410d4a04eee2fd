import type { KeyVaultCertificateWithPolicy } from "@azure/keyvault-certificates";
import { armor } from "../../decode/text/pem.ts";
import { Refusal, StoreError } from "../../model/errors.ts";
import { DELETED } from "../azure/access.ts";
import { CHAIN_RECORD, chainRecordOf } from "../certificates/chain-record.ts";
import {
  certificatesIn,
  notValidNow,
  pemSetIn,
  type Tags,
  tagsOfNew,
  textField,
  toFields,
  validityOf,
  withTag,
} from "../certificates/content.ts";
import type { Present, Snapshot, Store, StoreContext } from "../store.ts";
import { outcomeOf } from "../transport/calls.ts";
import { ignoreStoreError, instead, mayNotCreate } from "../transport/failure.ts";
import { joinUrl } from "../transport/http.ts";
import { keyVaultCertificates } from "./api.ts";
import type { AzureCertificatesOptions } from "./definition.ts";
import { disableVersion, listVersions } from "./versions.ts";

const CHAIN_TAG = "certcanon-chain";
const HOLD_TAG = "certcanon-hold";
const MOST_TAGS = 15;

const UNUSABLE = "is disabled, or is still being issued; enable its newest version, or cancel the pending operation";
const NAME_TAKEN = "a plain secret or a key of this name blocks the certificate. Choose another name, or purge that.";
const BUSY = "Key Vault has another operation on this certificate; let it end, or cancel it";

interface AzurePresent extends Present {
  hold: string | undefined;
}

const hasRoomForRecord = (tags: Tags = {}): boolean => CHAIN_TAG in tags || Object.keys(tags).length < MOST_TAGS;
const versionOf = (certificate?: KeyVaultCertificateWithPolicy) => certificate?.properties.version;

/** Key Vault has no compare-and-swap, so a write looks again just before. Tags belong to a version, and are carried over. */
export async function open(options: AzureCertificatesOptions, { sleep, now = Date.now }: StoreContext): Promise<Store> {
  const api = await keyVaultCertificates(options, sleep);
  const getNewest = (name: string) => api.get(name).catch(instead(undefined, "missing"));
  /** With no version, so that it stays across rotations. */
  const idOf = (name: string) => joinUrl(options.url, `certificates/${name}`);

  function toSnapshot(name: string, { cer, properties }: KeyVaultCertificateWithPolicy): AzurePresent | Snapshot {
    const { version = "", enabled, tags, createdOn } = properties;
    if (!cer?.length || enabled === false) return { state: "blocked", reason: UNUSABLE };
    const content = toFields({
      certificate: armor("CERTIFICATE", Buffer.from(cer)),
      [CHAIN_RECORD]: hasRoomForRecord(tags) ? (tags?.[CHAIN_TAG] ?? "") : undefined,
    });
    return {
      state: "present",
      version,
      content,
      id: idOf(name),
      writtenAt: createdOn?.getTime(),
      hold: tags?.[HOLD_TAG],
    };
  }

  return {
    async read(name) {
      const newest = await getNewest(name);
      if (newest) return toSnapshot(name, newest);
      // A deleted certificate answers like a missing one. Should this look fail, the import will tell.
      const deleted = await api.getDeleted(name).catch(ignoreStoreError);
      return deleted ? { state: "blocked", reason: DELETED, isDeleted: true } : { state: "absent" };
    },

    async write(name, { content, base }) {
      const baseVersion = base.state === "present" ? base.version : undefined;
      if (baseVersion === undefined && !options.create) throw mayNotCreate();
      const set = pemSetIn(content);
      if (validityOf(set).notAfter < now()) throw notValidNow("Key Vault imports no certificate that has expired");
      const newest = await getNewest(name);
      if (versionOf(newest) !== baseVersion) return { outcome: "conflict" };

      const kept = newest ? newest.properties.tags : tagsOfNew(options.create);
      const tags = withTag(
        kept,
        CHAIN_TAG,
        hasRoomForRecord(kept) ? chainRecordOf(certificatesIn(content)) : undefined,
      );
      const imported = api.import(name, set, tags, newest);
      const result = await outcomeOf(
        imported.then((ours) => ({ outcome: "written", version: versionOf(ours) ?? "", id: idOf(name) })),
      );
      // Where no other import came first, the conflict is one that another attempt would meet again.
      if (result.outcome === "conflict" && versionOf(await getNewest(name)) === baseVersion) {
        throw newest ? new StoreError(BUSY) : new Refusal("consumer_would_reject", NAME_TAKEN);
      }
      return result;
    },

    async list(prefix, { withDeleted } = {}) {
      const names = [...(await api.list()), ...(withDeleted ? await api.listDeleted() : [])].map(
        ({ name = "" }) => name,
      );
      return names.filter((name) => name.toLowerCase().startsWith(prefix.toLowerCase()));
    },

    versions: {
      list: (name) => listVersions(api, name),
      remove: (name, version) => disableVersion(api, name, version),

      async read(name, version) {
        // Other text would be another path: the empty one is the current version's.
        if (!/^[0-9a-f]{32}$/i.test(version)) return undefined;
        const found = await api.getVersion(name, version).catch(instead(undefined, "missing", "blocked"));
        const snapshot = found && toSnapshot(name, found);
        if (snapshot?.state !== "present") return undefined;
        // The chain's record is no part of the value, and matters only for the current version.
        return { ...snapshot, content: toFields({ certificate: textField(snapshot.content, "certificate") }) };
      },
    },

    marks: {
      readHold: async (_name, current) => (current as AzurePresent).hold,

      async writeHold(name, mark) {
        const { version = "", tags } = (await api.get(name)).properties;
        if (tags?.[HOLD_TAG] !== mark) await api.update(name, version, { tags: withTag(tags, HOLD_TAG, mark) });
      },
    },

    close: async () => api.close(),
  };
}
