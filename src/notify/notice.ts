// What receivers are sent. A notice is a log line, and so never contains material.
import type { NoticeEvent } from "../config/notify.ts";
import { counted, isoTime, listed, printable, sha256 } from "../model/text.ts";
import { type ChangeEvent, eventId } from "../report/event.ts";
import { changeRecord, type LogRecord } from "../report/log-record.ts";
import type { BundleChanges, Outcome, SetChanges } from "../sync/result.ts";

export interface NoticeData {
  /** A `summary` stands for writes of any sync. */
  event: NoticeEvent | "summary";
  msg: string;
  sync?: string;
  secret?: string;
  /** Of a summary: how many writes it stands for. */
  count?: number;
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

export const versionId = (sync: string | undefined, secret: string | undefined, version: string | undefined): string =>
  eventId({ sync, outcome: { secret, version } } as ChangeEvent);

/** For writes of which the outbox kept only the sync's name. */
export const syncNotice = (id: string, sync: string, at: number): Notice => ({
  id: idOf(id, sync),
  at,
  data: { event: "written", msg: `${sync} was written. The log has the details.`, sync },
});

/** Stands for those writes once a run has shown what a destination of the sync contains. */
export function currentNotice(sync: string, { secret, version, stored }: Outcome, at: number): Notice {
  const msg = `${secret} is at version ${version}${stored ? `: ${stored.subject}` : ""}.`;
  const leaf = stored && { subject: stored.subject, sha256: stored.sha256, notAfter: isoTime(stored.notAfter) };
  return { id: versionId(sync, secret, version), at, data: { event: "written", msg, sync, secret, version, ...leaf } };
}

export const isOfWrite = ({ data }: Notice): boolean => data.event === "written" || data.event === "summary";

/** Such as "3 writes (shop, blog)". */
export function describeWrites(notices: Notice[]): string {
  const syncs = [...new Set(notices.flatMap(({ data }) => data.sync ?? []))];
  const count = notices.reduce((sum, { data }) => sum + (data.count ?? 1), 0);
  return counted(count, "write") + (syncs.length ? ` (${printable(listed(syncs)).slice(0, 200)})` : "");
}

interface WriteFields {
  reason?: string;
  subject?: string;
  notAfter?: string;
  certificates?: number;
  changes?: SetChanges & Partial<BundleChanges>;
  rollback?: boolean;
  lifted?: string[];
}

/** One line for people: what matters in a notice, without routine findings and long version ids. */
export function chatText({ data }: Notice): string {
  const { reason = "written", subject, notAfter, certificates, changes, rollback, lifted } = data as WriteFields;
  const what = certificates === undefined ? subject : counted(certificates, "certificate");
  if (data.event !== "written" || what === undefined) {
    return printable(data.msg.replace(/(versions? [\da-f]{8})[\da-f-]{24,}/gi, "$1…"));
  }
  const until = notAfter ? `, valid to ${notAfter.slice(0, 10)}` : "";
  const sentences = [`${data.secret} ${rollback ? "was rolled back" : reason}: ${what}${until}.`];
  if (changes) sentences.push(...describeChanges(changes));
  if (lifted?.length && !rollback) sentences.push(`Guards lifted: ${lifted.join(", ")}.`);
  return printable(sentences.join(" "));
}

function describeChanges(changes: NonNullable<WriteFields["changes"]>) {
  const { subject, issuer, root, keyAlgorithm, keyType = keyAlgorithm, key, names, added, removed } = changes;
  const sentences: string[] = [];
  if (subject) sentences.push(`Its subject was ${subject.from}.`);
  if (issuer) sentences.push(`New issuer: ${issuer.to} (was ${issuer.from}).`);
  if (root) sentences.push(`New root: ${root.to} (was ${root.from === root.to ? "another of that name" : root.from}).`);
  if (keyType) sentences.push(`New key type: ${keyType.to} (was ${keyType.from}).`);
  else if (key === "new") sentences.push("New key.");
  const gained = added ?? names?.to.filter((name) => !names.from.includes(name));
  const lost = removed ?? names?.from.filter((name) => !names.to.includes(name));
  if (gained?.length) sentences.push(`Added: ${listed(gained)}.`);
  if (lost?.length) sentences.push(`Removed: ${listed(lost)}.`);
  return sentences;
}

/** Chat services take text as markup, in which these three start mentions and links. */
export const escapeMarkup = (text: string): string =>
  text.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");
