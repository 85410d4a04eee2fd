// How a write is recorded before it is sent, and how to learn afterwards whether it landed.

import { label } from "../../config/references.ts";
import type { Slot, Sync } from "../../config/sync.ts";
import { type Content, entriesOf } from "../../model/fields.ts";
import { sha256 } from "../../model/text.ts";
import { type ChangeEvent, eventId } from "../../report/event.ts";
import { changeEvent } from "../../report/run-events.ts";
import { certificatesIn } from "../../stores/certificates/content.ts";
import { earlierVersions } from "../../stores/earlier-versions.ts";
import type { Present, Store } from "../../stores/store.ts";
import type { Traits } from "../../stores/traits.ts";
import type { Write } from "../../sync/decide/decision.ts";
import { readSlot } from "../../sync/destinations/slots.ts";
import type { RunOptions } from "../../sync/engine.ts";
import { idOf, type Notice, writeNotice } from "../notice.ts";
import type { Intent } from "./document.ts";

const NO_VERSION = "(not known yet)";
const MOST_VERSIONS_SEARCHED = 20;

/** What a destination says of an intent. */
export type Finding =
  | Present
  /** It is still at the version that the write replaces, so the write may yet land. */
  | "waiting"
  /** It went another way, and the write can no longer land. */
  | "passed"
  /** It holds something else, but the read may be stale, or the store may still take the write. */
  | "unclear";

export function intentOf(sync: Sync, write: Write, options: RunOptions, to: string[], at: number): Intent {
  const { destination, request, change } = write;
  const { store, name } = destination.secret;
  const outcome = { ...change, outcome: "written", secret: label(destination.secret), version: NO_VERSION } as const;
  const base = request.base.state === "present" ? request.base.version : undefined;
  const fields = destination.sharesSecret ? destination.slots.flatMap(({ field }) => field ?? []) : undefined;
  const digest = digestOf(request.content, fields, store.traits);
  const { data } = writeNotice(changeEvent(sync.name, outcome, options), at);
  const id = idOf(store.name, name, base, digest);
  return { id, at, to, store: store.name, name, base, fields, digest, data: { ...data, version: undefined } };
}

/** The notice that the process which made the write would have sent. */
export function noticeOf({ at, data }: Intent, { version, id }: Present): Notice {
  const msg = data.msg.replace(NO_VERSION, () => version);
  const write = { outcome: { secret: data.secret, version } } as ChangeEvent;
  return { id: eventId(write), at, data: { ...data, msg, version, id } };
}

export const hasLandedAs = (intent: Intent, { version, content }: Present, traits: Traits): boolean =>
  version !== intent.base && digestOf(content, intent.fields, traits) === intent.digest;

/** Gives the version that the write made, if it made one. */
export async function lookFor(intent: Intent, store: Store, traits: Traits): Promise<Finding> {
  const current = await store.read(intent.name);
  if (current.state === "absent" && intent.base === undefined) return "waiting";
  if (current.state !== "present") return "unclear";
  if (current.version === intent.base) return "waiting";

  let landed = hasLandedAs(intent, current, traits) ? current : undefined;
  // Where others write the secret too, our fields may have come with an earlier version than the current one.
  if (landed && !intent.fields) return landed;
  let isAfterBase = !store.versions;
  try {
    let searched = 0;
    for await (const earlier of earlierVersions(store, intent.name)) {
      isAfterBase = earlier.version === intent.base;
      if (isAfterBase || ++searched > MOST_VERSIONS_SEARCHED) break;
      if (hasLandedAs(intent, earlier, traits)) landed = earlier;
      else if (landed) break;
    }
  } catch {
    // Reading earlier versions needs a permission that syncs do without.
  }
  return landed ?? (isAfterBase && traits.hasCompareAndSwap ? "passed" : "unclear");
}

function digestOf(content: Content, fields: string[] | undefined, traits: Traits): string {
  return idOf(...partsOf(content, fields, traits).map((bytes) => bytes && sha256(bytes))).slice(0, 16);
}

function partsOf(content: Content, fields: string[] | undefined, traits: Traits): (Buffer | undefined)[] {
  // Such a service never gives the key back, and may alter the chain.
  if (traits.holds === "certificate") return certificatesIn(content).slice(0, 1);
  if (fields) return fields.map((field) => readSlot(content, { field } as Slot));
  return entriesOf(content)
    .sort(([a = ""], [b = ""]) => (a < b ? -1 : 1))
    .map(([, bytes]) => bytes);
}
