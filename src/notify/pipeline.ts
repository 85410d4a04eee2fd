// What the receivers that start a run share.
import { counted, listed, printable } from "../model/text.ts";
import { countWrites, type Notice } from "./notice.ts";
import type { ReceiverContext } from "./receiver.ts";

/** Such as "3 writes (shop, blog)". */
export function describeWrites(notices: Notice[]): string {
  const syncs = [...new Set(notices.flatMap(({ data }) => data.sync ?? []))];
  const atLeast = notices.some(({ data }) => data.atLeast) ? "at least " : "";
  const names = syncs.length ? ` (${printable(listed(syncs)).slice(0, 200)})` : "";
  return `${atLeast}${counted(countWrites(notices), "write")}${names}`;
}

export function logStart({ emit }: ReceiverContext, receiver: string, what: string, notices: Notice[]): void {
  emit({ type: "notified", receiver, message: `started ${what} for ${describeWrites(notices)}.` });
}
