import { setFlagsFromString } from "node:v8";

/** Call it before work that grows with the number of secrets. Neither of these habits of V8 makes anything here faster. */
export function keepHeapSmall(): void {
  // Left to itself, V8 grows its young generation to about 100 MB.
  setFlagsFromString("--semi-space-growth-factor=1");
  // A plan's objects live long. V8 then guesses the same of all that the same code makes, and their garbage piles up.
  setFlagsFromString("--no-allocation-site-pretenuring");
}
