import type { ReceiverOptions } from "../config/notify.ts";
import { StoreError } from "../model/errors.ts";
import type { Emit } from "../report/event.ts";
import type { Reply } from "../stores/transport/http.ts";
import type { Clock } from "../system/clock.ts";
import { describeWrites, idOf, type Notice } from "./notice.ts";

/** Names a receiver in the outbox. It changes with any of its options. */
export const receiverKey = (options: ReceiverOptions): string => `${options.type}-${idOf(options).slice(0, 8)}`;
export const receiverName = ({ type }: ReceiverOptions, index: number): string => `notify[${index}] (${type})`;

/** Who gets what is owed to `key`: that receiver or, once its options have been edited, those of its type. */
export function receiversOf<One extends { key: string; options: ReceiverOptions }>(all: One[], key: string): One[] {
  const same = all.filter((one) => one.key === key);
  return same.length ? same : all.filter(({ options }) => key.startsWith(`${options.type}-`));
}

export interface Request {
  url: string;
  headers: Record<string, string>;
  body: string;
}

/** One POST. It rejects when no answer came. */
export type Post = (request: Request, signal: AbortSignal) => Promise<Omit<Reply, "bytes">>;

export interface ReceiverContext {
  clock: Clock;
  post: Post;
  emit: Emit;
  /** The config's folder. */
  folder: string;
  /** The value of one of the config's references; any other text is its own value. */
  resolve(text: string): Promise<string>;
}

/** Something that is notified: a chat channel, a pipeline, a program. */
export interface Receiver {
  /** One call takes a single notice, the writes of one sync, or all that a pass wrote. */
  takes: "notice" | "sync" | "pass";
  /** People read it, so a repair that changed no meaning is left out. */
  isChat?: boolean;
  /** How many calls may be under way; one by default. */
  concurrency?: number;
  /** The least time from one call to the next. */
  spacingMs?: number;
  /** For a receiver that takes several syncs in one call when many are waiting: whether these would fit. */
  fits?(notices: Notice[]): boolean;
  /** Resolves once the receiver has taken them, and ends soon after `signal` aborts. */
  deliver(notices: Notice[], signal: AbortSignal): Promise<void>;
}

interface Details {
  /** The receiver works, and turned this call down. Other calls need not wait, and this one is retried slowly. */
  isRejected?: boolean;
  /** How long the receiver asked us to wait. */
  retryAfterMs?: number;
  /** What a command printed. It is logged, and never stored. */
  output?: string;
}

/** A call that failed. Any other error counts as an outage of the receiver. */
export class Undelivered extends StoreError {
  readonly details: Details;

  constructor(message: string, details: Details = {}) {
    super(message);
    this.details = details;
  }
}

export function logStart({ emit }: ReceiverContext, receiver: string, what: string, notices: Notice[]): void {
  emit({ type: "notified", receiver, message: `started ${what} for ${describeWrites(notices)}.` });
}
