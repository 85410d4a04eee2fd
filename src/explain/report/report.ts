import { counted, listed, printable } from "../../model/text.ts";
import { grouped } from "../collections.ts";
import { type Diagnosis, type Explanation, fails, VERDICTS } from "../diagnosis.ts";
import { parseJson, stringsIn } from "../json.ts";
import { KEY_PATTERN } from "../plan/expressions.ts";
import { mayContainMaterial } from "../values/encoding.ts";

const MOST_DETAILS = 20;
/** GitHub takes a comment of 65,536 characters. */
const LONGEST_COMMENT = 60_000;
const LONGEST_LINE = 2_000;
const KEYS = new RegExp(KEY_PATTERN, "g");

/** A map or a `for_each` can be keyed by a private key's text, which puts that text into paths and addresses. */
function redacted(key: string): string {
  return stringsIn(parseJson(key) ?? key).some(mayContainMaterial) ? '["(PEM text)"]' : key;
}

const safeToPrint = (text: string): string => printable(text.replace(KEYS, redacted));

/** `allowed` is the verdicts that `--allow` lifts. */
export function reportAsJson({ changes, created, deleted }: Explanation, allowed: string[] = []): string {
  const advised = changes.map((diagnosis) => {
    const { fix, ...change } = diagnosis;
    return { ...change, fails: fails(diagnosis, allowed), advice: `${change.details.join("; ")}. ${fix}` };
  });
  const replacer = (_key: string, value: unknown) => (typeof value === "string" ? safeToPrint(value) : value);
  return `${JSON.stringify({ changes: advised, created, deleted }, replacer, 2)}\n`;
}

export function reportAsText(explanation: Explanation, allowed: string[] = []): string {
  const resources = byResource(explanation.changes).flatMap((diagnoses) => [...resourceLines(diagnoses, allowed), ""]);
  const lines = [...resources, ...unpairedLines(explanation), summary(explanation.changes, allowed)];
  return `${lines.map(safeToPrint).join("\n")}\n`;
}

/** A comment for a pull request. All that comes from the plan is in code blocks, where it can be no link or mention. */
export function reportAsMarkdown(explanation: Explanation, allowed: string[] = []): string {
  const { changes } = explanation;
  const hasFailure = (diagnoses: Diagnosis[]) => diagnoses.some((diagnosis) => fails(diagnosis, allowed));
  const resources = byResource(changes).sort((a, b) => Number(hasFailure(b)) - Number(hasFailure(a)));
  const blocks = [...resources.map((diagnoses) => resourceLines(diagnoses, allowed)), unpairedLines(explanation)];
  const sections = [
    `### Certificates: this plan ${hasFailure(changes) ? "fails" : "passes"} the check`,
    summary(changes, allowed),
  ];
  let room = LONGEST_COMMENT;
  for (const [index, lines] of blocks.entries()) {
    if (lines.length === 0) continue;
    const block = codeBlock(lines.map((line) => safeToPrint(line).slice(0, LONGEST_LINE)));
    room -= block.length;
    if (room < 0) {
      sections.push(
        `Not shown, for lack of room: ${counted(Math.max(resources.length - index, 1), "more item")}. Run \`certcanon explain\` for all.`,
      );
      break;
    }
    sections.push(block);
  }
  return `${sections.join("\n\n")}\n`;
}

/** The fence is longer than any run of backticks in the text, so that the text cannot close it. */
function codeBlock(lines: string[]): string {
  const text = lines.join("\n");
  const longestRun = (text.match(/`+/g) ?? []).reduce((longest, run) => Math.max(longest, run.length), 2);
  const fence = "`".repeat(longestRun + 1);
  return `${fence}text\n${text}\n${fence}`;
}

const byResource = (changes: Diagnosis[]): Diagnosis[][] => [...grouped(changes, ({ address }) => address).values()];

function resourceLines(diagnoses: Diagnosis[], allowed: string[]): string[] {
  const [{ address, action }] = diagnoses as [Diagnosis];
  // "Apply it" is no advice for a resource in which another attribute fails.
  const failing = diagnoses.filter((diagnosis) => fails(diagnosis, allowed));
  const fixes = new Set((failing.length > 0 ? failing : diagnoses).map(({ fix }) => `  ${fix}`));
  return [`${address} (${action})`, ...diagnoses.flatMap(attributeLines), ...fixes];
}

function unpairedLines({ created, deleted }: Explanation): string[] {
  const lines: string[] = [];
  if (created.length > 0) lines.push(`Created, with no old value to compare: ${listed(created)}`);
  if (deleted.length > 0) lines.push(`Deleted: ${listed(deleted)}`);
  return lines;
}

function attributeLines({ attribute, field, verdict, details }: Diagnosis): string[] {
  const location = field ? `${attribute}, field ${field}` : attribute;
  const shown = details.slice(0, MOST_DETAILS);
  if (details.length > MOST_DETAILS) shown.push(`and ${details.length - MOST_DETAILS} more: see --json`);
  return [`  ${location}: ${verdict}`, ...shown.map((detail) => `    - ${detail}`)];
}

function summary(changes: Diagnosis[], allowed: string[]): string {
  if (changes.length === 0) return "This plan changes no existing certificate, key or request.";
  const counts: string[] = [];
  for (const verdict of VERDICTS) {
    const count = changes.filter((change) => change.verdict === verdict).length;
    if (count > 0) counts.push(`${count} ${verdict}${allowed.includes(verdict) ? " (allowed)" : ""}`);
  }
  return `${counted(changes.length, "changed attribute")}: ${counts.join(", ")}.`;
}
