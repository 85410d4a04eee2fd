// Fields that have the served certificate or its key for another use, under the config that `init` printed.
import { createPrivateKey, X509Certificate } from "node:crypto";
import { describe, expect, test } from "vitest";
import { authority, issue, pems } from "../support/pki.ts";
import { issuing, project, root } from "../support/project.ts";
import { adopted, current, leafOf, next, older, prefixed, renewal } from "./adopted.ts";

const setOf = (leaf, ca = next) => ({ cert: pems(leaf, ca), key: leaf.keyPem });
const served = setOf(current, issuing);
const derOf = (pem) => createPrivateKey(pem).export({ type: "pkcs8", format: "der" }).toString("base64");
const partners = { old: authority("Old Partner"), new: authority("New Partner") };
const theirs = leafOf(0.5, next);

describe.each([
  ["a signing key", ({ key }) => ({ jwt_signing_key: key })],
  ["an earlier key", ({ key }) => ({ previous_key: key })],
  ["a numbered key", ({ key }) => ({ key_2026: key })],
  ["a peer's certificate", ({ cert }) => ({ peerCert: cert })],
  ["a set for SAML", (set) => prefixed("saml", set)],
  ["a set for encryption", (set) => prefixed("data_encryption", set)],
  ["a set for sealing", (set) => prefixed("sealing", set)],
  ["a set for a broker", (set) => prefixed("kafka", set)],
  ["a set for a broker with its key in DER", ({ cert, key }) => ({ kafka_cert: cert, kafka_key_pk8: derOf(key) })],
  ["a key in DER for a driver", ({ key }) => ({ jdbc_key: derOf(key) })],
  ["one file for a proxy", ({ cert, key }) => ({ haproxy_pem: cert + key })],
])("%s that equals the served one", (what, fieldsFor) => {
  // It comes first, so that its place does not decide.
  const original = { ...fieldsFor(served), ...served };

  test.each([
    ["stays through a renewal", { ...original, ...setOf(renewal) }],
    ["changes by itself", { ...original, ...fieldsFor(setOf(theirs)) }],
    ["changes to another than the renewal", { ...fieldsFor(setOf(theirs)), ...setOf(renewal) }],
  ])("%s", async (_, delivery) => {
    const shop = await adopted(original);
    expect((await shop.deliver(delivery)).status).toBe(0);
    expect(shop.value()).toEqual(delivery);
  });

  const isCopy = /peer|proxy|broker|driver|numbered/.test(what);
  test(`${isCopy ? "goes back with" : "stays, with a warning, after"} a bad renewal that it was part of`, async () => {
    const shop = await adopted(original);
    const delivered = fieldsFor(setOf(older));
    const { status, events } = await shop.deliver({ ...delivered, ...setOf(older) });
    expect(shop.value()).toEqual(isCopy ? original : { ...delivered, ...served });
    const warnings = isCopy ? [] : Object.keys(delivered).map(() => "stale_ca_field");
    expect([status, events("warning").map(({ code }) => code)]).toEqual([1, warnings]);
  });
});

test.each([
  [{ shop_cert: served.cert, secret_material: served.key }],
  [{ ...served, combined_pem: served.cert + served.key, tls_key_pkcs8: served.key }],
  [prefixed("saml", served)],
])("all the fields of one use are kept: %#", async (fields) => {
  const { syncs } = await adopted(fields);
  expect(Object.keys(syncs[0].to[0].fields)).toEqual(Object.keys(fields));
});

test("init names the copies that it leaves out", async () => {
  const shop = await adopted({ ...served, jwt_key: served.key, ...prefixed("saml", served) });
  expect(shop.text).toContain("#   store:shop#jwt_key, store:shop#saml_cert, store:shop#saml_key\n#     it belongs to");
});

test("the secret's own name goes to the sync of the pair that is likeliest to be served", async () => {
  const { syncs } = await adopted({ ...prefixed("client", setOf(leafOf(1, next, "api"))), ...prefixed("tls", served) });
  expect(syncs.find(({ name }) => name === "shop").from).toEqual(["store:shop#tls_cert", "store:shop#tls_key"]);
});

test.each(["jwt_signing", "saml"])(
  "a %s pair of its own beside the served one is its owner's to replace",
  async (use) => {
    const pairOf = (name) => {
      const { pem, keyPem } = issue(name);
      return prefixed(use, { cert: pem, key: keyPem });
    };
    const shop = await adopted({ ...served, ...pairOf("one.example.test") });
    expect(shop.text).toContain("named for signing or encryption");
    const delivery = { ...setOf(renewal), ...pairOf("two.example.test") };
    expect((await shop.deliver(delivery)).status).toBe(0);
    expect(shop.value()).toEqual(delivery);
  },
);

test("a renewal whose intermediate is not marked as a CA is undone", async () => {
  const shop = await adopted(served);
  const faulty = issue("Faulty Issuing CA", root);
  expect(await shop.refusalsOf(setOf(leafOf(1, faulty), faulty))).toEqual(["chain_incomplete"]);
  expect(shop.value()).toEqual(served);
});

test("an undo does not say that it brought back CAs that it accepted", async () => {
  const shop = await adopted({ ...served, ca: pems(root, partners.old) });
  const { events } = await shop.deliver({ ...setOf(older), ca: pems(partners.new, root, partners.old) });
  expect(shop.value().ca).toContain(partners.new.pem);
  expect(events("written").map(({ reason }) => reason)).toEqual(["restored", "rotated"]);
  expect(events("written")[0].msg).not.toContain("Brought back");
});

test("a job may promote the next certificate and empty its fields", async () => {
  const shop = await adopted({ ...served, ...prefixed("next", setOf(renewal)) });
  expect(shop.text).toContain("#   store:shop#next_cert, store:shop#next_key\n#     its fields are named as a spare");
  const promoted = { ...setOf(renewal), next_cert: "", next_key: "" };
  expect((await shop.deliver(promoted)).status).toBe(0);
  expect(shop.value()).toEqual(promoted);
});

test("where a config keeps two fields for the key, an unrelated key in one is not overwritten", async () => {
  const fields = { cert: "fullchain", key: "private_key", jwt: "private_key" };
  const put = (more) => ({ "store/shop": JSON.stringify({ ...served, jwt: served.key, ...more }) });
  const shop = project({ from: "store:shop", to: [{ secret: "store:shop", fields, adopt: true }] }, put());
  await shop.sync();
  for (const delivery of [put({ jwt: theirs.keyPem }), put({ ...setOf(renewal), jwt: theirs.keyPem })]) {
    shop.put(delivery);
    expect((await shop.sync()).events("refused")).toMatchObject([{ code: "would_lose_material" }]);
    expect(shop.read("store/shop")).toBe(delivery["store/shop"]);
  }
});

describe("the last other field, removed by a write of its own,", () => {
  const withToken = (set) => ({ ...set, api_token: "leaked" });

  test("stays removed in a rollback", async () => {
    const shop = await adopted(withToken(served));
    await shop.deliver(withToken(setOf(renewal)));
    await shop.deliver(setOf(renewal));
    expect((await shop.run("rollback", "--only", "shop")).status).toBe(0);
    expect(shop.value()).toEqual(served);
  });

  test("but comes back if it went with the renewal", async () => {
    const shop = await adopted(withToken(served));
    await shop.deliver(setOf(renewal));
    await shop.run("rollback", "--only", "shop");
    expect(shop.value()).toEqual(withToken(served));
  });
});

test.each([
  ["the root in another field", root],
  ["the stored intermediate", issuing],
])("a renewal on the key of %s is undone", async (_, ca) => {
  const shop = await adopted({ ...served, ca: root.pem });
  const leaf = issue("shop.example.test", next, { days: [-1, 300], key: ca.key });
  expect(await shop.refusalsOf({ ...setOf(leaf), ca: root.pem })).toEqual(["downgrade"]);
  expect(shop.value().key).toBe(served.key);
});

test("another thing's expiry does not go back with a leaf that had the same", async () => {
  const endOf = ({ der }) => new Date(new X509Certificate(der).validTo).toISOString();
  const ownDates = (leaf) => ({ expires: endOf(leaf), valid_until: endOf(leaf).slice(0, 10) });
  const otherDates = (leaf) => ({
    api_token_expires: endOf(leaf),
    contract_end: endOf(leaf).slice(0, 10),
    lease: { end: endOf(leaf).slice(0, 10) },
  });
  const datesOf = (leaf) => ({ ...ownDates(leaf), ...otherDates(leaf) });
  const shop = await adopted({ ...served, ...datesOf(current) });
  await shop.deliver({ ...setOf(renewal), ...datesOf(renewal) });
  await shop.run("rollback", "--only", "shop");
  expect(shop.value()).toMatchObject({ ...ownDates(current), ...otherDates(renewal) });
});

describe.each([
  ["settings with its fingerprint", (leaf, rest) => `DB_PASSWORD=${rest}\nTLS_FINGERPRINT=${leaf.sha256}\n`],
  ["settings with its PEM", (leaf, rest) => `password: ${rest}\ncert: |\n${leaf.pem.replace(/^(?=.)/gm, "  ")}`],
  ["JSON text", (leaf, rest) => JSON.stringify({ password: rest, pem: leaf.pem })],
  ["a comment", (leaf, rest) => `# password ${rest}\n${leaf.pem}`],
  ["CAs to trust", (leaf, rest) => pems(leaf, partners[rest])],
  ["a list", (leaf, rest) => [leaf.sha256.toUpperCase(), rest]],
  ["a list of users", (leaf, rest) => [{ fp: leaf.sha256 }, { password: rest }]],
])("a field that has the leaf among %s", (_, fieldFor) => {
  async function rolledBackAfter(rest) {
    const shop = await adopted({ ...served, other: fieldFor(current, "old") });
    await shop.deliver({ ...setOf(renewal), other: fieldFor(renewal, rest) });
    const { events } = await shop.run("rollback", "--only", "shop");
    return [shop.value(), events("warning").map(({ code }) => code)];
  }

  test("goes back with it if nothing else has changed there", async () => {
    expect(await rolledBackAfter("old")).toEqual([{ ...served, other: fieldFor(current, "old") }, []]);
  });

  test("and otherwise stays, with a warning", async () => {
    expect(await rolledBackAfter("new")).toEqual([{ ...served, other: fieldFor(renewal, "new") }, ["stale_ca_field"]]);
  });
});

test("a signing key is not taken for the wrong key of a partner's certificate", async () => {
  const others = { jwt_signing_key: theirs.keyPem, partner_cert: pems(leafOf(5, next, "partner"), next) };
  const shop = await adopted({ ...served, ...others });
  expect((await shop.run("scan")).stdout).not.toContain("key_mismatch");
});

test("a fingerprint that has no earlier value is named after a rollback", async () => {
  const shop = await adopted(served);
  await shop.deliver({ ...setOf(renewal), registered: renewal.sha256 });
  const { events } = await shop.run("rollback", "--only", "shop");
  expect(events("warning")).toMatchObject([{ code: "stale_ca_field", msg: expect.stringContaining("registered") }]);
});

test.each([
  ["db_password", {}],
  ["password", { username: "app" }],
])("an undo locks the key with the newest %s, which may be a login's too", async (field, login) => {
  const lockedSet = (leaf, ca, passphrase) => ({
    cert: pems(leaf, ca),
    key: leaf.key.export({ type: "pkcs8", format: "pem", cipher: "aes-256-cbc", passphrase }),
    [field]: passphrase,
    ...login,
  });
  const shop = await adopted(lockedSet(current, issuing, "secret-1"));
  expect((await shop.deliver(lockedSet(older, next, "secret-2"))).status).toBe(1);
  expect(shop.value()).toMatchObject({ cert: served.cert, [field]: "secret-2" });
  expect(createPrivateKey({ key: shop.value().key, passphrase: "secret-2" }).equals(current.key)).toBe(true);
  expect((await shop.run("sync")).status).toBe(0);
});

test("the secret's name goes to the sync of the leaf that has a key", async () => {
  const { syncs } = await adopted({ idp_cert: pems(leafOf(5, next, "idp"), next), ...served });
  expect(syncs.map(({ name }) => name)).toEqual(["shop", "shop/idp_cert"]);
});

test("a block of another type is not dropped, however short", async () => {
  const shop = await adopted(served);
  const cert = `${setOf(renewal).cert}-----BEGIN DH PARAMETERS-----\nMAYCARcCAQI=\n-----END DH PARAMETERS-----\n`;
  const { events } = await shop.deliver({ ...setOf(renewal), cert });
  expect([events("refused")[0].code, shop.value().cert]).toEqual(["would_lose_material", cert]);
});
