// The parts of `terraform show -json PLANFILE` that are used, and its reader.
import { legacyHookDecode } from "@exodus/bytes/encoding-lite.js";
import * as z from "zod";
import { UsageError } from "../../model/errors.ts";
import { printable } from "../../model/text.ts";
import { isObject, parseJson } from "../json.ts";

const change = z.object({
  actions: z.array(z.string()),
  before: z.unknown().optional(),
  after: z.unknown().optional(),
  after_unknown: z.unknown().optional(),
  before_sensitive: z.unknown().optional(),
  after_sensitive: z.unknown().optional(),
  replace_paths: z.array(z.array(z.unknown())).nullish(),
});

const resourceChange = z.object({
  address: z.string(),
  previous_address: z.string().optional(),
  module_address: z.string().default(""),
  mode: z.string().default("managed"),
  type: z.string().default(""),
  name: z.string().default(""),
  index: z.union([z.string(), z.number()]).nullish(),
  deposed: z.string().optional(),
  action_reason: z.string().optional(),
  change,
});

/** What resources and module calls have in common. */
const configured = {
  expressions: z.record(z.string(), z.unknown()).default({}),
  for_each_expression: z.unknown().optional(),
  depends_on: z.array(z.string()).default([]),
};

const resourceConfig = z.object({ address: z.string(), ...configured });

const moduleConfig = z.object({
  resources: z.array(resourceConfig).default([]),
  outputs: z.record(z.string(), z.unknown()).default({}),
  get module_calls() {
    return z.record(z.string(), z.object({ ...configured, module: moduleConfig.optional() })).optional();
  },
});

const planSchema = z.object({
  resource_changes: z.array(resourceChange).default([]),
  resource_drift: z.array(resourceChange).default([]),
  output_changes: z.record(z.string(), change).default({}),
  relevant_attributes: z
    .array(z.object({ resource: z.string(), attribute: z.array(z.unknown()).nullish() }))
    .optional(),
  configuration: z.object({ root_module: moduleConfig.optional() }).optional(),
  timestamp: z.string().optional(),
  errored: z.boolean().optional(),
});

export type Plan = z.infer<typeof planSchema>;
export type Change = z.infer<typeof change>;
export type ResourceChange = z.infer<typeof resourceChange>;
export type ResourceConfig = z.infer<typeof resourceConfig>;
export type ModuleConfig = z.infer<typeof moduleConfig>;
export type ModuleCall = NonNullable<ModuleConfig["module_calls"]>[string];

const DEEPEST_NESTING = 200;
const HOW_TO_EXPORT = "terraform plan -out=plan.out && terraform show -json plan.out > plan.json";

/** A plan contains private keys, so no error quotes it. */
export function parsePlan(bytes: Buffer, name: string): Plan {
  const refusal = (what: string) => new UsageError(`${printable(name)} ${what}. Run: ${HOW_TO_EXPORT}`);
  const text = legacyHookDecode(bytes);
  const json = parseJson(text);
  if (!isObject(json) || !["resource_changes", "planned_values", "configuration"].some((key) => key in json)) {
    throw refusal(describeOther(text, json));
  }
  if (!/^[01]\./.test(String(json.format_version ?? "1.0"))) {
    throw new UsageError(`${printable(name)} has a plan format newer than 1.x. Upgrade certcanon.`);
  }
  if (isTooDeep(json, DEEPEST_NESTING))
    throw refusal(`is nested more than ${DEEPEST_NESTING} levels deep, as no plan is`);
  const { data, error } = planSchema.safeParse(json);
  if (error) throw refusal(`is not laid out as a plan: see its ${String(error.issues[0]?.path[0])}`);
  if (data.errored) throw refusal("is from a plan that failed, so it lacks changes. Fix what Terraform reported");
  return data;
}

function isTooDeep(value: unknown, levels: number): boolean {
  if (typeof value !== "object" || value === null) return false;
  return levels === 0 || Object.values(value).some((inner) => isTooDeep(inner, levels - 1));
}

/** Names the files that people pass by mistake. */
function describeOther(text: string, json: unknown): string {
  if (!text.trim()) return "is empty";
  if (text.startsWith("PK")) return "is a binary plan, not its JSON form";
  if (/^\s*\{\s*"@level"/.test(text)) return "is the log that `terraform plan -json` prints, which contains no values";
  if (isObject(json) && ("format_version" in json || "lineage" in json)) return "is a state, not a plan";
  if (json !== undefined) return "is JSON, but not a Terraform plan";
  return /^\s*\{/.test(text) ? "is not valid JSON: it is cut short, or has other text in it" : "is not JSON";
}
