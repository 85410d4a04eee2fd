/** One block of a list. It is shown by its `name` if it has one, and otherwise by `label`: an index, or `*`. */
export interface BlockStep {
  label: string;
  name?: string;
}

/** One step of the way to a value: a key of an object, or a block of a list. */
export type Step = string | BlockStep;

/** As Terraform would write it: `tls["www"].pem`. */
export function showPath(path: Step[]): string {
  return path.map(showStep).join("").replace(/^\./, "");
}

function showStep(step: Step): string {
  if (typeof step !== "string") return `[${step.name ? JSON.stringify(step.name) : step.label}]`;
  // A long key may be base64 of a private key. The report hides such keys, and finds them by their quotes.
  return /^[A-Za-z_][\w-]{0,58}$/.test(step) ? `.${step}` : `[${JSON.stringify(step)}]`;
}
