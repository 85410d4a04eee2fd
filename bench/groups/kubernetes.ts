// Against the real kube-apiserver and etcd, which `npm run test:peers` installs.
import { existsSync, mkdtempSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { linkTo, objectsOf } from "../../test/peers/support/cluster.ts";
import { PREFIX } from "../../test/peers/support/programs.ts";
import { startKubernetes } from "../../test/peers/support/servers.ts";
import { writeFiles } from "../../test/support/cli.ts";
import { authority, issue, newKey } from "../../test/support/pki.ts";
import { idleSync, MAIN, median, node, withDaemon } from "../processes.ts";
import { ms, note, report, times } from "../report.ts";

const SECRETS_PER_NAMESPACE = 10;
const RENEWALS = 41;
const SCHEDULED_PASSES = 3;
const NEVER = "0 0 29 2 *";

const key = newKey("rsa");
const issuer = authority("Issuing CA", authority("Root CA"));
const nameOf = (number) => `team${Math.floor(number / SECRETS_PER_NAMESPACE)}/site${number}`;

function putCertificate(objects, number, firstDay) {
  const leaf = issue(`site${number}.example.test`, issuer, { key, days: [firstDay, 300] });
  const data = { "tls.crt": leaf.pem + issuer.pem, "tls.key": leaf.traditionalKeyPem };
  return () => objects.putSecret(nameOf(number), data, { type: "kubernetes.io/tls" });
}

async function addSecrets(objects, from, to) {
  for (let first = from; first < to; first += SECRETS_PER_NAMESPACE) {
    await objects.putNamespace(nameOf(first).split("/")[0]);
    const numbers = Array.from({ length: SECRETS_PER_NAMESPACE }, (_, index) => first + index);
    await Promise.all(numbers.map((number) => putCertificate(objects, number, -50)()));
  }
}

function writeConfig(folder, { schedule = NEVER, endpoint = undefined } = {}) {
  const config = {
    schedule,
    server: { port: 0 },
    stores: { cluster: { type: "kubernetes", namespace: "*", endpoint }, out: { type: "file", root: "out" } },
    syncs: [{ name: "{ns}-{name}", from: "cluster:{ns}/{name}", to: [{ secret: "out:{ns}/{name}" }] }],
  };
  writeFiles(folder, { "certcanon.yaml": JSON.stringify(config) });
  return join(folder, "certcanon.yaml");
}

/** Of the thread that runs JavaScript. */
const cpuMs = (pid) => readFileSync(`/proc/${pid}/schedstat`, "utf8").split(" ")[0] / 1e6;
const peakMb = (pid) => (readFileSync(`/proc/${pid}/status`, "utf8").match(/^VmHWM:\s*(\d+)/m)[1] * 1024) / 1e6;

/** A pass does not wait long for a listing, whose matches then get a pass of their own. */
async function firstPass(daemon, count) {
  for (;;) {
    const { written, unchanged, refused, failed } = await daemon.next("pass");
    if (refused || failed) throw new Error(`a pass had ${refused} refused and ${failed} failed`);
    if (written + unchanged === count) return;
  }
}

/** The medians of the time from a Secret's update to its `written` line, and of the daemon's CPU time for it. */
function renewalCost(server, folder, count, firstDay) {
  async function measure(daemon) {
    await firstPass(daemon, count);
    const samples = [];
    for (let number = 0; number < RENEWALS; number++) {
      const renew = putCertificate(objectsOf(server), number, firstDay);
      const before = { time: performance.now(), cpu: cpuMs(daemon.pid) };
      await Promise.all([renew(), daemon.next("written", "watch")]);
      const time = performance.now() - before.time;
      // What the daemon does after the write counts too.
      await sleep(100);
      samples.push({ time, cpu: cpuMs(daemon.pid) - before.cpu });
    }
    const [time, cpu] = ["time", "cpu"].map((figure) => median(samples.map((sample) => sample[figure])));
    return { time, cpu, mb: peakMb(daemon.pid) };
  }
  return withDaemon(writeConfig(folder), measure, { KUBECONFIG: server.admin });
}

function peakOverScheduledPasses(server, folder, count) {
  async function measure(daemon) {
    await firstPass(daemon, count);
    for (let pass = 0; pass < SCHEDULED_PASSES; pass++) await daemon.next("pass", "schedule");
    return peakMb(daemon.pid);
  }
  return withDaemon(writeConfig(folder, { schedule: "*/10 * * * * *" }), measure, { KUBECONFIG: server.admin });
}

async function idleRequests(server, folder, count) {
  const link = await linkTo(server);
  try {
    const config = writeConfig(folder, { endpoint: link.url });
    await node(MAIN, "sync", "-c", config);
    link.calls.length = 0;
    await idleSync(config, count);
    return link.calls.filter(({ url }) => url.includes("/secrets")).length;
  } finally {
    link.stop();
  }
}

/** The daemon's requests, watches aside, when one more namespace joins these many in a fan-out. */
async function newNamespaceRequests(server, folder, count) {
  const objects = objectsOf(server);
  const labels = { fleet: `${count}` };
  for (let number = 0; number < count; number++) await objects.putNamespace(`fleet${count}-${number}`, labels);
  const link = await linkTo(server);
  const cluster = { type: "kubernetes", namespaceSelector: `fleet=${count}`, endpoint: link.url };
  const to = [{ secret: `cluster:*/ca${count}`, fields: { "ca.crt": "bundle" } }];
  const config = {
    schedule: NEVER,
    server: { port: 0 },
    stores: { cluster, drops: { type: "file", root: ".", settleSeconds: 0 } },
    syncs: [{ name: "ca", kind: "bundle", from: "drops:ca.pem", to }],
  };
  writeFiles(folder, { "fan-out.yaml": JSON.stringify(config), "ca.pem": issuer.pem });

  async function untilQuiet() {
    const requests = () => link.calls.filter(({ isWatch }) => !isWatch).length;
    for (let before = -1; before < requests(); await sleep(2000)) before = requests();
    return requests();
  }
  async function measure(daemon) {
    await firstPass(daemon, count);
    const before = await untilQuiet();
    await objects.putNamespace(`fleet${count}-new`, labels);
    await eventuallyWritten(`fleet${count}-new/ca${count}`);
    return (await untilQuiet()) - before;
  }
  async function eventuallyWritten(name) {
    while (!(await objects.get("secrets", name)).data) await sleep(100);
  }
  return withDaemon(join(folder, "fan-out.yaml"), measure).finally(link.stop);
}

async function measureNewNamespace(server, folder) {
  const few = await newNamespaceRequests(server, folder, 20);
  const many = await newNamespaceRequests(server, folder, 200);
  report("requests for a new namespace among 200 and among 20", `${many} and ${few}`, "no more", many <= few);
}

async function measureAll(server, folder) {
  await addSecrets(objectsOf(server), 0, 200);
  const requests = await idleRequests(server, folder, 200);
  report("requests for Secrets in an idle sync of 200", `${requests}`, "at most 5", requests <= 5);
  const small = await renewalCost(server, folder, 200, -40);

  await addSecrets(objectsOf(server), 200, 5000);
  const large = await renewalCost(server, folder, 5000, -30);
  for (const [count, { time }] of Object.entries({ 200: small, "5,000": large })) {
    report(`a renewal to a file, among ${count}`, `${ms(time)}, median of ${RENEWALS}`, "under 500", time < 500);
  }
  const growth = large.cpu / small.cpu;
  const cost = `${large.cpu.toFixed(1)} ms against ${small.cpu.toFixed(1)} ms, ${times(growth)}`;
  report("a renewal's CPU time among 5,000 and among 200", cost, "under 1.5 times", growth < 1.5);

  const idleMb = await peakOverScheduledPasses(server, folder, 5000);
  const peaks = `${large.mb.toFixed(0)} MB writing them all, ${idleMb.toFixed(0)} MB over idle passes`;
  const isSmall = Math.max(large.mb, idleMb) < 250;
  report("the daemon's peak memory with 5,000 Secrets in 500 namespaces", peaks, "under 250", isSmall);
  note(`requests for Secrets in an idle sync of 5,000: ${await idleRequests(server, folder, 5000)}`);
}

export async function run() {
  if (!existsSync(join(PREFIX, "bin/kube-apiserver"))) {
    note("Kubernetes is not measured: run scripts/install-peers.sh first");
    return;
  }
  const server = await startKubernetes();
  const folder = mkdtempSync(join(tmpdir(), "certcanon-bench-"));
  try {
    await measureAll(server, folder);
    await measureNewNamespace(server, folder);
  } finally {
    await server.stop();
    rmSync(folder, { recursive: true, force: true });
  }
}
