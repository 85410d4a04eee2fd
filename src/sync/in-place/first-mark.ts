import { isFault, toFault } from "../../model/fault.ts";
import { callStore, type OpenStore } from "../../stores/pool.ts";
import { containsWanted, lookInto } from "../decide/destination.ts";
import type { Situation } from "../decide/situation.ts";
import type { DestinationInput } from "../destinations/driver.ts";
import { pinIdentityOf } from "../destinations/identity.ts";

/** A pin chooses the first accepted version of a secret in place, and only while the material has its identity. */
export async function withFirstAccepted(situation: Situation, open: OpenStore): Promise<Situation> {
  const { wanted } = situation;
  if (isFault(wanted)) return situation;
  const { canonical } = wanted;

  async function withPinned(input: DestinationInput): Promise<DestinationInput> {
    const { destination, state } = input;
    const { secret, pin } = destination;
    if (isFault(state) || !state.mark || state.mark.record || state.mark.accepted) return input;
    if (pin?.identity !== pinIdentityOf(canonical, destination)) return input;
    const pinned = await callStore(open, secret, async (store) => store.versions?.read(secret.name, pin.version));
    // A version's name can be mistyped or used again, so what it contains is checked rather than trusted.
    if (!pinned || !containsWanted(await lookInto(situation, state, pinned), canonical)) return input;
    return { destination, state: { ...state, mark: { ...state.mark, accepted: pinned } } };
  }
  const reads = situation.destinations.map((input) =>
    withPinned(input).catch((error) => ({ ...input, state: toFault(error) })),
  );
  return { ...situation, destinations: await Promise.all(reads) };
}
