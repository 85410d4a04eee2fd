import { Refusal, StoreError } from "../model/errors.ts";
import type { SourceFile } from "../model/material.ts";
import type { Drop, Sleep } from "./store.ts";

export interface Settling {
  /** How long the drop must have been still. */
  settleMs: number;
  /** A fingerprint that the caller has seen for that long. */
  settledFingerprint?: string;
}

/** The result of one attempt to read a drop. */
export type DropAttempt =
  /** `mayBeInWrite`: its times say that it has settled, but they may lag behind a write that has just begun. */
  | { state: "read"; files: SourceFile[]; mayBeInWrite?: boolean }
  | { state: "absent" }
  /** By its times, it will have been still for long enough in `waitMs`. */
  | { state: "unsettled"; fingerprint: string; waitMs: number }
  /** A file was listed and then not found: it was just removed, or it is a link to nothing. */
  | { state: "incomplete"; path?: string };

/** How long past its settle time a drop may keep changing before that is reported. */
const PATIENCE_MS = 60_000;
const SHORTEST_WAIT_MS = 25;
const TIMES_LAG_MS = 250;
const MOST_INCOMPLETE_ATTEMPTS = 4;

/**
 * Reads a drop once it has been still for `settleMs`. Its times usually show that at once.
 * Where skipped files keep a folder's time new, it is enough that the other files were seen to stay the same.
 */
export async function readSettled(
  attempt: (settling: Settling) => Promise<DropAttempt>,
  settleMs: number,
  sleep: Sleep,
): Promise<Drop | undefined> {
  const deadline = Date.now() + settleMs + PATIENCE_MS;
  let seen: { fingerprint: string; settlesAt: number } | undefined;
  let incompleteAttempts = 0;
  let hasWaitedForTimes = settleMs === 0;

  while (Date.now() < deadline) {
    const settledFingerprint = seen && seen.settlesAt <= Date.now() ? seen.fingerprint : undefined;
    const result = await attempt({ settleMs, settledFingerprint });
    if (result.state === "read" && (!result.mayBeInWrite || hasWaitedForTimes)) return { files: result.files };
    if (result.state === "absent") return undefined;

    let waitMs = 0;
    if (result.state === "read") {
      hasWaitedForTimes = true;
      waitMs = TIMES_LAG_MS;
    } else if (result.state === "unsettled") {
      const { fingerprint } = result;
      if (seen?.fingerprint !== fingerprint) seen = { fingerprint, settlesAt: Date.now() + settleMs };
      waitMs = Math.min(result.waitMs, seen.settlesAt - Date.now());
    } else if (++incompleteAttempts === MOST_INCOMPLETE_ATTEMPTS) {
      throw new Refusal("source_missing", `${result.path} is a symlink to nothing. Restore its target, or remove it.`);
    }
    await sleep(Math.max(waitMs, SHORTEST_WAIT_MS));
  }
  throw new StoreError("its files keep changing. `exclude` those that are no material, or lower `settleSeconds`.");
}
