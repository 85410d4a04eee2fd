import { createRequire } from "node:module";

export function globMatcher(globs: string | string[]): (text: string) => boolean {
  if (!globs.length) return () => false;
  // Loaded here because most configs have no glob, and every run pays for what start-up loads.
  const picomatch: typeof import("picomatch") = createRequire(import.meta.url)("picomatch");
  const matches = picomatch(globs, { dot: true });
  return (text) => matches(text);
}
