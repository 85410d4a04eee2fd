// What the stores share in keeping the mark of the accepted version.
import { StoreError } from "../model/errors.ts";
import type { AcceptedMark, NextMark, Present } from "./store.ts";

/** What a store keeps of a mark. */
export type MarkRecord = Pick<AcceptedMark, "version" | "delivery" | "note">;

export function recordOf({ value, delivery, note }: NextMark): MarkRecord {
  return { version: value.version, delivery: typeof delivery === "object" ? delivery.version : delivery, note };
}

export const isSameMark = (a: MarkRecord | undefined, b: MarkRecord | undefined): boolean =>
  a?.version === b?.version && a?.delivery === b?.delivery && a?.note === b?.note;

/** For stores whose versions count up: whether `next` may replace `stored`, which the writer takes to be `earlier`. */
export const mayReplace = (stored: MarkRecord | undefined, next: MarkRecord, earlier: MarkRecord | undefined) =>
  isSameMark(stored, earlier) && Number(next.version) >= Number(stored?.version ?? 0);

/** What `AcceptedMarks.read` gives for a record. It reads a version only if the current one is not the accepted one. */
export async function markOf(
  record: MarkRecord | undefined,
  current: Present,
  readVersion: (version: string) => Promise<Present | undefined>,
): Promise<AcceptedMark | undefined> {
  if (!record) return undefined;
  if (record.version === current.version) return { ...record, value: current };
  return { ...record, value: await readVersion(record.version), currentWrittenAt: current.writtenAt };
}

/** The name of a mark's tag, alias or metadata key. */
export const markName = (part?: string): string => (part ? `certcanon-accepted-${part}` : "certcanon-accepted");

/** The name of the tag, annotation or metadata key by which a write in place is recognised. */
export const SENT = "certcanon-sent";

/** How many versions `readSince` goes back. What a write hid lies just below it. */
export const MOST_TRACED = 20;

const LAYOUT = "1";

/** LAYOUT_VERSION_DELIVERY_NOTE, for stores whose version ids contain no underscore. */
export const encodeMark = ({ version, delivery = "", note }: MarkRecord): string =>
  [LAYOUT, version, delivery, note].join("_");

/** `where` names the place of the text, for the error. */
export function decodeMark(text: string, where: string): MarkRecord {
  const [layout, version, delivery, note] = text.split("_");
  if (layout !== LAYOUT || !version || note === undefined) {
    const fix = "Upgrade certcanon, or remove it to accept the current version.";
    throw new StoreError(`${where} is damaged, or a later release wrote it. ${fix}`);
  }
  return { version, delivery: delivery || undefined, note };
}
