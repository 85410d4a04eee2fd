import { Worker } from "node:worker_threads";
import type { ThreadData } from "./messages.ts";

/** The thread makes only short-lived objects, and would otherwise keep tens of megabytes for them. */
const resourceLimits = { maxYoungGenerationSizeMb: 3 };

export function startWorker(workerData: ThreadData): Worker {
  const settings = { workerData, resourceLimits };
  // scripts/build.js puts this file beside the bundle.
  if (!import.meta.url.endsWith(".ts")) return new Worker(new URL("file-worker.js", import.meta.url), settings);
  // Run from source, as in the tests: a thread does not inherit its parent's TypeScript loader.
  const source = JSON.stringify(new URL("worker.ts", import.meta.url));
  const program = `import("tsx/esm/api").then(({ tsImport }) => tsImport(${source}, ${source}))`;
  return new Worker(program, { ...settings, eval: true });
}
