// How a write is recorded before it is made, and how to learn afterwards whether it was.
import { label } from "../../config/references.ts";
import { areOfOneSet, type Destination, hasPart, isPartOfSet, type Sync, setKeyOf } from "../../config/sync.ts";
import { type Content, entriesOf, fieldsOf } from "../../model/fields.ts";
import { fieldAt } from "../../model/pointer.ts";
import { sha256 } from "../../model/text.ts";
import { changeEvent } from "../../report/run-events.ts";
import { certificatesIn } from "../../stores/certificates/content.ts";
import type { Present, Store } from "../../stores/store.ts";
import type { Traits } from "../../stores/traits.ts";
import type { Write } from "../../sync/decide/decision.ts";
import type { RunOptions } from "../../sync/engine.ts";
import { idOf, type Notice, versionId, writeNotice } from "../notice.ts";
import type { Intent } from "./document.ts";

/** Starts the name of a split set that is in files. */
export const FILE_SET = "files ";
const NO_VERSION = "(not known yet)";
const MOST_VERSIONS_SEARCHED = 20;

/** What a destination shows of an intent: the version that the write made, or why there is none. */
export type Finding =
  | Present
  /** It is still at the version that the write replaces, so the write may yet land. */
  | "waiting"
  /** It has moved on, and the write can no longer land. */
  | "passed"
  /** It contains something else, but the read may be stale, or the store may still take the write. */
  | "unclear";

/** Equal for the same value over the same version, whichever process writes it. */
export const intentKey = ({ store, name, base, digest }: Intent): string => idOf(store, name, base, digest);

/** It names no receivers yet. */
export function intentOf(sync: Sync, write: Write, options: RunOptions, at: number): Intent {
  const { destination, request, change, marking } = write;
  const { store, name } = destination.secret;
  const outcome = { ...change, outcome: "written", secret: label(destination.secret), version: NO_VERSION } as const;
  const fields = destination.sharesSecret ? destination.slots.flatMap(({ field }) => field ?? []) : undefined;
  const { data } = writeNotice(changeEvent(sync.name, outcome, options), at);
  return {
    kind: "intent",
    at,
    to: [],
    store: store.name,
    name,
    base: request.base.state === "present" ? request.base.version : undefined,
    fields,
    digest: digestOf(request.content, fields, store.traits),
    mark: marking && { part: marking.mark.part },
    set: change.reason === "reformatted" ? undefined : setOf(sync, destination),
    data: { ...data, version: undefined },
  };
}

/** Only a key must match the other parts of its set. */
function setOf({ to }: Sync, part: Destination): string | undefined {
  const hasKey = isPartOfSet(part) && to.some((other) => areOfOneSet(part, other) && hasPart(other, "key"));
  return hasKey ? `${part.secret.store.traits.isLocal ? FILE_SET : ""}${setKeyOf(part)}` : undefined;
}

/** The notice that the process which made the write would have sent. */
export function noticeOf({ at, data }: Intent, { version, id }: Present): Notice {
  const msg = data.msg.replace(NO_VERSION, () => version);
  return { id: versionId(data.sync, data.secret, version), at, data: { ...data, msg, version, id } };
}

/** In place, `value` must be the accepted version. It can be the base itself, since only the mark may have moved. */
export const isResultOf = (intent: Intent, value: Present, traits: Traits): boolean =>
  (intent.mark !== undefined || value.version !== intent.base) &&
  digestOf(value.content, intent.fields, traits) === intent.digest;

export async function findWrite(intent: Intent, store: Store, traits: Traits): Promise<Finding> {
  const current = await store.read(intent.name);
  if (current.state === "absent" && intent.base === undefined) return "waiting";
  if (current.state !== "present") return "unclear";
  if (intent.mark) {
    const accepted = (await store.marks?.accepted?.read(intent.name, current, intent.mark.part))?.value;
    // A repair has the bytes that were accepted before it, so it shows only in the current version.
    const isUnrepaired = intent.data.reason === "restored" && accepted?.version !== current.version;
    if (accepted && !isUnrepaired && isResultOf(intent, accepted, traits)) return accepted;
    return current.version === intent.base ? "waiting" : "unclear";
  }
  if (current.version === intent.base) return "waiting";

  let found = isResultOf(intent, current, traits) ? current : undefined;
  // Where others write the secret too, our fields may have come with an earlier version than the current one.
  if (found && !intent.fields) return found;
  let isAfterBase = !store.versions;
  try {
    let searched = 0;
    for await (const { earlier, wasCurrent } of earlierVersions(store, intent.name, current)) {
      isAfterBase = earlier.version === intent.base;
      if (isAfterBase || ++searched > MOST_VERSIONS_SEARCHED) break;
      if (!wasCurrent) continue;
      if (isResultOf(intent, earlier, traits)) found = earlier;
      else if (found) break;
    }
  } catch {
    // Reading earlier versions needs a permission that syncs can do without.
  }
  return found ?? (isAfterBase && traits.hasCompareAndSwap ? "passed" : "unclear");
}

/**
 * The readable versions before this one, newest first. Where a store stages versions, one that lost its race to another
 * program looks like one that was current, so `wasCurrent` is true only if a later version names it as its base.
 */
async function* earlierVersions({ versions }: Store, name: string, current: Present) {
  const listed = (await versions?.list(name)) ?? [];
  let left = listed.slice(listed.findIndex(({ version }) => version === current.version) + 1);
  for (let newer: Present | undefined = current; versions && left.length; ) {
    // What lies between a version and the one that it replaced lost a race.
    const names = left.map(({ version }) => version);
    const base: string | undefined = newer && versions.baseOf?.(newer, names);
    const [next, ...older] = left.slice(base ? names.indexOf(base) : 0);
    left = older;
    newer = next?.isReadable && !next.isStaged ? await versions.read(name, next.version) : undefined;
    if (newer) yield { earlier: newer, wasCurrent: !versions.baseOf || base !== undefined };
  }
}

function digestOf(content: Content, fields: string[] | undefined, traits: Traits): string {
  return idOf(...partsOf(content, fields, traits).map((bytes) => bytes && sha256(bytes))).slice(0, 16);
}

function partsOf(content: Content, fields: string[] | undefined, traits: Traits): (Buffer | undefined)[] {
  // Such a service never gives the key back, and may alter the chain.
  if (traits.valueType === "certificate") return certificatesIn(content).slice(0, 1);
  if (fields) return fields.map((field) => fieldAt(fieldsOf(content), field)?.bytes);
  return entriesOf(content)
    .sort(([a = ""], [b = ""]) => (a < b ? -1 : 1))
    .map(([, bytes]) => bytes);
}
