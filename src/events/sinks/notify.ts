import { randomUUID } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import PQueue from "p-queue";
import { type Config, isUrl } from "../../config/config.ts";
import { errorCode, StoreError } from "../../model/errors.ts";
import { printable } from "../../model/text.ts";
import { standardSignature } from "../../model/webhook-signature.ts";
import { toFault } from "../../sync/result.ts";
import type { Emit, Event, Sink } from "../event.ts";
import { changeRecord, type LogRecord, problemRecord } from "../log-record.ts";

const RETRY_PAUSES_MS = [500, 2000, 8000];
const TIMEOUT_MS = 10_000;
const MOST_WAITING = 10_000;
const DRAIN_MS = 5000;

type Options = NonNullable<Config["notify"]>;
type Token = (reference: string) => Promise<string>;

export const openNotifier = (options: Options, context: { connection: { token: Token }; emit: Emit }): Sink =>
  new Notifier(options, context.connection.token, context.emit);

/** Tells a receiver of writes and new refusals, as a signed Standard Webhook. Nothing waits for it. */
class Notifier implements Sink {
  readonly #queue = new PQueue({ concurrency: 4 });
  readonly #options: Options;
  readonly #token: Token;
  readonly #report: Emit;

  constructor(options: Options, token: Token, report: Emit) {
    this.#options = options;
    this.#token = token;
    this.#report = report;
  }

  emit(event: Event): void {
    // Not at `written`: a Terraform run that this starts must find every destination of the sync written.
    if (event.type === "finished") {
      for (const write of event.writes) this.#send(changeRecord(write));
    }
    // A single pass cannot tell a new refusal from a standing one, and so sends none.
    if (event.type === "refused" && event.isNew) this.#send(problemRecord(event));
  }

  /** Sends a log line, which never holds material. */
  #send({ level: _level, event, msg, ...data }: LogRecord): void {
    // Chat services take `text` as markup, in which these three start mentions and links.
    const text = printable(`certcanon ${event}, ${data.sync}: ${msg}`)
      .replaceAll("&", "&amp;")
      .replaceAll("<", "&lt;")
      .replaceAll(">", "&gt;");
    const payload = {
      type: `certcanon.${event}`,
      timestamp: new Date().toISOString(),
      text,
      data: { event, msg, ...data },
    };
    const complain = (cause: string) =>
      this.#complain(`the notification "${event}" for ${data.secret} was not delivered: ${cause}`, data.sync);
    if (this.#queue.size >= MOST_WAITING) complain("too many are waiting. Check the receiver.");
    else
      this.#queue.add(() =>
        this.#deliver(Buffer.from(JSON.stringify(payload))).catch((error) => complain(toFault(error).message)),
      );
  }

  /** Gives what is waiting a few seconds to go out. */
  async drain(): Promise<void> {
    await Promise.race([this.#queue.onIdle(), sleep(DRAIN_MS, undefined, { ref: false })]);
    const left = this.#queue.size + this.#queue.pending;
    if (left) this.#complain(`${left} notifications were still undelivered at exit. Check the receiver.`);
  }

  #complain(message: string, sync?: string): void {
    this.#report({ type: "warning", code: "notify_failed", message, sync });
  }

  async #deliver(body: Buffer): Promise<void> {
    const id = `msg_${randomUUID()}`;
    for (const pause of RETRY_PAUSES_MS) {
      try {
        return await this.#post(id, body);
      } catch {
        await sleep(pause);
      }
    }
    await this.#post(id, body);
  }

  /** The URL is never quoted: a chat channel's is a secret. */
  async #post(id: string, body: Buffer): Promise<void> {
    const { url, secret } = this.#options;
    const timestamp = `${Math.floor(Date.now() / 1000)}`;
    const signature = standardSignature(await this.#token(secret), id, timestamp, body);
    if (!signature) throw new StoreError(`${secret} must be whsec_ and base64.`);
    const response = await fetch(isUrl(url) ? url : await this.#token(url), {
      method: "POST",
      headers: {
        "content-type": "application/json",
        "webhook-id": id,
        "webhook-timestamp": timestamp,
        "webhook-signature": signature,
      },
      body: body.toString(),
      redirect: "manual",
      signal: AbortSignal.timeout(TIMEOUT_MS),
    }).catch((error: Error) => {
      throw new StoreError(
        `the receiver cannot be reached (${errorCode(error.cause) ?? error.name}). Check \`notify.url\`.`,
      );
    });
    await response.body?.cancel();
    if (!response.ok)
      throw new StoreError(`the receiver answered ${response.status}. Check \`notify.url\` and the secret.`);
  }
}
