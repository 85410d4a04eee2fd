import { encodeSent } from "../sent-writes.ts";
import type { Snapshot, Store, StoreContext, WriteResult } from "../store.ts";
import { versionNumber } from "../traits.ts";
import { outcomeOf } from "../transport/calls.ts";
import { ignoreStoreError, instead, isFailure, mayNotCreate, notEarlier, raceUnchecked } from "../transport/failure.ts";
import { secretManager } from "./api.ts";
import type { GcpOptions } from "./definition.ts";
import { gcpMarks, sendRecorded } from "./marks.ts";
import { destroyVersion, listVersions, readAt, readVersion } from "./versions.ts";

const numberOf = (snapshot: Snapshot): number => (snapshot.state === "present" ? Number(snapshot.version) : 0);

/** `latest` can trail by minutes, but access by number never does. So whatever a write rests on is read by number. */
export function open(options: GcpOptions, { sleep }: StoreContext): Store {
  const api = secretManager(options, sleep);
  /** For each secret that we have written or seen lag, the version that `latest` must reach before it is believed. */
  const expected = new Map<string, number>();

  async function read(name: string): Promise<Snapshot> {
    let newest = await readAt(api, name, "latest");
    let number = numberOf(newest);
    if (newest.state === "blocked" || number >= (expected.get(name) ?? 0)) return newest;
    for (; ; number++) {
      const next = await readAt(api, name, number + 1);
      if (next.state === "absent") break;
      newest = next;
    }
    expected.set(name, number);
    return newest;
  }

  async function addFirst(name: string, bytes: Buffer): Promise<number> {
    let whyNotCreated = options.create ? undefined : mayNotCreate();
    if (options.create) {
      await api.create(name).catch((error: unknown) => {
        // Either way the secret may be there, empty.
        if (!isFailure(error, "conflict", "denied")) throw error;
        whyNotCreated = error;
      });
    }
    return api.add(name, bytes).catch((error: unknown) => {
      throw (isFailure(error, "missing") && whyNotCreated) || error;
    });
  }

  /** The versions that slipped in between our base and ours. One that cannot be read counts as different. */
  async function overtaken(name: string, base: number, ours: number, bytes: Buffer): Promise<string[]> {
    const hidden: string[] = [];
    for (let number = base + 1; number < ours; number++) {
      const other = await api.access(name, number).catch(ignoreStoreError);
      if (!other?.bytes.equals(bytes)) hidden.push(`${number}`);
    }
    return hidden;
  }

  async function landedAs(name: string, base: number, ours: number, bytes: Buffer): Promise<WriteResult> {
    expected.set(name, ours);
    const hidden = await overtaken(name, base, ours, bytes);
    return { outcome: "written", version: `${ours}`, ...(hidden.length > 0 && { overtaken: hidden }) };
  }

  async function addOver(name: string, base: number, bytes: Buffer): Promise<WriteResult> {
    if (base === 0) return landedAs(name, base, await addFirst(name, bytes), bytes);
    const ours = await api.add(name, bytes).catch(instead(undefined, "missing"));
    return ours === undefined ? { outcome: "conflict" } : landedAs(name, base, ours, bytes);
  }

  /** After a lost reply: ours is the last version since the base that contains our bytes, if there is one. */
  async function trace(name: string, base: number, bytes: Buffer): Promise<WriteResult> {
    let ours: number | undefined;
    for (let number = base + 1; ; number++) {
      const version = await readAt(api, name, number);
      if (version.state === "absent") return ours ? landedAs(name, base, ours, bytes) : { outcome: "unknown" };
      if (version.state === "present" && bytes.equals(version.content as Buffer)) ours = number;
    }
  }

  async function isSuperseded(name: string, snapshot: Snapshot): Promise<boolean> {
    const next = numberOf(snapshot) + 1;
    const exists = (await readAt(api, name, next)).state !== "absent";
    if (exists) expected.set(name, next);
    return exists;
  }

  return {
    read,

    async write(name, { content, base, shared, note }) {
      const number = numberOf(base);
      const bytes = content as Buffer;
      async function send(): Promise<WriteResult> {
        if (await isSuperseded(name, base)) return { outcome: "conflict" };
        expected.set(name, number + 1);
        return outcomeOf(addOver(name, number, bytes));
      }
      const record = base.state === "present" && note !== undefined && encodeSent(base, bytes, note);
      const result = await (record ? sendRecorded(api, name, record, send) : send());
      return shared && result.outcome === "unknown" ? trace(name, number, bytes).catch(raceUnchecked) : result;
    },

    list: async (prefix) => (await api.list()).filter((name) => name.startsWith(prefix)),

    changes: {
      isSuperseded,
    },

    versions: {
      list: (name) => listVersions(api, name),
      read: (name, version) => readVersion(api, name, version),

      async remove(name, version) {
        const number = versionNumber(version);
        if (!number) throw notEarlier();
        const destroyAt = await destroyVersion(api, name, number);
        return destroyAt === undefined ? undefined : { destroyAt };
      },
    },

    marks: gcpMarks(api, (name, number) => expected.set(name, number)),

    access: {
      async missing(name, permissions) {
        const granted = await api.granted(name, permissions).catch(instead(undefined, "missing"));
        // For a secret that does not exist, the service may also answer that nothing is granted.
        if (
          granted?.length === 0 &&
          (await api.get(name).then(
            () => false,
            (error) => isFailure(error, "missing"),
          ))
        )
          return undefined;
        return granted && permissions.filter((permission) => !granted.includes(permission));
      },
    },

    close: api.close,
  };
}
