// One store's outage must not cost the notification of a write to another, so the outbox continues in a spare place.
import { label, type Reference } from "../../config/references.ts";
import { StoreError } from "../../model/errors.ts";
import { toFault } from "../../model/fault.ts";
import { type Clock, endsWithin } from "../../system/clock.ts";

/** The longest that a write, a notification or the end of the process waits for one place of the outbox. */
export const LONGEST_WAIT_MS = 10_000;
export const NO_ANSWER = `it did not answer within ${LONGEST_WAIT_MS / 1000} s. Check its store.`;

/** A read or a save. One that hangs is given up for a spare place, and must change nothing if it returns later. */
export type Work = (isGivenUp: () => boolean) => Promise<void>;

interface Places {
  usual: Reference;
  spares: Reference[];
  moveTo(place: Reference): void;
}

/** Does the work in the first place that answers. If that is a spare, it gives the warning that says so. */
export async function inSomePlace(work: Work, places: Places, clock: Clock): Promise<string | undefined> {
  const { usual, spares, moveTo } = places;
  if (!spares.length) {
    await work(() => false);
    return undefined;
  }
  const cause = await whyFailed(work, clock);
  if (cause === undefined) return undefined;
  for (const spare of spares) {
    moveTo(spare);
    if ((await whyFailed(work, clock)) === undefined) return describeFailure(usual, cause, spare);
  }
  moveTo(usual);
  throw new StoreError(cause);
}

async function whyFailed(work: Work, clock: Clock): Promise<string | undefined> {
  let isGivenUp = false;
  try {
    const done = work(() => isGivenUp);
    isGivenUp = !(await endsWithin(clock, LONGEST_WAIT_MS, done));
    return isGivenUp ? NO_ANSWER : undefined;
  } catch (error) {
    return toFault(error).message;
  }
}

export function describeFailure(outbox: Reference, cause: string, spare?: Reference): string {
  const consequence = spare
    ? `It continues in ${label(spare)}. What it owed before waits until it is back.`
    : "Certificates are still written, but a notification could be lost. Fix that, or set `outbox` to another secret.";
  return `the outbox ${label(outbox)} failed: ${cause.replace(/\.?$/, ".")} ${consequence}`;
}
