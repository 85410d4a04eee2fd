// What `status` prints for people: a summary, the problems, and a table.
import { groupBy } from "../model/group.ts";
import { counted, listed, printable } from "../model/text.ts";
import { type Problem, severityOf } from "../report/problem.ts";
import { timeLeft } from "../report/run-problems.ts";
import { problemLookup, type StatusReport, type Survey, worstFirst } from "./status-report.ts";
import { drawTable, shortVersion } from "./table.ts";

/** A config with more destinations gets its table only with `--all`. */
const MOST_ROWS = 20;
/** More problems with one cause are shown as one, so that a store that is down leaves room for the others. */
const MOST_ALIKE = 3;

type Destination = StatusReport["destinations"][number];

export function drawStatus(survey: Survey, report: StatusReport, { all }: { all?: boolean }): string {
  const rest =
    all || report.destinations.length <= MOST_ROWS
      ? tableOf(report, survey.now)
      : [`Add --all to list all ${report.destinations.length} destinations.`];
  const rotations = report.rotations.map(describeRotation);
  const lines = rotations.length ? [...rotations, "", ...rest] : rest;
  return `${drawProblems(survey, { all })}\n${lines.join("\n")}\n`;
}

function describeRotation({ sync, subject, sha256, leaves, until }: StatusReport["rotations"][number]): string {
  const need = leaves.length ? `for ${listed(leaves, 5)}` : "for the leaves of another old CA";
  const end = until ? `until ${until}` : `${need}, until those leaves are renewed and \`overlapHours\` has passed`;
  return printable(`rotation  ${sync}: "${subject}" (${sha256.slice(0, 8)}) is kept ${end}.`);
}

export function drawProblems(survey: Survey, { all }: { all?: boolean }): string {
  const problems = worstFirst(survey.problems);
  const alike = groupBy(problems, (problem) => [causeOf(problem)]);
  const lines = problems.flatMap((problem) => {
    const group = alike.get(causeOf(problem)) as Problem[];
    if (all || group.length <= MOST_ALIKE) return describe(problem);
    if (problem !== group[0]) return [];
    const syncs = [...new Set(group.slice(1).map(({ sync }) => sync ?? ""))];
    return [
      describe(problem),
      `         ${group.length - 1} more like it, in ${listed(syncs, 5)}. Add --all to list them.`,
    ];
  });
  return [summaryOf(survey), ...(lines.length ? ["", ...lines] : [])].map((line) => `${printable(line)}\n`).join("");
}

function summaryOf({ problems, results, unannounced }: Survey): string {
  const errors = problems.filter((problem) => severityOf(problem) === "error").length;
  const warnings = problems.length - errors;
  const counts = [errors && counted(errors, "error"), warnings && counted(warnings, "warning")].filter(Boolean);
  const outcomes = results.flatMap(({ destinations }) => destinations);
  const due = outcomes.filter(({ outcome }) => outcome === "would_write").length;
  const scope = `${counted(results.length, "sync")} with ${counted(outcomes.length, "destination")}`;
  const sentences = [`${counts.join(" and ") || "No problems"} in ${scope}.`];
  if (due) sentences.push(`The next pass writes ${due}.`);
  if (unannounced) sentences.push(`The next pass announces what ${counted(unannounced, "sync")} wrote.`);
  return sentences.join(" ");
}

function describe(problem: Problem): string {
  const { sync, code, message } = problem;
  return `${severityOf(problem).padEnd(7)}  ${sync ? `${sync}: ` : ""}${code}: ${message}`;
}

/** The message without what differs from one destination to the next: secrets' names, quoted text and numbers. */
const causeOf = ({ type, code, message }: Problem): string =>
  `${type} ${code} ${message.replace(/"[^"]*"|(?<=\w:)\S+|\d+/g, "")}`;

function tableOf(report: StatusReport, now: number): string[] {
  const problemsAt = problemLookup(report);
  const rows = [...report.destinations, ...report.orphans].map((entry) => {
    const { sync, secret, version, subject, cas, notAfter, expired } = entry;
    const left = notAfter && (expired ? "none" : timeLeft({ notAfter: Date.parse(notAfter) }, now));
    const subjects = cas.length > 1 ? `${subject} and ${cas.length - 1} more` : subject;
    return [sync, secret, version && shortVersion(version), subjects, left, stateOf(entry, problemsAt(entry))];
  });
  return drawTable(["SYNC", "SECRET", "VERSION", "SUBJECT", "TIME LEFT", "STATE"], rows);
}

function stateOf(entry: Partial<Destination>, problems: StatusReport["problems"]): string {
  const { inSync, outcome, reason, code, message, expiredCas = [] } = entry;
  const states = new Set<string>();
  if (inSync && !problems.some(({ severity }) => severity === "error")) states.add("in sync");
  // The destination's own refusal or failure comes last, with its outcome. Expired CAs are counted.
  for (const other of problems) {
    if (other.message !== message && !(other.code === "expiring" && expiredCas.length)) states.add(other.code);
  }
  if (reason) states.add(`to be ${reason}`);
  if (code) states.add(`${code === "rolled_back" ? "on hold" : outcome}: ${code}`);
  if (expiredCas.length) states.add(counted(expiredCas.length, "expired CA"));
  return [...states].join(", ");
}
