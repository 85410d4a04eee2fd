// Marks are annotations on the secret, changed by etag. The accepted version also has an alias, for Terraform to read.
import { StoreError } from "../../model/errors.ts";
import { decodeMark, encodeMark, type MarkRecord, markName, mayReplace, recordOf, SENT } from "../accepted.ts";
import { decodeSent, traceByNumber } from "../sent-writes.ts";
import type { Marks, WriteResult } from "../store.ts";
import { ignoreStoreError, instead } from "../transport/failure.ts";
import type { Api, Secret } from "./api.ts";
import { readVersion } from "./versions.ts";

const HOLD = "certcanon-hold";
const UPDATE_ATTEMPTS = 5;
const MOST_SENT = 20;

type Settings = { annotations: Record<string, string>; versionAliases: NonNullable<Secret["versionAliases"]> };

function markIn({ annotations }: Secret, part?: string): MarkRecord | undefined {
  const text = annotations?.[markName(part)];
  return text === undefined ? undefined : decodeMark(text, `the annotation ${markName(part)}`);
}

/** Terraform removes aliases that a secret's resource does not list, and leaves annotations alone. */
const hasLostAlias = (secret: Secret, { version }: MarkRecord, part?: string) =>
  `${secret.versionAliases?.[markName(part)]}` !== version;

/** `change` edits the settings, or gives false to leave them. It runs again if somebody else changes them first. */
async function update(api: Api, name: string, change: (settings: Settings) => boolean): Promise<boolean> {
  for (let attempt = 0; attempt < UPDATE_ATTEMPTS; attempt++) {
    const { annotations, versionAliases, etag } = await api.get(name);
    const settings = { annotations: { ...annotations }, versionAliases: { ...versionAliases } };
    if (!change(settings)) return false;
    if (await api.update(name, { ...settings, etag }).then(() => true, instead(false, "conflict"))) return true;
  }
  throw new StoreError("the secret's annotations kept changing; try again");
}

const sentIn = ({ annotations }: Secret): string[] => annotations?.[SENT]?.split(" ") ?? [];

/** Records a write before `send` makes it. If it is known not to have landed, the record goes again. */
export async function sendRecorded(api: Api, name: string, record: string, send: () => Promise<WriteResult>) {
  await update(api, name, (settings) => {
    settings.annotations[SENT] = [...sentIn(settings), record].slice(-MOST_SENT).join(" ");
    return true;
  });
  let result: WriteResult | undefined;
  try {
    result = await send();
    return result;
  } finally {
    if (!result || result.outcome === "conflict") await removeRecord(api, name, record).catch(ignoreStoreError);
  }
}

/** Two replicas that decide alike make the same record, so only one copy goes. */
function removeRecord(api: Api, name: string, record: string): Promise<boolean> {
  return update(api, name, (settings) => {
    const sent = sentIn(settings);
    if (!sent.includes(record)) return false;
    sent.splice(sent.indexOf(record), 1);
    if (sent.length) settings.annotations[SENT] = sent.join(" ");
    else delete settings.annotations[SENT];
    return true;
  });
}

/** `noteVersion` learns of a version that exists, which a read of `latest` may not show yet. */
export function gcpMarks(api: Api, noteVersion: (name: string, number: number) => void): Marks {
  return {
    readHold: async (name) => (await api.get(name).catch(instead(undefined, "missing")))?.annotations?.[HOLD],

    async writeHold(name, hold) {
      await update(api, name, ({ annotations, versionAliases }) => {
        if (annotations[HOLD] === hold) return false;
        if (hold === undefined) delete annotations[HOLD];
        else annotations[HOLD] = hold;
        // Earlier releases also gave each hold an alias.
        for (const alias of Object.keys(versionAliases)) {
          if (alias.startsWith(`${HOLD}-`)) delete versionAliases[alias];
        }
        return true;
      });
    },

    accepted: {
      async read(name, current, part) {
        const secret = await api.get(name);
        const mark = markIn(secret, part);
        if (!mark) return undefined;
        // Reported as no mark, so that the pass accepts this version again and the alias comes back.
        if (mark.version === current.version && hasLostAlias(secret, mark, part)) return undefined;
        if (mark.version === current.version) return { ...mark, value: current };
        if (Number(mark.version) > Number(current.version)) noteVersion(name, Number(mark.version));
        const [value, { createdAt }] = await Promise.all([
          readVersion(api, name, mark.version),
          api.version(name, current.version),
        ]);
        return { ...mark, value, currentWrittenAt: createdAt };
      },

      write: (name, next, earlier, part) =>
        update(api, name, (settings) => {
          const stored = markIn(settings, part);
          const record = recordOf(next);
          const isRepair = stored && !earlier && hasLostAlias(settings, stored, part);
          if (!mayReplace(stored, record, isRepair ? stored : earlier)) return false;
          if (!isRepair || stored.version !== record.version) settings.annotations[markName(part)] = encodeMark(record);
          settings.versionAliases[markName(part)] = Number(record.version);
          return true;
        }),

      readDelivery: (name, { delivery = "" }) => readVersion(api, name, delivery),

      async readSince(name, current, since) {
        const sent = sentIn(await api.get(name)).map((text) => decodeSent(text, `the annotation ${SENT}`));
        const read = (version: string) => readVersion(api, name, version);
        return traceByNumber({ sent, hasCompareAndSwap: false, readVersion: read }, current, since);
      },
    },
  };
}
