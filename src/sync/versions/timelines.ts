// Reads every version of a sync's destinations, for `history`, `rollback` and `prune`.
import PQueue from "p-queue";
import { distinct } from "../../canon/certificates.ts";
import type { Destination, Sync } from "../../config/sync.ts";
import { NO_MATERIAL } from "../../inspect/value.ts";
import { type Fault, isFault, toFault } from "../../model/fault.ts";
import { type Content, isSameContent } from "../../model/fields.ts";
import type { Kind } from "../../model/kinds.ts";
import type { Certificate, Material } from "../../model/material.ts";
import { callStore } from "../../stores/pool.ts";
import type { Present, Store, VersionInfo } from "../../stores/store.ts";
import type { DestinationInput, DestinationState, Hold, StoredValue } from "../destinations/driver.ts";
import { driverOf } from "../destinations/drivers.ts";
import { isDeniedKeyId, materialId } from "../destinations/identity.ts";
import type { Engine } from "../engine.ts";
import { withHolds } from "../read/marks.ts";
import type { Observation } from "../read/observe.ts";

const READS_AT_ONCE = 8;

export interface Version extends VersionInfo {
  /** Undefined if the version is disabled, deleted or destroyed. */
  content?: Content;
  /** Whether certcanon wrote it, where the store tells. */
  isOurs?: boolean;
  stored: StoredValue[];
  /** What it contains that is whole and this sync's. */
  material: Material;
  leaf?: Certificate;
  /** The `materialId` of its leaf, bundle or request. A key or a chain that is stored by itself has none. */
  id?: string;
}

export interface Timeline {
  destination: Destination;
  /** Undefined if the destination could not be read. */
  state?: DestinationState;
  hold?: Hold;
  /** Newest first. */
  versions: Version[];
  hasHistory: boolean;
  fault?: Fault;
}

/** In a dry run, what would be written to a destination. It then counts as the current version. */
export type WouldWrite = (destination: Destination) => Content | undefined;

/** The version of a write that a dry run has not made. */
export const UNWRITTEN = "";

type Listed = VersionInfo & { value?: Present };

export async function readTimelines(
  { destinations, passwords }: Pick<Observation, "destinations" | "passwords">,
  { open, clock }: Pick<Engine, "open" | "clock">,
  wouldWrite?: WouldWrite,
): Promise<Timeline[]> {
  const options = { passwords, leafIsCa: true, now: clock.now() };

  async function readTimeline(state: DestinationState, store: Store) {
    const { sync, destination } = state;
    const listed = store.versions ? await readHistory(state, store) : await readWithoutHistory(state, store);
    const versions: Version[] = [];
    const current = state.mark && state.snapshot;
    for (const { value, ...info } of withUnwritten(listed, wouldWrite?.(destination))) {
      const stored = value
        ? await driverOf(destination).inspect({ ...state, snapshot: value }, { ...options, current })
        : [];
      versions.push({ ...info, content: value?.content, isOurs: value?.isOurs, stored, ...describe(stored, sync) });
    }
    return { versions, hasHistory: store.versions !== undefined };
  }

  async function timelineOf({ destination, state, hold }: DestinationInput): Promise<Timeline> {
    const unread = (fault: Fault) => ({ destination, versions: [], hasHistory: false, fault });
    if (isFault(state)) return unread(state);
    const read = await callStore(open, destination.secret, (store) => readTimeline(state, store)).catch(toFault);
    return isFault(read) ? unread(read) : { destination, state, hold, ...read };
  }

  const queue = new PQueue({ concurrency: READS_AT_ONCE });
  return queue.addAll((await withHolds(destinations, open)).map((input) => () => timelineOf(input)));
}

const listedAs = (value: Present, isCurrent: boolean): Listed => ({
  version: value.version,
  isCurrent,
  isReadable: true,
  isRemovable: false,
  foreignLabels: [],
  value,
});

async function readHistory({ destination, snapshot }: DestinationState, { versions }: Store): Promise<Listed[]> {
  const { name } = destination.secret;
  const current = snapshot.state === "present" ? snapshot : undefined;
  async function withValue(info: VersionInfo): Promise<Listed> {
    if (info.version === current?.version) return { ...info, value: current };
    return { ...info, value: info.isReadable ? await versions?.read(name, info.version) : undefined };
  }
  const infos = (await versions?.list(name)) ?? [];
  const listed = await new PQueue({ concurrency: READS_AT_ONCE }).addAll(infos.map((info) => () => withValue(info)));
  // A listing can lag behind a write.
  if (current && !infos.some(({ version }) => version === current.version)) {
    return [listedAs(current, true), ...listed.map((one) => ({ ...one, isCurrent: false, isRemovable: false }))];
  }
  markStaged(listed, versions);
  return listed;
}

/** A version between a live one and the version that it replaced lost a race, and was never current. */
function markStaged(listed: Listed[], versions: Store["versions"]): void {
  const current = listed.findIndex(({ isCurrent }) => isCurrent);
  for (const newer of listed.slice(0, Math.max(current, 0))) newer.isStaged = true;
  if (!versions?.baseOf) return;
  const names = listed.map(({ version }) => version);
  for (const [index, { value, isStaged }] of listed.entries()) {
    const base = value && !isStaged ? versions.baseOf(value, names.slice(index + 1)) : undefined;
    for (const between of base ? listed.slice(index + 1, names.indexOf(base)) : []) between.isStaged = true;
  }
}

/** For a secret in place, a store without history keeps the accepted value and one delivery with the mark. */
async function readWithoutHistory({ destination, snapshot, mark }: DestinationState, store: Store): Promise<Listed[]> {
  if (snapshot.state !== "present") return [];
  const record = mark?.record;
  const delivery =
    record?.delivery && (await store.marks?.accepted?.readDelivery(destination.secret.name, record, mark?.part));
  const kept = [delivery || undefined, record?.value].flatMap((value) =>
    value && value.version !== snapshot.version ? value : [],
  );
  return [listedAs(snapshot, true), ...kept.map((value) => listedAs(value, false))];
}

function withUnwritten(listed: Listed[], content: Content | undefined): Listed[] {
  if (!content) return listed;
  const current = listed.find(({ isCurrent }) => isCurrent);
  // Bytes that are there already get no new version. A deleted file that gets its last value back gets that version back.
  const last = current ?? listed[0];
  const isRewritten = last?.value && isSameContent(last.value.content, content);
  const earlier = listed
    .filter((one) => !isRewritten || one !== last)
    .map((one) => (one === current ? { ...one, isCurrent: false, isRemovable: true } : one));
  return [listedAs({ state: "present", version: UNWRITTEN, content }, true), ...earlier];
}

function describe(stored: StoredValue[], { kind }: Sync): Pick<Version, "material" | "leaf" | "id"> {
  const ours = stored.filter(({ foreign, refusal }) => !foreign && !refusal);
  const material = mergeMaterial(ours.map((value) => value.material));
  const leaf = kind === "certificate" ? ours.find((value) => value.leaf)?.leaf : undefined;
  return { material, leaf, id: idOf(kind, material, leaf) };
}

function idOf(kind: Kind, { certificates, requests: [request] }: Material, leaf?: Certificate): string | undefined {
  if (kind === "certificate") return leaf && materialId({ kind, leaf });
  if (kind === "csr") return request && materialId({ kind, request });
  return certificates.length ? materialId({ kind, certificates: distinct(certificates) }) : undefined;
}

export const mergeMaterial = (materials: Material[]): Material => ({
  ...NO_MATERIAL,
  certificates: materials.flatMap(({ certificates }) => certificates),
  keys: materials.flatMap(({ keys }) => keys),
  requests: materials.flatMap(({ requests }) => requests),
});

export const heldIn = ({ hold }: Timeline): string[] =>
  hold?.state === "held" ? hold.ids.filter((id) => !isDeniedKeyId(id)) : [];
