// `notify` as one object, with no outbox. Its requests are a public contract.
import { randomUUID } from "node:crypto";
import type { Sink } from "../report/event.ts";
import { changeRecord, problemRecord } from "../report/log-record.ts";
import { Courier } from "./courier.ts";
import { Ending, PATIENCE_MS } from "./ending.ts";
import { call, isSuccess } from "./http.ts";
import { dataOf, type Notice, type NoticeData } from "./notice.ts";
import { DROPPED, type ReceiverContext, Undelivered } from "./receiver.ts";
import { signedRequest } from "./signed-request.ts";

const TIMEOUT_MS = 10_000;
const MOST_WAITING = 100_000;
/** What Node's `fetch` sends. A firewall's rules may rest on them. */
const FETCH_HEADERS = {
  accept: "*/*",
  "accept-language": "*",
  "sec-fetch-mode": "cors",
  "user-agent": "node",
  "accept-encoding": "gzip, deflate",
};

/** Tells one receiver of writes and new refusals. */
export function openSingleWebhook(options: { url: string; secret: string }, context: ReceiverContext): Sink {
  const { clock, emit } = context;
  const warn = (message: string, sync?: string) => emit({ type: "warning", code: "notify_failed", message, sync });
  const complain = ({ event, secret, sync }: NoticeData, cause: string) =>
    warn(`the notification "${event}" for ${secret} was not delivered: ${cause} ${DROPPED}`, sync);
  let undelivered = 0;

  async function deliver([notice]: Notice[], signal: AbortSignal): Promise<void> {
    const request = await signedRequest(notice as Notice, options, context);
    const answer = await call(context, { ...request, headers: { ...request.headers, ...FETCH_HEADERS } }, signal);
    if (isSuccess(answer)) return;
    throw new Undelivered(`the receiver answered ${answer.status}. Check \`notify.url\` and the secret.`);
  }
  const courier = new Courier({
    clock,
    receiver: { takes: "notice", concurrency: 4, deliver },
    timeoutMs: TIMEOUT_MS,
    onTaken: () => undelivered--,
    onFailed([notice], error) {
      undelivered--;
      complain((notice as Notice).data, error.message);
    },
  });
  const ending = new Ending(clock, () => courier.stop());

  function send(data: NoticeData): void {
    if (undelivered >= MOST_WAITING) {
      complain(data, "too many are waiting. Check the receiver.");
      return;
    }
    undelivered++;
    courier.add([{ id: randomUUID(), at: clock.now(), data }]);
  }

  return {
    emit(event) {
      ending.note(event);
      // Not at `written`: a Terraform run that this starts must find every destination of the sync written.
      if (event.type === "finished") {
        for (const write of event.writes) send(dataOf(changeRecord(write), "written"));
      }
      // A single pass cannot tell a new refusal from a standing one, and so sends none.
      if (event.type === "refused" && event.isNew) send(dataOf(problemRecord(event), "refused"));
    },
    async drain() {
      await ending.waitFor(courier.drain(PATIENCE_MS));
      if (undelivered) warn(`${undelivered} notifications were still undelivered at exit. Check the receiver.`);
    },
  };
}
