// https://docs.github.com/rest/actions/workflows#create-a-workflow-dispatch-event
import type { IncomingHttpHeaders } from "node:http";
import type { OptionsOf } from "../../config/notify.ts";
import { joinUrl } from "../../stores/transport/http.ts";
import { call, check, retryAfter, throttled } from "../http.ts";
import { logStart, type Receiver, type ReceiverContext } from "../receiver.ts";

const UNSTATED_WAIT_MS = 60_000;
const FIXES = {
  401: "Its `token` is wrong or has expired.",
  403: "Give `token` write permission on the repository's Actions.",
  404: "Check `repository` and `workflow`, that the file is on the default branch, and that `token` can see it.",
  422: "Check `ref`, and that the workflow is enabled, has `workflow_dispatch`, and declares each of `inputs`.",
};

export const github = (options: OptionsOf<"github">, context: ReceiverContext): Receiver => ({
  takes: "pass",
  async deliver(notices, signal) {
    const { repository, workflow, ref, inputs } = options;
    const url = joinUrl(
      options.url,
      `repos/${repository}/actions/workflows/${encodeURIComponent(workflow)}/dispatches`,
    );
    const headers = {
      authorization: `Bearer ${await context.resolve(options.token)}`,
      accept: "application/vnd.github+json",
      "x-github-api-version": "2022-11-28",
    };
    const answer = await call(context, { url, headers, body: JSON.stringify({ ref, inputs }) }, signal);
    const now = context.clock.now();
    // GitHub answers 403 both for a rate limit and for a missing permission.
    const waitMs = statedWait(answer.headers, now);
    const isLimit = waitMs !== undefined || /rate limit/i.test(answer.text);
    if (answer.status === 429 || (answer.status === 403 && isLimit)) {
      throw throttled(answer.status, waitMs ?? UNSTATED_WAIT_MS);
    }
    check(answer, now, FIXES);
    logStart(context, "github", `workflow ${workflow} of ${repository}`, notices);
  },
});

function statedWait(headers: IncomingHttpHeaders, now: number): number | undefined {
  const resetsAt = Number(headers["x-ratelimit-reset"]) * 1000;
  const isUsedUp = headers["x-ratelimit-remaining"] === "0" && resetsAt > 0;
  return retryAfter(headers, now) ?? (isUsedUp ? resetsAt - now : undefined);
}
