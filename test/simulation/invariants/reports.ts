// What the log, the metrics and the webhooks' replies say.
import { destinationNamed, hasVersion } from "../history.ts";
import { CONFIDENTIAL } from "../material.ts";
import { partsOf } from "../scenarios/destinations.ts";
import { ageOf } from "../scenarios/in-place.ts";

/** A job's last delivery may be a bad one that no run has seen yet. The first pass then has to refuse it. */
function refusesBadDelivery(history, line) {
  const destination = destinationNamed(history, line);
  if (line.event !== "refused" || line.step > history.idleFrom || !destination?.hasJob) return false;
  const { value } = history.stored.get(destination).findLast(({ by }) => !by);
  return ageOf(destination, value) !== ageOf(destination, history.settled.get(destination));
}

export const REPORTS = {
  "no error is logged without a fault, and none is a bug": (history) =>
    history.lines
      .filter(
        (line) =>
          line.code === "internal_error" ||
          (line.level === "error" && line.step > history.calmFrom && !refusesBadDelivery(history, line)),
      )
      .map(({ step, msg }) => `step ${step}, ${msg}`),

  "a `written` line names a version that was current and contained that leaf": ({ lines, stored, scenario }) =>
    lines
      .filter(({ event, secret }) => event === "written" && !secret.startsWith("acm:"))
      .filter(({ secret, sync, version, id, sha256, step }) => {
        const destination = destinationNamed({ scenario }, { secret, sync });
        const states = stored.get(destination);
        const age = scenario.leaves?.findIndex((leaf) => leaf.sha256 === sha256);
        // The history counts the imports into a certificate service, and does not know its names for them.
        const isNamed = (state) => id !== undefined || hasVersion(destination, state, version);
        const hasLeaf = ({ value }) =>
          !sha256 || partsOf(destination, value).every((part) => scenario.renewalsOf(part).includes(age));
        return !states.some((state) => isNamed(state) && state.step <= step && hasLeaf(state));
      })
      .map(({ step, msg }) => `step ${step}, ${msg}`),

  "no key or password is in a log line, metric, reply, notification or outbox": ({
    lines,
    metrics,
    replies,
    notices,
    outboxes,
  }) => {
    const logged = lines.map(({ by, ...line }) => line);
    const said =
      metrics +
      JSON.stringify([
        logged,
        replies.map(({ body }) => body),
        notices.map(({ data }) => data),
        outboxes.map(({ text }) => text),
      ]);
    return CONFIDENTIAL.filter((piece) => said.includes(piece));
  },
};
