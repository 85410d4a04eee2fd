// The state that a kill leaves is made by running the command on some destinations, and placing its hold on the rest.
import { describe, expect, test } from "vitest";
import { authority, issue, pems } from "../support/pki.ts";
import { combined, issuing, project, root, site } from "../support/project.ts";

const otherCa = authority("Other Issuing CA", root);
const good = site(100);
const bad = issue(good.subject, otherCa, { days: [-1, 300] });
const FORMATS = ["chain", "certificate", "private_key"];
const to = FORMATS.map((format) => ({ secret: `store:${format}`, format }));
const partsOf = (shop) => FORMATS.map((format) => shop.read(`store/${format}`));

async function afterBadRenewal() {
  const shop = project({ to });
  for (const drop of [combined(good), pems(bad, otherCa) + bad.keyPem]) await shop.drop(drop).writes();
  return shop;
}

test.each([1, 2])("a pass finishes a rollback that died after %i of a set's three writes", async (written) => {
  const [shop, finished] = [await afterBadRenewal(), await afterBadRenewal()];
  await finished.run("rollback", "--only", "shop");
  const isDone = (path) => FORMATS.slice(0, written).some((format) => path.split("/").includes(format));
  const files = Object.entries(finished.contents()).filter(([path]) => isDone(path) || path.endsWith(".hold"));
  shop.put(Object.fromEntries(files.map(([path, value]) => [`store/${path}`, value])));

  expect(await shop.writes()).toHaveLength(3 - written);
  expect(partsOf(shop)).toEqual([issuing.pem, good.pem, good.keyPem]);
  await shop.refuses("rolled_back");
});

test("a pass does not undo a forced write that is half done", async () => {
  const shop = await afterBadRenewal();
  await shop.run("rollback", "--only", "shop");
  const before = Object.entries(shop.contents());
  await shop.writes("--only", "shop", "--force");
  const unchanged = before.filter(([path]) => path === "private_key" || path.endsWith(".hold"));
  await shop.put(Object.fromEntries(unchanged.map(([path, value]) => [`store/${path}`, value]))).refuses("rolled_back");
});

test("a refused rollback does not advise --force, which would do nothing", async () => {
  const shop = project({ allow: ["expired"] });
  for (const leaf of [site(400), good]) await shop.drop(combined(leaf)).writes();
  const [{ msg }] = (await shop.configure({}).run("rollback", "--only", "shop")).events("refused");
  expect(msg).toContain("put expired in the sync's `allow`");
  expect((await shop.configure({ allow: ["expired"] }).run("rollback", "--only", "shop")).status).toBe(0);
});

describe("a rollback that died after its hold, before any write,", () => {
  async function unbegun() {
    const [shop, finished] = [await afterBadRenewal(), await afterBadRenewal()];
    await finished.run("rollback", "--only", "shop");
    const holds = Object.entries(finished.contents()).filter(([path]) => path.endsWith(".hold"));
    shop.put(Object.fromEntries(holds.map(([path, value]) => [`store/${path}`, value])));
    expect(await warningsOf(shop)).toEqual(["rolled_back"]);
    return shop;
  }
  const warningsOf = async (shop) => (await shop.sync()).events("warning").map(({ code }) => code);

  test("is reported until it is run again", async () => {
    const shop = await unbegun();
    expect((await shop.run("status")).stdout).toContain("has not replaced it");
    expect((await shop.run("rollback", "--only", "shop")).status).toBe(0);
    expect(partsOf(shop)).toEqual([issuing.pem, good.pem, good.keyPem]);
    expect(await warningsOf(shop)).toEqual([]);
  });

  test("or called off with --force", async () => {
    const shop = await unbegun();
    expect((await shop.run("sync", "--only", "shop", "--force")).status).toBe(0);
    expect([await warningsOf(shop), partsOf(shop)]).toEqual([[], [otherCa.pem, bad.pem, bad.keyPem]]);
  });
});
