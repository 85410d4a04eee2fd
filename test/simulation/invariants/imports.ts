// Two processes can each make a first import, since ACM has nothing to stop them. The copies must not go on growing.
import { RENEWALS } from "../material.ts";

const FIVE_MINUTES_MS = 300_000;

export const IMPORTS = {
  "one process makes no second certificate within five minutes": ({ certificates }) =>
    certificates
      .filter((copy, index) =>
        certificates.slice(0, index).some(({ by, time }) => by === copy.by && copy.time - time < FIVE_MINUTES_MS),
      )
      .map(({ step }) => `step ${step}`),

  "copies are reported, each with its ARN": ({ certificates, lines }) => {
    const namesAll = ({ code, msg }) => code === "name_collision" && certificates.every(({ arn }) => msg.includes(arn));
    return certificates.length < 2 || lines.some(namesAll) ? [] : [`step ${certificates[1].step}`];
  },

  "a `written` line gives the ARN that its leaf was imported to": ({ certificates, lines }) =>
    lines
      .filter(({ event, secret }) => event === "written" && secret.startsWith("acm:"))
      .filter(({ id, sha256 }) => {
        const { pem } = RENEWALS.find((leaf) => leaf.sha256 === sha256);
        return !certificates.find(({ arn }) => arn === id)?.imports.some(({ set }) => set.certificate === pem);
      })
      .map(({ step, msg }) => `step ${step}, ${msg}`),
};
