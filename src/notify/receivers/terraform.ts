// https://developer.hashicorp.com/terraform/cloud-docs/api-docs/run
import type { OptionsOf } from "../../config/notify.ts";
import { joinUrl } from "../../stores/transport/http.ts";
import { call, check, retryAfter, throttled } from "../http.ts";
import { describeWrites } from "../notice.ts";
import { logStart, type Receiver, type ReceiverContext } from "../receiver.ts";

const FIXES = {
  401: "Its `token` is wrong or has expired.",
  404: "Check `workspace`, and that `token` is of a user or team that may queue plans there.",
  422: "The workspace cannot run. Give it a configuration, by a first run or a repository.",
};

export const terraform = (options: OptionsOf<"terraform">, context: ReceiverContext): Receiver => ({
  takes: "pass",
  async deliver(notices, signal) {
    const { url, workspace, autoApply } = options;
    const data = {
      type: "runs",
      attributes: { message: `certcanon made ${describeWrites(notices)}`, "auto-apply": autoApply },
      relationships: { workspace: { data: { type: "workspaces", id: workspace } } },
    };
    const headers = {
      authorization: `Bearer ${await context.resolve(options.token)}`,
      "content-type": "application/vnd.api+json",
    };
    const request = { url: joinUrl(url, "api/v2/runs"), headers, body: JSON.stringify({ data }) };
    const answer = await call(context, request, signal);
    const now = context.clock.now();
    if (answer.status === 429) {
      // This header contains the seconds that are left, with a fraction.
      const resetMs = Number(answer.headers["x-ratelimit-reset"]) * 1000 || undefined;
      throw throttled(429, retryAfter(answer.headers, now) ?? resetMs);
    }
    check(answer, now, FIXES);
    logStart(context, "terraform", `a run of ${workspace}`, notices);
  },
});
