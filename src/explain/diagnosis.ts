/** The verdicts that make the command exit 1, worst first. */
export const FAILING_VERDICTS = ["regression", "recreated", "deferred_read", "cosmetic"] as const;
export const VERDICTS = [...FAILING_VERDICTS, "rotation", "unknown"] as const;

export type Verdict = (typeof VERDICTS)[number];

/** A verdict on one attribute, with its grounds. */
export interface Judgement {
  verdict: Verdict;
  /** What changes, or why the plan does not say. Never a key, a password or text from around one. */
  details: string[];
  /** What to do, as whole sentences. */
  fix: string;
}

/** A judgement, and the attribute that it is about. */
export interface Diagnosis extends Judgement {
  address: string;
  action: "update" | "replace";
  attribute: string;
  /** The place within the attribute, when its value is a JSON or YAML document. */
  field?: string;
}

export interface Explanation {
  changes: Diagnosis[];
  /** Resources that contain material and come or go whole, so that there are no two values to compare. */
  created: string[];
  deleted: string[];
}

/** Whether the change would not be in the plan if the bytes were stable and read in time. */
export const isNeedless = ({ verdict }: Judgement): boolean => verdict === "cosmetic" || verdict === "deferred_read";

export const fails = ({ verdict }: Judgement, allowed: readonly string[]): boolean =>
  FAILING_VERDICTS.some((failing) => failing === verdict) && !allowed.includes(verdict);
