import { callStore, type OpenStore } from "../../stores/pool.ts";
import type { AcceptedMark, Present, Store, WriteResult } from "../../stores/store.ts";
import type { MarkContent, Marking, Write } from "../decide/decision.ts";
import { acceptedMarksOf } from "../read/marks.ts";
import { writingOf } from "./delivery.ts";
import { keeping } from "./marking.ts";
import { formatNote } from "./note.ts";

/** `isUnmarked` says that the version is current, but that another process changed the mark before we could. */
export type MarkedResult = WriteResult & { isUnmarked?: boolean };

const CONFLICT = { outcome: "conflict" } as const;

/** Writes a secret in place, unless it has the right bytes already, and moves the accepted mark to that version. */
export function writeInPlace(write: Write, marking: Marking, open: OpenStore): Promise<MarkedResult> {
  const { destination, request, isStored, casMarkings = [] } = write;
  const { secret } = destination;
  const current = request.base as Present;

  return callStore(open, secret, async (store): Promise<MarkedResult> => {
    for (const casMarking of casMarkings) {
      if (!casMarking.before) continue;
      const casMarker = new Marker(store, secret.name, casMarking);
      if (!(await casMarker.mark(casMarking.mark.accepted as Present, casMarking.before))) return CONFLICT;
    }
    const marker = new Marker(store, secret.name, marking);
    const { hasCompareAndSwap } = secret.store.traits;
    const before = hasCompareAndSwap || isStored ? marking.before : withWriting(write, marking);
    // A note is stored with a mark. Before the first repair there is none, so the bytes that were found get it.
    const isFirstRepair = !hasCompareAndSwap && write.change.reason === "reformatted";
    const accepted = marking.mark.accepted ?? (isFirstRepair ? current : undefined);
    if (accepted && before && !(await marker.mark(accepted, before))) return CONFLICT;
    if (isStored) {
      const isMarked = await marker.mark(current, marking.after);
      return isMarked ? { outcome: "written", version: current.version } : CONFLICT;
    }

    const result = await store.write(secret.name, request);
    if (result.outcome !== "written") return result;

    const hidden = await readNewest(store, secret.name, result.overtaken);
    const after = hidden ? keeping(marking.after.note, hidden, "pending") : marking.after;
    const ours: Present = { state: "present", version: result.version, content: request.content };
    const isMarked = await marker.mark({ ...ours, isBinary: request.isBinary }, after);
    // The hidden delivery is taken up. Only another writer's fields in it would still be lost.
    const overtaken = hidden && !destination.sharesSecret ? undefined : result.overtaken;
    return { ...result, overtaken, isUnmarked: !isMarked };
  });
}

/** Without compare-and-swap our write can hide a job's. After a kill, this note shows the next pass where to look. */
function withWriting(write: Write, { mark, before }: Marking): MarkContent {
  const { note, delivery } = before ?? { note: mark.note, delivery: mark.record?.delivery };
  return { note: { ...note, writing: writingOf(write) }, delivery };
}

async function readNewest({ versions }: Store, name: string, among: string[] = []): Promise<Present | undefined> {
  const [only, another] = among;
  if (!versions || only === undefined) return undefined;
  const newest = another ? (await versions.list(name)).find(({ version }) => among.includes(version))?.version : only;
  return versions.read(name, newest ?? only);
}

/** Changes one mark step by step, each time from what the last step left. */
class Marker {
  readonly #store: Store;
  readonly #name: string;
  readonly #part?: string;
  #record?: AcceptedMark;

  constructor(store: Store, name: string, { mark }: Marking) {
    this.#store = store;
    this.#name = name;
    this.#part = mark.part;
    this.#record = mark.record;
  }

  async mark(value: Present, { note, delivery }: MarkContent): Promise<boolean> {
    const next = { value, delivery, note: formatNote(note) };
    const isMarked = await acceptedMarksOf(this.#store).write(this.#name, next, this.#record, this.#part);
    const kept = typeof delivery === "object" ? delivery.version : delivery;
    if (isMarked) this.#record = { version: value.version, value, delivery: kept, note: next.note };
    return isMarked;
  }
}
