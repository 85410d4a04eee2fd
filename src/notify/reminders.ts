// A problem is sent when it begins, and at steps while it lasts. The outbox remembers what each receiver has had.
import type { NoticeEvent } from "../config/notify.ts";
import { groupBy } from "../model/group.ts";
import { DAY } from "../model/text.ts";
import { type Event, eventId } from "../report/event.ts";
import { problemRecord } from "../report/log-record.ts";
import type { Problem } from "../report/problem.ts";
import { dataOf, idOf } from "./notice.ts";
import { type Reminder, reminderKey } from "./outbox/document.ts";
import type { NotificationQueue } from "./queue.ts";
import type { Sender } from "./sender.ts";

const DAYS_LEFT_STEPS = [14, 7, 3, 1, 0.25, 0];
const DAYS_OLD_STEPS = [1, 3];
/** A lasting problem is sent at least weekly, so an older reminder is of a sync or receiver that is gone. */
const FORGOTTEN_AFTER_MS = 35 * DAY;
const CLOCK_SKEW_MS = 3_600_000;
/** What a reminder takes in a compressed outbox, with as much again left for writes. */
const REMINDER_BYTES = 100;

const EVENTS: Partial<Record<Problem["code"], NoticeEvent>> = {
  expiring: "expiring",
  expired: "expiring",
  not_served: "not_served",
  revoked: "refused",
  key_denied: "refused",
};

export type Checked = Extract<Event, { type: "problems" }>;

const eventOf = ({ type, code }: Problem): NoticeEvent | undefined => (type === "refused" ? type : EVENTS[code]);

interface Parts {
  queue: NotificationQueue;
  senders: Sender[];
  /** What the outbox can store, if there is one. */
  maxBytes?: number;
}

/** Queues what is due after these checks, and forgets the problems that have ended. Gives the number with no room. */
export function remind(checks: Checked[], { queue, senders, maxBytes }: Parts, now: number): number {
  const stored = [...queue.entries].filter((pair): pair is [string, Reminder] => pair[1].kind === "reminder");
  for (const [key, { at }] of stored) if (now - at > FORGOTTEN_AFTER_MS) queue.delete(key);
  const bySync = groupBy(stored, ([, { sync }]) => [sync]);
  const room = (maxBytes ?? Number.POSITIVE_INFINITY) / REMINDER_BYTES;
  let count = stored.length;

  for (const { check, sync, problems, isComplete } of checks) {
    const current = new Set<string>();
    for (const problem of problems) {
      const event = eventOf(problem);
      for (const sender of event ? senders.filter((one) => one.wants({ event, sync })) : []) {
        const key = reminderKey(idOf(eventId(problem), sender.key).slice(0, 16));
        current.add(key);
        if (queue.get(key) || ++count <= room) queueIfDue({ problem, check, key, sender, queue, now });
      }
    }
    for (const [key, reminder] of isComplete ? (bySync.get(sync) ?? []) : []) {
      if (reminder.check === check && !current.has(key)) queue.delete(key);
    }
  }
  return Math.max(Math.ceil(count - room), 0);
}

interface Candidate {
  problem: Problem;
  check: string;
  key: string;
  sender: Sender;
  queue: NotificationQueue;
  now: number;
}

function queueIfDue({ problem, check, key, sender, queue, now }: Candidate): void {
  const last = queue.get<Reminder>(key);
  if (last && last.at > now + CLOCK_SKEW_MS) {
    // The clock has stepped back. The steps go on from here.
    queue.set(key, { ...last, since: last.since - (last.at - now), at: now });
    return;
  }
  const since = last?.since ?? problem.since ?? now;
  const step = stepOf(problem, since, now);
  if (last && step <= stepOf(problem, since, last.at)) return;
  // A refusal that comes back is another event, while a certificate ends only once.
  const id = idOf(eventId(problem), step, problem.certificate ? 0 : since);
  const data = dataOf(problemRecord({ ...problem, since: last?.since }), eventOf(problem) as NoticeEvent);
  const entry: Reminder = { kind: "reminder", sync: problem.sync ?? "", check, since, at: now };
  sender.add({ notice: { id, at: now, data }, reminder: { key, entry } });
}

/** A number that grows each time that the problem is worth sending again. */
function stepOf(problem: Problem, since: number, time: number): number {
  if (eventOf(problem) === "expiring" && problem.certificate) {
    const daysLeft = (problem.certificate.notAfter - time) / DAY;
    return DAYS_LEFT_STEPS.filter((days) => daysLeft <= days).length + Math.max(Math.floor(-daysLeft / 7), 0);
  }
  const daysOld = (time - since) / DAY;
  return DAYS_OLD_STEPS.filter((days) => daysOld >= days).length + Math.floor(daysOld / 7);
}
