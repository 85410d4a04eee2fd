import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { sha256 } from "../../../src/model/text.ts";
import { parse, serialize } from "../../../src/notify/outbox/document.ts";
import { fit } from "../../../src/notify/outbox/fit.ts";
import { systemClock } from "../../../src/system/clock.ts";
import { ca } from "../../support/daemon.ts";
import { fakeAws } from "../../support/fakes/aws.ts";
import { fakeAzure } from "../../support/fakes/azure.ts";
import { fakeGcp } from "../../support/fakes/gcp.ts";
import { fakeKubernetes } from "../../support/fakes/kubernetes.ts";
import { fakeVault } from "../../support/fakes/vault.ts";
import { DAY, issue } from "../../support/pki.ts";
import { inProcess } from "../../support/project.ts";
import {
  DOWN,
  drops,
  estate,
  first,
  heard,
  outboxIn,
  owedIn,
  RELOAD,
  receiver,
  second,
  started,
  third,
} from "../estate.ts";

const HOUR = DAY / 24;

async function withOutboxOn(fake, files = undefined, config = {}) {
  const [store, hook] = [await started(fake()), await receiver()];
  Object.assign(process.env, store.env);
  const whole = { stores: { cloud: store.config }, notify: [hook.config], outbox: "cloud:outbox", ...config };
  return { store, hook, site: estate(whole, files) };
}

describe.each([
  ["AWS", fakeAws],
  ["GCP", fakeGcp],
  ["Azure", fakeAzure],
  ["Vault", fakeVault],
  ["Kubernetes", fakeKubernetes],
])("on %s", (_, fake) => {
  test("writes made during an outage are announced once after it, and an idle pass is one read", async () => {
    const { store, hook, site } = await withOutboxOn(fake);
    hook.before = DOWN;
    await site.pass();
    site.drop(second);
    await site.pass();
    expect(outboxIn(store)).toContain(second.sha256);
    expect(outboxIn(store)).not.toContain("-----");
    const idsTried = hook.requests.map(({ headers }) => headers["webhook-id"]);
    store.calls = [];
    await site.pass();
    expect(store.writes()).toEqual([]);

    hook.before = undefined;
    expect((await site.pass()).warnings).toEqual([]);
    expect(
      heard(hook)
        .map(({ version }) => version)
        .sort(),
    ).toEqual(["1", "2"]);
    expect(hook.accepted.map(({ headers }) => headers["webhook-id"])).toEqual(expect.arrayContaining(idsTried));
    expect(outboxIn(store)).not.toContain("shop");

    store.calls = [];
    await site.pass();
    expect(store.calls.filter(({ name }) => name?.includes("outbox"))).toMatchObject([{ write: false }]);
    expect(hook.accepted).toHaveLength(2);
  });
});

test("what would outgrow the store is kept by name, and announced with the version that is current", async () => {
  const { store, hook, site } = await withOutboxOn(fakeAzure, drops(40));
  const small = { outboxTraits: { maxBytes: 4000 } };
  hook.before = DOWN;
  await site.pass(small);
  site.write(drops(40, second));
  await site.pass(small);
  expect(owedIn(outboxIn(store)).map(({ kind }) => kind)).toContain("backlog");
  expect(outboxIn(store).length).toBeLessThanOrEqual(4000);
  hook.before = undefined;
  await site.pass(small);
  const latest = heard(hook).filter(({ version, sha256 }) => version === "2" && sha256 === second.sha256);
  expect(new Set(latest.map(({ sync }) => sync)).size).toBe(40);
  expect(owedIn(outboxIn(store))).toEqual([]);
});

test.each([
  [10_000, "backlog", 10_000],
  [40_000, "delivery", undefined],
])("of %i writes, an outbox of AWS's size keeps a %s", (count, kind, names) => {
  const entries = new Map();
  for (let n = 0; n < count; n++) {
    const id = sha256(`${n}`);
    const data = { event: "written", msg: id, sync: `tls/shop-${id.slice(0, 5)}-${n % 50}.example.test` };
    entries.set(id, { kind: "delivery", receiver: "command-1", notice: { id, at: 0, data } });
  }
  const sizeOf = (some) => serialize({ revision: 0, owners: { a: Object.fromEntries(some) } }, 64_512).length;
  const { kept, standIns } = fit(entries, { most: 2, now: 0, isNew: () => false }, (some) => sizeOf(some) <= 64_512);
  const [standIn] = standIns.values();
  expect(sizeOf([...kept, ...standIns])).toBeLessThanOrEqual(64_512);
  expect(standIn.kind).toBe(kind);
  expect(standIn.syncs && standIn.syncs.length + kept.size).toBe(names);
});

test("a receiver that is down does not make another hear a write twice", async () => {
  const [down, up] = [await receiver("terraform"), await receiver()];
  const site = estate({ notify: [down.config, up.config], outbox: "out:outbox" });
  down.before = () => ({ status: 401 });
  await site.pass();
  down.before = undefined;
  site.drop(second);
  await site.pass();
  expect(heard(up)).toMatchObject([{ version: "1" }, { version: "2" }]);
  expect(down.accepted).toMatchObject([
    { json: { data: { attributes: { message: "certcanon made 2 writes (shop)" } } } },
  ]);
});

test("what a receiver is owed survives the correction of its address", async () => {
  const [wrong, right] = [await receiver(), await receiver()];
  wrong.before = () => ({ status: 404 });
  const site = estate({ notify: [wrong.config], outbox: "out:outbox" });
  await site.pass();
  await site.configure({ notify: [right.config] }).pass();
  expect(heard(right)).toMatchObject([{ sync: "shop" }]);
  expect(site.owed("out/outbox")).toEqual([]);
});

test("a dry run and `status` send nothing, and leave the outbox alone", async () => {
  const { store, hook, site } = await withOutboxOn(fakeAws);
  hook.before = DOWN;
  await site.pass();
  site.drop(second);
  store.calls = [];
  hook.requests.length = 0;
  await site.pass({ dryRun: true });
  await inProcess("status", "-c", site.file);
  expect(store.writes()).toEqual([]);
  expect(hook.requests).toEqual([]);
});

test.each([
  ["is denied", (store) => store.deny("GetSecretValue"), "secretsmanager:GetSecretValue"],
  ["contains something else", (store) => store.put("outbox", "hunter2"), "something other than an outbox"],
  ["is of a later release", (store) => store.put("outbox", '{"certcanonOutbox":3}'), "a later release"],
])("an outbox that %s fails the pass, stays as it is, and delays nothing", async (_, spoil, cause) => {
  const { store, hook, site } = await withOutboxOn(fakeAws, drops(20));
  spoil(store);
  const { written, failed, warnings } = await site.pass();
  expect([written, failed]).toEqual([20, 1]);
  expect(hook.accepted).toHaveLength(20);
  expect(warnings).toMatchObject([{ code: "outbox_failed", msg: expect.stringContaining(cause) }]);
  expect(store.writes()).toEqual([]);
});

test("an outbox that never answers warns, and holds back nothing", async () => {
  const { store, hook, site } = await withOutboxOn(fakeAws, drops(20));
  site.configure({ notify: [{ ...hook.config, timeoutSeconds: 60 }] });
  store.hang();
  const clock = { ...systemClock, after: (ms, action) => systemClock.after(ms === 10_000 ? 100 : ms, action) };
  const { written, warnings } = await site.pass({ clock });
  expect(written).toBe(20);
  expect(hook.accepted).toHaveLength(20);
  expect(warnings).toMatchObject([{ code: "outbox_failed", msg: expect.stringContaining("did not answer") }]);
});

describe("versions", () => {
  test("a write that is denied on every pass takes none after the first, and is never announced", async () => {
    const syncs = [{ name: "shop", from: "drops:shop", to: [{ secret: "locked:shop" }] }];
    const hook = await receiver();
    const stores = { locked: { type: "file", root: "locked", create: false } };
    const site = estate({ notify: [hook.config], outbox: "out:outbox", syncs, stores });
    for (const laterMs of [0, HOUR, 2 * HOUR]) expect((await site.pass({ laterMs })).failed).toBe(1);
    expect(readdirSync(join(site.folder, "out/.versions/outbox")).filter(Number)).toEqual(["1"]);

    await site.configure({ syncs: [{ ...syncs[0], paused: true }] }).pass({ laterMs: 25 * HOUR });
    expect(site.owed("out/outbox")).toEqual([]);
    expect(hook.requests).toEqual([]);
  });

  test("on AWS it continues in further secrets within the quota, costs two reads, and returns the next day", async () => {
    const { store, hook, site } = await withOutboxOn(fakeAws, drops(30), { concurrency: 1 });
    const small = { outboxTraits: { versionsPerDay: 20 } };
    hook.before = DOWN;
    expect((await site.pass(small)).failed).toBe(0);
    for (const name of ["outbox", "outbox-1", "outbox-2"]) {
      expect(store.versions(name).length).toBeGreaterThan(0);
      expect(store.versions(name).length).toBeLessThanOrEqual(20);
    }
    hook.before = undefined;
    await site.pass(small);
    expect(new Set(heard(hook).map(({ sync }) => sync)).size).toBe(30);

    async function secretsRead() {
      store.calls = [];
      await site.pass(small);
      return store.calls.map(({ name }) => name);
    }
    // A slower pass skips more of the receiver's pauses, and so meets more of the saves that are due each minute.
    const last = store.writes().findLast(({ name }) => name !== "outbox").name;
    // If the last save filled its secret, that names a further one, which is still empty.
    const { next } = parse(Buffer.from(store.current(last)));
    expect(await secretsRead()).toEqual(["outbox", last, ...(next ? [`outbox-${next}`] : [])]);
    site.drop(first);
    await site.pass({ ...small, laterMs: 26 * HOUR });
    expect(await secretsRead()).toEqual(["outbox"]);
    expect(hook.accepted).toHaveLength(31);
  });

  test("a pass over files stores more writes in one save than `concurrency`, each before it is made", async () => {
    const hook = await receiver();
    const site = estate({ notify: [hook.config], outbox: "out:outbox", concurrency: 4 }, drops(48));
    const [recorded, added, unrecorded] = [new Set(), [], []];
    async function openStore(entry, context) {
      const store = await entry.open(context);
      async function write(name, request) {
        if (name !== "outbox" && !recorded.has(name)) unrecorded.push(name);
        const result = await store.write(name, request);
        const before = recorded.size;
        for (const owed of name === "outbox" ? owedIn(request.content) : []) if (owed.name) recorded.add(owed.name);
        added.push(recorded.size - before);
        return result;
      }
      return { ...store, write };
    }
    expect((await site.pass({ openStore })).written).toBe(48);
    expect([unrecorded, hook.accepted.length]).toEqual([[], 48]);
    expect(Math.max(...added)).toBeGreaterThan(4);
    expect(Math.max(...added)).toBeLessThanOrEqual(16);
  });

  test("a file store keeps only the last few", async () => {
    const hook = await receiver();
    const site = estate({ notify: [hook.config], outbox: "out:outbox", concurrency: 1 }, drops(40));
    await site.pass();
    expect(readdirSync(join(site.folder, "out/.versions/outbox")).filter(Number).length).toBeLessThanOrEqual(4);
  });
});

describe("problems, from passes that remember nothing but the outbox", () => {
  async function toldOnDays(site, hook, days) {
    const told = [];
    for (const day of days) {
      const before = hook.accepted.length;
      // Certificates count their days from midnight.
      await site.pass({ laterMs: day * DAY - (Date.now() % DAY) });
      if (hook.accepted.length > before) told.push(day);
    }
    return told;
  }
  async function watching(event, files = undefined) {
    const hook = await receiver();
    return { hook, site: estate({ notify: [{ ...hook.config, events: [event] }], outbox: "out:outbox" }, files) };
  }
  const mismatched = { drop: third.pem + ca.pem + first.keyPem };

  test("an expiry is told at its steps", async () => {
    const leaf = issue("shop.example.test", ca, { days: [-300, 40] });
    const { hook, site } = await watching("expiring", { "drops/shop/site.pem": leaf.pem + ca.pem + leaf.keyPem });
    const days = [0, 11, 12, 24, 27, 28, 34, 35, 37.5, 39.5, 41, 42, 48];
    expect(await toldOnDays(site, hook, days)).toEqual([11, 27, 34, 37.5, 39.5, 41, 48]);
    expect(hook.accepted[0].json).toMatchObject({ type: "certcanon.expiring", data: { sha256: leaf.sha256 } });
  });

  test("a refusal is told at its steps, and anew when it comes back", async () => {
    const { hook, site } = await watching("refused");
    site.drop(mismatched);
    expect(await toldOnDays(site, hook, [0, 0.5, 1.1, 2, 3.1, 6, 7.1, 8])).toEqual([0, 1.1, 3.1, 7.1]);
    site.drop(first);
    await site.pass({ laterMs: 8 * DAY });
    expect(site.read("out/outbox")).not.toContain("reminder");
    site.drop(mismatched);
    expect(await toldOnDays(site, hook, [8.1, 8.2])).toEqual([8.1]);
    expect(new Set(hook.accepted.map(({ headers }) => headers["webhook-id"])).size).toBe(5);
  });

  test("one that the receiver missed is told by the next pass", async () => {
    const { hook, site } = await watching("refused");
    site.drop(mismatched);
    hook.before = DOWN;
    await site.pass();
    hook.before = undefined;
    expect(await toldOnDays(site, hook, [0, 0.1])).toEqual([0]);
  });

  test("with no outbox none is told", async () => {
    const { hook, site } = await watching("refused");
    site.drop(mismatched);
    expect((await site.configure({ outbox: false }).pass()).refused).toBe(1);
    expect(hook.requests).toEqual([]);
  });
});

describe("the stored format", () => {
  const golden = readFileSync("test/notify/outbox/version-1.json", "utf8");

  test("an outbox of version 1 is delivered", async () => {
    const hook = await receiver();
    const files = { "out/outbox": golden, "out/old": "a stored value", "drops/shop/site.pem": first.drop };
    const site = estate({ notify: [{ ...hook.config, syncs: "old" }], outbox: "out:outbox" }, files);
    await site.pass();
    const byEvent = (a, b) => `${a.event} ${a.version}`.localeCompare(`${b.event} ${b.version}`);
    expect(heard(hook).sort(byEvent)).toMatchObject([
      { event: "summary", count: 7, atLeast: true },
      { event: "written", secret: "out:old", version: "1", msg: "out:old created, version 1: old.example.test." },
      { event: "written", secret: "out:old-copy", version: "4" },
    ]);
    expect(site.owed("out/outbox")).toEqual([]);
    expect(site.read("out/outbox")).not.toContain("reminder");
  });

  test("a summary of version 1 runs a command for each sync by name", async () => {
    const owed = [{ ...JSON.parse(golden).owed[1], to: ["command-0a1b2c3d"] }];
    const site = estate({}, drops(2));
    await site.pass();
    site.write({ "out/outbox": JSON.stringify({ ...JSON.parse(golden), intents: [], owed }) });
    await site.configure({ notify: [RELOAD], outbox: "out:outbox" }).pass();
    expect(site.runs().sort()).toEqual(["site-0", "site-1"]);
  });

  test.each(["plain", "deflated"])("an outbox of version 2 is delivered: %s", async (form) => {
    const hook = await receiver();
    const stored = readFileSync(`test/notify/outbox/version-2-${form}.json`, "utf8");
    const files = { "out/outbox": stored, "out/old": "a stored value", "drops/shop/site.pem": first.drop };
    const site = estate({ notify: [{ ...hook.config, syncs: "old*" }], outbox: "out:outbox" }, files);
    await site.pass();
    const found = heard(hook).map(({ event, sync, version }) => `${event} ${sync} ${version}`);
    expect(found.sort()).toEqual([
      "refused old undefined",
      "written old 1",
      "written old 4",
      "written older undefined",
    ]);
    expect(site.owed("out/outbox")).toEqual([]);
  });
});

test("on Key Vault, a save brings back the entries of another process that it hid", async () => {
  const [store, hook] = [await started(fakeAzure({ tls: false })), await receiver()];
  const config = { stores: { cloud: store.config }, notify: [hook.config], outbox: "cloud:outbox" };
  const [one, other] = ["one", "other"].map((name) => estate(config, { [`drops/${name}/site.pem`]: first.drop }));
  hook.before = DOWN;
  store.before = async ({ write }) => {
    if (!write) return;
    store.before = undefined;
    await other.pass();
  };
  await one.pass();
  const syncs = owedIn(outboxIn(store)).map((entry) => (entry.notice ?? entry).data.sync);
  expect(new Set(syncs)).toEqual(new Set(["one", "other"]));
});
