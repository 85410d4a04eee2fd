// Decides one destination by itself.
import type { Canonical } from "../../canon/canonical.ts";
import { label } from "../../config/references.ts";
import { type Fault, isFault, toFault } from "../../model/fault.ts";
import { contentOf, type DestinationState, type Payload, type StoredValue } from "../destinations/driver.ts";
import { driverOf } from "../destinations/drivers.ts";
import { meansTheSame } from "../destinations/equivalence.ts";
import { findViolations } from "../guards/guards.ts";
import type { DestinationInput } from "../read/inputs.ts";
import type { Change, Warning } from "../result.ts";
import { describeChange } from "./change.ts";
import { type Decision, type Found, type Keep, refuse, type Wanted, type Write } from "./decision.ts";
import { earlierResults } from "./earlier-release.ts";
import { enforce, howToForce, propose, type Situation } from "./situation.ts";
import { summarizeStored, summarizeWanted } from "./summary.ts";

export async function decideDestination(
  situation: Situation,
  { destination, state }: DestinationInput,
  { mayKeepEarlier }: { mayKeepEarlier: boolean },
): Promise<Decision> {
  const { wanted, pinned, now } = situation;
  if (isFault(state)) return refuse({ destination, stored: [] }, state);
  if (isFault(wanted)) return refuse(await lookInto(situation, state), wanted);
  const byPin = pinned?.has(destination) ? await decideByPin(situation, state, wanted) : undefined;
  if (byPin) return byPin;

  const payload = prepare(state, wanted.canonical);
  if (isFault(payload)) return refuse(await lookInto(situation, state), payload);
  if (payload.isHeldIn(contentOf(state))) {
    const summary = summarizeWanted(wanted.canonical, destination, now);
    return { action: "keep", destination, version: versionOf(state), stored: [], summary };
  }
  const found = await lookInto(situation, state);
  if (payload.isEquivalentTo(found.stored)) return { ...found, action: "keep" };
  const earlier = mayKeepEarlier ? keepEarlierResult(situation, state, found, wanted) : undefined;
  return earlier ?? guardedWrite(situation, wanted, found, payload);
}

/** While the material has the pin's identity, the destination is to hold the pinned version's bytes. */
async function decideByPin(
  situation: Situation,
  state: DestinationState,
  wanted: Wanted,
): Promise<Decision | undefined> {
  const { destination } = state;
  const pinned = situation.pinned?.get(destination);
  const found = await lookInto(situation, state);
  // A version's name can be mistyped or used again, so what it holds is checked rather than trusted.
  const inPinned =
    pinned === state.snapshot ? found : pinned && (await lookInto(situation, { ...state, snapshot: pinned }));
  const isSound = pinned && inPinned && holdsWanted(inPinned, wanted.canonical);
  const payload = isSound ? driverOf(destination).prepareRestore?.(state, wanted.canonical, pinned) : undefined;
  if (payload?.isHeldIn(contentOf(state))) return { ...found, action: "keep" };
  if (payload) return guardedWrite(situation, wanted, found, payload, "restored");
  if (!holdsWanted(found, wanted.canonical)) return undefined;

  const message =
    `${label(destination.secret)} is kept as it is, since its pinned version ${destination.pin?.version} ` +
    `${pinned ? "holds other material" : "is gone"} and cannot be restored. Pin the current one, which \`status\` prints.`;
  return { ...found, action: "keep", warnings: [{ code: "pin_lost", message }] };
}

function holdsWanted({ destination, stored }: Found, canonical: Canonical): boolean {
  const isSame = (value: StoredValue) => !value.refusal && meansTheSame(value, canonical);
  const isEmptyChain = canonical.kind === "certificate" && !canonical.chain().length;
  return destination.slots.every((slot) => {
    const values = stored.filter((value) => value.slot === slot);
    const { leaf, key, chain } = slot.format.parts;
    return values.length ? values.every(isSame) : isEmptyChain && chain && !leaf && !key;
  });
}

function keepEarlierResult(
  situation: Situation,
  state: DestinationState,
  found: Found,
  wanted: Wanted,
): Keep | undefined {
  if (!found.stored.length) return undefined;
  const earlier = earlierResults(wanted).find(({ canonical }) => {
    const payload = prepare(state, canonical);
    return !isFault(payload) && (payload.isHeldIn(contentOf(state)) || payload.isEquivalentTo(found.stored));
  });
  const explained = ({ code, message }: Warning): Warning => ({
    code,
    message: `${label(found.destination.secret)} stays as it is: ${message} ${howToForce(situation.sync)}`,
  });
  return earlier && { ...found, action: "keep", isEarlierResult: true, warnings: earlier.warnings.map(explained) };
}

function guardedWrite(
  situation: Situation,
  wanted: Wanted,
  found: Found,
  payload: Payload,
  reason?: Change["reason"],
): Decision {
  const change = describeChange(wanted, found);
  const write: Write = {
    ...found,
    action: "write",
    payload,
    request: payload.toRequest(),
    // The pinned bytes come back as they were, so nothing is fixed in them.
    change: reason ? { ...change, reason, findings: [] } : change,
    summaryOnceWritten: summarizeWanted(wanted.canonical, found.destination, situation.now),
  };
  return enforce(write, findViolations("destination", propose(situation, wanted, [write])), situation);
}

function prepare(state: DestinationState, canonical: Canonical): Payload | Fault {
  try {
    return driverOf(state.destination).prepare(state, canonical);
  } catch (error) {
    const fault = toFault(error);
    return { ...fault, message: `${label(state.destination.secret)}: ${fault.message}` };
  }
}

async function lookInto({ wanted, passwords, now }: Situation, state: DestinationState): Promise<Found> {
  const { destination } = state;
  const leafIsCa = !isFault(wanted) && wanted.canonical.kind === "certificate" && wanted.canonical.leaf.isCa;
  const stored = await driverOf(destination).inspect(state, { passwords, leafIsCa, now });
  return { destination, version: versionOf(state), stored, summary: summarizeStored(stored, now) };
}

const versionOf = ({ snapshot }: DestinationState) => (snapshot.state === "present" ? snapshot.version : undefined);
