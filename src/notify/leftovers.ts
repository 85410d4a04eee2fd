// Makes deliveries of what other processes, earlier configs and a full outbox have left in the queue.
import { DAY } from "../model/text.ts";
import type { RunResult } from "../sync/result.ts";
import { syncNotice } from "./notice.ts";
import { summary } from "./outbox/fit.ts";
import type { NotificationQueue } from "./queue.ts";
import { type Sender, sendersOf } from "./sender.ts";

export function takeOverLeftovers(queue: NotificationQueue, senders: Sender[], now: number): void {
  for (const key of queue.claimLeftovers()) {
    const entry = queue.get(key);
    if (entry?.kind === "backlog") {
      const { receiver, syncs, failure, isUnconfirmed } = entry;
      for (const sync of syncs) {
        const notice = sync ? syncNotice(key, sync, now) : summary(key, receiver, 1, now).notice;
        for (const sender of sendersOf(senders, receiver, notice.data)) sender.add({ notice, failure, isUnconfirmed });
      }
      queue.delete(key);
    } else if (entry?.kind === "delivery" && !senders.some((sender) => sender.key === entry.receiver)) {
      const takers = sendersOf(senders, entry.receiver, entry.notice.data);
      for (const sender of takers) sender.add({ ...entry, failure: undefined });
      // During a rollout, another replica may have a receiver that this config lacks.
      if (takers.length || Math.abs(now - entry.notice.at) > DAY) queue.delete(key);
    }
  }
}

/** A command needs a sync's name, so it runs for each in place of a summary. */
export function nameSummaries(senders: Sender[], results: RunResult[], now: number): void {
  for (const sender of senders.filter(({ isCommand }) => isCommand)) {
    for (const delivery of sender.deliveriesOf("")) {
      const wanted = results.filter(
        ({ sync, destinations }) => destinations.length && sender.wants({ event: "written", sync }),
      );
      if (wanted.length) sender.remove(delivery);
      for (const { sync } of wanted) sender.add({ ...delivery, notice: syncNotice(delivery.notice.id, sync, now) });
    }
  }
}
