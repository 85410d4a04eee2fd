// https://docs.gitlab.com/api/pipeline_triggers/#trigger-a-pipeline-with-a-token
import type { OptionsOf } from "../../config/notify.ts";
import { joinUrl } from "../../stores/transport/http.ts";
import { call, check } from "../http.ts";
import { logStart, type Receiver, type ReceiverContext } from "../receiver.ts";

const FIXES = {
  400: "Check `ref`, that the pipeline has a job for triggers, and that the token's owner may set `variables`.",
  401: "Its `token` is wrong or has expired.",
  403: "The owner of `token` may not run a pipeline on `ref`.",
  404: "Check `project`, and that `token` is one of its pipeline trigger tokens.",
};

export const gitlab = (options: OptionsOf<"gitlab">, context: ReceiverContext): Receiver => ({
  takes: "pass",
  async deliver(notices, signal) {
    const { project, ref, variables } = options;
    const url = joinUrl(options.url, `api/v4/projects/${encodeURIComponent(project)}/trigger/pipeline`);
    // In the body, since proxies log a query.
    const body = JSON.stringify({ token: await context.resolve(options.token), ref, variables });
    check(await call(context, { url, headers: {}, body }, signal), context.clock.now(), FIXES);
    logStart(context, "gitlab", `a pipeline of project ${project}`, notices);
  },
});
