// Secrets that have a leaf among settings and passwords, under the config that `init` printed.
import { createPrivateKey, createPublicKey } from "node:crypto";
import { afterEach, describe, expect, test, vi } from "vitest";
import { pems } from "../support/pki.ts";
import { issuing, root } from "../support/project.ts";
import { adopted, current, leafOf, next, older, prefixed, renewal, stranger } from "./adopted.ts";
import { folderOf } from "./folder.ts";

afterEach(() => vi.useRealTimers());

describe("settings beside a leaf", () => {
  const setOf = (leaf, ca) => ({ crt: pems(leaf, ca), key: leaf.keyPem });
  const original = { ...setOf(current, issuing), host: "db", port: 5432 };

  test.each([
    ["an API's error", { errors: ["denied"] }, { errors: ["denied"] }],
    ["a bad certificate alone", setOf(older, next), {}],
    ["one setting alone", { host: "new" }, { host: "new" }],
  ])("come back when %s has replaced the secret", async (_, delivery, kept) => {
    const shop = await adopted(original);
    expect((await shop.deliver(delivery)).status).toBe(1);
    expect(shop.value()).toEqual({ ...original, ...kept });
  });

  test("come back under a name that starts with a slash", async () => {
    const withRoute = { ...original, "/api/v1": "on" };
    const shop = await adopted(withRoute);
    await shop.deliver(setOf(older, next));
    expect(shop.value()).toEqual(withRoute);
  });

  test("come back within an object too", async () => {
    const shop = await adopted({ tls: { ...setOf(current, issuing), min: "1.2" }, db: "one" });
    await shop.deliver({ tls: setOf(older, next), db: "two" });
    expect(shop.value()).toEqual({ tls: { ...setOf(current, issuing), min: "1.2" }, db: "two" });
    const { events } = await shop.deliver({ tls: setOf(renewal, next), db: "two" });
    expect(events("warning")).toMatchObject([{ code: "fields_dropped", msg: expect.stringContaining("/tls/min") }]);
  });

  test("may gain a certificate and key of their own", async () => {
    const shop = await adopted(original);
    const grown = {
      ...original,
      ...setOf(renewal, next),
      ...prefixed("client", setOf(leafOf(1, next, "client"), next)),
    };
    expect([(await shop.deliver(grown)).status, shop.value()]).toEqual([0, grown]);
  });

  test("are left for the rest to arrive when a renewal lacks its key's field", async () => {
    const shop = await adopted(original);
    const half = { crt: pems(renewal, next), host: "db", port: 5432 };
    expect((await shop.deliver(half)).events("refused")).toMatchObject([{ code: "key_missing" }]);
    expect(shop.value()).toEqual(half);
  });

  test("do not keep a public key in the private key's field from being undone", async () => {
    const shop = await adopted(original);
    const key = createPublicKey(renewal.key).export({ type: "spki", format: "pem" });
    expect(await shop.refusalsOf({ ...original, ...setOf(renewal, next), key })).toEqual(["key_missing"]);
    expect(shop.value()).toEqual(original);
  });

  test.each([
    ["the old key", current],
    ["a new key", renewal],
  ])("do not keep a chain in the leaf's field, with %s, from being undone", async (_, { keyPem }) => {
    const shop = await adopted(original);
    expect(await shop.refusalsOf({ ...original, crt: next.pem, key: keyPem })).toEqual(["no_material"]);
    expect(shop.value()).toEqual(original);
  });

  test("are named when a good renewal has replaced the secret", async () => {
    const { status, events } = await (await adopted(original)).deliver(setOf(renewal, next));
    expect(status).toBe(0);
    expect(events("warning")).toMatchObject([{ code: "fields_dropped", msg: expect.stringMatching(/host.*port/) }]);
  });

  test("are named once when the accepted certificate has replaced the secret", async () => {
    const shop = await adopted(original);
    const { events } = await shop.deliver(setOf(current, issuing));
    expect(events("warning")).toMatchObject([{ code: "fields_dropped", msg: expect.stringMatching(/host.*port/) }]);
    expect((await shop.run("sync")).events("warning")).toEqual([]);
  });

  test("are named when one that was lost is another program's key", async () => {
    const shop = await adopted({ ...original, jwt_signing_key: stranger.keyPem });
    const { events } = await shop.deliver({ ...original, ...setOf(renewal, next) });
    expect(events("warning")).toMatchObject([
      { code: "fields_dropped", msg: expect.stringContaining("jwt_signing_key") },
    ]);
  });

  test("may be deleted one by one", async () => {
    const { events } = await (await adopted(original)).deliver({ ...setOf(current, issuing), host: "db" });
    expect(events("warning")).toEqual([]);
  });

  test("stay deleted when a bad certificate came with the others", async () => {
    const shop = await adopted(original);
    await shop.deliver({ ...setOf(older, next), host: "db" });
    expect(shop.value()).toEqual({ ...setOf(current, issuing), host: "db" });
  });
});

describe("a key whose password is in the same secret", () => {
  const setOf = (leaf, ca, password) => ({
    crt: pems(leaf, ca),
    key: leaf.key.export({ type: "pkcs8", format: "pem", cipher: "aes-256-cbc", passphrase: password }),
    password,
  });
  const original = setOf(current, issuing, "first-password");
  function expectOpens(shop, leaf, password) {
    const { crt, key, password: passphrase } = shop.value();
    expect([crt.startsWith(leaf.pem), passphrase, key.includes("ENCRYPTED")]).toEqual([true, password, true]);
    expect(createPrivateKey({ key, passphrase }).equals(leaf.key)).toBe(true);
  }

  test("is renewed with a new password, and rolled back", async () => {
    const shop = await adopted(original);
    expect((await shop.deliver(setOf(renewal, next, "second-password"))).status).toBe(0);
    expectOpens(shop, renewal, "second-password");
    expect((await shop.run("rollback", "--only", "shop")).status).toBe(0);
    expectOpens(shop, current, "second-password");
  });

  test.each([
    ["a renewal", { crt: pems(renewal, next), key: renewal.keyPem }, renewal],
    ["a re-export", { crt: pems(current, issuing), key: current.keyPem }, current],
    ["a renewal whose password is empty", { crt: pems(renewal, next), key: renewal.keyPem, password: "" }, renewal],
    ["the accepted key", { crt: original.crt, key: original.key }, current],
  ])("keeps that field when %s comes without it", async (_, delivery, leaf) => {
    const shop = await adopted(original);
    expect((await shop.deliver(delivery)).status).toBe(0);
    expectOpens(shop, leaf, "first-password");
    expect((await shop.run("sync")).status).toBe(0);
  });

  test.each(["a", "z"])("is undone under the new password that the other key, %s, needs", async (name) => {
    const [otherNow, otherNext] = [leafOf(100, issuing, "other"), leafOf(1, next, "other")];
    function both(ours, other, ca, password) {
      const { crt, key } = setOf(other, ca, password);
      return { [`${name}_crt`]: crt, [`${name}_key`]: key, ...setOf(ours, ca, password) };
    }
    const shop = await adopted(both(current, otherNow, issuing, "first-password"));
    const { events } = await shop.deliver(both(older, otherNext, next, "second-password"));
    expect(events("refused").map(({ code }) => code)).toEqual(["older_than_stored"]);
    expectOpens(shop, current, "second-password");
    const key = shop.value()[`${name}_key`];
    expect(createPrivateKey({ key, passphrase: "second-password" }).equals(otherNext.key)).toBe(true);
    expect((await shop.run("sync")).events("written")).toEqual([]);
  });

  test("is not taken for another key's that is equal to it", async () => {
    const client = leafOf(100, issuing, "client");
    const both = (password) => ({
      ...prefixed("server", original),
      ...prefixed("client", setOf(client, issuing, password)),
    });
    const shop = await adopted(both("first-password"));
    expect((await shop.deliver(both("second-password"))).status).toBe(0);
    expect(shop.value()).toMatchObject({ ...prefixed("server", original), client_password: "second-password" });
    expect(createPrivateKey({ key: shop.value().client_key, passphrase: "second-password" }).equals(client.key)).toBe(
      true,
    );
  });

  test("is not taken for a database's, and is not guessed", async () => {
    const { password, ...pair } = original;
    const shop = await adopted({ ...pair, db_password: password, ssl_passphrase: password });
    const rotated = { ...pair, db_password: "second-password", ssl_passphrase: password };
    expect([(await shop.deliver(rotated)).status, shop.value()]).toEqual([0, rotated]);
    const unclear = JSON.stringify({ ...pair, a_password: password, b_password: password });
    expect((await folderOf({ shop: unclear, other: root.pem }).init()).text).toContain("do not say which one");
  });

  test("stays new in an undo when the job has locked another key with it", async () => {
    const withSigner = (leaf, ca, password) => ({
      ...setOf(leaf, ca, password),
      signer: setOf(stranger, root, password).key,
    });
    const shop = await adopted(original);
    await shop.deliver(withSigner(older, next, "second-password"));
    expectOpens(shop, current, "second-password");
  });

  test("may come a moment after the key", async () => {
    const shop = await adopted(original);
    const renewed = setOf(renewal, next, "second-password");
    expect((await shop.deliver({ ...renewed, password: original.password })).status).toBe(1);
    expect((await shop.deliver({ ...shop.value(), password: renewed.password })).status).toBe(0);
    expectOpens(shop, renewal, "second-password");
  });

  test("takes a new password for the same certificate", async () => {
    const shop = await adopted(original);
    expect((await shop.deliver(setOf(current, issuing, "second-password"))).status).toBe(0);
    expectOpens(shop, current, "second-password");
    expect((await shop.run("sync")).events("written")).toEqual([]);
  });

  test.each([
    ["an older certificate with another password", setOf(older, next, "second-password")],
    ["an error page", "<html>502</html>"],
    ["an empty object", "{}"],
  ])("comes back with its password after %s", async (_, delivery) => {
    const shop = await adopted(original);
    expect((await shop.deliver(delivery)).status).toBe(1);
    expect(shop.value()).toEqual(original);
  });
});

test("an undo names a field that stays removed", async () => {
  const shop = await adopted({ crt: pems(current, issuing), key: current.keyPem, user: "shop", password: "one" });
  const { events } = await shop.deliver({ crt: pems(older, next), key: older.keyPem, user: "shop" });
  expect(events("written")[0].msg).toContain("stay removed: password.");
});

test("an undo of the CAs alone names the fields that it brings back", async () => {
  const pair = (leaf, ca) => ({ crt: pems(leaf, ca), key: leaf.keyPem });
  const shop = await adopted({ ...pair(current, issuing), ca: root.pem, db_password: "one" });
  const { events } = await shop.deliver(pair(renewal, next));
  expect(
    events("written")
      .map(({ msg }) => msg)
      .join(),
  ).toContain("Brought back with it: db_password.");
});
