import { setFlagsFromString } from "node:v8";

/** For long work. Left to itself, V8 grows its young generation to over 100 MB, which makes nothing here faster. */
export function keepYoungGenerationSmall(): void {
  setFlagsFromString("--semi-space-growth-factor=1");
}
