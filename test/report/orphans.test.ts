import { rmSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { eventually, startDaemon } from "../support/daemon.ts";
import { fakeAws } from "../support/fakes/aws.ts";
import { fakeKubernetes } from "../support/fakes/kubernetes.ts";
import { jsonFormat } from "../support/pki.ts";
import { combined, issuing, project, site } from "../support/project.ts";

const leaf = site(345);
const stored = jsonFormat(site(), issuing);
const PATTERN = { name: "site-{name}", from: "drops:{name}", to: [{ secret: "store:{name}" }] };
const drops = { "drops/live/site.pem": combined(site()) };

async function problemsOf(shop, ...flags) {
  const { problems } = JSON.parse((await shop.run("status", "--json", ...flags)).stdout);
  return problems.map(({ sync, code, secret }) => `${sync} ${code} ${secret}`);
}

async function withAws(sync) {
  const aws = await fakeAws();
  onTestFinished(aws.stop);
  return { aws, shop: project({ ...PATTERN, ...sync }, drops, { aws: aws.config }) };
}

test("a destination whose source is gone is an orphan, stays in the inventory, and still expires", async () => {
  const shop = project(PATTERN, { ...drops, "drops/old/site.pem": combined(leaf) });
  await shop.writes();
  rmSync(shop.path("drops/old"), { recursive: true });
  const before = shop.contents();
  expect(await problemsOf(shop)).toEqual(["site-old expiring store:old", "site-old orphaned store:old"]);
  expect(await shop.run("status", "--csv")).toMatchObject({
    status: 0,
    stdout: expect.stringMatching(/^site-old,store:old,1,.*,expiring orphaned$/m),
  });
  const soon = await shop.run("status", "--expiring-within", "30");
  expect(soon).toMatchObject({ status: 1, stderr: expect.stringContaining("store:old") });
  expect(shop.contents()).toEqual(before);
});

test("a secret with no certificate, an excluded one, and one that another sync uses are no orphans", async () => {
  const others = [
    { name: "writer", from: "drops:live", to: [{ secret: "store:written" }] },
    { name: "reader", from: "store:read", to: [{ secret: "store:copies/a" }] },
  ];
  const files = Object.fromEntries(["skipped", "written", "read", "old"].map((name) => [`store/${name}`, stored]));
  const shop = project([{ ...PATTERN, exclude: ["skipped"] }, ...others], { ...drops, ...files, "store/note": "text" });
  expect(await problemsOf(shop, "--only", "site-{name}")).toEqual(["site-old orphaned store:old"]);
});

test("the key of a split set is an orphan too, also when the pattern has no match left", async () => {
  const to = [
    { secret: "store:{name}/cert", format: "fullchain" },
    { secret: "store:{name}/key", format: "private_key" },
  ];
  const shop = project({ ...PATTERN, to, optional: true }, drops);
  await shop.writes();
  rmSync(shop.path("drops/live"), { recursive: true });
  expect(await problemsOf(shop)).toEqual(["site-live orphaned store:live/cert", "site-live orphaned store:live/key"]);
});

test("a copy in a namespace that is no longer chosen is an orphan, and a team's own object is not", async () => {
  const cluster = await fakeKubernetes();
  onTestFinished(cluster.stop);
  cluster.namespaces = new Set(["kept", "left", "team"]);
  const stores = { k8s: { ...cluster.config, namespace: "*", namespaceSelector: "trust!=no" } };
  const shop = project({ kind: "bundle", to: [{ secret: "k8s:*/ca" }] }, {}, stores).drop(issuing.pem);
  await shop.writes();
  cluster.namespaces = new Set(["kept"]);
  const managedFields = [{ manager: "kubectl", fieldsV1: { "f:data": {} } }];
  Object.assign(cluster.secrets.get("team/ca").at(-1).metadata, { labels: {}, managedFields });
  const { problems, leftCopies } = JSON.parse((await shop.run("status", "--json")).stdout);
  expect(problems).toMatchObject([{ code: "orphaned", secret: "k8s:left/ca" }]);
  expect(leftCopies).toEqual([{ sync: "shop", secret: "k8s:left/ca" }]);
});

test("a store that may not be listed is named", async () => {
  const { aws, shop } = await withAws({ to: [{ secret: "aws:tls/{name}" }] });
  aws.put("tls/old", stored);
  expect(await problemsOf(shop)).toEqual(["site-old orphaned aws:tls/old"]);
  aws.deny("ListSecrets");
  expect(await problemsOf(shop)).toEqual(["site-{name} unlisted aws:tls/{name}"]);
});

test("nothing is called an orphan while the sources cannot be listed", async () => {
  const { aws, shop } = await withAws({ from: "aws:raw/{name}" });
  aws.deny("ListSecrets");
  expect(await problemsOf(shop.put({ "store/old": stored }))).toEqual(["site-{name} store_error store:{name}"]);
});

test("the daemon logs and exports an orphan that it finds at its start, until the source is back", async () => {
  const syncs = [{ ...PATTERN, to: [{ secret: "out:{name}" }] }];
  const daemon = await startDaemon({ syncs }, { files: { ...drops, "out/old": jsonFormat(leaf, issuing) } });
  const orphaned = { code: "orphaned", sync: "site-old", secret: "out:old" };
  await daemon.logged("warning", orphaned);
  const metrics = await daemon.metrics();
  expect(metrics).toContain(
    'problem{sync="site-old",code="orphaned",severity="warning",outage="false",secret="out:old"} 1',
  );
  expect(metrics).toContain('not_after_timestamp_seconds{sync="site-old",secret="out:old"}');

  daemon.write({ "drops/old/site.pem": combined(site(1)) });
  await daemon.logged("cleared", orphaned);
  await eventually(async () => expect(await daemon.metrics()).not.toContain("certcanon_problem{"));

  rmSync(join(daemon.folder, "drops/live"), { recursive: true });
  await daemon.logged("warning", { code: "orphaned", secret: "out:live" });
});

test("a pattern whose listing is slower than the first pass has no orphans meanwhile", async () => {
  const aws = await fakeAws();
  onTestFinished(aws.stop);
  aws.put("raw/live", combined(leaf));
  aws.latencyMs = 3500;
  const syncs = [{ ...PATTERN, from: "aws:raw/{name}", to: [{ secret: "out:{name}" }] }];
  const files = { "out/live": jsonFormat(leaf, issuing), "out/old": stored };
  const daemon = await startDaemon({ stores: { aws: aws.config }, syncs }, { files });
  aws.latencyMs = 0;
  await daemon.logged("warning", { code: "orphaned" });
  expect(daemon.events("warning", { code: "orphaned" })).toMatchObject([{ secret: "out:old" }]);
});
