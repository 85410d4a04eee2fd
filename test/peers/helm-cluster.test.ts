import { readFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, expect, test } from "vitest";
import { stringify } from "yaml";
import { scratch, writeFiles } from "../support/cli.ts";
import { authority, crlf, issue, pems } from "../support/pki.ts";
import { eventually, startCluster } from "./helm/cluster.ts";
import { runPod, startPod } from "./helm/kubelet.ts";

const rootCa = authority("Root CA");
const issuer = authority("Issuing CA", rootCa);
const TLS = { "tls.crt": "fullchain", "tls.key": "private_key" };
const messy = (leaf) => ({ "export.pem": crlf(`# exported\n${pems(issuer, leaf)}${leaf.traditionalKeyPem}`) });
const canonical = (leaf) => ({ "tls.crt": pems(leaf, issuer), "tls.key": leaf.keyPem });

const cluster = await startCluster();
afterAll(cluster.stop);

async function installQuietly(namespace, values, args = []) {
  expect(await namespace.install(values, args)).toMatchObject({ status: 0, stderr: "" });
}

async function podsOfOnePass(namespace, count) {
  await namespace.kubectl(["create", "job", "--from=cronjob/certs-certcanon", "now", "--warnings-as-errors"]);
  return namespace.pods(count);
}

test("Helm passes on the warning about a pod that is not restricted", async () => {
  const namespace = await cluster.namespace("control");
  const { stderr } = await namespace.install({ securityContext: { allowPrivilegeEscalation: true } });
  expect(stderr).toContain("would violate PodSecurity");
});

test("the default values install a CronJob that succeeds with no permission", async () => {
  const namespace = await cluster.namespace("defaults");
  await installQuietly(namespace, {});
  const [pod] = await podsOfOnePass(namespace, 1);
  const { status, stdout, root } = await runPod(namespace, pod);
  expect(status, stdout).toBe(0);
  expect(readFileSync(join(root, "var/scratch/cluster-ca.pem"), "utf8")).toContain("BEGIN CERTIFICATE");
  expect(await namespace.permissionsOf(pod)).toEqual([]);
});

test("the default values install a Deployment that becomes ready, and can be scaled up and down", async () => {
  const namespace = await cluster.namespace("daemon");
  await installQuietly(namespace, { mode: "deployment" });
  const [pod] = await namespace.pods(1);
  const { url, stop } = await startPod(namespace, pod);
  const { startupProbe, livenessProbe, readinessProbe } = pod.spec.containers[0];
  for (const { httpGet } of [startupProbe, livenessProbe, readinessProbe]) {
    await eventually(async () => expect((await fetch(url + httpGet.path)).status).toBe(200));
  }
  expect(await stop()).toBe(0);
  for (const replicaCount of [2, 1]) await installQuietly(namespace, { mode: "deployment", replicaCount });
});

test("an upgrade from the self-check to a config file fills an empty Secret, with no right to create one", async () => {
  const namespace = await cluster.namespace("upgraded");
  const leaf = issue("shop.example.test", issuer);
  await namespace.putSecret("export", messy(leaf));
  await namespace.putSecret("shop", {});
  const config = {
    stores: { k8s: { type: "kubernetes", create: false } },
    syncs: [{ name: "shop", from: "k8s:export", to: [{ secret: "k8s:shop", fields: TLS }] }],
  };
  const file = join(scratch({ "certcanon.yaml": stringify(config) }), "certcanon.yaml");
  await installQuietly(namespace, { image: { repository: "registry.example.test/certcanon" } });
  await installQuietly(namespace, {}, [`--set-file=config=${file}`]);

  const [pod] = await podsOfOnePass(namespace, 1);
  const { status, stdout } = await runPod(namespace, pod);
  expect(status, stdout).toBe(0);
  expect(await namespace.secret("shop")).toEqual(canonical(leaf));
  expect(await namespace.permissionsOf(pod)).toEqual(["get secrets export", "get secrets shop", "update secrets shop"]);
});

test("a CronJob guards a Secret in place, and the reload that it owes outlasts an upgrade", async () => {
  const namespace = await cluster.namespace("in-place");
  const [older, first, renewal] = [30, 20, 10].map((age) => issue("shop.example.test", issuer, { days: [-age, 300] }));
  async function job(leaf) {
    await namespace.kubectl(["delete", "secret", "shop", "--ignore-not-found"]);
    await namespace.putSecret("shop", { ...canonical(leaf), "ca.crt": rootCa.pem });
  }
  const folder = scratch();
  const config = {
    stores: { k8s: { type: "kubernetes", create: false } },
    syncs: [
      { name: "shop", from: "k8s:shop", to: [{ secret: "k8s:shop", fields: TLS }] },
      { name: "cas", kind: "bundle", from: "k8s:shop#ca.crt", to: [{ secret: "k8s:shop#ca.crt" }] },
    ],
    notify: [{ type: "command", run: ["rm", join(folder, "ready")] }],
  };
  await job(first);
  await installQuietly(namespace, { config });
  const [pod] = await podsOfOnePass(namespace, 1);
  const { status, stdout, again } = await runPod(namespace, pod);
  expect(status, stdout).toBe(0);

  await job(older);
  expect((await again()).events("refused")).toMatchObject([{ code: "older_than_stored" }]);
  expect(await namespace.secret("shop")).toMatchObject(canonical(first));

  await job(renewal);
  expect((await again()).events("notified")).toEqual([]);
  await installQuietly(namespace, { config, podLabels: { upgraded: "once" } });
  writeFiles(folder, { ready: "" });
  expect((await again()).events("notified")).toMatchObject([{ sync: "shop" }]);
});

test("the shards of a Job split a pattern's matches between them", async () => {
  const [namespace, web] = [await cluster.namespace("sharded"), await cluster.namespace("sharded-web")];
  const sites = Object.fromEntries([..."abcdef"].map((name) => [name, issue(`${name}.example.test`, issuer)]));
  for (const [name, leaf] of Object.entries(sites)) await web.putSecret(`raw-${name}`, messy(leaf));
  await installQuietly(namespace, {
    shards: 2,
    config: {
      stores: { web: { type: "kubernetes", namespace: web.name }, own: { type: "kubernetes" } },
      syncs: [{ name: "site-{name}", from: "web:raw-{name}", to: [{ secret: "own:tls-{name}", fields: TLS }] }],
    },
  });

  const pods = await podsOfOnePass(namespace, 2);
  const written = [];
  for (const pod of pods) {
    const { status, stdout, events } = await runPod(namespace, pod);
    expect(status, stdout).toBe(0);
    expect(events("pass")[0].unchanged).toBe(0);
    expect(events("written")).not.toEqual([]);
    written.push(...events("written").map(({ sync }) => sync));
  }
  expect(written.sort()).toEqual(Object.keys(sites).map((name) => `site-${name}`));
  expect(await namespace.secret("tls-a")).toEqual(canonical(sites.a));
  expect(await web.permissionsOf(pods[0])).toEqual(["get secrets *", "list secrets *"]);
  expect(await namespace.permissionsOf(pods[0])).toEqual(
    ["create", "get", "list", "update"].map((verb) => `${verb} secrets *`),
  );
});

test("replicas sync a Secret under the Lease as the chart's account, which can do nothing more", async () => {
  const [namespace, web] = [await cluster.namespace("replicas"), await cluster.namespace("replicas-web")];
  const leaf = issue("shop.example.test", issuer);
  const locked = leaf.key.export({ type: "pkcs8", format: "pem", cipher: "aes-256-cbc", passphrase: "open sesame" });
  await namespace.putSecret("export", { "shop.crt": crlf(pems(issuer, leaf)), "shop.key": locked });
  await namespace.putSecret("passwords", { key: "open sesame" });
  await namespace.putSecret("tokens", { HOOK_TOKEN: "a-token-that-is-long-enough" });
  await web.putSecret("shop", { note: "not ours" });
  await installQuietly(namespace, {
    mode: "deployment",
    replicaCount: 2,
    drops: { shop: { secret: { secretName: "export" } } },
    secretFiles: ["passwords"],
    envFrom: [{ secretRef: { name: "tokens" } }],
    ingress: { enabled: true, className: "public", host: "hooks.example.test" },
    config: {
      stores: {
        drops: { type: "file", root: "/var/drops" },
        secrets: { type: "file", root: "/var/secrets" },
        Web_K8s: { type: "kubernetes", namespace: web.name, create: false },
      },
      syncs: [
        {
          name: "shop",
          from: "drops:shop",
          passwords: "secrets:passwords/key",
          to: [{ secret: "Web_K8s:shop", fields: TLS }],
        },
      ],
      webhooks: { rotation: { type: "token", secret: "env:HOOK_TOKEN" } },
    },
  });

  const pods = await namespace.pods(2);
  const replicas = await Promise.all(pods.map((pod) => startPod(namespace, pod)));
  for (const { url } of replicas) {
    await eventually(async () => expect((await fetch(`${url}/readyz`)).status).toBe(200));
    const headers = { authorization: "Bearer a-token-that-is-long-enough" };
    const reply = await fetch(`${url}/hooks/rotation?wait=true`, { method: "POST", headers });
    expect(reply.status, await reply.text()).toBe(200);
  }
  for (const { stop } of replicas) expect(await stop()).toBe(0);

  expect(await web.secret("shop")).toEqual({ ...canonical(leaf), note: "not ours" });
  const { items: leases } = await namespace.get("leases");
  expect(leases).toMatchObject([{ metadata: { name: "certs-certcanon-web-k8s" }, spec: { holderIdentity: "" } }]);
  expect(await web.permissionsOf(pods[0])).toEqual(["get secrets shop", "update secrets shop"]);
  expect(await namespace.permissionsOf(pods[0])).toEqual([
    "create leases *",
    "get leases certs-certcanon-web-k8s",
    "update leases certs-certcanon-web-k8s",
  ]);
  expect(await (await cluster.namespace("unrelated")).permissionsOf(pods[0])).toEqual([]);
});

const notes = await cluster.namespace("notes");
async function notesOf(values) {
  // A client-side install needs no CRD for the PrometheusRule.
  const { status, stdout, stderr } = await notes.install(values, ["--dry-run=client"]);
  expect(status, stderr).toBe(0);
  return stdout.split("\nNOTES:\n")[1];
}
const reading = (from) => ({
  stores: { drops: { type: "file", root: "/var/drops" }, k8s: { type: "kubernetes" } },
  syncs: [{ name: "shop", from, to: [{ secret: "k8s:shop" }] }],
});
const drops = { shop: { emptyDir: {} } };
const prometheusRule = { enabled: true };

test.each([
  [{}, []],
  [{ config: reading("drops:shop") }, ["No volume contains /var/drops/shop"]],
  [{ config: reading("drops:shop2"), drops }, ["No volume contains /var/drops/shop2"]],
  [{ config: reading(["drops:shop/a.pem", "drops:."]), drops }, []],
  [
    { config: { ...reading("k8s:web/raw"), stores: { k8s: { type: "kubernetes", namespace: "*" } } } },
    ["read every Secret of the cluster"],
  ],
  [{ ingress: { enabled: true } }, ["needs mode: deployment"]],
  [{ mode: "deployment", ingress: { enabled: true } }, ["ingress.host", "ingress.tls", "config.webhooks"]],
])("the notes warn of doubtful set-up %#", async (values, expected) => {
  const warnings = (await notesOf(values)).match(/^WARNING.*/gm) ?? [];
  expect(warnings).toEqual(expected.map((text) => expect.stringContaining(text)));
});

test("the notes give each manual Job a new name, and read every shard's log", async () => {
  expect(await notesOf({ shards: 3 })).toMatch(
    /date \+%s\)\n.*create job.*"\$job"\n.*logs --selector="job-name=\$job"/,
  );
});

test.each([
  ["0 3 * * *", true],
  ["0 */2 * * *", true],
  ["@daily", true],
  ["7 * * * *", false],
])("a schedule of %s is warned of as slower than the alert: %s", async (schedule, isSlow) => {
  expect((await notesOf({ schedule, prometheusRule })).includes("staleAfterSeconds")).toBe(isSlow);
});
