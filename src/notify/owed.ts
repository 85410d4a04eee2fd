import type { Config } from "../config/config.ts";
import { type OutboxPlace, placesOf } from "../config/outbox.ts";
import { toFault } from "../model/fault.ts";
import type { Problem } from "../report/problem.ts";
import type { Engine } from "../sync/engine.ts";
import type { RunResult } from "../sync/result.ts";
import { isOfWrite } from "./notice.ts";
import type { Entry } from "./outbox/document.ts";
import { Owner } from "./outbox/owner.ts";
import { describeFailure } from "./outbox/spare-places.ts";
import { OutboxStorage } from "./outbox/storage.ts";
import { receiverKey, receiverName, receiversOf } from "./receiver.ts";

export const owedProblem = (sync: string, receiver: string, failure: string): Problem => ({
  type: "warning",
  code: "delivery_owed",
  sync: sync || undefined,
  receiver,
  message: `${receiver} is still owed a notification: ${failure} The log has the details, such as what a command printed, under \`notify_failed\`. Once that is fixed, the next pass sends it.`,
});

/** For `status`: the outbox's entries, and as `problems` those that have failed. It only reads. */
export async function readOwed(config: Config, outbox: OutboxPlace, engine: Pick<Engine, "open" | "clock">) {
  const { notify = [] } = config;
  const owner = new Owner(config);
  const places = placesOf(outbox);
  const reads = await Promise.allSettled(places.map((place) => new OutboxStorage(place, engine).read()));
  const entries = reads.flatMap((read) =>
    read.status === "fulfilled" ? [...owner.entriesIn(read.value).values()] : [],
  );
  const failures: Problem[] = [];
  if (reads[0]?.status === "rejected") {
    const spare = places.find((_, index) => reads[index]?.status === "fulfilled");
    const message = describeFailure(outbox, toFault(reads[0].reason).message, spare);
    failures.push({ type: "failed", code: "store_error", message });
  }
  const owed = entries.filter((entry) => entry.kind === "delivery" || entry.kind === "backlog");
  const receivers = notify.map((options) => ({ options, key: receiverKey(options) }));
  const problems = receivers.flatMap((one, index) => {
    const own = owed.filter(({ receiver }) => receiversOf(receivers, receiver).includes(one));
    // When a receiver is down, only its first deliveries are tried.
    const firstFailure = own.find(({ failure }) => failure)?.failure;
    const bySync = new Map<string, string>();
    for (const entry of firstFailure ? own : []) {
      const syncs = entry.kind === "backlog" ? entry.syncs : [entry.notice.data.sync ?? ""];
      for (const sync of syncs) bySync.set(sync, entry.failure ?? bySync.get(sync) ?? (firstFailure as string));
    }
    return [...bySync].map(([sync, failure]) => owedProblem(sync, receiverName(one.options, index), failure));
  });
  return { entries, problems: [...failures, ...problems] };
}

/** How many of these syncs have a write that is not announced yet. After a kill, only an intent shows that. */
export function countUnannounced(entries: Entry[], results: RunResult[]): number {
  const outcomes = new Map(results.flatMap(({ destinations }) => destinations.map((one) => [one.secret, one])));
  const syncs = entries.flatMap((entry) => {
    // That is one of the problems.
    if ("failure" in entry && entry.failure) return [];
    if (entry.kind === "backlog") return entry.syncs;
    if (entry.kind === "delivery") return isOfWrite(entry.notice) ? [entry.notice.data.sync] : [];
    if (entry.kind !== "intent") return [];
    const found = outcomes.get(entry.data.secret ?? "");
    const wasMade =
      found?.version !== undefined && (entry.mark ? found.outcome === "unchanged" : found.version !== entry.base);
    return wasMade ? [entry.data.sync] : [];
  });
  const owed = new Set(syncs);
  return results.filter(({ sync }) => owed.has(sync)).length;
}
