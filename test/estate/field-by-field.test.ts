// A job that renews one field at a time, with a pass after each of its writes.
import { afterEach, describe, expect, test, vi } from "vitest";
import { authority, pems } from "../support/pki.ts";
import { issuing, root } from "../support/project.ts";
import { adopted, current, leafOf, next, renewal, stranger } from "./adopted.ts";

afterEach(() => vi.useRealTimers());

const newCa = authority("New CA", stranger);
const underNewRoot = leafOf(1, newCa);
const setOf = (crt, { keyPem }, ca) => ({ crt, key: keyPem, ca: ca.pem, host: "db" });
const LEAF_BEFORE_CAS = ["crt ca key", "crt key ca", "key crt ca"];

describe.each([
  [
    "an intermediate",
    setOf(current.pem, current, issuing),
    setOf(renewal.pem, renewal, next),
    [...LEAF_BEFORE_CAS, "ca crt key", "ca key crt", "key ca crt"],
  ],
  [
    "a root",
    setOf(pems(current, issuing), current, root),
    setOf(pems(underNewRoot, newCa), underNewRoot, stranger),
    ["crt ca key", "key ca crt"],
  ],
])("a renewal that changes %s in the field beside it", (_, original, renewed, orders) => {
  test.each(orders)("is accepted when it comes as %s", async (order) => {
    const shop = await adopted(original);
    const statuses = [];
    for (const field of order.split(" ")) {
      statuses.push((await shop.deliver({ ...shop.value(), [field]: renewed[field] })).status);
    }
    expect([statuses, shop.value()]).toEqual([[1, 1, 0], renewed]);
  });

  test.each([["ca"], ["crt ca"]])("is undone whole when only %s has come", async (fields) => {
    const shop = await adopted(original);
    const half = Object.fromEntries(fields.split(" ").map((field) => [field, renewed[field]]));
    expect(await shop.refusalsOf({ ...original, ...half })).not.toEqual([]);
    expect(shop.value()).toEqual(original);
  });
});

test("a new root is warned of, though its intermediate came first", async () => {
  const shop = await adopted(setOf(current.pem, current, issuing));
  const renewed = setOf(underNewRoot.pem, underNewRoot, newCa);
  await shop.deliver({ ...shop.value(), ca: renewed.ca });
  const { status, events } = await shop.deliver(renewed);
  expect([status, events("warning")]).toMatchObject([0, [{ code: "root_changed" }]]);
});

test.each(
  ["ca crt", "crt ca", "key ca", "ca key"].flatMap((order) => [
    [order, "shop"],
    [order, "shop/ca"],
  ]),
)("all of %s is undone by the command that is logged for %s", async (order, name) => {
  const [original, renewed] = [setOf(current.pem, current, issuing), setOf(renewal.pem, renewal, next)];
  const shop = await adopted(original);
  const [first, second] = order.split(" ");
  await shop.deliver({ ...original, [first]: renewed[first] });
  const pass = await shop.deliver({ ...shop.value(), [second]: renewed[second] });
  const [, version] = pass.stdout.match(`--only ${name} --to ([\\w.-]+)`);
  expect((await shop.run("rollback", "--only", name, "--to", version)).status).toBe(0);
  expect([shop.value(), (await shop.run("sync")).status]).toEqual([original, 0]);
});

test("a root that is swapped with no sign of its leaf is undone at once", async () => {
  const original = setOf(pems(current, issuing), current, root);
  const shop = await adopted(original);
  expect((await shop.deliver({ ...original, ca: stranger.pem })).status).toBe(1);
  expect(shop.value()).toEqual(original);
});
