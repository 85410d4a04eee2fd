import { mkdirSync, renameSync, rmSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { expect, onTestFinished, test } from "vitest";
import { hangReads } from "../stores/file-tools.ts";
import { scratch, writeFiles } from "../support/cli.ts";
import { ca, eventually, renewals, SHOP, startDaemon } from "../support/daemon.ts";

const [first, second, third] = renewals("shop.example.test");
const holds = (daemon, name, { json }) => eventually(() => expect(daemon.stored(name)).toBe(json));

function relink(target, path) {
  symlinkSync(target, `${path}_tmp`);
  renameSync(`${path}_tmp`, path);
}

test("a file that is replaced by rename is followed, time after time", async () => {
  const syncs = [{ ...SHOP, from: ["drops:shop.pem"] }];
  const daemon = await startDaemon({ syncs }, { files: { "drops/shop.pem": first.drop } });
  for (const renewal of [second, third]) {
    daemon.write({ "drops/.incoming": renewal.drop });
    renameSync(join(daemon.folder, "drops/.incoming"), join(daemon.folder, "drops/shop.pem"));
    await holds(daemon, "shop", renewal);
  }
  await daemon.logged("written", { trigger: "watch", reason: "rotated" }, 2);
});

test("certbot's links are followed as they move from one archived file to the next", async () => {
  const folder = scratch();
  const renew = ({ pem, keyPem }, number) => {
    const archive = { [`fullchain${number}.pem`]: pem + ca.pem, [`privkey${number}.pem`]: keyPem };
    writeFiles(join(folder, "drops/archive/shop"), archive);
    mkdirSync(join(folder, "drops/live/shop"), { recursive: true });
    for (const part of ["fullchain", "privkey"]) {
      relink(`../../archive/shop/${part}${number}.pem`, join(folder, `drops/live/shop/${part}.pem`));
    }
  };
  renew(first, 1);
  const daemon = await startDaemon({ syncs: [{ ...SHOP, from: ["drops:live/shop"] }] }, { folder });
  renew(second, 2);
  await holds(daemon, "shop", second);

  daemon.write({
    "drops/archive/shop/fullchain2.pem": third.pem + ca.pem,
    "drops/archive/shop/privkey2.pem": third.keyPem,
  });
  await holds(daemon, "shop", third);
});

test.each([[["drops:shop"]], [["drops:shop/tls.crt", "drops:shop/tls.key"]]])(
  "a Kubernetes ..data swap is noticed by a sync from %j",
  async (from) => {
    const folder = scratch();
    const mount = join(folder, "drops/shop");
    const swap = ({ pem, keyPem }, stamp) => {
      writeFiles(join(mount, `..${stamp}`), { "tls.crt": pem + ca.pem, "tls.key": keyPem });
      relink(`..${stamp}`, join(mount, "..data"));
    };
    swap(first, 1);
    for (const key of ["tls.crt", "tls.key"]) symlinkSync(`..data/${key}`, join(mount, key));
    const daemon = await startDaemon({ syncs: [{ ...SHOP, from }] }, { folder });
    swap(second, 2);
    await holds(daemon, "shop", second);
    swap(third, 3);
    rmSync(join(mount, "..2"), { recursive: true });
    await holds(daemon, "shop", third);
  },
);

test("a folder is found when it appears, root and all, and again after it was removed", async () => {
  const daemon = await startDaemon({ syncs: [{ ...SHOP, from: ["drops:vendor/shop"] }] });
  expect(daemon.events("refused")).toMatchObject([{ code: "source_missing" }]);
  daemon.write({ "drops/vendor/shop/deep/site.pem": first.drop });
  await holds(daemon, "shop", first);
  await daemon.logged("cleared", { code: "source_missing" });

  rmSync(join(daemon.folder, "drops"), { recursive: true });
  daemon.write({ "drops/vendor/shop/deep/site.pem": second.drop });
  await holds(daemon, "shop", second);
  daemon.write({ "drops/vendor/shop/deep/site.pem": third.drop });
  await holds(daemon, "shop", third);
});

test.each(["sites/{name}", "sites/{name}/site.pem"])(
  "a new match of %s becomes a sync, and a lost one ends",
  async (pattern) => {
    const syncs = [{ name: "site-{name}", from: [`drops:${pattern}`], to: [{ secret: "out:{name}" }] }];
    const daemon = await startDaemon({ syncs }, { files: { "drops/sites/old/site.pem": first.drop } });
    mkdirSync(join(daemon.folder, "drops/sites/new"));
    await sleep(300);
    daemon.write({ "drops/sites/new/site.pem": first.drop });
    await holds(daemon, "new", first);
    daemon.write({ "drops/sites/new/site.pem": second.drop });
    await holds(daemon, "new", second);

    rmSync(join(daemon.folder, "drops/sites/old"), { recursive: true });
    await daemon.logged("removed", { sync: "site-old" });
    expect(daemon.stored("old")).toBe(first.json);
    await daemon.logged("warning", { sync: "site-old", code: "orphaned" });
    expect((await daemon.metrics()).match(/^\w+(?=\{sync="site-old")/gm)).toEqual([
      "certcanon_problem",
      "certcanon_certificate_not_after_timestamp_seconds",
      "certcanon_certificate_not_before_timestamp_seconds",
    ]);
  },
);

test("a drop that is copied slowly makes one version, even when a webhook comes halfway", async () => {
  const stores = { drops: { type: "file", root: "drops", settleSeconds: 2 } };
  const daemon = await startDaemon({ stores });
  daemon.write({ "drops/shop/site.crt": first.pem });
  const reply = daemon.post("job?wait=true");
  for (const files of [{ "ca.crt": ca.pem.slice(0, 200) }, { "ca.crt": ca.pem }, { "site.key": first.keyPem }]) {
    await sleep(200);
    writeFiles(join(daemon.folder, "drops/shop"), files);
  }
  expect((await reply).status).toBe(200);
  await daemon.logged("pass", { trigger: "watch" });
  expect(daemon.stored("shop")).toBe(first.json);
  expect(daemon.versions("shop")).toBe(1);
  expect(daemon.events("refused").map(({ code }) => code)).toEqual(["source_missing"]);
});

test("an excluded file that never rests does not keep a renewal from being written", async () => {
  const stores = { drops: { type: "file", root: "drops", settleSeconds: 1 } };
  const config = { stores, syncs: [{ ...SHOP, exclude: ["*.log"] }] };
  const daemon = await startDaemon(config, { files: { "drops/shop/site.pem": first.drop } });
  const churn = setInterval(() => {
    daemon.write({ "drops/shop/new.log": "line" });
    renameSync(join(daemon.folder, "drops/shop/new.log"), join(daemon.folder, "drops/shop/job.log"));
  }, 20);
  onTestFinished(() => clearInterval(churn));
  daemon.write({ "drops/shop/site.pem": second.drop });
  await daemon.logged("written", { trigger: "watch" });
  expect(daemon.stored("shop")).toBe(second.json);
});

test("a link whose target is deleted and made again is still followed", async () => {
  const folder = scratch({ "drops/archive/shop.pem": first.drop });
  mkdirSync(join(folder, "drops/shop"));
  symlinkSync("../archive/shop.pem", join(folder, "drops/shop/site.pem"));
  const daemon = await startDaemon({}, { folder });
  rmSync(join(folder, "drops/archive/shop.pem"));
  await daemon.logged("refused", { code: "source_missing" });
  daemon.write({ "drops/archive/shop.pem": second.drop });
  await daemon.logged("written", { trigger: "watch" });
  expect(daemon.stored("shop")).toBe(second.json);
});

test("a root that hangs holds up neither the server nor another root's sync", async () => {
  const stores = { hung: { type: "file", root: "hung", timeoutSeconds: 600 } };
  const stuck = [1, 2, 3, 4, 5].map((number) => ({ ...SHOP, name: `${number}`, to: [{ secret: `hung:${number}` }] }));
  const folder = scratch({ "drops/shop/site.pem": first.drop });
  for (const { name } of stuck) hangReads(join(folder, "hung"), name);
  const daemon = await startDaemon({ stores, syncs: [...stuck, SHOP] }, { folder, ready: false });
  await holds(daemon, "shop", first);
  daemon.write({ "drops/shop/site.pem": second.drop });
  await holds(daemon, "shop", second);
  expect((await fetch(`${daemon.url}/healthz`)).status).toBe(200);
  expect(daemon.events("pass", { trigger: "start" })).toEqual([]);
});
