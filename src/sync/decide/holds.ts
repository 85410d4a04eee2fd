// How far a rollback's hold reaches within a sync, and what must wait while one cannot be read.
import { label } from "../../config/references.ts";
import type { Destination } from "../../config/sync.ts";
import { type Fault, failed, isFault } from "../../model/fault.ts";
import type { DestinationInput } from "../destinations/driver.ts";

/**
 * A hold keeps the material out of the whole sync, except that one on a namespace's copy covers only that namespace,
 * whose owner could have put it there. Holds on the copies of several namespaces, with none left out, are a rollback's.
 */
export function destinationsOnHold(inputs: DestinationInput[], id: string): Set<Destination> {
  const held = inputs.filter(({ hold }) => hold?.state === "held" && hold.ids.includes(id));
  const namespaces = new Set(held.map(({ destination }) => destination.namespace));
  const isOnEveryCopy =
    namespaces.size > 1 &&
    inputs.every(({ destination: { namespace }, hold }) => !namespace || !isKnown(hold) || namespaces.has(namespace));
  const all = inputs.map(({ destination }) => destination);
  if (namespaces.has(undefined) || isOnEveryCopy) return new Set(all);
  return new Set(all.filter(({ namespace }) => namespaces.has(namespace)));
}

const isKnown = (hold: DestinationInput["hold"]): boolean => hold !== undefined && hold.state !== "unknown";

/**
 * Gives the reason why a destination must wait for a hold that is unknown, if it must. A rollback marks every destination
 * that exists, so one that is out of reach matters only where no other could be asked. A namespace's copy never does,
 * or its owner could hold back all the others.
 */
export function unknownHoldsOf(inputs: DestinationInput[]): (input: DestinationInput) => Fault | undefined {
  const denied = inputs.find(({ destination, hold }) => hold?.state === "unknown" && !destination.namespace);
  const isOutOfReach = ({ destination, state }: DestinationInput) =>
    !destination.namespace && isFault(state) && state.outcome === "failed";
  const unknown = denied ?? (inputs.some(({ hold }) => isKnown(hold)) ? undefined : inputs.find(isOutOfReach));

  return ({ destination, hold }) => {
    if (hold?.state === "unknown") return hold.fault;
    if (!unknown) return undefined;
    const other = label(unknown.destination.secret);
    return failed(
      `${label(destination.secret)} is not written, since a rollback's hold on ${other} cannot be ruled out. ` +
        `Fix the error on ${other} first.`,
    );
  };
}
