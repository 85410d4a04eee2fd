// The daemon over a whole cluster, as the chart's own account. Its schedule never comes, so only a watch can act.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, expect, onTestFinished, test } from "vitest";
import { ca, eventually, renewals } from "../support/daemon.ts";
import { authority, bundleFormat } from "../support/pki.ts";
import { startCluster } from "./helm/cluster.ts";
import { startPod } from "./helm/kubelet.ts";
import { linkTo, objectsOf } from "./support/cluster.ts";

const cluster = await startCluster();
afterAll(cluster.stop);
const { putNamespace, putSecret, putConfigMap, terminate, get, remove } = objectsOf(cluster.server);
const shop = renewals("shop.example.test", 4);
const EXPORT = { name: "{ns}-{name}", from: "cluster:{ns}/{name}", to: [{ secret: "out:{ns}/{name}" }] };
const HAND_OUT = {
  name: "ca",
  kind: "bundle",
  from: "own:ca",
  to: [{ secret: "maps:*/ca", fields: { "ca.crt": "bundle" } }],
};

const issueTo = (name, leaf, label) =>
  putSecret(
    name,
    { "tls.crt": leaf.pem + ca.pem, "tls.key": leaf.traditionalKeyPem },
    { type: "kubernetes.io/tls", labels: { export: label } },
  );

const holdsBundle = (namespace, ...certificates) =>
  eventually(async () =>
    expect((await get("configmaps", `${namespace}/ca`)).data).toEqual({ "ca.crt": bundleFormat(...certificates) }),
  );

/** Installs a release, in a namespace of that name whose Secret `ca` holds one CA. */
async function install(name, stores, syncs) {
  const namespace = await cluster.namespace(name);
  await putSecret(`${name}/ca`, { "ca.crt": ca.pem });
  async function upgrade(given) {
    const { status, stderr } = await namespace.install({
      mode: "deployment",
      schedule: "0 0 29 2 *",
      extraVolumes: [{ name: "out", emptyDir: {} }],
      extraVolumeMounts: [{ name: "out", mountPath: "/var/out" }],
      config: {
        stores: { out: { type: "file", root: "/var/out" }, own: { type: "kubernetes", watch: true }, ...stores },
        syncs: given,
      },
    });
    expect(status, stderr).toBe(0);
  }
  await upgrade(syncs);
  const [pod] = await namespace.pods(1);

  async function start() {
    const link = await linkTo(cluster.server);
    onTestFinished(link.stop);
    const daemon = await startPod(namespace, pod, link.url);
    const logged = (fields) => eventually(() => expect(daemon.lines).toContainEqual(expect.objectContaining(fields)));
    const exported = (secret) => readFileSync(join(daemon.root, "var/out", secret), "utf8");
    const exports = (secret, value) => eventually(() => expect(exported(secret)).toBe(value));
    await logged({ event: "pass" });
    return { ...daemon, link, logged, exported, exports };
  }
  return { namespace, pod, upgrade, start };
}

test("one config exports every labelled Secret and fills every labelled namespace, later ones too", async () => {
  await putNamespace("early", { trust: "all" });
  await issueTo("early/shop", shop[0], "all");
  await issueTo("early/private", shop[0], "no");
  const stores = {
    cluster: { type: "kubernetes", namespace: "*", selector: "export=all" },
    maps: { type: "kubernetes", kind: "configmap", namespace: "*", namespaceSelector: "trust=all" },
  };
  const release = await install("all", stores, [EXPORT, HAND_OUT]);
  const daemon = await release.start();
  await daemon.exports("early/shop", shop[0].json);
  await holdsBundle("early", ca);

  await putNamespace("late", { trust: "all" });
  await holdsBundle("late", ca);
  const labels = { export: "all", "cert-manager.io/next-private-key": "true" };
  await putSecret("late/shop-x7k2p", { "tls.key": shop[1].keyPem }, { labels });
  await issueTo("late/shop", shop[1], "all");
  await daemon.exports("late/shop", shop[1].json);
  await issueTo("early/shop", shop[2], "all");
  await daemon.exports("early/shop", shop[2].json);

  await remove("configmaps", "early/ca");
  await holdsBundle("early", ca);
  await putConfigMap("early/ca", { data: { "ca.crt": "" } });
  await holdsBundle("early", ca);

  // A namespace that stops matching keeps the copy that it has. One made afterwards shows that this was seen.
  await putNamespace("late", { trust: null });
  await putNamespace("last", { trust: "all" });
  await holdsBundle("last", ca);
  const another = authority("Another CA");
  await putSecret("all/ca", { "ca.crt": ca.pem + another.pem });
  await holdsBundle("early", ca, another);
  await holdsBundle("last", ca, another);
  await holdsBundle("late", ca);
  expect((await daemon.exec("status")).stdout).toContain("maps:late/ca");

  await release.upgrade([{ ...EXPORT, to: [{ secret: "out:{ns}/{name}.key", format: "private_key" }] }, HAND_OUT]);
  await daemon.refreshConfig();
  await daemon.exports("early/shop.key", shop[2].keyPem);
  expect((await release.namespace.get("deployment", "certs-certcanon")).metadata.generation).toBe(1);

  await daemon.logged({ code: "orphaned" });
  expect(() => daemon.exported("early/private")).toThrow("ENOENT");
  expect(daemon.lines.filter(({ level }) => level === "warn" || level === "error")).toMatchObject([
    { code: "orphaned", secret: "maps:late/ca" },
  ]);
  expect(await daemon.stop()).toBe(0);
});

test("a denied or terminating namespace is reported, and holds back no other", async () => {
  const namespace = ["denied", "ending", "sound"];
  for (const name of namespace) await putNamespace(name);
  for (const name of ["denied/shop", "sound/shop"]) await issueTo(name, shop[0], "some");
  const stores = {
    cluster: { type: "kubernetes", namespace },
    maps: { type: "kubernetes", kind: "configmap", namespace },
  };
  const release = await install("some", stores, [EXPORT, HAND_OUT]);
  await terminate("ending");
  await cluster.server.kubectl(["-n", "denied", "delete", "rolebinding", "certs-certcanon.some"]);

  const daemon = await release.start();
  await daemon.exports("sound/shop", shop[0].json);
  await holdsBundle("sound", ca);
  const failure = (text) => ({ level: "error", msg: expect.stringContaining(text) });
  await daemon.logged(failure("namespace ending is terminating"));
  await daemon.logged(failure('"list" on secrets in namespace denied'));
  await daemon.logged(failure('"get" on configmaps in namespace denied'));
  await issueTo("sound/new", shop[1], "some");
  await daemon.exports("sound/new", shop[1].json);

  const binding = ["--role=certs-certcanon.some", "--serviceaccount=some:certs-certcanon"];
  await cluster.server.kubectl(["-n", "denied", "create", "rolebinding", "again", ...binding]);
  await daemon.exports("denied/shop", shop[0].json);
});

test("no change is missed across a silent connection, a restart and a compacted history", async () => {
  await putNamespace("hardy");
  await issueTo("hardy/shop", shop[0], "hardy");
  const store = { type: "kubernetes", namespace: "*", selector: "export=hardy" };
  const impatient = await install("impatient", { cluster: { ...store, timeoutSeconds: 2 } }, [EXPORT]);
  const first = await impatient.start();
  await eventually(() => expect(first.link.openWatches()).toBe(1));
  first.link.silenceWatches();
  await issueTo("hardy/shop", shop[1], "hardy");
  await first.exports("hardy/shop", shop[1].json);
  await first.logged({ code: "watch_failed", msg: expect.stringContaining("went silent") });

  // This one waits out the restart on a watch that it has just asked for, from a version that is then gone.
  const patient = await install("patient", { cluster: { ...store, timeoutSeconds: 600 } }, [EXPORT]);
  const second = await patient.start();
  await eventually(() => expect(second.link.openWatches()).toBe(1));
  const release = second.link.holdWatches();
  await issueTo("hardy/shop", shop[2], "hardy");
  await issueTo("hardy/new", shop[2], "hardy");
  await cluster.server.compact();
  await cluster.server.restart();
  release();
  await second.exports("hardy/shop", shop[2].json);
  await second.exports("hardy/new", shop[2].json);
  expect(second.link.calls.map(({ text }) => text).join()).toContain('"code":410');

  await issueTo("hardy/shop", shop[3], "hardy");
  for (const daemon of [first, second]) await daemon.exports("hardy/shop", shop[3].json);
});
