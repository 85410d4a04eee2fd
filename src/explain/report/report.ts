import { counted, listed, printable } from "../../model/text.ts";
import { type Diagnosis, type Explanation, VERDICTS } from "../diagnosis.ts";
import { KEY } from "../plan/expressions.ts";
import { parseJson } from "../plan/plan.ts";
import { mayHoldMaterial, stringsIn } from "../values/encoding.ts";

const MOST_DETAILS = 20;

const KEYS = new RegExp(KEY, "g");

/** A map or a for_each can be keyed by PEM text, which puts that text into paths and addresses. */
const redacted = (key: string) => (stringsIn(parseJson(key) ?? key).some(mayHoldMaterial) ? '["(PEM text)"]' : key);
const safe = (text: string) => printable(text.replace(KEYS, redacted));

const advice = (details: string[], cure: string) => `${details.join("; ")}. ${cure}`;

export function reportAsJson({ changes, created, deleted }: Explanation): string {
  const described = changes.map(({ cure, ...change }) => ({ ...change, advice: advice(change.details, cure) }));
  const clean = (_key: string, value: unknown) => (typeof value === "string" ? safe(value) : value);
  return `${JSON.stringify({ changes: described, created, deleted }, clean, 2)}\n`;
}

export function reportAsText({ changes, created, deleted }: Explanation): string {
  const lines: string[] = [];
  const cures = new Set<string>();
  for (const [index, { address, action, attribute, field, verdict, details, cure }] of changes.entries()) {
    if (address !== changes[index - 1]?.address) lines.push(`${address} (${action})`);
    lines.push(`  ${attribute}${field ? `, field ${field}` : ""}: ${verdict}`);
    lines.push(...details.slice(0, MOST_DETAILS).map((detail) => `    - ${detail}`));
    if (details.length > MOST_DETAILS) lines.push(`    - and ${details.length - MOST_DETAILS} more: see --json`);
    cures.add(cure);
    if (address === changes[index + 1]?.address) continue;
    lines.push(...[...cures].map((each) => `  ${each}`), "");
    cures.clear();
  }
  if (created.length > 0) lines.push(`Created, with no old value to compare: ${listed(created)}`);
  if (deleted.length > 0) lines.push(`Deleted: ${listed(deleted)}`);
  return `${[...lines, summary(changes)].map(safe).join("\n")}\n`;
}

function summary(changes: Diagnosis[]): string {
  if (changes.length === 0) return "This plan changes no existing certificate, key or request.";
  const counts = VERDICTS.flatMap((verdict) => {
    const count = changes.filter((change) => change.verdict === verdict).length;
    return count > 0 ? `${count} ${verdict}` : [];
  });
  return `${counted(changes.length, "changed attribute")}: ${counts.join(", ")}.`;
}
