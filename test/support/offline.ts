// Runs before every test file, and child processes inherit it: no SDK may find real credentials or a metadata address.
import fc from "fast-check";
import { afterAll, vi } from "vitest";

// Files share a worker, so each leaves the environment and the clock as it found them.
const found = { ...process.env };
afterAll(() => {
  vi.useRealTimers();
  vi.restoreAllMocks();
  vi.unstubAllEnvs();
  vi.unstubAllGlobals();
  for (const name of Object.keys(process.env)) if (!(name in found)) delete process.env[name];
  Object.assign(process.env, found);
});

for (const name of Object.keys(process.env)) {
  if (/^(AWS|AZURE|ARM|GOOGLE|GCLOUD|GCE|GRPC|VAULT|KUBERNETES)_|^LOG_LEVEL$/.test(name)) delete process.env[name];
}
Object.assign(process.env, {
  AWS_ACCESS_KEY_ID: "test",
  AWS_SECRET_ACCESS_KEY: "test",
  AWS_REGION: "us-east-1",
  AWS_ENDPOINT_URL: "http://127.0.0.1:9",
  AWS_EC2_METADATA_DISABLED: "true",
  AWS_CONFIG_FILE: "/dev/null",
  AWS_SHARED_CREDENTIALS_FILE: "/dev/null",
  METADATA_SERVER_DETECTION: "none",
  AZURE_TOKEN_CREDENTIALS: "EnvironmentCredential",
  KUBECONFIG: "/dev/null",
});

fc.configureGlobal({ seed: 20_261_225 });
