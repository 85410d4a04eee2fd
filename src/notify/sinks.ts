import type { Config } from "../config/config.ts";
import type { Emit, Sink } from "../report/event.ts";
import type { Connection } from "../sync/connect.ts";
import type { Notifier } from "./notifier.ts";
import type { Post } from "./receiver.ts";

export interface Sinks extends Required<Sink>, Pick<Notifier, "owesCommand" | "takeOverFrom"> {
  /** Whether the outbox could not be read or written at some time. */
  hasFailed(): boolean;
}

/**
 * Hands every event to the command's own sinks, such as the log, and then to the config's receivers. `post` replaces
 * the network, for tests and simulations.
 */
export async function openSinks(config: Config, connection: Connection, own: Sink[], post?: Post): Promise<Sinks> {
  const sinks = [...own];
  const emit: Emit = (event) => {
    for (const sink of sinks) sink.emit(event);
  };
  // Loaded only here, since every run pays for what start-up loads.
  const notifier = config.notify?.length
    ? new (await import("./notifier.ts")).Notifier(config, connection, emit, post)
    : undefined;
  if (notifier) sinks.push(notifier);
  return {
    emit,
    beforeWrite: async (...write) => notifier?.beforeWrite(...write),
    owesCommand: async (...question) => notifier?.owesCommand(...question) ?? false,
    takeOverFrom: async (earlier) => notifier?.takeOverFrom(earlier),
    hasFailed: () => notifier?.hasFailed ?? false,
    async drain() {
      // The log is first in the list and must be drained last, since the others may still have something to report.
      for (const sink of sinks.toReversed()) await sink.drain?.();
    },
  };
}
