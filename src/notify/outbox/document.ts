// What the outbox holds. Processes of several releases read it, so a change of meaning needs a new version.
import * as z from "zod";
import { StoreError } from "../../model/errors.ts";
import { isBlank } from "../../model/fields.ts";
import { looseJson } from "../../stores/transport/http.ts";
import type { Notice, NoticeData } from "../notice.ts";
import type { ToldByKey } from "../reminders.ts";

const VERSION = 1;

/** A write that a process was about to send. */
export interface Intent {
  /** Equal for the same value over the same version, whoever writes it. */
  id: string;
  at: number;
  /** The keys of the receivers that are to hear of it. */
  to: string[];
  store: string;
  name: string;
  /** The version that it replaces. */
  base?: string;
  /** The fields that it writes, where the secret has others. */
  fields?: string[];
  /** The start of a hash, by which the value is recognised. */
  digest: string;
  /** Its log line, less the version. */
  data: NoticeData;
}

/** A write or a summary that some receivers have not taken. */
export interface Owed extends Notice {
  /** The process that answers for it, and replaces all of its entries at each save. */
  by: string;
  to: string[];
  /** Marks an open summary: until this time, its process may make writes that it records nowhere else. */
  until?: number;
  /** The receivers that took an open summary before that time. */
  toldEarly?: string[];
}

export interface OutboxDocument {
  intents: Intent[];
  owed: Owed[];
  told: ToldByKey;
  /** Where the store rations versions: how many the outbox wrote in each recent hour since the epoch. */
  saves?: Record<string, number>;
}

export const EMPTY: OutboxDocument = { intents: [], owed: [], told: {} };

const [text, texts, number] = [z.string(), z.array(z.string()), z.number()];
const time = number.min(0).max(8e15);
const data = z.object({
  event: z.enum(["written", "summary"]),
  msg: text,
  sync: text.optional(),
  count: number.optional(),
});
const entry = z.object({ id: text, at: time, to: texts, data });
const schema = z.object({
  intents: z.array(
    entry.extend({ store: text, name: text, base: text.optional(), fields: texts.optional(), digest: text }),
  ),
  owed: z.array(entry.extend({ by: text, until: time.optional(), toldEarly: texts.optional() })),
  told: z.record(text, z.object({ sync: text, since: time, at: time })),
  saves: z.record(text, number).optional(),
});

export const serialize = ({ intents, owed, told, saves }: OutboxDocument): string =>
  JSON.stringify({ certcanonOutbox: VERSION, intents, owed, told, saves });

export const sizeOf = (document: OutboxDocument): number => Buffer.byteLength(serialize(document));

/** Throws for whatever is not an outbox of this version, which must then stay as it is. */
export function parse(bytes: Buffer): OutboxDocument {
  if (isBlank(bytes)) return EMPTY;
  const json = looseJson<OutboxDocument & { certcanonOutbox: unknown }>(new TextDecoder().decode(bytes));
  if (Number(json.certcanonOutbox) > VERSION) {
    throw new StoreError("a later release of certcanon wrote it. Upgrade, or name another secret.");
  }
  if (json.certcanonOutbox !== VERSION || !schema.safeParse(json, { jitless: true }).success) throw notAnOutbox();
  return json as OutboxDocument;
}

export const notAnOutbox = (): StoreError =>
  new StoreError("it holds something other than an outbox. Name another secret, or set this one to {}.");
