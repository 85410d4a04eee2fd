// https://www.runatlantis.io/docs/api-endpoints
import type { OptionsOf } from "../../config/notify.ts";
import { joinUrl } from "../../stores/transport/http.ts";
import { call, check } from "../http.ts";
import { logStart } from "../pipeline.ts";
import type { Receiver, ReceiverContext } from "../receiver.ts";

/** Atlantis answers 500 with each project's result when it did plan, and a plan had errors. */
const PLAN_FAILED = /"ProjectResults"\s*:\s*\[\s*\{|"plan had errors"/;
const CURES = {
  400: "Start Atlantis with `--api-secret`, and check `repository` and `vcs`.",
  401: "Its `token` must be Atlantis's `--api-secret`.",
  403: "Add `repository` to Atlantis's `--repo-allowlist`.",
};

export const atlantis = (options: OptionsOf<"atlantis">, context: ReceiverContext): Receiver => ({
  takes: "pass",
  async deliver(notices, signal) {
    const { repository, ref, vcs, projects } = options;
    const paths = options.paths ?? (projects ? undefined : [{ directory: ".", workspace: "default" }]);
    const body = JSON.stringify({
      Repository: repository,
      Ref: ref,
      Type: vcs,
      Projects: projects,
      Paths: paths?.map(({ directory, workspace }) => ({ Directory: directory, Workspace: workspace })),
    });
    const headers = { "x-atlantis-token": await context.resolve(options.token) };
    const answer = await call(context, { url: joinUrl(options.url, "api/plan"), headers, body }, signal);
    if (answer.status === 500 && PLAN_FAILED.test(answer.text)) {
      const message = `Atlantis planned ${repository}, and the plan had errors. See its log.`;
      context.emit({ type: "warning", code: "notify_failed", message });
      return;
    }
    check(answer, context.clock.now(), CURES);
    logStart(context, "atlantis", `a plan of ${repository}`, notices);
  },
});
