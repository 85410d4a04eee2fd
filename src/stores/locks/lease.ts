import { randomBytes } from "node:crypto";
import { setMaxListeners } from "node:events";
import { hostname } from "node:os";
import { Refusal, StoreError } from "../../model/errors.ts";
import { leaseName } from "../../permissions/table.ts";
import { type Clock, endsWithin, systemClock } from "../../system/clock.ts";
import { resource } from "../kubernetes/api.ts";
import type { Lock } from "../store.ts";
import { type Lease, type Leases, leaseRecord } from "./lease-record.ts";

const POLL_MS = 200;
/** A busy process admits new work for this long, then leaves the Lease free for long enough that a rival sees it. */
const TURN_MS = 3000;
const YIELD_MS = 2.5 * POLL_MS;
const LEAST_WAIT_SECONDS = 20;
const RENEWALS_PER_DURATION = 5;

/** One unbroken ownership of a Lease, shared by all the work that joins it. */
interface Term {
  members: number;
  lost: AbortController;
  /** Gives the function that ends the term. */
  acquired: Promise<() => Promise<void>>;
  /** On the monotonic clock. No work joins after this. */
  closesAt: number;
  over: Promise<void>;
  markOver(): void;
}

interface LeaseOptions {
  namespace?: string;
  prefix: string;
  endpoint?: string;
  leaseSeconds?: number;
}

/** One Lease for each store, named PREFIX-STORE. There is no fencing: a frozen holder can still finish a write. */
export function leaseLock(options: LeaseOptions, clock: Clock = systemClock): Lock {
  const { prefix, leaseSeconds = 15 } = options;
  const identity = `${hostname()}_${randomBytes(6).toString("hex")}`;
  const gates = new Map<string, ReturnType<typeof gate>>();
  let connection: Promise<Leases> | undefined;

  return {
    async hold(store, work) {
      const timeoutSeconds = Math.max(leaseSeconds / 3, 1);
      connection ??= resource<Lease>("leases", { ...options, timeoutSeconds, sleep: (ms) => clock.sleep(ms) });
      const leases = await connection.catch((error: unknown) => {
        connection = undefined;
        throw error;
      });
      const name = leaseName(prefix, store);
      const enter =
        gates.get(name) ?? gate(leaseRecord(leases, name, identity, leaseSeconds, clock), name, leaseSeconds, clock);
      gates.set(name, enter);
      return enter(work);
    },
  };
}

/** Lets this process's work through one Lease, in turns. */
function gate(record: ReturnType<typeof leaseRecord>, name: string, seconds: number, clock: Clock) {
  const durationMs = seconds * 1000;
  const waitSeconds = Math.max(4 * seconds, LEAST_WAIT_SECONDS);
  const tooLong = () =>
    new StoreError(`Lease ${name} stayed taken for ${waitSeconds} s; see which replica has it, and why it is stuck`);
  let open: Term | undefined;
  let turnEndsAt = 0;
  let releasedAt = Number.NEGATIVE_INFINITY;

  async function acquire(term: Term, giveUpAt: number): Promise<() => Promise<void>> {
    const freeFor = clock.monotonic() - releasedAt;
    const newTurn = freeFor >= YIELD_MS || clock.monotonic() >= turnEndsAt;
    if (newTurn && freeFor < YIELD_MS) await clock.sleep(YIELD_MS - freeFor);
    for (;;) {
      const askedAt = clock.monotonic();
      if (await record.tryAcquire().catch(asLeaseError)) {
        if (newTurn) turnEndsAt = clock.monotonic() + TURN_MS;
        term.closesAt = turnEndsAt;
        return keepRenewed(term.lost, askedAt);
      }
      if (askedAt > giveUpAt) throw tooLong();
      await clock.sleep(POLL_MS * (0.5 + clock.random()));
    }
  }

  function asLeaseError(error: unknown): never {
    if (!(error instanceof StoreError || error instanceof Refusal)) throw error;
    throw new StoreError(`Lease ${name}: ${error.message}`);
  }

  /** Renews until the function it gives is called, which also releases. */
  function keepRenewed(lost: AbortController, claimedAt: number): () => Promise<void> {
    const giveUp = () => lost.abort(new StoreError(`Lease ${name} could not be renewed; check the API server`));
    // Rivals wait the whole duration, so giving up at two thirds leaves a margin.
    const doubtAfter = (time: number) => clock.after(time + (durationMs * 2) / 3 - clock.monotonic(), giveUp);
    let cancelDoubt = doubtAfter(claimedAt);
    let cancelRenewal = scheduleRenewal();
    let renewing: Promise<void> | undefined;

    function scheduleRenewal(): () => void {
      return clock.after(durationMs / RENEWALS_PER_DURATION, () => {
        if (!lost.signal.aborted) renewing = renew();
      });
    }

    async function renew(): Promise<void> {
      const askedAt = clock.monotonic();
      const outcome = await record.renew().catch(() => "unsure");
      if (outcome === "lost") giveUp();
      if (outcome === "renewed") {
        cancelDoubt();
        cancelDoubt = doubtAfter(askedAt);
      }
      cancelRenewal = scheduleRenewal();
    }

    return async () => {
      // A renewal that is under way sets both timers again, so they are cancelled after it.
      await renewing;
      cancelRenewal();
      cancelDoubt();
      // A Lease that is not released expires.
      await record.release().catch(() => {});
      releasedAt = clock.monotonic();
    };
  }

  function startTerm(giveUpAt: number): Term {
    const term = { members: 0, lost: new AbortController(), closesAt: Number.POSITIVE_INFINITY } as Term;
    setMaxListeners(0, term.lost.signal);
    term.over = new Promise((resolve) => {
      term.markOver = resolve;
    });
    term.acquired = acquire(term, giveUpAt);
    return term;
  }

  async function leave(term: Term): Promise<void> {
    if (--term.members > 0) return;
    term.closesAt = 0;
    const end = await term.acquired.catch(() => undefined);
    await end?.();
    open = undefined;
    term.markOver();
  }

  return async <T>(work: (lost: AbortSignal) => Promise<T>): Promise<T> => {
    const giveUpAt = clock.monotonic() + waitSeconds * 1000;
    while (open && (clock.monotonic() >= open.closesAt || open.lost.signal.aborted)) {
      if (!(await endsWithin(clock, giveUpAt - clock.monotonic(), open.over))) throw tooLong();
    }
    open ??= startTerm(giveUpAt);
    const term = open;
    term.members++;
    try {
      await term.acquired;
      return await work(term.lost.signal);
    } finally {
      await leave(term);
    }
  };
}
