import { type Destination, holdsPart, isPartOfSet } from "../../config/sync.ts";
import { groupBy } from "../../model/group.ts";
import type { Write } from "../decide/decision.ts";

/**
 * Makes the writes. The parts of a split set go one after another, and stop at the first that `send` does not
 * confirm. Whole values wait for nobody.
 */
export async function writeAll(writes: Write[], send: (write: Write) => Promise<boolean>): Promise<void> {
  const parts = writes.filter(({ destination }) => isPartOfSet(destination));
  const whole = writes.filter(({ destination }) => !isPartOfSet(destination));
  const sets = groupBy(parts, ({ destination }) => [destination.namespace ?? ""]);

  async function sendSet(set: Write[]): Promise<void> {
    for (const part of set.toSorted((a, b) => orderOf(a.destination) - orderOf(b.destination))) {
      if (!(await send(part))) return;
    }
  }
  await Promise.all([...[...sets.values()].map(sendSet), ...whole.map(send)]);
}

/**
 * The chain goes first: once its leaf is stored, a renewal's shorter chain would be refused as incomplete.
 * The key goes last: one that a crash left without any leaf would be taken for a stranger's after the next renewal.
 */
function orderOf(part: Destination): number {
  if (holdsPart(part, "leaf")) return 1;
  return holdsPart(part, "key") ? 2 : 0;
}
