import type { OptionsOf } from "../../config/notify.ts";
import { call, check } from "../http.ts";
import { type Notice, summaryOf } from "../notice.ts";
import type { Receiver, ReceiverContext } from "../receiver.ts";
import { signedRequest } from "../signed-request.ts";

const CURES = { 401: "Check its `secret` and `headers`.", 403: "Check its `secret` and `headers`." };

export const webhook = (options: OptionsOf<"webhook">, context: ReceiverContext): Receiver => ({
  takes: "notice",
  concurrency: 4,
  async deliver(notices, signal) {
    const [first] = notices as [Notice];
    const request = await signedRequest(first.data.event === "summary" ? summaryOf(notices) : first, options, context);
    for (const [name, value] of Object.entries(options.headers)) {
      request.headers[name.toLowerCase()] = await context.resolve(value);
    }
    check(await call(context, request, signal), context.clock.now(), CURES);
  },
});
