import { describe, expect, onTestFinished, test, vi } from "vitest";
import { loadConfig } from "../../src/config/load.ts";
import { plan } from "../../src/plan/plan.ts";
import { SyncQueue } from "../../src/schedule/queue.ts";
import { connect } from "../../src/sync/connect.ts";
import { authority, bundleFormat, crlf, DAY, issue, jsonFormat, pems } from "../support/pki.ts";
import { combined, issuing, project, root, site } from "../support/project.ts";

const [current, renewal] = [site(100), site(1)];
const holding = (stored, sync = {}) => project(sync, { "store/shop": stored });
const serving = (sync = {}) => holding(jsonFormat(current, issuing), sync);
const warnings = ({ events }) => events("warning").map(({ code }) => code);

describe.each([
  ["expired", combined(site(50, { days: [-50, -1] }))],
  ["not_yet_valid", combined(site(-5))],
  ["older_than_stored", combined(site(200))],
  ["older_than_stored", combined(site(100, { days: [-100, 30] }))],
  ["different_names", combined(site(1, { subject: "api.example.test" }))],
  ["chain_incomplete", renewal.pem + renewal.keyPem],
  ["would_lose_key", pems(renewal, issuing)],
])("%s (%#)", (code, drop) => {
  test("leaves the stored value, and a proper renewal then passes", async () => {
    const shop = serving().drop(drop);
    expect(await shop.refuses(code)).toContain("--only shop --force");
    expect(await shop.drop(combined(renewal)).writes()).toMatchObject([{ reason: "rotated", forced: false }]);
    expect(shop.read()).toBe(jsonFormat(renewal, issuing));
  });

  test("is lifted by its own code in `allow`, and by --force", async () => {
    await serving({ allow: ["would_shrink"] })
      .drop(drop)
      .refuses(code);
    expect(
      await serving({ allow: [code] })
        .drop(drop)
        .writes(),
    ).toMatchObject([{ lifted: [code], forced: false }]);
    const forced = serving().drop(drop);
    expect(await forced.writes("--only", "shop", "--force")).toMatchObject([{ lifted: [code], forced: true }]);
    // A guard applies only to a write.
    await forced.idles();
  });
});

test("a guard that one destination trips holds back the others", () =>
  serving({ to: [{ secret: "store:new" }, { secret: "store:shop" }] })
    .drop(combined(site(200)))
    .refuses("older_than_stored"));

test("an older leaf replaces one that has expired", async () => {
  const shop = holding(jsonFormat(site(30, { days: [-30, -1] }), issuing));
  await shop.drop(combined(current)).writes();
  expect(shop.read()).toBe(jsonFormat(current, issuing));
});

test("a wildcard may replace a name, and losing some names is a warning", async () => {
  const wide = site(100, { names: ["www.example.test", "example.test"] });
  const shop = holding(jsonFormat(wide, issuing)).drop(combined(site(1, { subject: "*.example.test" })));
  const { status, events } = await shop.sync();
  expect(status).toBe(0);
  expect(events("warning")).toMatchObject([
    { code: "names_dropped", msg: expect.stringContaining("covers example.test") },
  ]);
  expect(warnings(await shop.sync())).toEqual([]);
});

test("a leaf that was delivered early is written once it is valid", async () => {
  const early = site(-5);
  const shop = serving().drop(combined(current) + combined(early));
  expect(warnings(await shop.sync())).toEqual(["newer_leaf_ignored"]);
  vi.setSystemTime(Date.now() + 6 * DAY);
  onTestFinished(() => vi.useRealTimers());
  expect(await shop.writes()).toMatchObject([{ sha256: early.sha256 }]);
});

describe("chain_incomplete", () => {
  const cross = authority("Example Root", authority("Old Root"), { key: root.key });

  test("holds back the same leaf with only the start of its chain, but not a new leaf", async () => {
    const shop = holding(jsonFormat(current, issuing, cross));
    await shop.drop(combined(current)).refuses("chain_incomplete");
    await shop.drop(combined(renewal)).writes();
  });

  test("holds back a leaf whose only issuer has expired, or that is self-signed", async () => {
    const lapsed = authority("Example Issuing CA", root, { key: issuing.key, days: [-900, -50] });
    const placeholder = issue("www.example.test", undefined, { days: [-1, 30] });
    await serving()
      .drop(pems(renewal, lapsed) + renewal.keyPem)
      .refuses("chain_incomplete");
    await serving()
      .drop(placeholder.pem + placeholder.keyPem)
      .refuses("downgrade");
  });

  test("lets through a longer chain, a leaf of the root itself, and a lone leaf where no chain was", async () => {
    const direct = issue("www.example.test", root, { days: [-1, 300] });
    await serving()
      .drop(combined(current) + cross.pem)
      .writes();
    await serving()
      .drop(pems(direct, root) + direct.keyPem)
      .writes();
    await serving({ trust: "drops:root" })
      .put({ "drops/root": root.pem })
      .drop(direct.pem + direct.keyPem)
      .writes();
    await holding(jsonFormat(current))
      .drop(renewal.pem + renewal.keyPem)
      .writes();
  });
});

test("would_lose_key when the format has no room for the stored key", () =>
  holding(combined(current), { to: [{ secret: "store:shop", format: "fullchain" }] })
    .drop(combined(renewal))
    .refuses("would_lose_key"));

test("the guards still read what is whole in a damaged value, which is then repaired", async () => {
  const shop = holding(combined(current).slice(0, -40), { to: [{ secret: "store:shop", format: "combined" }] });
  await shop.drop(combined(site(200))).refuses("older_than_stored");
  await shop.drop(combined(current)).writes();
  expect(shop.read()).toBe(combined(current));
});

describe("would_shrink", () => {
  const [a, b, c] = ["A", "B", "C"].map((name) => authority(name));
  const bundle = (sync = {}) => holding(bundleFormat(a, b, c), { kind: "bundle", ...sync });

  test("lets one go, and holds back two, whatever is added", async () => {
    const shop = bundle();
    expect(await shop.drop(pems(a, root, issuing)).refuses("would_shrink")).toContain("2 valid certificates");
    await shop.drop(pems(a, b)).writes();
    expect(shop.read()).toBe(bundleFormat(a, b));
  });

  test("follows maxRemoved, `allow` and --force", async () => {
    await bundle({ maxRemoved: 0 }).drop(pems(a, b)).refuses("would_shrink");
    await bundle({ maxRemoved: 2 }).drop(a.pem).writes();
    await bundle({ allow: ["would_shrink"] })
      .drop(a.pem)
      .writes();
    await bundle().drop(a.pem).writes("--only", "shop", "--force");
  });

  test("lets none go while a file holds no material, unless that file is excluded", async () => {
    const files = { "a.pem": a.pem, "b.pem": b.pem, "c.pem": "" };
    expect(await bundle().drop(files).refuses("would_shrink")).toContain("c.pem");
    await bundle({ exclude: "c.*" }).drop(files).writes();
    await bundle()
      .drop({ README: "Our CAs.", "all.pem": pems(a, b, c, root) })
      .writes();
  });

  test("does not count what has expired", async () => {
    const lapsed = ["X", "Y"].map((name) => authority(name, undefined, { days: [-900, -2] }));
    const shop = holding(bundleFormat(a, ...lapsed), { kind: "bundle", dropExpired: true });
    await shop.drop(pems(a, ...lapsed)).writes();
    expect(shop.read()).toBe(a.pem);
  });
});

test("too_many_writes stops a process's eleventh write within the hour", async () => {
  const shop = project({ to: [{ secret: "store:shop", format: "combined" }] }).drop(combined(current));
  const config = await loadConfig(shop.config);
  const queue = new SyncQueue(await connect(config), { concurrency: 1, listener: { onWritten() {}, onFinished() {} } });
  const [planned] = plan(config.syncs);
  async function fight(options = {}) {
    shop.put({ "store/shop": crlf(combined(current)) });
    const [{ outcome, code }] = (await queue.request(planned, { trigger: "test", ...options })).destinations;
    return code ?? outcome;
  }
  for (let round = 0; round < 10; round++) expect(await fight()).toBe("written");
  expect(await fight()).toBe("too_many_writes");
  expect(shop.read()).toBe(crlf(combined(current)));
  expect(await fight({ force: true })).toBe("written");
  vi.setSystemTime(Date.now() + 3_601_000);
  onTestFinished(() => vi.useRealTimers());
  expect(await fight()).toBe("written");
});
