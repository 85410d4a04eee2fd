// What the log, the metrics and the webhooks' replies say.
import { CONFIDENTIAL, RENEWALS, renewalsIn } from "../material.ts";
import { partsOf } from "../scenarios/destinations.ts";
import { labelOf } from "../world.ts";

export const REPORTS = {
  "no error is logged without a fault, and none is a bug": ({ lines, calmFrom }) =>
    lines
      .filter(({ level, step, code }) => code === "internal_error" || (level === "error" && step > calmFrom))
      .map(({ step, msg }) => `step ${step}, ${msg}`),

  "a `written` line names a version that was current and held that leaf": ({ lines, held }) =>
    lines
      .filter(({ event, id }) => event === "written" && id === undefined)
      .filter(({ secret, version, sha256, step }) => {
        const [destination, states] = [...held].find(([destination]) => labelOf(destination) === secret);
        const age = RENEWALS.findIndex((leaf) => leaf.sha256 === sha256);
        const hasLeaf = ({ value }) =>
          !sha256 || partsOf(destination, value).every(({ format, text }) => renewalsIn(format, text).includes(age));
        return !states.some((state) => state.version === version && state.step <= step && hasLeaf(state));
      })
      .map(({ step, msg }) => `step ${step}, ${msg}`),

  "no key or password is in a log line, metric or reply": ({ lines, metrics, replies }) => {
    const logged = lines.map(({ by, ...line }) => line);
    const said = metrics + JSON.stringify([logged, replies.map(({ body }) => body)]);
    return CONFIDENTIAL.filter((piece) => said.includes(piece));
  },
};
