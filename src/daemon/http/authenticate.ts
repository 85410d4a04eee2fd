import { createRemoteJWKSet, customFetch, errors, jwtVerify } from "jose";
import type { WebhookOptions } from "../../config/schema.ts";
import { StoreError } from "../../model/errors.ts";
import { isSameSecret, standardSignature } from "../../model/webhook-signature.ts";
import { send } from "../../stores/transport/http.ts";

const SIGNATURE_TOLERANCE_SECONDS = 300;
const MOST_KEY_SET_BYTES = 256 * 1024;

/** What a request shows before its body is read. */
export interface Caller {
  header(name: string): string | undefined;
  query(name: string): string | undefined;
}

/** Gives the reason to reject a caller, for the log only, or undefined to let it in. Throws when it cannot tell. */
export type Authenticate = (caller: Caller, readBody: () => Promise<Buffer>) => Promise<string | undefined>;

/** The current value of a reference; undefined when it is empty or not set. */
export type ReadToken = (reference: string) => Promise<string | undefined>;

export function authenticator(options: WebhookOptions, readToken: ReadToken): Authenticate {
  if (options.type === "pubsub") return googleToken(options);
  const against = async (check: (secret: string) => ReturnType<Authenticate>) => {
    const secret = await readToken(options.secret);
    return secret ? check(secret) : `${options.secret} is empty or not set, so nobody is let in`;
  };
  if (options.type === "standard")
    return (caller, readBody) => against((secret) => checkSignature(caller, readBody, secret));
  return async (caller) => {
    const offered = [
      credentials(caller, "bearer"),
      options.type === "eventbridge" ? caller.header(options.header) : undefined,
      options.type === "eventbridge" ? basicPassword(caller) : undefined,
      options.type === "eventgrid" ? caller.query("token") : undefined,
    ].filter((token) => token !== undefined);
    if (!offered.length) return "it carries no token";
    return against(async (secret) =>
      offered.some((token) => isSameSecret(token, secret)) ? undefined : "its token is wrong",
    );
  };
}

function credentials({ header }: Caller, scheme: string): string | undefined {
  const [, given, value] = header("authorization")?.match(/^(\S+) +(.+)$/) ?? [];
  return given?.toLowerCase() === scheme ? value : undefined;
}

const basicPassword = (caller: Caller): string | undefined =>
  Buffer.from(credentials(caller, "basic") ?? "", "base64")
    .toString()
    .match(/:(.*)/s)?.[1];

async function checkSignature(
  { header }: Caller,
  readBody: () => Promise<Buffer>,
  secret: string,
): Promise<string | undefined> {
  const [id, timestamp, signatures] = ["id", "timestamp", "signature"].map((name) => header(`webhook-${name}`));
  if (!id || !timestamp || !signatures || !/^\d+$/.test(timestamp)) return "it lacks a Standard Webhooks header";
  const expected = standardSignature(secret, id, timestamp, await readBody());
  if (!expected) return "the webhook's secret is not whsec_ and base64";
  if (!signatures.split(" ").some((signature) => isSameSecret(signature, expected))) return "its signature is wrong";
  const isFresh = Math.abs(Date.now() / 1000 - Number(timestamp)) <= SIGNATURE_TOLERANCE_SECONDS;
  return isFresh ? undefined : "its timestamp is over five minutes off; check both clocks";
}

/** Node's own `fetch` ignores HTTPS_PROXY. */
async function fetchThroughProxy(url: string, { signal }: { signal: AbortSignal }): Promise<Response> {
  const { status, text } = await send(url, { signal, maxBytes: MOST_KEY_SET_BYTES });
  return new Response(text, { status });
}

function googleToken({ audience, serviceAccount, jwksUrl }: Extract<WebhookOptions, { type: "pubsub" }>): Authenticate {
  const keys = createRemoteJWKSet(new URL(jwksUrl), { [customFetch]: fetchThroughProxy });
  const key: Parameters<typeof jwtVerify>[1] = (header, token) =>
    keys(header, token).catch((error: unknown) => {
      if (error instanceof errors.JWKSNoMatchingKey || error instanceof errors.JWKSMultipleMatchingKeys) throw error;
      throw new StoreError(`cannot fetch the signing keys from ${jwksUrl}. Allow that connection.`);
    });
  const checks = {
    algorithms: ["RS256"],
    issuer: ["https://accounts.google.com", "accounts.google.com"],
    audience,
    requiredClaims: ["exp"],
    clockTolerance: 30,
  };
  return async (caller) => {
    const token = credentials(caller, "bearer");
    if (!token) return "it carries no token";
    try {
      const { payload } = await jwtVerify(token, key, checks);
      // Anybody can have Google sign a token for our audience.
      const isOurs = payload.email === serviceAccount && payload.email_verified === true;
      return isOurs ? undefined : "its token is not that of `serviceAccount`";
    } catch (error) {
      if (error instanceof StoreError) throw error;
      const isClaim = error instanceof errors.JWTClaimValidationFailed || error instanceof errors.JWTExpired;
      return isClaim ? `the claim ${error.claim} of its token is wrong` : "its token is not signed by Google";
    }
  };
}
