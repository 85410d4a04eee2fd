import { setFlagsFromString } from "node:v8";

/** Call it before work that grows with the number of secrets. Neither of these habits of V8 makes anything here faster. */
export function keepHeapSmall(): void {
  // Left to itself, V8 grows its young generation to about 100 MB.
  setFlagsFromString("--semi-space-growth-factor=1");
  // A plan's objects live long. V8 then guesses the same of all that the same code makes, and their garbage piles up.
  setFlagsFromString("--no-allocation-site-pretenuring");
}

/**
 * For a single pass. Most drops and secrets are too large for Node's own pool of 8 KiB, and so cost an allocation each.
 * Not for the daemon, where a buffer that crosses to a store's thread is copied with its whole pool.
 */
export function enlargeBufferPool(): void {
  Buffer.poolSize = 65_536;
}
