// https://www.runatlantis.io/docs/api-endpoints
import type { OptionsOf } from "../../config/notify.ts";
import { joinUrl } from "../../stores/transport/http.ts";
import { call, check } from "../http.ts";
import { logStart, type Receiver, type ReceiverContext, Undelivered } from "../receiver.ts";

/** Atlantis answers 500 with each project's result when it did plan, and a plan had errors. */
const PLAN_FAILED = /"ProjectResults"\s*:\s*\[\s*\{|"plan had errors"/;
/** Mistakes in the set-up, which Atlantis can report with the status of an outage. */
const MISTAKES = new Map([
  [/API is disabled/, "its API is disabled. Start Atlantis with `--api-secret`."],
  [/API base[ _]branch|from base_branch/, "`ref` is on no such branch. Set `baseBranch` to the branch that has it."],
]);
const FIXES = {
  400: "Check `repository`, `vcs` and `ref`.",
  401: "Its `token` must be Atlantis's `--api-secret`.",
  403: "Add `repository` to Atlantis's `--repo-allowlist`.",
};

export const atlantis = (options: OptionsOf<"atlantis">, context: ReceiverContext): Receiver => ({
  takes: "pass",
  async deliver(notices, signal) {
    const { repository, ref, baseBranch, vcs, projects } = options;
    const paths = options.paths ?? (projects ? undefined : [{ directory: ".", workspace: "default" }]);
    const body = JSON.stringify({
      Repository: repository,
      Ref: ref,
      base_branch: baseBranch,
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
    for (const [sign, fix] of MISTAKES) {
      if (answer.status >= 400 && sign.test(answer.text)) throw new Undelivered(fix, { isRejected: true });
    }
    check(answer, context.clock.now(), FIXES);
    logStart(context, "atlantis", `a plan of ${repository}`, notices);
  },
});
