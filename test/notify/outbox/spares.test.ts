// The store of the default outbox fails, while a certificate in another store is renewed.
import { describe, expect, test } from "vitest";
import { eventually, startDaemon } from "../../support/daemon.ts";
import { fakeAws } from "../../support/fakes/aws.ts";
import { fakeVault } from "../../support/fakes/vault.ts";
import { inProcess } from "../../support/project.ts";
import { estate, first, owedIn, RELOAD, second, started } from "../estate.ts";

const sync = (name, secret) => ({ name, from: `drops:${name}`, to: [{ secret }] });
const FILES = { "drops/shop/site.pem": first.drop, "drops/blog/site.pem": first.drop };
const SHOP_RELOAD = { ...RELOAD, syncs: ["shop"] };

async function owedByStatus(site) {
  const { problems } = JSON.parse((await inProcess("status", "-c", site.file, "--json")).stdout);
  return problems.filter(({ code }) => code === "delivery_owed").map(({ sync }) => sync);
}

/** After a first pass. The outbox is in Vault, unless `blog` is in a file. */
async function twoStores(blog = "vault:blog") {
  const [vault, aws] = [await started(fakeVault()), await started(fakeAws())];
  Object.assign(process.env, aws.env, vault.env);
  const stores = { vault: vault.config, aws: aws.config };
  const config = { notify: [SHOP_RELOAD], stores, syncs: [sync("blog", blog), sync("shop", "aws:tls/shop")] };
  const site = estate(config, FILES);
  await site.pass();
  return { site, config, vault, aws };
}

describe.each([
  ["is down", () => "down"],
  ["denies the outbox", ({ name }) => name?.includes("outbox") && "deny"],
  ["takes no write", ({ write }) => write && "down"],
  ["gives no answer about the outbox", ({ name }) => name?.includes("outbox") && "hang"],
])("where the first of two clouds %s", (_, fault) => {
  test("a reload that failed is kept in the other, and runs once", async () => {
    const { site, vault, aws } = await twoStores();
    vault.before = fault;
    site.write({ broken: "" });
    site.drop(second);
    const { warnings, written } = await site.pass();
    expect([written, warnings[0].msg]).toEqual([1, expect.stringContaining("continues in aws:tls/certcanon-outbox")]);

    vault.before = ({ name }) => name?.includes("outbox") && "deny";
    const { stdout } = await inProcess("status", "-c", site.file, "--json");
    expect(stdout).toContain("continues in aws:tls/certcanon-outbox");

    vault.heal();
    site.remove("broken");
    expect(await owedByStatus(site)).toEqual(["shop"]);
    expect(await site.pass()).toMatchObject({ failed: 0, warnings: [] });
    await site.pass();
    expect([site.runs(), owedIn(aws.current("tls/certcanon-outbox"))]).toEqual([["shop", "shop"], []]);
  });
});

test("a process that is killed after its write, during the outage, has recorded it", async () => {
  const { site, vault } = await twoStores();
  vault.down();
  site.drop(second);
  await site.dyingPass(({ method, name }) => method === "write" && name === "tls/shop");
  await site.pass();
  expect(site.runs()).toEqual(["shop", "shop"]);
});

test("a cloud stands in for a file", async () => {
  const { site } = await twoStores("out:blog");
  site.remove("out");
  site.write({ out: "", broken: "" });
  site.drop(second);
  await site.pass();
  for (const path of ["out", "broken"]) site.remove(path);
  await site.pass();
  expect(site.runs()).toEqual(["shop", "shop"]);
});

test("a spare place costs an idle pass one read, and is named by `validate` and `permissions`", async () => {
  const { site, aws } = await twoStores();
  aws.calls = [];
  await site.pass();
  expect(aws.calls.filter(({ name }) => name?.includes("outbox"))).toMatchObject([{ operation: "GetSecretValue" }]);
  expect((await inProcess("validate", "-c", site.file)).stdout).toContain(
    "Its outbox is vault:certcanon-outbox. If that fails, it continues in aws:tls/certcanon-outbox.",
  );
  expect((await inProcess("permissions", "-c", site.file, "--store", "aws")).stdout).toContain("tls/certcanon-outbox");
});

test("a daemon that starts during the outage sends what the first place owes once it is back", async () => {
  const { site, config, vault } = await twoStores();
  site.write({ broken: "" });
  site.drop(second);
  await site.pass();
  site.remove("broken");
  vault.before = ({ name }) => name?.includes("outbox") && "down";
  const daemon = await startDaemon(config, { folder: site.folder });
  await daemon.logged("warning", { code: "outbox_failed" });
  await daemon.post("job?wait=true");
  vault.heal();
  await eventually(async () => {
    await daemon.post("job?wait=true");
    expect(site.runs()).toEqual(["shop", "shop"]);
  });
  await eventually(async () => expect(await owedByStatus(site)).toEqual([]));
});

describe.each([
  ["cannot be read", (site) => site.write({ more: "" })],
  ["has a file for its versions", (site) => site.write({ "more/.versions": "" })],
  ["cannot be written", (site) => site.write({ "more/.versions/.versions": "" })],
])("where the first of two file stores %s", (_, breakIt) => {
  async function afterFailedReload() {
    const site = estate({ notify: [SHOP_RELOAD] }, FILES);
    const stores = { more: { type: "file", root: "more", settleSeconds: 0 } };
    const syncs = [sync("blog", "more:blog"), sync("shop", "last:shop")];
    site.configure({ syncs, stores: { ...stores, last: { type: "file", root: "last", settleSeconds: 0 } } });
    await site.pass();
    site.remove("more");
    breakIt(site);
    site.write({ broken: "" });
    site.drop(second);
    const { warnings } = await site.pass();
    expect(warnings[0]).toMatchObject({ code: "outbox_failed", msg: expect.stringContaining("continues in last:") });
    site.remove("broken");
    return site;
  }

  test("a reload that failed is shown by `status`, and runs once while that lasts", async () => {
    const site = await afterFailedReload();
    expect(await owedByStatus(site)).toEqual(["shop"]);
    await site.pass();
    await site.pass();
    expect(site.runs()).toEqual(["shop", "shop"]);
  });

  test("or once it is repaired", async () => {
    const site = await afterFailedReload();
    site.remove("more");
    expect(await site.pass()).toMatchObject({ failed: 0, warnings: [] });
    await site.pass();
    expect(site.runs()).toEqual(["shop", "shop"]);
  });
});

test("a spare place is read although the search for earlier places has ended", async () => {
  const stores = { cloud: (await started(fakeAws())).config, more: { type: "file", root: "more" } };
  const syncs = [sync("blog", "out:blog"), sync("shop", "more:shop")];
  const site = estate({ notify: [SHOP_RELOAD], stores, syncs }, FILES);
  await site.pass();
  const outbox = site.read("out/.versions/.outbox");
  site.write({ "out/.versions/.outbox": "junk", broken: "" });
  site.drop(second);
  await site.pass();
  site.write({ "out/.versions/.outbox": outbox });
  site.remove("broken");
  await site.pass();
  expect([outbox.includes('"search"'), site.runs()]).toEqual([true, ["shop", "shop"]]);
});
