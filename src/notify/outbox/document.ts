// What the outbox stores. Processes of several releases read it, so a change of meaning needs a new version.
import { deflateRawSync, inflateRawSync } from "node:zlib";
import * as z from "zod";
import { StoreError } from "../../model/errors.ts";
import { isBlank } from "../../model/fields.ts";
import { MIB } from "../../model/limits.ts";
import { looseJson } from "../../stores/transport/http.ts";
import type { NoticeData } from "../notice.ts";

const VERSION = 2;
const MOST_UNPACKED_BYTES = 32 * MIB;
/** Version 1 did not say whose entries it had, so any config takes them. */
export const ANY_OWNER = "any";

const text = z.string();
const time = z.number().min(0).max(8e15);
const data = z.looseObject({
  event: z.enum(["written", "summary", "refused", "expiring", "not_served"]),
  msg: text,
  sync: text.optional(),
  secret: text.optional(),
  count: z.number().optional(),
}) as z.ZodType<NoticeData>;

/** A write that a process was about to make. */
const intent = z.object({
  kind: z.literal("intent"),
  at: time,
  /** The keys of the receivers that are to be notified. */
  to: z.array(text),
  store: text,
  name: text,
  /** The version that it replaces. */
  base: text.optional(),
  /** The fields that it writes, where the secret has others. */
  fields: z.array(text).optional(),
  /** The start of a hash, by which the value is recognised. */
  digest: text,
  /** Of a secret in place, where a write counts only once this accepted mark names it. */
  mark: z.object({ part: text.optional() }).optional(),
  /** Of a part of a split set that has a key: which of its sync's sets. */
  set: text.optional(),
  /** Its log line, less the version. */
  data,
});

/** That a receiver knows of a problem: since when the problem exists, and when it was last sent. */
const reminder = z.object({ kind: z.literal("reminder"), sync: text, check: text, since: time, at: time });

/** A notice that one receiver has not taken yet. */
const delivery = z.object({
  kind: z.literal("delivery"),
  receiver: text,
  notice: z.object({ id: text, at: time, data }),
  /** As in the intent that it comes from. */
  set: text.optional(),
  /** Why an attempt failed. */
  failure: text.optional(),
  /** It stands for intents, so it waits for a run that shows what is stored. */
  isUnconfirmed: z.boolean().optional(),
  /** Of a problem: what to remember once it is sent. */
  reminder: z.object({ key: text, entry: reminder }).optional(),
});

/** Writes for which there was no room, by the names of their syncs. */
const backlog = z.object({
  kind: z.literal("backlog"),
  receiver: text,
  syncs: z.array(text),
  failure: text.optional(),
  isUnconfirmed: z.boolean().optional(),
});

/** The bytes that were last announced for a destination. */
const announced = z.object({ kind: z.literal("announced"), digest: text });

/** That the places where the outbox may have been were searched. A search that was cut short has a time to come. */
const search = z.object({ kind: z.literal("search"), repeatUntil: time });

const entry = z.discriminatedUnion("kind", [intent, delivery, backlog, reminder, announced, search]);
const schema = z.object({
  revision: z.number(),
  /** The entries of each config that uses this outbox, by their keys. */
  owners: z.record(text, z.record(text, entry)),
  /** Where the store limits versions: how many this secret got in each recent hour since the epoch. */
  saves: z.record(text, z.number()).optional(),
  /** Later revisions are in the secret with this number. */
  next: z.int().min(0).optional(),
});

export type Intent = z.infer<typeof intent>;
export type Delivery = z.infer<typeof delivery>;
export type Backlog = z.infer<typeof backlog>;
export type Reminder = z.infer<typeof reminder>;
export type Announced = z.infer<typeof announced>;
export type Search = z.infer<typeof search>;
export type Entry = z.infer<typeof entry>;
export type Entries = Map<string, Entry>;
export type OutboxDocument = z.infer<typeof schema>;
export type Owners = OutboxDocument["owners"];

export const EMPTY: OutboxDocument = { revision: 0, owners: {} };

export const deliveryKey = ({ receiver, notice, reminder }: Delivery): string =>
  `${receiver} ${reminder?.key ?? notice.id}`;

export const reminderKey = (id: string): string => `reminder ${id}`;

/** Plain JSON where that fits, and compressed where not. */
export function serialize(document: OutboxDocument, maxBytes: number): Buffer {
  const plain = JSON.stringify({ certcanonOutbox: VERSION, ...document });
  if (Buffer.byteLength(plain) <= maxBytes) return Buffer.from(plain);
  return Buffer.from(JSON.stringify({ certcanonOutbox: VERSION, deflated: deflateRawSync(plain).toString("base64") }));
}

/** Throws for anything that is not an outbox, which must then stay as it is. */
export function parse(bytes: Buffer): OutboxDocument {
  if (isBlank(bytes)) return EMPTY;
  const json = looseJson<{ certcanonOutbox: unknown; deflated: string }>(new TextDecoder().decode(bytes));
  if (Number(json.certcanonOutbox) > VERSION) {
    throw new StoreError("a later release of certcanon wrote it. Upgrade, or name another secret.");
  }
  try {
    if (json.certcanonOutbox === 1) return fromVersion1(json);
    if (json.certcanonOutbox === VERSION) {
      return schema.parse(json.deflated ? inflate(json.deflated) : json, { jitless: true });
    }
  } catch {
    // A parser's message would quote the value.
  }
  throw notAnOutbox();
}

const inflate = (base64: string): unknown =>
  JSON.parse(inflateRawSync(Buffer.from(base64, "base64"), { maxOutputLength: MOST_UNPACKED_BYTES }).toString());

export const notAnOutbox = (): StoreError =>
  new StoreError("it contains something other than an outbox. Name another secret, or set this one to {}.");

const version1 = z.object({
  intents: z.array(intent.omit({ kind: true }).extend({ id: text })),
  owed: z.array(z.object({ id: text, at: time, to: z.array(text), data })),
  told: z.record(text, reminder.omit({ kind: true, check: true })),
  saves: schema.shape.saves,
});

function fromVersion1(json: unknown): OutboxDocument {
  const { intents, owed, told, saves } = version1.parse(json, { jitless: true });
  const entries: Record<string, Entry> = {};
  for (const { id, ...rest } of intents) entries[id] = { kind: "intent", ...rest };
  for (const { to, ...notice } of owed) {
    for (const receiver of to) {
      const one: Delivery = { kind: "delivery", receiver, notice };
      entries[deliveryKey(one)] = one;
    }
  }
  for (const [id, sent] of Object.entries(told)) entries[reminderKey(id)] = { kind: "reminder", check: "run", ...sent };
  return { revision: 0, owners: { [ANY_OWNER]: entries }, saves };
}
