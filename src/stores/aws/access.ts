import type { AwsAccess } from "../options.ts";
import { newAgents } from "../transport/agents.ts";
import type { Operation } from "../transport/calls.ts";
import { isLoopback } from "../transport/endpoint.ts";
import { codeWord, denied, Failure, httpFailure, networkFailure, throttled } from "../transport/failure.ts";
import { explainCredentials } from "./credentials.ts";

/** What the SDK's errors may carry. The message is matched, never passed on. */
export interface AwsError {
  name: string;
  message: string;
  $metadata?: { httpStatusCode?: number };
}

/** The client settings that every AWS service shares. The client's `destroy` closes its connections. */
export async function clientConfig({ region, endpoint, roleArn, externalId }: AwsAccess) {
  const { env } = process;
  // The notice is about later SDK releases, and would break the one-line log format.
  env.AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED ??= "true";
  const emulator = endpoint !== undefined && isLoopback(endpoint);
  const base = emulator
    ? {
        endpoint,
        region: region ?? (env.AWS_REGION || "us-east-1"),
        credentials: {
          accessKeyId: env.AWS_ACCESS_KEY_ID || "emulator",
          secretAccessKey: env.AWS_SECRET_ACCESS_KEY || "emulator",
          sessionToken: env.AWS_SESSION_TOKEN,
        },
      }
    : { region };
  // The providers for instance and container metadata make their own connections, so they never go through a proxy.
  const { httpAgent, httpsAgent } = newAgents({ maxSockets: 50 });
  const requestHandler = { httpAgent, httpsAgent };
  const forCredentials = { requestHandler: { ...requestHandler, requestTimeout: 10_000, throwOnRequestTimeout: true } };
  const config = {
    ...base,
    endpoint,
    maxAttempts: 1,
    requestHandler,
    // The default chain hands this to its STS and SSO clients.
    clientConfig: forCredentials,
  };
  if (!roleArn) return config;

  const { fromNodeProviderChain, fromTemporaryCredentials } = await import("@aws-sdk/credential-providers");
  const assumeRole = fromTemporaryCredentials({
    params: { RoleArn: roleArn, ExternalId: externalId, RoleSessionName: "certcanon" },
    masterCredentials: base.credentials ?? fromNodeProviderChain({ clientConfig: forCredentials }),
    clientConfig: { ...base, ...forCredentials },
  });
  const credentials: typeof assumeRole = (caller) =>
    assumeRole(caller).catch((error: AwsError) => {
      const permission = `sts:AssumeRole on ${roleArn}, and check the role's trust policy and externalId`;
      const failure = explainAws(error, { name: "AssumeRole", permission });
      // Whatever became of this call, the one it was made for has not been sent.
      throw failure.kind === "interrupted" ? new Failure("unreachable", failure.message) : failure;
    });
  return { ...config, credentials };
}

const THROTTLED = /^(Throttling(Exception)?|TooManyRequestsException|RequestLimitExceeded|SlowDown)$/;
const BAD_CREDENTIALS = /^(UnrecognizedClient|Invalid(AccessKeyId|ClientTokenId|Signature)|ExpiredToken|SignatureDoes)/;

/** Explains the errors that every AWS service gives. */
export function explainAws(error: AwsError, { name: action, permission }: Operation): Failure {
  const status = error.$metadata?.httpStatusCode;
  const code = codeWord(error.name);
  const credentialProblem = explainCredentials(error, action);
  if (credentialProblem) return new Failure("rejected", credentialProblem);
  if (error.message === "Region is missing") {
    return new Failure("rejected", "no AWS region is set; give the store a `region`, or set AWS_REGION");
  }
  if (THROTTLED.test(code) || status === 429) return throttled(action);
  if (BAD_CREDENTIALS.test(code)) {
    return new Failure("rejected", `AWS did not accept the credentials (${code}); renew them and check the clock`);
  }
  if (code.startsWith("AccessDenied") || status === 403) {
    const needsKey = /kms/i.test(error.message);
    return denied(action, needsKey ? "kms:Decrypt, and to write kms:GenerateDataKey, on its KMS key" : permission);
  }
  return status && status >= 300 ? httpFailure(action, status, code) : networkFailure(action, error);
}
