import type { Config } from "../config/config.ts";
import { placesOf } from "../config/outbox.ts";
import { toFault } from "../model/fault.ts";
import type { Problem } from "../report/problem.ts";
import type { Engine } from "../sync/engine.ts";
import { describeFailure } from "./outbox/outbox.ts";
import { Owner } from "./outbox/owner.ts";
import { OutboxStorage } from "./outbox/storage.ts";
import { receiverKey, receiverName, receiversOf } from "./receiver.ts";

export const owedProblem = (sync: string, receiver: string, failure: string): Problem => ({
  type: "warning",
  code: "delivery_owed",
  sync: sync || undefined,
  receiver,
  message: `${receiver} is still owed a notification: ${failure} The log has the details, such as what a command printed, under \`notify_failed\`. Once that is fixed, the next pass sends it.`,
});

/** For `status`: the notifications that have failed and are still in the outbox. It only reads. */
export async function owedDeliveries(config: Config, engine: Pick<Engine, "open" | "clock">): Promise<Problem[]> {
  const { outbox, notify = [] } = config;
  if (!outbox) return [];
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
  return [...failures, ...problems];
}
