import { areOfOneSet, hasPart, isPartOfSet, type Sync, setKeyOf } from "../../config/sync.ts";
import { isFault, toFault } from "../../model/fault.ts";
import { groupBy } from "../../model/group.ts";
import { callStore } from "../../stores/pool.ts";
import type { Write } from "../decide/decision.ts";
import type { Run } from "../engine.ts";
import { isOurs } from "../guards/ownership.ts";
import { writeInPlace } from "../in-place/write.ts";
import type { HeldLocks } from "./locks.ts";
import { whyUnwritten } from "./outcome.ts";
import type { WriteStates } from "./state.ts";

/** A write that timed out may still land. It gets this many reads to show itself before it is sent again. */
const READS_BEFORE_RESEND = 2;
/** A store that leaves this many writes of one destination unconfirmed is left alone until the next pass. */
const MOST_UNCONFIRMED = 2;

/** The parts of a split set go one after another, and stop at the first that is not confirmed. Others wait for nobody. */
export async function sendWrites(run: Run, writes: Write[], states: WriteStates, locks: HeldLocks): Promise<void> {
  const announced = writes.filter(({ isSilent }) => !isSilent);
  if (announced.length) await run.listener.beforeWrite?.(run.planned.sync, announced, run.options, run.lane);

  async function sendInOrder(ordered: Write[]): Promise<void> {
    const cleanUps: CleanUp[] = [];
    try {
      for (const write of ordered.length > 1 ? ordered : []) {
        const cleanUp = await prepare(run, write).catch(toFault);
        if (isFault(cleanUp)) return states.fail(write.destination, cleanUp);
        cleanUps.push(cleanUp);
      }
      for (const write of ordered) {
        if (locks.areLost() || !(await send(run, write, states))) return;
      }
    } finally {
      for (const cleanUp of cleanUps) await cleanUp();
    }
  }
  const whole = writes.filter(({ destination }) => !isPartOfSet(destination));
  const parts = writes.filter(({ destination }) => isPartOfSet(destination));
  parts.sort((a, b) => orderOf(a, run.planned.sync) - orderOf(b, run.planned.sync));
  const sets = groupBy(parts, ({ destination }) => [setKeyOf(destination)]);
  await Promise.all([...sets.values(), ...whole.map((write) => [write])].map(sendInOrder));
}

type CleanUp = () => Promise<void>;

/** Files take their disk space before the first part is replaced, so that a full disk cannot leave half a set. */
async function prepare({ engine }: Run, { destination: { secret }, request, marking }: Write): Promise<CleanUp> {
  const nothing = async () => {};
  // In place, a mark archives the job's value first, and must get the next version number.
  if (marking) return nothing;
  return callStore(engine.open, secret, async (store) => store.files?.prepare?.(secret.name, request) ?? nothing);
}

/**
 * The chain goes first: once its leaf is stored, a renewal's shorter chain would be refused as incomplete.
 * A first chain and the key follow the leaf: left without any by a crash, they would be taken for a stranger's after the
 * next renewal. But a key goes before its leaf where that leaf is all that shows whose key it is.
 */
function orderOf({ destination, request, stored }: Write, { to }: Sync): number {
  if (hasPart(destination, "leaf")) return 2;
  if (!hasPart(destination, "key")) return stored.length ? 0 : 3;
  const leaves = to.filter((other) => areOfOneSet(other, destination) && hasPart(other, "leaf"));
  const keepsOldLeaf = leaves.some(({ secret }) => secret.store.traits.removal);
  const staysKnown = isOurs({ destination, request }) ?? keepsOldLeaf;
  return stored.some(({ hasKey }) => hasKey) && !staysKnown ? 1 : 4;
}

/** True only when the write is known to be current. */
async function send(run: Run, write: Write, states: WriteStates): Promise<boolean> {
  const { destination, request, marking } = write;
  const { secret } = destination;
  const { open } = run.engine;
  const { state } = states.of(destination);
  if (state.status === "unconfirmed" && state.reads < READS_BEFORE_RESEND) return false;
  if (state.status === "unconfirmed" && state.sends >= MOST_UNCONFIRMED) {
    states.fail(destination, whyUnwritten(destination, state));
    return false;
  }

  run.options.prefetch?.forget(secret);
  const sending = marking
    ? writeInPlace(write, marking, open)
    : callStore(open, secret, (store) => store.write(secret.name, request));
  const reply = await sending.catch(toFault);
  states.noteReply(write, reply, run);
  return reply.outcome === "written";
}
