// The least that a script can do for each drop: parse the leaf and the key once, verify, and compare.
// Usage: bare.js FOLDER [AWS_ENDPOINT]. With an endpoint, stored values are read from there, one by one.
import { createPrivateKey, X509Certificate } from "node:crypto";
import { readdirSync, readFileSync } from "node:fs";

const [folder, endpoint] = process.argv.slice(2);
const aws = endpoint && (await import("@aws-sdk/client-secrets-manager"));
const credentials = { accessKeyId: "test", secretAccessKey: "test" };
const client = aws && new aws.SecretsManagerClient({ endpoint, region: "us-east-1", credentials });
let issuerKey;

/** Gives the drop's PEM blocks: its certificates, and then its key. */
function readDrop(entry) {
  const path = `${folder}/drops/${entry.name}`;
  const files = entry.isFile() ? [path] : [`${path}/site.crt`, `${path}/site.key`];
  return files.flatMap((file) => readFileSync(file, "utf8").split(/(?=-----BEGIN)/));
}

for (const entry of readdirSync(`${folder}/drops`, { withFileTypes: true })) {
  const name = entry.name.replace(".pem", "");
  const [certificate, issuer, policy, , key] = readDrop(entry);
  const leaf = new X509Certificate(certificate);
  issuerKey ??= new X509Certificate(issuer).publicKey;
  if (!leaf.verify(issuerKey) || !leaf.checkPrivateKey(createPrivateKey(key))) throw new Error(`${name} is broken`);
  const stored = client
    ? (await client.send(new aws.GetSecretValueCommand({ SecretId: name }))).SecretString
    : readFileSync(`${folder}/out/${name}`, "utf8");
  if (stored !== JSON.stringify({ certificate, chain: issuer + policy, private_key: key }))
    throw new Error(`${name} differs`);
}
