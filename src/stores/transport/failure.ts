import { StoreError } from "../../model/errors.ts";
import { proxyVariable } from "./proxy.ts";

export type FailureKind =
  | "missing"
  | "conflict"
  /** Disabled or deleted. */
  | "blocked"
  | "denied"
  /** Refused for a reason that neither a retry nor a fresh read fixes. */
  | "rejected"
  /** Turned away unprocessed, so even a write may be sent again. */
  | "throttled"
  /** No connection was made, so nothing was sent. */
  | "unreachable"
  /** Sent, but no usable answer came: a write may have landed. */
  | "interrupted"
  | "timeout";

/** A failed call in our own words. An adapter handles the kinds it expects, and the rest reach the log. */
export class Failure extends StoreError {
  readonly kind: FailureKind;
  readonly retryAfterMs: number;

  constructor(kind: FailureKind, message: string, retryAfterMs = 0) {
    super(message);
    this.kind = kind;
    this.retryAfterMs = retryAfterMs;
  }
}

export const isFailure = (error: unknown, ...kinds: FailureKind[]): error is Failure =>
  error instanceof Failure && kinds.includes(error.kind);

/** For `catch`: gives `value` in place of these kinds of failure. */
export const instead =
  <const T>(value: T, ...kinds: FailureKind[]) =>
  (error: unknown): T => {
    if (isFailure(error, ...kinds)) return value;
    throw error;
  };

/** An error's code or class name, which unlike its message cannot quote a secret. */
export const codeWord = (code: unknown): string =>
  typeof code === "string" && /^[A-Za-z][\w.]{0,59}$/.test(code) ? code : "no error code";

export const denied = (action: string, permission: string): Failure =>
  new Failure("denied", `${action} was denied; grant ${permission}`);

export const throttled = (action: string, retryAfter?: string): Failure =>
  new Failure(
    "throttled",
    `${action} stayed throttled; lower the load on the store or raise its quota`,
    Number(retryAfter) * 1000 || 0,
  );

export const mayNotCreate = (): StoreError =>
  new StoreError("the secret does not exist and the store has `create: false`; create it, or allow creating");

export const notEarlier = (): StoreError =>
  new StoreError("that version is not older than the current one, so it stays; look at the history again");

/** For `catch`, on a call that is optional: gives undefined whatever the store said. */
export function ignoreStoreError(error: unknown): undefined {
  if (!(error instanceof StoreError)) throw error;
}

/** For `catch`, on the look that follows a write to a store with no compare-and-swap. Silence would pass for safety. */
export function raceUnchecked(error: unknown): never {
  if (!(error instanceof StoreError)) throw error;
  const fix = "Compare the latest versions";
  throw new StoreError(
    `our write may have hidden another writer's, and the look for that failed (${error.message}). ${fix}`,
  );
}

const GATEWAY_STATUSES = [502, 503, 504];

/** What an HTTP status means when the store says nothing more exact. */
export function httpFailure(action: string, status: number, code?: unknown): Failure {
  const answer = `HTTP ${status}${code ? `, ${codeWord(code)}` : ""}`;
  // A proxy answers in the store's place only for plain HTTP. Its refusal of a tunnel is a network failure.
  if (status === 407) {
    const fix = "check the user and password in HTTP_PROXY, or list the host in NO_PROXY";
    return new Failure("rejected", `the proxy refused ${action} (${answer}); ${fix}`);
  }
  if (GATEWAY_STATUSES.includes(status) && proxyVariable("http_proxy")) {
    const fix = "check the store's health and, if its address is plain HTTP, the proxy in HTTP_PROXY";
    return new Failure("interrupted", `${action} failed in the store or on the way to it (${answer}); ${fix}`);
  }
  if (status >= 500 || status === 408) {
    return new Failure("interrupted", `${action} failed within the store (${answer}); check the store's health`);
  }
  return new Failure("rejected", `${action} was rejected (${answer}); check the store's address and options`);
}

/** Of the error's own message, only the host and port that Node tried are passed on. */
export function unreachable(cause: string, message: string): Failure {
  const address = /\b(?:connect|getaddrinfo) E[A-Z_]+ ([\w.:-]{1,260}\w)/.exec(message)?.[1];
  const where = address ? ` at ${address}` : "";
  return new Failure(
    "unreachable",
    `the store cannot be reached${where} (${cause}); check its address and the network`,
  );
}

const NEVER_CONNECTED = /^(ECONNREFUSED|ENOTFOUND|EAI_AGAIN|EHOSTUNREACH|ENETUNREACH|EADDRNOTAVAIL)$/;
const TLS_REFUSED = /CERT|^UNABLE_TO_|^ERR_(TLS|SSL)_|^EPROTO$/;

/** Explains an error that came with no answer from the store. */
export function networkFailure(action: string, error: unknown): Failure {
  const { code, name } = (error ?? {}) as NodeJS.ErrnoException;
  const cause = codeWord(code ?? name);
  if (cause === "PROXY_INVALID_URL") {
    const fix = "give HTTPS_PROXY and HTTP_PROXY as http://HOST:PORT, or list the host in NO_PROXY";
    return new Failure("unreachable", `the proxy's address is not HTTP, and SOCKS is not supported (${cause}); ${fix}`);
  }
  if (cause.startsWith("PROXY_")) {
    const fix = "check HTTPS_PROXY and HTTP_PROXY, or list the host in NO_PROXY";
    return new Failure("unreachable", `the proxy gave no connection (${cause}); ${fix}`);
  }
  if (NEVER_CONNECTED.test(cause)) {
    return unreachable(cause, `${(error as Error).message} ${(error as AggregateError).errors?.[0]?.message}`);
  }
  if (TLS_REFUSED.test(cause)) {
    const fix = "check the address, and trust a private CA with NODE_EXTRA_CA_CERTS";
    return new Failure("rejected", `no trusted TLS connection to the store (${cause}); ${fix}`);
  }
  return new Failure("interrupted", `${action} got no usable answer (${cause}); check the store and the network`);
}
