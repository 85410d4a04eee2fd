// Fields that no sync keeps, but that belong to the leaf beside them.
import { createPublicKey, hash, X509Certificate } from "node:crypto";
import { afterEach, describe, expect, test, vi } from "vitest";
import { issue, newKey, pems } from "../support/pki.ts";
import { issuing as currentIssuer } from "../support/project.ts";
import { adopted, current, leafOf, next, older, renewal } from "./adopted.ts";
import { base64, issuing, pfxOf } from "./messy.ts";

afterEach(() => vi.useRealTimers());

const pairOf = (leaf) => ({
  fullchain: pems(leaf, leaf === current ? currentIssuer : next),
  private_key: leaf.keyPem,
});
const x509 = (leaf) => new X509Certificate(leaf.pem);
const endOf = (leaf) => new Date(x509(leaf).validTo);

const factsOf = (leaf) => ({
  serial_number: leaf.serial.toString("hex").replace(/..(?=.)/g, "$&:"),
  id: `${BigInt(`0x${leaf.serial.toString("hex")}`)}`,
  expiration: endOf(leaf) / 1000,
  expires: endOf(leaf).toISOString().slice(0, 10),
  meta: { not_after: `notAfter=${x509(leaf).validTo}`, sha1: x509(leaf).fingerprint, sha256: leaf.sha256 },
  x5t: hash("sha1", leaf.der, "base64url"),
  pin: `sha256//${hash("sha256", x509(leaf).publicKey.export({ type: "spki", format: "der" }), "base64")}`,
  public_key: x509(leaf).publicKey.export({ type: "spki", format: "pem" }),
  common_name: leaf.subject,
});

test("a renewal names the copies and facts that its job forgot, but no record of the past", async () => {
  const shop = await adopted(pairOf(current));
  const copy = current.pem + current.keyPem;
  const others = { haproxy_pem: copy, serial: factsOf(current).serial_number, previous_pem: copy, host: "db" };
  await shop.deliver({ ...pairOf(current), ...others });
  const { status, events } = await shop.deliver({ ...pairOf(renewal), ...others });
  const named = events("warning").map(({ code, msg }) => `${code} ${msg.match(/"(.*?)"/)[1]}`);
  expect([status, named]).toEqual([0, ["stale_ca_field haproxy_pem", "stale_ca_field serial"]]);
});

describe("a leaf's serial number, fingerprints and dates", () => {
  const setOf = (leaf, others) => ({ ...pairOf(leaf), ...factsOf(leaf), ...others });

  test("are undone and forced with it, while other fields keep their newest values", async () => {
    const shop = await adopted(setOf(current, { revision: 1 }));
    expect((await shop.deliver(setOf(older, { revision: 2 }))).status).toBe(1);
    expect(shop.value()).toEqual(setOf(current, { revision: 2 }));
    expect((await shop.run("sync", "--only", "shop", "--force")).status).toBe(0);
    expect(shop.value()).toEqual(setOf(older, { revision: 2 }));
  });

  test("go back within a text of JSON too", async () => {
    const recorded = (leaf) => ({
      ...pairOf(leaf),
      issued: JSON.stringify({ serial: x509(leaf).serialNumber, until: endOf(leaf), by: "job" }),
    });
    const shop = await adopted(recorded(current));
    expect([(await shop.deliver(recorded(older))).status, shop.value()]).toEqual([1, recorded(current)]);
  });

  test.each(["sha256/", "sha256//", "sha256-"])("include a pin after %s that starts with a slash", async (label) => {
    const pinOf = ({ key }) => hash("sha256", createPublicKey(key).export({ type: "spki", format: "der" }), "base64");
    let key = newKey();
    while (!pinOf({ key }).startsWith("/")) key = newKey();
    const first = issue("shop.example.test", next, { days: [-4, 300], key });
    const pinned = (leaf) => ({ ...pairOf(leaf), pin: label + pinOf(leaf) });
    const shop = await adopted(pinned(first));
    expect((await shop.deliver(pinned(older))).status).toBe(1);
    expect(shop.value()).toEqual(pinned(first));
  });

  test("are undone with another site's leaf, and the log names the fields that stay", async () => {
    const shop = await adopted(setOf(current, { lease: "a", host: current.subject }));
    const blog = leafOf(1, next, "blog");
    const { events } = await shop.deliver(setOf(blog, { lease: "b", host: blog.subject }));
    expect(shop.value()).toEqual(setOf(current, { lease: "b", host: blog.subject }));
    expect(events("written")[0].msg).toContain("Other fields keep their newest values: lease, host.");
  });

  test("are rolled back with it", async () => {
    const shop = await adopted(setOf(current, { revision: 1 }));
    await shop.deliver(setOf(renewal, { revision: 2 }));
    expect((await shop.run("rollback", "--only", "shop")).status).toBe(0);
    expect((await shop.run("sync")).events("written")).toEqual([]);
    expect(shop.value()).toEqual(setOf(current, { revision: 2 }));
  });

  test("come back beside a certificate that was cut short", async () => {
    const shop = await adopted(setOf(current));
    await shop.refusalsOf(setOf(renewal, { fullchain: renewal.pem.slice(0, 300) }));
    expect(shop.value()).toEqual(setOf(current));
  });

  test("stay where somebody has given the field another meaning", async () => {
    const shop = await adopted(setOf(current));
    await shop.deliver(setOf(older, { expires: "never" }));
    expect(shop.value()).toEqual(setOf(current, { expires: "never" }));
  });
});

describe("a keystore that was added after init", () => {
  const key = newKey("rsa");
  const [first, second] = [50, 1].map((age) => issue("shop.example.test", issuing, { key, days: [-age, 365 - age] }));
  const keystores = { first: base64(pfxOf(first, "one")), second: base64(pfxOf(second, "two")) };
  const pemOf = (leaf) => ({ crt: pems(leaf, issuing), key: leaf.keyPem });

  async function rolledBack(passwordField) {
    const shop = await adopted(pemOf(first));
    await shop.deliver({ ...pemOf(first), keystore: keystores.first, [passwordField]: "one" });
    await shop.deliver({ ...pemOf(second), keystore: keystores.second, [passwordField]: "two" });
    const { status, events } = await shop.run("rollback", "--only", "shop");
    expect(status).toBe(0);
    return [shop.value(), events("warning").map(({ code }) => code)];
  }

  test("is rolled back with its password", async () => {
    const expected = { ...pemOf(first), keystore: keystores.first, keystore_password: "one" };
    expect(await rolledBack("keystore_password")).toEqual([expected, []]);
  });

  test("stays with a new password that something else may need", async () => {
    expect(await rolledBack("password")).toEqual([
      { ...pemOf(first), keystore: keystores.second, password: "two" },
      ["stale_ca_field"],
    ]);
  });

  test.each([
    ["still has", { keystore_password: "two" }],
    ["is locked", {}],
  ])("is named where the earlier version has none: it %s", async (words, password) => {
    const shop = await adopted(pemOf(first));
    await shop.deliver({ ...pemOf(second), keystore: keystores.second, ...password });
    const { events } = await shop.run("rollback", "--only", "shop");
    expect(events("warning")).toMatchObject([{ code: "stale_ca_field", msg: expect.stringContaining(words) }]);
    expect(shop.value()).toEqual({ ...pemOf(first), keystore: keystores.second, ...password });
  });
});

describe("another program's field that a job blanks", () => {
  const original = { ...pairOf(current), db_password: "secret-1", notice: "maintenance" };

  test("comes back where the job blanked the certificate too", async () => {
    const shop = await adopted(original);
    await shop.refusalsOf({ fullchain: "", private_key: "", db_password: "", notice: null });
    expect(shop.value()).toEqual(original);
  });

  test("is named with a renewal, and stays blank", async () => {
    const [shop, delivery] = [await adopted(original), { ...original, ...pairOf(renewal), db_password: "" }];
    const { events } = await shop.deliver(delivery);
    expect(events("warning")).toMatchObject([
      { code: "fields_dropped", msg: expect.stringContaining("value of db_password") },
    ]);
    expect(shop.value()).toEqual(delivery);
  });

  test("is not named where its owner clears a plain setting", async () => {
    const { events } = await (await adopted(original)).deliver({ ...original, notice: "" });
    expect(events("warning")).toEqual([]);
  });
});
