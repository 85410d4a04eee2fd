export const VERDICTS = ["rotation", "cosmetic", "deferred_read", "unknown"] as const;

export type Verdict = (typeof VERDICTS)[number];

/** A verdict on one attribute, with its grounds. */
export interface Judgement {
  verdict: Verdict;
  /** What changes, or why the plan does not say. Never a key, a password or text from around one. */
  details: string[];
  /** What to do, as whole sentences. */
  cure: string;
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
  /** Resources that hold material and come or go whole, so that there are no two values to compare. */
  created: string[];
  deleted: string[];
}

/** Whether the diff should not be there. Such a verdict fails the command. */
export const isNeedless = ({ verdict }: Judgement): boolean => verdict === "cosmetic" || verdict === "deferred_read";
