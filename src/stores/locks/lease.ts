import { randomBytes } from "node:crypto";
import { setMaxListeners } from "node:events";
import { hostname } from "node:os";
import { setTimeout as sleep } from "node:timers/promises";
import { Refusal, StoreError } from "../../model/errors.ts";
import { resource } from "../kubernetes/api.ts";
import type { Lock } from "../store.ts";
import { type Lease, type Leases, leaseRecord } from "./lease-record.ts";

const POLL_MS = 200;
/** A busy process admits new work for this long, then leaves the Lease free for long enough that a rival sees it. */
const TURN_MS = 3000;
const YIELD_MS = 2.5 * POLL_MS;
const LEAST_WAIT_SECONDS = 20;
const RENEWALS_PER_DURATION = 5;

/** One unbroken hold of a Lease, shared by all the work that joins it. */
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

/** One Lease for each store, named PREFIX-STORE. There is no fencing: a frozen holder can still finish a write. */
export function leaseLock(options: {
  namespace?: string;
  prefix: string;
  endpoint?: string;
  leaseSeconds?: number;
}): Lock {
  const { prefix, leaseSeconds = 15 } = options;
  const identity = `${hostname()}_${randomBytes(6).toString("hex")}`;
  const gates = new Map<string, ReturnType<typeof gate>>();
  let connection: Promise<Leases> | undefined;

  return {
    async hold(store, work) {
      connection ??= resource<Lease>("leases", { ...options, timeoutSeconds: Math.max(leaseSeconds / 3, 1) });
      const leases = await connection.catch((error: unknown) => {
        connection = undefined;
        throw error;
      });
      const name = dnsName(`${prefix}-${store}`);
      const enter = gates.get(name) ?? gate(leaseRecord(leases, name, identity, leaseSeconds), name, leaseSeconds);
      gates.set(name, enter);
      return enter(work);
    },
  };
}

function dnsName(text: string): string {
  const name = text.toLowerCase().replace(/[^a-z0-9]+/g, "-");
  return name.slice(0, 253).replace(/^-|-$/g, "");
}

/** Lets this process's work through one Lease, in turns. */
function gate(record: ReturnType<typeof leaseRecord>, name: string, seconds: number) {
  const durationMs = seconds * 1000;
  const waitSeconds = Math.max(4 * seconds, LEAST_WAIT_SECONDS);
  const tooLong = () =>
    new StoreError(`Lease ${name} stayed taken for ${waitSeconds} s; see which replica holds it, and why it is stuck`);
  let open: Term | undefined;
  let turnEndsAt = 0;
  let releasedAt = Number.NEGATIVE_INFINITY;

  async function acquire(term: Term, giveUpAt: number): Promise<() => Promise<void>> {
    const freeFor = performance.now() - releasedAt;
    const newTurn = freeFor >= YIELD_MS || performance.now() >= turnEndsAt;
    if (newTurn && freeFor < YIELD_MS) await sleep(YIELD_MS - freeFor);
    for (;;) {
      const askedAt = performance.now();
      if (await record.tryAcquire().catch(asLeaseError)) {
        if (newTurn) turnEndsAt = performance.now() + TURN_MS;
        term.closesAt = turnEndsAt;
        return keepRenewed(term.lost, askedAt);
      }
      if (askedAt > giveUpAt) throw tooLong();
      await sleep(POLL_MS * (0.5 + Math.random()));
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
    const doubtAfter = (time: number) => setTimeout(giveUp, time + (durationMs * 2) / 3 - performance.now());
    let doubt = doubtAfter(claimedAt);
    const ended = new AbortController();

    const renewing = (async () => {
      while (
        (await sleep(durationMs / RENEWALS_PER_DURATION, true, ended).catch(() => false)) &&
        !lost.signal.aborted
      ) {
        const askedAt = performance.now();
        const outcome = await record.renew().catch(() => "unsure");
        if (outcome === "lost") giveUp();
        if (outcome !== "renewed") continue;
        clearTimeout(doubt);
        doubt = doubtAfter(askedAt);
      }
    })();

    return async () => {
      ended.abort();
      await renewing;
      clearTimeout(doubt);
      // A Lease that is not released expires.
      await record.release().catch(() => {});
      releasedAt = performance.now();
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
    const giveUpAt = performance.now() + waitSeconds * 1000;
    while (open && (performance.now() >= open.closesAt || open.lost.signal.aborted)) {
      if (!(await settlesBy(open.over, giveUpAt))) throw tooLong();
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

function settlesBy(promise: Promise<void>, time: number): Promise<boolean> {
  return new Promise((resolve) => {
    const timer = setTimeout(resolve, time - performance.now(), false);
    promise.then(() => {
      clearTimeout(timer);
      resolve(true);
    });
  });
}
