// What receivers are told. It is a log line, and so never holds material.
import type { NoticeEvent } from "../config/notify.ts";
import { counted, sha256 } from "../model/text.ts";
import { type ChangeEvent, eventId } from "../report/event.ts";
import { changeRecord, type LogRecord } from "../report/log-record.ts";

export interface NoticeData {
  event: NoticeEvent | "summary";
  msg: string;
  sync?: string;
  /** Of a summary: how many writes it stands for. */
  count?: number;
  /** Of a summary: there may have been more than `count`. */
  atLeast?: boolean;
  [field: string]: unknown;
}

export interface Notice {
  /** The same in every process, so that a receiver can drop a repeat. */
  id: string;
  /** When it happened. */
  at: number;
  data: NoticeData;
}

export const idOf = (...parts: unknown[]): string => sha256(JSON.stringify(parts)).slice(0, 32);

export function dataOf({ level: _level, event: _event, ...fields }: LogRecord, event: NoticeEvent): NoticeData {
  return { event, ...fields };
}

export const writeNotice = (write: ChangeEvent, at: number): Notice => ({
  id: eventId(write),
  at,
  data: dataOf(changeRecord(write), "written"),
});

export const countWrites = (notices: Notice[]): number => notices.reduce((sum, { data }) => sum + (data.count ?? 1), 0);

export function summaryData(count: number, atLeast = false): NoticeData {
  const writes = counted(count, "write");
  const msg = atLeast
    ? `at least ${writes} made by a process that may not have announced them all. Its log has each one.`
    : `${writes} made, too many for the outbox to keep one by one. The log has each one.`;
  return { event: "summary", msg, count, atLeast: atLeast || undefined };
}

/** One notice that stands for all these writes and summaries. It takes at least one. */
export function summaryOf(notices: Notice[]): Notice {
  const [first, last] = [notices[0], notices.at(-1)] as [Notice, Notice];
  if (notices.length === 1 && first.data.event === "summary") return first;
  const count = countWrites(notices);
  const atLeast = notices.some(({ data }) => data.atLeast);
  return { id: idOf(first.id, last.id, count), at: last.at, data: summaryData(count, atLeast) };
}
