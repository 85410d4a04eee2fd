// Stands in for src/stores/registry.ts, so that each store is opened by way of the simulated process that asks for it.
import { storeEntry as realEntry } from "../../../src/stores/registry.ts";
import { timeline } from "./time.ts";

export * from "../../../src/stores/registry.ts";

export const storeEntry = (name, options, folder) =>
  timeline.actor.storeEntry(realEntry(name, options, folder), options);
