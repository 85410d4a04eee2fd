// The events that a run's result gives rise to.

import { type Fault, isFault } from "../model/fault.ts";
import { groupBy } from "../model/group.ts";
import { counted, DAY, isoTime, listed } from "../model/text.ts";
import type { RunOptions } from "../sync/engine.ts";
import type { Change, Outcome, PruneStep, RunResult, Summary } from "../sync/result.ts";
import type { ChangeEvent, Emit, Event, Problem } from "./event.ts";

const EXPIRY_WARNING_MS = 30 * DAY;

export function changeEvent(sync: string, outcome: Outcome & Change, options: RunOptions): ChangeEvent {
  const { trigger, force, rollback } = options;
  return { type: outcome.outcome, sync, outcome, trigger, forced: Boolean(force), isRollback: Boolean(rollback) };
}

/** Emits a run's events. Each write had its event when it was made, and the tracker takes the problems from `finished`. */
export function emitResult(result: RunResult, options: RunOptions, emit: Emit): void {
  const { sync } = result;
  const writes: ChangeEvent[] = [];
  for (const outcome of result.destinations) {
    const { secret, version } = outcome;
    if (outcome.outcome === "written") writes.push(changeEvent(sync, outcome, options));
    if (outcome.outcome === "would_write") emit(changeEvent(sync, outcome, options));
    if (outcome.outcome === "unchanged") emit({ type: "unchanged", sync, secret, version });
  }
  for (const step of result.pruned ?? []) emit(pruneEvent(step, { dryRun: options.dryRun, isAfterWrite: true }));
  emit({ type: "finished", result, writes });
}

/** After a write, a failure to prune is only a warning: the certificate is where it should be. */
export function pruneEvent(
  step: PruneStep,
  { dryRun, isAfterWrite }: { dryRun?: boolean; isAfterWrite?: boolean },
): Event {
  const { sync, secret } = step;
  if (step.result === "passed_over") {
    const { version, reason } = step;
    const message = `version ${version} of ${secret} stays: ${reason}.`;
    return { type: "warning", code: "prune_skipped", sync, secret, version, message };
  }
  if (step.result !== "failed") return { type: "pruned", step, dryRun };
  const { outcome, code, message } = step.fault;
  if (isAfterWrite) return { type: "warning", code: "prune_failed", sync, secret, message };
  return { type: outcome, code, sync, message, secrets: [secret] };
}

/** One problem for each cause, however many destinations it concerns. */
export function problemsOf(result: RunResult, now: number): Problem[] {
  const warnings = result.warnings.map((warning): Problem => ({ ...warning, type: "warning", sync: result.sync }));
  return [...faultsOf(result), ...warnings, ...expiriesOf(result, now)];
}

function faultsOf({ sync, destinations }: RunResult): Problem[] {
  const faults = destinations.filter((outcome): outcome is Outcome & Fault => isFault(outcome));
  return [...groupBy(faults, ({ message }) => [message]).values()].map((alike) => {
    const [{ outcome, code, message }] = alike as [Fault & Outcome];
    return { type: outcome, sync, code, message, secrets: alike.map(({ secret }) => secret) };
  });
}

/** A certificate goes on expiring while its store cannot be read, so such a destination keeps the one that it last had. */
export function withLastKnown(destinations: Outcome[], earlier: Outcome[] = []): Outcome[] {
  const isUnread = (one: Outcome) => isFault(one) && !one.version && !one.stored;
  if (!destinations.some(isUnread)) return destinations;
  const lastKnown = new Map(earlier.map(({ secret, stored }) => [secret, stored]));
  return destinations.map((one) => (isUnread(one) ? { ...one, stored: lastKnown.get(one.secret) } : one));
}

/** A destination's own certificate, and the CAs in it that end sooner. */
export const certificatesIn = (stored?: Summary): Summary[] => (stored ? [stored, ...(stored.earlierCas ?? [])] : []);

export const daysLeft = ({ notAfter }: Summary, now: number): number => Math.floor((notAfter - now) / DAY);

/** In its last 30 days or, for a short-lived certificate, the last fifth of its life. */
export const isExpiring = ({ notBefore, notAfter }: Summary, now: number): boolean =>
  notAfter - now <= Math.min(EXPIRY_WARNING_MS, (notAfter - notBefore) / 5);

function expiriesOf({ sync, destinations }: RunResult, now: number): Problem[] {
  const expiring: { certificate: Summary; secret: string }[] = [];
  for (const { secret, stored } of destinations) {
    for (const certificate of certificatesIn(stored)) {
      if (isExpiring(certificate, now)) expiring.push({ certificate, secret });
    }
  }
  return [...groupBy(expiring, ({ certificate }) => [certificate.sha256]).values()].map((holders) => {
    const [{ certificate }] = holders as [(typeof holders)[number]];
    const secrets = holders.map(({ secret }) => secret);
    const days = daysLeft(certificate, now);
    const end = isoTime(certificate.notAfter);
    const when = days < 0 ? `expired at ${end}` : `expires in ${counted(days, "day")}, at ${end}`;
    const message = `"${certificate.subject}" in ${listed(secrets)} ${when}. Deliver its renewal to the source.`;
    return { type: "expiring", code: "expiring", sync, message, certificate, secrets, daysLeft: days };
  });
}
