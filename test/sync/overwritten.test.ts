// A job stores a good renewal in place, and something bad over it, before any pass.
import { describe, expect, test } from "vitest";
import { current, ERROR_PAGE, early, inPlaceStores, older, original, reexport, renewal } from "../support/in-place.ts";
import { pems } from "../support/pki.ts";
import { combined, issuing, site } from "../support/project.ts";

const { adopted } = await inPlaceStores();

async function warningsOfPass(shop) {
  const { status, events } = await shop.run("sync");
  expect(status).toBe(0);
  return events("warning");
}

describe.each(["aws", "gcp", "azure", "vault"])("on %s", (type) => {
  test.each([
    ["an error page", ERROR_PAGE, "no_material"],
    ["an older certificate", combined(older), "older_than_stored"],
  ])("the renewal under %s is taken up, and the refusal is still reported", async (_, bad, code) => {
    const shop = await adopted(type);
    shop.put(reexport(renewal));
    const { status, summary, lines } = await shop.job(bad);
    expect([status, summary]).toEqual([1, ["restored", "rotated", code]]);
    expect(lines[1].changes.sha256).toEqual({ from: current.sha256, to: renewal.sha256 });
    expect(shop.value()).toBe(combined(renewal));
    expect(await shop.pass()).toMatchObject({ status: 0, lines: [] });
    expect((await shop.run("rollback", "--only", "shop")).status).toBe(0);
    expect(shop.value()).toContain(current.pem.split("\n")[1]);
  });

  test("--force still takes the refused version", async () => {
    const shop = await adopted(type);
    shop.put(reexport(renewal));
    await shop.job(combined(older));
    expect((await shop.pass("--only", "shop", "--force")).status).toBe(0);
    expect(shop.value()).toBe(combined(older));
  });

  test.each([
    ["is another site's", [combined(site(1, { subject: "other.example.test" }))]],
    ["has the wrong key", [pems(renewal, issuing) + current.keyPem]],
    ["is not valid yet", [combined(early)]],
    ["the job took back itself", [combined(renewal), combined(current)]],
  ])("one that %s is not", async (_, values) => {
    const shop = await adopted(type);
    for (const value of values) shop.put(value);
    expect(await shop.job(ERROR_PAGE)).toMatchObject({ status: 1, summary: ["restored", "no_material"] });
    await shop.pass();
    expect(shop.value()).toBe(original);
  });

  test.each([
    ["bytes", () => original],
    ["certificate in other bytes", () => combined(current)],
  ])("one under the accepted %s is named once, with a command that brings it back", async (_, stale) => {
    const shop = await adopted(type);
    shop.put(combined(renewal));
    shop.put(stale());
    const [{ code, msg }] = await warningsOfPass(shop);
    expect([code, shop.value()]).toEqual(["newer_leaf_ignored", original]);
    expect(await warningsOfPass(shop)).toEqual([]);
    expect((await shop.run("rollback", "--only", "shop", "--to", msg.match(/--to (\S+)`/)[1])).status).toBe(0);
    expect(await warningsOfPass(shop)).toEqual([]);
    expect(shop.value()).toBe(combined(renewal));
  });

  test("a bad write under the accepted bytes is not named", async () => {
    const shop = await adopted(type);
    for (const value of [combined(older), original]) shop.put(value);
    expect(await warningsOfPass(shop)).toEqual([]);
  });

  test("nor is one that a rollback has put on hold", async () => {
    const shop = await adopted(type);
    await shop.job(combined(renewal));
    await shop.run("rollback", "--only", "shop");
    const rolledBack = shop.value();
    shop.put(combined(renewal));
    expect((await shop.job(ERROR_PAGE)).summary).toEqual(["restored", "no_material"]);
    expect(shop.value()).toBe(rolledBack);
  });
});

describe.each(["aws", "gcp", "azure"])("in a field of JSON on %s", (type) => {
  test("other programs' fields keep their newest values", async () => {
    const json = (pem, database) => JSON.stringify({ pem, database });
    const shop = await adopted(type, json(combined(current), "one"), { field: "pem" });
    shop.put(json(combined(renewal), "two"));
    expect((await shop.job(json(ERROR_PAGE, "three"))).status).toBe(1);
    expect(JSON.parse(shop.value())).toEqual({ pem: combined(renewal), database: "three" });
    const next = combined(site(0.5));
    shop.put(json(next, "four"));
    expect((await shop.job(ERROR_PAGE)).status).toBe(1);
    expect(JSON.parse(shop.value())).toEqual({ pem: next, database: "four" });
  });
});

test.each(["gcp", "azure", "vault"])("on %s, it is found under several bad versions", async (type) => {
  const shop = await adopted(type);
  for (const value of [combined(site(50)), combined(renewal), combined(older)]) shop.put(value);
  await shop.job(ERROR_PAGE);
  expect(shop.value()).toBe(combined(renewal));
});

test("on AWS, a history that may not be listed does not delay the undo", async () => {
  const shop = await adopted("aws");
  shop.put(combined(renewal));
  shop.server.deny("ListSecretVersionIds");
  expect((await shop.job(ERROR_PAGE)).summary).toEqual(["restored", "no_material"]);
  expect(shop.value()).toBe(original);
});

test("an undo does not bring back a field that was removed before the bad write", async () => {
  const pem = combined(current);
  const shop = await adopted("aws", JSON.stringify({ pem, token: "leaked" }), { field: "pem" });
  shop.put(JSON.stringify({ pem }));
  await shop.job(JSON.stringify({ pem: combined(older) }));
  expect(JSON.parse(shop.value())).toEqual({ pem });
});
