// Marks are keys of the secret's custom metadata, which every read of its data shows:
//   certcanon-hold
//   certcanon-accepted[-PART].VERSION   Metadata has no check-and-set. With a key for each version, where the highest
//                                       wins, a slow writer still cannot move the mark back.
//   certcanon-sent.BASE.DIGEST          A slow writer can replace the note of a mark, but not this record of a write.
import { StoreError } from "../../model/errors.ts";
import { decodeMark, encodeMark, type MarkRecord, markName, markOf, mayReplace, recordOf, SENT } from "../accepted.ts";
import { decodeSent, traceByNumber } from "../sent-writes.ts";
import type { Marks, Present } from "../store.ts";
import { looseJson, type Reply } from "../transport/http.ts";
import { type CustomMetadata, HOLD, type VaultPresent } from "./snapshot.ts";

/** Vault erases all but ten versions by default, so a busy job would push the accepted one out between two passes. */
const KEPT_VERSIONS = 1000;
/** Of the 64 keys that a secret's metadata can have. */
const MOST_SENT = 4;

interface SecretAccess {
  metadata(action: "read" | "patch", name: string, body?: string): Promise<Reply>;
  readVersion(name: string, version: string): Promise<Present | undefined>;
}

interface Settings {
  max_versions: number;
  custom_metadata: CustomMetadata | null;
}

/** Newest first. */
function keysOf(custom: CustomMetadata, part?: string): string[] {
  const prefix = `${markName(part)}.`;
  const versionOf = (key: string) => Number(key.slice(prefix.length));
  return Object.keys(custom)
    .filter((key) => key.startsWith(prefix))
    .sort((a, b) => versionOf(b) - versionOf(a));
}

function markIn(custom: CustomMetadata, part?: string): MarkRecord | undefined {
  const [key] = keysOf(custom, part);
  return key === undefined ? undefined : decodeMark(custom[key] ?? "", `the custom metadata ${markName(part)}.*`);
}

/** Newest first. */
const sentIn = ({ customMetadata }: VaultPresent) =>
  Object.entries(customMetadata)
    .filter(([key]) => key.startsWith(`${SENT}.`))
    .map(([key, text]) => ({ key, ...decodeSent(text, `the custom metadata ${key}`) }))
    .sort((a, b) => b.base - a.base);

/** The patch of the metadata that records a write over `base`. */
export function recordingPatch(base: VaultPresent, record: string): string {
  const { digest } = decodeSent(record, SENT);
  const removed = sentIn(base)
    .slice(MOST_SENT - 1)
    .map(({ key }) => [key, null]);
  return JSON.stringify({
    custom_metadata: { ...Object.fromEntries(removed), [`${SENT}.${base.version}.${digest}`]: record },
  });
}

export function vaultMarks({ metadata, readVersion }: SecretAccess): Marks {
  /** False if there is no such secret. */
  const patch = async (name: string, changes: object) =>
    (await metadata("patch", name, JSON.stringify(changes))).status !== 404;

  return {
    readHold: async (_, current) => (current as VaultPresent).customMetadata[HOLD],

    async writeHold(name, hold) {
      if (await patch(name, { custom_metadata: { [HOLD]: hold ?? null } })) return;
      throw new StoreError("there is no such secret to hold");
    },

    accepted: {
      read: async (name, current, part) =>
        markOf(markIn((current as VaultPresent).customMetadata, part), current, (version) =>
          readVersion(name, version),
        ),

      async write(name, next, earlier, part) {
        const settings = looseJson<{ data: Settings }>((await metadata("read", name)).text).data;
        const custom = settings?.custom_metadata ?? {};
        const record = recordOf(next);
        if (!settings || !mayReplace(markIn(custom, part), record, earlier)) return false;
        const removed = Object.fromEntries(keysOf(custom, part).map((key) => [key, null]));
        return patch(name, {
          custom_metadata: { ...removed, [`${markName(part)}.${record.version}`]: encodeMark(record) },
          max_versions: settings.max_versions < KEPT_VERSIONS ? KEPT_VERSIONS : undefined,
        });
      },

      readDelivery: (name, { delivery = "" }) => readVersion(name, delivery),

      readSince(name, current, since) {
        const sent = sentIn(current as VaultPresent);
        const read = (version: string) => readVersion(name, version);
        return traceByNumber({ sent, hasCompareAndSwap: true, readVersion: read }, current, since);
      },
    },
  };
}
