import { StoreError } from "../../model/errors.ts";
import type { Snapshot, Store, StoreContext, WriteResult } from "../store.ts";
import { outcomeOf } from "../transport/calls.ts";
import { instead, isFailure, mayNotCreate, raceUnchecked } from "../transport/failure.ts";
import { secretManager, UNUSABLE } from "./api.ts";
import type { GcpOptions } from "./definition.ts";

const numberOf = (snapshot: Snapshot): number => (snapshot.state === "present" ? Number(snapshot.version) : 0);

/** `latest` can trail by minutes, but access by number never does. So whatever a write rests on is read by number. */
export function open(options: GcpOptions, { sleep }: StoreContext): Store {
  const api = secretManager(options, sleep);
  /** For each secret that we have written or seen lag, the version that `latest` must reach before it is believed. */
  const expected = new Map<string, number>();

  async function readVersion(name: string, version: number | "latest"): Promise<Snapshot> {
    try {
      const { number, bytes } = await api.access(name, version);
      return { state: "present", version: `${number}`, content: bytes };
    } catch (error) {
      if (isFailure(error, "missing")) return { state: "absent" };
      if (isFailure(error, "blocked")) return { state: "blocked", reason: UNUSABLE };
      throw error;
    }
  }

  async function read(name: string): Promise<Snapshot> {
    let newest = await readVersion(name, "latest");
    let number = numberOf(newest);
    if (newest.state === "blocked" || number >= (expected.get(name) ?? 0)) return newest;
    for (; ; number++) {
      const next = await readVersion(name, number + 1);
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
      const other = await api.access(name, number).catch((error: unknown) => {
        if (!(error instanceof StoreError)) throw error;
      });
      if (!other?.bytes.equals(bytes)) hidden.push(`${number}`);
    }
    return hidden;
  }

  async function landedAs(name: string, base: number, ours: number, bytes: Buffer): Promise<WriteResult> {
    expected.set(name, ours);
    const hidden = await overtaken(name, base, ours, bytes);
    return { outcome: "written", version: `${ours}`, ...(hidden.length > 0 && { overtaken: hidden }) };
  }

  /** After a lost reply: ours is the last version since the base that holds our bytes, if there is one. */
  async function trace(name: string, base: number, bytes: Buffer): Promise<WriteResult> {
    let ours: number | undefined;
    for (let number = base + 1; ; number++) {
      const version = await readVersion(name, number);
      if (version.state === "absent") return ours ? landedAs(name, base, ours, bytes) : { outcome: "unknown" };
      if (version.state === "present" && bytes.equals(version.content as Buffer)) ours = number;
    }
  }

  async function isSuperseded(name: string, snapshot: Snapshot): Promise<boolean> {
    const next = numberOf(snapshot) + 1;
    const exists = (await readVersion(name, next)).state !== "absent";
    if (exists) expected.set(name, next);
    return exists;
  }

  return {
    read,
    isSuperseded,

    async write(name, { content, base, shared }) {
      if (await isSuperseded(name, base)) return { outcome: "conflict" };
      const [number, bytes] = [numberOf(base), content as Buffer];
      expected.set(name, number + 1);
      const added = number ? api.add(name, bytes) : addFirst(name, bytes);
      const write = added.then((ours) => landedAs(name, number, ours, bytes));
      const result = await outcomeOf(number ? write.catch(instead({ outcome: "conflict" }, "missing")) : write);
      return shared && result.outcome === "unknown" ? trace(name, number, bytes).catch(raceUnchecked) : result;
    },

    async list(prefix) {
      const found: string[] = [];
      let token: string | undefined;
      do {
        const { names, next } = await api.listPage(token);
        found.push(...names.filter((name) => name.startsWith(prefix)));
        token = next;
      } while (token);
      return found;
    },

    async *history(name) {
      for (let number = numberOf(await read(name)) - 1; number > 0; number--) {
        const earlier = await readVersion(name, number);
        if (earlier.state === "present") yield earlier;
      }
    },

    close: api.close,
  };
}
