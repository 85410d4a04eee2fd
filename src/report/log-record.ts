// How each event reads in the log.
import { FINDINGS } from "../model/findings.ts";
import { counted, isoTime, listed } from "../model/text.ts";
import type { Change } from "../sync/result.ts";
import type { ChangeEvent, Event } from "./event.ts";
import { blocksWrite, type Problem, secretsOf, severityOf } from "./problem.ts";

/** One log line. Its fields are a public contract: add to them, and change none. */
export interface LogRecord {
  level: "debug" | "info" | "warn" | "error";
  event: LogEvent;
  msg: string;
  sync?: string;
  secret?: string;
  code?: Problem["code"];
  [field: string]: unknown;
}

export const LOG_EVENTS = [
  "written",
  "would_write",
  "unchanged",
  "refused",
  "failed",
  "warning",
  "cleared",
  "removed",
  "held",
  "pruned",
  "would_prune",
  "prune",
  "notified",
  "pass",
  "started",
  "reloaded",
  "reload_failed",
  "stopping",
  "stopped",
] as const;

type LogEvent = (typeof LOG_EVENTS)[number];

/** Undefined for an event that is for other sinks. */
export function toLogRecord(event: Event): LogRecord | undefined {
  switch (event.type) {
    case "written":
    case "would_write":
      return changeRecord(event);
    case "refused":
    case "failed":
    case "warning":
      return problemRecord(event);
    case "unchanged": {
      const { sync, secret, version } = event;
      return { level: "debug", event: "unchanged", msg: `${secret} is up to date.`, sync, secret, version };
    }
    case "cleared": {
      const { sync, code, endpoint, receiver } = event.problem;
      const [secret] = secretsOf(event.problem);
      const address = endpoint?.address;
      const secrets = secret ? secretsOf(event.problem) : undefined;
      const subject = secrets ? listed(secrets) : (address ?? receiver);
      const msg = `no longer applies${subject ? ` to ${subject}` : ""}.`;
      const since = new Date(event.since).toISOString();
      return { level: "info", event: "cleared", msg, sync, code, secret, secrets, address, receiver, since };
    }
    case "removed": {
      const msg =
        "its source no longer matches the pattern. Its destinations stay as they are, and are no longer renewed.";
      return { level: "warn", event: "removed", msg, sync: event.sync };
    }
    case "held": {
      const { sync, secrets } = event;
      const msg = `what this rollback takes back is on hold in ${listed(secrets)}, until a renewal or --force replaces what it restores.`;
      return { level: "info", event: "held", msg, sync, secrets };
    }
    case "pruned":
      return prunedRecord(event);
    case "prune": {
      const { counts, dryRun } = event;
      const { destroyed, disabled, unlabelled, passedOver, failed } = counts;
      const would = dryRun ? "would be " : "";
      const msg = `${destroyed} ${would}destroyed, ${disabled} ${would}disabled, ${unlabelled} ${would}unlabelled, ${passedOver} passed over, ${failed} failed`;
      return { level: "info", event: "prune", msg: `${msg}${dryRun ? " (dry run)" : ""}.`, ...counts, dryRun };
    }
    case "notified": {
      const { sync, receiver, message, output } = event;
      return { level: "info", event: "notified", msg: message, sync, receiver, output };
    }
    case "pass":
      return passRecord(event);
    case "started": {
      const { host, port, schedule } = event;
      return {
        level: "info",
        event: "started",
        msg: `listening on ${host}:${port}; schedule ${schedule}.`,
        host,
        port,
      };
    }
    case "reloaded": {
      const { type, ...changes } = event;
      const parts = Object.entries(changes).flatMap(([verb, names]) =>
        names.length ? `${verb} ${listed(names)}` : [],
      );
      return {
        level: "info",
        event: type,
        msg: `the config was read again: ${parts.join("; ") || "no sync changed"}.`,
        ...changes,
      };
    }
    case "reload_failed": {
      const { problems } = event;
      return {
        level: "error",
        event: "reload_failed",
        msg: `the old config stays in force. ${problems.join(" ")}`,
        problems,
      };
    }
    case "stopping": {
      const { signal } = event;
      return { level: "info", event: "stopping", msg: `${signal}: finishing the writes in flight.`, signal };
    }
    case "stopped": {
      const { signal, done, total } = event;
      const msg = `stopped by ${signal} after ${done} of ${total} syncs. The next pass does the rest.`;
      return { level: "error", event: "stopped", msg, signal };
    }
    case "checked":
    case "problems":
    case "endpoints":
    case "orphans":
    case "finished":
    case "forgotten":
      return undefined;
  }
}

export function changeRecord({ type, sync, outcome, trigger, forced, isRollback }: ChangeEvent): LogRecord {
  const { secret, version, id, previousVersion, reason, findings, lifted, otherFields } = outcome;
  const { text, fields } = describeValue(outcome.about);
  const verb = isRollback && reason === "rotated" ? "rotated by a rollback" : reason;
  const action = type === "written" ? `${verb}, version ${version}` : `would be ${verb}`;
  const sentences = [`${secret} ${action}: ${text}.`];
  if (id) sentences.push(`Its id is ${id}.`);
  if (findings.length) sentences.push(`Fixed or noted: ${findings.map((code) => FINDINGS[code]).join(", ")}.`);
  const { broughtBack = [], kept = [], removed = [], corrected = [] } = otherFields ?? {};
  if (broughtBack.length) sentences.push(`Brought back with it: ${listed(broughtBack, 10)}.`);
  if (corrected.length) sentences.push(`Changed to match it: ${listed(corrected, 10)}.`);
  if (kept.length) sentences.push(`Other fields keep their newest values: ${listed(kept, 10)}.`);
  if (removed.length) sentences.push(`Fields that were removed since stay removed: ${listed(removed, 10)}.`);
  if (lifted.length && !isRollback) sentences.push(`Guards lifted: ${lifted.join(", ")}.`);
  return {
    level: "info",
    event: type,
    msg: sentences.join(" "),
    sync,
    secret,
    version: type === "written" ? version : undefined,
    id,
    previousVersion,
    reason,
    trigger,
    forced,
    rollback: isRollback || undefined,
    undo: outcome.isUndo,
    lifted: lifted.length ? lifted : undefined,
    findings,
    ...fields,
  };
}

function describeValue(about: Change["about"]): { text: string; fields: object } {
  switch (about.kind) {
    case "certificate": {
      const { subject, sha256 } = about.leaf;
      const notAfter = isoTime(about.leaf.notAfter);
      const parts = [`${subject} (${sha256.slice(0, 8)}), valid to ${notAfter.slice(0, 10)}`];
      const { subject: subjects, keyAlgorithm, keyType = keyAlgorithm } = about.changes ?? {};
      if (subjects) parts.push(`the subject was ${subjects.from}`);
      if (keyType) parts.push(`the key type is now ${keyType.to}`);
      const text = parts.join("; ");
      return { text, fields: { subject, sha256, notAfter, changes: about.changes } };
    }
    case "part":
      return { text: "the value that our write had replaced", fields: {} };
    case "csr":
      return { text: `the request for ${about.subject}`, fields: { subject: about.subject } };
    case "bundle": {
      const { certificates, changes } = about;
      const parts = [counted(certificates, "certificate")];
      if (changes?.added.length) parts.push(`added ${listed(changes.added)}`);
      if (changes?.removed.length) parts.push(`removed ${listed(changes.removed)}`);
      return { text: parts.join("; "), fields: { certificates, changes } };
    }
  }
}

export function problemRecord(problem: Problem): LogRecord {
  const { type, sync, code, message, webhook, receiver, version, endpoint, certificate, daysLeft, since } = problem;
  const secrets = secretsOf(problem);
  return {
    level: blocksWrite(problem) ? "error" : "warn",
    event: type,
    msg: message,
    sync,
    code,
    severity: severityOf(problem),
    secret: secrets[0],
    secrets: secrets.length ? secrets : undefined,
    webhook,
    receiver,
    version,
    ...endpoint,
    subject: certificate?.subject,
    sha256: certificate?.sha256,
    notAfter: certificate && isoTime(certificate.notAfter),
    daysLeft,
    since: since === undefined ? undefined : new Date(since).toISOString(),
  };
}

const WHAT_REMAINS = {
  destroyed: "",
  disabled: " Its value is still there for whoever may enable it.",
  unlabelled: " The store cannot destroy one version, so it can be read by its id until the store drops it.",
};

function prunedRecord({ step, dryRun }: Event & { type: "pruned" }): LogRecord {
  const { sync, secret, version, result } = step;
  const destroyAt = step.destroyAt === undefined ? undefined : isoTime(step.destroyAt);
  const action = `${dryRun ? "would be" : "was"} ${result === "destroyed" ? result : `only ${result}`}`;
  const msg = `version ${version} of ${secret} ${action}.${destroyAt ? ` The store destroys it at ${destroyAt}.` : WHAT_REMAINS[result]}`;
  return { level: "info", event: dryRun ? "would_prune" : "pruned", msg, sync, secret, version, result, destroyAt };
}

function passRecord({ counts, ms, trigger, dryRun }: Event & { type: "pass" }): LogRecord {
  const { would_write: wouldWrite, ...fields } = counts;
  const parts = [
    dryRun ? `${wouldWrite} to write` : `${counts.written} written`,
    `${counts.unchanged} unchanged`,
    `${counts.refused} refused`,
    `${counts.failed} failed`,
  ];
  if (counts.paused) parts.push(`${counts.paused} paused`);
  const occasion = dryRun ? "dry run" : trigger;
  const msg = `${parts.join(", ")} in ${ms} ms${occasion === "cli" ? "" : ` (${occasion})`}.`;
  return { level: "info", event: "pass", msg, trigger, ms, ...fields, ...(dryRun && { dryRun, wouldWrite }) };
}
