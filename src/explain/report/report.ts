import { counted, listed, printable } from "../../model/text.ts";
import { grouped } from "../collections.ts";
import { type Diagnosis, type Explanation, VERDICTS } from "../diagnosis.ts";
import { parseJson, stringsIn } from "../json.ts";
import { KEY_PATTERN } from "../plan/expressions.ts";
import { mayHoldMaterial } from "../values/encoding.ts";

const MOST_DETAILS = 20;
const KEYS = new RegExp(KEY_PATTERN, "g");

/** A map or a `for_each` can be keyed by a private key's text, which puts that text into paths and addresses. */
function redacted(key: string): string {
  return stringsIn(parseJson(key) ?? key).some(mayHoldMaterial) ? '["(PEM text)"]' : key;
}

const safeToPrint = (text: string): string => printable(text.replace(KEYS, redacted));

export function reportAsJson({ changes, created, deleted }: Explanation): string {
  const advised = changes.map(({ cure, ...change }) => ({
    ...change,
    advice: `${change.details.join("; ")}. ${cure}`,
  }));
  const replacer = (_key: string, value: unknown) => (typeof value === "string" ? safeToPrint(value) : value);
  return `${JSON.stringify({ changes: advised, created, deleted }, replacer, 2)}\n`;
}

export function reportAsText({ changes, created, deleted }: Explanation): string {
  const byResource = grouped(changes, ({ address, action }) => `${address} (${action})`);
  const lines = [...byResource].flatMap(([heading, diagnoses]) => {
    const cures = new Set(diagnoses.map(({ cure }) => `  ${cure}`));
    return [heading, ...diagnoses.flatMap(attributeLines), ...cures, ""];
  });
  if (created.length > 0) lines.push(`Created, with no old value to compare: ${listed(created)}`);
  if (deleted.length > 0) lines.push(`Deleted: ${listed(deleted)}`);
  lines.push(summary(changes));
  return `${lines.map(safeToPrint).join("\n")}\n`;
}

function attributeLines({ attribute, field, verdict, details }: Diagnosis): string[] {
  const location = field ? `${attribute}, field ${field}` : attribute;
  const shown = details.slice(0, MOST_DETAILS);
  if (details.length > MOST_DETAILS) shown.push(`and ${details.length - MOST_DETAILS} more: see --json`);
  return [`  ${location}: ${verdict}`, ...shown.map((detail) => `    - ${detail}`)];
}

function summary(changes: Diagnosis[]): string {
  if (changes.length === 0) return "This plan changes no existing certificate, key or request.";
  const counts: string[] = [];
  for (const verdict of VERDICTS) {
    const count = changes.filter((change) => change.verdict === verdict).length;
    if (count > 0) counts.push(`${count} ${verdict}`);
  }
  return `${counted(changes.length, "changed attribute")}: ${counts.join(", ")}.`;
}
