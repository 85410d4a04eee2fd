// What `history` says became of a job's writes.
import { expect, test } from "vitest";
import { current, ERROR_PAGE, early, inPlaceStores, older, reexport, renewal, skip } from "../support/in-place.ts";
import { DAY, pems } from "../support/pki.ts";
import { combined, issuing, site } from "../support/project.ts";

const { adopted } = await inPlaceStores();

async function oldestFirst(shop) {
  const { stdout } = await shop.run("history", "--only", "shop", "--json");
  return JSON.parse(stdout).destinations[0].versions.toReversed();
}
const statesOf = async (shop) => (await oldestFirst(shop)).map(({ state, refusal }) => refusal?.code ?? state);

test("a refused version has its cause", async () => {
  const shop = await adopted("aws");
  for (const value of [ERROR_PAGE, combined(older), pems(renewal, issuing) + current.keyPem]) await shop.job(value);
  skip(600_000);
  await shop.pass();
  const refused = (await oldestFirst(shop)).filter(({ state }) => state === "refused");
  expect(refused.map(({ refusal }) => refusal.code)).toEqual(["no_material", "older_than_stored", "key_mismatch"]);
  expect(refused[2].changes.key).toBe("same");
  expect((await shop.run("history", "--only", "shop")).stdout).toMatch(/older_than_stored: .* the accepted version/);
});

test.each([
  ["file", combined],
  ["aws", combined],
  ["vault", reexport],
])("on %s an early renewal was refused, and its undo accepted", async (type, form) => {
  const shop = await adopted(type);
  await shop.job(form(early));
  skip(3 * DAY);
  await shop.pass();
  const states = (await oldestFirst(shop)).map(({ state }) => state);
  expect(states).toEqual(["accepted", "refused", "accepted", "accepted"]);
});

test.each(["file", "aws", "vault"])("on %s a stale job's write is not taken for an undo", async (type) => {
  const shop = await adopted(type);
  for (const leaf of [renewal, current]) await shop.job(combined(leaf));
  expect(await statesOf(shop)).toEqual(["accepted", "accepted", "older_than_stored", "accepted"]);
});

test("a renewal's lost usage is among its changes", async () => {
  const shop = await adopted("file", combined(site(50, { usages: ["server", "client"] })));
  await shop.job(combined(site(1, { usages: ["server"] })));
  expect((await shop.run("history", "--only", "shop")).stdout).toContain("no longer has the usage clientAuth");
});

test("an undo's version is taken back along with the renewal that it restored", async () => {
  const shop = await adopted("aws");
  for (const value of [combined(renewal), ERROR_PAGE]) await shop.job(value);
  await shop.run("rollback", "--only", "shop");
  await shop.job(combined(site(0)));
  expect(await statesOf(shop)).toEqual(["accepted", "taken_back", "no_material", "taken_back", "accepted", "accepted"]);
});

test("a renewal that no pass saw was neither refused nor taken back", async () => {
  const shop = await adopted("aws");
  shop.put(combined(renewal));
  await shop.job(ERROR_PAGE);
  expect(await statesOf(shop)).toEqual(["accepted", "unknown", "no_material", "accepted", "accepted"]);
});

test("status no longer reports an undo once the job has written again", async () => {
  const shop = await adopted("aws");
  const problems = async () => JSON.parse((await shop.run("status", "--json")).stdout).problems;
  await shop.job(ERROR_PAGE);
  expect(await problems()).toMatchObject([{ code: "undone" }]);
  await shop.job(shop.value());
  expect(await problems()).toEqual([]);
});

test("status gives the whole command that undoes a half-done write", async () => {
  const shop = await adopted("file");
  shop.put(pems(renewal, issuing) + current.keyPem);
  const { stdout } = await shop.run("status");
  expect(stdout).toContain(`certcanon rollback -c ${shop.path("certcanon.yaml")} --only shop --to 1`);
});
