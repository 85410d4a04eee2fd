import type { Config } from "../config/config.ts";
import type { Emit, Sink } from "../report/event.ts";
import type { Connection } from "../sync/connect.ts";
import type { Post } from "./receiver.ts";

export interface SinkContext {
  config: Config;
  connection: Connection;
  /** For the sink's own problems. */
  emit: Emit;
  /** Replaces the network, for tests and simulations. */
  post?: Post;
}

/** The sinks that a config can ask for. Each is loaded only then. The log and the metrics belong to the command. */
const SINKS: ((context: SinkContext) => Promise<Sink | undefined>)[] = [
  async (context) => context.config.notify && (await import("./open.ts")).openNotifier(context),
];

/** Gives one sink that hands every event to the command's own sinks and then to the config's. */
export async function openSinks(
  config: Config,
  connection: Connection,
  own: Sink[],
  post?: Post,
): Promise<Required<Sink>> {
  const sinks = [...own];
  const emit: Emit = (event) => {
    for (const sink of sinks) sink.emit(event);
  };
  for (const open of SINKS) {
    const sink = await open({ config, connection, emit, post });
    if (sink) sinks.push(sink);
  }
  async function drain(): Promise<void> {
    // The log is first in the list and must be drained last, since the others may still have something to report.
    for (const sink of sinks.toReversed()) await sink.drain?.();
  }
  const beforeWrite: Required<Sink>["beforeWrite"] = async (...write) => {
    await Promise.all(sinks.map((sink) => sink.beforeWrite?.(...write)));
  };
  return { emit, beforeWrite, drain };
}
