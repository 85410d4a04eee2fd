import { StoreError } from "../model/errors.ts";
import type { Emit } from "../report/event.ts";
import type { Reply } from "../stores/transport/http.ts";
import type { Clock } from "../system/clock.ts";
import type { Notice } from "./notice.ts";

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

/** Something that is told of writes: a chat channel, a pipeline, a program. */
export interface Receiver {
  /** One delivery takes a single notice, those of one sync, or all that a pass wrote. */
  takes: "notice" | "sync" | "pass";
  /** It must not hear of a write while another destination of the sync is refused or failed. */
  needsWholeSync?: boolean;
  /** How many deliveries may be under way; one by default. */
  concurrency?: number;
  /** The least time from one delivery to the next. */
  spacingMs?: number;
  /** When `from` deliveries or more are waiting, up to `most` go as one. */
  joins?: { from: number; most: number };
  /** Resolves once the receiver has taken them, and ends soon after `signal` aborts. */
  deliver(notices: Notice[], signal: AbortSignal): Promise<void>;
}

/** Ends the warning about a notification that is given up. */
export const DROPPED = "It will not be tried again. An `outbox` would keep it for the next pass.";

/** A delivery that was not taken. Any other error is tried again as well. */
export class Undelivered extends StoreError {
  /** The same request would get the same answer until somebody changes something. */
  readonly isFinal: boolean;
  /** How long the receiver asked us to wait. */
  readonly retryAfterMs?: number;

  constructor(message: string, { isFinal = false, retryAfterMs }: { isFinal?: boolean; retryAfterMs?: number } = {}) {
    super(message);
    this.isFinal = isFinal;
    this.retryAfterMs = retryAfterMs;
  }
}
