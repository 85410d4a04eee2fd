import { isSameMark } from "../../stores/accepted.ts";
import { callStore, type OpenStore } from "../../stores/pool.ts";
import type { AcceptedMark, Present, Store, WriteResult } from "../../stores/store.ts";
import type { MarkContent, Marking, Write } from "../decide/decision.ts";
import { acceptedMarksOf } from "../read/marks.ts";
import { sentNoteOf } from "./hidden.ts";
import { keeping } from "./marking.ts";
import { formatNote } from "./note.ts";

/** `isUnmarked` says that the version is current, but that the mark was not moved to it. */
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
    const { accepted, hidden } = marking.mark;
    const after = hidden ? keeping(marking.after.note, hidden, "pending") : marking.after;
    if (accepted && marking.before && !(await marker.mark(accepted, marking.before))) return CONFLICT;
    if (isStored)
      return (await marker.mark(current, after)) ? { outcome: "written", version: current.version } : CONFLICT;

    if (secret.store.traits.hasRacingMarks && !(await marker.isUnchanged())) return CONFLICT;
    const result = await store.write(secret.name, { ...request, note: sentNoteOf(write) });
    if (result.outcome !== "written") return result;
    // What a write has hidden is looked for only above the mark, so the mark stays until the next round has looked.
    if (result.overtaken?.length) return { ...result, isUnmarked: true };
    const ours: Present = { state: "present", version: result.version, content: request.content };
    return { ...result, isUnmarked: !(await marker.mark({ ...ours, isBinary: request.isBinary }, after)) };
  });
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

  /** Without compare-and-swap, a step can succeed although another process has moved the mark. */
  async isUnchanged(): Promise<boolean> {
    if (!this.#record) return true;
    const current = await this.#store.read(this.#name);
    if (current.state !== "present") return false;
    return isSameMark(await acceptedMarksOf(this.#store).read(this.#name, current, this.#part), this.#record);
  }

  async mark(value: Present, { note, delivery }: MarkContent): Promise<boolean> {
    const next = { value, delivery, note: formatNote(note) };
    const isMarked = await acceptedMarksOf(this.#store).write(this.#name, next, this.#record, this.#part);
    const kept = typeof delivery === "object" ? delivery.version : delivery;
    if (isMarked) this.#record = { version: value.version, value, delivery: kept, note: next.note };
    return isMarked;
  }
}
