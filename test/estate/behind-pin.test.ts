import { expect, test } from "vitest";
import { authority, crlf, issue, pems } from "../support/pki.ts";
import { folderOf } from "./folder.ts";
import { issuing, root } from "./messy.ts";

const team = authority("Team CA", issuing);
const leafOf = (age, issuer = team) => issue("shop.example.test", issuer, { days: [-age, 365 - age] });
const [older, current, renewal] = [leafOf(200), leafOf(100), leafOf(1)];

/** The pass after a job has replaced a pinned secret. */
async function passAfter(value) {
  const store = folderOf({ shop: crlf(pems(current, team, issuing)) });
  await store.init();
  store.put({ shop: value });
  return store.run("sync");
}

test.each([
  ["an older leaf", pems(older, team, issuing), "is older than"],
  ["an older leaf in other bytes", crlf(pems(older, team, issuing)), "is older than"],
  ["the same leaf with less chain", pems(current, team), "Estate Issuing CA"],
  ["a renewal with no chain", pems(renewal), "Team CA"],
])("a pin in place warns of %s", async (_what, value, words) => {
  const { status, events } = await passAfter(value);
  expect(status).toBe(0);
  expect(events("warning")).toContainEqual(
    expect.objectContaining({ code: "behind_pin", msg: expect.stringContaining(words) }),
  );
});

test.each([
  ["the same chain", pems(renewal, team, issuing)],
  ["a shorter chain", pems(leafOf(1, issuing), issuing)],
])("a renewal with %s has no warning, and is logged as the docs say", async (_what, value) => {
  const { events } = await passAfter(crlf(value));
  expect(events("warning")).toEqual([]);
  expect(events("written")).toMatchObject([{ reason: "reformatted", changes: { key: "same" } }]);
});

test("a re-export without its root is restored, key and all", async () => {
  const original = crlf(pems(current, team, issuing, root) + current.keyPem);
  const store = folderOf({ shop: original });
  await store.init();
  store.put({ shop: crlf(pems(current, team, issuing) + current.keyPem) });
  expect((await store.run("sync")).events("written")).toMatchObject([{ reason: "restored" }]);
  expect(`${store.read("shop")}`).toBe(original);
});
