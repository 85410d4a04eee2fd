// The problems in a run's result.
import { type Fault, isFault } from "../model/fault.ts";
import { groupBy } from "../model/group.ts";
import { counted, DAY, HOUR, isoTime, listed } from "../model/text.ts";
import type { Outcome, RunResult, Summary } from "../sync/result.ts";
import type { Problem } from "./problem.ts";

const DEFAULT_WARNING_SHARE = 0.3;
const LONGEST_DEFAULT_WARNING_MS = 30 * DAY;

/** A secret, and what it was found to contain. */
export type Contents = Pick<Outcome, "secret" | "version" | "writtenAt" | "stored" | "hasDeniedKey">;

type Life = Pick<Summary, "notBefore" | "notAfter">;

/** One problem for each cause, however many destinations it concerns. */
export function problemsOf(result: RunResult, now: number): Problem[] {
  const warnings = result.warnings.map((warning): Problem => ({ ...warning, type: "warning", sync: result.sync }));
  return [...faultsOf(result), ...warnings, ...storedProblems(result, now, fixFor(result))];
}

function faultsOf({ sync, destinations }: RunResult): Problem[] {
  const faults = destinations.filter((outcome): outcome is Outcome & Fault => isFault(outcome));
  return [...groupBy(faults, ({ message }) => [message]).values()].map((alike) => {
    const [{ outcome, code, message }] = alike as [Fault & Outcome];
    return { type: outcome, sync, code, message, secrets: alike.map(({ secret }) => secret) };
  });
}

function fixFor({ destinations }: RunResult): string {
  if (destinations.some((one) => one.outcome === "would_write" && one.reason === "rotated")) {
    return "Its replacement is in the source: run `sync`.";
  }
  if (destinations.some(({ outcome }) => outcome === "paused")) return "Resume the sync, and deliver a replacement.";
  return "Deliver its replacement to the source.";
}

/** A certificate goes on expiring while its store cannot be read, so such a destination keeps the one that it last had. */
export function withLastKnown(destinations: Outcome[], earlier: Outcome[] = []): Outcome[] {
  const isUnread = (one: Outcome) => isFault(one) && !one.version && !one.stored;
  if (!destinations.some(isUnread)) return destinations;
  const lastKnown = new Map(earlier.map(({ secret, stored }) => [secret, stored]));
  return destinations.map((one) => (isUnread(one) ? { ...one, stored: lastKnown.get(one.secret) } : one));
}

/** What is wrong with the stored values themselves. `fix` is the sentence that says how to get them replaced. */
export function storedProblems(
  { sync, destinations, warnBefore }: { sync: string; destinations: Contents[]; warnBefore?: string },
  now: number,
  fix: string,
): Problem[] {
  const problems: Problem[] = [];
  const denied = destinations.filter(({ hasDeniedKey }) => hasDeniedKey).map(({ secret }) => secret);
  if (denied.length) {
    const message = `a key that is listed in \`denyKeys\` is still in ${listed(denied)}. ${fix}`;
    problems.push({ type: "warning", code: "key_denied", sync, secrets: denied, message });
  }

  const ending = destinations.flatMap(({ secret, stored }) =>
    certificatesIn(stored)
      .filter((certificate) => isExpiring(certificate, now, warnBefore))
      .map((certificate) => ({ certificate, secret, isMain: certificate === stored })),
  );
  const hasLeaf = destinations.some(({ stored }) => stored?.isLeaf);
  for (const copies of groupBy(ending, ({ certificate }) => [certificate.sha256]).values()) {
    const [{ certificate, isMain }] = copies as [(typeof copies)[number]];
    const secrets = copies.map(({ secret }) => secret);
    const hasEnded = certificate.notAfter < now;
    // A bundle still works while it has a valid CA.
    const isSpareCa = !isMain && !hasLeaf;
    const end = isoTime(certificate.notAfter);
    const when = hasEnded ? `expired at ${end}` : `expires in ${timeLeft(certificate, now)}, at ${end}`;
    const advice = isSpareCa ? "Remove it from the source, or set `dropExpired`." : fix;
    problems.push({
      type: "warning",
      code: hasEnded && !isSpareCa ? "expired" : "expiring",
      sync,
      secrets,
      message: `"${certificate.subject}" in ${listed(secrets)} ${when}. ${advice}`,
      certificate,
      daysLeft: daysLeft(certificate, now),
    });
  }
  return problems;
}

/** A destination's own certificate, and the CAs in it that end sooner. */
export const certificatesIn = (stored?: Summary): Summary[] => (stored ? [stored, ...(stored.earlierCas ?? [])] : []);

export const daysLeft = ({ notAfter }: Pick<Life, "notAfter">, now: number): number =>
  Math.floor((notAfter - now) / DAY);

export function timeLeft(certificate: Pick<Life, "notAfter">, now: number): string {
  const hours = Math.floor((certificate.notAfter - now) / HOUR);
  if (hours >= 48) return counted(daysLeft(certificate, now), "day");
  return hours < 1 ? "less than an hour" : counted(hours, "hour");
}

/** `warnBefore` is a sync's setting, such as "10d", "36h" or "50%". */
export function isExpiring({ notBefore, notAfter }: Life, now: number, warnBefore?: string): boolean {
  const [life, left] = [notAfter - notBefore, notAfter - now];
  if (!warnBefore) return left <= Math.min(life * DEFAULT_WARNING_SHARE, LONGEST_DEFAULT_WARNING_MS);
  const units: Record<string, number> = { d: DAY, h: HOUR, "%": life / 100 };
  return left <= Number.parseFloat(warnBefore) * (units[warnBefore.slice(-1)] ?? 0);
}
