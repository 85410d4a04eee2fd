// Stands in for the clients of Secrets Manager and ACM: each method is one request of the JSON protocol, unsigned.
import { exchange } from "./network.ts";

export const KeyAlgorithm = { RSA_2048: "RSA_2048", EC_prime256v1: "EC_prime256v1" };

export function SecretsManager({ endpoint }) {
  return clientOf("secretsmanager", endpoint);
}

export function ACM({ endpoint }) {
  return clientOf("CertificateManager", endpoint);
}

export function ResourceGroupsTaggingAPI({ endpoint }) {
  return clientOf("ResourceGroupsTaggingAPI_20170126", endpoint);
}

function clientOf(service, endpoint) {
  const methodOf = (name) => (input) => send(endpoint, `${service}.${name[0].toUpperCase()}${name.slice(1)}`, input);
  return new Proxy({ destroy() {} }, { get: (own, name) => own[name] ?? methodOf(name) });
}

async function send(endpoint, target, input) {
  const headers = { authorization: "AWS4-HMAC-SHA256 ", "x-amz-target": target };
  const body = JSON.stringify(input, (key, value) =>
    Buffer.isBuffer(input[key]) ? input[key].toString("base64") : value,
  );
  const { statusCode, bytes } = await exchange(endpoint, "POST", headers, body);
  const output = JSON.parse(bytes, revive);
  if (statusCode < 300) return output;
  throw Object.assign(new Error(output.message), { name: output.__type, $metadata: { httpStatusCode: statusCode } });
}

function revive(key, value) {
  if (key === "SecretBinary") return Buffer.from(value, "base64");
  return /(Date|At|^NotAfter|^NotBefore)$/.test(key) ? new Date(Math.round(value * 1000)) : value;
}
