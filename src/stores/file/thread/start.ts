import { Worker } from "node:worker_threads";
import { RUNNING, type ThreadData } from "./messages.ts";

/** The thread makes only short-lived objects, and would otherwise keep tens of megabytes for them. */
const resourceLimits = { maxYoungGenerationSizeMb: 3 };

/** The `running` cell of each thread that has not ended. */
const liveThreads = new Set<Int32Array>();

export function startWorker(workerData: ThreadData): Worker {
  const worker = newWorker({ workerData, resourceLimits });
  liveThreads.add(workerData.running);
  worker.on("exit", () => liveThreads.delete(workerData.running));
  return worker;
}

function newWorker(settings: { workerData: ThreadData; resourceLimits: object }): Worker {
  // scripts/build.js puts this file beside the bundle.
  if (!import.meta.url.endsWith(".ts")) return new Worker(new URL("file-worker.js", import.meta.url), settings);
  // Run from source, as in the tests: a thread does not inherit its parent's TypeScript loader.
  const source = JSON.stringify(new URL("worker.ts", import.meta.url));
  const program = `import("tsx/esm/api").then(({ tsImport }) => tsImport(${source}, ${source}))`;
  return new Worker(program, { ...settings, eval: true });
}

// Before it exits, Node waits for each thread, and one that hangs in a system call never ends. WASI's `proc_exit` is
// the only call in Node that ends the process with a status and without that wait.
process.on("exit", (status) => {
  const states = [...liveThreads].map((running) => Atomics.load(running, 0));
  if (states.every((state) => state === RUNNING.starting || state === RUNNING.nothing)) return;
  const { WASI } = process.getBuiltinModule("node:wasi");
  const { Memory } = Reflect.get(globalThis, "WebAssembly");
  const wasi = new WASI({ version: "preview1", returnOnExit: false });
  wasi.initialize({ exports: { memory: new Memory({ initial: 0 }) } });
  wasi.wasiImport.proc_exit(status);
});
