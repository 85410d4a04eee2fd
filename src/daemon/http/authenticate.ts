import { createRemoteJWKSet, errors, jwtVerify } from "jose";
import type { WebhookOptions } from "../../config/schema.ts";
import { StoreError } from "../../model/errors.ts";
import { isSameSecret, standardSignature } from "../../model/webhook-signature.ts";

const SIGNATURE_TOLERANCE_SECONDS = 300;

export interface Delivery {
  header(name: string): string | undefined;
  query(name: string): string | undefined;
  body: Buffer;
}

/** Gives the reason to turn a caller away, for the log only, or undefined to let it in. Throws when it cannot tell. */
export type Authenticate = (delivery: Delivery) => Promise<string | undefined>;

/** The current value of a reference; undefined when it is empty or not set. */
export type ReadToken = (reference: string) => Promise<string | undefined>;

export function authenticator(options: WebhookOptions, readToken: ReadToken): Authenticate {
  if (options.type === "pubsub") return googleToken(options);
  const against = async (check: (secret: string) => string | undefined) => {
    const secret = await readToken(options.secret);
    return secret ? check(secret) : `${options.secret} is empty or not set, so nobody is let in`;
  };
  if (options.type === "standard") return (delivery) => against((secret) => checkSignature(delivery, secret));
  return async (delivery) => {
    const offered = [
      credentials(delivery, "bearer"),
      options.type === "eventbridge" ? delivery.header(options.header) : undefined,
      options.type === "eventbridge" ? basicPassword(delivery) : undefined,
      options.type === "eventgrid" ? delivery.query("token") : undefined,
    ].filter((token) => token !== undefined);
    if (!offered.length) return "it carries no token";
    return against((secret) =>
      offered.some((token) => isSameSecret(token, secret)) ? undefined : "its token is wrong",
    );
  };
}

function credentials({ header }: Delivery, scheme: string): string | undefined {
  const [, given, value] = header("authorization")?.match(/^(\S+) +(.+)$/) ?? [];
  return given?.toLowerCase() === scheme ? value : undefined;
}

const basicPassword = (delivery: Delivery): string | undefined =>
  Buffer.from(credentials(delivery, "basic") ?? "", "base64")
    .toString()
    .match(/:(.*)/s)?.[1];

function checkSignature({ header, body }: Delivery, secret: string): string | undefined {
  const [id, timestamp, signatures] = ["id", "timestamp", "signature"].map((name) => header(`webhook-${name}`));
  if (!id || !timestamp || !signatures || !/^\d+$/.test(timestamp)) return "it lacks a Standard Webhooks header";
  const expected = standardSignature(secret, id, timestamp, body);
  if (!expected) return "the webhook's secret is not whsec_ and base64";
  if (!signatures.split(" ").some((signature) => isSameSecret(signature, expected))) return "its signature is wrong";
  const isFresh = Math.abs(Date.now() / 1000 - Number(timestamp)) <= SIGNATURE_TOLERANCE_SECONDS;
  return isFresh ? undefined : "its timestamp is over five minutes off; check both clocks";
}

function googleToken({ audience, serviceAccount, jwksUrl }: Extract<WebhookOptions, { type: "pubsub" }>): Authenticate {
  const keys = createRemoteJWKSet(new URL(jwksUrl));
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
  return async (delivery) => {
    const token = credentials(delivery, "bearer");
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
