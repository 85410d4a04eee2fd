import type { WarningCode } from "../model/codes.ts";
import type { EndpointState } from "../model/endpoint-state.ts";
import type { Fault } from "../model/fault.ts";
import type { EndpointCheck } from "../serving/check.ts";
import type { Summary } from "../sync/result.ts";

/** Something that needs an operator. */
export interface Problem {
  /** `refused` and `failed` kept a destination from being written; a `warning` did not. */
  type: Fault["outcome"] | "warning";
  code: Fault["code"] | WarningCode;
  /** The cause, and then the fix. */
  message: string;
  sync?: string;
  /** The destinations that have it. */
  secrets?: string[];
  version?: string;
  /** Of `expiring` and `expired`: the stored certificate. */
  certificate?: Summary;
  daysLeft?: number;
  endpoint?: { address: string; serverName?: string; state: EndpointState };
  /** Of `not_served`: clients of the endpoint are likely to fail now. */
  failsClients?: boolean;
  webhook?: string;
  receiver?: string;
  /** It is logged once, and neither lasts nor clears. */
  isAboutOneWrite?: boolean;
  /** When it began. The tracker sets it on a problem that it has reported before. */
  since?: number;
}

/** What finds problems. Each reports on one sync at a time. */
export type Check = "run" | "endpoints" | "deliveries" | "orphans";

/** What is stored or served is unusable or unsafe right now. */
const OUTAGES: Problem["code"][] = ["expired", "revoked", "key_denied", "key_mismatch"];
const ERRORS: Problem["code"][] = [...OUTAGES, "not_served", "delivery_owed"];

export const blocksWrite = ({ type }: Problem): boolean => type === "refused" || type === "failed";

/** Any `error` makes `status` exit 1. */
export const severityOf = (problem: Problem): "error" | "warning" =>
  blocksWrite(problem) || ERRORS.includes(problem.code) ? "error" : "warning";

/** A refusal with one of these codes is no outage: it kept the bad certificate out. */
export function isOutage(problem: Problem): boolean {
  if (problem.endpoint) return Boolean(problem.failsClients);
  return !blocksWrite(problem) && OUTAGES.includes(problem.code);
}

export const secretsOf = ({ secrets = [] }: Problem): string[] => secrets;

/** For an endpoint that is not current, and whose grace has ended. */
export function notServed(sync: string, { endpoint, state, ips, message = "" }: EndpointCheck, now: number): Problem {
  const { address, serverName } = endpoint;
  const failsClients = state !== "stale" || ips.some(({ leaf }) => leaf && leaf.notAfter < now);
  return { type: "warning", code: "not_served", sync, message, endpoint: { address, serverName, state }, failsClients };
}
