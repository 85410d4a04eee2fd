import { readFileSync } from "node:fs";
import { join } from "node:path";
import { explainPlan } from "../../src/explain/explain.ts";
import { parsePlan } from "../../src/explain/plan/plan.ts";
import { scratch } from "../support/cli.ts";
import { inProcess } from "../support/project.ts";

export const FIXTURES = "test/fixtures/plans";

/** A recorded plan is judged at the time of its recording, so its certificates never expire. */
export const fixture = (name) => ({
  timestamp: "2026-12-31T00:00:00Z",
  ...JSON.parse(readFileSync(`${FIXTURES}/${name}.json`, "utf8")),
});

export const explained = (plan) => explainPlan(parsePlan(Buffer.from(JSON.stringify(plan)), "plan.json"));

/** Runs the command on a plan. */
export const explainFile = (plan, ...flags) =>
  inProcess("explain", ...flags, join(scratch({ "plan.json": JSON.stringify(plan) }), "plan.json"));

/** A plan that updates `example.this`. */
export const planOf = (before, after, after_unknown = {}) => ({
  format_version: "1.2",
  resource_changes: [
    {
      address: "example.this",
      type: "example",
      name: "this",
      change: { actions: ["update"], before, after, after_unknown },
    },
  ],
});

/** Each changed attribute's verdict and details, on one line. */
export async function changesOf(before, after, unknown = {}) {
  const { changes } = await explained(planOf(before, after, unknown));
  return Object.fromEntries(
    changes.map(({ attribute, field, verdict, details }) => [
      field ? `${attribute}#${field}` : attribute,
      `${verdict}: ${details.join("; ")}`,
    ]),
  );
}

export const changeOf = async (before, after) => (await changesOf({ value: before }, { value: after })).value;

export const base64 = (data) => Buffer.from(data).toString("base64");
