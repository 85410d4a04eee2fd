// Prints the CPU time and peak memory behind the chart's resource requests. Run it on Node 24, as the image does,
// once `npm run test:peers` has installed the API server. The clouds are the tests' own servers, on loopback.
import "../test/support/offline.ts";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { createInterface } from "node:readline";
import { text } from "node:stream/consumers";
import { startKubernetes } from "../test/peers/support/servers.ts";
import { MAIN, writeFiles } from "../test/support/cli.ts";
import { fakeAws } from "../test/support/fakes/aws.ts";
import { fakeAzure } from "../test/support/fakes/azure.ts";
import { fakeGcp } from "../test/support/fakes/gcp.ts";
import { authority, crlf, issue, newKey, pems } from "../test/support/pki.ts";

const DAEMON_PASSES = 10;
const REPORT_USAGE = resolve("bench/report-usage.cjs");
const DESTINATIONS = {
  aws: { secret: "aws:SET-{name}" },
  gcp: { secret: "gcp:SET-{name}" },
  azure: { secret: "azure:SET-{name}", format: "pfx" },
  k8s: { secret: "k8s:SET-{name}", fields: { "tls.crt": "fullchain", "tls.key": "private_key" } },
};

const folder = mkdtempSync(join(tmpdir(), "certcanon-measure-"));
const [aws, gcp, azure, k8s] = await Promise.all([fakeAws(), fakeGcp(), fakeAzure(), startKubernetes()]);
const key = newKey("rsa");
const issuer = authority("Issuing CA", authority("Root CA"), { key: newKey("rsa") });

function writeProject(count, stores) {
  const set = `set${count}-${stores.length}`;
  for (let index = 0; index < count; index++) {
    const leaf = issue(`site${index}.example.test`, issuer, { key });
    writeFiles(folder, { [`${set}/${index}/export.pem`]: crlf(pems(issuer, leaf) + leaf.traditionalKeyPem) });
  }
  const drops = { type: "file", root: set, settleSeconds: 0 };
  const to = stores.map((name) => ({ ...DESTINATIONS[name], secret: DESTINATIONS[name].secret.replace("SET", set) }));
  const config = {
    schedule: "*/3 * * * * *",
    server: { port: 0 },
    stores: { drops, aws: aws.config, gcp: gcp.config, azure: azure.config, k8s: { type: "kubernetes" } },
    syncs: [{ name: "{name}", from: "drops:{name}", to }],
  };
  writeFiles(folder, { "certcanon.yaml": JSON.stringify(config) });
}

async function measure(command) {
  const args = ["--require", REPORT_USAGE, MAIN, command, "-c", join(folder, "certcanon.yaml")];
  const child = spawn(process.execPath, args, { env: { ...process.env, KUBECONFIG: k8s.admin } });
  let passes = 0;
  const errors = [];
  createInterface(child.stdout).on("line", (line) => {
    const { event, level } = JSON.parse(line);
    if (level === "error") errors.push(line);
    if (event === "pass" && ++passes === DAEMON_PASSES) child.kill("SIGTERM");
  });
  const [stderr, [status]] = await Promise.all([text(child.stderr), once(child, "close")]);
  if (status !== 0 || errors.length) throw new Error(`certcanon ${command} failed: ${errors[0] ?? stderr}`);
  const cpuMicroseconds = stderr.match(/^cpu (\d+)$/m)[1];
  const peakKib = stderr.match(/^peak (\d+)$/m)[1];
  return `${(cpuMicroseconds / 1e6).toFixed(1)} s, ${Math.round(peakKib / 1024)} MiB`;
}

try {
  console.log(
    `| Syncs | Destinations | \`sync\`, all written | \`sync\`, idle | \`run\`, ${DAEMON_PASSES} idle passes |`,
  );
  console.log("|---|---|---|---|---|");
  const all = Object.keys(DESTINATIONS);
  for (const [count, stores] of [
    [10, ["aws"]],
    [10, all],
    [100, all],
    [1000, ["aws"]],
  ]) {
    writeProject(count, stores);
    const cells = [count, stores.join(", "), await measure("sync"), await measure("sync"), await measure("run")];
    console.log(`| ${cells.join(" | ")} |`);
  }
} finally {
  await Promise.all([aws, gcp, azure, k8s].map((server) => server.stop()));
  rmSync(folder, { recursive: true, force: true });
}
