import { setFlagsFromString } from "node:v8";

const LARGE_DAEMON_BYTES = 200e6;

/** Call it before work that grows with the number of secrets. Neither of these habits of V8 makes anything here faster. */
export function keepHeapSmall(): void {
  // Left to itself, V8 grows its young generation to about 100 MB.
  setFlagsFromString("--semi-space-growth-factor=1");
  // A plan's objects live long. V8 then guesses the same of all that the same code makes, and their garbage piles up.
  setFlagsFromString("--no-allocation-site-pretenuring");
}

export function keepDaemonSmall(): void {
  keepHeapSmall();
  // By default V8 lets garbage grow to several times the live heap, which on a memory graph looks like a leak.
  setFlagsFromString("--heap-growing-percent=10");
  // Node 24 collects no young garbage while it marks the old, which in a large pass adds peaks of 30 MB. This is what
  // Node 20 does by default. Another V8 may not know the flag.
  if (process.versions.v8.startsWith("13.")) setFlagsFromString("--no-separate-gc-phases");
  const check = setInterval(() => {
    if (process.memoryUsage.rss() < LARGE_DAEMON_BYTES) return;
    // V8 then compacts its heaps and gives free pages back. That makes a pass a fifth slower, so a small daemon does without.
    setFlagsFromString("--optimize-for-size");
    clearInterval(check);
  }, 500).unref();
}

/** For a pass that announces its writes. It keeps more runs under way, and their garbage would reach 300 MB. */
export function collectGarbageSooner(): void {
  setFlagsFromString("--heap-growing-percent=50");
}

/**
 * For a single pass. Most drops and secrets are too large for Node's own pool of 8 KiB, and so cost an allocation each.
 * Not for the daemon, where a buffer that crosses to a store's thread is copied with its whole pool.
 */
export function enlargeBufferPool(): void {
  Buffer.poolSize = 65_536;
}
