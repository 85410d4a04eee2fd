// https://www.standardwebhooks.com
import type { OptionsOf } from "../../config/notify.ts";
import { printable } from "../../model/text.ts";
import { standardSignature } from "../../model/webhook-signature.ts";
import { call, check } from "../http.ts";
import { chatText, escapeMarkup, type Notice } from "../notice.ts";
import { type Receiver, type ReceiverContext, Undelivered } from "../receiver.ts";

const FIXES = { 401: "Check its `secret` and `headers`.", 403: "Check its `secret` and `headers`." };

export const webhook = (options: OptionsOf<"webhook">, context: ReceiverContext): Receiver => ({
  takes: "notice",
  // In a large pass the requests go in bursts, which costs both ends less than one after each write.
  concurrency: 32,
  spacingMs: 15,
  async deliver(notices, signal) {
    const { resolve, clock } = context;
    const notice = notices[0] as Notice;
    const body = bodyOf(notice);
    const id = `msg_${notice.id}`;
    const timestamp = `${Math.floor(clock.now() / 1000)}`;
    const signature = standardSignature(await resolve(options.secret), id, timestamp, Buffer.from(body));
    if (!signature) throw new Undelivered(`${options.secret} must be whsec_ and base64.`, { isRejected: true });
    const headers: Record<string, string> = {
      "content-type": "application/json",
      "webhook-id": id,
      "webhook-timestamp": timestamp,
      "webhook-signature": signature,
    };
    for (const [name, value] of Object.entries(options.headers)) headers[name.toLowerCase()] = await resolve(value);
    check(await call(context, { url: await resolve(options.url), headers, body }, signal), clock.now(), FIXES);
  },
});

function bodyOf(notice: Notice): string {
  const { at, data } = notice;
  const heading = `certcanon ${data.event}${data.sync === undefined ? "" : `, ${printable(data.sync)}`}`;
  const text = escapeMarkup(`${heading}: ${chatText(notice)}`);
  return JSON.stringify({ type: `certcanon.${data.event}`, timestamp: new Date(at).toISOString(), text, data });
}
