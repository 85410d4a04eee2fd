// A rollback goes only to what was once live and accepted, and a prune leaves that.
import { createHash, createPublicKey } from "node:crypto";
import { afterAll, describe, expect, test, vi } from "vitest";
import { fakeAws } from "../support/fakes/aws.ts";
import { fakeKubernetes } from "../support/fakes/kubernetes.ts";
import { fakeVault } from "../support/fakes/vault.ts";
import { authority, bundleFormat, crlf, jsonFormat, pems } from "../support/pki.ts";
import { combined, issuing, project, site } from "../support/project.ts";

const [aws, vault, cluster] = await Promise.all([fakeAws(), fakeVault(), fakeKubernetes()]);
for (const [name, value] of Object.entries({ ...vault.env, ...cluster.env })) vi.stubEnv(name, value);
afterAll(() => vi.unstubAllEnvs());
afterAll(() => Promise.all([aws.stop(), vault.stop(), cluster.stop()]));

const [ancient, first, good, bad, worse, next] = [300, 200, 100, 20, 10, 1].map((age) => site(age));
const ERROR_PAGE = "<html>502 Bad Gateway</html>";
const hashOf = ({ key }) =>
  createHash("sha256")
    .update(createPublicKey(key).export({ type: "spki", format: "der" }))
    .digest("hex");

const rollback = (shop, ...flags) => shop.run("rollback", "--only", "shop", ...flags);
async function historyOf(shop) {
  return JSON.parse((await shop.run("history", "--only", "shop", "--json")).stdout).destinations[0].versions.reverse();
}
const statesOf = async (shop) => (await historyOf(shop)).map(({ state }) => state);

async function published(sync, leaves, stores = {}) {
  const shop = project(sync, {}, stores);
  for (const leaf of leaves) await shop.drop(combined(leaf)).writes();
  return shop;
}

describe("with two secrets", () => {
  test.each([
    [{}, []],
    [{ paused: true }, ["--no-hold"]],
  ])("each rollback goes one step further back (%j)", async (sync, flags) => {
    const shop = (await published({}, [good, bad, worse])).configure(sync);
    for (const leaf of [bad, good]) {
      expect((await rollback(shop, ...flags)).events("written")).toMatchObject([{ sha256: leaf.sha256 }]);
    }
    expect((await rollback(shop, ...flags)).events("refused")).toMatchObject([{ code: "rolled_back" }]);
    expect(await statesOf(shop)).toEqual(["accepted", "taken_back", "taken_back", "taken_back", "accepted"]);
  });

  test("the hold covers all that --to passed over", async () => {
    const shop = await published({}, [good, bad, worse]);
    await rollback(shop, "--to", "1");
    for (const leaf of [bad, worse]) await shop.drop(combined(leaf)).refuses("rolled_back");
  });

  test("what was taken back stays out of reach after a renewal has ended the hold", async () => {
    const shop = await published({}, [first, good, bad]);
    await rollback(shop);
    await shop.drop(combined(next)).writes();
    for (const leaf of [good, first]) {
      expect((await rollback(shop)).events("written")).toMatchObject([{ sha256: leaf.sha256 }]);
    }
  });

  test("what was forced after a rollback can be rolled back again", async () => {
    const shop = await published({}, [good, bad]);
    await rollback(shop);
    await shop.writes("--only", "shop", "--force");
    expect((await rollback(shop)).events("written")).toMatchObject([{ sha256: good.sha256 }]);
  });

  test("a bundle whose source went back by itself is rolled back to the one in between", async () => {
    const [a, b] = [authority("A"), authority("B")];
    const shop = project({ kind: "bundle" });
    for (const cas of [[a], [a, b], [a]]) await shop.drop(pems(...cas)).writes();
    await rollback(shop);
    expect(shop.read()).toBe(bundleFormat(a, b));
    expect((await rollback(shop)).status).toBe(1);
  });

  test("a version that was staged on AWS and lost its race is reached by --to alone", async () => {
    const sync = { to: [{ secret: "aws:staged", fields: { pem: "combined" } }] };
    const shop = await published(sync, [good], { aws: aws.config });
    aws.inject("deny", 1, ({ operation }) => operation === "UpdateSecretVersionStage");
    expect((await shop.drop(combined(bad)).sync()).status).toBe(1);
    for (const leaf of [worse, next]) await shop.drop(combined(leaf)).writes();
    const versions = await historyOf(shop);
    expect(versions.map(({ state }) => state)).toEqual(["accepted", "staged", "accepted", "accepted"]);
    for (const leaf of [worse, good]) {
      expect((await rollback(shop)).events("written")).toMatchObject([{ sha256: leaf.sha256 }]);
    }
    // `status` shows the start of a long id, and an ellipsis.
    const start = `${versions[1].version.slice(0, 8)}…`;
    expect((await rollback(shop, "--to", start.slice(0, 4))).events("refused")).toMatchObject([
      { code: "no_material" },
    ]);
    expect((await rollback(shop, "--to", `aws:staged@${start}`)).events("written")).toMatchObject([
      { sha256: bad.sha256 },
    ]);
  });

  test("a hold that cannot be written names what was marked, and the way round", async () => {
    const shop = await published({ to: [{ secret: "store:shop" }, { secret: "aws:unheld" }] }, [good, bad], {
      aws: aws.config,
    });
    aws.inject("deny", 1, ({ operation }) => operation === "UpdateSecretVersionStage");
    const { status, events } = await rollback(shop);
    expect(events("failed")[0].msg).toMatch(
      /\. Nothing was rolled back, but the hold stays on store:shop.*`paused: true`/,
    );
    expect([status, shop.read()]).toEqual([1, jsonFormat(bad, issuing)]);
  });

  test("a store that keeps no history says so", async () => {
    const shop = await published({ to: [{ secret: "cluster:plain" }] }, [good, bad], { cluster: cluster.config });
    expect((await rollback(shop)).events("refused")).toMatchObject([
      { msg: expect.stringContaining("keeps no history") },
    ]);
  });

  test("keepVersions leaves what a rollback can use, and the sign of what it took back", async () => {
    const shop = await published({}, [ancient, first, good, bad]);
    await rollback(shop.configure({ to: [{ secret: "store:shop", keepVersions: 2 }] }));
    expect((await historyOf(shop)).map(({ version }) => version)).toEqual(["2", "3", "4", "5"]);
    await rollback(shop);
    expect(shop.read()).toBe(jsonFormat(first, issuing));
  });

  test("a prune leaves the key of each leaf that it leaves", async () => {
    const to = ["fullchain", "private_key"].map((format) => ({ secret: `store:${format}`, format }));
    const shop = await published({ to }, [ancient, first, good, bad]);
    await rollback(shop);
    expect((await shop.run("prune", "--keep", "2")).events("pruned")).toMatchObject([
      { version: "1" },
      { version: "1" },
    ]);
    await rollback(shop);
    expect(shop.read("store/private_key")).toBe(first.keyPem);
  });
});

let secrets = 0;
const IN_PLACE = {
  files: () => ({
    secret: "store:shop",
    put: (shop, value) => shop.put({ "store/shop": value }),
    read: (shop) => shop.read(),
  }),
  AWS: (name) => ({ secret: `aws:${name}`, put: (_, value) => aws.put(name, value), read: () => aws.current(name) }),
  Vault: (name) => ({
    secret: `vault:${name}`,
    put: (_, value) => vault.put(name, value),
    read: () => vault.current(name),
  }),
};

function inPlace(place, options = {}) {
  const { secret, put, read } = place(`shop${secrets++}`);
  const layout = /^(vault|cluster):/.test(secret) ? { fields: { value: "combined" } } : { format: "combined" };
  const sync = { from: secret, to: [{ secret, ...layout, adopt: true, ...options }] };
  const shop = project(sync, {}, { aws: aws.config, vault: vault.config, cluster: cluster.config });
  const store = (value) => put(shop, value.pem ? combined(value) : value);
  async function deliver(...values) {
    const results = [];
    for (const value of values) {
      await store(value);
      results.push(await shop.sync());
    }
    return results.at(-1);
  }
  const deny = (leaf) => shop.configure(sync, { denyKeys: [hashOf(leaf)] });
  return { ...shop, store, deliver, deny, read: () => read(shop) };
}

describe.each(Object.entries(IN_PLACE))("in place in %s", (_name, place) => {
  test("two bad renewals are rolled back, and stay out when the job stores them again", async () => {
    const shop = inPlace(place);
    await shop.deliver(good, crlf(combined(bad)), worse);
    for (const leaf of [bad, good]) {
      expect((await rollback(shop)).status).toBe(0);
      expect(shop.read()).toBe(combined(leaf));
    }
    for (const leaf of [bad, worse]) {
      expect((await shop.deliver(leaf)).events("refused")).toMatchObject([{ code: "rolled_back" }]);
      expect(shop.read()).toBe(combined(good));
    }
    expect((await shop.deliver(next)).status).toBe(0);
    const once = (await historyOf(shop)).find(({ sha256 }) => sha256 === worse.sha256);
    expect(once).toMatchObject({ state: "taken_back", held: false });
  });

  test.each([
    ["an error page", ERROR_PAGE],
    ["a renewal", bad],
    ["a lost key", pems(good, issuing)],
  ])("%s that no pass has seen is rolled back to the accepted version", async (_what, value) => {
    const shop = inPlace(place);
    await shop.deliver(first, good);
    await shop.store(value);
    expect((await statesOf(shop)).at(-1)).toBe("pending");
    expect((await rollback(shop)).status).toBe(0);
    expect(shop.read()).toBe(combined(good));
  });

  test("a refused delivery is passed over, and history says what became of each version", async () => {
    const shop = inPlace(place);
    await shop.deliver(good, ancient, bad);
    await rollback(shop);
    expect(shop.read()).toBe(combined(good));
    const versions = await historyOf(shop);
    expect(versions.map(({ state }) => state)).toEqual(["accepted", "refused", "accepted", "taken_back", "accepted"]);
    expect((await rollback(shop)).status).toBe(1);
    expect((await rollback(shop, "--to", versions[1].version)).status).toBe(0);
    expect(shop.read()).toBe(combined(ancient));
  });

  test("junk never pushes the good versions out of a prune", async () => {
    const shop = inPlace(place);
    await shop.deliver(first, good);
    for (const value of [ancient, ERROR_PAGE, ancient]) await shop.store(value);
    await shop.run("prune", "--keep", "2");
    await shop.sync();
    expect(shop.read()).toBe(combined(good));
    await shop.run("prune", "--keep", "2");
    await rollback(shop);
    expect(shop.read()).toBe(combined(first));
  });

  test("keepVersions leaves the earlier certificate through re-exports and a refusal", async () => {
    const shop = inPlace(place, { keepVersions: 2 });
    await shop.deliver(first, good, ancient, crlf(combined(good)), crlf(combined(good)));
    await rollback(shop);
    expect(shop.read()).toBe(combined(first));
  });
});

test("a prune before the first pass leaves the good version under a job's junk", async () => {
  const shop = inPlace(IN_PLACE.Vault);
  for (const value of [first, good, ancient, ancient, ancient]) await shop.store(value);
  await shop.run("prune", "--keep", "1");
  expect((await historyOf(shop)).map(({ sha256 }) => sha256)).toEqual([good.sha256, ancient.sha256]);
});

test.each([
  ["files", IN_PLACE.files],
  [
    "Kubernetes",
    (name) => ({
      secret: `cluster:${name}`,
      put: (_, value) => cluster.put(name, { value }),
      read: () => cluster.current(name),
    }),
  ],
])("a refused delivery with a denied key is found and destroyed in %s", async (_name, place) => {
  const shop = inPlace(place);
  await shop.deliver(good, ancient);
  shop.deny(ancient);
  const search = async () => (await shop.run("scan", "--key", hashOf(ancient), "store", "cluster:shop")).stdout;
  expect(await search()).toContain("in 1 readable version");
  expect((await shop.run("prune", "--denied")).status).toBe(0);
  expect(await search()).toContain("No version that was read contains the key");
  expect((await shop.sync()).status).toBe(0);
  expect(shop.read()).toBe(combined(good));
});
