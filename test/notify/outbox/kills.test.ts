// Real processes, killed at chosen calls, and several at once.
import { readdirSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { EVERY_SECOND, eventually, startDaemon } from "../../support/daemon.ts";
import { fakeAws } from "../../support/fakes/aws.ts";
import { fakeGcp } from "../../support/fakes/gcp.ts";
import { fakeKubernetes } from "../../support/fakes/kubernetes.ts";
import { fakeVault } from "../../support/fakes/vault.ts";
import {
  DOWN,
  drops,
  EACH,
  estate,
  first,
  heard,
  outboxIn,
  owedIn,
  receiver,
  second,
  started,
  third,
} from "../estate.ts";

const SHOP = { name: "shop", from: "drops:shop", to: [{ secret: "cloud:shop" }] };
const leavesHeard = (hook) => heard(hook).map(({ sha256 }) => sha256);

/** `first` is stored and announced, and `second` is dropped. */
async function beforeRotation(fake, sync = SHOP) {
  const [store, hook] = [await started(fake()), await receiver()];
  Object.assign(process.env, store.env);
  const site = estate({ stores: { cloud: store.config }, syncs: [sync], notify: [hook.config], outbox: "out:outbox" });
  await site.pass();
  site.drop(second);
  hook.accepted.length = 0;

  /** Kills a pass at its write, which meets this fault. Gives the call. */
  async function killAtWrite(fault) {
    const { child, ended } = site.start();
    store.before = async ({ write }) => {
      if (!write) return undefined;
      child.kill("SIGKILL");
      await ended;
      return fault;
    };
    await ended;
    await eventually(() => expect(store.writes().at(-1).fault).toBe(fault));
    store.heal();
    return store.writes().at(-1);
  }
  return { store, hook, site, killAtWrite, pause: () => site.configure({ syncs: [{ ...sync, paused: true }] }) };
}

test.each([
  ["AWS", fakeAws],
  ["Kubernetes", fakeKubernetes],
])("on %s, a write whose process died is announced by the next", async (_, fake) => {
  const { store, hook, site, killAtWrite } = await beforeRotation(fake);
  await killAtWrite("lose");
  expect((await site.pass()).written).toBe(0);
  const version = store.currentVersion("shop");
  expect(heard(hook)).toMatchObject([{ sha256: second.sha256, reason: "rotated", version }]);
  expect(heard(hook)[0].msg).toContain(`version ${version}:`);
  expect(site.owed("out/outbox")).toEqual([]);
});

test("one that never landed is not announced, even after the destination has moved on", async () => {
  const { hook, site, killAtWrite } = await beforeRotation(fakeVault);
  await killAtWrite("down");
  site.drop(third);
  await site.pass();
  expect(leavesHeard(hook)).toEqual([third.sha256]);
  expect(site.owed("out/outbox")).toEqual([]);
});

test("one that the next process makes again is announced once", async () => {
  const { hook, site, killAtWrite } = await beforeRotation(fakeVault);
  await killAtWrite("down");
  await site.pass();
  expect(leavesHeard(hook)).toEqual([second.sha256]);
  expect(site.owed("out/outbox")).toEqual([]);
});

test("one that lands after the next pass has looked is announced by a later pass", async () => {
  const { hook, site, killAtWrite, pause } = await beforeRotation(fakeVault);
  const call = await killAtWrite("late");
  await pause().pass();
  expect(heard(hook)).toEqual([]);
  await call.land();
  await site.pass();
  expect(leavesHeard(hook)).toEqual([second.sha256]);
});

test("of two rotations in a row both are announced, on a store with no history", async () => {
  const { hook, site, killAtWrite } = await beforeRotation(fakeKubernetes);
  await killAtWrite("lose");
  site.drop(third);
  await killAtWrite("lose");
  await site.pass();
  expect(leavesHeard(hook).sort()).toEqual([second.sha256, third.sha256].sort());
});

test("one that somebody overwrote is found in the history, with its own version", async () => {
  const { store, hook, killAtWrite, pause } = await beforeRotation(fakeVault);
  await killAtWrite("lose");
  store.put("shop", JSON.parse(third.json));
  await pause().pass();
  expect(heard(hook)).toMatchObject([{ sha256: second.sha256, version: "2" }]);
});

test("one that AWS staged, and that never became current, is not", async () => {
  const sync = { ...SHOP, to: [{ secret: "cloud:shop", fields: { tls: "combined" } }] };
  const { store, hook, site } = await beforeRotation(fakeAws, sync);
  store.deny("UpdateSecretVersionStage");
  expect((await site.pass()).failed).toBe(1);
  store.heal();
  site.drop(third);
  await site.pass();
  await site.pass();
  expect(leavesHeard(hook)).toEqual([third.sha256]);
});

test("nor is one that lost to another program's version, once its label is gone", async () => {
  const sync = { ...SHOP, to: [{ secret: "cloud:shop", fields: { tls: "combined" } }] };
  const { store, hook, site } = await beforeRotation(fakeAws, sync);
  store.deny("UpdateSecretVersionStage");
  expect((await site.pass()).failed).toBe(1);
  store.heal();
  for (const owner of ["edge", "web"])
    store.put("shop", JSON.stringify({ ...JSON.parse(store.current("shop")), owner }));
  site.drop(third);
  await site.pass();
  await site.pass();
  expect(leavesHeard(hook)).toEqual([third.sha256]);
});

test("one of a field keeps its version when somebody changes another field", async () => {
  const sync = { ...SHOP, to: [{ secret: "cloud:shop", fields: { tls: "combined" } }] };
  const { store, hook, site, killAtWrite } = await beforeRotation(fakeVault, sync);
  await killAtWrite("lose");
  store.put("shop", { ...store.fields("shop"), owner: "edge" });
  await site.pass();
  expect(heard(hook)).toMatchObject([{ sha256: second.sha256, version: "2" }]);
});

test.each([
  ["a file", async () => ({}), 300, 220],
  ["AWS", async () => on(await started(fakeAws())), 80, 40],
])(
  "after a kill in a large pass with the outbox in %s, each sync that was written is named",
  async (_, place, count, lastWrite) => {
    const hook = await receiver();
    const site = estate({ notify: [hook.config], ...(await place()) }, drops(count));
    hook.before = DOWN;
    let writes = 0;
    await site.dyingPass(({ method, name }) => method === "write" && name.startsWith("site-") && ++writes > lastWrite);
    const written = readdirSync(join(site.folder, "out")).filter((name) => name.startsWith("site-"));
    hook.before = undefined;
    const broken = { name: "broken", from: "drops:none", to: [{ secret: "out:broken" }] };
    await site.configure({ syncs: [{ ...EACH, paused: true }, broken] }).pass();
    const named = heard(hook).filter(({ event }) => event === "written");
    expect(written.length).toBeLessThan(count);
    expect([...new Set(named.map(({ sync }) => sync))].sort()).toEqual(written.sort());
  },
);

test.each([
  ["a file", async () => ({ outbox: "out:outbox" })],
  ["Vault", async () => on(await started(fakeVault()))],
  ["GCP", async () => on(await started(fakeGcp()))],
  [
    "GCP under a lock",
    async () => {
      const { config } = await started(fakeKubernetes());
      const lock = { type: "kubernetes", endpoint: config.endpoint, namespace: config.namespace };
      return { ...on(await started(fakeGcp())), lock };
    },
  ],
])("shards that share an outbox in %s lose nothing during an outage", async (_, place) => {
  const hook = await receiver();
  const site = estate({ notify: [hook.config], concurrency: 2, ...(await place()) }, drops(24));
  hook.before = () => ({ status: 401 });
  await Promise.all([0, 1, 2].map((index) => site.start("--shard", `${index}/3`).ended));
  hook.before = undefined;
  expect((await site.pass()).written).toBe(0);
  expect(new Set(heard(hook).map(({ sync }) => sync)).size).toBe(24);
  expect(hook.accepted).toHaveLength(24);
});

function on(store) {
  Object.assign(process.env, store.env);
  return { stores: { cloud: store.config }, outbox: "cloud:outbox" };
}

test("two replicas announce a write under one id, and one takes over what the other owed at its death", async () => {
  const [vault, hook] = [await started(fakeVault()), await receiver()];
  const config = { ...on(vault), syncs: [SHOP], notify: [hook.config], schedule: EVERY_SECOND };
  const one = await startDaemon(config, { files: { "drops/shop/site.pem": first.drop } });
  const other = await startDaemon(config, { folder: one.folder });
  await eventually(() => expect(hook.accepted).not.toEqual([]));
  await eventually(() => expect(owedIn(outboxIn(vault))).toEqual([]));
  expect(new Set(hook.accepted.map(({ headers }) => headers["webhook-id"])).size).toBe(1);

  hook.before = DOWN;
  other.child.kill("SIGSTOP");
  one.write({ "drops/shop/site.pem": second.drop });
  await eventually(() => expect(outboxIn(vault)).toContain("answered 503"));
  one.child.kill("SIGKILL");
  await one.exited;
  hook.before = undefined;
  other.child.kill("SIGCONT");
  await eventually(() => expect(leavesHeard(hook)).toContain(second.sha256));
  expect(other.events("written", { sha256: second.sha256 })).toEqual([]);
});
