// What the HTTP receivers share. No message quotes a URL or a reply: a chat channel's URL is a secret.
import type { IncomingHttpHeaders } from "node:http";
import { isUrl } from "../config/notify.ts";
import { errorCode } from "../model/errors.ts";
import { codeWord } from "../stores/transport/failure.ts";
import { sendForStream } from "../stores/transport/http.ts";
import { type Post, type ReceiverContext, type Request, Undelivered } from "./receiver.ts";

const MOST_REPLY_BYTES = 65_536;

type Answer = Awaited<ReturnType<Post>>;

/** Goes through the environment's proxy, and follows no redirect. The status counts, however the reply's body ends. */
export const post: Post = async ({ url, headers, body }, signal) => {
  const response = await sendForStream(url, { method: "POST", headers, signal }, body);
  let text = "";
  response.setEncoding("utf8").on("data", (chunk) => {
    text += chunk;
    if (text.length > MOST_REPLY_BYTES) response.destroy();
  });
  await new Promise((closed) => response.on("error", () => {}).on("close", closed));
  return { status: response.statusCode ?? 0, headers: response.headers, text };
};

/** Gives the answer, whatever its status. */
export async function call(context: ReceiverContext, request: Request, signal: AbortSignal): Promise<Answer> {
  if (!isUrl(request.url)) {
    throw new Undelivered("its `url` leads to something that is no http or https URL. Correct it.", {
      isRejected: true,
    });
  }
  try {
    return await context.post({ ...request, headers: { "user-agent": "certcanon", ...request.headers } }, signal);
  } catch (error) {
    if (signal.aborted) throw new Undelivered("the receiver did not answer in time. Check it and the network.");
    const cause = codeWord(errorCode(error));
    if (cause === "ERR_INVALID_CHAR") {
      throw new Undelivered("its token or a header is not one line of ASCII. Correct it.", { isRejected: true });
    }
    const setting = cause.startsWith("PROXY_") ? "HTTPS_PROXY, HTTP_PROXY and NO_PROXY" : "its `url` and the network";
    throw new Undelivered(`the receiver cannot be reached (${cause}). Check ${setting}.`);
  }
}

const isSuccess = ({ status }: Answer): boolean => status >= 200 && status < 300;

/** Throws unless the receiver took the request. `fixes` says what to do about the statuses that need a person. */
export function check(answer: Answer, now: number, fixes: Record<number, string>): void {
  const { status, headers } = answer;
  if (isSuccess(answer)) return;
  const answered = `the receiver answered ${status}.`;
  if (status === 429) throw throttled(status, retryAfter(headers, now));
  if (status >= 500 || status === 408) {
    throw new Undelivered(`${answered} Check its health.`, { retryAfterMs: retryAfter(headers, now) });
  }
  const usual = status < 400 ? "No redirect is followed: put the new address in `url`." : "Check its options.";
  throw new Undelivered(`${answered} ${fixes[status] ?? usual}`, { isRejected: true });
}

export const throttled = (status: number, retryAfterMs: number | undefined): Undelivered =>
  new Undelivered(`the receiver answered ${status}, as its rate limit is reached. Send it less.`, { retryAfterMs });

/** The header contains seconds or a date. */
export function retryAfter(headers: IncomingHttpHeaders, now: number): number | undefined {
  const value = headers["retry-after"] ?? "";
  const ms = /^\d+(\.\d+)?$/.test(value) ? Number(value) * 1000 : Date.parse(value) - now;
  return Number.isNaN(ms) ? undefined : ms;
}
