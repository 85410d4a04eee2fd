// Stands in for @aws-sdk/client-secrets-manager: each method is one request of the JSON protocol, unsigned.
import { exchange } from "./network.ts";

export function SecretsManager({ endpoint }) {
  const methodOf = (name) => (input) => send(endpoint, name[0].toUpperCase() + name.slice(1), input);
  return new Proxy({ destroy() {} }, { get: (own, name) => own[name] ?? methodOf(name) });
}

async function send(endpoint, operation, input) {
  const headers = { authorization: "AWS4-HMAC-SHA256 ", "x-amz-target": `secretsmanager.${operation}` };
  const body = JSON.stringify({ ...input, SecretBinary: input.SecretBinary?.toString("base64") });
  const { statusCode, bytes } = await exchange(endpoint, "POST", headers, body);
  const output = JSON.parse(bytes, revive);
  if (statusCode < 300) return output;
  throw Object.assign(new Error(output.message), { name: output.__type, $metadata: { httpStatusCode: statusCode } });
}

function revive(key, value) {
  if (key === "SecretBinary") return Buffer.from(value, "base64");
  return key.endsWith("Date") ? new Date(value * 1000) : value;
}
