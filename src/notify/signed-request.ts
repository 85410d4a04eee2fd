import { printable } from "../model/text.ts";
import { standardSignature } from "../model/webhook-signature.ts";
import type { Notice } from "./notice.ts";
import { type ReceiverContext, type Request, Undelivered } from "./receiver.ts";

/** Chat services take text as markup, in which these three start mentions and links. */
export const escapeMarkup = (text: string): string =>
  text.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");

/** A notice as one line of text. */
const lineOf = ({ data: { event, sync, msg } }: Notice): string =>
  printable(`certcanon ${event}${sync === undefined ? "" : `, ${sync}`}: ${msg}`);

/** A notice as a Standard Webhook. */
export async function signedRequest(
  notice: Notice,
  { url, secret }: { url: string; secret: string },
  { resolve, clock }: ReceiverContext,
): Promise<Request> {
  const { at, data } = notice;
  const body = JSON.stringify({
    type: `certcanon.${data.event}`,
    timestamp: new Date(at).toISOString(),
    text: escapeMarkup(lineOf(notice)),
    data,
  });
  const id = `msg_${notice.id}`;
  const timestamp = `${Math.floor(clock.now() / 1000)}`;
  const signature = standardSignature(await resolve(secret), id, timestamp, Buffer.from(body));
  if (!signature) throw new Undelivered(`${secret} must be whsec_ and base64.`, { isFinal: true });
  const headers = {
    "content-type": "application/json",
    "webhook-id": id,
    "webhook-timestamp": timestamp,
    "webhook-signature": signature,
  };
  return { url: await resolve(url), headers, body };
}
