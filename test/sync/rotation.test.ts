// A change of root, with the bundle and the leaves in one config.
import { createHash, createPublicKey } from "node:crypto";
import { rmSync } from "node:fs";
import { afterAll, afterEach, describe, expect, onTestFinished, test, vi } from "vitest";
import { fakeAws } from "../support/fakes/aws.ts";
import { fakeGcp } from "../support/fakes/gcp.ts";
import { fakeKubernetes } from "../support/fakes/kubernetes.ts";
import { tlsSite } from "../support/fakes/tls-site.ts";
import { authority, bundleFormat, pems } from "../support/pki.ts";
import { project } from "../support/project.ts";
import {
  both,
  HOUR,
  leafOf,
  newA,
  newB,
  newCa,
  newRoot,
  oldA,
  oldB,
  oldCa,
  oldRoot,
  skip,
} from "../support/two-roots.ts";

const [aws, cluster] = [await fakeAws(), await fakeKubernetes()];
afterAll(() => Promise.all([aws.stop(), cluster.stop()]));
afterEach(() => {
  vi.useRealTimers();
  vi.unstubAllEnvs();
  aws.reset();
  cluster.reset();
});

test("a bundle of intermediates is asked for the new intermediate, and not for its root", async () => {
  const shop = await estate();
  await shop.put({ "drops/ca.pem": oldCa.pem }).sync("--only", "ca", "--force");
  const { events } = await shop.put({ "drops/leaves/a.pem": newA.drop }).sync();
  expect(events("refused")[0].msg).toContain(`comes from "CN=${newCa.subject}"`);
});

/** The leaves come first in the config. All is published under the old root. */
async function estate({ bundle = {}, leaves = {}, stores = {} } = {}) {
  const syncs = [
    {
      name: "{name}",
      from: "drops:leaves/{name}.pem",
      to: [{ secret: "store:{name}", format: "combined" }],
      ...leaves,
    },
    { name: "ca", kind: "bundle", from: "drops:ca.pem", to: [{ secret: "store:ca" }], ...bundle },
  ];
  const files = { "drops/ca.pem": oldRoot.pem, "drops/leaves/a.pem": oldA.drop, "drops/leaves/b.pem": oldB.drop };
  const shop = project(syncs, files, { aws: aws.config, ...stores });
  await shop.writes();
  return {
    ...shop,
    syncs,
    trust: (...cas) => shop.put({ "drops/ca.pem": pems(...cas) }),
    renew: (name, leaf) => shop.put({ [`drops/leaves/${name}.pem`]: leaf.drop }),
    async pass(...flags) {
      const { events } = await shop.sync(...flags);
      const lines = events().filter(({ level, event }) => level === "error" || /^(written|would_write)$/.test(event));
      const summary = lines.map(({ sync, code, event }) => `${sync} ${code ?? event}`);
      return { summary, text: lines.map(({ msg }) => msg).join("\n") };
    },
  };
}

test("with no config, a leaf waits for its root, and the old root for the last leaf", async () => {
  const shop = await estate();
  shop.renew("a", newA);
  expect(await shop.refuses("not_yet_trusted")).toMatch(/does not trust yet in store:ca.*`overlapHours`/);
  shop.trust(oldRoot, newRoot);
  expect((await shop.pass("--dry-run")).summary).toEqual(["ca would_write", "a would_write"]);
  expect((await shop.pass()).summary).toEqual(["ca written", "a written"]);

  shop.trust(newRoot);
  const refusal = await shop.refuses("ca_in_use");
  expect(refusal).toMatch(/which store:b may still need.*`overlapHours`/);
  shop.renew("b", newB);
  await shop.pass();
  await shop.writes();
  expect(shop.read("store/ca")).toBe(newRoot.pem);
});

test("a renewal under the same root, or under a root that no bundle is about, is not held back", async () => {
  const shop = await estate({ bundle: { to: [{ secret: "aws:ca" }] } });
  const [first, second] = ["Public", "Other public"].map((name) => authority(name, authority(`${name} root`)));
  await shop.renew("c", leafOf("c", first, 9)).writes();
  await shop.renew("c", leafOf("c", second, 1)).writes();
  await shop.renew("a", leafOf("a", authority("Next issuing", oldRoot), 2)).writes();
  aws.deny("GetSecretValue");
  shop.renew("b", leafOf("b", oldCa, 2));
  expect((await shop.pass()).summary).toEqual(["ca store_error", "b written"]);
});

test("a refused delivery to a bundle that never covered the leaf holds back no renewal under the same root", async () => {
  const shop = await estate();
  const partners = ["X", "Y", "Z"].map((name) => authority(name));
  shop.configure([
    ...shop.syncs,
    { name: "partners", kind: "bundle", from: "drops:partners", to: [{ secret: "store:partners" }] },
  ]);
  await shop.put({ "drops/partners": pems(...partners) }).writes();
  shop.put({ "drops/partners": pems(oldRoot, oldCa) });
  shop.renew("a", leafOf("a", authority("Next issuing", oldRoot), 1));
  expect((await shop.pass()).summary).toEqual(["partners would_shrink", "a written"]);
});

test("a copy or a leaf that cannot be read stops the rotation, and is named", async () => {
  const leaves = { to: [{ secret: "aws:{name}" }] };
  const shop = await estate({ leaves, bundle: { to: [{ secret: "store:ca" }, { secret: "aws:ca" }] } });
  const breakReadsOf = (secret) => {
    aws.before = ({ name, operation }) => (name === secret || operation.startsWith("Batch") ? "deny" : undefined);
  };
  shop.trust(oldRoot, newRoot);
  shop.renew("a", newA);
  shop.renew("b", newB);
  breakReadsOf("ca");
  expect((await shop.pass("--only", "a")).text).toContain("aws:ca (cannot be read)");
  aws.heal();
  await shop.writes();
  shop.trust(newRoot);
  breakReadsOf("b");
  const { summary, text } = await shop.pass("--only", "ca");
  expect(summary).toEqual(["ca ca_in_use"]);
  expect(text).toContain("aws:b (cannot be read)");
});

test("a namespace that cannot be read holds back a change of root, and no new site", async () => {
  cluster.namespaces = new Set(["a", "b"]);
  const stores = { k8s: { ...cluster.config, namespace: ["a", "b"] } };
  const shop = await estate({ bundle: { to: [{ secret: "k8s:*/ca", fields: { value: "bundle" } }] }, stores });
  cluster.before = ({ name }) => (name?.startsWith("a/") ? undefined : "deny");
  shop.trust(oldRoot, newRoot);
  shop.renew("a", newA);
  shop.renew("c", leafOf("c", oldCa, 1));
  const { summary } = await shop.pass();
  expect(summary.sort()).toEqual(["a not_yet_trusted", "c written", "ca store_error", "ca written"]);
});

test("a shard sees the bundles and leaves of the others", async () => {
  const shop = await estate();
  shop.renew("a", newA);
  shop.trust(authority("Unrelated"), newRoot);
  const passes = [await shop.pass("--shard", "0/2"), await shop.pass("--shard", "1/2")];
  expect(passes.flatMap(({ summary }) => summary).sort()).toEqual(["a not_yet_trusted", "ca ca_in_use"]);
});

test("a root stays while an endpoint still presents a leaf of it", async () => {
  const server = await tlsSite([oldA, oldCa]);
  const shop = await estate({ leaves: { serves: [{ address: server.address }] } });
  shop.trust(oldRoot, newRoot);
  shop.renew("a", newA);
  await shop.renew("b", newB).writes();
  expect(await shop.trust(newRoot).refuses("ca_in_use")).toContain(server.address);
  server.present(newA, newCa);
  await shop.writes();
});

test("--force lifts the guards", async () => {
  const shop = await estate();
  const [line] = await shop.renew("a", newA).writes("--only", "a", "--force");
  expect(line.lifted).toEqual(["not_yet_trusted"]);
});

describe("overlapHours", () => {
  test("the wait runs from the last write on a store whose reads have no time", async () => {
    const gcp = await fakeGcp();
    onTestFinished(gcp.stop);
    const leaves = { to: [{ secret: "gcp:{name}", format: "combined" }] };
    const bundle = { overlapHours: 2, to: [{ secret: "gcp:ca" }] };
    const shop = await estate({ stores: { gcp: gcp.config }, leaves, bundle });
    shop.trust(newRoot);
    shop.renew("a", newA);
    await shop.pass();
    skip(3 * HOUR);
    shop.renew("b", newB);
    expect((await shop.pass()).summary).toEqual(["b written"]);
    skip(HOUR);
    await shop.pass();
    expect(gcp.current("ca")).toBe(both);
    skip(1.1 * HOUR);
    await shop.pass();
    expect(gcp.current("ca")).toBe(newRoot.pem);
  });

  test("adds the new root at once, and drops the old one that long after the last leaf", async () => {
    const shop = await estate({ bundle: { overlapHours: 2 } });
    shop.trust(newRoot);
    shop.renew("a", newA);
    expect((await shop.pass()).summary).toEqual(["ca written", "a written"]);
    skip(100 * HOUR);
    await shop.idles();
    expect(shop.read("store/ca")).toBe(both);

    vi.useRealTimers();
    await shop.renew("b", newB).writes();
    skip(1.9 * HOUR);
    await shop.idles();
    skip(0.2 * HOUR);
    await shop.writes();
    expect(shop.read("store/ca")).toBe(newRoot.pem);
    await shop.idles();
  });

  test("drops a root together with its intermediate, but not a bundle that only shrank", async () => {
    const shop = await estate({ bundle: { overlapHours: 0 } });
    await shop.trust(oldRoot, oldCa).writes();
    shop.trust(newRoot, newCa);
    shop.renew("a", newA);
    await shop.renew("b", newB).writes();
    await shop.writes();
    expect(shop.read("store/ca")).toBe(bundleFormat(newRoot, newCa));
    await shop.trust(newRoot, newCa, authority("X"), authority("Y"), authority("Z")).writes();
    await shop.trust(newRoot, newCa).refuses("would_shrink");
  });

  test("keeps the root of a leaf whose source has gone", async () => {
    const shop = await estate({ bundle: { overlapHours: 0 } });
    shop.trust(newRoot);
    await shop.renew("a", newA).writes();
    rmSync(shop.path("drops/leaves/b.pem"));
    await shop.idles();
    rmSync(shop.path("store/b"));
    await shop.writes();
    expect(shop.read("store/ca")).toBe(newRoot.pem);
  });

  test("keeps the root of a leaf that is stored with no chain, until that is replaced", async () => {
    const leaves = { to: [{ secret: "store:{name}", format: "certificate" }] };
    const shop = await estate({ leaves, bundle: { overlapHours: 1 } });
    await shop.trust(newRoot).writes();
    skip(2 * HOUR);
    shop.renew("a", newA);
    shop.renew("b", newB);
    expect((await shop.pass()).summary.sort()).toEqual(["a written", "b written"]);
  });

  test("keeps the root while the command that loads a new leaf fails", async () => {
    const shop = await estate({ bundle: { overlapHours: 0 } });
    shop.configure(shop.syncs, { notify: [{ type: "command", run: ["test", "!", "-e", "broken"] }] });
    await shop.trust(newRoot).writes();
    shop.put({ broken: "" });
    shop.renew("a", newA);
    await shop.renew("b", newB).writes();
    await shop.pass();
    expect(shop.read("store/ca")).toBe(both);
    rmSync(shop.path("broken"));
    await shop.pass();
    expect(shop.read("store/ca")).toBe(newRoot.pem);
  });

  test("drops a denied root at once", async () => {
    const shop = await estate({ bundle: { overlapHours: 2 } });
    await shop.trust(newRoot).writes();
    const denied = createHash("sha256").update(createPublicKey(oldRoot.key).export({ type: "spki", format: "der" }));
    shop.configure(shop.syncs, { denyKeys: [denied.digest("hex")] });
    await shop.pass();
    expect(shop.read("store/ca")).toBe(newRoot.pem);
  });

  test("does not spread a CA that one namespace's owner added", async () => {
    cluster.namespaces = new Set(["x", "y", "z"]);
    const stores = { k8s: { ...cluster.config, namespace: ["x", "y", "z"] } };
    const shop = await estate({ stores, bundle: { overlapHours: 2, to: [{ secret: "k8s:*/ca#value" }] } });
    cluster.put("x/ca", pems(oldRoot, authority("Theirs")));
    await shop.trust(newRoot).writes();
    expect(["x", "y", "z"].map((name) => cluster.current(`${name}/ca`))).toEqual([both, both, both]);
  });

  test("works in place, where a job stores only the current root", async () => {
    const shop = await estate();
    const [leaves, bundle] = shop.syncs;
    shop.configure([leaves, { ...bundle, from: "store:ca", overlapHours: 1 }]);
    await shop.idles();
    for (let run = 0; run < 2; run++) await shop.put({ "store/ca": newRoot.pem }).writes();
    await shop.idles();
    expect(shop.read("store/ca")).toBe(both);
    shop.renew("a", newA);
    await shop.renew("b", newB).writes();
    skip(1.1 * HOUR);
    await shop.writes();
    expect(shop.read("store/ca")).toBe(newRoot.pem);
    await shop.idles();
  });
});

test("in place, a removal that comes too early is undone, and made once the leaves have switched", async () => {
  const shop = await estate();
  const [leaves, bundle] = shop.syncs;
  rmSync(shop.path("drops/ca.pem"));
  shop.configure([leaves, { ...bundle, from: "store:ca" }]);
  await shop.idles();
  await shop.put({ "store/ca": both }).writes();
  shop.put({ "store/ca": newRoot.pem });
  expect((await shop.pass()).summary).toEqual(["ca written", "ca ca_in_use"]);
  expect(shop.read("store/ca")).toBe(both);
  shop.renew("a", newA);
  shop.renew("b", newB);
  await shop.pass();
  await shop.writes();
  expect(shop.read("store/ca")).toBe(newRoot.pem);
});
