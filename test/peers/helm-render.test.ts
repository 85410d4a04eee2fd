import { spawnSync } from "node:child_process";
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { parse } from "yaml";
import { CHART, helm, render } from "./helm/chart.ts";
import { configOf, DAEMON, expectValid, stores } from "./helm/configs.ts";
import { peer } from "./support/programs.ts";

test("the chart passes Helm's lint, and names this version's image", async () => {
  const { status, stdout } = await peer("helm", ["lint", "--strict", CHART]);
  expect(status, stdout).toBe(0);
  const { version } = JSON.parse(readFileSync("package.json", "utf8"));
  expect((await render()).pod.spec.containers[0].image).toBe(`certcanon:${version}`);
});

test.each(readdirSync("config/examples"))("%s goes through --set-file and stays valid", async (name) => {
  const file = join("config/examples", name);
  const { config, configText } = await render({ ...DAEMON, replicaCount: 2 }, [`--set-file=config=${file}`]);
  expect(config).toMatchObject(parse(readFileSync(file, "utf8")));
  await expectValid(configText);
});

test("the chart's config schema is the generated one", () => {
  const [generated, copy] = ["config/certcanon.schema.json", `${CHART}/config.schema.json`];
  expect(readFileSync(copy, "utf8") === readFileSync(generated, "utf8"), `run: cp ${generated} ${copy}`).toBe(true);
});

test("text config keeps what YAML 1.1 would change", async () => {
  const text = `
stores:
  aws: { type: aws, create: { tags: { public: no, on: Off, y: 1_000, day: 2026-01-02, note: "a no\\n 007" } } }
syncs: [{ name: n, from: aws:no, to: [{ secret: aws:yes }] }]`;
  const image = { repository: "registry.test:5000/pki/certcanon" };
  const { config, configText } = await render({ config: text, image });
  expect(config).toMatchObject(parse(text));
  await expectValid(configText);
});

test.each([
  [16, 0, "is valid"],
  [0, 2, "concurrency"],
])("the documented line validates a rendered concurrency of %i", async (concurrency, code, message) => {
  const [, filter] = readFileSync("docs/deployment.md", "utf8").match(/^helm template .*? \| (.*)$/m);
  const { stdout: input } = await helm("template", { config: configOf({}, { concurrency }) }, [
    "--show-only=templates/configmap.yaml",
  ]);
  const script = filter.replace("certcanon validate", '"$0" "$1" validate');
  const args = ["-c", script, process.execPath, process.env.CERTCANON_MAIN ?? "dist/main.js"];
  const { status, stdout, stderr } = spawnSync("sh", args, { input, encoding: "utf8" });
  expect(stdout + stderr).toContain(message);
  expect(status).toBe(code);
});

test("a CronJob never overlaps, has a deadline, and lets shards fail one by one", async () => {
  const config = configOf({}, { schedule: "7 * * * *" });
  expect((await render({ config })).one("CronJob").spec).toMatchObject({
    schedule: "7 * * * *",
    concurrencyPolicy: "Forbid",
    jobTemplate: { spec: { activeDeadlineSeconds: 600, backoffLimit: 0 } },
  });
  const { spec } = (await render({ config, schedule: "0 3 * * *", shards: 4 })).one("CronJob");
  expect(spec.schedule).toBe("0 3 * * *");
  expect(spec.jobTemplate.spec).toMatchObject({ completions: 4, parallelism: 4, backoffLimitPerIndex: 0 });
  expect(spec.jobTemplate.spec).not.toHaveProperty("backoffLimit");
});

test("two daemons run at once only under the lock", async () => {
  const [single, double] = [await render(DAEMON), await render({ ...DAEMON, replicaCount: 2 })];
  expect(single.config.lock).toBeUndefined();
  expect(single.one("Deployment").spec.strategy.type).toBe("Recreate");
  expect(double.config.lock).toEqual({ type: "kubernetes", namespace: "pki", prefix: "certs-certcanon" });
});

test("only a setting that cannot be reloaded restarts the daemon", async () => {
  const podOf = async (config) => (await render({ ...DAEMON, config })).pod;
  const [plain, paused] = [configOf({}), configOf({ paused: true })];
  const before = await podOf(plain);
  expect(await podOf(paused)).toEqual(before);
  for (const setting of [{ server: { host: "::" } }, { lock: "kubernetes" }]) {
    expect((await podOf(configOf({}, setting))).metadata).not.toEqual(before.metadata);
  }
});

test("the Service reaches the daemon, and the Ingress only its webhooks", async () => {
  const { one, pod, config } = await render({
    ...DAEMON,
    config: configOf({}, { server: { host: "127.0.0.1", port: 9000 } }),
    ingress: { enabled: true, host: "hooks.example.test" },
    serviceMonitor: { enabled: true, labels: { release: "prometheus" } },
  });
  const service = one("Service");
  expect(config.server).toEqual({ host: "0.0.0.0", port: 9000 });
  expect(pod.spec.containers[0].ports).toEqual([{ name: service.spec.ports[0].targetPort, containerPort: 9000 }]);
  expect(pod.metadata.labels).toMatchObject(service.spec.selector);
  const backend = { service: { name: service.metadata.name, port: { name: service.spec.ports[0].name } } };
  expect(one("Ingress").spec.rules).toEqual([
    { host: "hooks.example.test", http: { paths: [{ path: "/hooks", pathType: "Prefix", backend }] } },
  ]);
  const monitor = one("ServiceMonitor");
  expect(service.metadata.labels).toMatchObject(monitor.spec.selector.matchLabels);
  expect(monitor).toMatchObject({
    metadata: { labels: { release: "prometheus" } },
    spec: { endpoints: [{ port: "http" }] },
  });
});

test("workload identity marks the account, and for AKS the pod", async () => {
  const roleArn = "arn:aws:iam::111122223333:role/certcanon";
  const { one, pod } = await render({
    serviceAccount: { annotations: { team: "pki" } },
    workloadIdentity: { eks: { roleArn }, gke: { serviceAccount: "sync@example.test" }, aks: { clientId: "client" } },
  });
  expect(one("ServiceAccount").metadata.annotations).toEqual({
    team: "pki",
    "eks.amazonaws.com/role-arn": roleArn,
    "iam.gke.io/gcp-service-account": "sync@example.test",
    "azure.workload.identity/client-id": "client",
  });
  expect(pod.metadata.labels["azure.workload.identity/use"]).toBe("true");
});

test.each([
  [{ mode: "daemon" }, "/mode"],
  [{ replicas: 2 }, "'replicas' not allowed"],
  [{ shards: 0 }, "/shards"],
  [{ drops: { vendor: { claimName: "vendor" } } }, "/drops/vendor"],
  [{ replicaCount: 2 }, "replicaCount needs mode: deployment"],
  [{ ...DAEMON, shards: 2 }, "shards needs mode: cronjob"],
  [{ serviceAccount: { create: false } }, "set serviceAccount.name"],
  [{ config: "certcanon.yaml" }, "--set-file config=FILE"],
  [{ config: { stores } }, "config.syncs is missing"],
  [{ config: "stores: {}\n---\nsyncs: []" }, "more than one document"],
  [{ config: configOf({}, { stores: { aws: { type: "k8s" } } }) }, "config.stores.aws.type must be one of: acm, aws,"],
  [{ config: "stores: { aws: }" }, "config.stores.aws must be a map of keys, with type"],
  [{ config: configOf({ pasword: "env:P" }) }, "config.syncs[0].pasword is not a key"],
  [{ config: configOf({ from: "k9s:x" }) }, "config.syncs[0].from must be STORE:NAME (stores: aws, k8s, web)"],
  [{ config: configOf({ to: ["k8s:tls"] }) }, "config.syncs[0].to[0] must be a map of keys, with secret"],
  [{ config: configOf({ to: { secret: "k8s:tls" } }) }, "config.syncs[0].to must be a list"],
  [{ config: configOf({ passwords: [1234] }) }, "config.syncs[0].passwords[0] must be text. Give a reference"],
  [{ config: configOf({ passwords: "hunter2" }) }, "config.syncs[0].passwords must be STORE:NAME"],
  [{ config: configOf({}, { stores: { ...stores, k8s: { type: "kubernetes", namespace: ["*"] } } }) }, '"*" alone'],
  [{ schedule: "banana" }, "is not in cron syntax"],
  [{ image: { repository: "/certcanon" } }, "Is $REGISTRY set?"],
  [{ image: { repository: "registry.test:5000/certcanon:1" } }, "A tag goes in image.tag"],
  [{ config: configOf({}, { stores: { ...stores, drops: { type: "file", root: "drops" } } }) }, "stores.drops.root"],
])("mistake %# is refused by name", async (values, message) => {
  const { status, stderr } = await helm("template", values);
  expect(stderr).toContain(message);
  expect(status).toBe(1);
});
