// What is read only once it is known to matter: pinned versions, and the marks of `rollback --hold`.
import type { Canonical } from "../../canon/canonical.ts";
import { type Destination, holdsPart, isInPlace } from "../../config/sync.ts";
import { isFault, toFault } from "../../model/fault.ts";
import type { OpenStore } from "../../stores/pool.ts";
import { callStore } from "../../stores/pool.ts";
import type { Present } from "../../stores/store.ts";
import { holdMarkOf, pinIdentityOf } from "../destinations/identity.ts";
import type { DestinationInput } from "./inputs.ts";

interface Read<Value> {
  found: Map<Destination, Value>;
  /** The same inputs, with a fault in place of each one that could not be asked. */
  destinations: DestinationInput[];
}

/** Has an entry for each destination whose pin has the wanted identity. It is undefined where the version is gone. */
export async function readPinned(
  inputs: DestinationInput[],
  wanted: Canonical,
  open: OpenStore,
): Promise<Read<Present | undefined>> {
  const isPinned = (destination: Destination) => destination.pin?.identity === pinIdentityOf(wanted, destination);
  const { found, destinations } = await readEach(
    inputs,
    (destination) => Boolean(destination.pin) && isPinned(destination),
    ({ secret, pin }, current) => {
      if (!pin || current.version === pin.version) return Promise.resolve(current);
      return callStore(open, secret, async (store) => store.versions?.read(secret.name, pin.version));
    },
  );
  const completed = destinations.map((input) => (found.has(input.destination) ? input : withOutdatedPin(input, open)));
  return { found, destinations: await Promise.all(completed) };
}

/** It serves a warning alone, so a failure to read it holds nothing back. */
async function withOutdatedPin(input: DestinationInput, open: OpenStore): Promise<DestinationInput> {
  const { destination, state } = input;
  const { secret, pin } = destination;
  if (!pin || isFault(state) || !isInPlace(state.sync, secret)) return input;
  if (!holdsPart(destination, "leaf") && !holdsPart(destination, "chain")) return input;
  const read = callStore(open, secret, async (store) => store.versions?.read(secret.name, pin.version));
  return { destination, state: { ...state, outdatedPin: await read.catch(() => undefined) } };
}

/** Has each destination's mark, or undefined. */
export function readHolds(
  inputs: DestinationInput[],
  wanted: Canonical,
  open: OpenStore,
): Promise<Read<string | undefined>> {
  return readEach(
    inputs,
    () => true,
    ({ secret }, current) =>
      callStore(open, secret, async (store) => store.marks?.readHold(secret.name, current, holdMarkOf(wanted))),
  );
}

async function readEach<Value>(
  inputs: DestinationInput[],
  isWanted: (destination: Destination) => boolean,
  read: (destination: Destination, current: Present) => Promise<Value>,
): Promise<Read<Value>> {
  const found = new Map<Destination, Value>();
  async function readOne(input: DestinationInput): Promise<DestinationInput> {
    const { destination, state } = input;
    if (isFault(state) || state.snapshot.state === "absent") return input;
    try {
      if (isWanted(destination)) found.set(destination, await read(destination, state.snapshot));
      return input;
    } catch (error) {
      return { destination, state: toFault(error) };
    }
  }
  return { destinations: await Promise.all(inputs.map(readOne)), found };
}
