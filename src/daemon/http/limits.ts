// What callers with no token can make the server keep in memory.
import type { EventEmitter } from "node:events";
import type { IncomingMessage } from "node:http";
import { MIB } from "../../model/limits.ts";

/** The largest batch that Event Grid sends. */
const MOST_BODY_BYTES = MIB;
const SMALL_BODY_BYTES = 16_384;
const MOST_CHUNKS = 64;

export const REQUEST_TIMEOUT_MS = 3000;
export const MOST_CONNECTIONS = 1024;
export const MOST_SCRAPES = 8;
/** Bodies that are not small, and whose signature is still to be checked. */
export const MOST_UNVERIFIED_BODIES = 16;

type Closable = EventEmitter & { destroy(): void };

/** Past its limit it closes the oldest member. Refusing the newest would let idle clients lock out probes and jobs. */
export class OpenLimit {
  readonly #most: number;
  readonly #open = new Set<Closable>();

  constructor(most: number) {
    this.#most = most;
  }

  add(member: Closable): void {
    if (this.#open.has(member)) return;
    this.#open.add(member);
    member.once("close", () => this.#open.delete(member));
    const [oldest] = this.#open;
    if (!oldest || this.#open.size <= this.#most) return;
    this.#open.delete(oldest);
    oldest.destroy();
  }

  /** For a member that has proved who it is. */
  exempt(member: Closable): void {
    this.#open.delete(member);
  }
}

export class BodyTooLarge extends Error {}

/** Throws as soon as the body is known to be too large. One that is not small counts towards `limit`. */
export async function readBody(request: IncomingMessage, limit?: OpenLimit): Promise<Buffer> {
  if (Number(request.headers["content-length"]) > MOST_BODY_BYTES) throw new BodyTooLarge();
  const chunks: Buffer[] = [];
  let size = 0;
  for await (const chunk of request.iterator({ destroyOnReturn: false })) {
    size += chunk.length;
    if (size > MOST_BODY_BYTES) throw new BodyTooLarge();
    if (size > SMALL_BODY_BYTES) limit?.add(request);
    chunks.push(chunk);
    // Each chunk costs memory of its own, however few bytes it has.
    if (chunks.length > MOST_CHUNKS) chunks.push(Buffer.concat(chunks.splice(0)));
  }
  return Buffer.concat(chunks);
}
