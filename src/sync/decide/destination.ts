// Decides one destination by itself.

import type { Canonical } from "../../canon/canonical.ts";
import { label } from "../../config/references.ts";
import { hasPart } from "../../config/sync.ts";
import type { RefusalCode } from "../../model/codes.ts";
import { type Fault, isFault, toFault } from "../../model/fault.ts";
import type { Absent, Present } from "../../stores/store.ts";
import {
  type DestinationInput,
  type DestinationState,
  type Payload,
  type StoredValue,
  storedOf,
} from "../destinations/driver.ts";
import { driverOf } from "../destinations/drivers.ts";
import { meansTheSame } from "../destinations/equivalence.ts";
import { hasNewPassword } from "../destinations/own-passwords.ts";
import { findViolations } from "../guards/guards.ts";
import { findNewAlias } from "../in-place/alias.ts";
import { deliveryOf } from "../in-place/delivery.ts";
import { describeChange } from "./change.ts";
import { type Decision, type Found, refuse, type Wanted, type Write } from "./decision.ts";
import { enforce, propose, type Situation } from "./situation.ts";
import { summarizeStored, summarizeWanted } from "./summary.ts";

/** These need no look at any other destination. */
const PLAIN_FROM_LEAVES: RefusalCode[] = ["different_names", "expired", "not_yet_valid", "older_than_stored"];

export async function decideDestination(situation: Situation, input: DestinationInput): Promise<Decision> {
  const { wanted, now } = situation;
  const { destination, state: read } = input;
  if (isFault(read)) return refuse({ destination, stored: [] }, read);
  const stored = storedOf(read);
  if (isFault(wanted)) return refuse(await lookInto(situation, read, stored), wanted);

  const newAlias = await findNewAlias(read, async (version) => (await lookInto(situation, read, version)).stored);
  const state = newAlias ? { ...read, newAlias } : read;
  let payload = prepare(state, wanted.canonical);
  if (!isFault(payload) && stored.state === "present" && payload.isStoredIn(stored.content)) {
    const summary = summarizeWanted(wanted.canonical, destination, now);
    return { action: "keep", destination, version: versionOf(state.snapshot), stored: [], summary };
  }
  const found = await lookInto(situation, state, stored);
  if (keepsAdoptedBytes(state) && containsWanted(found, wanted.canonical)) return { ...found, action: "keep" };
  // A keystore keeps its stored aliases.
  if (found.stored.some(({ keystore }) => keystore)) {
    payload = prepare(state, wanted.canonical, await withDeliveredKeystores(situation, state, found.stored));
  }
  if (isFault(payload)) return refuse(found, payload);
  if (payload.isEquivalentTo(found.stored)) return { ...found, action: "keep" };
  return guardedWrite(situation, wanted, found, state, payload);
}

async function withDeliveredKeystores(situation: Situation, state: DestinationState, stored: StoredValue[]) {
  const delivery = deliveryOf(state) ?? state.snapshot;
  if (!state.mark?.accepted || delivery.state !== "present") return stored;
  const { earlierContent: content } = situation;
  const delivered = (await lookInto(situation, state, content ? { ...delivery, content } : delivery)).stored;
  return stored.map((value) => ({
    ...value,
    deliveredKeystore: delivered.find(({ slot }) => slot === value.slot)?.keystore,
  }));
}

/** These bytes were in use before certcanon came, so they stay even where we would have laid them out otherwise. */
const keepsAdoptedBytes = (state: DestinationState): boolean =>
  state.destination.adopt && Boolean(state.mark ?? state.destination.pin) && !hasNewPassword(state) && !state.newAlias;

export function containsWanted({ destination, stored }: Found, canonical: Canonical): boolean {
  const isSame = (value: StoredValue) =>
    !value.refusal && !value.foreign && !value.hasOldLayout && meansTheSame(value, canonical);
  const isEmptyChain = canonical.kind === "certificate" && !canonical.chain().length;
  return destination.slots.every((slot) => {
    const values = stored.filter((value) => value.slot === slot);
    const { leaf, key, chain } = slot.format.parts;
    return values.length ? values.every(isSame) : isEmptyChain && chain && !leaf && !key;
  });
}

function guardedWrite(
  situation: Situation,
  wanted: Wanted,
  found: Found,
  { mark }: DestinationState,
  payload: Payload,
): Decision {
  const { canonical } = wanted;
  const hasKey = canonical.kind === "certificate" && Boolean(canonical.key) && hasPart(found.destination, "key");
  const write: Write = {
    ...found,
    action: "write",
    payload,
    request: { ...payload.toRequest(), addsKey: hasKey && !found.stored.some((value) => value.hasKey) },
    change: describeChange(wanted, found, situation),
    summaryOnceWritten: summarizeWanted(wanted.canonical, found.destination, situation.now),
  };
  const proposal = propose(situation, wanted, [write]);
  const violations = findViolations("destination", proposal);
  const decision = enforce(write, violations, situation);
  if (decision.action !== "refuse" || !decision.cause) return decision;
  // The sync's guards pass over a refused destination, but whoever forces the write lifts them too.
  const ofLeaf = findViolations("sync", proposal).filter(({ code }) => PLAIN_FROM_LEAVES.includes(code));
  // An accepted value that no longer fits the config must not keep a bad leaf from being undone.
  const isMisfit = mark?.accepted && found.stored.some(({ foreign }) => foreign);
  return enforce(write, isMisfit ? [...ofLeaf, ...violations] : [...violations, ...ofLeaf], situation);
}

function prepare(state: DestinationState, canonical: Canonical, stored?: StoredValue[]): Payload | Fault {
  try {
    return driverOf(state.destination).prepare(state, canonical, stored);
  } catch (error) {
    const fault = toFault(error);
    return { ...fault, message: `${label(state.destination.secret)}: ${fault.message}` };
  }
}

type Viewer = Pick<Situation, "wanted" | "passwords" | "now">;

/** One decision asks about a version several times, and opening a keystore derives a key each time. */
const looks = new WeakMap<Viewer, Map<DestinationState, Map<Present | Absent, Promise<Found>>>>();

/** Says what one version of a destination contains. */
export function lookInto(viewer: Viewer, state: DestinationState, snapshot: Present | Absent): Promise<Found> {
  const byState = looks.get(viewer) ?? new Map();
  const bySnapshot: Map<Present | Absent, Promise<Found>> = byState.get(state) ?? new Map();
  const found = bySnapshot.get(snapshot) ?? inspect(viewer, state, snapshot);
  looks.set(viewer, byState.set(state, bySnapshot.set(snapshot, found)));
  return found;
}

async function inspect({ wanted, passwords, now }: Viewer, state: DestinationState, snapshot: Present | Absent) {
  const { destination } = state;
  const leafIsCa = !isFault(wanted) && wanted.canonical.kind === "certificate" && wanted.canonical.leaf.isCa;
  const stored = await driverOf(destination).inspect(
    { ...state, snapshot },
    { passwords, leafIsCa, now, current: deliveryOf(state) ?? state.snapshot },
  );
  const summary = summarizeStored(stored, now);
  return { destination, version: versionOf(state.snapshot), storedVersion: versionOf(snapshot), stored, summary };
}

const versionOf = (snapshot: Present | Absent) => (snapshot.state === "present" ? snapshot.version : undefined);
